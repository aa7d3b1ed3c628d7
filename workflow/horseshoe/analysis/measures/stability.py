"""Total variation: how much a run's accuracy swings during training.

Total variation grows with the spacing of the evaluations. So that runs can be compared, they are
measured on the steps that they all share. The start of training is left out, because there every
run moves away from its initial weights.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from horseshoe.analysis.settings import STABILITY_FROM

FEWEST_SHARED = 5  # shared evaluations that a run needs, if runs were evaluated at different steps
STABLE_SHARE = 1 / 3  # without `stable_below`, this share of the runs counts as stable
THINNED = (
    "Runs were evaluated at different steps, so total variation uses the steps that they share."
)


class Curve(NamedTuple):
    """One run's accuracy on one evaluation set, over training."""

    steps: np.ndarray  # ascending
    accuracies: np.ndarray


class Variations(NamedTuple):
    table: pd.DataFrame  # `total_variation` and `late_variation`, with a row for each curve
    notes: list[str]


def total_variation(
    accuracies: Sequence[float] | np.ndarray,
    steps: Sequence[int] | np.ndarray | None = None,
    stability_from: float = STABILITY_FROM,
) -> float:
    """Measures how much an accuracy curve swings.

    Parameters
    ----------
    accuracies : sequence of float
        The accuracy at each evaluation, in order.
    steps : sequence of int, optional
        The step of each evaluation. If given, the start of training is left out, as it is in a
        study's tables. Otherwise the whole curve counts.
    stability_from : float, default 1/6
        With `steps`, only evaluations at or after this share of the last step count.

    Returns
    -------
    float
        The sum of the absolute changes between consecutive evaluations, divided by the number of
        evaluations.

    Examples
    --------
    >>> total_variation([0.0, 1.0, 0.5, 0.5])
    0.375
    >>> total_variation([0.5, 0.0, 1.0], steps=[0, 100, 200])
    0.5
    """
    curve = np.asarray(accuracies, float)
    if steps is not None:
        curve = curve[_in_window(np.asarray(steps), stability_from)]
    return float(np.abs(np.diff(curve)).sum() / len(curve))


def measure_variations(curves: list[Curve], stability_from: float) -> Variations:
    """Returns the total variation of every run's curve on one evaluation set, and any warnings.

    `late_variation` is the same quantity over the second half of the shared evaluations. A run with
    too few evaluations gets NaN for both.
    """
    windows = [curve.steps[_in_window(curve.steps, stability_from)] for curve in curves]
    # A grid is one distinct series of evaluation steps.
    grids = list({curve.steps.tobytes(): curve.steps for curve in curves}.values())
    fewest = 2 if len(grids) == 1 else FEWEST_SHARED

    def has_enough(grid: np.ndarray, among: np.ndarray) -> bool:
        return bool(np.isin(grid[_in_window(grid, stability_from)], among).sum() >= fewest)

    # Drop the grids with too few steps first, so that they cost the other runs no evaluations.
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
    """Returns `runs` with the column `stable`.

    A run is stable if it learned its task and its total variation is at most `threshold`. Without a
    threshold, it must be in the lowest third of the runs that learned, on the same evaluation set.
    A run that learned but has no total variation gets NA.
    """
    learned = runs.get("learned", pd.Series(True, runs.index))  # imported logs may lack it
    variation = runs.total_variation.where(learned)
    limit = threshold
    if threshold is None:
        limit = variation.groupby(runs.eval_set).transform("quantile", STABLE_SHARE)
    stable = (variation <= limit).astype("boolean")
    return runs.assign(stable=stable.mask(learned & variation.isna()))


def _in_window(steps: np.ndarray, stability_from: float) -> np.ndarray:
    """Returns a mask of the steps that are late enough to count in total variation."""
    # Rounded, so that floating-point error cannot put a sixth of 300 just above step 50.
    return steps >= round(stability_from * steps[-1], 6)


def _shared_steps(grids: list[np.ndarray]) -> np.ndarray:
    """Returns the steps at which every run that trained that long was evaluated.

    After the shorter runs have ended, the longer ones continue at the spacing that all had in
    common.
    """
    if not grids:
        return np.array([], int)
    steps, counts = np.unique(np.concatenate(grids), return_counts=True)
    ended = np.searchsorted(sorted(grid[-1] for grid in grids), steps)
    # Each grid's last step is ignored here, since training may end between two evaluations.
    spacing = math.lcm(*(int(np.gcd.reduce(grid[:-1])) or 1 for grid in grids))
    on_spacing = steps % min(spacing, int(steps[-1]) + 1) == 0
    return steps[(counts + ended == len(grids)) & (on_spacing | (ended == 0))]
