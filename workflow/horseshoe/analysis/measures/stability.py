"""How much a run's accuracy swings in training, measured so that runs can be compared.

Total variation grows with the spacing of the evaluations, so runs are measured on the steps that
they share. It leaves out the start of training, when every run moves away from its initial weights.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from horseshoe.analysis.settings import STABILITY_FROM

FEWEST_SHARED = 5  # evaluations that give a total variation, where runs differ in their steps
STABLE_SHARE = 1 / 3  # of the runs are stable, unless a threshold is set
THINNED = (
    "Runs were evaluated at different steps, so total variation uses the steps that they share."
)


class Curve(NamedTuple):
    steps: np.ndarray  # in order
    accuracies: np.ndarray


class Variations(NamedTuple):
    table: pd.DataFrame  # `total_variation` and `late_variation`, with a row for each curve
    notes: list[str]


def total_variation(
    accuracies: Sequence[float] | np.ndarray,
    steps: Sequence[int] | np.ndarray | None = None,
    stability_from: float = STABILITY_FROM,
) -> float:
    """The sum of absolute changes between consecutive evaluations, over their number.

    With `steps`, only the evaluations at or after the share `stability_from` of the last step
    count, as in a study's tables. Without them, all of `accuracies` count.

    >>> total_variation([0.5, 0.0, 1.0], steps=[0, 100, 200])
    0.5
    """
    curve = np.asarray(accuracies, float)
    if steps is not None:
        curve = curve[_in_window(np.asarray(steps), stability_from)]
    return float(np.abs(np.diff(curve)).sum() / len(curve))


def measure_variations(curves: list[Curve], stability_from: float) -> Variations:
    """Measures all the runs' curves on one evaluation set."""
    windows = [curve.steps[_in_window(curve.steps, stability_from)] for curve in curves]
    grids = list({curve.steps.tobytes(): curve.steps for curve in curves}.values())
    fewest = 2 if len(grids) == 1 else FEWEST_SHARED

    def has_enough(grid: np.ndarray, among: np.ndarray) -> bool:
        return bool(np.isin(grid[_in_window(grid, stability_from)], among).sum() >= fewest)

    # A run that gets no value does not thin the others' curves.
    usable = [grid for grid in grids if has_enough(grid, grid)]
    shared = _shared_steps(usable)
    usable = [grid for grid in usable if has_enough(grid, shared)]
    shared, measured = _shared_steps(usable), {grid.tobytes() for grid in usable}
    rows, thinned = [], 0
    for (steps, accuracies), window in zip(curves, windows, strict=True):
        kept = np.isin(steps, shared)
        counted = kept & np.isin(steps, window)
        if steps.tobytes() not in measured or counted.sum() < fewest:
            rows.append((math.nan, math.nan))
            continue
        second_half = accuracies[kept][kept.sum() // 2 :]
        late = total_variation(second_half) if len(second_half) > 1 else math.nan
        rows.append((total_variation(accuracies[counted]), late))
        thinned += counted.sum() < len(window)
    table = pd.DataFrame(rows, columns=["total_variation", "late_variation"], dtype=float)

    notes = [THINNED] if thinned else []
    if len({grid[-1] for grid in usable}) > 1:
        notes.append("Runs differ in length, so total variation covers other steps in each.")
    if lacking := table.total_variation.isna().sum():
        which = "evaluations" if len(grids) == 1 else "evaluations in common with the others"
        notes.append(
            f"{lacking} of {len(curves)} runs have no total variation: they have fewer than "
            f"{fewest} {which}, from {stability_from:.0%} of their training on."
        )
    return Variations(table, notes)


def mark_stable(runs: pd.DataFrame, threshold: float | None) -> pd.DataFrame:
    """A stable run has learned its task, and has a total variation of at most `threshold`, or else
    in the lowest third of such runs on its set. Without a total variation, it is unknown."""
    learned = runs.get("learned", pd.Series(True, runs.index))  # unknown for logs from elsewhere
    variation = runs.total_variation.where(learned)
    limit = threshold
    if threshold is None:
        limit = variation.groupby(runs.eval_set).transform("quantile", STABLE_SHARE)
    stable = (variation <= limit).astype("boolean")
    return runs.assign(stable=stable.mask(learned & variation.isna()))


def _in_window(steps: np.ndarray, stability_from: float) -> np.ndarray:
    return steps >= round(stability_from * steps[-1], 6)  # a sixth of 300 must not exceed 50


def _shared_steps(grids: list[np.ndarray]) -> np.ndarray:
    """The steps at which every run that got so far was evaluated.

    Once the shorter runs have ended, the longer ones go on at the spacing that all had in common.
    """
    if not grids:
        return np.array([], int)
    steps, counts = np.unique(np.concatenate(grids), return_counts=True)
    ended = np.searchsorted(sorted(grid[-1] for grid in grids), steps)
    # A run's last step need not fit its spacing.
    spacing = math.lcm(*(int(np.gcd.reduce(grid[:-1])) or 1 for grid in grids))
    on_spacing = steps % min(spacing, int(steps[-1]) + 1) == 0
    return steps[(counts + ended == len(grids)) & (on_spacing | (ended == 0))]
