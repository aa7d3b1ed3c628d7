"""Reading a user's table as columns of text, whatever its format.

`read_table` takes delimited text, JSON or Parquet, and `read_tensorboard` takes event files. Both
return a `Table`. Cells stay text and keep their line numbers, so that `007` is not turned into 7,
and so that a later error can quote the cell and say where it is.

pandas and pyarrow are imported inside functions, because a plain file of pairs does not need them
and `horseshoe parse` should start quickly.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, reduce
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from horseshoe.errors import HorseshoeError
from horseshoe.files import decode

if TYPE_CHECKING:
    import pandas as pd

DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
MAX_HEADER_LINE = 50  # the header must be on one of this many first lines
CHUNK_ROWS = 20_000  # large files are converted in chunks of this size, to limit memory
TEXT = "utf8[pyarrow]"  # the dtype of every column
TENSORBOARD = "TensorBoard's events"  # the `description` of a table from event files

# Optional comments, an optional `[`, and then the start of an object.
_JSON_START = re.compile(r'(?:\s|(?:#|//).*\n)*+(?:\[\s*)?\{\s*"')
_JSON_COMMENT = re.compile(r"(?m)^[ \t]*(?:#|//).*")
_JSON_VALUE_START = re.compile(r"[^\s,\[\]]")


@dataclass
class Table:
    """The columns of one file.

    They are a list and not a data frame, because two columns may have the same name. Each is
    indexed by line number, or by row number from 1 if rows have no lines, as in Parquet.
    """

    name: str  # what error messages call the file
    description: str  # the format that it was read as, to show to the user
    columns: list["pd.Series"]
    delimiter: str = ""  # empty unless the file is delimited text
    # Lines above the header that have as many cells as it has, by line number and column name.
    titles: dict[int, dict[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # assumptions to show to the user

    def take(self, names: Sequence[str]) -> list["pd.Series"]:
        """Remove and return the columns whose normalised names are in `names`, in that order."""
        found = [
            column
            for name in names
            for column in self.columns
            if normalise_name(column.name) == name
        ]
        self.columns = [
            column for column in self.columns if normalise_name(column.name) not in names
        ]
        return found

    def rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield each row's line number and cells, without null cells and unnamed columns."""
        if not self.columns:
            return
        names = [column.name for column in self.columns]
        values = (column.to_numpy(object, na_value=None) for column in self.columns)
        for line, *cells in zip(self.columns[0].index, *values, strict=True):
            named = zip(names, cells, strict=True)
            row = {
                name: normalize("NFC", cell) for name, cell in named if name and cell is not None
            }
            yield line, row

    def refuse_any(self, bad_cells: "pd.Series", problem: str) -> None:
        """Raise an error that quotes the first of `bad_cells`. Do nothing if there are none."""
        for line, cell in bad_cells.items():
            raise HorseshoeError(f"{self.name}:{line}: '{cell!s:.40}' {problem}")


@cache
def normalise_name(name: str) -> str:
    """Return a column's name in lower case, with underscores and without a trailing `(%)`.

    For example, `Global Step` becomes `global_step`, and `OOD (%)` becomes `ood`.
    """
    if name == "_step":  # Weights & Biases exports both `_step` and `step`, which differ
        return name
    return re.sub(r"[\s_-]+|[(\[]?%[)\]]?$", "_", name.casefold()).strip("_#")


def read_table(raw: bytes, name: str, *header_tests: Callable[[list[str]], bool]) -> Table | str:
    """Return the table in a file's bytes, or its decoded text if it has no known header.

    Each of `header_tests` takes the cells of a line and says whether they are a header. They are
    tried in order, on each of the first lines and with each delimiter. This finds the delimiter
    and skips a title. `csv.Sniffer` cannot do that, because sentences are full of commas.
    """
    if name.lower().endswith(".parquet") or (raw.startswith(b"PAR1") and b"\0" in raw):
        return _read_parquet(raw, name)
    text = decode(raw, name)
    del raw  # free the memory of a large file
    if _JSON_START.match(text) or name.lower().endswith((".json", ".jsonl", ".ndjson")):
        return _read_json(text, name)
    first_lines = [line[0] for line in islice(re.finditer("(?m)^.*", text), MAX_HEADER_LINE)]
    for is_header, (number, line) in product(header_tests, enumerate(first_lines, 1)):
        if delimiters := [each for each in DELIMITERS if is_header(_split_line(line, each))]:
            delimiter = max(delimiters, key=line.count)
            header = _split_line(line, delimiter)
            # Blank the header and the lines above it, so that rows keep their line numbers.
            text = "\n" * number + text.split("\n", number)[-1]
            text = _blank_comments(text, name, header, delimiter)
            _check_quotes(text, name, delimiter)
            body = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")  # smaller than StringIO
            del text
            return Table(
                name,
                f"{DELIMITERS[delimiter]}-separated text with its header on line {number}",
                _to_columns(_read_rows(body, name, header, delimiter), header),
                delimiter,
                _row_like_titles(first_lines[: number - 1], header, delimiter),
            )
    return text


