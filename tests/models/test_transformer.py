import math

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from horseshoe.fast.graph import Dropout, Transformer, position_table
from horseshoe.fast.model import Model
from horseshoe.fast.stacked.beam import beam_search
from horseshoe.fast.stacked.operations import (
    Activations,
    Context,
    TorchOperations,
    by_name,
    site_keys,
)
from horseshoe.models.examples import Examples, Padded
from horseshoe.models.settings import Architecture, ModelSettings
from horseshoe.models.weights import initial_weights, parameter_count

POSITIONS = ["sinusoidal", "learned", "rotary", "alibi", "none"]
START, END = 0, 1


def random_model(kind, vocabulary=6, **settings):
    settings = ModelSettings(**{"layers": 2, "width": 16, "heads": 2} | settings)
    architecture = Architecture(kind, settings, vocabulary, 12)
    weights = initial_weights(architecture, np.random.default_rng(1))
    return Model(architecture, torch.from_numpy(weights).double())


def test_parameter_counts_are_the_papers():
    paper = Architecture("language", ModelSettings(layers=6, width=512), 72, 40)
    default = Architecture("language", ModelSettings(feed_forward=128), 72, 40)
    assert (round(parameter_count(paper), -5), round(parameter_count(default), -3)) == (
        18_900_000,
        104_000,
    )


def test_initial_weights_are_xavier_uniform():
    model = random_model("language", width=128, feed_forward=256)
    named = by_name(model.architecture, model.weights)
    bounds = {
        "attention.key": (6 / 256) ** 0.5,
        "feed_forward.up": (12 / 384) ** 0.5,
        "feed_forward.down": (6 / 384) ** 0.5,
    }
    for name, bound in bounds.items():
        assert named[f"decoder.0.{name}"].abs().max() == pytest.approx(bound, rel=1e-2)
        assert named[f"decoder.0.{name}"].std() == pytest.approx(bound / 3**0.5, rel=2e-2)


def test_sinusoids():
    table = position_table(random_model("language").architecture)
    assert list(table[3, [0, 1, 4, 5]]) == pytest.approx(
        [math.sin(3), math.cos(3), math.sin(0.3), math.cos(0.3)]
    )


def test_dropout_has_five_kinds_of_site():
    class Recorder:
        def __init__(self):
            self.sites = []

        def __getattr__(self, name):
            def record(*arguments, **named):
                found = [a for a in (*arguments, *named.values()) if isinstance(a, Dropout)]
                self.sites += [(name, dropout) for dropout in found]

            return record

    recorder = Recorder()
    Transformer(recorder, random_model("language", layers=1).architecture, True).logits(False)
    assert [name for name, _ in recorder.sites] == [
        "embed",
        "attend",
        "add_norm",
        "linear",
        "add_norm",
    ]
    assert [dropout for _, dropout in recorder.sites] == [(site, 0.1) for site in range(1, 6)]


def test_masks_have_the_right_rate_and_no_pattern():
    def masks(site):
        architecture = random_model("language").architecture
        keys = site_keys(architecture, torch.tensor([5, 6], dtype=torch.int32))
        ops = TorchOperations(Context(architecture, None, keys), {}, [])
        positions = torch.arange(64, dtype=torch.int32)[None, None]
        return ops._drop(torch.ones(2, 32, 64, 64), positions, Dropout(site, 0.1)).numpy()

    mask = masks(1)
    assert mask.mean() == pytest.approx(1, abs=2e-3) and (mask == 0).mean() == pytest.approx(
        0.1, abs=2e-3
    )
    for other in [masks(2), *(np.roll(mask, 1, axis) for axis in range(4))]:
        assert abs(np.corrcoef(mask.ravel(), other.ravel())[0, 1]) < 0.01


def test_large_constants_multiply_only_what_depends_on_a_key():
    """Inductor folds anything else into its index arithmetic, which Triton may then refuse."""
    architecture = random_model("language").architecture

    def mask(keys):
        ops = TorchOperations(Context(architecture, None, keys), {}, [])
        positions = torch.arange(4, dtype=torch.int32)[None, None]
        return ops._drop(torch.ones(1, 2, 4, 8), positions, Dropout(1, 0.1))

    keyed, large = set(), set()
    for node in make_fx(mask)(torch.zeros(1, 2, dtype=torch.int32)).graph.nodes:
        if node.op == "placeholder" or keyed.intersection(node.all_input_nodes):
            keyed.add(node)
        if any(isinstance(argument, int) and abs(argument) > 2**24 for argument in node.args):
            large.add(node)
    assert large and large <= keyed


def test_rotary_scores_depend_only_on_distance():
    model = random_model("language", positions="rotary")
    ops, generator = TorchOperations(model.context(), {}, []), torch.Generator().manual_seed(0)
    vectors = torch.randn(2, 16, generator=generator).double()
    positions = torch.arange(12)[None, None]
    query, key = (
        ops.rotate(Activations(v.expand(1, 1, 12, 16), positions, None)).values[0, 0]
        for v in vectors
    )
    scores = query @ key.T
    np.testing.assert_allclose(scores[:-1, :-1], scores[1:, 1:], atol=1e-12)
    assert scores[0].std() > 0.01


@pytest.mark.parametrize("positions", POSITIONS)
def test_only_an_encoder_without_positions_is_blind_to_order(positions):
    model = random_model("acceptor", positions=positions)
    one, other = model.logits(Examples.last_token([[2, 3, 4, 5, 0], [4, 3, 2, 5, 0]]))
    assert torch.allclose(one, other) == (positions == "none")


@pytest.mark.parametrize("positions", POSITIONS)
def test_the_last_position_alone_equals_the_whole_pass(positions):
    model, rows = random_model("language", positions=positions), [[0, 2, 3, 4, 5, 1], [0, 3, 1]]
    whole = model.logits(Examples.next_token(rows))
    np.testing.assert_allclose(model.logits(Examples.last_token(rows))[:, 0], whole[[0, 1], [4, 1]])


def plain_beam_search(model, source, beams, longest):
    """One sentence, one hypothesis at a time, nothing cached."""
    alive, ended = [(0.0, [START])], []
    for step in range(longest + 1):
        options = []
        for score, tokens in alive:
            logits = model.logits(Examples.next_token([[*tokens, 0]], Padded.of([source])))[0, -1]
            chances = logits.log_softmax(-1).tolist()
            options += [(score + c, [*tokens, t]) for t, c in enumerate(chances) if t != START]
        options.sort(reverse=True)
        finalists = options if step == longest else options[:beams]
        ended += [
            (score / (step + 1), tokens[1:-1]) for score, tokens in finalists if tokens[-1] == END
        ]
        if len(ended) >= beams:
            break
        alive = [option for option in options if option[1][-1] != END][:beams]
    return max(ended)[1]


@pytest.mark.parametrize("beams", [1, 3, 5])
@pytest.mark.parametrize("positions", POSITIONS)
def test_cached_beam_search_matches_a_plain_one(positions, beams):
    model, generator = random_model("translator", positions=positions), np.random.default_rng(0)
    model.weights.add_(torch.from_numpy(generator.normal(0, 0.25, len(model.weights))))
    sources = [generator.integers(2, 6, length).tolist() for length in (5, 1, 3, 7, 2, 4)]
    found = beam_search(model, Padded.of(sources), START, END, beams, 6)
    assert found == [plain_beam_search(model, source, beams, 6) for source in sources]
