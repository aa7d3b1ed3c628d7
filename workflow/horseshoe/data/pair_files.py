"""Pairs from a user's file: tab-separated text, CSV, JSON Lines or Parquet, told by content."""

import json
import re
import unicodedata
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path
from typing import Any, NamedTuple

from horseshoe.data import tables
from horseshoe.errors import HorseshoeError
from horseshoe.files import decode, read_bytes
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Sentence

COLUMNS = {"source": ("source", "src", "input"), "target": ("target", "tgt", "trg", "output")}
# A cell as a spreadsheet quotes it. A quotation mark that is a word has a space after it.
QUOTED_CELL = re.compile(r'"(?! )(?:[^"]|"")*+"')

_JSON_START = re.compile(r'(?:\s|(?:#|//).*\n)*+(?:\[\s*)?\{\s*"')
_BETWEEN_OBJECTS = re.compile(r"(?:[\s,\[\]]|(?:#|//).*)*+")


class Row(NamedTuple):
    line: int  # in Parquet, the row, counted from 1
    source: Sentence
    target: Sentence


def read_pairs(path: Path) -> list[Row]:
    """Every pair of a file, in order. A file without any is refused."""
    rows = decode_pairs(read_bytes(path), str(path))
    if not rows:
        raise HorseshoeError(f"{path}: holds no pairs. Write one source<TAB>target pair a line.")
    return rows


def decode_pairs(raw: bytes, name: str, grammar: Grammar | None = None) -> list[Row]:
    """The pairs in `raw`. A `grammar` settles what lone sentences, `#` and lone tabs mean."""
    if tables.is_parquet(raw, name):
        records = tables.read_parquet(raw, name).to_pylist()
        return [_from_record(record, name, line) for line, record in enumerate(records, 1)]
    text = decode(raw, name)
    if _JSON_START.match(text) or name.lower().endswith((".json", ".jsonl", ".ndjson")):
        return [_from_record(record, name, line) for line, record in _json_objects(text, name)]
    lines = text.split("\n")
    if header := tables.find_header(lines, _names_both_sides):
        return list(_with_header(lines, header, name))
    rows = list(_as_published(lines, name, grammar))
    if grammar is None:
        _refuse_title(rows, lines, name)
    return rows


def _refuse_title(rows: list[Row], lines: list[str], name: str) -> None:
    """A spreadsheet pads a title with tabs, which makes it look like a pair without a target."""
    below = list(dropwhile(lambda row: not row.target, rows))
    stands_out = below and len(below) < len(rows) and all(row.target for row in below)
    if stands_out and not lines[rows[0].line - 1].endswith('\t""'):
        raise HorseshoeError(
            f"{name}:{rows[0].line}: could be a title or a pair with an empty target. Start a "
            'title with #, or write an empty target as "".'
        )


def _names_both_sides(cells: list[str]) -> bool:
    names = {tables.plain_name(cell) for cell in cells}
    return all(names.intersection(aliases) for aliases in COLUMNS.values())


def _with_header(lines: list[str], header: tables.Header, name: str) -> Iterator[Row]:
    source, target = (_column(header.names, side, name, header.line) for side in COLUMNS)
    for number, line in enumerate(lines[: header.line - 1], 1):
        cells = tables.split_line(line, header.delimiter)
        fills_header = len(cells) == len(header.names) and cells[source] and cells[target]
        if fills_header and not line.startswith("#"):
            raise HorseshoeError(
                f"{name}:{number}: could be a title or a pair, since the header comes later, on "
                f"line {header.line}. Move it below the header, or start it with #."
            )
    prefix = _prefix_column(header.names)
    for number, cells in tables.read_rows(lines, header, name):
        marker = "" if prefix is None else cells[prefix]
        yield _row(cells[source], cells[target], marker, name, number)


