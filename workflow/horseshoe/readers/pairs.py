"""Reading pairs of source and target sentences, or single sentences, from a user's file.

`read_pairs` is the entry point, and returns a list of `FileRow`. `PairReader.read` picks the format
from the content:

- a table with named columns (CSV, JSON or Parquet), which `readers.tables` parses;
- `source<TAB>target` lines without a header, with an optional label in a third cell;
- parallel files, `NAME.src` and `NAME.tgt`;
- lines without tabs: SCAN's `IN: ... OUT: ...`, equations, or one sentence on each line.

A file without a known header is easy to misread: an unknown header would become a training example,
and a CSV row would become one sentence. The last section of this file has the heuristics that
detect those cases, so that the file is refused.
"""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile, product, zip_longest
from pathlib import Path
from typing import NamedTuple

from horseshoe.errors import HorseshoeError
from horseshoe.files import read_bytes, read_text
from horseshoe.readers.tables import Table, normalise_name, read_table

MAX_TOKENS = 500  # in one sentence; a test keeps it equal to the limit of the grammar code

# The accepted names of each column, with the preferred one first.
Aliases = tuple[str, ...]
SOURCE = ("source", "src", "input")
TARGET = ("target", "tgt", "trg", "output")
SENTENCE = ("sentence", "text")
TRANSLATION = ("translation", "logical_form")
GOOD = ("good", "sentence_good", "grammatical")
BAD = ("bad", "sentence_bad", "ungrammatical")
# The default column for the marker: a token such as `quest`, which is appended to the source and
# tells the model which transformation to apply.
MARKER = "prefix"

# A cell in a spreadsheet's quotes. A quotation mark with a space after it is a token instead.
QUOTED_CELL = re.compile(r'"(?! )(?:[^"]|"")*+"')
_SCAN_LINE = re.compile(r"(?m)^ *IN:((?: .*?)?) OUT:(?: |$)")
_EQUALS_SIGN = re.compile(r"(?<![<>!=:])=(?![<>=])")  # not part of <=, ==, => and the like

log = logging.getLogger(__name__)


class FileRow(NamedTuple):
    """One example in a file. A single sentence is a target with an empty source."""

    line: int  # the line number, or the row number from 1 if rows have no lines, as in Parquet
    source: tuple[str, ...]
    target: tuple[str, ...]
    columns: Mapping[str, str]  # the row's other cells, by column name


class Language(NamedTuple):
    """What is known about the language of a file. It settles how ambiguous lines are read."""

    tokens: frozenset[str]  # if `#` or `=` is among them, it is not a comment or a separator
    target_is_source: bool  # if so, a line without a tab is paired with itself
    has_empty_sentence: bool  # if so, a blank line may be an example


def read_pairs(path: Path, sentences: bool = False) -> list[FileRow]:
    """Return every row of a file, in order. With `sentences`, single sentences are allowed too."""
    if not (rows := PairReader(str(path), sentences).read(read_bytes(path))):
        raise HorseshoeError(f"{path}: holds no pairs. Write source<TAB>target on each line.")
    return rows


def rows_digest(path: Path) -> str:
    """Return a hash of a file's rows, which does not depend on its format or encoding."""
    digest = hashlib.sha256()
    for row in read_pairs(path, sentences=True):
        digest.update(ascii((row.source, row.target, sorted(row.columns.items()))).encode())
    return digest.hexdigest()


