"""The tables of a study's probes, and the views of them that the figures share.

A probe inspects a trained model and returns *readings*, such as a head's attention to a token.

- `probes` has every reading of every run, at each kept step and on the `final` weights. The other
  tables use only the latter.
- `predictors` correlates each kind of reading with final accuracy, across runs.
- `basins` relates the loss barrier between two runs to whether they follow the same rule.
"""

from pathlib import Path

import pandas as pd

from horseshoe.analysis.settings import Study
from horseshoe.analysis.statistics import estimates as statistics
from horseshoe.analysis.statistics.estimates import FOR_TABLES, Estimate
from horseshoe.analysis.statistics.selection import runs_that_learned
from horseshoe.analysis.tables import Tables
from horseshoe.data.parquet import read_parquet
from horseshoe.evaluation.probes import DIVERGED, PAIRED

HINT = "Delete it and run again to probe the run anew."
# The columns that say which probe was run on which model. Only forked copies have the middle three.
KEYS = ["condition", "seed", "fork_step", "branch", "copy", "probe"]
# The columns that a probe writes. `measure` is the name of the reading, such as `barrier`.
READING = [
    "step",
    "final",
    "measure",
    "eval_set",
    "rule",
    "layer",
    "head",
    "position",
    "value",
    "rows",
    "partner",
]
# Readings of different runs are comparable if they agree in these columns.
READING_KIND = ["probe", "measure", "eval_set", "rule"]
ALL_CONDITIONS = "*"  # the `condition` of a correlation that pools all conditions
RULE_GAP = 0.5  # two runs whose accuracies differ by more than this follow different rules
FEWEST_TO_CORRELATE = 3
CORRELATION = ["correlation", "low", "high"]


def probe_tables(
    study: Study, runs: pd.DataFrame, forks: pd.DataFrame | None
) -> tuple[Tables, list[str]]:
    """Returns the tables about probes, and any warnings."""
    if not study.probes:
        return {}, []
    keyed = [(run, {"condition": run.condition, "seed": run.seed}) for run in study.runs]
    keyed += [(fork, fork.table_keys) for fork in study.forks]
    parts = [
        read_parquet(Path(path), HINT).assign(**keys, probe=name, folder=run.folder)
        for run, keys in keyed
        for name, path in run.probes.items()
    ]
    rows = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()
    rows = rows.reindex(columns=[*KEYS, *READING, "note", "folder"])
    failed = {
        folder
        for table in (runs, forks)
        if table is not None
        for folder in table.folder[~table.learned]
    }
    # A reading of two runs counts only if both learned the task.
    rows["learned"] = ~rows.pop("folder").isin(failed) & ~rows.partner.isin(failed)
    rows = rows.astype(
        dict.fromkeys(["fork_step", "copy", "head", "rows", "step"], "Int64") | {"final": bool}
    )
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
    diverged = rows[rows.note.eq(DIVERGED)].drop_duplicates(KEYS).assign(learned=False)
    predictors = _predictors(
        run_level_readings(probes, runs, study.focus), diverged[diverged.fork_step.isna()]
    )
    tables = {"probes": probes, "predictors": predictors}
    if "interpolation" in study.probes:
        tables["basins"] = _basins(
            pd.concat(
                [
                    interpolated_pairs(probes, study.focus),
                    diverged[diverged.probe == "interpolation"],
                ]
            )
        )
    return tables, notes


def _predictors(readings: pd.DataFrame, diverged: pd.DataFrame) -> pd.DataFrame:
    """Returns the table `predictors`: each reading's rank correlation with final accuracy.

    Only a reading taken on validation rows predicts anything, since the OOD rows already show the
    answer. The probe `heads` is left out because it is fitted to the OOD answers. `diverged` lists
    the runs that have no readings for that reason; they count as not having learned.
    """
    readings = readings[~readings.probe.isin(["heads", *PAIRED])].dropna(subset="value")
    if readings.condition.nunique() > 1:
        readings = pd.concat([readings, readings.assign(condition=ALL_CONDITIONS)])
    rows = []
    for keys, comparable in readings.groupby(["condition", *READING_KIND], sort=False):
        condition, probe, *_ = keys
        is_relevant = diverged.probe.eq(probe) & (
            diverged.condition.eq(condition) | (condition == ALL_CONDITIONS)
        )
        with_failures = pd.concat([comparable, diverged[is_relevant]])
        group = runs_that_learned(with_failures)
        counts = len(group), (~with_failures.learned).sum()
        rows.append([*keys, *counts, *_correlation(group.value, group.final_accuracy)])
    table = pd.DataFrame(
        rows, columns=["condition", *READING_KIND, "runs", "not_learned", *CORRELATION]
    )
    return table.assign(is_prediction=table.eval_set == "validation")


