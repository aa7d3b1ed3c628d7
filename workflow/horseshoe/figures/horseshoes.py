"""The horseshoe figures: how much each run swung in training, against where it ended."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from horseshoe import migrations
from horseshoe.analysis.columns import FOLLOWS
from horseshoe.analysis.measures.outcomes import HIERARCHICAL, LINEAR
from horseshoe.analysis.report.labels import in_numeric_order, variation_meaning
from horseshoe.analysis.tables import Tables
from horseshoe.figures.outcomes import NO_VARIATION, TOTAL_VARIATION
from horseshoe.figures.plot import (
    MOST_LEVELS,
    Plot,
    ink,
    leave_unlabelled,
    line_handle,
    patch_handle,
    percent_axis,
    scale_from_zero,
)
from horseshoe.figures.smoother import Trend, smooth

BINS = 20
MARGIN = 0.13  # the height of a marginal histogram, as a share of the panel's


def horseshoe(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots each run's total variation against its final accuracy.

    If stable runs commit to one rule or the other, the marks form an arch: the horseshoe.

    Parameters
    ----------
    tables : dict of str to pandas.DataFrame
        A study's tables, from `load_tables`.
    axis : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure is made.

    Returns
    -------
    Plot
        Has the attributes `figure`, `axes`, `data` and `caption`.

    Examples
    --------
    >>> plot = figures.horseshoe(load_tables("results/composition"))
    >>> plot.figure.savefig("horseshoe.svg")
    """
    plot = Plot(tables, axis)
    return _horseshoes(plot, [plot.study.focus])


def horseshoe_by_set(tables: Tables, axis: Axes | None = None) -> Plot:
    """Draws a horseshoe for each labelled part of the main set, such as each construction.

    Parameters
    ----------
    tables : dict of str to pandas.DataFrame
        A study's tables, from `load_tables`.
    axis : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure is made.

    Returns
    -------
    Plot
        Has the attributes `figure`, `axes`, `data` and `caption`.

    Examples
    --------
    >>> plot = figures.horseshoe_by_set(load_tables("results/composition"))
    >>> plot.figure.savefig("horseshoe_by_set.svg")
    """
    plot = Plot(tables, axis)
    runs = plot.runs.dropna(subset="total_variation")
    splits = migrations.splits_of_runs(runs)
    whole = splits[runs.eval_set == plot.study.focus]
    parts = runs.eval_set[splits.isin(whole) & (runs.eval_set != splits)]
    return _horseshoes(plot, in_numeric_order(parts) or [plot.study.focus])


def horseshoe_by_condition(tables: Tables, axis: Axes | None = None) -> Plot:
    """Draws the horseshoe in the layout of Figure 5 of Qin et al.

    Each condition has a panel, with total variation on the x axis and final accuracy on the y axis.
    Every panel shows the same trend, fitted to all the runs.

    Parameters
    ----------
    tables : dict of str to pandas.DataFrame
        A study's tables, from `load_tables`.
    axis : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure is made.

    Returns
    -------
    Plot
        Has the attributes `figure`, `axes`, `data` and `caption`.

    Examples
    --------
    >>> plot = figures.horseshoe_by_condition(load_tables("results/composition"))
    >>> plot.figure.savefig("horseshoe_by_condition.svg")
    """
    plot = Plot(tables, axis)
    by_condition, name = plot.rows("runs", plot.study.focus), plot.set_name(plot.study.focus)
    all_runs = pd.concat([plot.runs[:0], *by_condition.values()])
    if all_runs.total_variation.isna().all():
        return plot.blank(NO_VARIATION)
    counted = plot.runs_that_count(all_runs, "total_variation")
    trend = _fit_trend(plot, counted, "", plot.study.focus)
    axes = plot.panels(len(by_condition), _columns_for(len(by_condition)), tall=1.45)
    for panel, (condition, runs) in zip(axes, by_condition.items(), strict=False):
        plot.scatter_runs(panel, runs, "total_variation", "final_accuracy")
        plot.record("run", runs, "eval_set", "final_accuracy", "total_variation", "learned")
        if trend:
            panel.fill_betweenx(trend.x_grid, trend.low, trend.high, color=ink(0.16), lw=0)
            panel.plot(trend.fit, trend.x_grid, color=ink(), zorder=2)
        percent_axis(panel, f"Final {name} accuracy")
        panel.set(xlabel=TOTAL_VARIATION, xlim=(0, 1.06 * all_runs.total_variation.max() or 1))
        panel.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
        plot.title(panel, plot.factors.titles[condition] if len(by_condition) > 1 else "")
    return plot.finish(
        f"Final {name} accuracy against total variation, one mark a run. "
        f"{variation_meaning(plot.study)} "
        + _trend_caption([trend] if trend else [], withheld=counted.empty)
        + (" It is fitted to all the conditions together." if trend else "")
    )


