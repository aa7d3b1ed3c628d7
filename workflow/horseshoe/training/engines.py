"""Which engine takes a run. The plain one takes any, and is imported only then: it needs torch."""

import numpy as np

from horseshoe.engines.engine import Engine, fast_engine
from horseshoe.engines.state import State
from horseshoe.training.data import TrainingData
from horseshoe.training.schedule import WEIGHTS
from horseshoe.training.settings import RunSettings


def initial_state(data: TrainingData, seed: int) -> State:
    if not data.settings.why_never_fast():
        return data.schedule.initial_state(data.architecture, seed)
    from horseshoe.engines.plain.engine import fresh_state

    return fresh_state(data.architecture, data.schedule.generator(seed, WEIGHTS))


def make_engine(data: TrainingData, states: list[State], device: str, step: int = 0) -> Engine:
    """An engine that goes on from these states, which have taken `step` steps."""
    settings, schedule = data.settings.training, data.schedule
    if data.settings.why_plain():
        from horseshoe.engines.plain.engine import PlainEngine

        return PlainEngine(data.architecture, settings, data.train, states, device, step)
    return fast_engine(
        data.architecture,
        settings,
        data.train,
        [np.asarray(state) for state in states],
        device,
        batch_size=schedule.batch_size,
        steps=schedule.steps,
        native=settings.backend == "auto",
    )


def why_chosen(settings: RunSettings, engine: Engine, device: str) -> str:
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