@dataclass
class PairReader:
    """Turns the bytes of one file into rows."""

    name: str  # the file's path, or what error messages call the stream
    allow_sentences: bool = False  # whether a row may be a single sentence without a source
    language: Language | None = None
    marker_column: str = MARKER

    def read(self, raw: bytes) -> list[FileRow]:
        """Return the rows in `raw`, and log which format it was read as."""
        content = read_table(raw, self.name, self._is_header)
        if isinstance(content, Table):
            description, rows = content.description, list(self._read_table(content))
        elif "\t" in content or self._target_is_source:
            description, rows = "lines without a header", self._read_lines(content)
            self._refuse_unknown_heading(rows)
        elif self.name.endswith(".src"):
            target_path = Path(self.name).with_suffix(".tgt")
            description = f"sources, with their targets in {target_path}"
            rows = self._read_parallel(content, target_path)
        else:
            description, rows = self._read_without_tabs(content)
        if self.marker_column != MARKER and isinstance(content, str):
            raise self._error(1, f"no header names the column '{self.marker_column}'. Add one.")
        log.info("%s: read as %s. Rows: %d.", self.name, description, len(rows))
        return rows

    @property
    def _target_is_source(self) -> bool:
        return self.language is not None and self.language.target_is_source

    # Files with a header

    def _sentence_columns(self, header: list[str]) -> Sequence[Aliases]:
        """Return the aliases of the columns in `header` that hold sentences.

        There are two for pairs (source, then target), one for single sentences, and none if the
        header is unknown.
        """
        names = set(map(normalise_name, header))
        layouts: list[Sequence[Aliases]] = [*product((SOURCE, SENTENCE), (TARGET, TRANSLATION))]
        if self.allow_sentences and names.isdisjoint(SOURCE):
            layouts += [[GOOD], [SENTENCE], [TARGET]]
        return next((layout for layout in layouts if all(map(names.intersection, layout))), ())

    def _is_header(self, cells: list[str]) -> bool:
        """Return whether `cells` are column names, and not an example that uses the same words."""
        columns = self._sentence_columns(cells)
        if GOOD in columns:
            return any(normalise_name(cell) in BAD for cell in cells)
        if len(columns) != 1:
            return len(columns) == 2
        # One known name, such as `text`, may be an example's source. It is taken for one if it
        # stands beside a sentence, or beside its own inflection (`text<TAB>texted`).
        has_sentence = " " in "".join(cells)
        has_inflection = cells[1:] and cells[1].isalpha() and cells[1].startswith(cells[0] or " ")
        return not (has_sentence or has_inflection)

    def _read_table(self, table: Table) -> Iterator[FileRow]:
        """Yield the rows of a table, with each row's marker appended to its source."""
        header = [column.name for column in table.columns]
        columns = self._sentence_columns(header) or (SOURCE, TARGET)
        if self.marker_column not in (MARKER, *header):
            raise HorseshoeError(
                f"{self.name}: has no column '{self.marker_column}' among {header[:12]}."
            )
        for line, title in table.titles.items():
            if self._sentence_columns([name for name in title if title[name]]) == columns:
                raise self._error(
                    line,
                    "could be a title or a pair. Start it with # if it is a title, or else move "
                    "it below the header.",
                )
        for line, cells in table.rows():
            *source, target = (
                cells.pop(self._find_column(aliases, cells, header, line)) for aliases in columns
            )
            source.append(cells.pop(self.marker_column, "").strip().removesuffix(":"))
            others = {
                BAD[0] if normalise_name(name) in BAD else name: cell
                for name, cell in cells.items()
            }
            yield self._make_row(line, " ".join(source), target, others)

    def _find_column(
        self, aliases: Aliases, cells: dict[str, str], header: list[str], line: int
    ) -> str:
        """Return which of `aliases` one row uses. In JSON, that may differ from row to row."""
        preferred = aliases[0]
        found = [name for name in header if name in cells and normalise_name(name) in aliases]
        found = [name for name in found if name == preferred] or found
        if len(found) != 1:
            raise self._error(
                line,
                f"{'more than one' if found else 'no'} {preferred} among {header[:12]}. Name one "
                f"column `{preferred}`, and fill it with text or lists of tokens.",
            )
        return found[0]

    # Files without a header

    def _read_parallel(self, source_text: str, target_path: Path) -> list[FileRow]:
        """Pair each line of `source_text` with the same line of the file at `target_path`."""
        sources = source_text.removesuffix("\n").split("\n")
        targets = read_text(target_path).removesuffix("\n").split("\n")
        if any(sources[len(targets) :]) or any(targets[len(sources) :]):
            raise HorseshoeError(
                f"{self.name}: has {len(sources):,} lines, but {target_path} has "
                f"{len(targets):,}. Put each target on the same line number as its source."
            )
        pairs = enumerate(zip_longest(sources, targets, fillvalue=""), 1)
        return [self._make_row(line, *pair, {}) for line, pair in pairs if "".join(pair).strip()]

    def _read_without_tabs(self, text: str) -> tuple[str, list[FileRow]]:
        """Return a description of the format of a file that has no tabs, and its rows."""
        if _SCAN_LINE.search(text):
            return "IN: and OUT: lines", self._read_lines(_SCAN_LINE.sub(r"\1\t", text))
        lines = {
            number: line
            for number, line in enumerate(text.split("\n"), 1)
            if line.strip()[:1] not in ("", "#")
        }
        if lines and (separator := _likely_separator(list(lines.values()))):
            number, first = next(iter(lines.items()))
            problem = (
                f"the lines seem to have cells separated by {separator}, but the file has no tabs "
                "and no known header."
            )
            raise self._header_error(number, problem, [first.strip()])
        # Where single sentences are allowed, `1 + 1 = 2` is one sentence and is not split.
        equals_is_token = self.allow_sentences or (self.language and "=" in self.language.tokens)
        if not equals_is_token and any(map(_EQUALS_SIGN.search, lines.values())):
            description, rows = "equations, split at =", self._read_equations(lines)
        else:
            description, rows = "one sentence on each line", self._read_lines(text)
        self._refuse_unknown_heading(rows)
        return description, rows

    def _read_equations(self, lines: dict[int, str]) -> list[FileRow]:
        """Split each line at its one `=`, into a source and a target."""
        rows = []
        for number, line in lines.items():
            sides = _EQUALS_SIGN.split(_unquote(line.strip()))
            if len(sides) != 2 or not all(map(str.strip, sides)):
                raise self._error(
                    number,
                    "has no tab, and no single = between two sides. Put a tab between source and "
                    "target on every line, and start a comment with #.",
                )
            rows.append(self._make_row(number, sides[0], sides[1], {}))
        return rows

    def _read_lines(self, text: str) -> list[FileRow]:
        """Read lines that hold `source<TAB>target`, an optional label, or a single sentence."""
        has_tabs, target_is_source = "\t" in text, self._target_is_source
        lines = text.removesuffix("\n").split("\n") if text else []
        rows: list[FileRow] = []
        for number, line in enumerate(lines, 1):
            cells = [_unquote(cell.strip()) for cell in line.split("\t")]
            if self._is_skipped(line, cells, has_tabs):
                continue
            if len(cells) == 1:
                if not (target_is_source or (self.allow_sentences and not has_tabs)):
                    raise self._error(
                        number,
                        "no tab between source and target. Separate them with a tab, start a "
                        "comment with #, or, for CSV, begin with the header `source,target`.",
                    )
                cells.insert(0, cells[0] if target_is_source else "")
            columns = self._label_column(number, cells, rows[0] if rows else None)
            rows.append(self._make_row(number, cells[0], cells[1], columns))
        if self.language is None and len(rows) > 1:
            self._refuse_padded_title(rows, lines[rows[0].line - 1])
        return rows

    def _is_skipped(self, line: str, cells: list[str], file_has_tabs: bool) -> bool:
        """Return whether a line is blank or a comment, and not an example that looks like one."""
        language = self.language
        if not line.strip():
            is_whole_row = len(cells) == 2 if file_has_tabs else self._target_is_source
            return not (language and language.has_empty_sentence and is_whole_row)
        if line.lstrip(" ").startswith("#"):
            # Formal languages use # as a token, so a line that is a whole pair is not a comment.
            is_example = line.split()[0] in language.tokens if language else any(cells[1:])
            return not (is_example and (len(cells) > 1 or self._target_is_source))
        return False

    def _label_column(self, line: int, cells: list[str], first: FileRow | None) -> dict[str, str]:
        """Return a line's third cell as the column `label`, or {} if it has only two cells.

        A label must be one token, and either every row has one or none has. `first` is the file's
        first row, or None if this line is the first.
        """
        source, _, label, *surplus = *cells, ""
        # A first line such as `1<TAB>a<TAB>b` is more likely an index, a source and a target.
        is_unexpected = bool(label) != bool(first.columns) if first else label and source.isdigit()
        if not (any(surplus) or " " in label or is_unexpected):
            return {"label": label} if label else {}
        if first is None:
            problem = f"has {len(cells)} tab-separated cells, so the file needs a header."
            raise self._header_error(line, problem, cells)
        raise self._error(
            line,
            f"has {len(cells)} tab-separated cells. Give every line a source, a target and at most "
            "a one-word label, or add a header that names `source` and `target`.",
        )

    def _refuse_padded_title(self, rows: list[FileRow], first_line: str) -> None:
        """Refuse a first row without a target, if the rows that follow all have one.

        A spreadsheet pads a title with tabs, which makes it look like a pair with an empty target.
        """
        first, below = rows[0], list(dropwhile(lambda row: not row.target, rows))
        may_be_title = below and not first.target and all(row.target for row in below)
        if may_be_title and not first_line.endswith('\t""'):
            hint = 'Start a title with #, or write an empty target as "".'
            raise self._error(first.line, f"could be a title or a pair without a target. {hint}")

    def _refuse_unknown_heading(self, rows: list[FileRow]) -> None:
        """Refuse a first row that looks like a title, or like a header with unknown names."""
        if not rows:
            return
        first = _cells_of(rows[0])
        if self.language:
            # A user may well ask a parser about unknown tokens, so only column names are refused.
            has_known_token = not self.language.tokens.isdisjoint(rows[0].source + rows[0].target)
            is_heading = not has_known_token and _are_column_names(first)
        else:
            is_heading = len(rows) > 1 and _looks_like_heading(first, map(_cells_of, rows[1:]))
        if is_heading:
            raise self._header_error(rows[0].line, "is unlike the rows below it.", first)

    # Rows and errors

    def _make_row(self, line: int, source: str, target: str, columns: dict[str, str]) -> FileRow:
        """Split both sentences at spaces, and refuse one that is too long."""
        row = FileRow(line, tuple(source.split()), tuple(target.split()), columns)
        if (length := max(len(row.source), len(row.target))) > MAX_TOKENS:
            raise self._error(line, f"a sentence has {length} tokens. Shorten it to {MAX_TOKENS}.")
        return row

    def _error(self, line: int, message: str) -> HorseshoeError:
        return HorseshoeError(f"{self.name}:{line}: {message}")

    def _header_error(self, line: int, problem: str, cells: Sequence[str]) -> HorseshoeError:
        """Return an error that shows a line's cells and the column names that a header needs."""
        needed = "`source` and `target`"
        if self.allow_sentences:
            needed += ", or `sentence` for single sentences, or `good` and `bad` for minimal pairs"
        shown = ", ".join(f"'{cell:.40}'" for cell in cells[:12])
        return self._error(
            line,
            f"{problem} The line has {shown}, and a header must name the columns {needed}. If it "
            "is a header, rename its columns; if a title, start it with #; if a row, put a header "
            "above it.",
        )


