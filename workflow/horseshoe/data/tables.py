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
CHUNK_CELLS = 50_000  # worked on at a time, so that a large table is never copied whole
MIN_CHUNK_ROWS = 2_000
TEXT = "string[pyarrow]"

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


def read_delimited(body: bytes, header: Header, name: str) -> "pd.DataFrame":
    """The rows of a `table_body` by line, but for blank ones and repeats of the header.

    The columns are numbered from 0, and hold text.
    """
    import numpy as np
    import pandas as pd

    mark, width = header.delimiter.encode(), len(header.names)
    named = max(at for at, column in enumerate(header.names, 1) if column)
    # pandas pads a short row in silence, so each line's cells are counted.
    counts = np.fromiter((line.count(mark) + 1 for line in io.BytesIO(body)), np.int32)
    widest = counts.max(initial=width)
    chunks = pd.read_csv(
        io.BytesIO(body),
        sep=header.delimiter,
        names=range(widest),
        index_col=False,
        dtype=TEXT,
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=False,
        chunksize=max(CHUNK_CELLS // widest, MIN_CHUNK_ROWS),
    )
    parts, line, has_quotes = [], header.line, b'"' in body
    for cells in chunks:
        spans = np.ones(len(cells), int)  # in lines: a quoted cell may hold line breaks
        for at in cells:
            spans += cells[at].str.count("\n").to_numpy(int) if has_quotes else 0
            cells[at] = cells[at].str.strip()
        cells.index = (line + np.cumsum(spans) - spans).astype(np.int32)
        line += int(spans.sum())
        filled = (cells != "").to_numpy(bool)
        is_header = np.all([cells[at] == text for at, text in enumerate(header.names)], axis=0)
        kept, found = filled.any(axis=1) & ~is_header, counts[cells.index - header.line]
        ragged = kept & (filled[:, width:].any(axis=1) | ((found < named) & (spans == 1)))
        if ragged.any():
            raise HorseshoeError(
                f"{name}:{cells.index[ragged][0]}: has {found[ragged][0]} cells, but the header on "
                f"line {header.line} has {width}. Give each row one cell a column, and put a cell "
                f"that holds {header.delimiter!r} in double quotes."
            )
        parts.append(cells.iloc[kept, :width])
    return pd.concat(parts)


def table_body(text: str, header: Header, name: str) -> bytes:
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
