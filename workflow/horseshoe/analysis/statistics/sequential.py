"""Judges the claims of a study whose seeds were added in rounds.

A *look* is one test of a claim, on the first so many seeds. Each look has its own share of the 5%
error rate, and a claim's verdict is that of the first look which decides it. By the union bound, a
false claim is then supported at most 5% of the time, whatever made the rounds stop.
"""

import json

import numpy as np
import pandas as pd

from horseshoe.analysis.measures.stability import mark_stable
from horseshoe.analysis.settings import Claim, Design, Study
from horseshoe.analysis.statistics.claims import COLUMNS, OPTIONAL_NUMBERS, judged_rows
from horseshoe.analysis.statistics.estimates import Confidence


def judge_in_looks(
    study: Study, design: Design, runs: pd.DataFrame, forks: pd.DataFrame | None
) -> pd.DataFrame:
    """Returns the table `claims`, with four more columns.

    `look` counts from 1, `seeds` is how many each condition had at that look, and `confidence`
    is the level of its interval. `conditions` lists, as JSON, those that need more seeds for the
    claim to reach another look.
    """
    seeds_of = runs.groupby("condition").seed.agg(set)
    highlighted = [each.name for each in study.conditions if each.highlighted]
    rows: dict[int, dict[str, object]] = {}
    for look, (count, tail) in enumerate(zip(design.looks, design.tails, strict=True), 1):
        seeds = set(design.seeds[:count])
        seen = mark_stable(runs[runs.seed.isin(seeds)].drop(columns="stable"), study.stable_below)
        copies = None if forks is None else forks[forks.seed.isin(seeds)]
        shown = seen[seen.condition.isin(highlighted)]
        judged = judged_rows(
            study.claims, shown, study.focus, study.score, copies, Confidence(tail)
        )
        for number, (claim, conditions, row) in enumerate(judged):
            needed = list(seeds_of.index) if needs_every_condition(study, claim) else conditions
            row |= {"look": look, "seeds": count, "confidence": 1 - 2 * tail}
            row |= {"conditions": json.dumps(needed)}
            if (
                claim.statistic != "median"
                and claim.below is not None
                and row.get("high") == np.inf
            ):
                row |= {
                    "conditions": "[]",
                    "note": f"{claim.measure} has no upper bound, so try its median",
                }
            if all(seeds <= seeds_of[name] for name in needed):
                if rows.get(number, row)["verdict"] == "inconclusive" or number not in rows:
                    rows[number] = row
            elif look == 1:
                described = {
                    key: row[key]
                    for key in ("claim", "paper", "test", "conditions", "above", "below")
                }
                waiting = {"verdict": "inconclusive", "note": f"its first look needs {count} seeds"}
                rows[number] = described | waiting | {"runs": 0, "look": 0, "seeds": 0}
    columns = [*COLUMNS, "look", "seeds", "confidence", "conditions"]
    table = pd.DataFrame(rows.values(), columns=columns)
    return table.astype(OPTIONAL_NUMBERS)


def needs_every_condition(study: Study, claim: Claim) -> bool:
    """Without a threshold, whether a run is stable depends on all the study's other runs."""
    return study.stable_below is None and "stable" in claim.columns.values()


def describe_design(design: Design) -> str:
    """Returns the sentence that the methods paragraph and the notes have about the design."""
    if len(design.looks) == 1:
        return f"Each claim was tested once, on {design.looks[0]} seeds that were fixed in advance."
    looks = ", ".join(
        f"{n} seeds ({tail:.2%})" for n, tail in zip(design.looks, design.tails, strict=True)
    )
    return (
        "The design was sequential: seeds were added in rounds while a claim was open. Each claim "
        f"was tested at up to {len(design.looks)} looks, fixed in advance, that share its 5% error "
        f"rate: {looks}. It stopped at the first verdict. Other intervals and p-values are not "
        "adjusted for this."
    )