def _unquote(cell: str) -> str:
    """Return `cell` without the quotes that a spreadsheet put around it."""
    return cell[1:-1].replace('""', '"') if QUOTED_CELL.fullmatch(cell) else cell


# Heuristics for files without a known header. They only ever refuse a file, and never change how
# one is read.

Cells = Sequence[str]  # a row's source, target and label, as far as it has them

_SAMPLE_LINES = 1_000  # how many lines are searched for a separator
# A separator must occur equally often on this share of lines. The rest may be titles or quoted.
_REGULAR_SHARE = 0.9
# A first row of unique tokens is suspicious only if less than this share of rows is like it.
_UNUSUAL_SHARE = 0.02
# How many other rows it takes to judge a first row in which all, or only most, tokens are unique.
_MIN_ROWS_IF_ALL_UNIQUE = 3
_MIN_ROWS_IF_MOST_UNIQUE = 20

# Names that people often give to columns. The list need not be complete: there are other signs.
_COMMON_COLUMN_NAME = re.compile(
    r"(source|src|input|target|tgt|trg|output|sentence|sent|text|translation|question|answer|prompt"
    r"|completion|response|query|statement|command|action|problem|solution|equation|result|lemma"
    r"|stem|form|inflected|inflection|word|tag|feature|label|class|good|bad|col|column)s?(_\w+|\d)?"
)
_SEPARATORS = {
    "a comma": r"(?<=\S),(?=.)|(?<=.),(?=\S)",  # with a space on both sides, it is a token
    "a semicolon": r"(?<=.);(?=.)",
    "a colon": r"(?<=[^:]):+(?=[^:=])",
    "a bar": r"(?<=[^|])\|+(?=[^|])",
    "an arrow": r"(?<=.)(?:->|=>|\u2192)(?=.)",
    "several spaces": r"(?<=\S) {2,}(?=\S)",
}
_DELIMITER_WITHOUT_SPACES = re.compile(r"[^\s,;|]([,;|])[^\s,;|]")


