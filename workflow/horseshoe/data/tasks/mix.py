"""From a recipe's shares to an exact number of rows for each cell."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import TypeVar

from horseshoe.data.settings import DataSettings
from horseshoe.data.tasks.task import Cell, Task
from horseshoe.errors import HorseshoeError, suggest

K = TypeVar("K")


def stated_mix(task: Task) -> tuple[dict[Cell, float], dict[Cell, float]]:
    """The training and OOD counts in the task's description; either may be empty."""
    train: dict[Cell, float] = {}
    ood: dict[Cell, float] = {}
    for number, entry in enumerate(task.description.constructions):
        counts = entry.train if isinstance(entry.train, dict) else {task.marker: entry.train}
        train |= {task.cell(marker, number): count for marker, count in counts.items() if count}
        if entry.ood:
            ood[task.cell(task.marker, number)] = entry.ood
    return train, ood


def check_recipe(task: Task, recipe: DataSettings) -> None:
    """Find what faults can be found without sampling."""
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
    families: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
    for path, percent in shares.items():
        *parent, label = path.split("/")
        families[tuple(parent)][label] = percent
    mix = dict(mix)
    for labels in sorted(families, key=lambda labels: (len(labels), labels)):
        rest = [cell for cell in mix if cell.has(list(labels))]
        total, left = sum(mix[cell] for cell in rest), 100.0
        for label, percent in sorted(families[labels].items()):
            chosen = [cell for cell in rest if cell.has([label])]
            rest, left = [cell for cell in rest if cell not in chosen], left - percent
            if percent and not chosen:
                path = "/".join([*labels, label])
                raise HorseshoeError(f"data.shares: the task's mix has no {path} rows to scale.")
            _scale(mix, chosen, total * percent / 100)
        if left < -1e-9 or (left > 1e-9 and total and not any(mix[cell] for cell in rest)):
            raise HorseshoeError(
                f"data.shares: the shares of {'/'.join(labels) or 'all'} rows add up to "
                f"{100 - left:g}%, and nothing else can make up the difference. Make them 100."
            )
        _scale(mix, rest, total * max(left, 0) / 100)
    for path, percent in shares.items():
        labels_of = path.split("/")
        part, whole = (
            sum(weight for cell, weight in mix.items() if cell.has(each))
            for each in (labels_of, labels_of[:-1])
        )
        if not math.isclose(100 * part, percent * whole, abs_tol=1e-9):
            raise HorseshoeError(
                f"data.shares: '{path}' overlaps another share, and would come to "
                f"{100 * part / whole:.0f}%, not {percent:g}%. Nest them: marker/construction."
            )
    return mix


def count_rows(mix: dict[Cell, float], total: int, level: int = 1) -> dict[Cell, int]:
    """Rounds by marker, then construction, then subtype, so that each level adds up."""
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
    """Whole shares of `total`, by largest remainder."""
    whole = sum(weights.values())
    exact = {key: round(total * weight / whole, 6) for key, weight in weights.items()}
    counts = {key: int(share) for key, share in exact.items()}
    by_remainder = sorted(exact, key=lambda key: counts[key] - exact[key])
    for key in by_remainder[: total - sum(counts.values())]:
        counts[key] += 1
    return counts


def _scale(mix: dict[Cell, float], cells: list[Cell], total: float) -> None:
    now = sum(mix[cell] for cell in cells)
    for cell in cells:
        mix[cell] *= total / now if now else 0
