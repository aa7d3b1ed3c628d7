"""How a study's conditions are laid out in a figure.

A *factor* is something that the conditions differ in: a grid key, or the list of named conditions.
Its values are its *levels*. `Factors` puts one factor on the axis or palette, and makes panels of
the rest. `arrange_titles` then places the panels' titles so that a grid says each thing once.
`main_sets` and `companion_set` choose the evaluation sets that are shown.
"""

from itertools import zip_longest
from textwrap import fill
from typing import Any, NamedTuple

import matplotlib as mpl
import pandas as pd

from horseshoe.analysis.columns import TASK_SCORES
from horseshoe.analysis.report.labels import (
    base_label,
    condition_label,
    factor_label,
    in_numeric_order,
    level_label,
)
from horseshoe.analysis.settings import Condition, Study

BASE = ""  # the key of the factor whose levels are the study's named conditions
SEPARATOR = ": "  # in a title, between a factor and its level
MARKERS = "osD^vP"
LIGHTEST = 0.88  # how far along a colour map to go; its very end is too pale on white


class Factors:
    """Sorts the highlighted conditions that have runs (`present`) by their factors.

    The *main* factor is the numeric one with the most levels, or else any one with the most levels.
    Each combination of the other factors' levels is a *group*, which usually gets a panel.

    Attributes
    ----------
    title, level_labels
        The main factor's name, and the label of each of its levels by index.
    level_of
        For each condition, the index of its level of the main factor, in the order of display.
    labels, titles
        Each condition's name on one line, and as a panel title with a line for each factor.
    groups
        Each group's title and the names of its conditions.
    """

    def __init__(self, study: Study, present: set[str], main: str | None = None) -> None:
        self.study = study
        conditions = [each for each in study.conditions if each.highlighted]
        levels = {key: _levels(conditions, key) for key in [BASE, *study.grid_keys]}
        varied = [key for key in levels if len(levels[key]) > 1] or [BASE]
        if main not in levels:
            main = max(varied, key=lambda key: (_is_ordered(levels[key]), len(levels[key])))
        self.main, self.levels = main, levels[main]
        self.title = factor_label(study, main) if main != BASE else ""
        others = [key for key in varied if key != main]

        def position(condition: Condition) -> list[int]:
            return [levels[key].index(_value(condition, key)) for key in [*others, main]]

        self.level_of: dict[str, int] = {}
        self.labels: dict[str, str] = {}
        self.titles: dict[str, str] = {}
        self.level_labels: dict[int, str] = {}
        groups: dict[tuple[int, ...], tuple[str, list[str]]] = {}
        for each in sorted((c for c in conditions if c.name in present), key=position):
            *group, index = position(each)
            title = "\n".join(self._title_line(each, key) for key in others)
            groups.setdefault(tuple(group), (title, []))[1].append(each.name)
            self.level_of[each.name] = index
            self.labels[each.name] = condition_label(study, each)
            if len(conditions) > 1 and each.name not in study.labels:
                self.titles[each.name] = f"{title}\n{self._title_line(each, main)}".lstrip()
            else:  # the user's own label, or all the levels of a lone condition
                self.titles[each.name] = condition_label(study, each, between="\n")
            user_label = None if others else study.labels.get(each.name)
            self.level_labels[index] = user_label or self._level_label(each, main)
        self.groups = list(groups.values())
        self.level_labels = dict(sorted(self.level_labels.items()))

    def style(self, index: int) -> dict[str, Any]:
        """Returns the colour and marker of a level of the main factor, by its index."""
        if _is_ordered(self.levels) and len(self.levels) > 1:
            colour = mpl.colormaps[mpl.rcParams["image.cmap"]](
                LIGHTEST * index / (len(self.levels) - 1)
            )
            return {"color": colour, "marker": MARKERS[index % len(MARKERS)]}
        # When the colours run out and repeat, the marker changes.
        rounds = index // len(mpl.rcParams["axes.prop_cycle"])
        return {"color": f"C{index}", "marker": MARKERS[rounds % len(MARKERS)]}

    def _level_label(self, condition: Condition, key: str) -> str:
        if key == BASE:
            return base_label(self.study, condition.base)
        return level_label(self.study, key, condition.point.get(key))

    def _title_line(self, condition: Condition, key: str) -> str:
        level = self._level_label(condition, key)
        return level if key == BASE else factor_label(self.study, key) + SEPARATOR + level


def main_sets(study: Study, runs: pd.DataFrame) -> list[str]:
    """Returns the study's focus, followed by every other whole OOD or test set."""
    if "split" not in runs or (study.focus == "validation" and study.score not in TASK_SCORES):
        return [study.focus]
    own = {"validation", *runs.split[runs.eval_set == study.focus]}
    others = in_numeric_order(s for s in runs.split.dropna().unique() if s not in own)
    return [study.focus, *others]


def companion_set(eval_set: str) -> str:
    """Returns the set whose curve goes beside this one's, to show when the task was learned."""
    return "train" if eval_set == "validation" else "validation"


def _value(condition: Condition, key: str) -> Any:
    return condition.base if key == BASE else condition.point.get(key)


def _levels(conditions: list[Condition], key: str) -> list[Any]:
    """Returns a factor's levels: numbers in order with null last, or else in the study's order."""
    levels = list({repr(_value(each, key)): _value(each, key) for each in conditions}.values())
    return sorted(levels, key=lambda v: (v is None, v)) if _is_ordered(levels) else levels


def _is_ordered(levels: list[Any]) -> bool:
    """Returns whether the levels are numbers (or null), which get an ordered palette."""
    return all(level is None or type(level) in (int, float) for level in levels)


class Titles(NamedTuple):
    """The text to draw around a grid of panels."""

    heading: str  # a factor's name, over the whole figure; often empty
    above: list[str]  # for each panel
    beside: list[str]  # for each row


def arrange_titles(
    panels: list[list[str]], columns: int, across: int, up: int, heading: bool
) -> Titles:
    """Places each line of the panels' titles.

    A line that a whole column shares goes above that column, and one that a whole row shares goes
    beside that row. Any other stays above its panel.

    `panels` has each panel's lines, row by row. `across` and `up` are the characters that fit along
    a panel's width and height. With `heading`, a factor's name that is too long to repeat above
    every column is moved above the whole figure.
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
    if (
        heading
        and above
        and max(map(len, above[0])) > across
        and (name := _common_factor(above[0]))
    ):
        above[0] = [text.removeprefix(name + SEPARATOR) for text in above[0]]
    above = [_wrapped(part, across) for part in above]
    return Titles(name, _stacked(above, len(panels)), _stacked(beside, len(rows)))


def _common_factor(part: list[str]) -> str:
    """Returns the factor that all of these texts name, or an empty string."""
    names = {text.partition(SEPARATOR)[0] if SEPARATOR in text else "" for text in part if text}
    return names.pop() if len(names) == 1 else ""


def _wrapped(part: list[str], width: int) -> list[str]:
    """Wraps the texts. If any is too long, all break between the factor and its level."""
    if max(map(len, part)) > width and _common_factor(part):
        part = [text.replace(SEPARATOR, ":\n", 1) for text in part]
    return [
        "\n".join(fill(line, width, break_long_words=False) for line in text.splitlines())
        for text in part
    ]


def _stacked(parts: list[list[str]], count: int) -> list[str]:
    """Joins the parts into one text for each of `count` panels or rows."""
    return ["\n".join(part[n] for part in parts if part[n]) for n in range(count)]
