"""Reading an extra test file (`data.tests`) into the schema of a stored dataset.

A test file is not part of the dataset, so adding one retrains nothing. It is read again whenever it
is scored, and checked against the stored training rows and vocabulary.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from horseshoe.data import audit
from horseshoe.data.audit import listing
from horseshoe.data.files.columns import (
    check_against_task,
    file_table,
    has_foils,
    is_foil,
    label_columns,
    rival_names,
)
from horseshoe.data.files.dataset import check_scored, read_rows
from horseshoe.data.leaks import without_leaks
from horseshoe.data.pairs.dataset import imbalance_warnings, label_records, pair_table
from horseshoe.data.rows import UNSCORED, Row, right_answers, task_table
from horseshoe.data.store import read_description, read_grammar, read_split, recorded_task
from horseshoe.data.tasks.labelling import Labeller, read_task_file, with_rivals
from horseshoe.data.tasks.task import Task, load_task
from horseshoe.errors import HorseshoeError
from horseshoe.readers.pairs import FileRow, read_pairs


def read_test(dataset: Path, path: Path | str) -> tuple[pd.DataFrame, list[str]]:
    """Return the file's rows in their own order and with the dataset's columns, and any warnings.

    Rows that occur in training are left out, and so are rows with a token that training lacks.
    """
    path, metadata, train = Path(path), read_description(dataset), read_split(dataset, "train")
    score, warnings = metadata["score"], list[str]()
    trained = audit.tokens_in(train).union(metadata.get("parent_words", []))
    if "grammar" in metadata:
        file_rows = _without_untrained_tokens(path, read_pairs(path), trained, warnings)
        rows = pair_table(label_records(path, file_rows, read_grammar(dataset), score, warnings))
        rows = without_leaks(rows.assign(scored=0), train, score, str(path), warnings)
        return rows, warnings + (imbalance_warnings(rows, path) if score == "label" else [])

    task, tokens = _dataset_task(dataset, metadata), metadata["recipe"].get("tokens", "words")
    file_rows = read_task_file(task, path) if task else read_rows(path, score, tokens)
    file_rows = _without_untrained_tokens(path, file_rows, trained, warnings)
    if unknown := sorted(rival_names(file_rows).keys() - metadata["rivals"].keys()):
        warnings.append(f"{path}: the dataset has no such rivals: {listing(unknown)}.")
    if task:
        rows = _task_rows(task, path, file_rows, train, warnings)
    else:
        rivals = list(metadata["rivals"])
        rows = file_table(path, file_rows, score, rivals, metadata["marker"], metadata["markers"])
    warnings += check_scored(path, rows, score, task.marker if task else metadata["marker"])
    _refuse_impossible_answers(path, file_rows, rows, metadata)
    rows = rows.join(label_columns(path, file_rows, warnings))
    rows = without_leaks(rows, train, score, str(path), warnings)
    return rows, warnings + audit.rival_warnings(rows, str(path), metadata["rivals"], score)


def _dataset_task(dataset: Path, metadata: dict[str, Any]) -> Task | None:
    """Return the task that the dataset was built from, or None if it was built from files alone."""
    if "task" in metadata:
        return recorded_task(metadata["task"])
    if metadata["recipe"]["task"] is None:
        return None
    task = load_task(metadata["recipe"]["task"])
    if task.vocabulary != metadata["vocabulary"]:
        raise HorseshoeError(
            f"{task.name}: has changed since {dataset} was built, so it cannot label a test file. "
            "Restore it, or delete that folder and run again."
        )
    return task


def _without_untrained_tokens(
    path: Path, rows: list[FileRow], trained: set[str], warnings: list[str]
) -> list[FileRow]:
    """Return the rows whose tokens all occur in training, and warn of the others.

    A model has learned nothing about any other token, even one that is in its vocabulary because a
    held-out file has it.
    """
    kept, lines, untrained = [], [], dict[str, None]()
    for row in rows:
        foils = " ".join(text for name, text in row.columns.items() if is_foil(name))
        if words := [w for w in (*row.source, *row.target, *foils.split()) if w not in trained]:
            lines.append(row.line)
            untrained |= dict.fromkeys(words)
        else:
            kept.append(row)
    if not kept:
        word = next(iter(untrained))
        raise HorseshoeError(
            f"{path}:{lines[0]}: every row has a word that training lacks, such as '{word}', so "
            f"none can be scored. {audit.nearest_word_hint(word, trained)} Use the words of "
            "training."
        )
    if lines:
        warnings.append(
            f"{path}: {len(lines):,} of {len(rows):,} rows are left out (lines {listing(lines)}), "
            f"since they have words that training lacks: {listing(untrained)}."
        )
    return kept


def _refuse_impossible_answers(
    path: Path, file_rows: list[FileRow], rows: pd.DataFrame, metadata: dict[str, Any]
) -> None:
    """Raise if a right answer or a rival's answer is a token that no model could answer with."""
    stated = {
        name: metadata["rivals"][name]
        for name in rival_names(file_rows)
        if name in metadata["rivals"]
    }
    lines = [row.line for row in file_rows]
    known = set(metadata["choices"] or [*metadata["vocabulary"], *metadata.get("parent_words", [])])
    audit.refuse_unknown_answers(rows, audit.describe_rival_columns(stated), known, path, lines)
    if not metadata["choices"]:
        return
    for number, answer in right_answers(rows[rows.scored >= 0], metadata["score"]).items():
        if answer not in known:
            raise HorseshoeError(
                f"{path}:{lines[number]}: the scored word is '{answer}', but the task chooses "
                f"among {listing(metadata['choices'])}. Give its position in a column `scored`, "
                "or remove the row."
            )


