"""Pairs or sentences from a user's file: lines of text, or a table with named columns."""

import hashlib
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile, product, zip_longest
from pathlib import Path
from typing import NamedTuple

from horseshoe.errors import HorseshoeError
from horseshoe.files import read_bytes, read_text
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Sentence
from horseshoe.readers.pair_guards import are_column_names, cell_separator, is_heading
from horseshoe.readers.tables import Table, plain_name, read_table

Aliases = tuple[str, ...]  # what a column may be called
SOURCE, TARGET = ("source", "src", "input"), ("target", "tgt", "trg", "output")
SENTENCE, TRANSLATION = ("sentence", "text"), ("translation", "logical_form")
GOOD, BAD = ("good", "sentence_good", "grammatical"), ("bad", "sentence_bad", "ungrammatical")
MARKER = "prefix"

# A cell as a spreadsheet quotes it. A quotation mark that is a word has a space after it.
QUOTED_CELL = re.compile(r'"(?! )(?:[^"]|"")*+"')
_IN_OUT = re.compile(r"(?m)^ *IN:((?: .*?)?) OUT:(?: |$)")
_EQUALS = re.compile(r"(?<![<>!=:])=(?![<>=])")

log = logging.getLogger(__name__)


class FileRow(NamedTuple):
    line: int  # in Parquet, and in JSON that is not an object a line, the row, counted from 1
    source: Sentence
    target: Sentence
    columns: Mapping[str, str]  # the file's further columns, by name


