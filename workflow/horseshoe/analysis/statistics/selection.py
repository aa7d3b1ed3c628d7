"""Which runs a statistic is computed from.

A model that never learned its task can sit at 0% or 100% out of distribution with a flat curve,
which says nothing about the rule that it prefers. So statistics about rules leave such runs out,
along with runs that have no value.

The runs that remain may not be typical of their group. So if more than a fifth are left out, the
statistic is *withheld*, and the functions here return no rows. Tables, claims and figures all apply
that rule through `few_left_out`.
"""

from typing import Any

import numpy as np
import pandas as pd

from horseshoe.analysis.columns import TASK_SCORES, column_named

MOST_LEFT_OUT = 0.2


def few_left_out(share: Any) -> Any:
    """Returns whether a statistic may be reported when this share of its group is left out.

    `share` is a number or a Series. It is rounded so that exactly a fifth passes, however it was
    computed. NaN does not pass.
    """
    return np.round(share, 9) <= MOST_LEFT_OUT


def needs_learning(column: str, eval_set: str, score: str) -> bool:
    """Returns whether statistics of this column leave out the runs that did not learn the task.

    Accuracy on validation, and a translator's or an acceptor's accuracy on any set, says how well
    the task was learned. There, leaving out the failures would make the result look too good.
    """
    described = column_named(column)
    if described and described.about != "accuracy":
        return described.about == "rule"
    return score in TASK_SCORES and eval_set != "validation"


def keep_if_enough(rows: pd.DataFrame, usable: pd.Series) -> pd.DataFrame:
    """Returns the rows where `usable` is true, or no rows if too many are unusable."""
    return rows[usable & few_left_out((~usable).mean())]


def runs_that_learned(runs: pd.DataFrame) -> pd.DataFrame:
    """Returns the runs that learned their task, or no rows if too many did not."""
    return keep_if_enough(runs, runs.learned)


def runs_that_count(runs: pd.DataFrame, column: str, score: str) -> pd.DataFrame:
    """Returns the runs that a statistic of `column` uses, or no rows if it is withheld.

    `runs` holds one group's rows for a single evaluation set.
    """
    usable = runs[column].notna()
    if len(runs) and needs_learning(column, runs.eval_set.iloc[0], score):
        usable &= runs.learned
    return keep_if_enough(runs, usable)


def withhold_if_diverged(runs: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Returns `runs` with `columns` set to NaN in every condition where too many runs diverged."""
    diverged = runs.diverged_at.notna().groupby([runs.condition, runs.eval_set]).transform("mean")
    return runs.assign(**{name: runs[name].where(few_left_out(diverged)) for name in columns})


def has_enough_copies(parents: pd.DataFrame) -> bool:
    """Returns whether few enough forked copies are left out, given rows of `fork_parents`."""
    left_out = parents.left_out.sum()
    return bool(few_left_out(left_out / max(left_out + parents.copies.sum(), 1)))
