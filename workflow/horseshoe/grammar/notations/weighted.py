"""The weighted `.gr` notation: a weight, a left side and a right side, as in `1 S NP VP`."""

import re
from collections.abc import Iterator
from itertools import takewhile

from horseshoe.grammar.notations.draft import ARROW, NUMBER, Bare, Draft, Line, Token, read_weight

_FOURTH_COLUMN = re.compile(rf"((?:[^\t]++\t++){{2}}[^\t]++)\t++ *(?:{NUMBER.pattern})(?:\s+#.*)?")


def is_weighted(line: Line) -> bool:
    """Return whether a file's first rule is in this notation."""
    weight, *rest = line.text.split(maxsplit=3)[:3]
    numeric = NUMBER.fullmatch(weight) or line.file.lower().endswith(".gr")
    return bool(numeric) and not any(map(ARROW.search, [weight, *rest]))


def read_weighted(lines: list[Line], warnings: list[str]) -> Iterator[Draft]:
    """Yield the rules. The notation has only one side, so each target equals its source."""
    for line in _without_number_column(lines, warnings):
        tokens = list(takewhile(lambda token: not token.startswith("#"), line.text.split()))
        weight, left, *words = tokens if len(tokens) > 1 else ("", "")
        if not left or any(map(ARROW.fullmatch, [left, *words[:1]])):
            raise line.error("expected a weight, a left side and a right side, as in `1 S NP VP`.")
        right: list[Token] = [Bare(word) for word in words]
        yield Draft(line, left, right, right, read_weight(weight, line))


def _without_number_column(lines: list[Line], warnings: list[str]) -> list[Line]:
    """Return the lines without a trailing column of numbers, if they have one.

    Some files separate their columns with tabs and the right side's tokens with spaces. A number in
    a fourth column is then not part of the rule. This raises if the number could also be a word.
    """
    matches = {line: match[1] for line in lines if (match := _FOURTH_COLUMN.fullmatch(line.text))}
    if not matches:
        return lines
    table = [
        [cell.strip() for cell in re.split("\t+", line.text.split("#")[0].strip())]
        for line in lines
    ]
    has_spaces = any(" " in cell for cells in table for cell in cells)
    tabs_separate_words = any(
        cells[4:] or not NUMBER.fullmatch(cells[3]) for cells in table if cells[3:]
    )
    words = (word for cells in table if cells[2:] for word in cells[2].split())
    may_be_word = tabs_separate_words or any(map(NUMBER.fullmatch, words))
    first = next(iter(matches))
    if has_spaces == may_be_word:
        raise first.error(
            "the number in the fourth column could be a word or no part of the rule. If it is a "
            "word, put a space before it in place of the tab; otherwise delete it."
        )
    if may_be_word:
        return lines
    warnings.append(f"{first.location}: a trailing column of numbers was left out.")
    return [line._replace(text=matches.get(line, line.text)) for line in lines]