def read_pairs(path: Path, sentences: bool = False) -> list[FileRow]:
    """Every row of a file, in order. With `sentences`, a line without a tab is a row's target."""
    if not (rows := PairReader(str(path), sentences).read(read_bytes(path))):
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
    marker: str = MARKER  # the column whose text ends the source

    def read(self, raw: bytes) -> list[FileRow]:
        found = read_table(raw, self.name, self._is_header)
        # In a grammar of one language, a lone sentence pairs with itself.
        copies = self.grammar is not None and all(r.source == r.target for r in self.grammar.rules)
        if isinstance(found, Table):
            kind, rows = found.kind, list(self._from_table(found))
        elif "\t" in found or copies:
            kind, rows = "lines without a header", self._from_lines(found, copies)
            self._refuse_heading(rows)
        elif self.name.endswith(".src"):
            path = Path(self.name).with_suffix(".tgt")
            kind, rows = f"sources, with their targets in {path}", self._parallel(found, path)
        else:
            kind, rows = self._without_tabs(found)
        if self.marker != MARKER and isinstance(found, str):
            raise self._fault(1, f"no header names the column '{self.marker}'. Add one.")
        log.info("%s: read as %s. Rows: %d.", self.name, kind, len(rows))
        return rows

    def _fault(self, line: int, message: str) -> HorseshoeError:
        return HorseshoeError(f"{self.name}:{line}: {message}")

    def _unknown_header(self, line: int, problem: str, cells: Sequence[str]) -> HorseshoeError:
        needed = "`source` and `target`"
        if self.sentences:
            needed += ", or `sentence` for lone sentences, or `good` and `bad` for minimal pairs"
        shown = ", ".join(f"'{cell:.40}'" for cell in cells[:12])
        return self._fault(
            line,
            f"{problem} The line has {shown}, and a header must name the columns {needed}. If it "
            "is a header, rename its columns; if a title, start it with #; if a row, put a header "
            "above it.",
        )

    def _sides(self, names: list[str]) -> Sequence[Aliases]:
        """What the source, if there is one, and the target are called among `names`."""
        plain = set(map(plain_name, names))
        options: list[Sequence[Aliases]] = [*product((SOURCE, SENTENCE), (TARGET, TRANSLATION))]
        if self.sentences and plain.isdisjoint(SOURCE):
            options += [[GOOD], [SENTENCE], [TARGET]]
        return next((sides for sides in options if all(map(plain.intersection, sides))), ())

    def _is_header(self, cells: list[str]) -> bool:
        sides = self._sides(cells)
        if GOOD in sides:
            return any(plain_name(cell) in BAD for cell in cells)
        # In a file without a header, a word such as `text` may stand alone beside a sentence.
        if len(sides) != 1 or " " in "".join(cells):
            return len(sides) == 2
        # Or beside its inflection.
        return not (cells[1:] and cells[1].isalpha() and cells[1].startswith(cells[0] or " "))

    def _from_table(self, table: Table) -> Iterator[FileRow]:
        names = [column.name for column in table.columns]
        sides = self._sides(names) or (SOURCE, TARGET)
        if self.marker not in (MARKER, *names):
            raise HorseshoeError(f"{self.name}: has no column '{self.marker}' among {names[:12]}.")
        for line, title in table.titles.items():
            if self._sides([name for name in title if title[name]]) == sides:
                raise self._fault(line, "could be a title or a pair. Move it, or start it with #.")
        for line, cells in table.rows():
            *source, target = (cells.pop(self._find(side, cells, names, line)) for side in sides)
            source.append(cells.pop(self.marker, "").strip().removesuffix(":"))
            further = {BAD[0] if plain_name(name) in BAD else name: cells[name] for name in cells}
            yield self._row(line, " ".join(source), target, further)

    def _find(self, side: Aliases, cells: dict[str, str], names: list[str], line: int) -> str:
        """JSON objects may differ in their keys, so each row's side is looked up."""
        found = [name for name in names if name in cells and plain_name(name) in side]
        if len(found := [name for name in found if name == side[0]] or found) != 1:
            fault = f"{'more than one' if found else 'no'} {side[0]} among {names[:12]}"
            raise self._fault(line, f"{fault}. Name one `{side[0]}`, and give it text or words.")
        return found[0]

    def _parallel(self, text: str, path: Path) -> list[FileRow]:
        sources, targets = (each.removesuffix("\n").split("\n") for each in (text, read_text(path)))
        if any(sources[len(targets) :]) or any(targets[len(sources) :]):
            raise HorseshoeError(
                f"{self.name}: has {len(sources):,} lines, but {path} has {len(targets):,}. "
                "Give each source its target, on the line of the same number."
            )
        pairs = enumerate(zip_longest(sources, targets, fillvalue=""), 1)
        return [self._row(line, *pair, {}) for line, pair in pairs if "".join(pair).strip()]

    def _without_tabs(self, text: str) -> tuple[str, list[FileRow]]:
        """What the lines are taken to be, and their rows."""
        if _IN_OUT.search(text):
            return "IN: and OUT: lines", self._from_lines(_IN_OUT.sub(r"\1\t", text), False)
        numbered = enumerate(text.split("\n"), 1)
        lines = {at: line for at, line in numbered if line.strip()[:1] not in ("", "#")}
        if lines and (separator := cell_separator(list(lines.values()))):
            at, first = next(iter(lines.items()))
            problem = (
                f"the lines seem to have cells parted by {separator}, and no tab or known header."
            )
            raise self._unknown_header(at, problem, [first.strip()])
        # Where lone sentences are rows, an equation is one.
        is_word = self.sentences or (self.grammar and "=" in self.grammar.words)
        if not is_word and any(map(_EQUALS.search, lines.values())):
            kind, rows = "equations, split at =", self._equations(lines)
        else:
            kind, rows = "a sentence a line", self._from_lines(text, False)
        self._refuse_heading(rows)
        return kind, rows

    def _equations(self, lines: dict[int, str]) -> list[FileRow]:
        rows = []
        for number, line in lines.items():
            sides = _EQUALS.split(_unquote(line.strip()))
            if len(sides) != 2 or not all(map(str.strip, sides)):
                raise self._fault(
                    number,
                    "has no tab, and no single = between two sides. Put a tab between source and "
                    "target on every line, and start a comment with #.",
                )
            rows.append(self._row(number, sides[0], sides[1], {}))
        return rows

    def _from_lines(self, text: str, copies: bool) -> list[FileRow]:
        grammar, tabbed = self.grammar, "\t" in text
        may_be_empty = grammar is not None and grammar.shortest.get(grammar.start) == 0
        lines = text.removesuffix("\n").split("\n") if text else []
        rows: list[FileRow] = []
        for number, line in enumerate(lines, 1):
            cells = [_unquote(cell.strip()) for cell in line.split("\t")]
            if not line.strip() and not (may_be_empty and (len(cells) == 2 if tabbed else copies)):
                continue
            if line.lstrip(" ").startswith("#"):
                # Formal languages use # as a word, so a line that is a whole pair is no comment.
                is_pair = line.split()[0] in grammar.words if grammar else any(cells[1:])
                if not (is_pair and (cells[1:] or copies)):
                    continue
            if len(cells) == 1 and not (copies or (self.sentences and not tabbed)):
                raise self._fault(
                    number,
                    "no tab between source and target. Separate them with a tab, start a comment "
                    "with #, or, for CSV, begin with the header `source,target`.",
                )
            if len(cells) == 1:
                cells.insert(0, cells[0] if copies else "")
            source, target, label, *rest = *cells, ""
            # A third cell is a label if every row has one, of one word, and the first is no index.
            differs = bool(label) != bool(rows[0].columns) if rows else label and source.isdigit()
            if any(rest) or " " in label or differs:
                if not rows:
                    problem = f"has {len(cells)} tab-separated cells, so the file needs a header."
                    raise self._unknown_header(number, problem, cells)
                raise self._fault(
                    number,
                    f"has {len(cells)} tab-separated cells. Give every line a source, a target and "
                    "at most a one-word label, or a header that names `source` and `target`.",
                )
            rows.append(self._row(number, source, target, {"label": label} if label else {}))
        if grammar is None and rows[1:]:
            self._refuse_padded_title(rows, lines[rows[0].line - 1])
        return rows

    def _refuse_padded_title(self, rows: list[FileRow], written: str) -> None:
        first, below = rows[0], list(dropwhile(lambda row: not row.target, rows))
        # A spreadsheet pads a title with tabs, which makes it look like a pair without a target.
        is_title = below and not first.target and all(row.target for row in below)
        if is_title and not written.endswith('\t""'):
            cure = 'Start a title with #, or write an empty target as "".'
            raise self._fault(first.line, f"could be a title or a pair without a target. {cure}")

    def _refuse_heading(self, rows: list[FileRow]) -> None:
        """A header under names that are not known, or a title, must not pass for a row."""
        if not rows:
            return
        first = _cells(rows[0])
        if self.grammar:  # a row of unknown words is a fair question for a parser
            known = set(self.grammar.words).intersection(rows[0].source + rows[0].target)
            is_odd = not known and are_column_names(first)
        else:
            is_odd = len(rows) > 1 and is_heading(first, map(_cells, rows[1:]))
        if is_odd:
            raise self._unknown_header(rows[0].line, "is unlike the rows below it.", first)

    def _row(self, line: int, source: str, target: str, columns: dict[str, str]) -> FileRow:
        row = FileRow(line, tuple(source.split()), tuple(target.split()), columns)
        if (length := max(len(row.source), len(row.target))) > MAX_LENGTH:
            raise self._fault(line, f"a sentence has {length} words. Cut it to {MAX_LENGTH}.")
        return row


def _cells(row: FileRow) -> list[str]:
    sides = (row.source, row.target) if row.source else (row.target,)
    return [*map(" ".join, sides), *row.columns.values()]


def _unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if QUOTED_CELL.fullmatch(cell) else cell
