"""Runs summarised by condition, in ways that suit outcomes with two modes."""

from itertools import combinations
from typing import Any

import pandas as pd
from scipy import stats

from horseshoe.analysis import statistics
from horseshoe.analysis.columns import FOLLOWS
from horseshoe.analysis.statistics import FOR_TABLES, Estimate


def summarise_conditions(runs: pd.DataFrame) -> pd.DataFrame:
    """One row for each condition and evaluation set. A diverged run has no final accuracy, and a
    set on which no rival differs has no outcomes."""
    usual = {name: name for name in ("hierarchical", "linear", "uncommitted")}
    rivals = [column.removeprefix(FOLLOWS) for column in runs if column.startswith(FOLLOWS)]
    outcomes = usual | {name: f"ends_{name}" for name in rivals if name not in usual}
    rows = []
    for (condition, eval_set), group in runs.groupby(["condition", "eval_set"], sort=False):
        ended = group[group.final_accuracy.notna()]
        finals = ended.final_accuracy.to_numpy()
        row: dict[str, Any] = {"condition": condition, "eval_set": eval_set, "runs": len(group)}
        row |= {"learned": int(group.learned.sum()), "diverged": len(group) - len(ended)}
        if len(ended):
            row |= _columns("median", statistics.median(finals, confidence=FOR_TABLES))
            row["mean"] = finals.mean()
            named = ended.outcome.dropna().to_numpy()
            absent = {name for name in rivals if ended[FOLLOWS + name].isna().all()}
            if rivals and "linear" not in rivals:
                absent.add("linear")
            for outcome, column in outcomes.items():
                share = Estimate()
                if len(named) and outcome not in absent:
                    share = statistics.share(named == outcome, confidence=FOR_TABLES)
                row |= _columns(column, share)
            row |= {
                "median_total_variation": ended.total_variation.dropna().median(),
                "median_commit_step": ended.commit_step.astype(float).dropna().median(),
                "stable_runs": int(ended.stable.sum()),
                "bimodality_p": statistics.bimodality_p(finals),
                "stable_bimodality_p": statistics.bimodality_p(finals[ended.stable.to_numpy()]),
                **ended.filter(regex=f"^({FOLLOWS}.*|neither_answers|strict_accuracy)$").mean(),
            }
        rows.append(row)
    return pd.DataFrame(rows)


def compare_conditions(runs: pd.DataFrame) -> pd.DataFrame:
    """Mann-Whitney tests between every two conditions, on one evaluation set."""
    rows = []
    for measure in ("final_accuracy", "total_variation"):
        groups = runs.dropna(subset=measure).groupby("condition", sort=False)[measure]
        for (first, ours), (second, theirs) in combinations(groups, 2):
            test = stats.mannwhitneyu(ours, theirs)
            higher = test.statistic / (len(ours) * len(theirs))
            rows.append((measure, first, second, higher, test.pvalue))
    table = pd.DataFrame(rows, columns=["measure", "first", "second", "first_higher", "p"])
    table["p"] = table.p.astype(float).fillna(1.0)  # all runs tied
    adjusted = table.groupby("measure").p.transform(stats.false_discovery_control)
    return table.assign(adjusted_p=adjusted)


def _columns(name: str, estimate: Estimate) -> dict[str, float]:
    return dict(zip([name, f"{name}_low", f"{name}_high"], map(float, estimate), strict=True))
