"""One look for every figure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from pathlib import Path
from textwrap import fill
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from horseshoe.analysis.settings import Condition
from horseshoe.analysis.tables import Tables
from horseshoe.files import atomic

PALETTE = [sns.color_palette("colorblind")[n] for n in (0, 1, 2, 3, 4, 9, 5, 7, 6, 8)]
MARKERS = "osD^vP"  # once the colours run out
MOST_PANELS = 24
_SHOWN_ELSEWHERE = "never learned|^PARTIAL"
INK = "0.25"
BASELINES: dict[str, dict[str, Any]] = {
    column: {"color": INK, "lw": 0.9, "ls": dashes}
    for column, dashes in {"count_check": "--", "unigrams": ":", "bigrams": "-."}.items()
}
BASELINE_KEY = {column.replace("_", " "): style for column, style in BASELINES.items()}


@dataclass
class Sheet:
    """What a study's figures are drawn from."""

    tables: Tables
    conditions: list[Condition]
    focus: str
    partial: str = ""  # how much is missing, if anything

    @cached_property
    def names(self) -> list[str]:
        """The highlighted conditions that have runs, in the study's order."""
        present = set(self.tables["runs"].condition)
        return [each.name for each in self.conditions if each.highlighted and each.name in present]

    @cached_property
    def _places(self) -> dict[str, int]:
        highlighted = (each.name for each in self.conditions if each.highlighted)
        return {name: place for place, name in enumerate(highlighted)}

    def colour(self, condition: str) -> Any:
        return PALETTE[self._places[condition] % len(PALETTE)]

    def marker(self, condition: str) -> str:
        return MARKERS[self._places[condition] // len(PALETTE) % len(MARKERS)]

    def rows(self, table: str, eval_set: str | None = None) -> dict[str, pd.DataFrame]:
        """A table's rows for each shown condition that has any."""
        rows = self.tables.get(table, pd.DataFrame(columns=["condition", "eval_set"]))
        rows = rows if eval_set is None else rows[rows.eval_set == eval_set]
        groups = dict(iter(rows.groupby("condition")))
        return {name: groups[name] for name in self.names if name in groups}

    @cached_property
    def unlearned(self) -> set[tuple[str, int]]:
        runs = self.tables["runs"]
        return set(
            runs.loc[~runs.learned, ["condition", "seed"]].itertuples(index=False, name=None)
        )

    def caption(self) -> str:
        runs = self.tables["runs"].drop_duplicates(["condition", "seed"])
        counts = runs.groupby("condition").size()
        seeds = str(counts.min()) if counts.nunique() == 1 else f"{counts.min()} to {counts.max()}"
        text = f"{seeds} seed{'s' * (seeds != '1')}" + " a condition" * (len(counts) > 1) + "."
        if self.unlearned:
            text += " Crosses or dotted lines: runs that did not learn the task."
        notes = [
            note for note in self.tables["notes"].note if not re.search(_SHOWN_ELSEWHERE, note)
        ]
        more = [f"{len(notes) - 2} more warnings are in notes.csv."] * (len(notes) > 2)
        return " ".join([text, *notes[:2], *more])


def set_style() -> None:
    sns.set_theme(context="paper", style="ticks", palette=PALETTE)
    mpl.rcParams.update(
        {
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "pdf.fonttype": 42,
            "text.parse_math": False,  # a $ in a condition's name is just a $
        }
    )


def panels(
    count: int = 1, columns: int = 3, size: tuple[float, float] = (3.3, 2.5), **shared: bool
) -> tuple[Figure, list[Axes]]:
    count = max(count, 1)
    columns = min(columns, count)
    rows = ceil(count / columns)
    figure = Figure(figsize=(max(size[0] * columns, 5), size[1] * rows + 0.3), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)  # type: ignore[call-overload]
    for spare in axes[count:]:
        spare.remove()
    for axis in axes[:count]:
        axis.tick_params(labelbottom=True, labelleft=True)
    return figure, axes[:count]


def percent_axis(axis: Axes, label: str) -> None:
    axis.set(ylim=(-0.04, 1.04), ylabel=f"{label} (%)")
    axis.yaxis.set_major_formatter(PercentFormatter(1, decimals=0, symbol=""))


def step_axis(axis: Axes) -> None:
    axis.set_xlabel("Training step")
    axis.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axis.xaxis.set_major_formatter(EngFormatter(sep=""))


def set_name(eval_set: str) -> str:
    return "OOD" + eval_set[3:].replace("-", " ", 1) if eval_set.startswith("ood") else eval_set


def title(axis: Axes, name: str) -> None:
    axis.set_title(fill(name.replace("_", ", "), 42))


def legend(figure: Figure, entries: dict[str, dict[str, Any]]) -> None:
    handles = [Line2D([], [], **style) for style in entries.values()]
    labels = [name.replace("_", ", ").strip(", ") for name in entries]
    figure.legend(handles, labels, loc="outside right center", ncols=ceil(len(entries) / 20))


def condition_key(sheet: Sheet) -> dict[str, dict[str, Any]]:
    return {n: {"color": sheet.colour(n), "marker": sheet.marker(n), "ls": ""} for n in sheet.names}


def dots(axis: Axes, sheet: Sheet, runs: pd.DataFrame, x: Any, y: Any) -> None:
    """One mark for each run of one condition."""
    name, learned = runs.condition.iloc[0], runs.learned.to_numpy()
    x, y = np.asarray(x, float), np.asarray(y, float)
    style = {"color": sheet.colour(name), "s": 26, "alpha": 0.8, "zorder": 3, "clip_on": False}
    axis.scatter(x[learned], y[learned], marker=sheet.marker(name), ec="white", lw=0.4, **style)
    axis.scatter(x[~learned], y[~learned], marker="x", **style)


def jitter(count: int, reach: float = 0.22) -> Sequence[float]:
    """Offsets that keep equal values apart."""
    return np.linspace(-reach, reach, count + 2)[1:-1].tolist()


def seed_lines(axis: Axes, sheet: Sheet, rows: pd.DataFrame, x: str, y: str, **style: Any) -> None:
    """One line for each run of one condition."""
    name = rows.condition.iloc[0]
    for seed, line in rows.groupby("seed"):
        dashes = ":" if (name, seed) in sheet.unlearned else "-"
        defaults = {"color": sheet.colour(name), "lw": 0.8, "alpha": 0.7, "ls": dashes}
        axis.plot(line[x].to_numpy(), line[y].to_numpy(), **defaults | style)


def save(figure: Figure, sheet: Sheet, stem: Path) -> None:
    width = int(figure.get_figwidth() * 17)
    figure.supxlabel(fill(sheet.caption(), width), fontsize=7, color="0.4")
    if sheet.partial:
        figure.suptitle(f"PARTIAL: {sheet.partial}", color="firebrick", weight="bold")
    for suffix, metadata in {"png": {}, "pdf": {"CreationDate": None}}.items():
        with atomic(stem.with_name(f"{stem.name}.{suffix}")) as scratch:
            figure.savefig(scratch, format=suffix, dpi=150, metadata=metadata)
