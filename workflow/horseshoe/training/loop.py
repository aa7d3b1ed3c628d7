"""The training loop."""

import time
from collections.abc import Iterator

import numpy as np

from horseshoe.fast.native.engine import Engine
from horseshoe.training.checkpoint import Progress
from horseshoe.training.objective import Objective
from horseshoe.training.schedule import Schedule


def train(
    engine: Engine, objective: Objective, schedule: Schedule, group: list[Progress], pause: float
) -> Iterator[int]:
    """Trains to the end. Yields the step wherever the group could be saved: at the start, at each
    evaluation and kept step, and otherwise about every `pause` seconds."""
    every = objective.settings.evaluation.every or schedule.epoch
    seeds, step = [progress.seed for progress in group], group[0].step
    stride = every if pause == np.inf else 1
    if not group[0].curves:
        _evaluate(engine, objective, schedule, group)
    yield step
    while step < schedule.steps and any(progress.diverged_at is None for progress in group):
        evaluation = min((step // every + 1) * every, schedule.steps)
        kept = [kept for kept in schedule.settings.keep_steps if kept > step]
        stop = min(evaluation, step + stride, *kept)
        began = time.perf_counter()
        reports = engine.advance(schedule.block(seeds, step, stop))
        seconds = time.perf_counter() - began
        for progress, report in zip(group, reports, strict=True):
            progress.step = stop
            progress.seconds["training"] += seconds / len(group)
            broken = np.flatnonzero(~np.isfinite(report).all(1))
            if progress.diverged_at is None and len(broken):
                progress.diverged_at = step + int(broken[0]) + 1
            if progress.diverged_at is None:
                progress.recent += report.tolist()
        stride = int(np.clip(pause * (stop - step) / seconds, 1, every))
        step = stop
        if step == evaluation:
            _evaluate(engine, objective, schedule, group)
        yield step


def _evaluate(
    engine: Engine, objective: Objective, schedule: Schedule, group: list[Progress]
) -> None:
    for member, progress in enumerate(group):
        if progress.diverged_at is not None:
            continue
        began, model = time.perf_counter(), engine.model(member)
        measures = objective.evaluate(model)
        if not all(np.isfinite(measure.loss) for measure in measures.values()):
            progress.diverged_at = progress.step
            continue
        if name := objective.chooses_on:
            before = [point["accuracy"] for point in progress.curves if point["eval_set"] == name]
            if measures[name].accuracy >= max(before, default=0):
                progress.chosen_step = progress.step
                progress.chosen = model.weights.cpu().numpy().copy()
        loss, norm = np.mean(progress.recent, 0) if progress.recent else (np.nan, np.nan)
        progress.recent = []
        progress.curves += [
            {
                "step": progress.step,
                "eval_set": name,
                "accuracy": float(measure.accuracy),
                "eval_loss": float(measure.loss),
                "loss": float(loss),
                "learning_rate": float(schedule.rates(np.array(progress.step))),
                "gradient_norm": float(norm),
            }
            for name, measure in measures.items()
        ]
        progress.seconds["evaluation"] += time.perf_counter() - began
