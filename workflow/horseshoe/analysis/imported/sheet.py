"""A table of curves as cells of text, and the numbers in them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from horseshoe.data import tables
from horseshoe.errors import HorseshoeError
from horseshoe.files import decode, read_bytes

# Names for the step, best first. `_step` is last, since it often only counts calls to the logger.
STEP_NAMES = (
    *("global_step", "train/global_step", "trainer/global_step", "training_step", "train_step"),
    *("num_updates", "step", "steps", "iteration", "iterations", "iter", "update", "updates"),
    *("checkpoint", "epoch", "epochs", "_step"),
)
GAPS = {"", "-", "--", "\u2013", "\u2014", "nan", "na", "n/a", "#n/a", "null", "none", "<na>"}
MAX_STEP = 2**53

_DECIMAL = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d{1,3})?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'\u2019_\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]0+)?")


@dataclass
class Sheet:
    name: str
    columns: list[str]
    rows: list[tuple[int, list[str]]]  # a line (in Parquet, a row number) and its cells
    delimiter: str | None  # none in Parquet
    notes: list[str] = field(default_factory=list)  # what was assumed in reading it

    def fault(self, line: int, message: str) -> HorseshoeError:
        return HorseshoeError(f"{self.name}:{line}: {message}")

    def find(self, names: Iterable[str]) -> list[int]:
        """The columns that go by any of `names`, in the order of `names`."""
        known = [_known_name(column) for column in self.columns]
        return [at for name in names for at, column in enumerate(known) if column == name]

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def number(self, line: int, column: int, text: str) -> float:
        """A cell's value, without any percent sign."""
        digits = text.removesuffix("%").strip().replace("\u2212", "-").replace(",", ".")
        if not _DECIMAL.fullmatch(digits):
            raise self.fault(
                line,
                f"'{text:.40}' in column '{self.columns[column]}' is not a number. Write one, or "
                "leave the cell empty for a gap.",
            )
        if "," in text:
            self.note("Commas in numbers were read as decimal points.")
        return float(digits)

    def steps(self, cells: Iterable[tuple[int, int, str]]) -> dict[str, int]:
        """The step that each spelling among (line, column, text) stands for."""
        places = {text: (line, column) for line, column, text in reversed(list(cells))}
        return {text: self._step(*places[text], text, places) for text in reversed(places)}

    def _step(self, line: int, column: int, text: str, others: Iterable[str]) -> int:
        if (grouped := _GROUPED.fullmatch(text)) and self.delimiter:
            mark = grouped[1]
            # 3.000 is three or three thousand, unless the file's other habits tell which.
            foreign = (mark == ".") == (self.delimiter == ";")
            settled = mark not in ".," or len(text) > 7 or foreign
            if not settled and not any(_shows_thousands(other, mark) for other in others):
                raise self.fault(
                    line,
                    f"the '{mark}' in the step {text} could mark decimals or thousands. Write "
                    "steps as plain whole numbers.",
                )
            self.note(f"In steps such as 1{mark}000, '{mark}' was read as marking thousands.")
            value = float(re.sub(r"[.,]0+$", "", text.replace(mark, "")))
        else:
            digits, scale = (text[:-1], 1000) if text.endswith(("k", "K")) else (text, 1)
            digits = digits.replace(",", ".")
            value = round(float(digits) * scale, 6) if _DECIMAL.fullmatch(digits) else math.nan
        if not (0 <= value <= MAX_STEP and value.is_integer()):
            raise self.fault(
                line,
                f"the step '{text:.40}' in column '{self.columns[column]}' is not a whole number "
                "from 0 up. Give each evaluation its step, and remove rows of totals.",
            )
        return int(value)


def _shows_thousands(text: str, mark: str) -> bool:
    """Were the mark a decimal point, a whole step would have it too, once and before zeros."""
    return (text.isdigit() and len(text) < 4) or (mark in text and not text.endswith(f"{mark}000"))


def is_gap(text: str) -> bool:
    return text.casefold() in GAPS


def is_number(text: str) -> bool:
    return bool(_DECIMAL.fullmatch(text.removesuffix("%").strip().replace(",", ".")))


def _known_name(column: str) -> str:
    return column if column == "_step" else tables.plain_name(column)


def read_sheet(path: Path) -> Sheet:
    raw, name = read_bytes(path), str(path)
    sheet = _from_parquet(raw, name) if tables.is_parquet(raw, name) else _from_text(raw, name)
    if not sheet.rows:
        raise HorseshoeError(f"{name}: has a header but no rows. Export the curves again.")
    return sheet


def _from_parquet(raw: bytes, name: str) -> Sheet:
    import pyarrow as pa

    table = tables.read_parquet(raw, name)
    try:
        # Arrow spells a number with the fewest digits that give it back, so none is lost.
        kept = [at for at, kind in enumerate(table.schema.types) if not pa.types.is_nested(kind)]
        cells = [table[at].cast(pa.string()).fill_null("").to_pylist() for at in kept]
    except pa.ArrowException:
        raise HorseshoeError(
            f"{name}: has a column of neither text nor numbers. Drop it."
        ) from None
    rows = [(line, list(row)) for line, row in enumerate(zip(*cells, strict=True), 1)]
    return Sheet(name, [table.column_names[at] for at in kept], rows, None)


def _from_text(raw: bytes, name: str) -> Sheet:
    lines = decode(raw, name).split("\n")
    header = tables.find_header(lines, _names_step) or tables.find_header(lines, _names_runs)
    if not header:
        raise HorseshoeError(
            f"{name}:1: no header names a step column. Begin with a line such as "
            "`run,step,accuracy`, separated by commas, semicolons or tabs."
        )
    rows = list(tables.read_rows(lines, header, name))
    sheet = Sheet(name, header.names, rows, header.delimiter)
    if any(line.strip() and not line.startswith("#") for line in lines[: header.line - 1]):
        sheet.note(f"The header is on line {header.line}; the text above it was ignored.")
    return sheet


def _names_step(cells: list[str]) -> bool:
    return sum(map(bool, cells)) > 1 and any(_known_name(cell) in STEP_NAMES for cell in cells)


def _names_runs(cells: list[str]) -> bool:
    """A header whose step has some other name: an export's `run - metric`, or the steps alone."""
    exported = len(cells) > 1 and all(" - " in cell for cell in cells[1:] if cell)
    return any(cells[1:]) and (exported or steps_across(cells) is not None)


def steps_across(columns: list[str]) -> int | None:
    """Where the steps begin, in a header that has a run's names and then a column a step."""
    first = next((at for at, name in enumerate(columns) if name[:1].isdigit()), 0)
    steps = [name for name in columns[first:] if name]
    whole = all(re.fullmatch(r"\d+[kK]?", name) for name in steps)
    return first if first and len(steps) > 1 and whole else None
