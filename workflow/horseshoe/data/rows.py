"""The rows of a dataset that comes from a task or from files, and their table."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from horseshoe.data.tasks.task import Task

UNSCORED = -1


TASK_LABELS = ("construction", "subtype")


SPACE = "␣"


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


def dose_rows(train: pd.DataFrame, metadata: dict[str, Any]) -> pd.DataFrame:
    """The training rows on which some rival gives another answer."""
    scored = train[train.scored >= 0]
    rivals = scored[list(metadata["rivals"].values())]
    return scored[rivals.ne(right_answers(scored, metadata["score"]), axis=0).any(axis=1)]


def ood_parts(
    rows: pd.DataFrame, name: str = "ood", splits: Collection[str] = ()
) -> dict[str, np.ndarray]:
    """Masks for the set `name` and for each value of each label, but for any that repeats an
    earlier one, or would take the name of one of the dataset's `splits`."""
    labels = [c for c in rows.columns if c in TASK_LABELS or c.startswith("label:")]
    parts = {name: np.ones(len(rows), bool)}
    for column in labels:
        prefix = name if column in TASK_LABELS else f"{name}-{column.removeprefix('label:')}"
        for value in sorted(set(rows[column]) - {""}):
            among = (rows[column] == value).to_numpy()
            repeats = any(np.array_equal(among, other) for other in parts.values())
            if not repeats and f"{prefix}-{value}" not in splits:
                parts.setdefault(f"{prefix}-{value}", among)
    return parts


def split_characters(text: str) -> tuple[str, ...]:
    """A run of white space is one token, and none stands at either end."""
    return tuple(SPACE.join(normalize("NFC", text).split()))


def join_characters(tokens: str) -> str:
    """The text that these stored tokens spell."""
    return tokens.replace(" ", "").replace(SPACE, " ")
