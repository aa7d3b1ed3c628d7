"""From a study's finished runs to its tables."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from horseshoe.analysis.acceptance import AcceptanceExaminer
from horseshoe.analysis.claims import judge_claims
from horseshoe.analysis.conditions import compare_conditions, summarise_conditions
from horseshoe.analysis.examiner import Examiner, Measures
from horseshoe.analysis.language import LanguageExaminer
from horseshoe.analysis.measures import mark_stable, measure_curve
from horseshoe.analysis.settings import Run, Study
from horseshoe.analysis.tables import Tables
from horseshoe.analysis.translation import TranslationExaminer
from horseshoe.data.store import read_description
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.training import runs as run_files

EXAMINERS: dict[str, type[Examiner]] = {
    "language": LanguageExaminer,
    "translator": TranslationExaminer,
    "acceptor": AcceptanceExaminer,
}
CURVE_MEASURES = list(measure_curve(np.zeros(1), np.zeros(1)))
MOST_COMPARED = 30  # conditions, each against every other


def analyse(study: Study) -> Tables:
    examiner = EXAMINERS[study.kind](study)
    warnings_of = cache(lambda dataset: read_description(dataset)["warnings"])
    rows, curves = [], []
    notes: dict[str, None] = {}
    provenance: dict[tuple[str, ...], None] = {}
    grids = set()
    for run in study.runs:
        folder = Path(run.folder)
        record = run_files.read_record(folder)
        dataset = folder.parents[2] / "datasets" / record["dataset"]
        curve = _read(folder / run_files.CURVES)
        measures = _measure(run, record, dataset, curve, examiner)
        validation = measures["validation"].get("final_accuracy", np.nan)
        facts = {
            "learned": bool(validation >= study.learned_from),
            "diverged_at": record["diverged_at"],
            "chosen_step": record["chosen_step"],
            "parameters": record["parameters"],
            "earlier_code": run.earlier_code,
            "folder": run.folder,
        }
        keys = {"condition": run.condition, "seed": run.seed}
        rows += [keys | {"eval_set": name} | columns | facts for name, columns in measures.items()]
        curves.append(curve)
        if record["diverged_at"] is None:
            grids.add(tuple(pc.unique(curve["step"]).to_pylist()))
        notes |= dict.fromkeys(f"{run.condition}: {text}" for text in warnings_of(dataset))
        provenance |= dict.fromkeys(_provenance(run, record))

    runs = pd.DataFrame(rows)
    runs = runs.reindex(columns=dict.fromkeys([*runs.columns[:3], *CURVE_MEASURES, *runs.columns]))
    runs = runs.astype(dict.fromkeys(["commit_step", "diverged_at", "chosen_step"], "Int64"))
    runs = mark_stable(runs, study.stable_below)
    if runs.final_accuracy.notna().any() and study.focus not in set(runs.eval_set):
        raise HorseshoeError(
            f"study '{study.name}': focus: no evaluation set is called '{study.focus}'. "
            + suggest(study.focus, runs.eval_set.unique())
        )
    shown = runs[runs.condition.isin(examiner.highlighted)]
    tables = {
        "curves": _join_curves(study.runs, curves),
        "runs": runs,
        "conditions": summarise_conditions(runs if study.kind == "language" else shown[:0]),
        "claims": judge_claims(study.claims, shown, study.focus),
        "notes": pd.DataFrame({"note": [*_notes(runs, len(grids)), *notes]}, dtype=str),
        "provenance": pd.DataFrame(provenance.keys(), columns=["condition", "key", "value"]),
    }
    if shown.condition.nunique() <= MOST_COMPARED:
        tables["comparisons"] = compare_conditions(shown[shown.eval_set == study.focus])
    return tables | (examiner.tables(runs) if runs.diverged_at.isna().any() else {})


def _measure(
    run: Run, record: dict[str, Any], dataset: Path, curve: pa.Table, examiner: Examiner
) -> Measures:
    sets = curve["eval_set"].to_numpy()
    if record["diverged_at"] is not None:  # its last accuracy is not a final one
        return {name: {} for name in ["validation", examiner.study.focus, *sets]}
    steps, accuracies = curve["step"].to_numpy(), curve["accuracy"].to_numpy()
    measures = {n: measure_curve(steps[sets == n], accuracies[sets == n]) for n in pd.unique(sets)}
    table = _read(Path(run.folder) / run_files.PREDICTIONS)
    predictions = {
        name: table.filter(pc.equal(table["split"], name)).to_pandas()
        for name in pc.unique(table["split"]).to_pylist()
    }
    for name, columns in examiner.examine(run, dataset, predictions).items():
        # A set without a curve was scored once, at the end.
        measures.setdefault(name, {"final_accuracy": columns.get("full_accuracy")}).update(columns)
    examiner.complete(measures)
    return measures


def _join_curves(runs: list[Run], curves: list[pa.Table]) -> pd.DataFrame:
    joined = pa.concat_tables(curves, promote_options="permissive")
    owners = np.repeat(np.arange(len(runs)), [len(curve) for curve in curves])
    keys = pa.table({"condition": [r.condition for r in runs], "seed": [r.seed for r in runs]})
    return pd.concat([keys.take(owners).to_pandas(), joined.to_pandas()], axis=1)


def _notes(runs: pd.DataFrame, grids: int) -> list[str]:
    once = runs[runs.eval_set == "validation"]
    diverged = once.diverged_at.notna()
    counts = {
        "diverged (NaN), and have no final accuracy": diverged.sum(),
        "never learned the task, so their other accuracies say little": (
            ~once.learned & ~diverged
        ).sum(),
        "were kept from earlier code (keep_finished_runs)": once.earlier_code.sum(),
    }
    notes = [f"{count} of {len(once)} runs {what}." for what, count in counts.items() if count]
    if grids > 1:
        notes.append("Runs were evaluated at different steps, so total variations do not compare.")
    return notes


def _provenance(run: Run, record: dict[str, Any]) -> list[tuple[str, ...]]:
    """Each distinct setting, version and machine behind a condition."""
    facts = [("data", record["recipe"]), *record["settings"].items()]
    for stretch in record["computed"]:
        facts += [(key, stretch[key]) for key in ("backend", "hardware", "threads", "versions")]
    return [(run.condition, key, json.dumps(value, ensure_ascii=False)) for key, value in facts]


def _read(path: Path) -> pa.Table:
    try:
        return pq.ParquetFile(path).read(use_threads=False)
    except (OSError, pa.ArrowException):
        raise HorseshoeError(
            f"{path}: missing or damaged. Delete {path.parent} and run again to retrain it."
        ) from None
