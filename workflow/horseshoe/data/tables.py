"""Tables as people save them: any usual delimiter, titles above the header, comments; Parquet."""

import csv
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from horseshoe.errors import HorseshoeError

if TYPE_CHECKING:
    import pyarrow as pa

DELIMITERS = "\t,;|"
MAX_TITLE_LINES = 50


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def plain_name(name: str) -> str:
    """A column's name without the case and punctuation that vary from one file to the next."""
    return re.sub(r"[\s_-]+", "_", name.casefold()).strip("_#")


def split_line(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def find_header(lines: list[str], fits: Callable[[list[str]], bool]) -> Header | None:
    """The first line near the top whose cells, under some delimiter, `fits` accepts."""
    for number, line in enumerate(lines[:MAX_TITLE_LINES], 1):
        readings = [Header(number, mark, split_line(line, mark)) for mark in DELIMITERS]
        fitting = [header for header in readings if fits(header.names)]
        if fitting:
            return max(fitting, key=lambda header: len(header.names))
    return None


def read_rows(lines: list[str], header: Header, name: str) -> Iterator[tuple[int, list[str]]]:
    """The line and cells of each row below `header`, but for blanks, comments and its repeats."""
    width = len(header.names)
    named = max(index for index, column in enumerate(header.names, 1) if column)
    start = 0  # the line on which the row being read began; 0 between rows

    def feed() -> Iterator[str]:
        nonlocal start
        for number, line in enumerate(lines[header.line :], header.line + 1):
            if not start and line.lstrip(" ").startswith("#"):
                cells = split_line(line, header.delimiter)
                if len(cells) == width and any(cells[1:]) and cells != header.names:
                    raise HorseshoeError(
                        f"{name}:{number}: starts with #, so it could be a comment or a row. "
                        "Delete the line, or put its first cell in double quotes."
                    )
                continue
            start = start or number
            yield line.rstrip(" ") + "\n"

    try:
        for row in csv.reader(
            feed(), delimiter=header.delimiter, skipinitialspace=True, strict=True
        ):
            number, start = start, 0
            cells = [cell.strip() for cell in row]
            if not any(cells) or cells == header.names:
                continue
            if any(cells[width:]) or len(cells) < named:
                raise HorseshoeError(
                    f"{name}:{number}: has {len(cells)} cells, but the header on line "
                    f"{header.line} has {width}. Give each row one cell a column, and put a cell "
                    f"that holds {header.delimiter!r} in double quotes."
                )
            yield number, (cells + [""] * width)[:width]
    except csv.Error as error:
        raise HorseshoeError(
            f"{name}:{start}: damaged row ({error}). Close each quote, and double any quote "
            "inside a quoted cell."
        ) from None


def is_parquet(raw: bytes, name: str) -> bool:
    return name.lower().endswith(".parquet") or (raw.startswith(b"PAR1") and b"\0" in raw)


def read_parquet(raw: bytes, name: str) -> "pa.Table":
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        table = pq.ParquetFile(pa.BufferReader(raw)).read(use_threads=False)
        table.validate(full=True)
        # Metadata would move columns into a pandas index.
        return table.replace_schema_metadata().rename_columns(table.column_names)
    except (OSError, ValueError, pa.ArrowException):
        raise HorseshoeError(f"{name}: not Parquet, or damaged. Write or copy it again.") from None
