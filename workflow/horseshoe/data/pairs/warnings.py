"""Checks that explain why `horseshoe parse` may reject pairs that their author thinks are valid.

They catch problems with how the file was saved, which a plain "rejected" would hide.
"""

from collections.abc import Iterator

from rapidfuzz.distance import OSA
from rapidfuzz.process import extractOne

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.rules import Grammar
from horseshoe.readers.pairs import FileRow

MAX_WORDS_SHOWN = 5


def refuse_dropped_markers(rows: list[FileRow], grammar: Grammar, name: str) -> None:
    """Raise if the task markers are in a column of their own, and not at the end of the sources."""
    if any(grammar.markers.intersection(row.source[-1:]) for row in rows):
        return
    for column in rows[0].columns if rows else ():
        if all(row.columns.get(column, "").removesuffix(":") in grammar.markers for row in rows):
            raise HorseshoeError(
                f"{name}: the column '{column}' holds the markers that should end each source. "
                f"Give --marker-column '{column}', or name that column `prefix` in a header."
            )


def unknown_words(rows: list[FileRow], grammar: Grammar, name: str) -> Iterator[str]:
    """Yield warnings about the first few words of the rows that the grammar lacks."""
    known = set(grammar.words)
    lines: dict[str, int] = {}
    for row in rows:
        if not (known.issuperset(row.source) and known.issuperset(row.target)):
            for word in row.source + row.target:
                if word not in known:
                    lines.setdefault(word, row.line)
    for word, line in list(lines.items())[:MAX_WORDS_SHOWN]:
        nearest = extractOne(word, grammar.words, scorer=OSA.distance, processor=str.casefold)
        hint = f' The nearest is "{nearest[0]}".' if nearest else ""
        yield f'{name}:{line}: "{word}" is no word of the grammar.{hint}'
    if len(lines) > MAX_WORDS_SHOWN:
        yield f"{name}: words that the grammar lacks, in all: {len(lines):,}."
