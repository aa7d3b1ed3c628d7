"""Times our training step against PyTorch and JAX, in turn and on the same real batches.

A *seed-step* is one optimiser step of one seed. docs/performance.md explains the results.
"""

import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from copy import copy
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from horseshoe.data.pairs.settings import PairSettings
from horseshoe.data.settings import DataSettings
from horseshoe.engines.native.build import NoKernelsError
from horseshoe.engines.native.speed import measure_gflops
from horseshoe.models.settings import ModelSettings
from horseshoe.plan.config import Resources
from horseshoe.plan.costs import run_cost
from horseshoe.training.data import TrainingData
from horseshoe.training.devices import claim_device, describe_machine
from horseshoe.training.engines import initial_state, make_engine
from horseshoe.training.settings import EvaluationSettings, RunSettings, TrainingSettings

# The benchmark has its own fixed task, so that timings of different versions can be compared.
QUESTIONS = DataSettings(task=str(Path(__file__).with_name("question.yaml")), shares={"decl": 50})


class Case(NamedTuple):
    """A model and a dataset to time."""

    model: ModelSettings
    steps: int  # the number of steps in one timed round on a CPU
    data: DataSettings | PairSettings = QUESTIONS
    training: dict[str, Any] = {}  # noqa: RUF012  # changes to the default settings


LONG_PAIRS = PairSettings(
    negatives="random", train_lengths=(15, 100), train_rows=400, validation_rows=2, test_rows=2
)
CLASSIFY: dict[str, Any] = {"objective": "classify"}
CASES = {
    "default": Case(ModelSettings(layers=3, width=64, heads=8, feed_forward=128), 100),
    "paper": Case(ModelSettings(layers=6, width=512, heads=8), 6),
    "middle": Case(ModelSettings(layers=4, width=128, heads=8), 30),
    "long": Case(ModelSettings(layers=3, width=64, causal=False), 10, LONG_PAIRS, CLASSIFY),
    "gpt2": Case(
        ModelSettings(type="gpt2", layers=3, width=64, heads=4, dropout=0),
        100,
        DataSettings(task="brackets", train_rows=20_000, ood_rows=10),
        CLASSIFY | {"clip": None, "optimizer_options": {"weight_decay": 0.01}},
    ),
    "acceptor": Case(
        ModelSettings(layers=5, width=128, heads=16, feed_forward=2048, causal=False),
        1,
        PairSettings(negatives="random", train_rows=4000, validation_rows=2, test_rows=2),
        CLASSIFY | {"batch_size": 256},
    ),
    "gru": Case(ModelSettings(type="gru", layers=3, width=64), 30),
}
ROUNDS, GPU_STEPS = 5, 200


def measure(cases: list[str], training: TrainingSettings, compiled: bool) -> list[dict[str, Any]]:
    """Returns one result for each of these `CASES`. `compiled` adds the rivals that compile.

    Each case runs in a new process with an empty cache, so that its compile time and peak memory
    can be measured. A process inherits its parent's peak memory, so the datasets are built in a
    separate process too.
    """
    results = []
    for name in cases:
        print(f"Timing {name}...", file=sys.stderr, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            _in_new_process(_build, CASES[name].data, Path(scratch) / "data")
            result = _in_new_process(_measure, CASES[name], training, compiled, Path(scratch))
        results.append({"case": name, **result})
    return results


def _in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _build(data: DataSettings | PairSettings, folder: Path) -> None:
    if isinstance(data, DataSettings):
        from horseshoe.data.dataset import build

        build(data, folder)
    else:
        from horseshoe.data.pairs import dataset as pair_dataset

        pair_dataset.build(data, folder)


def _measure(
    case: Case, training: TrainingSettings, compiled: bool, scratch: Path
) -> dict[str, Any]:
    """Times one case in this process. Its dataset must be in `scratch / "data"`."""
    os.environ |= {"XDG_CACHE_HOME": str(scratch), "OMP_NUM_THREADS": "1"}
    # Pretend that the run is long, so that the engine compiles its step on a GPU.
    training = training.model_copy(update=case.training | {"steps": 10**7})
    training_data = TrainingData(scratch / "data", RunSettings(model=case.model, training=training))
    seeds, schedule = list(range(training.seeds_per_job)), training_data.schedule
    with claim_device(training, granted_gpus=0) as device:
        # Pin to as many cores as we use, since XLA would start a thread for each.
        if device == "cpu" and hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-training.threads :])
        steps = case.steps if device == "cpu" else GPU_STEPS
        timed = partial(_seconds, device, training.threads)
        began = time.perf_counter()
        engine = make_engine(
            training_data, [initial_state(training_data, seed) for seed in seeds], device
        )
        engine.advance(schedule.block(seeds, 0, 1))
        compiling, memory = time.perf_counter() - began, _peak_memory(device)

        rivals = _rivals(training_data, seeds, device, compiled)
        for rival in rivals.values():
            rival.advance(schedule.block(seeds, 0, steps))  # JAX compiles for this many steps
        rounds: dict[str, list[float]] = {name: [] for name in ("ours", *rivals)}
        operations, estimates = [], []
        for start in range(steps, (ROUNDS + 1) * steps, steps):
            block = schedule.block(seeds, start, start + steps)
            for name, runner in {"ours": engine, **rivals}.items():
                seed_steps = steps * (1 if name in ("baseline", "compiled") else len(seeds))
                rounds[name].append(timed(partial(runner.advance, block)) / seed_steps)
            if device == "cpu":  # in turn too, since a shared machine's speed drifts
                estimates += _estimate(case, training_data.settings)
            operations.append(_operations(training_data, block.batches))
        product_rate = _product_rate(device, timed)
        machine = describe_machine(engine.name, device)
    medians = {name: 1000 * statistics.median(times) for name, times in rounds.items()}
    ours, rivals = medians["ours"], {}
    for name in ("compiled", "jax", "one_thread"):
        rivals |= {name: medians.get(name), f"{name}_ratio": medians.get(name, 0) / ours or None}
    our_rate = sum(operations) / sum(rounds["ours"])
    return {
        "ours": ours,
        "baseline": medians["baseline"],
        "ratio": medians["baseline"] / ours,
        **rivals,
        "estimated": statistics.median(estimates) if estimates else None,
        "unit": "ms a seed-step",
        "compile_seconds": compiling,
        "peak_memory_mb": memory / 1e6,
        "gflops": our_rate / 1e9,
        "matmul_gflops": product_rate / 1e9,
        "matmul_share": our_rate / product_rate,
        "seeds_per_job": len(seeds),
        "threads": training.threads,
        "backend": machine["backend"],
        "hardware": machine["hardware"],
    }