def _as_published(lines: list[str], name: str, grammar: Grammar | None) -> Iterator[Row]:
    words = set(grammar.words) if grammar else set()
    copies = grammar is not None and all(rule.source == rule.target for rule in grammar.rules)
    may_be_empty = grammar is not None and grammar.shortest.get(grammar.start) == 0
    for number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in line.split("\t")]
        if not any(cells) and not (may_be_empty and len(cells) == 2):
            continue
        if cells[0].startswith("#"):
            # Formal languages use # as a word, so a line that is a whole pair is not a comment.
            is_pair = cells[0].split()[0] in words if grammar else any(cells[1:])
            if not is_pair or (len(cells) == 1 and not copies):
                continue
        if len(cells) == 1 and not copies:
            raise HorseshoeError(
                f"{name}:{number}: no tab between source and target. Separate them with a tab, "
                "start a comment with #, or, for CSV, begin with the header `source,target`."
            )
        if any(cells[2:]):
            raise HorseshoeError(
                f"{name}:{number}: has {len(cells)} tab-separated cells, not 2. Remove the extra "
                "tabs, or begin with a header that names the `source` and `target` columns."
            )
        sides = [_unquote(cell) for cell in cells[:2]]
        yield _row(sides[0], sides[-1], "", name, number)


def _unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if QUOTED_CELL.fullmatch(cell) else cell


def _json_objects(text: str, name: str) -> Iterator[tuple[int, Any]]:
    """Objects with their lines: one a line, spread over several, or the items of one array."""
    decoder = json.JSONDecoder(object_pairs_hook=_distinct_keys)
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN_OBJECTS.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            record, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            cause = "nested too deeply" if isinstance(error, RecursionError) else error
            raise HorseshoeError(
                f"{name}:{line}: damaged JSON ({getattr(error, 'msg', cause)}). Write each line "
                'like {"source": "...", "target": "..."}.'
            ) from None
        yield line, record


def _distinct_keys(items: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(items)
    if len(record) < len(items):
        raise ValueError("a key appears twice")
    return record


def _from_record(record: Any, name: str, line: int) -> Row:
    if not isinstance(record, dict):
        raise HorseshoeError(f"{name}:{line}: expected an object with `source` and `target` keys.")
    if isinstance(record.get("translation"), dict):
        record = record["translation"]
    keys, values = list(record), list(record.values())
    source, target = (_column(keys, side, name, line) for side in COLUMNS)
    prefix = _prefix_column(keys)
    return _row(
        _text(values[source], keys[source], name, line),
        _text(values[target], keys[target], name, line),
        "" if prefix is None else _text(values[prefix] or "", "prefix", name, line),
        name,
        line,
    )


def _column(names: list[str], side: str, name: str, line: int) -> int:
    if names.count(side) == 1:
        return names.index(side)
    found = [at for at, column in enumerate(names) if tables.plain_name(column) in COLUMNS[side]]
    if len(found) != 1:
        raise HorseshoeError(
            f"{name}:{line}: {'more than one' if found else 'no'} {side} among {names[:12]}. "
            f"Name exactly one of them `{side}`."
        )
    return found[0]


def _prefix_column(names: list[str]) -> int | None:
    return names.index("prefix") if "prefix" in names else None


def _text(value: Any, key: str, name: str, line: int) -> str:
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        value = " ".join(value)
    # JSON can spell half of a surrogate pair, which no file can then hold.
    if not isinstance(value, str) or re.search("[\ud800-\udfff]", value):
        raise HorseshoeError(
            f"{name}:{line}: `{key}` is {value!r:.40}. Give it text, or a list of words."
        )
    return unicodedata.normalize("NFC", value)


def _row(source: str, target: str, prefix: str, name: str, line: int) -> Row:
    """A task prefix such as `passiv: ` becomes the marker that ends the source."""
    marker = prefix.strip().removesuffix(":").split()
    row = Row(line, (*source.split(), *marker), tuple(target.split()))
    if (length := max(len(row.source), len(row.target))) > MAX_LENGTH:
        raise HorseshoeError(
            f"{name}:{line}: a sentence has {length} words; the limit is {MAX_LENGTH}. "
            "Shorten or remove it."
        )
    return row
