"""Building the dataset of a `data` recipe: its training and validation rows, and its OOD sets.

`build` is what the workflow's `dataset` rule calls. With a task, `task_splits` samples the rows,
and any files that the recipe names replace their splits. Without one, `files/dataset.py` reads
every split from files or from a generator. Datasets of a `pairs` recipe are built in
`pairs/dataset.py`.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from horseshoe.data import audit
from horseshoe.data.files.columns import check_against_task, label_columns
from horseshoe.data.files.dataset import file_splits
from horseshoe.data.generated.dataset import generated_rows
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
    """Make the recipe's dataset, shuffle each split, and write it to `folder`."""
    splits, metadata = make_splits(recipe)
    names = [*(name for name in SPLITS if name in splits), *sorted(splits.keys() - set(SPLITS))]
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
    """Return the unshuffled splits by name, and the dataset's metadata (see `store.py`).

    The models of a fork's branch have also been trained on the parent's data. So for a branch, the
    parent's training rows are made again, and are removed from the held-out splits.
    """
    parent_train = (
        make_splits(recipe.parent)[0]["train"] if isinstance(recipe, BranchData) else None
    )
    if recipe.task is None:
        splits, metadata = file_splits(
            recipe, generated_rows(recipe) if recipe.generator else {}, parent_train
        )
    else:
        splits, metadata = task_splits(load_task(recipe.task), recipe, parent_train)
    if parent_train is not None:
        metadata["parent_words"] = sorted(
            audit.tokens_in(parent_train) - audit.tokens_in(splits["train"])
        )
        metadata["parent_left_out"] = leave_out_leaks(
            splits, parent_train, metadata["score"], recipe.files, metadata["warnings"], PARENT
        )
    return splits, metadata


def task_splits(
    task: Task, recipe: DataSettings, parent_train: pd.DataFrame | None = None
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """Return the splits and metadata of a dataset that has a task.

    `parent_train` holds the training rows of the parent run, if this dataset is for a fork's
    branch.
    """
    check_recipe(task, recipe)
    warnings: list[str] = []
    from_files, labels = {}, {}
    for name, file in sorted(recipe.files.items()):
        file_rows = read_task_file(task, Path(file))
        from_files[name] = label_file(task, Path(file), file_rows)
        warnings += check_against_task(Path(file), file_rows, from_files[name], task)
        if name != "train":
            labels[name] = label_columns(Path(file), file_rows, warnings)
    if recipe.pooled:
        from_files["ood"] = [row for name in recipe.pooled for row in from_files[name]]

    sampler = (ShapeSplits if task.description.unseen_shapes else RuleSplits)(
        task, recipe, from_files
    )
    rows = sampler.splits() | from_files
    dropped = [path.split("/") for path in recipe.drop]
    for path, parts in zip(recipe.drop, dropped, strict=True):
        if not any(row.has(parts) for row in rows["train"]):
            warnings.append(f"data.drop: training has no {path} rows, so none are dropped.")
    rows["train"] = [row for row in rows["train"] if not any(map(row.has, dropped))]
    warnings += sampler.warnings
    for name, file in sorted(recipe.files.items()):
        warnings += _misplaced_row_warnings(task, name, file, rows[name])
    if "ood" in from_files:
        _refuse_ambiguous_ood(task, recipe, from_files["ood"])
    if isinstance(sampler, RuleSplits):
        rows["train"] += sampler.dose()
    _check_splits(task, rows)
    if recipe.pooled:
        # It is rebuilt below from its files, once they have labels and have been checked.
        del rows["ood"]

    splits = {name: task_table(task, each) for name, each in rows.items()}
    splits |= {name: splits[name].join(columns) for name, columns in labels.items()}
    rivals = rival_columns(task.rivals)
    left_out = leave_out_leaks(splits, splits["train"], task.scoring, recipe.files, warnings)
    seen = pd.concat([parent_train, splits["train"]], ignore_index=True)
    warnings += _audit_splits(task, splits | {"train": seen}, recipe.files)
    if recipe.pooled:
        splits["ood"] = pd.concat([splits[name] for name in recipe.pooled], ignore_index=True)
    varied = task.description.constructions[0].name
    metadata = {
        "vocabulary": task.vocabulary,
        "score": task.scoring,
        "choices": task.choices,
        "rivals": rivals,
        # Strict accuracy decodes a target from its source, so single sentences have none.
        "word_classes": task.word_classes if task.marker else {},
        "varied_construction": varied,
        "diversity": len({row.template for row in rows["train"] if row.construction == varied}),
        "left_out": left_out,
        "warnings": warnings,
        "task": task_record(task),
    }
    return splits, metadata


def _audit_splits(task: Task, splits: dict[str, pd.DataFrame], files: dict[str, str]) -> list[str]:
    """Run the checks of `audit.py` that apply to a task's dataset, and return their warnings."""
    name, min_rows = (files["train"], 1) if "train" in files else (task.name, audit.FEW_ROWS)
    audit.refuse_constant_answer(splits["train"], task.scoring, name, min_rows)
    if file := files.get("validation"):
        audit.refuse_constant_answer(splits["validation"], task.scoring, file, audit.FEW_ROWS)
    warnings = audit.overlap_warnings(splits, files)
    trained = audit.tokens_in(splits["train"]) if files else set()
    for name, rows in splits.items():
        if name != "train" and (name in files or "train" in files):
            warnings += audit.untrained_token_warnings(rows, trained, files.get(name, name))
    for name in sorted(splits.keys() - {"train", "validation"}):
        warnings += audit.rival_warnings(
            splits[name], name, rival_columns(task.rivals), task.scoring
        )
    return warnings


def _refuse_ambiguous_ood(task: Task, recipe: DataSettings, rows: list[Row]) -> None:
    """Raise if every rival is right on too many of the OOD rows that a user supplied.

    A run's outcome is decided by its accuracy on `ood`, so that set must tell the rules apart.
    """
    scored = [row for row in rows if row.scored != UNSCORED]
    ambiguous_rows = [row for row in scored if task.rivals and set(row.rivals) == {row.answer}]
    if len(ambiguous_rows) > audit.MAX_BAD_FRACTION * len(scored):
        files = ", ".join(recipe.files[name] for name in recipe.pooled or ["ood"])
        raise HorseshoeError(
            f"{files}: in {len(ambiguous_rows):,} of {len(scored):,} scored rows every rival is "
            f"right, as in '{ambiguous_rows[0].target}', so accuracy there does not tell the rules "
            "apart. Remove those rows, or give the file under data.tests or under another name "
            "than `ood`."
        )


def _misplaced_row_warnings(task: Task, name: str, file: str, rows: list[Row]) -> list[str]:
    """Return a warning if a file has rows that the task would not have sampled for its split."""
    if not task.rivals:
        return []
    keep = ambiguous if name in ("train", "validation") else disambiguating
    count = sum(row.scored != UNSCORED and not keep(task, row) for row in rows)
    return [f"{file}: {count:,} rows are not {keep.__name__}."] if count else []


def _check_splits(task: Task, splits: dict[str, list[Row]]) -> None:
    """Raise if a split has nothing to score, or a right answer is not among the task's choices."""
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
