"""Whether a run learned its task, which rule it ends on, and from which step it stays there.

The out-of-distribution (OOD) rows are those on which the hierarchical rule and its rival give
different answers. So accuracy near 1 means the hierarchical rule, and accuracy near 0 the rival. A
run that ends at either extreme is *committed*.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from horseshoe.analysis.columns import SCORINGS

HIERARCHICAL = 0.95  # a run that ends above this accuracy follows the hierarchical rule
LINEAR = 0.05  # one that ends below this follows the rival rule
AGREEMENT = 0.05  # a run's forked copies agree if their standard deviation is at most this
# The columns of a run on a set where no rival differs from the right answer.
NO_OUTCOME = {"outcome": None, "committed": False, "commit_step": None}
NOT_LEARNED = NO_OUTCOME | {"outcome": "not-learned"}


def has_learned(
    score: str, accuracy: float, weakest: float, constant: float, learned_above: float | None
) -> bool:
    """Returns whether a run has learned its task, judging by three accuracies on validation.

    `accuracy` is the run's own, `weakest` its lowest on the rows of any one label, and `constant`
    that of always giving the most common answer. If a study sets `learned_above`, that one
    threshold replaces the whole test.
    """
    if learned_above is not None:
        return accuracy >= learned_above
    usual = SCORINGS[score]
    beats_constant = accuracy > constant or constant == 1
    return accuracy >= usual.least_accuracy and weakest >= usual.least_per_label and beats_constant


def outcome(final_accuracy: float) -> str:
    """Names the rule that a run follows, from its final out-of-distribution accuracy.

    This is meaningful only for a run that has learned its task, and a task with one rival rule.

    Parameters
    ----------
    final_accuracy : float
        From 0 to 1.

    Returns
    -------
    str
        "hierarchical" above 0.95, "linear" below 0.05, and "uncommitted" otherwise.

    Examples
    --------
    >>> outcome(0.98), outcome(0.5), outcome(0.01)
    ('hierarchical', 'uncommitted', 'linear')
    """
    if final_accuracy > HIERARCHICAL:
        return "hierarchical"
    return "linear" if final_accuracy < LINEAR else "uncommitted"


def commit_step(
    steps: Sequence[int] | np.ndarray, accuracies: Sequence[float] | np.ndarray
) -> int | None:
    """Finds the step from which a run stays with the rule that it ends on.

    Parameters
    ----------
    steps : sequence of int
        The steps at which the run was evaluated, in ascending order.
    accuracies : sequence of float
        The out-of-distribution accuracy at each of them, from 0 to 1.

    Returns
    -------
    int or None
        The first step from which accuracy stays above 0.95, or stays below 0.05. None if the
        last accuracy is between the two.

    Examples
    --------
    >>> commit_step([0, 100, 200, 300], [0.99, 0.6, 0.97, 1.0])
    200
    """
    curve = np.asarray(accuracies)
    beyond = curve > HIERARCHICAL if curve[-1] > HIERARCHICAL else curve < LINEAR
    if not beyond[-1]:
        return None
    return int(np.asarray(steps)[np.flatnonzero(~beyond).max(initial=-1) + 1])


def measure_end(final: float) -> dict[str, Any]:
    """Returns the columns that depend only on the final accuracy."""
    return {
        "final_accuracy": final,
        "distance_from_half": abs(final - 0.5),
        "outcome": outcome(final),
        "committed": outcome(final) != "uncommitted",
    }


def measure_curve(
    steps: np.ndarray, accuracies: np.ndarray, final: float | None = None
) -> dict[str, Any]:
    """Returns the columns that one accuracy curve gives, other than total variation.

    If the curve was measured on a sample of a set, pass the final accuracy on the whole set as
    `final`. It then replaces the curve's last point.
    """
    final = float(accuracies[-1]) if final is None else final
    return {
        **measure_end(final),
        "lowest_accuracy": min(float(accuracies.min()), final),
        "commit_step": commit_step(steps, np.append(accuracies[:-1], final)),
        "evaluations": len(steps),
        "last_step": int(steps[-1]),
    }
