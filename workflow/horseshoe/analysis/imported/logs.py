"""A log of evaluations as a table of text, from CSV, Parquet, JSON or TensorBoard's events."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pyarrow as pa

from horseshoe.analysis.imported.events import is_events, read_events
from horseshoe.data import tables
from horseshoe.errors import HorseshoeError
from horseshoe.files import decode, read_bytes

# Names for the step, best first. `_step` is last, since it often only counts calls to the logger.
STEP_NAMES = (
    *("global_step", "train/global_step", "trainer/global_step", "training_step", "train_step"),
    *("num_updates", "step", "steps", "iteration", "iterations", "iter", "update", "updates"),
    *("checkpoint", "epoch", "epochs", "_step"),
)


@dataclass
class Log:
    name: str
    kind: str  # what the file was taken to be
    columns: list[str]
    cells: pd.DataFrame  # text, by line and by the column's number
    delimiter: str | None = None
    notes: list[str] = field(default_factory=list)  # what was assumed in reading it

    def fault(self, line: int, message: str) -> HorseshoeError:
        return HorseshoeError(f"{self.name}:{line}: {message}")

    def find(self, names: Iterable[str]) -> list[int]:
        """The columns that go by any of `names`, in the order of `names`."""
        known = [_known_name(column) for column in self.columns]
        return [at for name in names for at, column in enumerate(known) if column == name]


def _known_name(column: str) -> str:
    return column if column == "_step" else tables.plain_name(column)


def read_log(path: Path, step_column: str | None) -> Log:
    name = str(path)
    if is_events(path):
        scalars, notes = read_events(path)
        log = _from_frame(name, "TensorBoard's events", scalars)
        log.notes += notes
    elif tables.is_parquet(raw := read_bytes(path), name):
        log = _from_parquet(tables.read_parquet(raw, name), name)
    else:
        text = decode(raw, name)
        del raw  # the file may be large
        if tables.is_json(text, name):
            return _from_json(text, name)
        header = _find_header(text, name, step_column)
        body = tables.table_body(text, header, name)
        del text
        cells = tables.read_delimited(body, header, name)
        log = Log(name, header.describe(), header.names, cells, header.delimiter)
    return log


def _from_frame(name: str, kind: str, frame: pd.DataFrame) -> Log:
    cells = frame.astype(tables.TEXT).fillna("")
    return Log(name, kind, list(frame.columns), cells.set_axis(range(frame.shape[1]), axis=1))


def _from_parquet(table: pa.Table, name: str) -> Log:
    kept = [at for at, kind in enumerate(table.schema.types) if not pa.types.is_nested(kind)]
    try:
        # Arrow spells a number with the fewest digits that give it back, so none is lost.
        texts = [table[at].cast(pa.large_string()).fill_null("") for at in kept]
    except pa.ArrowException:
        raise HorseshoeError(
            f"{name}: has a column of neither text nor numbers. Drop it."
        ) from None
    cells = pd.DataFrame({at: pd.arrays.ArrowStringArray(text) for at, text in enumerate(texts)})
    cells.index += 1
    return Log(name, "Parquet", [table.column_names[at] for at in kept], cells)


def _from_json(text: str, name: str) -> Log:
    """An object an evaluation, or one object that lists them, as `trainer_state.json` does."""
    records, kind = tables.read_records(text, name), "JSON objects"
    if len(records) == 1 and (history := next(iter(records.values())).get("log_history")):
        if not (isinstance(history, list) and all(isinstance(each, dict) for each in history)):
            raise HorseshoeError(f"{name}: `log_history` must be a list of objects.")
        records, kind = dict(enumerate(history, 1)), "the objects under `log_history`"
    return _from_frame(name, kind, pd.DataFrame(records.values(), records.keys(), dtype=object))


def _find_header(text: str, name: str, step_column: str | None) -> tables.Header:
    def names_step(cells: list[str]) -> bool:
        named = step_column in cells or any(_known_name(cell) in STEP_NAMES for cell in cells)
        return named and sum(map(bool, cells)) > 1

    def names_runs(cells: list[str]) -> bool:
        exported = all(" - " in cell for cell in cells[1:] if cell)
        return any(cells[1:]) and (exported or steps_across(cells) is not None)

    if header := tables.find_header(text, names_step) or tables.find_header(text, names_runs):
        return header
    raise HorseshoeError(
        f"{name}:1: no header names a step column. Begin with a line such as `run,step,accuracy`, "
        "or give the column's name as --step-column."
    )


def steps_across(columns: list[str]) -> int | None:
    """Where the steps begin, in a header that has a run's names and then a column a step."""
    first = next((at for at, name in enumerate(columns) if name[:1].isdigit()), 0)
    steps = [name.rstrip("kK") for name in columns[first:] if name]
    return first if first and len(steps) > 1 and all(map(str.isdecimal, steps)) else None
