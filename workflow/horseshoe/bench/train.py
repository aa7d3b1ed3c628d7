"""Our training step and the plain one, timed in turn on the same real batches."""

import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from horseshoe.bench.baseline import PlainLanguageModel, plain_step
from horseshoe.data.task_dataset import build
from horseshoe.data.task_settings import DataSettings
from horseshoe.models.settings import ModelSettings
from horseshoe.models.weights import parameter_count
from horseshoe.training.devices import claim_device, describe_machine, make_engine
from horseshoe.training.language import LanguageObjective
from horseshoe.training.schedule import Schedule
from horseshoe.training.settings import RunSettings, TrainingSettings

# Each case's model, and its steps in a round on a CPU.
CASES = {
    "default": (ModelSettings(layers=3, width=64, heads=8, feed_forward=128), 100),
    "paper": (ModelSettings(layers=6, width=512, heads=8), 6),
}
ROUNDS = 5


def measure(cases: list[str], training: TrainingSettings) -> list[dict[str, Any]]:
    """Each case runs in a new process with an empty cache, for its compile time and memory."""
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        build(DataSettings(shares={"decl": 50}), Path(scratch) / "data")
        for case in cases:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                results.append(pool.submit(_measure, case, training, Path(scratch)).result())
    return results


def _measure(case: str, training: TrainingSettings, scratch: Path) -> dict[str, Any]:
    os.environ["XDG_CACHE_HOME"] = str(scratch / case)
    torch.set_num_threads(1)
    model_settings, steps = CASES[case]
    settings = RunSettings(model=model_settings, training=training)
    objective = LanguageObjective(scratch / "data", settings)
    architecture, schedule = objective.architecture, Schedule(training, objective.train)
    seeds = list(range(training.seeds_per_job))
    with claim_device(training, granted_gpus=0) as device:
        steps = 200 if device.type == "cuda" else steps
        # On a CPU, processor time: other work on the machine then disturbs the figures least.
        clock = time.perf_counter if device.type == "cuda" else time.process_time

        def timed(work: Callable[[], object]) -> float:
            began = clock()
            work()
            if device.type == "cuda":
                torch.cuda.synchronize()
            return clock() - began

        began = time.perf_counter()
        states = [schedule.initial_state(architecture, seed) for seed in seeds]
        engine = make_engine(objective, states, device)
        engine.advance(schedule.block(seeds, 0, steps if device.type == "cuda" else 1))
        compiling = time.perf_counter() - began
        memory = _peak_memory(device)

        model = PlainLanguageModel(architecture).to(device)
        optimiser = torch.optim.Adam(model.parameters(), 1e-4, eps=training.epsilon)

        def plain(batches: np.ndarray) -> None:
            for rows in batches:
                plain_step(model, optimiser, objective.train.take(rows), training)

        plain(schedule.block([0], 0, 2).batches[0])
        ours, baseline, tokens = [], [], []
        for start in range(steps, (ROUNDS + 1) * steps, steps):
            block = schedule.block(seeds, start, start + steps)
            ours.append(timed(lambda: engine.advance(block)) / steps / len(seeds))  # noqa: B023
            baseline.append(timed(lambda: plain(block.batches[0])) / steps)  # noqa: B023
            tokens.append(objective.train.tokens.lengths[block.batches].sum(2).mean())
        product_rate = _product_rate(device, timed)
    # A weight costs a multiplication and an addition for each token, once forwards, twice back.
    our_rate = 6 * parameter_count(architecture) * np.mean(tokens) / statistics.mean(ours)
    machine = describe_machine(engine, device)
    return {
        "case": case,
        "ours": 1000 * statistics.median(ours),
        "baseline": 1000 * statistics.median(baseline),
        "ratio": statistics.median(baseline) / statistics.median(ours),
        "unit": "ms a seed-step",
        "compile_seconds": compiling,
        "peak_memory_mb": memory / 1e6,
        "gflops": our_rate / 1e9,
        "matmul_gflops": product_rate / 1e9,
        "matmul_share": our_rate / product_rate,
        "seeds_per_job": len(seeds),
        "backend": machine["backend"],
        "hardware": machine["hardware"],
    }


def _peak_memory(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else 1024 * peak


def _product_rate(device: torch.device, timed: Callable[[Callable[[], object]], float]) -> float:
    """Operations a second on large square float32 matrices, by the faster of PyTorch and NumPy."""
    size = 8192 if device.type == "cuda" else 1536
    matrix = torch.rand(size, size, device=device)
    products = [lambda: matrix @ matrix]
    if device.type == "cpu":
        products.append(lambda: matrix.numpy() @ matrix.numpy())
    with threadpool_limits(1):
        return 2 * size**3 / min(timed(product) for product in products for _ in range(4))
