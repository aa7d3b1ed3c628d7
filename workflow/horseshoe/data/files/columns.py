"""Interpreting the columns of a user's file, other than its source and target.

rival, rival_NAME   a rival rule's answer
foil, bad           the wrong sentence or token of a minimal pair
scored              the position in the target of the scored token
any other           a label, by whose values the results are broken down
"""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from horseshoe.data.rows import SPACE, UNSCORED, Row, row_table, split_characters
from horseshoe.data.tasks.task import Task
from horseshoe.errors import HorseshoeError
from horseshoe.grammar.rules import MAX_LENGTH
from horseshoe.readers.pairs import FileRow

MAX_LABEL_VALUES = 50  # limited because each value gets its own curves
ROW_LABELS = ("marker", "construction", "subtype", "template")  # columns that every row has
FOIL_COLUMNS = ("foil", "bad")
_RIVAL = re.compile(r"rival(?:[\s:._-]+(\w[\w-]*))?", re.IGNORECASE)


def rival_names(rows: Sequence[FileRow]) -> dict[str, str]:
    """Return {rival's name: column}. `rival_last` is named `last`, and `rival` is `linear`."""
    matches = {column: _RIVAL.fullmatch(column.strip()) for column in _column_names(rows)}
    return {match[1] or "linear": column for column, match in matches.items() if match}


def has_foils(rows: Sequence[FileRow]) -> bool:
    return any(map(is_foil, _column_names(rows)))


def label_columns(path: Path, rows: Sequence[FileRow], warnings: list[str]) -> pd.DataFrame:
    """Return a frame with a column `label:NAME` for each column that has no special meaning.

    A column with too many distinct values is skipped, and noted in `warnings`.
    """
    labels = {}
    for column in _column_names(rows):
        name = column.strip()
        if name.lower() in (*ROW_LABELS, *FOIL_COLUMNS, "scored") or _RIVAL.fullmatch(name):
            continue
        values = [row.columns.get(column, "").strip() for row in rows]
        if len(set(values)) <= MAX_LABEL_VALUES:
            labels[f"label:{name.removeprefix('label:')}"] = values
        else:
            warnings.append(
                f"{path}: the column '{name}' is left out, since a label may have up to "
                f"{MAX_LABEL_VALUES} values. If it holds a rival's answers, call it 'rival_{name}'."
            )
    return pd.DataFrame(labels, index=range(len(rows)))


def as_characters(path: Path, rows: Sequence[FileRow]) -> list[FileRow]:
    """Return the rows with sources, targets, foils and rivals' answers split into characters."""
    answers = {*rival_names(rows).values(), *filter(is_foil, _column_names(rows))}
    split = []
    for row in rows:
        sides = [" ".join(row.source), " ".join(row.target)]
        if SPACE in "".join(sides):
            raise HorseshoeError(
                f"{path}:{row.line}: has '{SPACE}', which stands for a space under `data.tokens: "
                "characters`. Write a space, or another character."
            )
        source, target = map(split_characters, sides)
        if (length := max(len(source), len(target))) > MAX_LENGTH:
            raise HorseshoeError(
                f"{path}:{row.line}: a sentence has {length} characters. Cut it to {MAX_LENGTH}."
            )
        cells = {
            name: " ".join(split_characters(text)) if name in answers else text
            for name, text in row.columns.items()
        }
        split.append(row._replace(source=source, target=target, columns=cells))
    return split


