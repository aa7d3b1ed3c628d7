"""The tables `conditions` and `comparisons`.

Final accuracies often pile up at 0 and 1, where a mean describes no run. So the tables also have
medians, the share of runs with each outcome, a test for two modes, and rank tests.
"""

from itertools import combinations
from typing import Any

import pandas as pd
import scipy  # `scipy.stats` is slow to import, and SciPy loads it on first use

from horseshoe.analysis.columns import FOLLOWS
from horseshoe.analysis.statistics import estimates as statistics
from horseshoe.analysis.statistics.estimates import FOR_TABLES, Estimate
from horseshoe.analysis.statistics.selection import runs_that_count, runs_that_learned

COMPARISON_COLUMNS = [
    "measure",
    "first",
    "second",
    "first_runs",
    "second_runs",
    "first_higher",
    "p",
]


def summarise_conditions(runs: pd.DataFrame, score: str) -> pd.DataFrame:
    """Returns the table `conditions`, with a row for each condition and evaluation set.

    A withheld statistic is NaN. So are the shares of outcomes on a set where no rival differs from
    the right answer.
    """
    usual = {name: name for name in ("hierarchical", "linear", "uncommitted")}
    rivals = [column.removeprefix(FOLLOWS) for column in runs if column.startswith(FOLLOWS)]
    outcomes = usual | {name: f"ends_{name}" for name in rivals if name not in usual}
    rows = []
    for (condition, eval_set), group in runs.groupby(["condition", "eval_set"], sort=False):
        counted, learned = runs_that_count(group, "final_accuracy", score), runs_that_learned(group)
        finals = counted.final_accuracy.to_numpy()
        row: dict[str, Any] = {
            "condition": condition,
            "eval_set": eval_set,
            "runs": len(group),
            "learned": int(group.learned.sum()),
            "not_learned": int((~group.learned).sum()),
            "diverged": int(group.final_accuracy.isna().sum()),
        }
        median = statistics.median(finals, confidence=FOR_TABLES) if len(counted) else Estimate()
        row |= _estimate_columns("median", median) | {"mean": counted.final_accuracy.mean()}
        outcome_names = learned.outcome.dropna().to_numpy()
        # A rival that has no answers on this set gets no share, which is not a share of 0.
        absent = {name for name in rivals if learned[FOLLOWS + name].isna().all()}
        if rivals and "linear" not in rivals:
            absent.add("linear")
        for outcome, column in outcomes.items():
            share = Estimate()
            if len(outcome_names) and outcome not in absent:
                share = statistics.share(outcome_names == outcome, confidence=FOR_TABLES)
            row |= _estimate_columns(column, share)
        stable = learned.final_accuracy[learned.stable].to_numpy()
        variations = runs_that_count(group, "total_variation", score).total_variation
        row |= {
            "median_total_variation": variations.median(),
            "median_commit_step": learned.commit_step.astype(float).dropna().median(),
            "stable_runs": int(group.stable.sum()) if len(variations) else None,
            "bimodality_p": statistics.bimodality_p(finals),
            "stable_bimodality_p": statistics.bimodality_p(stable),
            **counted.filter(regex=f"^({FOLLOWS}.*|neither_answers|strict_accuracy)$").mean(),
        }
        rows.append(row)
    return pd.DataFrame(rows).astype({"stable_runs": "Int64"})


def compare_conditions(runs: pd.DataFrame, score: str) -> pd.DataFrame:
    """Returns the table `comparisons`: rank tests between every two conditions on one set.

    `adjusted_p` is corrected by Benjamini and Hochberg's method, separately for each compared
    column.
    """
    rows = []
    for column in ("final_accuracy", "total_variation"):
        groups = {
            condition: values.to_numpy(float)
            for condition, group in runs.groupby("condition", sort=False)
            if len(values := runs_that_count(group, column, score)[column])
        }
        for (first, first_values), (second, second_values) in combinations(groups.items(), 2):
            test = statistics.rank_test(first_values, second_values)
            rows.append((column, first, second, len(first_values), len(second_values), *test))
    table = pd.DataFrame(rows, columns=COMPARISON_COLUMNS).astype({"p": float})
    if table.empty:
        return table.assign(adjusted_p=table.p)
    adjusted = table.groupby("measure").p.transform(scipy.stats.false_discovery_control)
    return table.assign(adjusted_p=adjusted)


def _estimate_columns(name: str, estimate: Estimate) -> dict[str, float]:
    return dict(zip([name, f"{name}_low", f"{name}_high"], map(float, estimate), strict=True))