# Delimited text


def _split_line(line: str, delimiter: str) -> list[str]:
    """Return the cells of one line, without their quotes and surrounding spaces."""
    rows = csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(rows)]


def _row_like_titles(
    lines: list[str], header: list[str], delimiter: str
) -> dict[int, dict[str, str]]:
    """Return the cells of those `lines` that are not comments and are as wide as the header."""
    return {
        number: dict(zip(header, cells, strict=True))
        for number, line in enumerate(lines, 1)
        if len(cells := _split_line(line, delimiter)) == len(header) and not line.startswith("#")
    }


def _error_at(match: re.Match[str], name: str, message: str) -> HorseshoeError:
    """Return an error for the line of `match`, whose first character precedes the bad text."""
    line = match.string.count("\n", 0, match.start() + 1) + 1
    return HorseshoeError(f"{name}:{line}: {message}")


def _blank_comments(text: str, name: str, header: list[str], delimiter: str) -> str:
    """Return `text` with its comment lines emptied. Refuse a comment that could be a row.

    pandas' `comment="#"` would also cut a line at a `#` in its middle, where it may be a token.
    """

    def blank(comment: re.Match[str]) -> str:
        cells = _split_line(comment[1], delimiter)
        if cells != header and len(cells) == len(header) and any(cells[1:]):
            message = "starts with #, but could be a row. Delete it, or quote its first cell."
            raise _error_at(comment, name, message)
        return "\n"

    return re.sub("\n( *#.*)", blank, text)


def _check_quotes(text: str, name: str, delimiter: str) -> None:
    """Refuse a quoted cell that is never closed, or that has more text after its closing quote.

    pandas and pyarrow silently drop the quotes of `" b " c`, where they may be tokens. The strict
    mode of `csv` refuses that, but it also refuses a harmless space after a closing quote.
    """
    quoted_cell = f'[\n{delimiter}] *+"(?:[^"]++|"")*+(?P<end>" *+(?=[\n{delimiter}]|$))?'
    for cell in re.finditer(quoted_cell, text):
        if not cell["end"]:
            message = "damaged row. Close each quote, and double any quote inside a cell."
            raise _error_at(cell, name, message)


def _read_rows(
    body: io.TextIOWrapper, name: str, header: list[str], delimiter: str
) -> Iterator[tuple[Any, ...]]:
    """Yield each row as its line number followed by one cell for each column.

    This uses `csv`, because it alone reports both a row's line and its true number of cells.
    `pandas.read_csv` silently pads a short row, which would turn a lost target into an empty one.
    `pyarrow.csv` cannot accept the spare delimiters that spreadsheets leave at the end of a row.
    """
    width = len(header)
    last_named = max(position for position, column in enumerate(header, 1) if column)
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if len(cells) == width:
                yield line, *cells
            elif "".join(cells).strip():
                if len(cells) < last_named or "".join(cells[width:]).strip():
                    raise HorseshoeError(
                        f"{name}:{line}: has {len(cells)} cells, but the header has {width}. "
                        f"Give each column a cell, and quote a cell that holds {delimiter!r}."
                    )
                yield line, *(cells + [""] * width)[:width]
            line = reader.line_num + 1  # a quoted cell may span several lines
    except csv.Error as error:
        raise HorseshoeError(f"{name}:{line}: {error}. Shorten or remove that cell.") from None


def _to_columns(rows: Iterator[tuple[Any, ...]], header: list[str]) -> list["pd.Series"]:
    """Return the columns of `rows`, stripped of spaces, empty rows and repeats of the header."""
    import pandas as pd
    import pyarrow as pa
    import pyarrow.compute as pc

    lines = []
    pieces: list[list[pa.Array]] = [[] for _ in header]  # the chunks of each column
    while chunk := list(islice(rows, CHUNK_ROWS)):
        numbers, *texts = zip(*chunk, strict=True)
        columns = [
            pc.utf8_trim_whitespace(pc.replace_substring(pa.array(text), "\u00a0", " "))
            for text in texts
        ]
        is_empty = reduce(pc.and_, (pc.equal(column, "") for column in columns))
        is_header = reduce(pc.and_, map(pc.equal, columns, header))
        is_kept = pc.invert(pc.or_(is_empty, is_header))
        lines.append(pa.array(numbers, pa.int32()).filter(is_kept))
        for column_pieces, column in zip(pieces, columns, strict=True):
            column_pieces.append(column.filter(is_kept))
    index = pd.Index(pa.chunked_array(lines, pa.int32()).to_numpy())
    return [
        pd.Series(pa.chunked_array(column_pieces, pa.string()), index, TEXT, name)
        for column_pieces, name in zip(pieces, header, strict=True)
    ]


