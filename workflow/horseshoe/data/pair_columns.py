"""Which of a table's named columns are the source, the target and the marker."""

import re
import unicodedata
from typing import Any

from horseshoe.data.tables import plain_name
from horseshoe.errors import HorseshoeError, suggest

# What each column may be called.
SOURCE = ("source", "src", "input")
TARGET = ("target", "tgt", "trg", "output")
SENTENCE = ("sentence", "text")  # the source beside a target, and otherwise the target
TRANSLATION = ("translation", "logical_form")
GOOD = ("good", "sentence_good", "grammatical")
BAD = ("bad", "sentence_bad", "ungrammatical")
MARKER = "prefix"


def is_header(cells: list[str], sentences: bool) -> bool:
    names = {plain_name(cell) for cell in cells}

    def has(aliases: tuple[str, ...]) -> bool:
        return not names.isdisjoint(aliases)

    if has(SOURCE + SENTENCE) and has(TARGET + TRANSLATION):
        return True
    if sentences and not has(SOURCE):
        # In a file without a header, such a word may stand alone beside a sentence.
        are_names = not any(" " in cell for cell in cells)
        return (has(GOOD) and has(BAD)) or (has(SENTENCE + TARGET) and are_names)
    return False


class PairColumns:
    """The columns of one header, or of the JSON objects that have the same keys."""

    def __init__(self, names: list[str], place: str, sentences: bool, marker: str | None) -> None:
        self.names, self.place = names, place
        plain = [plain_name(name) for name in names]
        source = next((each for each in (SOURCE, SENTENCE) if set(each).intersection(plain)), None)
        target = next(
            (each for each in (TARGET, TRANSLATION) if set(each).intersection(plain)), None
        )
        if sentences and source != SOURCE and not (source and target):
            self.sides = [self._find(GOOD if set(GOOD).intersection(plain) else source or TARGET)]
        else:
            self.sides = [self._find(source or SOURCE), self._find(target or TARGET)]
        if marker and marker not in names:
            raise HorseshoeError(
                f"{place}: no column is named '{marker}'. {suggest(marker, names)}"
            )
        self.marker = names.index(marker or MARKER) if (marker or MARKER) in names else None
        self.further = {
            BAD[0] if plain[at] in BAD else name: at
            for at, name in enumerate(names)
            if name and at not in (*self.sides, self.marker)
        }

    def _find(self, aliases: tuple[str, ...]) -> int:
        role = aliases[0]
        if self.names.count(role) == 1:
            return self.names.index(role)
        found = [at for at, name in enumerate(self.names) if plain_name(name) in aliases]
        if len(found) != 1:
            raise HorseshoeError(
                f"{self.place}: {'more than one' if found else 'no'} {role} among "
                f"{self.names[:12]}. Name exactly one of them `{role}`."
            )
        return found[0]

    def texts(self, values: list[Any], place: str) -> list[str]:
        """The values of a JSON object or a Parquet row, as a CSV file would hold them."""
        cells = []
        for at, value in enumerate(values):
            if isinstance(value, list) and all(isinstance(word, str) for word in value):
                value = " ".join(value)
            # JSON can spell half of a surrogate pair, which no file can then hold.
            if not isinstance(value, str) or re.search("[\ud800-\udfff]", value):
                if at in self.sides:
                    raise HorseshoeError(
                        f"{place}: `{self.names[at]}` is {value!r:.40}. Give it text, or a list "
                        "of words."
                    )
                value = "" if value is None else ascii(value)
            cells.append(unicodedata.normalize("NFC", value).strip())
        return cells

    def pick(self, cells: list[str]) -> tuple[str, str, dict[str, str]]:
        """A row's source, its target and its further cells. `passiv:` ends a source as `passiv`."""
        *source, target = (cells[at] for at in self.sides)
        if self.marker is not None:
            source.append(cells[self.marker].removesuffix(":"))
        return " ".join(source), target, {name: cells[at] for name, at in self.further.items()}