def _likely_separator(lines: Sequence[str]) -> str | None:
    """Return the name of what seems to separate cells in `lines`, or None for plain sentences."""
    sample = [line.strip() for line in lines[:: 1 + len(lines) // _SAMPLE_LINES]]
    for name, pattern in _SEPARATORS.items():
        counts = Counter(len(re.findall(pattern, line)) for line in sample)
        per_line, line_count = counts.most_common(1)[0]
        is_regular = per_line > 0 and line_count >= _REGULAR_SHARE * len(sample)
        # Several wide gaps on each line may just be the aligned tokens of one sentence.
        if is_regular and (per_line == 1 or name != "several spaces"):
            return name
    # The count may vary between lines, but `a,b` on most of them still suggests cells.
    matches = filter(None, map(_DELIMITER_WITHOUT_SPACES.search, sample))
    delimiters = Counter(match[1] for match in matches)
    if 2 * delimiters.total() > len(sample):
        return f"'{delimiters.most_common(1)[0][0]}'"
    return None


def _looks_like_heading(first: Cells, below: Iterable[Cells]) -> bool:
    """Return whether the first row differs from the rows below it as a header or title would.

    The main sign is that most of its tokens are unique, which means that no other row has them.
    """
    tokens = unique = _tokens_of(first)
    others = []
    for row in below:
        others.append(row)
        unique = unique - _tokens_of(row)
        if 2 * len(unique) <= len(tokens):
            return False
    all_unique = unique == tokens
    if all_unique and (_are_column_names(first) or _differs_in_form(first, others)):
        return True
    if len(others) < (_MIN_ROWS_IF_ALL_UNIQUE if all_unique else _MIN_ROWS_IF_MOST_UNIQUE):
        return False
    # Unique tokens mean nothing if other rows have them too, as in a list of inflected words.
    frequency = Counter(token for row in others for token in _tokens_of(row))
    mostly_unique_rows = sum(
        2 * sum(frequency[token] == 1 for token in row) > len(row)
        for row in map(_tokens_of, others)
    )
    return mostly_unique_rows < _UNUSUAL_SHARE * len(others)


def _differs_in_form(first: Cells, others: Sequence[Cells]) -> bool:
    """Return whether `first` has a word above numbers or codes, or capitals above lower case."""
    if len(others) < 2 or not all(first):
        return False
    columns = list(zip(first, *others, strict=False))
    if any(_is_alphabetic(top) and not any(map(_is_alphabetic, below)) for top, *below in columns):
        return True
    return all(
        top[:1].isupper() and not any(cell[:1].isupper() for cell in below)
        for top, *below in columns[:2]
    )


def _are_column_names(cells: Cells) -> bool:
    return all(_COMMON_COLUMN_NAME.fullmatch(normalise_name(cell)) for cell in cells[:2])


def _is_alphabetic(cell: str) -> bool:
    return re.sub(r"[ _'-]", "", cell).isalpha()


def _cells_of(row: FileRow) -> Cells:
    sentences = (row.source, row.target) if row.source else (row.target,)
    return [*map(" ".join, sentences), *row.columns.values()]


def _tokens_of(row: Cells) -> set[str]:
    """Return the tokens of a row's sentences, without its label."""
    return {token for cell in row[:2] for token in cell.split()}
