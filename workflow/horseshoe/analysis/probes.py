"""The probes' readings in one table, and how they go with the rule that each run ends on."""

from pathlib import Path

import pandas as pd

from horseshoe.analysis.forks import fork_keys
from horseshoe.analysis.measures.learning import learners
from horseshoe.analysis.readings import ALL_CONDITIONS, KEYS, MEASURE, pairs, whole_runs
from horseshoe.analysis.settings import Study
from horseshoe.analysis.statistics import estimates as statistics
from horseshoe.analysis.statistics.estimates import FOR_TABLES, Estimate
from horseshoe.analysis.tables import Tables
from horseshoe.data.parquet import read_parquet
from horseshoe.evaluation.probes import DIVERGED, PAIRED

CURE = "Delete it and run again to probe the run anew."
READING = ["measure", "eval_set", "rule", "layer", "head", "position", "value", "rows", "partner"]
RULE_GAP = 0.5  # two runs whose accuracies differ by more are on different rules
FEWEST_TO_CORRELATE = 3
CORRELATION = ["correlation", "low", "high"]


def probe_tables(
    study: Study, runs: pd.DataFrame, forks: pd.DataFrame | None
) -> tuple[Tables, list[str]]:
    """The tables, and the notes."""
    if not study.probes:
        return {}, []
    keyed = [(run, {"condition": run.condition, "seed": run.seed}) for run in study.runs]
    keyed += [(fork, fork_keys(fork)) for fork in study.forks]
    parts = [
        read_parquet(Path(path), CURE).assign(**keys, probe=name, folder=run.folder)
        for run, keys in keyed
        for name, path in run.probes.items()
    ]
    rows = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    rows = rows.reindex(columns=[*KEYS, *READING, "note", "folder"])
    failed = {
        f for table in (runs, forks) if table is not None for f in table.folder[~table.learned]
    }
    rows["learned"] = ~rows.pop("folder").isin(failed) & ~rows.partner.isin(failed)
    rows = rows.astype(dict.fromkeys(["fork_step", "copy", "head", "rows"], "Int64"))
    rows["branch"] = rows.branch.astype("str").fillna("")

    declined = rows[rows.note.ne("")].groupby(["condition", "probe", "note"], sort=False).size()
    notes = [
        f"{condition}: the probe {probe} was declined for {count} of its runs: {why}."
        for (condition, probe, why), count in declined.items()
    ]
    notes += [
        f"The probe {name} needs two seeds of a condition, or two copies of a fork."
        for name in study.probes
        if name in PAIRED and not rows.probe.eq(name).any()
    ]
    probes = rows[rows.note.eq("")].drop(columns="note").reset_index(drop=True)
    # A run that diverged has no readings, and still counts among those that did not learn.
    lost = rows[rows.note.eq(DIVERGED)].drop_duplicates(KEYS).assign(learned=False)
    predictors = _predictors(whole_runs(probes, runs, study.focus), lost[lost.fork_step.isna()])
    tables = {"probes": probes, "predictors": predictors}
    if "interpolation" in study.probes:
        tables["basins"] = _basins(
            pd.concat([pairs(probes, study.focus), lost[lost.probe == "interpolation"]])
        )
    return tables, notes


def _predictors(readings: pd.DataFrame, lost: pd.DataFrame) -> pd.DataFrame:
    """Each measure's rank correlation with final accuracy, across seeds. Only one that is taken on
    validation rows is a prediction. `heads` is left out, as it is fitted to the OOD answers."""
    readings = readings[~readings.probe.isin(["heads", *PAIRED])].dropna(subset="value")
    if readings.condition.nunique() > 1:
        readings = pd.concat([readings, readings.assign(condition=ALL_CONDITIONS)])
    rows = []
    for keys, read in readings.groupby(["condition", *MEASURE], sort=False):
        condition, probe, *_ = keys
        own = lost.probe.eq(probe) & (lost.condition.eq(condition) | (condition == ALL_CONDITIONS))
        everyone = pd.concat([read, lost[own]])
        group = learners(everyone)
        counts = len(group), (~everyone.learned).sum()
        rows.append([*keys, *counts, *_correlation(group.value, group.final_accuracy)])
    table = pd.DataFrame(rows, columns=["condition", *MEASURE, "runs", "not_learned", *CORRELATION])
    return table.assign(is_prediction=table.eval_set == "validation")


def _basins(pairs: pd.DataFrame) -> pd.DataFrame:
    """The barrier between runs on the same rule and on different ones, and its correlation with
    their gap. Neighbouring pairs share a run, so the correlation takes every other pair of seeds,
    and one mean for all the copies of a parent."""
    rows, place = [], ["condition", "branch", "fork_step"]
    for keys, everyone in pairs.groupby(place, sort=False, dropna=False):
        group = learners(everyone)
        apart = group.gap > RULE_GAP
        units = group.groupby("seed", sort=False)[["gap", "barrier"]].mean()
        if group.fork_step.isna().all():
            units = units[::2]
        same, different = ((side.sum(), group.barrier[side].mean()) for side in (~apart, apart))
        counts = (~everyone.learned).sum(), len(units)
        rows.append([*keys, *same, *different, *counts, *_correlation(units.gap, units.barrier)])
    groups = ["same_pairs", "same_barrier", "different_pairs", "different_barrier"]
    table = pd.DataFrame(
        rows, columns=[*place, *groups, "not_learned", "independent", *CORRELATION]
    )
    return table.astype({"fork_step": "Int64"})


def _correlation(first: pd.Series, second: pd.Series) -> Estimate:
    if len(first) < FEWEST_TO_CORRELATE or min(first.nunique(), second.nunique()) < 2:
        return Estimate()
    found = statistics.correlation(first.to_numpy(float), second.to_numpy(float), FOR_TABLES)
    return Estimate(*map(float, found))
