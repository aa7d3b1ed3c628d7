"""Which of a study's factors goes on an axis or a palette, and which make panels."""

from typing import Any

import matplotlib as mpl

from horseshoe.analysis.report.labels import base_label, condition_label, factor_label, level_label
from horseshoe.analysis.settings import Condition, Study
from horseshoe.figures.titles import SEPARATOR

BASE = ""  # the factor whose levels are the study's named conditions
MARKERS = "osD^vP"
LIGHTEST = 0.88  # of the colour map; its very end is too pale on white


class Factors:
    """The main factor is the numeric one with most levels, or else the one with most levels. Each
    combination of the others is a group, which gets a panel. A title has a line for each factor."""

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

        self.places: dict[str, int] = {}  # each condition's level of the main factor
        self.labels: dict[str, str] = {}  # each condition in full
        self.titles: dict[str, str] = {}  # the same, for its panel
        self.level_labels: dict[int, str] = {}
        groups: dict[tuple[int, ...], tuple[str, list[str]]] = {}
        for each in sorted((c for c in conditions if c.name in present), key=position):
            *group, place = position(each)
            title = "\n".join(self._phrase(each, key) for key in others)
            groups.setdefault(tuple(group), (title, []))[1].append(each.name)
            self.places[each.name] = place
            self.labels[each.name] = condition_label(study, each)
            self.titles[each.name] = self.labels[each.name]
            if len(conditions) > 1 and each.name not in study.labels:
                self.titles[each.name] = f"{title}\n{self._phrase(each, main)}".lstrip()
            own = None if others else study.labels.get(each.name)
            self.level_labels[place] = own or self._level(each, main)
        self.groups = list(groups.values())
        self.level_labels = dict(sorted(self.level_labels.items()))

    def style(self, place: int) -> dict[str, Any]:
        """A level's colour and marker, which are the same in every figure of the study."""
        if _is_ordered(self.levels) and len(self.levels) > 1:
            colour = mpl.colormaps[mpl.rcParams["image.cmap"]](
                LIGHTEST * place / (len(self.levels) - 1)
            )
            return {"color": colour, "marker": MARKERS[place % len(MARKERS)]}
        rounds = place // len(mpl.rcParams["axes.prop_cycle"])
        return {"color": f"C{place}", "marker": MARKERS[rounds % len(MARKERS)]}

    def _level(self, condition: Condition, key: str) -> str:
        if key == BASE:
            return base_label(self.study, condition.base)
        return level_label(self.study, key, condition.point.get(key))

    def _phrase(self, condition: Condition, key: str) -> str:
        level = self._level(condition, key)
        return level if key == BASE else factor_label(self.study, key) + SEPARATOR + level


def _value(condition: Condition, key: str) -> Any:
    return condition.base if key == BASE else condition.point.get(key)


def _levels(conditions: list[Condition], key: str) -> list[Any]:
    """Numbers in order, with null last; anything else as the study lists it."""
    levels = list({repr(_value(each, key)): _value(each, key) for each in conditions}.values())
    return sorted(levels, key=lambda v: (v is None, v)) if _is_ordered(levels) else levels


def _is_ordered(levels: list[Any]) -> bool:
    return all(level is None or type(level) in (int, float) for level in levels)
