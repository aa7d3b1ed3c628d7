"""Users' tables, as cells of text: delimited text, Parquet, or JSON objects.

pandas and pyarrow load on first use, so that the planner and plain files of pairs do without them.
"""

import csv
import io
import json
import re
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from horseshoe.errors import HorseshoeError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
MAX_TITLE_LINES = 50

_JSON_START = re.compile(r'(?:\s|(?:#|//).*\n)*+(?:\[\s*)?\{\s*"')


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    above: list[str]  # the lines above it
    end: int  # where in the text the next line starts

    def describe(self) -> str:
        return f"{DELIMITERS[self.delimiter]}-separated text with its header on line {self.line}"


def plain_name(name: str) -> str:
    """A column's name without the case and punctuation that vary from one file to the next."""
    return re.sub(r"[\s_-]+", "_", name.casefold()).strip("_#")


def split_line(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def find_header(text: str, fits: Callable[[list[str]], bool]) -> Header | None:
    """The first line near the top that names the columns that `fits` wants."""
    above: list[str] = []
    for number, line in enumerate(islice(re.finditer(".*\n|.+", text), MAX_TITLE_LINES), 1):
        if fitting := [mark for mark in DELIMITERS if fits(split_line(line[0], mark))]:
            delimiter = max(fitting, key=line[0].count)
            return Header(number, delimiter, split_line(line[0], delimiter), above, line.end())
        above.append(line[0])
    return None


def read_delimited(text: str, header: Header, name: str) -> "pd.DataFrame":
    """The rows below `header`, indexed by line, but for blanks, comments and its own repeats.

    Columns are numbered from 0. They are categorical, so each distinct text is held once.
    """
    import numpy as np
    import pandas as pd

    body = _checked_body(text, header, name)
    mark, width = header.delimiter.encode(), len(header.names)
    counts = np.fromiter((line.count(mark) + 1 for line in io.BytesIO(body)), np.int32)
    cells = pd.read_csv(
        io.BytesIO(body),
        sep=header.delimiter,
        names=range(counts.max(initial=width)),
        index_col=False,
        dtype="category",
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
    )
    cells.index += header.line
    if len(cells) < len(counts):  # some quoted cell holds a line break
        breaks = sum(cells[at].str.count("\n").to_numpy(int) for at in cells)
        cells.index += np.cumsum(breaks) - breaks
        counts[cells.index[breaks > 0] - header.line] = width
    for at in cells:
        if not (texts := cells[at].cat.categories).equals(texts.str.strip()):
            cells[at] = cells[at].str.strip().astype("category")
    filled = cells != ""
    is_header = np.all([cells[at] == column for at, column in enumerate(header.names)], axis=0)
    kept = filled.any(axis=1) & ~is_header
    named = max(at for at, column in enumerate(header.names, 1) if column)
    counts = counts[cells.index - header.line]
    ragged = kept & (filled.iloc[:, width:].any(axis=1) | (counts < named))
    if ragged.any():
        raise HorseshoeError(
            f"{name}:{ragged.idxmax()}: has {counts[ragged.argmax()]} cells, but the header on "
            f"line {header.line} has {width}. Give each row one cell a column, and put a cell "
            f"that holds {header.delimiter!r} in double quotes."
        )
    return cells.iloc[:, :width][kept]


def _checked_body(text: str, header: Header, name: str) -> bytes:
    """A blank line in place of the header, then the rows, with comments blanked too.

    pandas would drop a stray quote, and a row that starts with #, in silence.
    """
    body = text[header.end - 1 :] if text[header.end - 1] == "\n" else "\n"

    def fault(found: re.Match[str], message: str) -> HorseshoeError:
        line = header.line + found.string.count("\n", 0, found.start() + 1)
        return HorseshoeError(f"{name}:{line}: {message}")

    def blank(comment: re.Match[str]) -> str:
        cells = split_line(comment[1], header.delimiter)
        if len(cells) == len(header.names) and any(cells[1:]) and cells != header.names:
            raise fault(
                comment,
                "starts with #, so it could be a comment or a row. Delete the line, or put its "
                "first cell in double quotes.",
            )
        return "\n"

    body = re.sub("\n( *#.*)", blank, body)
    edge = f"[\n{header.delimiter}]"
    quoted = rf'{edge} *+"(?:[^"]++|"")*+(?P<closed>" *+(?={edge}|$))?'
    for cell in re.finditer(quoted, body) if '"' in body else ():
        if not cell["closed"]:
            raise fault(
                cell, "damaged row. Close each quote, and double any quote inside a quoted cell."
            )
    return body.encode()


def is_parquet(raw: bytes, name: str) -> bool:
    return name.lower().endswith(".parquet") or (raw.startswith(b"PAR1") and b"\0" in raw)


def read_parquet(raw: bytes, name: str) -> "pa.Table":
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(raw), page_checksum_verification=True)
        table = file.read(use_threads=False)
        table.validate(full=True)
        # Metadata would move columns into a pandas index.
        return table.replace_schema_metadata().rename_columns(table.column_names)
    except (OSError, ValueError, pa.ArrowException):
        raise HorseshoeError(f"{name}: not Parquet, or damaged. Write or copy it again.") from None


def is_json(text: str, name: str) -> bool:
    return bool(_JSON_START.match(text)) or name.lower().endswith((".json", ".jsonl", ".ndjson"))


def read_records(text: str, name: str) -> dict[int, dict[str, Any]]:
    """The objects of JSON Lines or of a JSON array, by line where each has one, else by count."""

    def distinct(items: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(items)) < len(items):
            raise HorseshoeError(f"{name}: a key appears twice in {items!s:.80}. Keep one.")
        return record

    text = re.sub(r"(?m)^[ \t]*(?:#|//).*", "", text)
    lines = [
        number for number, line in enumerate(text.split("\n"), 1) if re.match(r"[\s[]*\{", line)
    ]
    # JSON Lines become an array. No string holds a raw line break, so none is touched.
    array = re.sub(r"\}(?=[^\S\n]*\n\s*\{)", "},", text).rstrip().removesuffix(",")
    try:
        records = json.loads(
            array if array.lstrip().startswith("[") else f"[{array}]", object_pairs_hook=distinct
        )
    except (ValueError, RecursionError) as error:
        raise HorseshoeError(
            f"{name}:{getattr(error, 'lineno', 1)}: damaged JSON ({getattr(error, 'msg', error)}). "
            "Write one whole object a line, or one array of objects."
        ) from None
    if not all(isinstance(record, dict) for record in records):
        raise HorseshoeError(f'{name}: expected objects, as in {{"key": "value"}}, one a line.')
    numbers = lines if len(lines) == len(records) else range(1, len(records) + 1)
    return dict(zip(numbers, records, strict=True))
