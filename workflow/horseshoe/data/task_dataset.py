"""The dataset of a `data` recipe: training and validation rows, and OOD sets."""

from pathlib import Path
from typing import Any

import pandas as pd

from horseshoe.data.audit import audit_files, audit_rivals
from horseshoe.data.columns import label_columns, overruled_columns
from horseshoe.data.drawing import ambiguous, disambiguating
from horseshoe.data.file_dataset import file_splits
from horseshoe.data.labelling import label_file, read_task_file
from horseshoe.data.mix import check_recipe
from horseshoe.data.parts import TASK_LABELS
from horseshoe.data.rows import UNSCORED, Row, rival_columns, task_table
from horseshoe.data.rule_splits import RuleSplits, stream_generator
from horseshoe.data.shape_splits import ShapeSplits
from horseshoe.data.store import task_record, write_dataset
from horseshoe.data.task import Task, load_task
from horseshoe.data.task_settings import SPLITS, DataSettings
from horseshoe.errors import HorseshoeError


def build(recipe: DataSettings, folder: Path) -> None:
    if recipe.task is None:
        splits, facts = file_splits(recipe)
    else:
        splits, facts = task_splits(load_task(recipe.task, recipe.edition), recipe)
    names = [*SPLITS, *sorted(splits.keys() - set(SPLITS))]
    labels = sorted({c for rows in splits.values() for c in rows if c.startswith("label:")})
    shuffled = {}
    for name in names:
        rows = splits[name].drop(columns=labels, errors="ignore")
        for label in labels:
            rows[label] = splits[name][label].fillna("") if label in splits[name] else ""
        shuffled[name] = rows.iloc[stream_generator(recipe, "order", name).permutation(len(rows))]
    facts |= {
        "recipe": recipe.model_dump(mode="json", exclude={"tests"}),
        "ood": [name for name in names if name not in ("train", "validation")],
        "labels": [*TASK_LABELS, *labels],
    }
    write_dataset(folder, shuffled, facts)


def task_splits(task: Task, recipe: DataSettings) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """The splits, unshuffled, and the facts about them."""
    check_recipe(task, recipe)
    warnings: list[str] = []
    given, labels = {}, {}
    for name, file in sorted(recipe.files.items()):
        found = read_task_file(task, Path(file))
        given[name] = label_file(task, Path(file), found)
        warnings += overruled_columns(Path(file), found)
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
    if isinstance(source, RuleSplits):
        rows["train"] += source.dose()
    _check_splits(task, rows)
    if recipe.pooled:
        del rows["ood"]  # It is joined below, with its files' labels and after their audit.

    splits = {name: task_table(task, each) for name, each in rows.items()}
    splits |= {name: splits[name].join(columns) for name, columns in labels.items()}
    rivals = rival_columns(task.rivals)
    warnings += audit_files(splits, recipe.files)
    for name in sorted(splits.keys() - {"train", "validation"}):
        warnings += audit_rivals(splits[name], name, rivals, task.scoring)
    if recipe.pooled:
        splits["ood"] = pd.concat([splits[name] for name in recipe.pooled], ignore_index=True)
    varied = task.description.constructions[0].name
    facts = {
        "vocabulary": task.vocabulary,
        "score": task.scoring,
        "choices": task.choices,
        "rivals": rivals,
        # A lone sentence has no source to decode from, and so no strict measure.
        "word_classes": task.word_classes if task.marker else {},
        "varied_construction": varied,
        "diversity": len({row.template for row in rows["train"] if row.construction == varied}),
        "warnings": warnings,
        "task": task_record(task),
    }
    return splits, facts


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