def _columns_for(panels: int) -> int:
    """Puts a few panels in one row, as the paper does. For more, 0 lets `Plot` choose."""
    return panels if panels <= MOST_LEVELS else 0


def _horseshoes(plot: Plot, sets: list[str]) -> Plot:
    """Draws a horseshoe for each group of conditions and each of the evaluation sets."""
    if plot.runs.total_variation[plot.runs.eval_set.isin(sets)].isna().all():
        return plot.blank(NO_VARIATION)
    cells = list(product(plot.factors.groups, sets))
    # A fourth column would leave no room for the rules' names.
    across = len(sets) if len(sets) > 1 else len(cells)
    columns = 2 if across in (2, 4) else 3
    axes = plot.panels(len(cells), columns, tall=1.15)
    plot.add_levels_to_legend()
    shown, trends, withheld = [], [], False
    for panel, ((title, names), eval_set) in zip(axes, cells, strict=False):
        by_condition = plot.rows("runs", eval_set)
        members = [by_condition[name] for name in names if name in by_condition]
        for runs in members:
            baselines = plot.baselines(runs)
            for column, style in baselines.items():
                panel.axvline(
                    runs[column].mean(), **style | {"color": plot.colour(runs.condition.iloc[0])}
                )
            recorded = ["final_accuracy", "total_variation", "learned", *baselines]
            plot.record("run", runs, "eval_set", *recorded)
        runs = pd.concat([plot.runs[:0], *members])
        plot.scatter_runs(panel, runs, "final_accuracy", "total_variation")
        counted = plot.runs_that_count(runs, "total_variation")
        withheld |= counted.empty and not runs.empty
        if trend := _fit_trend(plot, counted, title.replace("\n", ", "), eval_set):
            panel.fill_between(trend.x_grid, trend.low, trend.high, color=ink(0.16), lw=0)
            panel.plot(trend.x_grid, trend.fit, color=ink(), zorder=2)
            trends.append(trend)
        shown.append(runs[runs.learned].dropna(subset="total_variation"))
        percent_axis(panel, f"Final {plot.set_name(eval_set)} accuracy", "x")
        panel.set_ylabel(TOTAL_VARIATION)
    scale_from_zero(axes, headroom=1.2)
    limits = {}
    for panel, runs, ((title, _), eval_set) in zip(axes, shown, cells, strict=False):
        all_runs, limit = plot.runs[plot.runs.eval_set == eval_set], plot.study.stable_below
        if limit is None:
            limit = all_runs.total_variation[all_runs.stable].max()
        limits[eval_set] = limit
        _mark_regions(plot, panel, all_runs, limit)
        _marginal_histograms(panel, runs)
        plot.title(panel, title)
    most = " and ".join(f"{limit:.3g}" for limit in limits.values() if pd.notna(limit))
    stable = f" Stable runs have at most {most}." if most else ""
    return plot.finish(
        f"Total variation against final {' and '.join(map(plot.set_name, sets))} accuracy, one "
        "mark a run. The margins have histograms of the runs that learned the task. "
        f"{variation_meaning(plot.study)}{stable} {_trend_caption(trends, withheld)}"
    )


