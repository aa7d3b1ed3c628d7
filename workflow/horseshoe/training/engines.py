"""Which engine takes a run. The plain one takes any, and is imported only then: it needs torch."""

import numpy as np

from horseshoe.fast.engine import Engine, fast_engine
from horseshoe.training.problem import Problem
from horseshoe.training.schedule import WEIGHTS
from horseshoe.training.settings import RunSettings
from horseshoe.training.state import State


def initial_state(problem: Problem, seed: int) -> State:
    if not problem.settings.why_never_fast():
        return problem.schedule.initial_state(problem.architecture, seed)
    from horseshoe.training.plain import fresh_state

    return fresh_state(problem.architecture, problem.schedule.generator(seed, WEIGHTS))


def make_engine(problem: Problem, states: list[State], device: str, step: int = 0) -> Engine:
    """An engine that goes on from these states, which have taken `step` steps."""
    settings, schedule = problem.settings.training, problem.schedule
    if problem.settings.why_plain():
        from horseshoe.training.plain import PlainEngine

        return PlainEngine(problem.architecture, settings, problem.train, states, device, step)
    return fast_engine(
        problem.architecture,
        settings,
        problem.train,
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
