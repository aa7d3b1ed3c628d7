"""Further test sets: a user's file as rows of a stored dataset, of which it is no part."""

from pathlib import Path
from typing import Any

import pandas as pd

from horseshoe.data import audit
from horseshoe.data.audit import listing
from horseshoe.data.files.columns import (
    file_table,
    has_foils,
    is_foil,
    label_columns,
    overruled_columns,
    rival_names,
)
from horseshoe.data.files.dataset import check_scored, read_rows
from horseshoe.data.leaks import without_leaks
from horseshoe.data.pairs.dataset import label_records, pair_table, unbalanced
from horseshoe.data.rows import UNSCORED, Row, right_answers, task_table
from horseshoe.data.store import read_description, read_grammar, read_split, recorded_task
from horseshoe.data.tasks.labelling import Labeller, read_task_file, with_rivals
from horseshoe.data.tasks.task import Task, load_task
from horseshoe.errors import HorseshoeError
from horseshoe.readers.pairs import FileRow, read_pairs


def read_test(dataset: Path, path: Path | str) -> tuple[pd.DataFrame, list[str]]:
    """The file's rows with the dataset's columns, in the file's order, and any warnings.

    Rows that training has are left out, and so are rows with a word that training lacks.
    """
    path, metadata, train = Path(path), read_description(dataset), read_split(dataset, "train")
    score, warnings = metadata["score"], list[str]()
    trained = audit.words_in(train).union(metadata.get("parent_words", []))
    if "grammar" in metadata:
        found = _readable(path, read_pairs(path), trained, warnings)
        rows = pair_table(label_records(path, found, read_grammar(dataset), score, warnings))
        rows = without_leaks(rows.assign(scored=0), train, score, str(path), warnings)
        return rows, warnings + (unbalanced(rows, path) if score == "label" else [])

    task, tokens = _task(dataset, metadata), metadata["recipe"].get("tokens", "words")
    found = read_task_file(task, path) if task else read_rows(path, score, tokens)
    found = _readable(path, found, trained, warnings)
    if unknown := sorted(rival_names(found).keys() - metadata["rivals"].keys()):
        warnings.append(f"{path}: the dataset has no such rivals: {listing(unknown)}.")
    if task:
        rows = _task_rows(task, path, found, train, warnings)
    else:
        rivals = list(metadata["rivals"])
        rows = file_table(path, found, score, rivals, metadata["marker"], metadata["markers"])
    warnings += check_scored(path, rows, score, task.marker if task else metadata["marker"])
    _refuse_impossible_answers(path, found, rows, metadata)
    rows = rows.join(label_columns(path, found, warnings))
    rows = without_leaks(rows, train, score, str(path), warnings)
    return rows, warnings + audit.audit_rivals(rows, str(path), metadata["rivals"], score)


def _task(dataset: Path, metadata: dict[str, Any]) -> Task | None:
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


def _readable(
    path: Path, rows: list[FileRow], trained: set[str], warnings: list[str]
) -> list[FileRow]:
    """The rows all of whose words occur in training. A model knows nothing of any other word, even
    one that a held-out file has put in its vocabulary."""
    kept, lines, lacking = [], [], dict[str, None]()
    for row in rows:
        foils = " ".join(text for name, text in row.columns.items() if is_foil(name))
        if words := [w for w in (*row.source, *row.target, *foils.split()) if w not in trained]:
            lines.append(row.line)
            lacking |= dict.fromkeys(words)
        else:
            kept.append(row)
    if not kept:
        word = next(iter(lacking))
        raise HorseshoeError(
            f"{path}:{lines[0]}: every row has a word that training lacks, such as '{word}', so "
            f"none can be scored. {audit.nearest(word, trained)} Use the words of training."
        )
    if lines:
        warnings.append(
            f"{path}: {len(lines):,} of {len(rows):,} rows are left out (lines {listing(lines)}), "
            f"since they have words that training lacks: {listing(lacking)}."
        )
    return kept


