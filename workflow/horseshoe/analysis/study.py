"""From a study's finished runs to its tables."""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from horseshoe.analysis.claims import judge_claims
from horseshoe.analysis.columns import ANSWERED
from horseshoe.analysis.conditions import compare_conditions
from horseshoe.analysis.forks import fork_tables
from horseshoe.analysis.latex import claims_table, conditions_table
from horseshoe.analysis.measurer import Dataset, Measurer
from horseshoe.analysis.measures import NO_OUTCOME, mark_stable
from horseshoe.analysis.probes import probe_tables
from horseshoe.analysis.run import measure_run, read_record, unvalidated_labels
from horseshoe.analysis.settings import ALL_FIGURES, TABLES, Run, Study
from horseshoe.analysis.summary import text_summary
from horseshoe.analysis.tables import Tables, study_table, write_tables
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.files import write_text

FIRST_COLUMNS = [  # of `runs`; they are there even if every run diverged
    *("condition", "seed", "eval_set", "final_accuracy", "total_variation", "late_variation"),
    *("lowest_accuracy", "distance_from_half", "outcome", "committed", "commit_step"),
    *("evaluations", "last_step"),
]
COUNTS = ["evaluations", "last_step", "breaking_length"]  # whole numbers that some sets lack
MOST_COMPARED = 30  # conditions, each against every other


def write_study(study: Study, folder: Path, partial: str = "") -> None:
    """`partial` says how many of the runs these are, if they are not all."""
    tables = analyse(study, partial)
    # What an earlier config left would pass for current.
    stale = [path for name in TABLES if name not in tables for path in folder.glob(f"{name}.*")]
    stale += [
        path
        for path in folder.glob("figures/*.*")
        if path.stem in ALL_FIGURES and path.stem not in study.figures
    ]
    for path in stale:
        path.unlink()
    write_tables(folder, tables)
    write_text(folder / "summary.txt", text_summary(tables))
    write_text(folder / "conditions.tex", conditions_table(tables))
    write_text(folder / "claims.tex", claims_table(tables))


def analyse(study: Study, partial: str = "") -> Tables:
    dataset_at = lru_cache(4)(Dataset)
    unvalidated = lru_cache(4)(unvalidated_labels)
    measurer_of: Callable[..., Measurer] = cache(lambda measurer_type: measurer_type(study))
    rows: list[dict[str, Any]] = []
    curves, grids = [], set()
    backends: dict[str, set[str]] = defaultdict(set)
    # Dicts serve as sets that keep their order.
    measurers: dict[Measurer, None] = {}
    notes: dict[str, None] = {}
    provenance: dict[tuple[str, ...], None] = {}
    for run in study.runs:
        if (record := read_record(run)) is None:
            note = (
                f"{run.condition}, seed {run.seed} is left out: its run.json is damaged, or from a "
                f"later release. Delete {run.folder} and run again to retrain it."
            )
            notes[note] = None
            continue
        folder = Path(run.folder).parents[2] / "datasets" / record["dataset"]
        dataset = dataset_at(folder, tuple(run.test_files.items()))
        measurer = measurer_of(_measurer_type(dataset.facts["score"]))
        measures, curve = measure_run(run, record, dataset, measurer)
        keys = {"condition": run.condition, "seed": run.seed}
        ruleless = {} if dataset.facts["rivals"] else NO_OUTCOME
        rows += [keys | {"eval_set": name} | each | ruleless for name, each in measures.items()]
        curves.append(curve.assign(**keys)[[*keys, *curve.columns]])
        if record["diverged_at"] is None:
            measurers[measurer] = None
            grids.add(tuple(curve.step[curve.eval_set == "validation"]))
        backends[run.condition] |= {session["backend"] for session in record["computed"]}
        warnings = list(dataset.warnings)
        if labels := unvalidated(dataset):
            warnings.append(
                f"validation has no row of {', '.join(labels)}, so `learned` does not cover that. "
                "Use more validation rows."
            )
        notes |= dict.fromkeys(f"{run.condition}: {text}" for text in warnings)
        provenance |= dict.fromkeys(_provenance(run, record))
    if not rows:
        raise HorseshoeError("\n".join([f"study '{study.name}': no run can be read.", *notes]))

    runs = _runs_table(study, rows)
    shown = runs[runs.condition.isin([c.name for c in study.conditions if c.highlighted])]
    warnings = [f"PARTIAL: only {partial} have finished."] if partial else []
    warnings += [*_notes(runs, len(grids), backends), *notes]
    forks, fork_notes = fork_tables(study, runs, _measurer_type)
    probes, probe_notes = probe_tables(study, runs)
    warnings += fork_notes + probe_notes
    tables = {
        **forks,
        **probes,
        "study": study_table(study),
        "curves": pd.concat(curves, ignore_index=True),
        "conditions": runs[["condition", "eval_set"]][:0],
        "claims": judge_claims(
            study.claims, shown, study.focus, study.score in ANSWERED, forks.get("forks")
        ),
        "notes": pd.DataFrame({"note": warnings}, dtype=str),
        "provenance": pd.DataFrame(provenance.keys(), columns=["condition", "key", "value"]),
    }
    if shown.condition.nunique() <= MOST_COMPARED:
        tables["comparisons"] = compare_conditions(shown[shown.eval_set == study.focus])
    for measurer in measurers:
        tables |= measurer.tables(runs)
    keyed = {"curves", "conditions", "breakdown", "templates", "outputs", "by_length"}
    for name in tables.keys() & {*keyed, *forks, *probes}:
        tables[name] = _with_grid_keys(study, tables[name])
    return tables | {"runs": runs}