def check_against_task(
    path: Path, file_rows: Sequence[FileRow], rows: Sequence[Row], task: Task
) -> list[str]:
    """Compare a file's columns with `rows`, which are its rows as the task's grammar labelled them.

    Raises if the file gives a different scored position, foil or rival's answer. Returns a warning
    if it has other columns that the task overrides.
    """
    rivals = {column: name for name, column in rival_names(file_rows).items()}
    ignored: dict[str, None] = {}
    for each, row in zip(file_rows, rows, strict=True):
        answers = dict(zip(task.rivals, row.rivals, strict=False))
        for column, cell in each.columns.items():
            name, words = column.strip().lower(), cell.split()
            given = _rival_answer(words, row.scored, "first-word") if row.scored != UNSCORED else ""
            if name == "scored":
                given, expected = cell.strip(), str(row.scored)
            elif name in FOIL_COLUMNS and task.description.minimal_pair:
                expected = task.foil(row.answer) if row.answer else ""
            elif rivals.get(column) in task.rivals:
                expected = answers.get(rivals[column], "")
            else:
                relabels = name in ROW_LABELS and cell.strip() != getattr(row, name)
                if words and (relabels or name in FOIL_COLUMNS or column in rivals):
                    ignored[column] = None
                continue
            if given and given != expected:
                raise HorseshoeError(
                    f"{path}:{each.line}: {column} is '{given}', but the task '{task.name}' has "
                    f"'{expected}' for this row of its grammar. Empty the cell, or set `data.task: "
                    "null` to score the rows as the files give them."
                )
    if not ignored:
        return []
    return [
        f"{path}: the task decides {', '.join(ignored)} for the rows of its grammar, not the file."
    ]


def file_table(
    path: Path,
    file_rows: Sequence[FileRow],
    score: str,
    rivals: Sequence[str],
    marker: str,
    markers: Sequence[str] = (),
) -> pd.DataFrame:
    """Return the rows as a frame, with labels and answers taken from the file's own columns.

    If the sources end in `markers`, only the rows that end in `marker` are scored.
    """
    columns = rival_names(file_rows)
    rows, foils = [], []
    for each in file_rows:
        cells = {name.strip().lower(): text.strip() for name, text in each.columns.items()}
        labels = {name: cells.get(name, "") for name in ROW_LABELS}
        ending = "".join(each.source[-1:])
        if ending in markers:
            labels["marker"] = ending
        scored, foil = UNSCORED, ""
        if ending not in markers or ending == marker:
            scored, foil = _scored_position(f"{path}:{each.line}", each, cells, score)
        answers = (each.columns.get(columns.get(name, ""), "").split() for name in rivals)
        given = (
            () if scored == UNSCORED else tuple(_rival_answer(a, scored, score) for a in answers)
        )
        source, target = " ".join(each.source), " ".join(each.target)
        rows.append(Row(source, target, **labels, scored=scored, rivals=given))
        foils.append(foil)
    table = row_table(rows, rivals)
    return table.assign(foil=foils) if score == "minimal-pair" else table


def is_foil(column: str) -> bool:
    return column.strip().lower() in FOIL_COLUMNS


def _column_names(rows: Sequence[FileRow]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row.columns))


def _rival_answer(words: list[str], scored: int, score: str) -> str:
    """Return a rival's answer from its cell, which holds a whole output or only one token."""
    if score == "exact" or len(words) == 1:
        return " ".join(words)
    return "".join(words[scored : scored + 1])


def _scored_position(
    location: str, row: FileRow, cells: dict[str, str], score: str
) -> tuple[int, str]:
    """Return the position of the row's scored token, and its foil if `score` is `minimal-pair`."""
    stated = cells.get("scored", "")
    if stated == str(UNSCORED):
        return UNSCORED, ""
    if score == "exact":
        return 0, ""
    if not row.target:
        raise HorseshoeError(f"{location}: the target is empty, so it has no word to score.")
    if stated and not (stated.isdecimal() and int(stated) < len(row.target)):
        raise HorseshoeError(
            f"{location}: scored is '{stated}'. Give a position in the target, from 0 to "
            f"{len(row.target) - 1}, or -1 for a row that is not scored."
        )
    position = int(stated or 0)
    if score == "first-word":
        return position, ""
    foil = next((cells[name] for name in FOIL_COLUMNS if name in cells), "").split()
    if not foil:
        return UNSCORED, ""
    if len(foil) == 1 and (stated or row.source):
        foil = [*row.target[:position], *foil, *row.target[position + 1 :]]
    differing = [
        index for index, word in enumerate(row.target) if foil[index : index + 1] != [word]
    ]
    if len(foil) != len(row.target) or len(differing) != 1 or (stated and differing != [position]):
        raise HorseshoeError(
            f"{location}: the foil must differ from the target in one word. Give the whole target "
            "with that word changed, or the word alone with its position in a column `scored`."
        )
    return differing[0], foil[differing[0]]
