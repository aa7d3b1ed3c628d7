"""The dataset of a `data` recipe: training and validation rows, and OOD sets."""

from pathlib import Path
from typing import Any

import pandas as pd

from horseshoe.data import audit
from horseshoe.data.files.columns import label_columns, overruled_columns
from horseshoe.data.files.dataset import file_splits
from horseshoe.data.leaks import PARENT, leave_out_leaks
from horseshoe.data.rows import TASK_LABELS, UNSCORED, Row, rival_columns, task_table
from horseshoe.data.settings import SPLITS, BranchData, DataSettings
from horseshoe.data.store import task_record, write_dataset
from horseshoe.data.tasks.drawing import ambiguous, disambiguating
from horseshoe.data.tasks.labelling import label_file, read_task_file
from horseshoe.data.tasks.mix import check_recipe
from horseshoe.data.tasks.rule_splits import RuleSplits, stream_generator
from horseshoe.data.tasks.shape_splits import ShapeSplits
from horseshoe.data.tasks.task import Task, load_task
from horseshoe.errors import HorseshoeError


def build(recipe: DataSettings, folder: Path) -> None:
    splits, metadata = make_splits(recipe)
    names = [*SPLITS, *sorted(splits.keys() - set(SPLITS))]
    labels = sorted({c for rows in splits.values() for c in rows if c.startswith("label:")})
    shuffled = {}
    for name in names:
        rows = splits[name].drop(columns=labels, errors="ignore")
        for label in labels:
            rows[label] = splits[name][label].fillna("") if label in splits[name] else ""
        shuffled[name] = rows.iloc[stream_generator(recipe, "order", name).permutation(len(rows))]
    metadata |= {
        "recipe": recipe.model_dump(mode="json", exclude={"tests", "parent"}),
        "ood": [name for name in names if name not in ("train", "validation")],
        "labels": [*TASK_LABELS, *labels],
    }
    write_dataset(folder, shuffled, metadata)


def make_splits(recipe: DataSettings) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """The splits, unshuffled, and the metadata about them."""
    earlier = make_splits(recipe.parent)[0]["train"] if isinstance(recipe, BranchData) else None
    if recipe.task is None:
        splits, metadata = file_splits(recipe, earlier)
    else:
        splits, metadata = task_splits(load_task(recipe.task), recipe, earlier)
    if earlier is not None:
        metadata["parent_words"] = sorted(audit.words_in(earlier) - audit.words_in(splits["train"]))
        metadata["parent_left_out"] = leave_out_leaks(
            splits, earlier, metadata["score"], recipe.files, metadata["warnings"], PARENT
        )
    return splits, metadata


