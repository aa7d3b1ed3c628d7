"""Each claim, the statistic that tests it, and the verdict that its interval gives."""

import math
from bisect import bisect_left
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from horseshoe.analysis import statistics
from horseshoe.analysis.forks import at_fork
from horseshoe.analysis.settings import Claim
from horseshoe.analysis.statistics import FOR_CLAIMS, Confidence, Estimate
from horseshoe.errors import HorseshoeError

COLUMNS = [
    *("claim", "paper", "test", "value", "low", "high", "runs", "verdict", "note"),
    *("seeds_needed", "hours_needed"),
]
MOST_DOUBTFUL = 0.2  # of a group's runs, unlearned or without a value, for a verdict
SEED_COUNTS = [3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 32, 40, 50, 64, 80, 100, 150, 200, 300, 500, 1000]
# An interval this wide must clear the threshold for the usual one to clear it in 80% of studies:
# the normal tail beyond 1.645 + 0.842 deviations.
PLANNING_TAIL = 0.0064


def judge_claims(
    claims: list[Claim],
    runs: pd.DataFrame,
    focus: str,
    needs_learning: bool = True,
    forks: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """`needs_learning` withholds verdicts on runs that never learned the task. It is off where
    how well they learn it is the very question."""
    runs = runs.assign(committed=runs.committed.where(runs.outcome.notna()))
    rows = []
    for claim in claims:
        claim = claim.model_copy(update={"eval_set": claim.eval_set or focus})
        scored = runs[runs.eval_set == claim.eval_set]
        lacking = f"no evaluation set is called '{claim.eval_set}'"
        if claim.fork is not None:
            claim, scored = at_fork(claim, scored, forks)
            lacking = "the study has no such fork step and branch"
        groups = [_matching(scored, claim.of)]
        absent = [name for name in claim.of + claim.minus if _matching(scored, [name]).empty]
        if claim.each and len(groups[0]):
            groups = [group for _, group in groups[0].groupby("condition", sort=False)]
        for group in groups:
            names = [group.condition.iloc[0]] if claim.each and len(group) else claim.of
            sides = [group, _matching(scored, claim.minus)] if claim.minus else [group]
            row = _judge(claim, sides, absent, needs_learning)
            if scored.empty:
                row["note"] = lacking
            rows.append(row | {"test": _describe(claim, names)})
    return pd.DataFrame(rows, columns=COLUMNS).astype(
        {"seeds_needed": float, "hours_needed": float}
    )


def verdict(estimate: Estimate, above: float | None, below: float | None) -> str:
    """Supported if all the interval lies where the claim says, contradicted if none does."""
    lowest = -math.inf if above is None else above
    highest = math.inf if below is None else below
    if lowest < estimate.low and estimate.high < highest:
        return "supported"
    return "contradicted" if estimate.high < lowest or estimate.low > highest else "inconclusive"


def _judge(
    claim: Claim, sides: list[pd.DataFrame], absent: list[str], needs_learning: bool
) -> dict[str, Any]:
    row = {"claim": claim.claim, "paper": claim.paper, "verdict": "inconclusive", "runs": 0}
    trained = pd.concat(sides).drop_duplicates(["condition", "seed"])
    if claim.among:
        sides = [side[side.reindex(columns=[claim.among]).eq(True).all(axis=1)] for side in sides]
    columns = [column for column in (claim.measure, claim.against) if column]
    measured = [side.reindex(columns=columns).notna().all(axis=1) for side in sides]
    if not all(has.any() for has in measured):
        lacking = f"no run has a value of {' and '.join(columns)}"
        return row | {"note": lacking if all(map(len, sides)) else "the study has no such runs"}
    values = [_numbers(claim, s.loc[has, columns]) for s, has in zip(sides, measured, strict=True)]
    bounds = claim.bounds
    if claim.measure in ("commit_step", "chosen_step") and claim.statistic != "share":
        bounds = (0, trained.last_step.astype(float).max())

    def estimate(confidence: Confidence) -> Estimate:
        if claim.statistic == "correlation":
            return statistics.correlation(values[0][:, 0], values[0][:, 1], confidence)
        method = getattr(statistics, claim.statistic)
        return method(*(side[:, 0] for side in values), bounds=bounds, confidence=confidence)

    found = Estimate(*map(float, estimate(FOR_CLAIMS)))
    row |= found._asdict() | {"runs": sum(map(len, values))}
    counts = {
        "never learned the task": sum((~side.learned).sum() for side in sides),
        "have no value": sum((~has).sum() for has in measured),
    }
    notes = [f"{count} {what}" for what, count in counts.items() if count]
    if absent:
        notes.append(f"no runs of {', '.join(absent)}")
    doubtful = [
        (~has | (~side.learned & needs_learning)).mean()
        for side, has in zip(sides, measured, strict=True)
    ]
    if math.isnan(found.value):
        row |= Estimate()._asdict()
        notes.append("a column is the same in every run")
    elif max(doubtful) <= MOST_DOUBTFUL:
        row["verdict"] = verdict(found, claim.above, claim.below)
        if row["verdict"] == "inconclusive":
            row |= _plan_seeds(claim, estimate, trained)
            if "seeds_needed" not in row:
                unbounded = claim.statistic != "median" and math.isinf(found.high - found.low)
                notes.append(
                    f"{claim.measure} has no upper bound, so try its median"
                    if unbounded
                    else f"{SEED_COUNTS[-1]:,} seeds would probably not settle it"
                )
    return row | {"note": "; ".join(notes)}


def _plan_seeds(
    claim: Claim, estimate: Callable[[Confidence], Estimate], trained: pd.DataFrame
) -> dict[str, float]:
    """The seeds a condition that would probably give a verdict, if further runs are like those so
    far, and the hours that the further runs would take. Empty if no count would."""
    seeds = len(trained) / trained.condition.nunique()

    def settles(count: int) -> bool:
        found = estimate(Confidence(PLANNING_TAIL, copies=count / seeds))
        return verdict(found, claim.above, claim.below) != "inconclusive"

    counts = [count for count in SEED_COUNTS if count > seeds]
    place = bisect_left(counts, True, key=settles)
    if place == len(counts):
        return {}
    hours = trained.seconds.sum() / 3600 if "seconds" in trained else math.nan
    return {"seeds_needed": counts[place], "hours_needed": hours * (counts[place] / seeds - 1)}


def _numbers(claim: Claim, columns: pd.DataFrame) -> np.ndarray:
    """[runs, columns]"""
    try:
        values = columns.to_numpy(float)
    except ValueError:
        raise HorseshoeError(
            f"claim '{claim.claim}': measures text. Use a number, such as final_accuracy."
        ) from None
    return values if claim.over is None else values > claim.over


def _matching(runs: pd.DataFrame, patterns: list[str]) -> pd.DataFrame:
    names = runs.condition.unique()
    chosen = [n for n in names if n in patterns or any(fnmatchcase(n, p) for p in patterns)]
    return runs[runs.condition.isin(chosen)]


def _describe(claim: Claim, names: list[str]) -> str:
    text = f"{claim.statistic} of {claim.measure}"
    text += "" if claim.over is None else f" over {claim.over:g}"
    text += f" with {claim.against}" if claim.against else ""
    text += f" on {claim.eval_set}"
    text += "" if claim.fork is None else f" at fork step {claim.fork}"
    text += f" of branch {claim.branch}" if claim.branch else ""
    text += f" among {claim.among} runs" if claim.among else ""
    text += "" if names == ["*"] else f" in {', '.join(names)}"
    text += f" minus that in {', '.join(claim.minus)}" if claim.minus else ""
    bounds = {"above": claim.above, "below": claim.below}
    return f"{text} is " + " and ".join(f"{w} {v:g}" for w, v in bounds.items() if v is not None)
