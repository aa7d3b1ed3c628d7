"""Users' tables as columns of text: delimited text, Parquet, or JSON objects.

pandas and pyarrow load on first use, so that plain files of pairs do without them.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import islice, product
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from horseshoe.errors import HorseshoeError
from horseshoe.files import decode

if TYPE_CHECKING:
    import pandas as pd

DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
MAX_TITLE_LINES = 50
CHUNK_ROWS = 20_000  # pandas holds each cell of a chunk as a Python object
TEXT = "utf8[pyarrow]"

_JSON_START = re.compile(r'(?:\s|(?:#|//).*\n)*+(?:\[\s*)?\{\s*"')


@dataclass
class Table:
    name: str
    kind: str  # what the file was taken to be
    columns: list["pd.Series"]  # named text by line, or by row where rows have no lines
    delimiter: str = ""
    titles: dict[int, dict[str, str]] = field(default_factory=dict)  # lines above the header
    notes: list[str] = field(default_factory=list)  # what was assumed in reading it

    def take(self, names: Sequence[str]) -> list["pd.Series"]:
        """Remove and return the columns that go by any of `names`, in the order of `names`."""
        found = [each for name in names for each in self.columns if plain_name(each.name) == name]
        self.columns = [each for each in self.columns if plain_name(each.name) not in names]
        return found

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Each row's line, and its cells by name, but for those that are null or unnamed."""
        names = [column.name for column in self.columns]
        values = (column.to_numpy(object, na_value=None) for column in self.columns)
        for line, *cells in zip(*(each.index for each in self.columns[:1]), *values, strict=True):
            named = zip(names, cells, strict=True)
            yield line, {name: normalize("NFC", c) for name, c in named if name and c is not None}

    def refuse(self, cells: "pd.Series", fault: str) -> None:
        """Stop at the first of `cells`, if there is one."""
        for line, cell in cells.items():
            raise HorseshoeError(f"{self.name}:{line}: '{cell!s:.40}' {fault}")


@cache
def plain_name(name: str) -> str:
    """A column's name without the case, punctuation and unit that vary between files."""
    plain = re.sub(r"[\s_-]+|[(\[]?%[)\]]?$", "_", name.casefold()).strip("_#")
    return name if name == "_step" else plain  # Weights & Biases has it beside `step`


def read_table(raw: bytes, name: str, *headers: Callable[[list[str]], bool]) -> Table | str:
    """A file's table, or its text if none of `headers` accepts the cells of a line near the top."""
    if name.lower().endswith(".parquet") or (raw.startswith(b"PAR1") and b"\0" in raw):
        return _from_parquet(raw, name)
    text = decode(raw, name)
    del raw  # the file may be large
    if _JSON_START.match(text) or name.lower().endswith((".json", ".jsonl", ".ndjson")):
        return _from_json(text, name)
    top = [line[0] for line in islice(re.finditer("(?m)^.*", text), MAX_TITLE_LINES)]
    for is_header, (number, line) in product(headers, enumerate(top, 1)):
        if marks := [mark for mark in DELIMITERS if is_header(_split(line, mark))]:
            mark = max(marks, key=line.count)
            names = _split(line, mark)
            text = "\n" * number + text.split("\n", number)[-1]  # rows keep their lines
            body = _checked_rows(text, name, names, mark)
            del text
            titles = {
                at: dict(zip(names, cells, strict=True))
                for at, title in enumerate(top[: number - 1], 1)
                if len(cells := _split(title, mark)) == len(names) and not title.startswith("#")
            }
            kind = f"{DELIMITERS[mark]}-separated text with its header on line {number}"
            return Table(name, kind, _read_columns(body, name, names, mark), mark, titles)
    return text


def _split(line: str, mark: str) -> list[str]:
    rows = csv.reader([line[: csv.field_size_limit()]], delimiter=mark, skipinitialspace=True)
    return [cell.strip() for cell in next(rows)]


def _checked_rows(text: str, name: str, names: list[str], mark: str) -> bytes:
    """With comments blanked. pandas would misread what is refused here."""

    def fault(found: re.Match[str], message: str) -> HorseshoeError:
        line = found.string.count("\n", 0, found.start() + 1) + 1
        return HorseshoeError(f"{name}:{line}: {message}")

    def blank(found: re.Match[str]) -> str:
        cells = _split(found[1], mark)
        if cells != names and len(cells) == len(names) and any(cells[1:]):
            raise fault(found, "starts with #, but could be a row. Delete it, or quote that cell.")
        return "\n"

    text = re.sub("\n( *#.*)", blank, text)
    for cell in re.finditer(f'[\n{mark}] *+"(?:[^"]++|"")*+(" *+(?=[\n{mark}]|$))?', text):
        if not cell[1]:
            raise fault(cell, "damaged row. Close each quote, and double any quote inside a cell.")
    return text.encode()


