"""Chooses and builds the engine for a run.

The plain and stacked engines are imported only when they are chosen, because they need torch.
"""

import sys

import numpy as np

from horseshoe.engines.engine import Engine
from horseshoe.engines.native.build import NoKernelsError
from horseshoe.engines.native.engine import NativeEngine
from horseshoe.engines.state import State
from horseshoe.training.data import TrainingData
from horseshoe.training.schedule import WEIGHTS
from horseshoe.training.settings import RunSettings


def initial_state(data: TrainingData, seed: int) -> State:
    """Returns the state from which a seed starts training."""
    if not data.settings.why_never_fast():
        return data.schedule.initial_state(data.architecture, seed)
    from horseshoe.engines.plain.engine import fresh_state

    return fresh_state(data.architecture, data.schedule.generator(seed, WEIGHTS))


def make_engine(data: TrainingData, states: list[State], device: str, step: int = 0) -> Engine:
    """Returns the fastest engine that can continue from these states, one for each seed.

    `step` is the number of steps that the states have already taken.
    """
    settings, schedule = data.settings.training, data.schedule
    shared = (data.architecture, settings, data.train)
    if data.settings.why_plain():
        from horseshoe.engines.plain.engine import PlainEngine

        return PlainEngine(*shared, states, device, step)
    arrays = [np.asarray(state) for state in states]
    if device == "cpu" and settings.backend == "auto" and settings.precision != "bf16":
        try:
            return NativeEngine(*shared, arrays)
        except NoKernelsError as reason:
            print(
                f"Warning: {reason}, so training uses plain PyTorch and is several times slower. "
                "Install g++ or clang++, or name one in CXX.",
                file=sys.stderr,
            )
    from horseshoe.engines.stacked.engine import StackedEngine

    return StackedEngine(*shared, arrays, device, schedule.batch_size, schedule.steps)


def why_chosen(settings: RunSettings, engine: Engine, device: str) -> str:
    """Returns the reason why `make_engine` chose this engine, for the job's log."""
    if reason := settings.why_plain():
        return reason
    if engine.name.startswith("native"):
        return "the compiled kernels take a Transformer under Adam"
    if device != "cpu":
        return "it takes a Transformer under Adam, with all seeds at once"
    if settings.training.backend == "torch":
        return "training.backend asks for it"
    if settings.training.precision == "bf16":
        return "the compiled kernels have no bf16"
    return "the compiled kernels cannot be used here"
