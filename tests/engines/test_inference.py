"""Logits and beam search against the plain module."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from horseshoe.engines import model as fast_model
from horseshoe.engines.model import Model
from horseshoe.errors import HorseshoeError
from horseshoe.models.examples import Examples, Padded

POSITIONS = ["sinusoidal", "learned", "rotary", "alibi", "none"]
START, END = 0, 1


@pytest.fixture(params=["native", "numpy", "torch", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    if request.param == "numpy":
        monkeypatch.setattr(fast_model, "_tape", lambda *_: None)
    # Any name but "cpu" takes the path of a GPU.
    return {"torch": "cpu:0", "cuda": "cuda"}.get(request.param, "cpu")


@pytest.mark.parametrize("positions", POSITIONS)
@pytest.mark.parametrize(
    ("form", "norm"),
    [
        ("decoder prefix", "pre"),
        ("decoder last", "post"),
        ("encoder last", "pre"),
        ("both", "post"),
    ],
)
def test_logits_match_the_module_past_the_longest_row(make_case, form, norm, positions, device):
    case = make_case(
        form, longest=41 if positions == "learned" else 70, positions=positions, norm=norm
    )
    weights, examples = case.states([0])[0][0], case.examples.take(np.arange(12))
    assert positions == "learned" or examples.tokens.lengths.max() > case.architecture.longest
    real = np.arange(examples.labels.values.shape[1]) < examples.labels.lengths[:, None]
    found = Model(case.architecture, weights, device).logits(examples)
    expected = case.plain_model(weights).logits(examples)
    np.testing.assert_allclose(found[real], expected[real], atol=1e-10)


def test_learned_positions_run_out_with_a_message(make_case, device):
    case = make_case(longest=70, positions="learned")
    with pytest.raises(HorseshoeError, match="learned 40 positions"):
        Model(case.architecture, case.states([0])[0][0], device).logits(case.examples)


def plain_beam_search(model, source, beams, longest):
    """One sentence at a time, nothing cached."""
    alive, ended = [(0.0, [START])], []
    for step in range(longest + 1):
        rows = [[*tokens, 0] for _, tokens in alive]
        logits = model.logits(Examples.next_token(rows, Padded.of([source] * len(rows))))[:, -1]
        options = [
            (score + chance, [*tokens, token])
            for (score, tokens), row in zip(
                alive, torch.tensor(logits).log_softmax(-1), strict=True
            )
            for token, chance in enumerate(row.tolist())
            if token != START
        ]
        options.sort(reverse=True)
        finalists = options if step == longest else options[:beams]
        ended += [
            (score / (step + 1), tokens[1:-1]) for score, tokens in finalists if tokens[-1] == END
        ]
        if len(ended) >= beams:
            break
        alive = [option for option in options if option[1][-1] != END][:beams]
    return max(ended)[1]


@pytest.mark.parametrize("device", ["cpu", "cpu:0", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("beams", "norm"), [(1, "post"), (3, "pre"), (5, "post")])
@pytest.mark.parametrize("positions", POSITIONS)
def test_cached_beam_search_matches_a_plain_one(make_case, positions, beams, norm, device):
    case, generator = make_case("both", positions=positions, norm=norm), np.random.default_rng(0)
    weights = case.states([0])[0][0]
    weights += generator.normal(0, 0.15, len(weights))
    weights[23 * 24 + END] += 1.5  # the end token's bias, so that sentences end at several steps
    lengths = (5, 1, 3, 7, 2, 4 if positions == "learned" else 45)
    sources = [generator.integers(2, 23, length).tolist() for length in lengths]
    model, native = (Model(case.architecture, weights, name) for name in (device, "cpu"))
    found = model.beam_search(Padded.of(sources), START, END, beams, 6)
    assert found == [plain_beam_search(native, source, beams, 6) for source in sources]


@pytest.mark.parametrize(("positions", "length"), [("rotary", 50), ("learned", 39)])
def test_only_learned_positions_cap_an_output(make_case, positions, length):
    case = make_case("both", positions=positions)
    weights = case.states([0])[0][0]
    weights[23 * 24 + END] = -100
    (output,) = Model(case.architecture, weights).beam_search(Padded.of([[2]]), START, END, 2, 50)
    assert len(output) == length


def test_the_kernels_and_beam_search_import_no_torch():
    program = """
import sys
import numpy as np
from horseshoe.engines.engine import fast_engine
from horseshoe.models.examples import Examples, Padded
from horseshoe.models.settings import Architecture, ModelSettings
from horseshoe.training.schedule import Schedule
from horseshoe.training.settings import TrainingSettings

architecture, settings = Architecture("both", ModelSettings(layers=1), 5, 4), TrainingSettings()
examples = Examples.next_token([[0, 2, 1]], Padded.of([[3, 4]]))
schedule = Schedule(settings, examples)
states = [schedule.initial_state(architecture, 0)]
engine = fast_engine(architecture, settings, examples, states, "cpu", batch_size=8, steps=1)
engine.advance(schedule.block([0], 0, 1))
engine.model(0).logits(examples)
engine.model(0).beam_search(examples.source, 0, 1, 2, 3)
print(engine.name, "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "native False\n"