def _fit_trend(plot: Plot, runs: pd.DataFrame, panel: str, eval_set: str) -> Trend | None:
    """Fits the trend and adds it to the legend and the data. Returns None if there is none."""
    trend = smooth(runs.final_accuracy.to_numpy(float), runs.total_variation.to_numpy(float))
    if trend is None or np.isnan(trend.fit).all():
        return None
    plot.legend |= {"trend": line_handle(color=ink()), "95% band": patch_handle(ink(0.16))}
    columns = {"final_accuracy": trend.x_grid, "total_variation": trend.fit, "panel": panel}
    columns |= {"eval_set": eval_set, "low": trend.low, "high": trend.high}
    plot.record("trend", pd.DataFrame(columns).dropna(), *columns)
    return trend


def _trend_caption(trends: list[Trend], withheld: bool) -> str:
    """Returns the caption's sentences on how the trends were fitted, or why there are none."""
    sentences = []
    if widths := " and ".join(dict.fromkeys(f"{100 * each.width:.0f}" for each in trends)):
        sentences.append(
            "The line is a local linear regression over the runs that learned the task, with a "
            f"pointwise 95% band. Its width ({widths} points) was chosen by cross-validation, and "
            "it is left out where runs are few."
        )
    if withheld:
        sentences.append("A trend is withheld where too many runs did not learn or have no value.")
    return (
        " ".join(sentences)
        or "There are too few runs, or they end too close together, for a trend line."
    )


def _mark_regions(plot: Plot, axis: Axes, runs: pd.DataFrame, stable_limit: float) -> None:
    """Shades and labels the regions in which a run is stable, or is committed to a rule."""
    text_style: dict[str, Any] = {"fontsize": "small", "color": ink(0.7)}
    if pd.notna(stable_limit):
        top = min(stable_limit, axis.get_ylim()[1])
        axis.axhspan(0, top, color="C0", alpha=0.1, lw=0, zorder=0)
        at_bottom: dict[str, Any] = text_style | {"ha": "center", "va": "bottom"}
        axis.annotate("stable", (0.5, 0), (0, 2), "axes fraction", "offset points", **at_bottom)
    if runs.outcome[runs.learned].isna().all():
        return
    rivals = [c.removeprefix(FOLLOWS) for c in runs if c.startswith(FOLLOWS)] or ["linear"]
    regions = [(HIERARCHICAL, 2, "right", f"{plot.rule_name('hierarchical')} rule →")]
    if len(rivals) == 1:  # With several rivals, low accuracy does not identify one.
        regions.insert(0, (LINEAR, -1, "left", f"← {plot.rule_name(rivals[0])} rule"))
    for edge, end, side, text in regions:
        axis.axvspan(end, edge, color=ink(0.05), lw=0, zorder=0)
        axis.text(
            edge, 0.99, text, transform=axis.get_xaxis_transform(), ha=side, va="top", **text_style
        )


def _marginal_histograms(axis: Axes, runs: pd.DataFrame) -> None:
    """Draws histograms above the panel and to its right.

    The upper one must be added first, because `Plot` puts the title on a panel's first child.
    """
    above = axis.inset_axes((0, 1.02, 1, MARGIN), sharex=axis)
    beside = axis.inset_axes((1.02, 0, MARGIN * 0.8, 1), sharey=axis)
    leave_unlabelled(above, beside)
    if len(runs):
        style = {"bins": BINS, "element": "step", "color": ink(), "alpha": 0.3, "lw": 0}
        sns.histplot(runs, x="final_accuracy", binrange=(0, 1), ax=above, **style)
        sns.histplot(runs, y="total_variation", binrange=axis.get_ylim(), ax=beside, **style)
    above.set_axis_off()
    beside.set_axis_off()