def _measurer_type(score: str) -> type[Measurer]:
    """Each is imported only when needed, since two of them load large libraries."""
    if score == "valid":
        from horseshoe.analysis.translation import TranslationMeasurer

        return TranslationMeasurer
    if score == "label":
        from horseshoe.analysis.acceptance import AcceptanceMeasurer

        return AcceptanceMeasurer
    from horseshoe.analysis.answers import AnswerMeasurer

    return AnswerMeasurer


def _runs_table(study: Study, rows: list[dict[str, Any]]) -> pd.DataFrame:
    runs = pd.DataFrame(rows)
    runs = runs.reindex(columns=list(dict.fromkeys([*FIRST_COLUMNS, *runs.columns])))
    runs = runs.astype(dict.fromkeys(["commit_step", "diverged_at", "chosen_step"], "Int64"))
    gapped = [name for name in runs.columns.intersection(COUNTS) if runs[name].hasnans]
    runs = runs.astype(dict.fromkeys(gapped, "Int64"))
    runs = runs.assign(committed=runs.committed.eq(True), outcome=runs.outcome.astype("str"))
    scored = runs.eval_set[runs.final_accuracy.notna()].unique()
    if len(scored) and study.focus not in scored:
        raise HorseshoeError(
            f"study '{study.name}': focus: no evaluation set is called '{study.focus}'. "
            + suggest(study.focus, scored)
        )
    return _with_grid_keys(study, mark_stable(runs, study.stable_below))


def _with_grid_keys(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """A key whose values are of one plain type keeps it. Other values are written as JSON."""
    columns = {}
    for key in study.grid_keys:
        values = {each.name: each.point.get(key) for each in study.conditions}
        types = {type(value) for value in values.values() if value is not None}
        if not (types <= {int, float} or types in ({str}, {bool})):
            values = {n: v if isinstance(v, str) else json.dumps(v) for n, v in values.items()}
        columns[key] = table.condition.map(values)
        if types == {int} and None in values.values():
            columns[key] = columns[key].astype("Int64")
    return table.assign(**columns)


def _notes(runs: pd.DataFrame, grids: int, backends: dict[str, set[str]]) -> list[str]:
    once = runs[runs.eval_set == "validation"]
    diverged = once.diverged_at.notna()
    unlearned = ~once.learned & ~diverged
    counts = {
        "diverged (NaN), and have no final accuracy": diverged.sum(),
        "never learned the task, so their other accuracies say little": unlearned.sum(),
        "were kept from earlier code (keep_finished_runs)": once.earlier_code.sum(),
    }
    notes = [f"{count} of {len(once)} runs {what}." for what, count in counts.items() if count]
    if grids > 1:
        notes.append("Runs were evaluated at different steps, so total variations do not compare.")
    return notes + [
        f"{condition}: its runs used different backends ({', '.join(sorted(names))}), which round "
        "differently."
        for condition, names in backends.items()
        if len(names) > 1
    ]


def _provenance(run: Run, record: dict[str, Any]) -> list[tuple[str, ...]]:
    """Each distinct setting, version and machine behind a condition."""
    facts = [("data", record["recipe"]), *record["settings"].items()]
    for session in record["computed"]:
        facts += [(key, session[key]) for key in ("backend", "hardware", "threads", "versions")]
    return [(run.condition, key, json.dumps(value, ensure_ascii=False)) for key, value in facts]
