"""From a study's finished runs to its tables: the work of the `tables` job.

`analyse` measures each run, adds total variation, and then computes all that depends on several
runs: forks, probes, comparisons and claims. Anything that a reader should be warned of goes into
the table `notes`. `write_study` saves the result.
"""

import json
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from horseshoe.analysis.figure_registry import ALL_FIGURES
from horseshoe.analysis.forks import fork_tables
from horseshoe.analysis.measures.run import (
    measure_run,
    read_record,
    undersampled_labels,
    unvalidated_labels,
)
from horseshoe.analysis.measures.stability import Curve, mark_stable, measure_variations
from horseshoe.analysis.measures.summariser import FEWEST_SAMPLED, Dataset, Summariser
from horseshoe.analysis.probes import probe_tables
from horseshoe.analysis.provenance import PROVENANCE_COLUMNS, branch_provenance, run_provenance
from horseshoe.analysis.report.labels import check_set_labels
from horseshoe.analysis.report.latex import claims_table, conditions_table
from horseshoe.analysis.report.summary import text_summary
from horseshoe.analysis.settings import FIGURE_KINDS, TABLE_KINDS, TABLES, Run, Study
from horseshoe.analysis.statistics.claims import judge_claims
from horseshoe.analysis.statistics.conditions import compare_conditions
from horseshoe.analysis.statistics.sequential import describe_design, judge_in_looks
from horseshoe.analysis.tables import Tables, study_table, write_tables
from horseshoe.data.audit import listing
from horseshoe.data.store import read_description
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.files import write_text
from horseshoe.training.runs import REPLAY_DIFFERS, ended_early, replay_warning

FIRST_COLUMNS = [  # `runs` starts with these, and has them even if every run diverged
    *("condition", "seed", "eval_set", "final_accuracy", "total_variation", "late_variation"),
    *("lowest_accuracy", "distance_from_half", "outcome", "committed", "commit_step"),
    *("evaluations", "last_step"),
]
# Integer columns that some sets lack. They need a nullable type, or pandas would make them floats.
INTEGER_COLUMNS = ["evaluations", "last_step", "breaking_length"]
MOST_COMPARED = 30  # with more conditions, the table of all pairwise comparisons is left out


def write_study(study: Study, folder: Path, partial: str = "") -> None:
    """Analyses the study, and writes its tables, text summary and LaTeX tables to `folder`.

    If only some runs have finished, `partial` says how many, as in "3 of 8 runs".
    """
    tables = analyse(study, partial)
    # Delete the tables and figures that only an earlier config had, or they would look current.
    stale = [f"{name}.{kind}" for name in TABLES if name not in tables for kind in TABLE_KINDS]
    stale += [
        f"figures/{name}.{kind}" for name in ALL_FIGURES - {*study.figures} for kind in FIGURE_KINDS
    ]
    for name in stale:
        (folder / name).unlink(missing_ok=True)
    write_tables(folder, tables)
    write_text(folder / "summary.txt", text_summary(tables))
    write_text(folder / "conditions.tex", conditions_table(tables))
    write_text(folder / "claims.tex", claims_table(tables))


