"""The training loop: it advances an engine by blocks of steps, and evaluates between them."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from horseshoe.engines.engine import Engine
from horseshoe.engines.state import weights_only
from horseshoe.training.checkpoint import Progress
from horseshoe.training.data import TrainingData


def train(
    engine: Engine,
    data: TrainingData,
    group: list[Progress],
    stops: list[int],
    pause: float,
    at_end: Callable[[], None] = lambda: None,
) -> Iterator[int]:
    """Trains a group of seeds to the last step, and keeps each seed's `Progress` up to date.

    It yields the current step whenever the caller may save the group: at the start, after each
    evaluation, at each step in `stops`, and otherwise about every `pause` seconds. It ends early if
    every seed has diverged or given up.

    `at_end` is called at the last step, while the progress is still what a longer run would have.
    """
    schedule = data.schedule
    every = data.settings.evaluation.every or schedule.epoch
    seeds, step = [progress.seed for progress in group], group[0].step
    stride = 1  # steps in the next block; adjusted so that a block takes about `pause` seconds
    if not group[0].curves:
        _evaluate(engine, data, group)
    yield step
    while step < schedule.steps and not all(_is_over(progress, data) for progress in group):
        evaluation = min((step // every + 1) * every, schedule.steps)
        stop = min(evaluation, step + stride, *(each for each in stops if each > step))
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
                # A fork's branch may add or remove the extra term between two evaluations.
                width = report.shape[1]
                progress.recent = [[*row, 0.0][:width] for row in progress.recent] + report.tolist()
        stride = int(np.clip(pause * (stop - step) / seconds, 1, every))
        step = stop
        if step % every == 0:
            _evaluate(engine, data, group)
        if step == schedule.steps:
            at_end()
            if step % every:
                _evaluate(engine, data, group)
        yield step


def gave_up_at(progress: Progress, data: TrainingData) -> int | None:
    """Returns the step at which the run gave up, if it did. It follows from the run's own curve,
    although a run trains on for as long as another of its group does."""
    if not (least := data.settings.training.give_up_below):
        return None
    for point in (each for each in progress.curves if each["eval_set"] == "validation"):
        if point["accuracy"] >= least or point["step"] == data.schedule.steps:
            return None
        if 2 * point["step"] >= data.schedule.steps:
            return point["step"]
    return None


def _is_over(progress: Progress, data: TrainingData) -> bool:
    return progress.diverged_at is not None or gave_up_at(progress, data) is not None


def _evaluate(engine: Engine, data: TrainingData, group: list[Progress]) -> None:
    """Adds a point to the curves of each seed that has not diverged.

    If the dataset's score selects the best weights, this also keeps them.
    """
    for member, progress in enumerate(group):
        if _is_over(progress, data):
            continue
        began = time.perf_counter()
        points = data.evaluate(engine.model(member))
        if not all(np.isfinite(point.loss) for point in points.values()):
            progress.diverged_at = progress.step
            continue
        if name := data.best_weights_split:
            before = [row["accuracy"] for row in progress.curves if row["eval_set"] == name]
            if points[name].accuracy >= max(before, default=0):
                progress.chosen_step = progress.step
                progress.chosen = weights_only(engine.state(member))
        loss, norm, *extra = np.mean(progress.recent, 0) if progress.recent else (np.nan, np.nan)
        progress.recent = []
        progress.curves += [
            {
                "step": progress.step,
                "eval_set": name,
                "accuracy": float(point.accuracy),
                "eval_loss": float(point.loss),
                "loss": float(loss),
                "learning_rate": float(data.schedule.learning_rates(np.array(progress.step))),
                "gradient_norm": float(norm),
                **({"extra_loss": float(extra[0])} if extra else {}),
            }
            for name, point in points.items()
        ]
        progress.seconds["evaluation"] += time.perf_counter() - began
