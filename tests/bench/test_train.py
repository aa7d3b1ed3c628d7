import json
import os

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from horseshoe.bench import train
from horseshoe.bench.baseline import Baseline
from horseshoe.cli.bench import app
from horseshoe.data.settings import DataSettings
from horseshoe.engines.native.build import load_kernels
from horseshoe.engines.native.engine import NativeEngine
from horseshoe.models.examples import Examples
from horseshoe.models.settings import Architecture, ModelSettings
from horseshoe.models.weights import by_name
from horseshoe.training.schedule import Schedule
from horseshoe.training.settings import TrainingSettings

SETTINGS = TrainingSettings(warmup_steps=2, steps=10, batch_size=4)


def test_the_benchmark_reports_milliseconds_for_each_seed_and_step(monkeypatch):
    """With a clock by which two seeds take 0.04 s for two steps, and the baseline's one 0.1 s."""
    load_kernels("float32")
    data = DataSettings(train_rows=100, validation_rows=10, ood_rows=10)
    monkeypatch.setitem(train.CASES, "default", train.Case(ModelSettings(layers=1), 2, data))
    monkeypatch.setattr(train, "_in_new_process", lambda work, *given: work(*given))
    monkeypatch.setattr(os, "sched_setaffinity", lambda *_: None, raising=False)
    monkeypatch.setattr(train, "find_spec", lambda _: None)
    monkeypatch.setattr(train, "_product_rate", lambda *_: 1e11)
    monkeypatch.setattr(
        train,
        "_seconds",
        lambda _, __, work: 0.1 if isinstance(work.func.__self__, Baseline) else 0.04,
    )
    monkeypatch.setattr(os, "environ", os.environ.copy())
    arguments = ["bench", "train", "--case", "default", "--seeds", "2", "--no-compiled", "--json"]
    (result,) = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    assert [result[key] for key in ("ours", "baseline", "ratio")] == pytest.approx([10, 50, 5])
    assert (result["case"], result["backend"], result["jax"]) == ("default", "native", None)
    # About 55,000 weights meet about 160 tokens, six times, in 10 ms.
    assert 4 < result["gflops"] < 7 and 0.04 < result["matmul_share"] < 0.07


def our_training(stacks, kind):
    generator = np.random.default_rng(0)
    rows = [generator.integers(0, 9, length).tolist() for length in generator.integers(2, 9, 20)]
    examples = (Examples.next_token if stacks == "decoder" else Examples.last_token)(rows)
    model = ModelSettings(type=kind, layers=2, width=16, heads=2, dropout=0)
    architecture = Architecture(stacks, model, 9, 9)
    schedule = Schedule(SETTINGS, examples)
    state, block = schedule.initial_state(architecture, 0), schedule.block([0], 0, 10)
    report = NativeEngine(architecture, SETTINGS, examples, [state.copy()]).advance(block)
    return (architecture, SETTINGS, examples), state, block, report


MODELS = [("decoder", "transformer"), ("encoder", "transformer"), ("decoder", "gpt2")]


@pytest.mark.parametrize(("stacks", "kind"), MODELS)
def test_the_baseline_trains_our_model(stacks, kind):
    shared, state, block, report = our_training(stacks, kind)
    baseline, ours = Baseline(*shared, "cpu"), by_name(shared[0], torch.tensor(state[0]))
    theirs = {"embedding": baseline.model.embedding.weight}
    if kind == "gpt2":
        theirs |= {"output": baseline.model.output.weight}
        theirs |= {"decoder.positions": baseline.model.positions}
    for number, layer in enumerate(baseline.model.layers):
        attention = [*layer.self_attn.in_proj_weight.chunk(3), layer.self_attn.out_proj.weight]
        for part, weight in zip(["query", "key", "value", "out"], attention, strict=True):
            theirs[f"{stacks}.{number}.attention.{part}"] = weight
        for part, linear in {"up": layer.linear1, "down": layer.linear2}.items():
            name = f"{stacks}.{number}.feed_forward.{part}"
            theirs |= {name: linear.weight, f"{name}.bias": linear.bias}
    for name, weight in theirs.items():
        weight.data.copy_(ours[name])
    np.testing.assert_allclose(baseline.advance(block), report, rtol=1e-3)


@pytest.mark.parametrize(("stacks", "kind"), MODELS)
def test_the_jax_rival_trains_our_model(stacks, kind):
    pytest.importorskip("jax", reason="needs the extra `jax`")
    from horseshoe.bench.jax_rival import JaxRival

    shared, state, block, report = our_training(stacks, kind)
    np.testing.assert_allclose(JaxRival(*shared, [state]).advance(block), report, rtol=1e-3)
