"""Tests a study's claims, and makes the table `claims`.

A claim says that a statistic of some runs lies in a range. `_sample` selects the runs,
`estimates.py` gives an interval, and `verdict` compares it with the range. If that is inconclusive,
`_plan_seeds` estimates how many seeds would settle it.

A claim has one *side*, its runs in `of`, or two if it subtracts those in `minus`.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from horseshoe.analysis.forks import at_fork
from horseshoe.analysis.settings import Claim, matches
from horseshoe.analysis.statistics import estimates as statistics
from horseshoe.analysis.statistics.estimates import FOR_CLAIMS, Confidence, Estimate
from horseshoe.analysis.statistics.selection import few_left_out, has_enough_copies, needs_learning
from horseshoe.errors import HorseshoeError

COLUMNS = [
    *("claim", "paper", "test", "value", "low", "high", "runs", "not_learned", "verdict", "note"),
    *("seeds_needed", "hours_needed", "above", "below"),
]
OPTIONAL_NUMBERS = dict.fromkeys(("seeds_needed", "hours_needed", "above", "below"), float)
SEED_COUNTS = [3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 32, 40, 50, 64, 80, 100, 150, 200, 300, 500, 1000]
# Seeds are planned for 80% power. If the wider interval with this tail gives a verdict, the usual
# one will in about 80% of studies. It is the normal tail beyond 1.645 + 0.842 standard deviations.
PLANNING_TAIL = 0.0064


class Sample(NamedTuple):
    """The values of one side of a claim, and what was left out of them."""

    values: np.ndarray  # [runs, columns]
    without_value: int  # how many eligible runs were left out for lack of a value
    too_few_learned: bool  # the runs that did not learn are alone enough to withhold the claim
    is_enough: bool  # few enough runs were left out, for either reason, to report the statistic


def judge_claims(
    claims: list[Claim],
    runs: pd.DataFrame,
    focus: str,
    score: str = "first-word",
    forks: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Returns the table `claims`: a row for each claim, or with `each` for each condition."""
    rows = [row for *_, row in judged_rows(claims, runs, focus, score, forks, FOR_CLAIMS)]
    return pd.DataFrame(rows, columns=COLUMNS).astype(OPTIONAL_NUMBERS)


def judged_rows(
    claims: list[Claim],
    runs: pd.DataFrame,
    focus: str,
    score: str,
    forks: pd.DataFrame | None,
    confidence: Confidence,
) -> Iterator[tuple[Claim, list[str], dict[str, Any]]]:
    """Yields each row of the table `claims`, after its claim and the conditions it rests on."""
    # A run without an outcome is neither committed nor uncommitted.
    runs = runs.assign(committed=runs.committed.where(runs.outcome.notna()))
    for claim in claims:
        claim = claim.model_copy(update={"eval_set": claim.eval_set or focus})
        scored = runs[runs.eval_set == claim.eval_set]
        missing = f"no evaluation set is called '{claim.eval_set}'"
        if claim.fork is not None:
            claim, scored = at_fork(claim, scored, forks, score)
            missing = "the study has no such fork step and branch"
        groups = [_runs_matching(scored, claim.of)]
        absent = [name for name in claim.of + claim.minus if _runs_matching(scored, [name]).empty]
        if claim.each and len(groups[0]):
            groups = [group for _, group in groups[0].groupby("condition", sort=False)]
        # A preset may leave out conditions that a built-in claim names. The column `test` then
        # lists only those that were used.
        of, minus = (
            [n for n in names if n not in absent] or names for names in (claim.of, claim.minus)
        )
        for group in groups:
            names = [group.condition.iloc[0]] if claim.each and len(group) else of
            sides = [group, _runs_matching(scored, claim.minus)] if claim.minus else [group]
            row = _judge(claim, sides, absent, score, confidence)
            if scored.empty:
                row["note"] = missing
            row |= {"above": claim.above, "below": claim.below}
            conditions = list(dict.fromkeys(name for side in sides for name in side.condition))
            yield claim, conditions, row | {"test": _describe(claim, names, minus)}


def verdict(estimate: Estimate, above: float | None, below: float | None) -> str:
    """Returns `supported`, `contradicted` or `inconclusive`.

    A claim is supported if the whole interval lies in its range, and contradicted if none of it
    does.
    """
    lowest = -math.inf if above is None else above
    highest = math.inf if below is None else below
    if lowest < estimate.low and estimate.high < highest:
        return "supported"
    return "contradicted" if estimate.high < lowest or estimate.low > highest else "inconclusive"


