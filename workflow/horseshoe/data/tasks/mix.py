"""Turning a recipe's percentages into an exact number of rows of each kind.

A *mix* maps each `Cell` (a marker and a kind of sentence) to a relative weight. It starts as the
counts in the task's description, `apply_shares` rescales it by `data.shares`, and `count_rows`
rounds it to whole rows.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import TypeVar

from horseshoe.data.settings import DataSettings
from horseshoe.data.tasks.task import Cell, Task
from horseshoe.errors import HorseshoeError, suggest

K = TypeVar("K")


def stated_mix(task: Task) -> tuple[dict[Cell, float], dict[Cell, float]]:
    """Return the training mix and the OOD mix in the task's description. Either may be empty."""
    train: dict[Cell, float] = {}
    ood: dict[Cell, float] = {}
    for number, entry in enumerate(task.description.constructions):
        counts = entry.train if isinstance(entry.train, dict) else {task.marker: entry.train}
        train |= {task.cell(marker, number): count for marker, count in counts.items() if count}
        if entry.ood:
            ood[task.cell(task.marker, number)] = entry.ood
    return train, ood


def check_recipe(task: Task, recipe: DataSettings) -> None:
    """Raise if the recipe does not fit the task, as far as that can be told without sampling."""
    if task.description.unseen_shapes:
        for key in ("shares", "drop", "diversity", "disambiguating"):
            if getattr(recipe, key):
                raise HorseshoeError(
                    f"data.{key}: the task '{task.name}' has no constructions or rivals for this "
                    "to act on. Remove it, or choose a study without it, such as `original`."
                )
    for key, paths in (("shares", recipe.shares), ("drop", recipe.drop)):
        for label in (label for path in paths for label in path.split("/")):
            if label not in task.labels:
                raise HorseshoeError(
                    f"data.{key}: the task '{task.name}' has no marker or construction '{label}'. "
                    + suggest(label, task.labels)
                )
    if mix := stated_mix(task)[0]:
        apply_shares(mix, recipe.shares)


def apply_shares(mix: dict[Cell, float], shares: dict[str, float]) -> dict[Cell, float]:
    """Return the mix rescaled so that each path in `shares` has its percentage of its parent.

    `{"decl/right-branching": 10}` makes 10% of the `decl` weight right-branching. The other `decl`
    cells share the rest in their old proportions, and the total of `decl` does not change. Shorter
    paths are applied first. This raises if the shares cannot all hold at once.
    """
    by_parent: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
    for path, percent in shares.items():
        *parent, label = path.split("/")
        by_parent[tuple(parent)][label] = percent
    mix = dict(mix)
    for labels in sorted(by_parent, key=lambda labels: (len(labels), labels)):
        rest = [cell for cell in mix if cell.has(list(labels))]
        total, percent_left = sum(mix[cell] for cell in rest), 100.0
        for label, percent in sorted(by_parent[labels].items()):
            chosen = [cell for cell in rest if cell.has([label])]
            rest, percent_left = (
                [cell for cell in rest if cell not in chosen],
                percent_left - percent,
            )
            if percent and not chosen:
                path = "/".join([*labels, label])
                raise HorseshoeError(f"data.shares: the task's mix has no {path} rows to scale.")
            _scale(mix, chosen, total * percent / 100)
        if percent_left < -1e-9 or (
            percent_left > 1e-9 and total and not any(mix[cell] for cell in rest)
        ):
            raise HorseshoeError(
                f"data.shares: the shares of {'/'.join(labels) or 'all'} rows add up to "
                f"{100 - percent_left:g}%, and nothing else can make up the difference. Make them "
                "100."
            )
        _scale(mix, rest, total * max(percent_left, 0) / 100)
    for path, percent in shares.items():
        path_labels = path.split("/")
        part, whole = (
            sum(weight for cell, weight in mix.items() if cell.has(each))
            for each in (path_labels, path_labels[:-1])
        )
        if not math.isclose(100 * part, percent * whole, abs_tol=1e-9):
            raise HorseshoeError(
                f"data.shares: '{path}' overlaps another share, and would come to "
                f"{100 * part / whole:.0f}%, not {percent:g}%. Nest them: marker/construction."
            )
    return mix


def count_rows(mix: dict[Cell, float], total: int, level: int = 1) -> dict[Cell, int]:
    """Return a row count for each cell, in proportion to `mix` and with the sum `total`.

    Rounding is done by marker, then by construction, then by subtype, so each level's total is
    within one row of its share of the level above.
    """
    if level > len(Cell._fields):
        return dict.fromkeys(mix, total)
    groups: dict[tuple[object, ...], dict[Cell, float]] = defaultdict(dict)
    for cell, weight in mix.items():
        if weight:
            groups[cell[:level]][cell] = weight
    totals = apportion({key: sum(group.values()) for key, group in groups.items()}, total)
    parts = (count_rows(group, totals[key], level + 1) for key, group in groups.items())
    return {cell: count for part in parts for cell, count in part.items() if count}


def apportion(weights: Mapping[K, float], total: int) -> dict[K, int]:
    """Split `total` into integers in proportion to `weights`, by the largest remainder method."""
    whole = sum(weights.values())
    exact = {key: round(total * weight / whole, 6) for key, weight in weights.items()}
    counts = {key: int(share) for key, share in exact.items()}
    by_remainder = sorted(exact, key=lambda key: counts[key] - exact[key])
    for key in by_remainder[: total - sum(counts.values())]:
        counts[key] += 1
    return counts


def _scale(mix: dict[Cell, float], cells: list[Cell], total: float) -> None:
    """Rescale the weights of `cells` in place, so that they sum to `total`."""
    current = sum(mix[cell] for cell in cells)
    for cell in cells:
        mix[cell] *= total / current if current else 0