def _refuse_impossible_answers(
    path: Path, found: list[FileRow], rows: pd.DataFrame, metadata: dict[str, Any]
) -> None:
    """Refuses a right answer, or one that the file gives a rival, which is not among the words that
    compete. No model could ever give it."""
    stated = {
        name: metadata["rivals"][name] for name in rival_names(found) if name in metadata["rivals"]
    }
    lines = [row.line for row in found]
    known = set(metadata["choices"] or [*metadata["vocabulary"], *metadata.get("parent_words", [])])
    audit.refuse_unknown_answers(rows, audit.rival_cells(stated), known, path, lines)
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
    task: Task, path: Path, found: list[FileRow], train: pd.DataFrame, warnings: list[str]
) -> pd.DataFrame:
    """The grammar labels the rows that it accepts. A test may also hold new constructions, which
    are taken as the file gives them."""
    labeller = Labeller(task)
    labelled = [labeller.label(each.source, each.target) for each in found]
    if has_foils(found):
        return _own_pairs(task, path, found, labelled, _markers(task, train))
    outside = [each for each, row in zip(found, labelled, strict=True) if row is None]
    new = iter(_outside_grammar(task, path, outside, train) if outside else [])
    inside = [each for each, row in zip(found, labelled, strict=True) if row]
    warnings += overruled_columns(path, inside, list(filter(None, labelled)), task)
    if outside:
        warnings.append(
            f"{path}: the grammar '{task.grammar.name}' rejects {len(outside):,} rows (lines "
            f"{listing(each.line for each in outside)}). They are scored as the file gives them."
        )
    return task_table(task, [row or next(new) for row in labelled])


def _markers(task: Task, train: pd.DataFrame) -> list[str]:
    return sorted({*train.marker, task.marker} - {""})


def _own_pairs(
    task: Task, path: Path, found: list[FileRow], labelled: list[Row | None], markers: list[str]
) -> pd.DataFrame:
    """The file's foils say what is scored. The grammar labels the pairs that are also its own."""
    if not task.description.minimal_pair:
        raise HorseshoeError(
            f"{path}: has foils, but the task '{task.name}' is not scored by minimal pairs, and "
            "would ignore them. Remove the column."
        )
    own = file_table(path, found, "minimal-pair", list(task.rivals), task.marker, markers)
    same = {
        number: row
        for number, row in enumerate(labelled)
        if row and row.answer and row.scored == own.scored[number]
        if task.foil(row.answer) == own.foil[number]
    }
    theirs = [task_table(task, list(same.values())).set_axis(list(same))] if same else []
    return pd.concat([own.drop(list(same)), *theirs]).sort_index()


def _outside_grammar(
    task: Task, path: Path, found: list[FileRow], train: pd.DataFrame
) -> list[Row]:
    markers = _markers(task, train)
    table = file_table(path, found, "first-word", list(task.rivals), task.marker, markers)
    rivals = table.filter(regex="^rival").to_numpy().tolist()
    at_first_word = bool(task.marker) and train.scored.max() == 0
    rows = []
    for each, scored, marker, stated in zip(found, table.scored, table.marker, rivals, strict=True):
        where = f"{path}:{each.line}: the grammar '{task.grammar.name}' rejects this row"
        if markers and marker not in markers:
            raise HorseshoeError(f"{where}. End its source with a marker: {listing(markers)}.")
        has_place = any(k.strip().lower() == "scored" and v for k, v in each.columns.items())
        if scored != UNSCORED and not at_first_word and not has_place:
            raise HorseshoeError(
                f"{where}, so its scored word is unknown. Fix the row, or give that word's place "
                "in the target, from 0, in a column `scored`."
            )
        row = Row(" ".join(each.source), " ".join(each.target), marker, scored=scored)
        parsed = with_rivals(task, row).rivals  # none if the row is not scored
        answers = tuple(cell or word for cell, word in zip(stated, parsed, strict=False))
        rows.append(row._replace(rivals=answers))
    return rows
