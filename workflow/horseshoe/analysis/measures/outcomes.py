"""Where a run ends, and from which step it stayed there."""

from collections.abc import Sequence
from typing import Any

import numpy as np

HIERARCHICAL, LINEAR = 0.95, 0.05  # a run that ends beyond either is committed
AGREEMENT = 0.05  # a run's copies agree if their standard deviation is at most this
NO_OUTCOME = {"outcome": None, "committed": False, "commit_step": None}  # where no rival differs


def outcome(final_accuracy: float) -> str:
    """`hierarchical`, `linear` or `uncommitted`, for a run that has learned its task."""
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


def measure_curve(
    steps: np.ndarray, accuracies: np.ndarray, final: float | None = None
) -> dict[str, Any]:
    """`final` is the accuracy on the whole set, where the curve is that of a sample."""
    final = float(accuracies[-1]) if final is None else final
    return {
        **measure_end(final),
        "lowest_accuracy": min(float(accuracies.min()), final),
        "commit_step": commit_step(steps, np.append(accuracies[:-1], final)),
        "evaluations": len(steps),
        "last_step": int(steps[-1]),
    }
