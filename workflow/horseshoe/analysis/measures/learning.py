"""Whether a run has learned its task, and which runs a statistic is therefore taken over.

A model that never learned can have a flat curve at 0% or 100%, and that is no sign of a rule.
"""

import pandas as pd

from horseshoe.analysis.columns import ANSWERED, SCORINGS, column_named
from horseshoe.analysis.measures.outcomes import NO_OUTCOME

NOT_LEARNED = NO_OUTCOME | {"outcome": "not-learned"}
MOST_LEFT_OUT = 0.2  # of a group's runs; with more, the rest may not be typical of it


def has_learned(
    score: str, accuracy: float, weakest: float, constant: float, learned_above: float | None
) -> bool:
    """All are accuracies on validation: the run's, its least on the rows of any one label, and
    that of always giving the commonest answer. A study's `learned_above` replaces this test."""
    if learned_above is not None:
        return accuracy >= learned_above
    usual = SCORINGS[score]
    beats_constant = accuracy > constant or constant == 1
    return accuracy >= usual.learned_from and weakest >= usual.each_from and beats_constant


def needs_learning(measure: str, eval_set: str, score: str) -> bool:
    """Whether the measure says anything only of a run that has learned its task.

    Accuracy on validation, or a translator's or an acceptor's on any set, says how well the task
    was learned. To leave out the runs that failed would flatter it.
    """
    column = column_named(measure)
    if column and column.about != "accuracy":
        return column.about == "rule"
    return score in ANSWERED and eval_set != "validation"


def if_enough(runs: pd.DataFrame, usable: pd.Series) -> pd.DataFrame:
    """The runs that are `usable`, or none if too many are not."""
    return runs[usable & ((~usable).mean() <= MOST_LEFT_OUT)]


def learners(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs that learned their task, or none if too many did not."""
    return if_enough(runs, runs.learned)


def withhold(runs: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    """The runs, with `measures` empty in each condition of which too many diverged."""
    diverged = runs.diverged_at.notna().groupby([runs.condition, runs.eval_set]).transform("mean")
    return runs.assign(**{name: runs[name].where(diverged <= MOST_LEFT_OUT) for name in measures})


def counted(runs: pd.DataFrame, measure: str, score: str) -> pd.DataFrame:
    """Of a group's runs on one set, those that a statistic of the measure is taken over. There are
    none if too many did not learn the task or have no value."""
    usable = runs[measure].notna()
    if len(runs) and needs_learning(measure, runs.eval_set.iloc[0], score):
        usable &= runs.learned
    return if_enough(runs, usable)
