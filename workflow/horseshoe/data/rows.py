"""The rows of a dataset that comes from a task or from files.

Rows are `Row` tuples while a dataset is being built, and a pandas frame once it is finished. This
module converts the first to the second, and has the helpers that later stages use on the frames.
Text is always stored as tokens with spaces between them.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from horseshoe.data.tasks.task import Task

UNSCORED = -1  # the value of `scored` in a row that is only trained on

TASK_LABELS = ("construction", "subtype")  # the label columns that every such dataset has

SPACE = "␣"  # the token for a space, under `data.tokens: characters`


class Row(NamedTuple):
    """One example, such as "the yak does swim . quest" with the target "does the yak swim ?".

    `marker` is the last token of the source, which says what to do with it (here `quest`).
    `construction` and `subtype` name the kind of sentence, and `template` is its tree without
    words.
    """

    source: str
    target: str
    marker: str = ""
    construction: str = ""
    subtype: str = ""
    template: str = ""
    scored: int = UNSCORED  # the position in the target of the token that is scored
    rivals: tuple[str, ...] = ()  # each rival's answer; empty if the row is not scored

    @property
    def answer(self) -> str:
        """The scored token, or an empty string if the row is not scored."""
        return "".join(self.target.split()[self.scored : self.scored + 1])

    def has(self, labels: list[str]) -> bool:
        """Return whether each of `labels` is this row's marker, construction or subtype."""
        return set(labels) <= {self.marker, self.construction, self.subtype}


def rival_columns(names: Iterable[str]) -> dict[str, str]:
    """Return each rival's column: `rival` for the first, and `rival:NAME` for the others."""
    return {name: f"rival:{name}" if number else "rival" for number, name in enumerate(names)}


def row_table(rows: Sequence[Row], rivals: Iterable[str]) -> pd.DataFrame:
    """Return the rows as a frame, with a column for each rival's answers."""
    table = pd.DataFrame(rows, columns=Row._fields).drop(columns="rivals")
    for number, column in enumerate(rival_columns(rivals).values()):
        table[column] = [row.rivals[number] if row.rivals else "" for row in rows]
    return table if "rival" in table else table.assign(rival="")


def task_table(task: Task, rows: Sequence[Row]) -> pd.DataFrame:
    """Return a task's rows as a frame, with a `foil` column if it is scored by minimal pairs."""
    table = row_table(rows, task.rivals)
    if not task.marker:
        # The model sees the target alone. The source was only needed to get the rivals' answers.
        table["source"] = ""
    if task.description.minimal_pair:
        table["foil"] = [task.foil(row.answer) if row.answer else "" for row in rows]
    return table


def right_answers(rows: pd.DataFrame, score: str) -> pd.Series:
    """Return each row's scored token, or its whole target if `score` is `exact`.

    The rivals' columns are compared with this. Every row of `rows` must be scored.
    """
    if score == "exact":
        return rows.target
    pairs = zip(rows.target, rows.scored, strict=True)
    return pd.Series(
        ["".join(t.split()[position : position + 1]) for t, position in pairs], rows.index
    )


def dose_rows(train: pd.DataFrame, metadata: dict[str, Any]) -> pd.DataFrame:
    """Return the disambiguating training rows: those on which some rival's answer is wrong."""
    scored = train[train.scored >= 0]
    rivals = scored[list(metadata["rivals"].values())]
    return scored[rivals.ne(right_answers(scored, metadata["score"]), axis=0).any(axis=1)]


def ood_parts(
    rows: pd.DataFrame, name: str = "ood", splits: Collection[str] = ()
) -> dict[str, np.ndarray]:
    """Return boolean masks for a held-out set and for its subsets, by name.

    There is a subset for each value of each label column, such as `ood-center-embedded`, and each
    gets its own curve and table row. A subset is skipped if it has the same rows as an earlier one,
    or the same name as one of `splits`.
    """
    labels = [c for c in rows.columns if c in TASK_LABELS or c.startswith("label:")]
    parts = {name: np.ones(len(rows), bool)}
    for column in labels:
        prefix = name if column in TASK_LABELS else f"{name}-{column.removeprefix('label:')}"
        for value in sorted(set(rows[column]) - {""}):
            mask = (rows[column] == value).to_numpy()
            repeats = any(np.array_equal(mask, other) for other in parts.values())
            if not repeats and f"{prefix}-{value}" not in splits:
                parts.setdefault(f"{prefix}-{value}", mask)
    return parts


def split_characters(text: str) -> tuple[str, ...]:
    """Return `text` as one token for each character.

    Whitespace is stripped from both ends, and any other run of it becomes the one token `SPACE`.
    """
    return tuple(SPACE.join(normalize("NFC", text).split()))


def join_characters(tokens: str) -> str:
    """Undo `split_characters`, given its tokens as they are stored, with spaces between them."""
    return tokens.replace(" ", "").replace(SPACE, " ")
