"""Where the parts of panels' titles go, so that a grid says each thing once."""

from itertools import zip_longest
from textwrap import fill
from typing import NamedTuple

SEPARATOR = ": "  # between a factor and its level


class Titles(NamedTuple):
    heading: str  # a factor's name, over the whole figure
    above: list[str]  # for each panel
    beside: list[str]  # for each row


def arrange(panels: list[list[str]], columns: int, across: int, up: int, heading: bool) -> Titles:
    """A part that a whole column shares stands over it, and one that a row shares stands beside it.

    `panels` has each panel's parts, row by row. `across` and `up` are the letters that fit along a
    panel's sides. With `heading`, a factor's name that crowds its levels may move over the figure.
    """
    rows = range(0, len(panels), columns)
    is_grid = columns > 1 and len(rows) > 1
    over_columns, over_panels, beside = [], [], []
    for part in map(list, zip_longest(*panels, fillvalue="")):
        if not any(part):
            continue
        if is_grid and all(text == part[n % columns] for n, text in enumerate(part)):
            over_columns.append(part[:columns] + [""] * (len(part) - columns))
        elif is_grid and all(text == part[n - n % columns] for n, text in enumerate(part)):
            beside.append(_wrapped(part[::columns], up))
        else:
            over_panels.append(part)
    above, name = over_columns + over_panels, ""
    if heading and above and max(map(len, above[0])) > across and (name := _factor(above[0])):
        above[0] = [text.removeprefix(name + SEPARATOR) for text in above[0]]
    above = [_wrapped(part, across) for part in above]
    return Titles(name, _stacked(above, len(panels)), _stacked(beside, len(rows)))


def _factor(part: list[str]) -> str:
    """The factor that all of these texts name, if there is one."""
    names = {text.partition(SEPARATOR)[0] if SEPARATOR in text else "" for text in part if text}
    return names.pop() if len(names) == 1 else ""


def _wrapped(part: list[str], letters: int) -> list[str]:
    """If one text must break, all break alike: between the factor and its level."""
    if max(map(len, part)) > letters and _factor(part):
        part = [text.replace(SEPARATOR, ":\n", 1) for text in part]
    return [
        "\n".join(fill(line, letters, break_long_words=False) for line in text.splitlines())
        for text in part
    ]


def _stacked(parts: list[list[str]], count: int) -> list[str]:
    return ["\n".join(part[n] for part in parts if part[n]) for n in range(count)]