def task_splits(
    task: Task, recipe: DataSettings, earlier: pd.DataFrame | None = None
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """`earlier` is what a fork's parent trained on."""
    check_recipe(task, recipe)
    warnings: list[str] = []
    given, labels = {}, {}
    for name, file in sorted(recipe.files.items()):
        found = read_task_file(task, Path(file))
        given[name] = label_file(task, Path(file), found)
        warnings += overruled_columns(Path(file), found, given[name], task)
        if name != "train":
            labels[name] = label_columns(Path(file), found, warnings)
    if recipe.pooled:
        given["ood"] = [row for name in recipe.pooled for row in given[name]]

    source = (ShapeSplits if task.description.unseen_shapes else RuleSplits)(task, recipe, given)
    rows = source.splits() | given
    dropped = [path.split("/") for path in recipe.drop]
    for path, parts in zip(recipe.drop, dropped, strict=True):
        if not any(row.has(parts) for row in rows["train"]):
            warnings.append(f"data.drop: training has no {path} rows, so none are dropped.")
    rows["train"] = [row for row in rows["train"] if not any(map(row.has, dropped))]
    warnings += source.warnings
    for name, file in sorted(recipe.files.items()):
        warnings += _misfits(task, name, file, rows[name])
    if "ood" in given:
        _refuse_ambiguous_ood(task, recipe, given["ood"])
    if isinstance(source, RuleSplits):
        rows["train"] += source.dose()
    _check_splits(task, rows)
    if recipe.pooled:
        del rows["ood"]  # It is joined below, with its files' labels and after their audit.

    splits = {name: task_table(task, each) for name, each in rows.items()}
    splits |= {name: splits[name].join(columns) for name, columns in labels.items()}
    rivals = rival_columns(task.rivals)
    left_out = leave_out_leaks(splits, splits["train"], task.scoring, recipe.files, warnings)
    seen = pd.concat([earlier, splits["train"]], ignore_index=True)
    warnings += _audit(task, splits | {"train": seen}, recipe.files)
    if recipe.pooled:
        splits["ood"] = pd.concat([splits[name] for name in recipe.pooled], ignore_index=True)
    varied = task.description.constructions[0].name
    metadata = {
        "vocabulary": task.vocabulary,
        "score": task.scoring,
        "choices": task.choices,
        "rivals": rivals,
        # A lone sentence has no source to decode from, and so no strict measure.
        "word_classes": task.word_classes if task.marker else {},
        "varied_construction": varied,
        "diversity": len({row.template for row in rows["train"] if row.construction == varied}),
        "left_out": left_out,
        "warnings": warnings,
        "task": task_record(task),
    }
    return splits, metadata


def _audit(task: Task, splits: dict[str, pd.DataFrame], files: dict[str, str]) -> list[str]:
    name, least = (files["train"], 1) if "train" in files else (task.name, audit.FEW_ROWS)
    audit.refuse_constant_answer(splits["train"], task.scoring, name, least)
    if file := files.get("validation"):
        audit.refuse_constant_answer(splits["validation"], task.scoring, file, audit.FEW_ROWS)
    warnings = audit.shared_rows(splits, files)
    trained = audit.words_in(splits["train"]) if files else set()
    for name, rows in splits.items():
        if name != "train" and (name in files or "train" in files):
            warnings += audit.untrained_words(rows, trained, files.get(name, name))
    for name in sorted(splits.keys() - {"train", "validation"}):
        warnings += audit.audit_rivals(splits[name], name, rival_columns(task.rivals), task.scoring)
    return warnings


def _refuse_ambiguous_ood(task: Task, recipe: DataSettings, rows: list[Row]) -> None:
    """A run's outcome is read off its accuracy on `ood`, so a rival must not be right there."""
    scored = [row for row in rows if row.scored != UNSCORED]
    alike = [row for row in scored if task.rivals and set(row.rivals) == {row.answer}]
    if len(alike) > audit.MOST_UNFIT * len(scored):
        files = ", ".join(recipe.files[name] for name in recipe.pooled or ["ood"])
        raise HorseshoeError(
            f"{files}: in {len(alike):,} of {len(scored):,} scored rows every rival is right, as "
            f"in '{alike[0].target}', so accuracy there does not tell the rules apart. Remove "
            "those rows, or give the file under data.tests or under another name than `ood`."
        )


def _misfits(task: Task, name: str, file: str, rows: list[Row]) -> list[str]:
    """A warning of a file's rows that could not have been generated for its split."""
    if not task.rivals:
        return []
    keep = ambiguous if name in ("train", "validation") else disambiguating
    count = sum(row.scored != UNSCORED and not keep(task, row) for row in rows)
    return [f"{file}: {count:,} rows are not {keep.__name__}."] if count else []


def _check_splits(task: Task, splits: dict[str, list[Row]]) -> None:
    for name, rows in splits.items():
        if not any(name == "train" or row.scored != UNSCORED for row in rows):
            kind = f"'{task.marker}' rows" if task.marker else "rows to score"
            raise HorseshoeError(
                f"{task.name}: the {name} set would have no {kind}. Look at data.shares and "
                f"data.drop, and run `horseshoe check --task {task.name}`."
            )
    if task.choices:
        answers = {row.answer for rows in splits.values() for row in rows} - {""}
        if left_out := sorted(answers - set(task.choices)):
            raise HorseshoeError(
                f"{task.name}: among: '{left_out[0]}' is a right answer, but none of these "
                "symbols gives it. Add its symbol, or remove `among`."
            )
