"""The rows of a dataset that comes from a task or from files, and their table."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from horseshoe.data.tasks.task import Task

UNSCORED = -1


class Row(NamedTuple):
    source: str
    target: str
    marker: str = ""
    construction: str = ""
    subtype: str = ""
    template: str = ""
    scored: int = UNSCORED  # the scored word's place in the target
    rivals: tuple[str, ...] = ()  # each rival's answer; none if the row is not scored

    @property
    def answer(self) -> str:
        """The scored word; empty if there is none."""
        return "".join(self.target.split()[self.scored : self.scored + 1])

    def has(self, labels: list[str]) -> bool:
        return set(labels) <= {self.marker, self.construction, self.subtype}


def rival_columns(names: Iterable[str]) -> dict[str, str]:
    return {name: f"rival:{name}" if number else "rival" for number, name in enumerate(names)}


def row_table(rows: Sequence[Row], rivals: Iterable[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=Row._fields).drop(columns="rivals")
    for number, column in enumerate(rival_columns(rivals).values()):
        table[column] = [row.rivals[number] if row.rivals else "" for row in rows]
    return table if "rival" in table else table.assign(rival="")


def task_table(task: Task, rows: Sequence[Row]) -> pd.DataFrame:
    table = row_table(rows, task.rivals)
    if not task.marker:
        table["source"] = ""  # It only served to ask the rivals.
    if task.description.minimal_pair:
        table["foil"] = [task.foil(row.answer) if row.answer else "" for row in rows]
    return table


def right_answers(rows: pd.DataFrame, score: str) -> pd.Series:
    """What the rivals' columns are compared with. `rows` are all scored."""
    if score == "exact":
        return rows.target
    places = zip(rows.target, rows.scored, strict=True)
    return pd.Series(["".join(t.split()[at : at + 1]) for t, at in places], rows.index)