def _task_rows(
    task: Task, path: Path, file_rows: list[FileRow], train: pd.DataFrame, warnings: list[str]
) -> pd.DataFrame:
    """Return a test file's rows as a frame, for a dataset that has a task.

    The grammar labels the rows that it accepts. A test file may also hold new constructions, and
    those rows are scored as the file's own columns say.
    """
    labeller = Labeller(task)
    labelled = [labeller.label(each.source, each.target) for each in file_rows]
    if has_foils(file_rows):
        return _rows_with_own_foils(task, path, file_rows, labelled, _markers(task, train))
    outside = [each for each, row in zip(file_rows, labelled, strict=True) if row is None]
    new = iter(_unparsed_rows(task, path, outside, train) if outside else [])
    inside = [each for each, row in zip(file_rows, labelled, strict=True) if row]
    warnings += check_against_task(path, inside, list(filter(None, labelled)), task)
    if outside:
        warnings.append(
            f"{path}: the grammar '{task.grammar.name}' rejects {len(outside):,} rows (lines "
            f"{listing(each.line for each in outside)}). They are scored as the file gives them."
        )
    return task_table(task, [row or next(new) for row in labelled])


def _markers(task: Task, train: pd.DataFrame) -> list[str]:
    return sorted({*train.marker, task.marker} - {""})


def _rows_with_own_foils(
    task: Task, path: Path, file_rows: list[FileRow], labelled: list[Row | None], markers: list[str]
) -> pd.DataFrame:
    """Return the rows of a test file that has foils, which then decide what is scored.

    A row gets the grammar's labels too if the task would have scored it in the same way.
    """
    if not task.description.minimal_pair:
        raise HorseshoeError(
            f"{path}: has foils, but the task '{task.name}' is not scored by minimal pairs, and "
            "would ignore them. Remove the column."
        )
    from_file = file_table(path, file_rows, "minimal-pair", list(task.rivals), task.marker, markers)
    same = {
        number: row
        for number, row in enumerate(labelled)
        if row and row.answer and row.scored == from_file.scored[number]
        if task.foil(row.answer) == from_file.foil[number]
    }
    from_grammar = [task_table(task, list(same.values())).set_axis(list(same))] if same else []
    return pd.concat([from_file.drop(list(same)), *from_grammar]).sort_index()


def _unparsed_rows(
    task: Task, path: Path, file_rows: list[FileRow], train: pd.DataFrame
) -> list[Row]:
    """Return the rows that the grammar rejects, labelled by the file and by the rivals."""
    markers = _markers(task, train)
    table = file_table(path, file_rows, "first-word", list(task.rivals), task.marker, markers)
    rivals = table.filter(regex="^rival").to_numpy().tolist()
    at_first_word = bool(task.marker) and train.scored.max() == 0
    rows = []
    for each, scored, marker, stated in zip(
        file_rows, table.scored, table.marker, rivals, strict=True
    ):
        prefix = f"{path}:{each.line}: the grammar '{task.grammar.name}' rejects this row"
        if markers and marker not in markers:
            raise HorseshoeError(f"{prefix}. End its source with a marker: {listing(markers)}.")
        has_position = any(k.strip().lower() == "scored" and v for k, v in each.columns.items())
        if scored != UNSCORED and not at_first_word and not has_position:
            raise HorseshoeError(
                f"{prefix}, so its scored word is unknown. Fix the row, or give that word's "
                "position in the target, from 0, in a column `scored`."
            )
        row = Row(" ".join(each.source), " ".join(each.target), marker, scored=scored)
        parsed = with_rivals(task, row).rivals  # none if the row is not scored
        answers = tuple(cell or word for cell, word in zip(stated, parsed, strict=False))
        rows.append(row._replace(rivals=answers))
    return rows