def analyse(study: Study, partial: str = "") -> Tables:
    """Returns all the study's tables, and writes nothing. `partial` is as in `write_study`."""
    # Runs that share a dataset are consecutive, so a few cached datasets are enough.
    dataset_at = lru_cache(4)(Dataset)
    study = _with_usable_focus(study)
    unvalidated = lru_cache(4)(unvalidated_labels)
    summariser_of: Callable[..., Summariser] = cache(
        lambda summariser_class: summariser_class(study)
    )
    rows: list[dict[str, Any]] = []
    curves = []
    backends: dict[str, set[str]] = defaultdict(set)
    hardware: set[str] = set()
    # Dicts serve as sets that keep their order.
    summarisers: dict[Summariser, None] = {}
    notes: dict[str, None] = {}
    provenance: dict[tuple[str, ...], None] = {}
    for run in study.runs:
        if (record := read_record(run.folder)) is None:
            note = (
                f"{run.condition}, seed {run.seed} is left out: its run.json is damaged, or from a "
                f"later release. Delete {run.folder} and run again to retrain it."
            )
            notes[note] = None
            continue
        dataset = dataset_at(_dataset_folder(run, record), tuple(run.test_files.items()))
        summariser = summariser_of(_summariser_class(dataset.metadata["score"]))
        columns_by_set, curve = measure_run(run, record, dataset, summariser)
        keys = {"condition": run.condition, "seed": run.seed}
        rows += [keys | {"eval_set": name} | each for name, each in columns_by_set.items()]
        curves.append(curve.assign(**keys)[[*keys, *curve.columns]])
        if not ended_early(record):
            summarisers[summariser] = None
        backends[run.condition] |= {session["backend"] for session in record["computed"]}
        hardware |= {session["hardware"] for session in record["computed"]}
        warnings = list(dataset.warnings)
        if labels := undersampled_labels(record, dataset):
            warnings.append(
                f"{listing(labels)}: no curve or total variation, since under {FEWEST_SAMPLED} "
                "rows of each were scored during training. For those, raise evaluation.ood_rows."
            )
        if run.kept_steps and Path(run.folder, REPLAY_DIFFERS).exists():
            warnings.append(replay_warning(Path(run.folder)))
        if labels := unvalidated(dataset):
            warnings.append(
                f"validation has no row of {', '.join(labels)}, so `learned` does not cover that. "
                "Use more validation rows."
            )
        notes |= dict.fromkeys(f"{run.condition}: {text}" for text in warnings)
        provenance |= dict.fromkeys(run_provenance(run, record))
    if not rows:
        raise HorseshoeError("\n".join([f"study '{study.name}': no run can be read.", *notes]))

    all_curves = pd.concat(curves, ignore_index=True)
    runs, stability_notes = _with_stability(study, _runs_table(study, rows), all_curves)
    runs = _with_grid_keys(study, runs)
    shown = runs[runs.condition.isin([c.name for c in study.conditions if c.highlighted])]
    warnings = [f"PARTIAL: only {partial} have finished."] if partial else []
    warnings += [*_run_notes(runs, backends, hardware), *stability_notes, *notes]
    forks, fork_notes = fork_tables(study, runs, _summariser_class)
    probes, probe_notes = probe_tables(study, runs, forks.get("forks"))
    warnings += fork_notes + probe_notes
    provenance |= dict.fromkeys(branch_provenance(study))
    if study.design:
        claims = judge_in_looks(study, study.design, runs, forks.get("forks"))
        warnings.append(describe_design(study.design))
    else:
        claims = judge_claims(study.claims, shown, study.focus, study.score, forks.get("forks"))
    tables = {
        **forks,
        **probes,
        "study": study_table(study),
        "curves": all_curves,
        "conditions": runs[["condition", "eval_set"]][:0],  # stays empty if every run diverged
        "claims": claims,
        "notes": pd.DataFrame({"note": warnings}, dtype=str),
        "provenance": pd.DataFrame(provenance.keys(), columns=PROVENANCE_COLUMNS),
    }
    if shown.condition.nunique() <= MOST_COMPARED:
        tables["comparisons"] = compare_conditions(
            shown[shown.eval_set == study.focus], study.score
        )
    for summariser in summarisers:
        tables |= summariser.tables(runs)
    by_condition = {"curves", "conditions", "breakdown", "templates", "outputs", "by_length"}
    for name in tables.keys() & {*by_condition, "mistakes", *forks, *probes}:
        tables[name] = _with_grid_keys(study, tables[name])
    return tables | {"runs": runs}


def _dataset_folder(run: Run, record: dict[str, Any]) -> Path:
    return Path(run.folder).parents[2] / "datasets" / record["dataset"]


def _with_usable_focus(study: Study) -> Study:
    """Moves the focus to validation if no condition has an OOD set.

    The plan cannot do this, since only a built dataset shows which splits its generator gave.
    """
    if study.focus != "ood":
        return study
    for run in {each.condition: each for each in study.runs}.values():
        record = read_record(run.folder)
        if record is None or read_description(_dataset_folder(run, record))["ood"]:
            return study
    return study.model_copy(update={"focus": "validation"})


