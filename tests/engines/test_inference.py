"""Logits and beam search against the plain module."""

import numpy as np
import pytest
import torch

from horseshoe.engines import predictor as fast_predictor
from horseshoe.engines.predictor import FastPredictor
from horseshoe.errors import HorseshoeError
from horseshoe.models import search
from horseshoe.models.examples import Examples, Padded, Vocabulary
from horseshoe.models.objectives.objective import Objective
from horseshoe.models.objectives.seq2seq import Seq2Seq
from horseshoe.models.search import beam_search

POSITIONS = ["sinusoidal", "learned", "rotary", "alibi", "none"]
START, END = 0, 1
REFERENCE_OUTPUTS = {}  # computed once for all devices
SEQ2SEQ = Seq2Seq(Vocabulary(["<start>", "<end>", *map(str, range(21))]))


@pytest.fixture(params=["native", "numpy", "torch", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    if request.param == "numpy":
        monkeypatch.setattr(fast_predictor, "_tape", lambda *_: None)
    # Any device name but "cpu" runs the torch code that a GPU would.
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
    weights, examples = case.states([0])[0][0], case.examples.take(np.arange(6))
    assert positions == "learned" or examples.tokens.lengths.max() > case.architecture.longest
    real = np.arange(examples.labels.values.shape[1]) < examples.labels.lengths[:, None]
    found = FastPredictor(case.architecture, weights, device).logits(examples)
    expected = case.plain_model(weights).logits(examples)
    np.testing.assert_allclose(found[real], expected[real], atol=1e-10)


def test_an_input_longer_than_the_learned_positions_is_refused(make_case, device):
    case = make_case(longest=70, positions="learned")
    with pytest.raises(HorseshoeError, match="learned 40 positions"):
        FastPredictor(case.architecture, case.states([0])[0][0], device).logits(case.examples)


def plain_beam_search(model, source, beams, longest):
    """A reference that searches one sentence at a time, and caches nothing."""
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
def test_beam_search_matches_a_reference_with_and_without_a_cache(
    make_case, positions, beams, norm, device
):
    case, generator = make_case("both", positions=positions, norm=norm), np.random.default_rng(0)
    weights = case.states([0])[0][0]
    weights += generator.normal(0, 0.15, len(weights))
    weights[23 * 24 + END] += 1.5  # the end token's bias, so that sentences end at several steps
    lengths = (5, 1, 3, 7, 2, 4 if positions == "learned" else 45)
    sources = [generator.integers(2, 23, length).tolist() for length in lengths]
    model, native = (FastPredictor(case.architecture, weights, name) for name in (device, "cpu"))
    if (key := (positions, beams, norm)) not in REFERENCE_OUTPUTS:
        expected = [plain_beam_search(native, [*source, END], beams, 6) for source in sources]
        uncached = Objective.decoder(SEQ2SEQ, native, sources, 46)
        assert beam_search(uncached, np.full(len(sources), 6), START, END, beams) == expected
        REFERENCE_OUTPUTS[key] = expected
    assert SEQ2SEQ.generate(model, sources, beams, 6) == REFERENCE_OUTPUTS[key]


def test_more_beams_than_tokens_and_one_source_at_a_time(make_case, monkeypatch):
    monkeypatch.setattr(search, "MAX_LOGITS", 1)
    case, sources = make_case("both", layers=1), [[2, 3, 4], [5]]
    model = FastPredictor(case.architecture, case.states([0])[0][0])
    expected = [plain_beam_search(model, [*source, END], 30, 2) for source in sources]
    assert SEQ2SEQ.generate(model, sources, 30, 2) == expected


def test_a_diverged_model_generates_nothing(make_case):
    case = make_case("both", layers=1)
    model = FastPredictor(case.architecture, case.states([0])[0][0] * np.nan)
    assert SEQ2SEQ.generate(model, [[2], [3, 4]], 3, 5) == [[], []]


@pytest.mark.parametrize(("positions", "length"), [("rotary", 50), ("learned", 39)])
def test_only_learned_positions_cap_an_output(make_case, positions, length):
    case = make_case("both", positions=positions)
    weights = case.states([0])[0][0]
    weights[23 * 24 + END] = -100
    (output,) = SEQ2SEQ.generate(FastPredictor(case.architecture, weights), [[2]], 2, 50)
    assert len(output) == length