# Parquet, JSON and TensorBoard


def _read_parquet(raw: bytes, name: str) -> Table:
    """Return a Parquet file's table. Fields nested under `translation` become columns."""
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
        with suppress(pa.ArrowException):  # skip a column that cannot be text, such as audio
            # Arrow writes a float with enough digits to read it back exactly.
            is_nested = pa.types.is_nested(cells.type)
            texts = list(map(_as_text, cells.to_pylist())) if is_nested else cells.cast(pa.string())
            key = key.removeprefix("translation.")
            columns.append(pd.Series(texts, range(1, len(table) + 1), TEXT, key))
    return Table(name, "Parquet", columns)


def _read_json(text: str, name: str) -> Table:
    """Return the table in JSON Lines, an array of objects, or Hugging Face's `log_history`.

    This uses `json`, because the readers of pandas and pyarrow give a whole column one type. They
    would turn 2 into 2.0 or refuse a mix of strings and lists, and they report no line numbers.
    """
    try:
        objects = list(_json_objects(_JSON_COMMENT.sub("", text), name))
        if len(objects) == 1 and "log_history" in objects[0][1]:
            records = dict(enumerate(objects[0][1]["log_history"], 1))
        elif len(records := dict(objects)) < len(objects):  # objects share a line, so count rows
            records = {row: record for row, (_, record) in enumerate(objects, 1)}
        return _from_records(name, "JSON objects", records)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        cause = getattr(error, "msg", "expected objects that hold text and numbers")
        raise HorseshoeError(
            f"{name}:{getattr(error, 'lineno', 1)}: damaged JSON ({cause}). Write one whole object "
            "on each line, or one array of objects."
        ) from None


def _json_objects(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """Yield the line number and value of each top-level object, whether or not in an array."""
    line, previous_start, end = 1, 0, 0

    def to_record(items: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(items)) < len(items):
            raise HorseshoeError(f"{name}:{line}: a key appears twice in {items!s:.80}. Keep one.")
        return record["translation"] if isinstance(record.get("translation"), dict) else record

    decoder = json.JSONDecoder(object_pairs_hook=to_record)
    while found := _JSON_VALUE_START.search(text, end):
        line += text.count("\n", previous_start, found.start())
        previous_start = found.start()
        record, end = decoder.raw_decode(text, found.start())
        if not isinstance(record, dict):
            raise json.JSONDecodeError("expected an object", text, found.start())
        yield line, record


def read_tensorboard(path: Path) -> Table:
    """Return the scalars in an event file or a folder of them, in the order they were logged.

    The columns are `run`, `tag`, `step` and `value`. As in TensorBoard, each folder is one run.
    """
    if not (files := [file for file in (path, *path.rglob("*tfevents*")) if file.is_file()]):
        raise HorseshoeError(f"{path}: holds no TensorBoard event files. Name the files to read.")
    try:
        from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
        from tensorboard.util.tensor_util import make_ndarray
    except ImportError:
        raise HorseshoeError(f"{path}: needs `pip install 'horseshoe[tensorboard]'`.") from None
    has_several_runs = len({file.parent for file in files}) > 1
    scalars = []
    for file in files:
        run = str(file.parent.relative_to(path)) if has_several_runs else ""
        for event in EventFileLoader(str(file)).Load():
            for entry in event.summary.value:
                if entry.tensor.dtype and (value := make_ndarray(entry.tensor)).ndim == 0:
                    # `str` writes a float32 as 0.3, where `float` would give 0.30000001192092896.
                    scalars.append((event.wall_time, run, entry.tag, event.step, str(value)))
    scalars.sort(key=lambda scalar: scalar[0])
    records = (
        {"run": run, "tag": tag, "step": step, "value": value}
        for _, run, tag, step, value in scalars
    )
    return _from_records(str(path), TENSORBOARD, dict(enumerate(records, 1)))


def _from_records(name: str, description: str, records: Mapping[int, Mapping[str, Any]]) -> Table:
    """Return a table with one row for each record, keyed by line. A missing key is a null cell."""
    import pandas as pd

    keys = dict.fromkeys(key for record in records.values() for key in record)
    texts = {key: [_as_text(record.get(key)) for record in records.values()] for key in keys}
    columns = [pd.Series(texts[key], list(records), TEXT, key) for key in keys]
    return Table(name, description, columns)


def _as_text(value: Any) -> str | None:
    """Return a value as a cell's text. A list of tokens is joined; other nested values are null."""
    if isinstance(value, list) and all(isinstance(token, str) for token in value):
        return " ".join(value)
    is_null = value is None or value != value  # only NaN differs from itself
    return None if is_null or isinstance(value, list | dict) else str(value).strip()
