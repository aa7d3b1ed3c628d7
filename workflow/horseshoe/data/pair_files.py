"""Pairs or sentences from a user's file: lines of text, CSV, JSON or Parquet, told by content."""

import hashlib
import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

from horseshoe.data import tables
from horseshoe.data.pair_columns import PairColumns, is_header
from horseshoe.errors import HorseshoeError
from horseshoe.files import decode, read_bytes, read_text
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Sentence

# A cell as a spreadsheet quotes it. A quotation mark that is a word has a space after it.
QUOTED_CELL = re.compile(r'"(?! )(?:[^"]|"")*+"')

_IN_OUT = re.compile(r"(?m)^ *IN:((?: .*?)?) OUT:(?: |$)")

log = logging.getLogger(__name__)


class FileRow(NamedTuple):
    line: int  # in Parquet, and in JSON that is not an object a line, the row, counted from 1
    source: Sentence
    target: Sentence
    columns: Mapping[str, str]  # the file's further columns, by name


def read_pairs(path: Path, sentences: bool = False) -> list[FileRow]:
    """Every row of a file, in order. With `sentences`, a lone sentence is a row's target."""
    rows = PairReader(str(path), sentences).read(read_bytes(path))
    if not rows:
        raise HorseshoeError(f"{path}: holds no pairs. Write one source<TAB>target pair a line.")
    return rows


def rows_digest(path: Path) -> str:
    """A hash of what a file's rows say, however the file was saved."""
    digest = hashlib.sha256()
    for row in read_pairs(path, sentences=True):
        digest.update(ascii((row.source, row.target, sorted(row.columns.items()))).encode())
    return digest.hexdigest()


