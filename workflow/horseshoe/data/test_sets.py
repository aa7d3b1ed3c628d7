"""Further test sets: a user's file as rows of a stored dataset, of which it is no part."""

from pathlib import Path
from typing import Any

import pandas as pd

from horseshoe.data.audit import audit_rivals, inputs, listing, untrained_words, words_in
from horseshoe.data.columns import (
    file_table,
    has_foils,
    label_columns,
    overruled_columns,
    rival_names,
)
from horseshoe.data.file_dataset import check_scored, read_rows
from horseshoe.data.labelling import Labeller, read_task_file, with_rivals
from horseshoe.data.pair_dataset import pair_table, read_records
from horseshoe.data.pair_files import FileRow, read_pairs
from horseshoe.data.rows import UNSCORED, Row, right_answers, task_table
from horseshoe.data.store import read_description, read_grammar, read_split, recorded_task
from horseshoe.data.task import Task, load_task
from horseshoe.errors import HorseshoeError, suggest


def read_test(dataset: Path, path: Path | str) -> tuple[pd.DataFrame, list[str]]:
    """The file's rows with the dataset's columns, in the file's order, and any warnings."""
    path, facts, train = Path(path), read_description(dataset), read_split(dataset, "train")
    score, warnings = facts["score"], list[str]()
    if "grammar" in facts:
        _check_words(path, read_pairs(path), facts["vocabulary"])
        records = read_records(path, read_grammar(dataset), score == "label", warnings)
        rows = pair_table(records).assign(scored=0)
    else:
        task = _task(dataset, facts)
        found = read_task_file(task, path) if task else read_rows(path, score)
        _check_words(path, found, facts["vocabulary"])
        if unknown := sorted(rival_names(found).keys() - facts["rivals"].keys()):
            warnings.append(f"{path}: the dataset has no such rivals: {listing(unknown)}.")
        if task:
            rows = _task_rows(task, path, found, train, warnings)
        else:
            rivals = list(facts["rivals"])
            rows = file_table(path, found, score, rivals, facts["marker"], facts["markers"])
        warnings += check_scored(path, rows, score, task.marker if task else facts["marker"])
        if foils := sorted(set(rows.get("foil", [])) - {"", *facts["vocabulary"]}):
            raise HorseshoeError(
                f"{path}: has foils outside the dataset's vocabulary: {listing(foils)}. Mend or "
                "remove their rows."
            )
        rows = rows.join(label_columns(path, found, warnings))
        warnings += audit_rivals(rows, str(path), facts["rivals"], score)
        if facts["recipe"].get("disambiguating"):
            rows = _without_dose(path, rows, train, facts, warnings)
    if shared := int(inputs(rows).isin(inputs(train)).sum()):
        warnings.append(f"{path}: {shared:,} rows are also in training.")
    return rows, warnings + untrained_words(rows, words_in(train), str(path))


def _task(dataset: Path, facts: dict[str, Any]) -> Task | None:
    if "task" in facts:
        return recorded_task(facts["task"])
    if facts["recipe"]["task"] is None:
        return None
    task = load_task(facts["recipe"]["task"], edition=1)  # Format 1 stores only the task's name.
    if task.vocabulary != facts["vocabulary"]:
        raise HorseshoeError(
            f"{task.name}: has changed since {dataset} was built, so it cannot label a test file. "
            "Restore it, or delete that folder and run again."
        )
    return task


def _check_words(path: Path, rows: list[FileRow], vocabulary: list[str]) -> None:
    known = set(vocabulary)
    unknown = {row.line: [w for w in (*row.source, *row.target) if w not in known] for row in rows}
    if lines := [line for line, words in unknown.items() if words]:
        words = list(dict.fromkeys(word for line in lines for word in unknown[line]))
        nearest = suggest(words[0], known)
        raise HorseshoeError(
            f"{path}:{lines[0]}: has words outside the dataset's vocabulary, which its models "
            f"cannot read: {listing(words)} (lines {listing(lines)}). "
            + (f"{nearest} " if nearest.startswith("Did you mean") else "")
            + "Mend or remove those rows."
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
    if len(outside) < len(found):
        warnings += overruled_columns(path, found)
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
                f"{where}, so its scored word is unknown. Mend the row, or give that word's place "
                "in the target, from 0, in a column `scored`."
            )
        row = Row(" ".join(each.source), " ".join(each.target), marker, scored=scored)
        parsed = with_rivals(task, row).rivals  # none if the row is not scored
        answers = tuple(cell or word for cell, word in zip(stated, parsed, strict=False))
        rows.append(row._replace(rivals=answers))
    return rows


def dose_rows(train: pd.DataFrame, facts: dict[str, Any]) -> pd.DataFrame:
    """The training rows on which some rival gives another answer."""
    scored = train[train.scored >= 0]
    rivals = scored[list(facts["rivals"].values())]
    return scored[rivals.ne(right_answers(scored, facts["score"]), axis=0).any(axis=1)]


def _without_dose(
    path: Path, rows: pd.DataFrame, train: pd.DataFrame, facts: dict[str, Any], warnings: list[str]
) -> pd.DataFrame:
    """A test file has no say in the training rows, so it gives way to the disambiguating ones."""
    trained = inputs(rows).isin(inputs(dose_rows(train, facts)))
    if trained.any():
        warnings.append(
            f"{path}: {trained.sum():,} rows are left out, since they are among the disambiguating "
            "training rows."
        )
    if not (rows.scored[~trained] >= 0).any():
        raise HorseshoeError(f"{path}: has only rows that were trained on. Add others.")
    return rows[~trained].reset_index(drop=True)
