"""Where runs end, and how steadily they got there."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from horseshoe.figures.style import (
    BASELINE_KEY,
    BASELINES,
    INK,
    Sheet,
    condition_key,
    dots,
    jitter,
    legend,
    panels,
    percent_axis,
    set_name,
    title,
)

SMOOTHING = 0.12  # the kernel's deviation, in accuracy
TV_LABEL = "Total variation (accuracy change per evaluation)"


def horseshoe(sheet: Sheet) -> Figure:
    longest = max(map(len, sheet.names), default=0) * (len(sheet.names) > 1)
    figure, (axis,) = panels(size=(5.2 + 0.075 * longest, 3.8))
    groups = sheet.rows("runs", sheet.focus)
    baselines = BASELINES if "count_check" in sheet.tables["runs"] else {}
    for name, runs in groups.items():
        dots(axis, sheet, runs, 100 * runs.final_accuracy, runs.total_variation)
        for column, style in baselines.items():
            axis.axvline(100 * runs[column].mean(), **style | {"color": sheet.colour(name)})
    if groups:
        runs = pd.concat(groups.values()).query("learned").dropna(subset="total_variation")
        _smoothed(axis, runs.final_accuracy.to_numpy(), runs.total_variation.to_numpy())
    axis.set(xlim=(-4, 104), xlabel=f"Final {set_name(sheet.focus)} accuracy (%)", ylabel=TV_LABEL)
    axis.set_ylim(0, axis.get_ylim()[1] * 1.03)
    key = (condition_key(sheet) if len(sheet.names) > 1 else {}) | (
        BASELINE_KEY if baselines else {}
    )
    if key:
        legend(figure, key)
    return figure


def total_variation(sheet: Sheet) -> Figure:
    figure, (axis,) = panels(size=(_width(sheet), 3.9))
    _strips(axis, sheet, sheet.focus, "total_variation")
    axis.set(ylabel=TV_LABEL.replace(" (", "\n("), ylim=(0, None))
    return figure


def accuracy(sheet: Sheet) -> Figure:
    figure, (axis,) = panels(size=(_width(sheet), 3.9))
    _strips(axis, sheet, sheet.focus, "final_accuracy")
    percent_axis(axis, f"Final {set_name(sheet.focus)} accuracy")
    return figure


def accuracy_by_set(sheet: Sheet) -> Figure:
    sets = [name for name in sheet.tables["runs"].eval_set.unique() if name.startswith("ood-")]
    figure, axes = panels(len(sets), 4, size=(max(2.6, 0.6 * len(sheet.names)), 3.9))
    for axis, eval_set in zip(axes, sets or ["ood"], strict=True):
        _strips(axis, sheet, eval_set, "final_accuracy")
        percent_axis(axis, "Final accuracy")
        title(axis, set_name(eval_set))
    return figure


def _strips(axis: Axes, sheet: Sheet, eval_set: str, measure: str) -> None:
    """Every run, with the median and the 35th and 65th percentiles."""
    groups = sheet.rows("runs", eval_set)
    for place, runs in enumerate(groups.values()):
        dots(axis, sheet, runs, np.add(place, jitter(len(runs))), runs[measure])
        low, median, high = runs[measure].astype(float).quantile([0.35, 0.5, 0.65])
        axis.bar(place, high - low, 0.6, low, color="0.88", lw=0)
        axis.hlines(median, place - 0.3, place + 0.3, INK, lw=1.5, zorder=2)
    labels = [name.replace("_", ", ") for name in groups]
    axis.set_xticks(range(len(groups)), labels, rotation=35, ha="right", rotation_mode="anchor")
    axis.use_sticky_edges = False
    axis.set_xlabel("Line: median.\nBand: 35th to 65th percentile.", fontsize=7, color="0.4")


def _smoothed(axis: Axes, finals: np.ndarray, variations: np.ndarray) -> None:
    """A Gaussian-weighted mean, drawn only where there are runs."""
    if len(finals) >= 8:
        grid = np.linspace(finals.min(), finals.max(), 200)
        weights = np.exp(-0.5 * ((grid[:, None] - finals) / SMOOTHING) ** 2)
        means = np.where(weights.sum(1) > 0.5, weights @ variations / weights.sum(1), np.nan)
        axis.plot(100 * grid, means, color="0.6", lw=2, zorder=1)


def _width(sheet: Sheet) -> float:
    return 2 + 0.55 * len(sheet.names)
