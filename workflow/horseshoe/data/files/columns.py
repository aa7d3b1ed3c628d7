"""What the further columns of a user's file mean: rivals' answers, a foil, a place, or labels."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from horseshoe.data.rows import SPACE, UNSCORED, Row, row_table, split_characters
from horseshoe.data.tasks.task import Task
from horseshoe.errors import HorseshoeError
from horseshoe.grammar.rules import MAX_LENGTH
from horseshoe.readers.pairs import FileRow

MAX_LABEL_VALUES = 50  # each gets curves of its own
ROW_LABELS = ("marker", "construction", "subtype", "template")  # columns that every row has
FOIL = ("foil", "bad")
_RIVAL = re.compile(r"rival(?:[\s:._-]+(\w[\w-]*))?", re.IGNORECASE)


def rival_names(rows: Sequence[FileRow]) -> dict[str, str]:
    """Each rival's name and its column: `rival_last` gives `last`, and `rival` gives `linear`."""
    matches = {column: _RIVAL.fullmatch(column.strip()) for column in _columns(rows)}
    return {match[1] or "linear": column for column, match in matches.items() if match}


def has_foils(rows: Sequence[FileRow]) -> bool:
    return any(map(is_foil, _columns(rows)))


def label_columns(path: Path, rows: Sequence[FileRow], warnings: list[str]) -> pd.DataFrame:
    """A column `label:NAME` for each further column that has no other meaning."""
    labels = {}
    for column in _columns(rows):
        name = column.strip()
        if name.lower() in (*ROW_LABELS, *FOIL, "scored") or _RIVAL.fullmatch(name):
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
    """The rows with a token for each character, in their foils and rivals' answers too."""
    answers = {*rival_names(rows).values(), *filter(is_foil, _columns(rows))}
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


def overruled_columns(
    path: Path, found: Sequence[FileRow], rows: Sequence[Row], task: Task
) -> list[str]:
    """For rows that a task's grammar has labelled: refuses a cell that would score a row otherwise,
    and warns of the columns that go unread."""
    rivals = {column: name for name, column in rival_names(found).items()}
    unread: dict[str, None] = {}
    for each, row in zip(found, rows, strict=True):
        answers = dict(zip(task.rivals, row.rivals, strict=False))
        for column, cell in each.columns.items():
            name, words = column.strip().lower(), cell.split()
            given = _answer(words, row.scored, "first-word") if row.scored != UNSCORED else ""
            if name == "scored":
                given, decided = cell.strip(), str(row.scored)
            elif name in FOIL and task.description.minimal_pair:
                decided = task.foil(row.answer) if row.answer else ""
            elif rivals.get(column) in task.rivals:
                decided = answers.get(rivals[column], "")
            else:
                relabels = name in ROW_LABELS and cell.strip() != getattr(row, name)
                if words and (relabels or name in FOIL or column in rivals):
                    unread[column] = None
                continue
            if given and given != decided:
                raise HorseshoeError(
                    f"{path}:{each.line}: {column} is '{given}', but the task '{task.name}' has "
                    f"'{decided}' for this row of its grammar. Empty the cell, or set `data.task: "
                    "null` to score the rows as the files give them."
                )
    if not unread:
        return []
    return [
        f"{path}: the task decides {', '.join(unread)} for the rows of its grammar, not the file."
    ]


def file_table(
    path: Path,
    found: Sequence[FileRow],
    score: str,
    rivals: Sequence[str],
    marker: str,
    markers: Sequence[str] = (),
) -> pd.DataFrame:
    """The rows as their file gives them. One that ends in another of the `markers` than the scored
    `marker` is not scored."""
    columns = rival_names(found)
    rows, foils = [], []
    for each in found:
        cells = {name.strip().lower(): text.strip() for name, text in each.columns.items()}
        labels = {name: cells.get(name, "") for name in ROW_LABELS}
        ending = "".join(each.source[-1:])
        if ending in markers:
            labels["marker"] = ending
        scored, foil = UNSCORED, ""
        if ending not in markers or ending == marker:
            scored, foil = _place(f"{path}:{each.line}", each, cells, score)
        answers = (each.columns.get(columns.get(name, ""), "").split() for name in rivals)
        given = () if scored == UNSCORED else tuple(_answer(a, scored, score) for a in answers)
        source, target = " ".join(each.source), " ".join(each.target)
        rows.append(Row(source, target, **labels, scored=scored, rivals=given))
        foils.append(foil)
    table = row_table(rows, rivals)
    return table.assign(foil=foils) if score == "minimal-pair" else table


def is_foil(column: str) -> bool:
    return column.strip().lower() in FOIL


def _columns(rows: Sequence[FileRow]) -> list[str]:
    return list(dict.fromkeys(column for row in rows for column in row.columns))


def _answer(words: list[str], scored: int, score: str) -> str:
    """A rival's cell holds its whole output, or only its word at the scored place."""
    if score == "exact" or len(words) == 1:
        return " ".join(words)
    return "".join(words[scored : scored + 1])


def _place(where: str, row: FileRow, cells: dict[str, str], score: str) -> tuple[int, str]:
    """The scored word's place, and its foil under `minimal-pair`."""
    stated = cells.get("scored", "")
    if stated == str(UNSCORED):
        return UNSCORED, ""
    if score == "exact":
        return 0, ""
    if not row.target:
        raise HorseshoeError(f"{where}: the target is empty, so it has no word to score.")
    if stated and not (stated.isdecimal() and int(stated) < len(row.target)):
        raise HorseshoeError(
            f"{where}: scored is '{stated}'. Give a place in the target, from 0 to "
            f"{len(row.target) - 1}, or -1 for a row that is not scored."
        )
    place = int(stated or 0)
    if score == "first-word":
        return place, ""
    foil = next((cells[name] for name in FOIL if name in cells), "").split()
    if not foil:
        return UNSCORED, ""
    if len(foil) == 1 and (stated or row.source):
        foil = [*row.target[:place], *foil, *row.target[place + 1 :]]
    differing = [at for at, word in enumerate(row.target) if foil[at : at + 1] != [word]]
    if len(foil) != len(row.target) or len(differing) != 1 or (stated and differing != [place]):
        raise HorseshoeError(
            f"{where}: the foil must differ from the target in one word. Give the whole target "
            "with that word changed, or the word alone with its place in a column `scored`."
        )
    return differing[0], foil[differing[0]]