def _summariser_class(score: str) -> type[Summariser]:
    """Returns the summariser for a score, importing only the libraries that it needs."""
    if score == "valid":
        from horseshoe.analysis.measures.translation import TranslationSummariser

        return TranslationSummariser
    if score == "label":
        from horseshoe.analysis.measures.acceptance import AcceptanceSummariser

        return AcceptanceSummariser
    from horseshoe.analysis.measures.answers import AnswerSummariser

    return AnswerSummariser


def _runs_table(study: Study, rows: list[dict[str, Any]]) -> pd.DataFrame:
    """Builds the table `runs`, and checks that the sets that the study names exist."""
    runs = pd.DataFrame(rows)
    runs = runs.reindex(columns=list(dict.fromkeys([*FIRST_COLUMNS, *runs.columns])))
    runs = runs.astype(dict.fromkeys(["commit_step", "diverged_at", "chosen_step"], "Int64"))
    with_gaps = [name for name in runs.columns.intersection(INTEGER_COLUMNS) if runs[name].hasnans]
    runs = runs.astype(dict.fromkeys(with_gaps, "Int64"))
    runs = runs.assign(committed=runs.committed.eq(True), outcome=runs.outcome.astype("str"))
    scored = runs.eval_set[runs.final_accuracy.notna()].unique()
    if len(scored) and study.focus not in scored:
        raise HorseshoeError(
            f"study '{study.name}': focus: no evaluation set is called '{study.focus}'. "
            + suggest(study.focus, scored)
        )
    if len(scored):
        check_set_labels(study, scored)
    return runs


def _with_stability(
    study: Study, runs: pd.DataFrame, curves: pd.DataFrame
) -> tuple[pd.DataFrame, list[str]]:
    """Returns `runs` with its total variations and the column `stable`, and any warnings."""
    keys = ["condition", "seed", "eval_set"]
    steps, accuracies = curves.step.to_numpy(), curves.accuracy.to_numpy()
    points = curves.groupby(keys, sort=False).indices
    notes = []
    for eval_set, group in runs[runs.evaluations.notna()].groupby("eval_set", sort=False):
        indices = (points[key] for key in group[keys].itertuples(index=False, name=None))
        set_curves = [Curve(steps[index], accuracies[index]) for index in indices]
        variations, set_notes = measure_variations(set_curves, study.stability_from)
        runs.loc[group.index, variations.columns] = variations.to_numpy()
        notes += set_notes if eval_set == study.focus else []
    return mark_stable(runs, study.stable_below), notes


def _with_grid_keys(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    """Returns the table with a column for each grid key.

    A key whose values are all numbers, all text or all booleans keeps its type. Lists and mixed
    values are written as JSON.
    """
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


def _run_notes(runs: pd.DataFrame, backends: dict[str, set[str]], hardware: set[str]) -> list[str]:
    """Returns warnings about runs that failed, or that used different code or hardware."""
    once = runs[runs.eval_set == "validation"]  # one row for each run
    problems = {
        "did not learn the task, and count in no statistic about rules or stability": ~once.learned,
        "diverged (NaN), and have no final accuracy": once.diverged_at.notna(),
        "were stopped early (training.give_up_below), and have no final accuracy": once.get(
            "gave_up_at", once.diverged_at[:0]
        ).notna(),
        "were kept from earlier code (keep_finished_runs)": once.earlier_code,
    }
    notes = [
        f"{mask.sum()} of {len(once)} runs {what}." for what, mask in problems.items() if mask.any()
    ]
    notes += [
        f"{condition}: its runs used different backends ({', '.join(sorted(names))}), which round "
        "differently."
        for condition, names in backends.items()
        if len(names) > 1
    ]
    if len(hardware) > 1:
        names = ", ".join(sorted(hardware))
        notes.append(f"The runs used different processors ({names}), which round differently.")
    return notes
