"""The fast engines against the plain one, and the plain one against `torch.optim` itself."""

import numpy as np
import pytest
import torch

from horseshoe.errors import HorseshoeError
from horseshoe.models.objectives import OBJECTIVES
from horseshoe.training.data import TrainingData
from horseshoe.training.engines import initial_state, make_engine
from horseshoe.training.settings import OPTIMIZERS

POSITIONS = ["sinusoidal", "learned", "rotary", "alibi", "none"]
SEEDS = [3, 4]
PLAIN_RESULTS = {}  # by settings, so that the plain engine trains once for all the fast ones


def started(work, states=None, step=0):
    data = TrainingData(work.dataset, work.settings)
    states = states or [initial_state(data, seed) for seed in SEEDS]
    device = "cuda:0" if work.settings.training.device == "cuda" else "cpu"
    return data, make_engine(data, states, device, step)


def cases():
    """Yields each objective with each norm. Each position encoding also occurs with both norms."""
    for number, objective in enumerate(OBJECTIVES):
        yield objective, {"positions": POSITIONS[number]}
        yield objective, {"positions": POSITIONS[number - 4], "norm": "pre"}
    yield "prefix", {"positions": "rotary", "init": "fairseq", "inner_dropout": 0}
    yield "classify", {"positions": "alibi", "causal": False}
    yield "classify", {"positions": "rotary", "causal": False, "norm": "pre"}


@pytest.mark.parametrize(
    "fast",
    [{}, {"backend": "torch"}, pytest.param({"device": "cuda"}, marks=pytest.mark.gpu)],
    ids=str,
)
@pytest.mark.parametrize(("objective", "model"), list(cases()), ids=str)
def test_fast_engines_match_the_plain_one_with_dropout(make_job, objective, model, fast):
    settings = {"objective": objective, "model": {"layers": 2, "dropout": 0.2} | model}
    settings |= {"precision": "float64", "weight_decay": 0.1, "label_smoothing": 0.1, "clip": 0.8}
    data, engine = started(make_job(None, warmup_steps=1, **settings, **fast))
    block = data.schedule.block(SEEDS, 0, 4)
    if (key := repr(settings)) not in PLAIN_RESULTS:
        _, plain = started(make_job(None, backend="plain", warmup_steps=1, **settings))
        PLAIN_RESULTS[key] = plain.advance(block), plain.state(1), data.evaluate(plain.model(1))
    expected, state, theirs = PLAIN_RESULTS[key]
    assert engine.name != "plain"
    assert (expected[..., 1] > 0.8).any(), "clipping was never exercised"
    np.testing.assert_allclose(engine.advance(block), expected, rtol=1e-9)
    np.testing.assert_allclose(engine.state(1), state, atol=1e-9)
    ours = data.evaluate(engine.model(1))
    np.testing.assert_allclose(list(ours.values()), list(theirs.values()), rtol=1e-9)


def test_a_run_can_change_engines_at_a_checkpoint(make_job):
    data, fast = started(make_job(None, precision="float64"))
    fast.advance(data.schedule.block(SEEDS, 0, 7))
    states = [fast.state(member).copy() for member in range(2)]
    _, plain = started(make_job(None, precision="float64", backend="plain"), states, 7)
    for engine in (fast, plain):
        engine.advance(data.schedule.block(SEEDS, 7, 10))
    np.testing.assert_allclose(plain.state(0), fast.state(0), atol=1e-10)


def test_every_optimiser_of_torch_is_listed():
    classes = (each for each in vars(torch.optim).values() if isinstance(each, type))
    assert {each.__name__ for each in classes} - {"Optimizer"} <= set(OPTIMIZERS)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_optimiser_lowers_the_loss(make_job, name):
    options = {"max_iter": 2} if name == "LBFGS" else {}
    work = make_job(None, optimizer=name, optimizer_options=options, warmup_steps=0)
    data, engine = started(work)
    before = engine.model(0).score(data.train).loss.sum()
    engine.advance(data.schedule.block(SEEDS, 0, 2))
    assert engine.model(0).score(data.train).loss.sum() < before


def test_a_users_optimiser_gets_its_options_and_keeps_its_groups_learning_rates(make_job, own_code):
    def moved(**settings):
        data, engine = started(make_job(None, warmup_steps=0, precision="float64", **settings))
        before = engine.state(0)
        report = engine.advance(data.schedule.block(SEEDS, 0, 1))
        after = engine.state(0)
        return report, {n: after[n] - before[n] for n in before if n.startswith("weights/")}

    report, by_sgd = moved(optimizer="SGD", clip=None)
    length = np.sqrt(sum((change**2).sum() for change in by_sgd.values()))
    assert length == pytest.approx(1e-3 * report[0, 0, 1])
    _, by_own = moved(optimizer="own.py:two_rates", optimizer_options={"slow": 0.5}, clip=None)
    for name, change in by_sgd.items():
        factor = 0.5 if name == "weights/output.bias" else 1
        np.testing.assert_allclose(by_own[name], factor * change, atol=1e-15)


def test_a_misspelt_optimiser_option_appears_in_the_error(make_job):
    with pytest.raises(HorseshoeError, match=r"SGD cannot be made.*momentun"):
        started(make_job(None, optimizer="SGD", optimizer_options={"momentun": 0.9}))


@pytest.mark.parametrize("objective", ["language-model", "seq2seq", "classify"])
@pytest.mark.parametrize("name", ["gru", "lstm"])
def test_recurrent_models_ignore_padding_and_count_their_parameters(make_job, name, objective):
    settings = {"objective": objective, "precision": "float64", "backend": "plain"}
    work = make_job(None, model={"type": name, "layers": 2}, **settings)
    data, engine = started(work)
    model, rows = engine.model(0), np.arange(6)
    assert data.parameters == sum(each.numel() for each in model.module.parameters())
    alone = [model.score(data.train.take(rows[[row]])).loss[0] for row in rows]
    np.testing.assert_allclose(model.score(data.train.take(rows)).loss, alone, rtol=1e-12)


def test_bf16_is_close_to_float32_but_not_the_same(make_job):
    both = [started(make_job(None, backend="plain", precision=p)) for p in ("float32", "bf16")]
    exact, rounded = (e.advance(p.schedule.block(SEEDS, 0, 2))[0, :, 0] for p, e in both)
    np.testing.assert_allclose(rounded, exact, rtol=2e-2)
    assert not np.array_equal(rounded, exact)
