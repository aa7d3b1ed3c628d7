"""Runs summarised by condition, in ways that suit outcomes with two modes."""

from itertools import combinations
from typing import Any

import pandas as pd
from scipy import stats

from horseshoe.analysis.columns import FOLLOWS
from horseshoe.analysis.measures.learning import counted, learners
from horseshoe.analysis.statistics import estimates as statistics
from horseshoe.analysis.statistics.estimates import FOR_TABLES, Estimate

COMPARISON = ["measure", "first", "second", "first_runs", "second_runs", "first_higher", "p"]


def summarise_conditions(runs: pd.DataFrame, score: str) -> pd.DataFrame:
    """One row for each condition and evaluation set. A statistic that is withheld is NaN, as are
    the outcomes of a set on which no rival differs."""
    usual = {name: name for name in ("hierarchical", "linear", "uncommitted")}
    rivals = [column.removeprefix(FOLLOWS) for column in runs if column.startswith(FOLLOWS)]
    outcomes = usual | {name: f"ends_{name}" for name in rivals if name not in usual}
    rows = []
    for (condition, eval_set), group in runs.groupby(["condition", "eval_set"], sort=False):
        ended, learned = counted(group, "final_accuracy", score), learners(group)
        finals = ended.final_accuracy.to_numpy()
        row: dict[str, Any] = {
            "condition": condition,
            "eval_set": eval_set,
            "runs": len(group),
            "learned": int(group.learned.sum()),
            "not_learned": int((~group.learned).sum()),
            "diverged": int(group.final_accuracy.isna().sum()),
        }
        median = statistics.median(finals, confidence=FOR_TABLES) if len(ended) else Estimate()
        row |= _columns("median", median) | {"mean": ended.final_accuracy.mean()}
        named = learned.outcome.dropna().to_numpy()
        absent = {name for name in rivals if learned[FOLLOWS + name].isna().all()}
        if rivals and "linear" not in rivals:
            absent.add("linear")
        for outcome, column in outcomes.items():
            share = Estimate()
            if len(named) and outcome not in absent:
                share = statistics.share(named == outcome, confidence=FOR_TABLES)
            row |= _columns(column, share)
        stable = learned.final_accuracy[learned.stable].to_numpy()
        variations = counted(group, "total_variation", score).total_variation
        row |= {
            "median_total_variation": variations.median(),
            "median_commit_step": learned.commit_step.astype(float).dropna().median(),
            "stable_runs": int(group.stable.sum()) if len(variations) else None,
            "bimodality_p": statistics.bimodality_p(finals),
            "stable_bimodality_p": statistics.bimodality_p(stable),
            **ended.filter(regex=f"^({FOLLOWS}.*|neither_answers|strict_accuracy)$").mean(),
        }
        rows.append(row)
    return pd.DataFrame(rows).astype({"stable_runs": "Int64"})


def compare_conditions(runs: pd.DataFrame, score: str) -> pd.DataFrame:
    """Rank tests between every two conditions, on one evaluation set."""
    rows = []
    for measure in ("final_accuracy", "total_variation"):
        groups = {
            condition: values.to_numpy(float)
            for condition, group in runs.groupby("condition", sort=False)
            if len(values := counted(group, measure, score)[measure])
        }
        for (first, ours), (second, theirs) in combinations(groups.items(), 2):
            test = statistics.rank_test(ours, theirs)
            rows.append((measure, first, second, len(ours), len(theirs), *test))
    table = pd.DataFrame(rows, columns=COMPARISON).astype({"p": float})
    adjusted = table.groupby("measure").p.transform(stats.false_discovery_control)
    return table.assign(adjusted_p=adjusted)


def _columns(name: str, estimate: Estimate) -> dict[str, float]:
    return dict(zip([name, f"{name}_low", f"{name}_high"], map(float, estimate), strict=True))
