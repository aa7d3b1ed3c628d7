"""Times ten seeds of the paper's model, and a plain PyTorch loop for comparison.

A rehearsal on the CPU times a toy model instead.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from horseshoe.bench.baseline import Baseline
from horseshoe.engines.stacked.engine import Mode
from horseshoe.errors import HorseshoeError
from horseshoe.gpu_check.checks import Details, Setup, stacked_engine
from horseshoe.training.data import TrainingData
from horseshoe.training.settings import RunSettings

PAPER_MODEL, TOY_MODEL = {"layers": 6, "width": 512}, {"layers": 1, "width": 16}
STUDY_STEPS = 50 * 300_000  # the paper's seeds and steps
SEEDS_PER_JOB, ROUNDS = 10, 3


def timings(device: str) -> dict[str, Callable[[Setup], Details]]:
    """Returns the timings to run, by name.

    The last two show whether it pays to split a group into several stacks.
    """
    named: dict[str, Callable[[Setup], Details]] = {"speed of the plain loop": _time_baseline}
    variants: list[tuple[str, str, bool, int | None]] = [
        ("float32, fused", "float32", True, None),
        ("tf32, fused", "tf32", True, None),
        ("float32, eager", "float32", False, None),
        ("float32, fused as one stack", "float32", True, SEEDS_PER_JOB),
        ("tf32, fused as one stack", "tf32", True, SEEDS_PER_JOB),
    ]
    for label, precision, fused, size in variants if device != "cpu" else variants[:1]:
        named[f"speed in {label}"] = partial(_time_ours, precision, fused, size)
    return named


def _load_data(setup: Setup, precision: str) -> TrainingData:
    training = {"precision": precision, "learning_rate": 1e-4, "warmup_steps": 10_000}
    values = {"model": PAPER_MODEL if setup.on_gpu else TOY_MODEL, "training": training}
    return TrainingData(setup.dataset, RunSettings.model_validate(values))


def _time_baseline(setup: Setup) -> Details:
    data = _load_data(setup, "float32")
    loop = Baseline(data.architecture, data.settings.training, data.train, setup.device)
    return _time(setup, loop, data, [0])


def _time_ours(precision: str, fused: bool, size: int | None, setup: Setup) -> Details:
    data, seeds, began = _load_data(setup, precision), list(range(SEEDS_PER_JOB)), time.monotonic()
    engine = stacked_engine(setup, data, seeds, Mode(fused, True), size)
    details = {"path": engine.name, "seconds to start": round(time.monotonic() - began, 1)}
    share = engine.shapes.real_share(data.schedule.block(seeds[: engine.size], 0, 2000).batches)
    details |= {"seeds in a stack": engine.size, "real tokens": f"{share:.1%}"}
    return details | _time(setup, engine, data, seeds)


def _time(setup: Setup, engine: Any, data: TrainingData, seeds: list[int]) -> Details:
    """Times several rounds of steps, and reports the median after one warm-up round.

    No explicit synchronisation is needed, because `advance` waits for the losses.
    """
    steps, rounds = 100 if setup.on_gpu else 1, []
    for start in range(0, (ROUNDS + 1) * steps, steps):
        block, began = data.schedule.block(seeds, start, start + steps), time.perf_counter()
        if not np.isfinite(engine.advance(block)).all():
            raise HorseshoeError("training diverged")
        rounds.append((time.perf_counter() - began) / steps / len(seeds))
    seconds = float(np.median(rounds[1:]))
    if not setup.on_gpu:
        return {"ms a seed-step, of a toy on the CPU": round(1000 * seconds, 3)}
    return {
        "ms a seed-step": round(1000 * seconds, 3),
        "hours for 50 seeds, without evaluation": round(STUDY_STEPS * seconds / 3600, 2),
        "peak memory in GB": round(torch.cuda.max_memory_reserved() / 1e9, 1),
    }