def _judge(
    claim: Claim, sides: list[pd.DataFrame], absent: list[str], score: str, confidence: Confidence
) -> dict[str, Any]:
    """Returns a claim's row. `absent` lists the conditions that it names and that have no runs."""
    trained = pd.concat(sides).drop_duplicates(["condition", "seed"])
    not_learned = int((~trained.learned).sum())
    row = {"claim": claim.claim, "paper": claim.paper, "verdict": "inconclusive", "runs": 0}
    row["not_learned"] = not_learned
    if not all(map(len, sides)):
        return row | {"note": "the study has no such runs"}
    samples = [_sample(claim, side, score) for side in sides]
    notes = [f"{not_learned} did not learn the task"] if not_learned else []
    if claim.fork is not None and (copies := trained.left_out.sum()):
        notes.append(f"{copies} copies did not learn the task")
    if not any(sample.too_few_learned or len(sample.values) for sample in samples):
        missing = " and ".join(filter(None, (claim.measure, claim.against)))
        among = f" that is {claim.among}" if claim.among else ""
        return row | {"note": "; ".join([*notes, f"no run{among} has a value of {missing}"])}
    if without_value := sum(sample.without_value for sample in samples):
        notes.append(f"{without_value} have no value")
    if absent:
        notes.append(f"no runs of {', '.join(absent)}")
    if not all(sample.is_enough for sample in samples):
        return row | {"note": "; ".join([*notes, "too few runs are left, so it is withheld"])}

    values, bounds = [sample.values for sample in samples], claim.bounds
    if claim.measure in ("commit_step", "chosen_step") and claim.statistic != "share":
        bounds = (0, trained.last_step.astype(float).max())

    def estimate(confidence: Confidence) -> Estimate:
        if claim.statistic == "correlation":
            return statistics.correlation(values[0][:, 0], values[0][:, 1], confidence)
        method = getattr(statistics, claim.statistic)
        return method(*(side[:, 0] for side in values), bounds=bounds, confidence=confidence)

    interval = Estimate(*map(float, estimate(confidence)))
    row["runs"] = sum(map(len, values))
    if math.isnan(interval.value):
        return row | {"note": "; ".join([*notes, "a column is the same in every run"])}
    row |= interval._asdict() | {"verdict": verdict(interval, claim.above, claim.below)}
    if row["verdict"] == "inconclusive" and confidence == FOR_CLAIMS:  # not a sequential look
        row |= _plan_seeds(claim, estimate, trained)
        if "seeds_needed" not in row:
            unbounded = claim.statistic != "median" and math.isinf(interval.high - interval.low)
            notes.append(
                f"{claim.measure} has no upper bound, so try its median"
                if unbounded
                else f"{SEED_COUNTS[-1]:,} seeds would probably not settle it"
            )
    return row | {"note": "; ".join(notes)}


def _sample(claim: Claim, group: pd.DataFrame, score: str) -> Sample:
    """Selects the values that count from the runs on one side of a claim."""
    if claim.among == "learned":  # The other runs are then no part of its group.
        group = group[group.learned]
    eligible, names = group, set(claim.columns.values())
    # A claim about `learned` needs the runs that did not learn, whatever else it names.
    if "learned" not in names and any(needs_learning(n, str(claim.eval_set), score) for n in names):
        eligible = group[group.learned]
    unlearned = 1 - len(eligible) / len(group) if len(group) else 0
    if claim.among:
        chosen = eligible.reindex(columns=[claim.among])[claim.among].astype("boolean")
        eligible = eligible[chosen.fillna(True)]  # unknowns stay, and count as lacking a value
    measured = eligible.reindex(columns=list(names)).notna().all(axis=1)
    columns = [column for column in (claim.measure, claim.against) if column]
    values = _as_numbers(claim, eligible[measured].reindex(columns=columns))
    left_out = unlearned + (1 - unlearned) * (~measured).mean()  # NaN if no run is eligible
    if claim.fork is not None and claim.among != "learned" and not has_enough_copies(group):
        unlearned = left_out = 1
    return Sample(
        values,
        without_value=int((~measured).sum()),
        too_few_learned=not few_left_out(unlearned),
        is_enough=bool(few_left_out(left_out)),
    )


def _plan_seeds(
    claim: Claim, estimate: Callable[[Confidence], Estimate], trained: pd.DataFrame
) -> dict[str, float]:
    """Returns `seeds_needed` and `hours_needed` for an inconclusive claim.

    These are the seeds per condition that would probably give a verdict, if further runs are like
    those so far, and the hours that the further runs would take. The result is empty if no count in
    `SEED_COUNTS` is enough.
    """
    seeds = len(trained) / trained.condition.nunique()

    def settles(count: int) -> bool:
        interval = estimate(Confidence(PLANNING_TAIL, repeats=count / seeds))
        return verdict(interval, claim.above, claim.below) != "inconclusive"

    counts = [count for count in SEED_COUNTS if count > seeds]
    index = bisect_left(counts, True, key=settles)
    if index == len(counts):
        return {}
    hours = trained.seconds.sum() / 3600 if "seconds" in trained else math.nan
    return {"seeds_needed": counts[index], "hours_needed": hours * (counts[index] / seeds - 1)}


def _as_numbers(claim: Claim, columns: pd.DataFrame) -> np.ndarray:
    """Returns the values as an array [runs, columns]; with `over`, whether each exceeds that."""
    try:
        values = columns.to_numpy(float)
    except ValueError:
        raise HorseshoeError(
            f"claim '{claim.claim}': its column holds text. Use a number, such as final_accuracy."
        ) from None
    return values if claim.over is None else values > claim.over


def _runs_matching(runs: pd.DataFrame, patterns: list[str]) -> pd.DataFrame:
    chosen = [name for name in runs.condition.unique() if any(matches(name, p) for p in patterns)]
    return runs[runs.condition.isin(chosen)]


def _describe(claim: Claim, names: list[str], minus: list[str]) -> str:
    """Returns the test in words, as in "median of final_accuracy on ood is above 0.5"."""
    text = f"{claim.statistic} of {claim.measure}"
    text += "" if claim.over is None else f" over {claim.over:g}"
    text += f" with {claim.against}" if claim.against else ""
    text += f" on {claim.eval_set}"
    text += "" if claim.fork is None else f" at fork step {claim.fork}"
    text += f" of branch {claim.branch}" if claim.branch else ""
    text += f" among {claim.among} runs" if claim.among else ""
    text += "" if names == ["*"] else f" in {', '.join(names)}"
    text += f" minus that in {', '.join(minus)}" if minus else ""
    bounds = {"above": claim.above, "below": claim.below}
    return f"{text} is " + " and ".join(f"{w} {v:g}" for w, v in bounds.items() if v is not None)