def _basins(interpolated: pd.DataFrame) -> pd.DataFrame:
    """Returns the table `basins`: how the loss barrier between two runs depends on their rules.

    It has the mean barrier of pairs on the same rule and on different rules, and the barrier's
    correlation with the gap in accuracy. Neighbouring pairs share a run, so they are not
    independent. The correlation therefore uses every other pair of seeds, and one mean for all
    copies of a parent.
    """
    rows, fork_point = [], ["condition", "branch", "fork_step"]
    for keys, with_failures in interpolated.groupby(fork_point, sort=False, dropna=False):
        group = runs_that_learned(with_failures)
        on_different_rules = group.gap > RULE_GAP
        units = group.groupby("seed", sort=False)[["gap", "barrier"]].mean()
        if group.fork_step.isna().all():
            units = units[::2]
        same, different = (
            (side.sum(), group.barrier[side].mean())
            for side in (~on_different_rules, on_different_rules)
        )
        counts = (~with_failures.learned).sum(), len(units)
        rows.append([*keys, *same, *different, *counts, *_correlation(units.gap, units.barrier)])
    groups = ["same_pairs", "same_barrier", "different_pairs", "different_barrier"]
    table = pd.DataFrame(
        rows, columns=[*fork_point, *groups, "not_learned", "independent", *CORRELATION]
    )
    return table.astype({"fork_step": "Int64"})


def _correlation(first: pd.Series, second: pd.Series) -> Estimate:
    """Returns Spearman's correlation and its interval, or NaN for few or constant values."""
    if len(first) < FEWEST_TO_CORRELATE or min(first.nunique(), second.nunique()) < 2:
        return Estimate()
    found = statistics.correlation(first.to_numpy(float), second.to_numpy(float), FOR_TABLES)
    return Estimate(*map(float, found))


def final_readings(probes: pd.DataFrame) -> pd.DataFrame:
    """Returns the readings of the final weights, without those of kept steps."""
    return probes[probes.final] if "final" in probes else probes


def run_level_readings(probes: pd.DataFrame, runs: pd.DataFrame, focus: str) -> pd.DataFrame:
    """Returns the readings that describe a whole run, each with that run's final accuracy.

    Readings of one layer, of one interpolation position or of a forked copy are left out.
    """
    probes = final_readings(probes)
    whole = probes[probes.layer.eq("") & probes.position.isna() & probes.fork_step.isna()]
    ends = runs.loc[runs.eval_set == focus, ["condition", "seed", "final_accuracy", "learned"]]
    return whole.drop(columns="learned", errors="ignore").merge(ends.dropna())


def interpolated_pairs(probes: pd.DataFrame, focus: str) -> pd.DataFrame:
    """Returns a row for each interpolated pair of runs, with its barrier and gap in accuracy."""
    rows = final_readings(probes[probes.probe == "interpolation"])
    accuracies = rows[(rows.measure == "accuracy") & (rows.eval_set == probed_set(rows, focus))]
    start, end = (
        accuracies[accuracies.position == position].set_index(KEYS).value for position in (0, 1)
    )
    barriers = rows[rows.measure == "barrier"].set_index(KEYS)
    columns = {"barrier": barriers.value, "gap": (start - end).abs()}
    return pd.DataFrame(columns | {"learned": barriers.get("learned", True)}).reset_index()


def probed_set(readings: pd.DataFrame, focus: str) -> str:
    """Returns the evaluation set whose readings are shown.

    That is the study's focus if it was probed. Probes use whole sets, so a focus such as
    `ood-object-type` is not, and the first set other than validation stands in for it.
    """
    sets = list(readings.eval_set.unique())
    return focus if focus in sets else next((s for s in sets if s != "validation"), "validation")