def _estimate(case: Case, settings: RunSettings) -> list[float]:
    """Returns the milliseconds on one core that `horseshoe estimate` expects of a step, if the
    kernels can be timed."""
    try:
        speeds = Resources(cpu_gflops=measure_gflops(seconds=0.1))
    except NoKernelsError:
        return []
    steps = settings.training.steps
    rarely = settings.model_copy(update={"evaluation": EvaluationSettings(every=steps)})
    return [1000 * run_cost(rarely, case.data, speeds).cpu_seconds / steps]


def _rivals(
    training_data: TrainingData, seeds: list[int], device: str, compiled: bool
) -> dict[str, Any]:
    """Returns the implementations to compare with, by name.

    They are imported only now, so that our own peak memory is measured as a job would have it.
    """
    from horseshoe.bench.baseline import Baseline

    shared = (training_data.architecture, training_data.settings.training, training_data.train)
    rivals: dict[str, Any] = {"baseline": Baseline(*shared, device)}
    if training_data.settings.cores > 1 and device == "cpu":
        alone = copy(training_data)
        alone.settings = alone.settings.with_training(threads=1)
        rivals["one_thread"] = make_engine(alone, [initial_state(alone, s) for s in seeds], device)
    if not compiled or not training_data.architecture.settings.is_transformer:
        return rivals  # `torch.compile` does not trace a GRU
    rivals["compiled"] = Baseline(*shared, device, compiled=True)
    if device == "cpu" and find_spec("jax"):
        os.environ["JAX_PLATFORMS"] = "cpu"
        from horseshoe.bench.jax_rival import JaxRival

        states = [
            training_data.schedule.initial_state(training_data.architecture, seed) for seed in seeds
        ]
        rivals["jax"] = JaxRival(*shared, states)
    return rivals


def _operations(training_data: TrainingData, batches: np.ndarray) -> float:
    """Returns the FLOPs in one seed-step.

    It counts a multiplication and an addition for each weight and token, once in the forward pass
    and twice in the backward pass. The products within attention are left out.
    """
    tokens = training_data.train.tokens.lengths[batches].sum(2).mean()
    if not training_data.train.last_only:
        return 6 * training_data.parameters * tokens
    # In the last layer, only the keys and values are computed for every token.
    model = training_data.architecture.settings
    outputs = 2 * model.width + 2 * model.hidden_width + training_data.architecture.vocabulary_size
    at_last = model.width * outputs
    return 6 * ((training_data.parameters - at_last) * tokens + at_last * batches.shape[2])


def _seconds(device: str, threads: int, work: Callable[[], object]) -> float:
    """Returns the time that `work` takes.

    On one core this is CPU time, which other work on the machine disturbs least.
    """
    clock = time.process_time if device == "cpu" and threads == 1 else time.perf_counter
    began = clock()
    work()
    if device != "cpu":
        sys.modules["torch"].cuda.synchronize()
    return clock() - began


def _peak_memory(device: str) -> int:
    """Returns the peak memory so far in bytes: the GPU's, or else this process's."""
    if device != "cpu":
        return sys.modules["torch"].cuda.max_memory_allocated()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def _product_rate(device: str, timed: Callable[[Callable[[], object]], float]) -> float:
    """Returns the FLOP/s of large square float32 products, in the faster of PyTorch and NumPy."""
    import torch
    from threadpoolctl import threadpool_limits

    size = 1536 if device == "cpu" else 8192
    matrix = torch.rand(size, size, device=device)
    products = [lambda: matrix @ matrix]
    if device == "cpu":
        products.append(lambda: matrix.numpy() @ matrix.numpy())
    with threadpool_limits(1):
        return 2 * size**3 / min(timed(product) for product in products for _ in range(4))