@dataclass
class PairReader:
    name: str  # the file's path, or what messages call the stream
    sentences: bool = False
    grammar: Grammar | None = None  # settles what lone sentences, `#` and blank lines mean
    marker: str | None = None  # the column whose text ends the source

    def read(self, raw: bytes) -> list[FileRow]:
        layout, found = self._layout(raw)
        rows = list(found)
        log.info("%s: read as %s. Rows: %d.", self.name, layout, len(rows))
        return rows

    @cached_property
    def _copies(self) -> bool:
        """Whether the grammar is of one language, so that a lone sentence pairs with itself."""
        return self.grammar is not None and all(r.source == r.target for r in self.grammar.rules)

    def _layout(self, raw: bytes) -> tuple[str, Iterator[FileRow]]:
        if tables.is_parquet(raw, self.name):
            records = tables.read_parquet(raw, self.name).to_pylist()
            return "Parquet", self._from_records(dict(enumerate(records, 1)))
        text = decode(raw, self.name)
        if tables.is_json(text, self.name):
            return "JSON objects", self._from_records(tables.read_records(text, self.name))
        if header := tables.find_header(text, lambda cells: is_header(cells, self.sentences)):
            return header.describe(), self._from_table(text, header)
        if self.marker:
            raise self._fault(1, f"no header names the column '{self.marker}'. Add one.")
        if "\t" not in text and not self._copies:
            if self.name.endswith(".src"):
                targets = Path(self.name).with_suffix(".tgt")
                return f"sources, with their targets in {targets}", self._parallel(text, targets)
            if _IN_OUT.search(text):
                return "IN: and OUT: lines", self._from_lines(_IN_OUT.sub(r"\1\t", text))
        layout = "source<TAB>target lines" if "\t" in text else "a sentence a line"
        return layout, self._from_lines(text)

    def _fault(self, line: int, message: str) -> HorseshoeError:
        return HorseshoeError(f"{self.name}:{line}: {message}")

    def _columns(self, names: list[str], line: int) -> PairColumns:
        return PairColumns(names, f"{self.name}:{line}", self.sentences, self.marker)

    def _from_table(self, text: str, header: tables.Header) -> Iterator[FileRow]:
        columns = self._columns(header.names, header.line)
        for number, line in enumerate(header.above, 1):
            cells = tables.split_line(line, header.delimiter)
            fills = len(cells) == len(header.names) and all(cells[at] for at in columns.sides)
            if fills and not line.startswith("#"):
                raise self._fault(
                    number,
                    "could be a title or a pair, since the header comes later, on line "
                    f"{header.line}. Move it below the header, or start it with #.",
                )
        table = tables.read_delimited(tables.table_body(text, header, self.name), header, self.name)
        for number, cells in zip(table.index, table.to_numpy(object).tolist(), strict=True):
            yield self._row(number, *columns.pick(cells))

    def _from_records(self, records: dict[int, dict[str, Any]]) -> Iterator[FileRow]:
        columns = None
        for line, record in records.items():
            if isinstance(record.get("translation"), dict):
                record = record["translation"]
            if columns is None or columns.names != list(record):
                columns = self._columns(list(record), line)
            cells = columns.texts(list(record.values()), f"{self.name}:{line}")
            yield self._row(line, *columns.pick(cells))

    def _parallel(self, text: str, path: Path) -> Iterator[FileRow]:
        sources, targets = (each.removesuffix("\n").split("\n") for each in (text, read_text(path)))
        if any(sources[len(targets) :]) or any(targets[len(sources) :]):
            raise HorseshoeError(
                f"{self.name}: has {len(sources):,} lines, but {path} has {len(targets):,}. "
                "Give each source its target, on the line of the same number."
            )
        for line, (source, target) in enumerate(zip(sources, targets, strict=False), 1):
            if source.strip() or target.strip():
                yield self._row(line, source, target, {})

    def _from_lines(self, text: str) -> Iterator[FileRow]:
        grammar, copies, tabbed = self.grammar, self._copies, "\t" in text
        may_be_empty = grammar is not None and grammar.shortest.get(grammar.start) == 0
        rows: list[FileRow] = []
        labelled = None
        for number, line in enumerate(text.removesuffix("\n").split("\n") if text else (), 1):
            cells = [_unquote(cell.strip()) for cell in line.split("\t")]
            is_empty_row = may_be_empty and (len(cells) == 2 if tabbed else copies)
            if not line.strip() and not is_empty_row:
                continue
            if line.lstrip(" ").startswith("#") and self._is_comment(cells):
                continue
            if len(cells) == 1:
                if not (copies or (self.sentences and not tabbed)):
                    raise self._fault(
                        number,
                        "no tab between source and target. Separate them with a tab, start a "
                        "comment with #, or, for CSV, begin with the header `source,target`.",
                    )
                cells.insert(0, cells[0] if copies else "")
            source, target, label, *rest = *cells, "", ""
            labelled = bool(label) if labelled is None else labelled
            # A third cell is a label if every row has one, of one word, and the first is no index.
            is_index = labelled and not rows and source.isdigit()
            if any(rest) or bool(label) != labelled or " " in label or is_index:
                raise self._fault(
                    number,
                    f"has {len(cells)} tab-separated cells. Give every line a source and a target, "
                    "and all or none a one-word label, or begin with a header that names the "
                    "`source` and `target` columns.",
                )
            rows.append(self._row(number, source, target, {"label": label} if label else {}))
        if grammar is None and rows:
            self._doubt_first_row(rows, text.split("\n", rows[0].line)[rows[0].line - 1])
        yield from rows

    def _is_comment(self, cells: list[str]) -> bool:
        """Formal languages use # as a word, so a line that is a whole pair is not a comment."""
        if self.grammar is None:
            return not any(cells[1:])
        return cells[0].split()[0] not in self.grammar.words or not (cells[1:] or self._copies)

    def _doubt_first_row(self, rows: list[FileRow], written: str) -> None:
        first, below = rows[0], list(dropwhile(lambda row: not row.target, rows))
        # A spreadsheet pads a title with tabs, which makes it look like a pair without a target.
        is_title = below and not first.target and all(row.target for row in below)
        if is_title and not written.endswith('\t""'):
            raise self._fault(
                first.line,
                "could be a title or a pair with an empty target. Start a title with #, or write "
                'an empty target as "".',
            )
        words = {*first.source, *first.target}
        others = (row.source + row.target for row in rows[1:])
        if rows[1:] and all(map(words.isdisjoint, others)):
            log.warning(
                "%s:%d: shares no word with any other line, but is read as a row. If it is a "
                "header, name its columns `source` and `target`; if a title, start it with #.",
                *(self.name, first.line),
            )

    def _row(self, line: int, source: str, target: str, columns: dict[str, str]) -> FileRow:
        row = FileRow(line, tuple(source.split()), tuple(target.split()), columns)
        if (length := max(len(row.source), len(row.target))) > MAX_LENGTH:
            raise self._fault(
                line,
                f"a sentence has {length} words; the limit is {MAX_LENGTH}. Shorten or remove it.",
            )
        return row


def _unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if QUOTED_CELL.fullmatch(cell) else cell
