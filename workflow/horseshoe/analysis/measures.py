"""What one curve says about its run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

HIERARCHICAL, LINEAR = 0.95, 0.05  # a run that ends beyond either is committed
AGREEMENT = 0.05  # a run's copies agree if their standard deviation is at most this
NO_OUTCOME = {"outcome": None, "committed": False, "commit_step": None}  # where no rival differs


def total_variation(accuracies: Sequence[float] | np.ndarray) -> float:
    """The sum of absolute changes between consecutive evaluations, over their number."""
    return float(np.abs(np.diff(accuracies)).sum() / len(accuracies))


def outcome(final_accuracy: float) -> str:
    """`hierarchical`, `linear` or `uncommitted`."""
    if final_accuracy > HIERARCHICAL:
        return "hierarchical"
    return "linear" if final_accuracy < LINEAR else "uncommitted"


def commit_step(
    steps: Sequence[int] | np.ndarray, accuracies: Sequence[float] | np.ndarray
) -> int | None:
    """The step from which the run stays with the rule that it ends on, if it ends on one."""
    curve = np.asarray(accuracies)
    beyond = curve > HIERARCHICAL if curve[-1] > HIERARCHICAL else curve < LINEAR
    if not beyond[-1]:
        return None
    return int(np.asarray(steps)[np.flatnonzero(~beyond).max(initial=-1) + 1])


def measure_end(final: float) -> dict[str, Any]:
    return {
        "final_accuracy": final,
        "distance_from_half": abs(final - 0.5),
        "outcome": outcome(final),
        "committed": outcome(final) != "uncommitted",
    }


def measure_curve(steps: np.ndarray, accuracies: np.ndarray) -> dict[str, Any]:
    final = float(accuracies[-1])
    return {
        "final_accuracy": final,
        "total_variation": total_variation(accuracies),
        "late_variation": total_variation(accuracies[len(accuracies) // 2 :]),
        "lowest_accuracy": float(accuracies.min()),
        **measure_end(final),
        "commit_step": commit_step(steps, accuracies),
        "evaluations": len(steps),
        "last_step": int(steps[-1]),
    }


def mark_stable(runs: pd.DataFrame, threshold: float | None) -> pd.DataFrame:
    """Stable: total variation at most `threshold`, or else in the lowest third for its set."""
    limit = threshold
    if threshold is None:
        limit = runs.groupby("eval_set").total_variation.transform("quantile", 1 / 3)
    return runs.assign(stable=runs.total_variation <= limit)
