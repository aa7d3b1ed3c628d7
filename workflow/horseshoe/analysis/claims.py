"""Each claim, the statistic that tests it, and the verdict that its interval gives."""

import math
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from horseshoe.analysis import statistics
from horseshoe.analysis.settings import Claim
from horseshoe.analysis.statistics import Estimate
from horseshoe.errors import HorseshoeError, suggest

COLUMNS = ["claim", "paper", "test", "value", "low", "high", "runs", "verdict", "note"]
MOST_DOUBTFUL = 0.2  # of a group's runs, unlearned or without a value, for a verdict


def judge_claims(claims: list[Claim], runs: pd.DataFrame, focus: str) -> pd.DataFrame:
    rows = []
    for claim in claims:
        for column in filter(None, (claim.measure, claim.against, claim.among)):
            if column not in runs and runs.final_accuracy.notna().any():
                raise HorseshoeError(
                    f"claim '{claim.claim}': runs have no '{column}'. {suggest(column, runs)}"
                )
        claim = claim.model_copy(update={"eval_set": claim.eval_set or focus})
        scored = runs[runs.eval_set == claim.eval_set]
        groups = [_matching(scored, claim.of)]
        absent = [name for name in claim.of + claim.minus if _matching(scored, [name]).empty]
        if claim.each and len(groups[0]):
            groups = [group for _, group in groups[0].groupby("condition", sort=False)]
        for group in groups:
            names = [group.condition.iloc[0]] if claim.each and len(group) else claim.of
            sides = [group, _matching(scored, claim.minus)] if claim.minus else [group]
            rows.append(_judge(claim, sides, absent) | {"test": _describe(claim, names)})
    return pd.DataFrame(rows, columns=COLUMNS)


def verdict(estimate: Estimate, above: float | None, below: float | None) -> str:
    """Supported if all the interval lies where the claim says, contradicted if none does."""
    lowest = -math.inf if above is None else above
    highest = math.inf if below is None else below
    if lowest < estimate.low and estimate.high < highest:
        return "supported"
    return "contradicted" if estimate.high < lowest or estimate.low > highest else "inconclusive"


def _judge(claim: Claim, sides: list[pd.DataFrame], absent: list[str]) -> dict[str, Any]:
    row = {"claim": claim.claim, "paper": claim.paper, "verdict": "inconclusive", "runs": 0}
    if claim.among:
        sides = [side[side.reindex(columns=[claim.among]).eq(True).all(axis=1)] for side in sides]
    columns = [column for column in (claim.measure, claim.against) if column]
    measured = [side.reindex(columns=columns).notna().all(axis=1) for side in sides]
    if not all(has.any() for has in measured):
        return row | {"note": "the study has no such runs"}
    values = [_numbers(claim, s.loc[has, columns]) for s, has in zip(sides, measured, strict=True)]
    if claim.statistic == "correlation":
        estimate = statistics.correlation(*values[0].T)
    else:
        estimate = getattr(statistics, claim.statistic)(*(side[:, 0] for side in values))
    row |= estimate._asdict() | {"runs": sum(map(len, values))}
    counts = {
        "never learned the task": sum((~side.learned).sum() for side in sides),
        "have no value": sum((~has).sum() for has in measured),
    }
    notes = [f"{count} {what}" for what, count in counts.items() if count]
    notes += [f"no runs of {', '.join(absent)}"] * bool(absent)
    notes += ["too few runs for an interval"] * math.isnan(estimate.low)
    doubtful = [(~side.learned | ~has).mean() for side, has in zip(sides, measured, strict=True)]
    if max(doubtful) <= MOST_DOUBTFUL:
        row["verdict"] = verdict(estimate, claim.above, claim.below)
    return row | {"note": "; ".join(notes)}


def _numbers(claim: Claim, columns: pd.DataFrame) -> np.ndarray:
    """[runs, columns]"""
    try:
        values = columns.to_numpy(float)
    except ValueError:
        raise HorseshoeError(
            f"claim '{claim.claim}': measures text. Use a number, such as final_accuracy."
        ) from None
    if claim.over is not None:
        return values > claim.over
    if claim.statistic == "share" and columns.iloc[:, 0].infer_objects().dtype != bool:
        raise HorseshoeError(
            f"claim '{claim.claim}': {claim.measure} is not true or false. Add `over: NUMBER`."
        )
    return values


def _matching(runs: pd.DataFrame, patterns: list[str]) -> pd.DataFrame:
    names = runs.condition.unique()
    chosen = [n for n in names if n in patterns or any(fnmatchcase(n, p) for p in patterns)]
    return runs[runs.condition.isin(chosen)]


def _describe(claim: Claim, names: list[str]) -> str:
    text = f"{claim.statistic} of {claim.measure}"
    text += "" if claim.over is None else f" over {claim.over:g}"
    text += f" with {claim.against}" if claim.against else ""
    text += f" on {claim.eval_set}"
    text += f" among {claim.among} runs" if claim.among else ""
    text += "" if names == ["*"] else f" in {', '.join(names)}"
    text += f" minus that in {', '.join(claim.minus)}" if claim.minus else ""
    bounds = {"above": claim.above, "below": claim.below}
    return f"{text} is " + " and ".join(f"{w} {v:g}" for w, v in bounds.items() if v is not None)
