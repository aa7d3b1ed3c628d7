"""The fused kernels against the plain module. Without a GPU, Triton's interpreter runs them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from horseshoe.engines.stacked.engine import Mode

pytest.importorskip("triton")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SMALL = {"layers": 1, "width": 12, "heads": 2, "feed_forward": 20, "longest": 22}
TRAINING = {"batch_size": 2, "weight_decay": 0.1, "label_smoothing": 0.1}


def fused_engine(case, seeds, states=None):
    """Skips the self-check, whose many steps would take the interpreter minutes."""
    engine = case.engine(DEVICE, seeds, states, modes=[])
    engine.mode = Mode(fused=True, captured=False)
    engine._launches = engine._prepare(engine.mode)
    return engine


@pytest.fixture(autouse=True)
def no_unwritten_value_is_read():
    """Fills new tensors with NaN or huge integers."""
    if DEVICE == "cpu":
        torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize(
    ("form", "model"),
    [
        ("decoder masked prefix", {"positions": "alibi", "feed_forward": 140}),
        ("decoder last", {"type": "gpt2"}),
        ("encoder last", {"positions": "rotary", "norm": "pre", "dropout": 0}),
        ("decoder last prefix", {"positions": "sinusoidal"}),
        ("both masked", {"positions": "learned", "heads": 1}),
    ],
)
def test_a_fused_step_matches_the_module_and_adam(make_case, form, model):
    coupled = {"optimizer_options": {"weight_decay": 0.3}, "clip": None} if "type" in model else {}
    case = make_case(form, TRAINING | coupled, **SMALL | {"inner_dropout": 0.2} | model)
    state, report = case.plainly_trained(1, 2)
    engine = fused_engine(case, [0, 1])
    found = engine.advance(case.schedule.block([0, 1], 0, 2))
    np.testing.assert_allclose(found[1], report, rtol=1e-9)
    np.testing.assert_allclose(engine.state(1), state, atol=1e-9)


def test_a_stack_is_evaluated_as_each_seed_alone_and_again_after_a_step(make_case):
    case = make_case("decoder last", TRAINING, **SMALL | {"heads": 1})
    engine = fused_engine(case, [0, 1])
    for steps, rows in [(0, [0, 1, 2]), (0, [3, 4, 5]), (1, [0, 1, 2])]:
        if steps:
            engine.advance(case.schedule.block([0, 1], 0, steps))
        examples = case.examples.take(np.array(rows))
        for member in (0, 1):
            wanted = case.plain_model(engine.state(member)[0]).logits(examples)
            np.testing.assert_allclose(engine.model(member).logits(examples), wanted, atol=1e-10)


@pytest.mark.parametrize("error", [0, 0.01])
def test_the_self_check_takes_the_fused_step_unless_it_evaluates_wrongly(
    make_case, monkeypatch, error
):
    from horseshoe.engines.stacked import predictor

    right = predictor.last_logits
    monkeypatch.setattr(predictor, "last_logits", lambda *given: right(*given) + error)
    monkeypatch.setattr("horseshoe.engines.stacked.shapes.USUAL_SHAPES", 1)
    case = make_case("decoder", TRAINING | {"precision": "float32"}, **SMALL | {"heads": 1})
    engine = case.engine(DEVICE, [0], modes=[Mode(fused=True, captured=False)])
    assert engine.mode.fused == (not error)
    assert ("in evaluation" in engine.name) == bool(error)


def test_the_kernels_compile_for_a_gpu(tmp_path):
    """The interpreter accepts code that the compiler refuses."""
    variables = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    script = Path(__file__).with_name("compile_kernels.py")
    subprocess.run([sys.executable, script], env=variables, check=True)
    compiled = {path.stem for path in tmp_path.glob("*/*.cubin")}
    assert compiled == {"_pack", "_forward", "_backward", "_cross_entropy", "_adam"}


def test_the_fused_loss_matches_the_eager_one_on_a_large_vocabulary():
    from horseshoe.engines.stacked import operations
    from horseshoe.engines.stacked.fused.loss import mean_loss

    generator = np.random.default_rng(0)
    logits = torch.tensor(generator.normal(0, 30, (2, 19, 600)), device=DEVICE, requires_grad=True)
    labels = torch.tensor(generator.integers(600, size=(2, 19)), dtype=torch.int32, device=DEVICE)
    labels[0, ::3] = labels[1] = -1
    wanted = operations.mean_loss(logits, labels, 0.1)
    wanted.sum().backward()
    torch.testing.assert_close(mean_loss(logits.detach(), labels, 0.1), (wanted, logits.grad))