def _read_columns(body: bytes, name: str, names: list[str], mark: str) -> list["pd.Series"]:
    import numpy as np
    import pandas as pd

    # pandas pads a short row in silence, so each line's cells are counted.
    counts = np.fromiter((line.count(mark.encode()) + 1 for line in io.BytesIO(body)), np.int32)
    named = max(at for at, column in enumerate(names, 1) if column)
    options: dict[str, Any] = {
        "na_filter": False,
        "skipinitialspace": True,
        "skip_blank_lines": False,
    }
    options |= {"sep": mark, "names": range(max(len(names), counts.max())), "dtype": object}
    chunks, line, quoted = [], 1, b'"' in body
    for chunk in pd.read_csv(io.BytesIO(body), chunksize=CHUNK_ROWS, **options):
        cells = chunk.astype(TEXT)
        # A quoted cell may hold line breaks, so a row may span several lines.
        breaks = (cells[at].str.count("\n").to_numpy(int) for at in cells if quoted)
        spans = sum(breaks, np.ones(len(cells), int))
        lines, line = line + spans.cumsum() - spans, line + spans.sum()
        cells = cells.apply(lambda column: column.str.replace("\u00a0", " ").str.strip())
        cells.index = lines.astype(np.int32)
        filled, found = (cells != "").to_numpy(bool), counts[lines - 1]
        is_header = (cells.iloc[:, : len(names)] == names).to_numpy(bool).all(axis=1)
        kept, is_short = filled.any(axis=1) & ~is_header, (found < named) & (spans == 1)
        if (ragged := kept & (is_short | filled[:, len(names) :].any(axis=1))).any():
            raise HorseshoeError(
                f"{name}:{lines[ragged][0]}: has {found[ragged][0]} cells, but the header has "
                f"{len(names)}. Give each column a cell, and quote a cell that holds {mark!r}."
            )
        chunks.append(cells.iloc[kept, : len(names)])
    return [cells.rename(names[at]) for at, cells in pd.concat(chunks).items()]


def _from_parquet(raw: bytes, name: str) -> Table:
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(pa.BufferReader(raw), page_checksum_verification=True).read()
        table.validate(full=True)
    except (OSError, ValueError, pa.ArrowException):
        raise HorseshoeError(f"{name}: not Parquet, or damaged. Write or copy it again.") from None
    table, columns = table.flatten(), []
    for key, cells in zip(table.column_names, table.columns, strict=True):
        with suppress(pa.ArrowException):  # a column of bytes may have no text
            # Arrow spells a number with the fewest digits that give it back, so none is lost.
            nested = pa.types.is_nested(cells.type)
            texts = list(map(_text, cells.to_pylist())) if nested else cells.cast(pa.string())
            key = key.removeprefix("translation.")
            columns.append(pd.Series(texts, range(1, len(table) + 1), TEXT, key))
    return Table(name, "Parquet", columns)


def _from_json(text: str, name: str) -> Table:
    """JSON Lines, an array of objects, or one object with such an array as its `log_history`."""

    def as_object(items: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(items)) < len(items):
            raise HorseshoeError(f"{name}: a key appears twice in {items!s:.80}. Keep one.")
        return record["translation"] if isinstance(record.get("translation"), dict) else record

    text = re.sub(r"\A(\s*)\[", r"\1", re.sub(r"(?m)^[ \t]*(?:#|//).*", "", text))
    # JSON Lines become an array. No string holds a raw line break, so none is touched.
    array = re.sub(r"\}(?=[^\S\n]*\n\s*\{)", "},", text).rstrip("], \t\n")
    lines = [at for at, line in enumerate(text.split("\n"), 1) if line.lstrip().startswith("{")]
    try:
        records = json.loads(f"[{array}]", object_pairs_hook=as_object)
        records = records[0].get("log_history", records) if len(records) == 1 else records
        numbers = lines if len(lines) == len(records) else range(1, len(records) + 1)
        return from_records(name, "JSON objects", dict(zip(numbers, records, strict=True)))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        cause = getattr(error, "msg", "not objects that hold text and numbers")
        raise HorseshoeError(
            f"{name}:{getattr(error, 'lineno', 1)}: damaged JSON ({cause}). Write one whole object "
            "a line, or one array of objects."
        ) from None


def from_records(name: str, kind: str, records: Mapping[int, Mapping[str, Any]]) -> Table:
    """A row for each of `records`, which are keyed by line. Absent values are null."""
    import pandas as pd

    keys = dict.fromkeys(key for record in records.values() for key in record)
    texts = {key: [_text(record.get(key)) for record in records.values()] for key in keys}
    return Table(name, kind, [pd.Series(texts[key], list(records), TEXT, key) for key in keys])


def _text(value: Any) -> str | None:
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return " ".join(value)
    is_null = value is None or value != value  # the second holds for NaN
    return None if is_null or isinstance(value, list | dict) else str(value).strip()
