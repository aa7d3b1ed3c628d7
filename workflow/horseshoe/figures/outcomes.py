"""Where runs end, and how steadily they got there."""

from itertools import product
from textwrap import fill, wrap
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from horseshoe.analysis.columns import FOLLOWS
from horseshoe.analysis.measures import HIERARCHICAL, LINEAR
from horseshoe.analysis.tables import Tables
from horseshoe.figures.plot import (
    MOST_COLUMNS,
    MOST_PANELS,
    Plot,
    from_zero,
    ink,
    jitter,
    line,
    patch,
    percent_axis,
    plain,
    thick,
)
from horseshoe.figures.smoother import smooth

TOTAL_VARIATION = "Total variation"
NO_VARIATION = "No run has a total variation."
MARKS = "Each mark is a run, with the median and the 35th to 65th percentile."
BINS = 20
MARGIN = 0.13  # the depth of a margin's histogram, as a share of the panel
MOST_LINES = 3  # of a level's name under the axis; names that need more are slanted
SLANTED_LETTERS = 24


class Facet(NamedTuple):
    eval_set: str
    measure: str
    title: str = ""


def horseshoe(tables: Tables, axis: Axes | None = None) -> Plot:
    """Total variation against final accuracy."""
    plot = Plot(tables, axis)
    return _horseshoes(plot, [plot.study.focus])


def horseshoe_by_set(tables: Tables, axis: Axes | None = None) -> Plot:
    """A horseshoe for each labelled part, such as a construction, of the focus's whole set."""
    plot = Plot(tables, axis)
    runs = plot.runs.dropna(subset="total_variation")
    # The tables of format 1 name no split, and have one OOD set.
    splits = runs.get("split", runs.eval_set.str.partition("-")[0])
    whole = splits[runs.eval_set == plot.study.focus]
    parts = runs.eval_set[splits.isin(whole) & (runs.eval_set != splits)]
    return _horseshoes(plot, list(parts.unique()) or [plot.study.focus])


def total_variation(tables: Tables, axis: Axes | None = None) -> Plot:
    """Total variation by condition."""
    plot = Plot(tables, axis)
    if plot.runs.total_variation[plot.runs.eval_set == plot.study.focus].isna().all():
        return plot.blank(NO_VARIATION)
    for panel in _facets(plot, [Facet(plot.study.focus, "total_variation")]):
        panel.set_ylabel(TOTAL_VARIATION)
    from_zero(plot.axes)
    name = plot.set_name(plot.study.focus)
    return plot.finish(f"Total variation of {name} accuracy. {_variation_meaning(plot)} {MARKS}")


def accuracy(tables: Tables, axis: Axes | None = None) -> Plot:
    """Final accuracy by condition, on each whole OOD or test set, and by the strict measure."""
    plot = Plot(tables, axis)
    facets = [Facet(name, "final_accuracy", plot.set_name(name)) for name in plot.splits()]
    strict = ""
    if "strict_accuracy" in plot.runs:
        facets.insert(1, Facet(plot.study.focus, "strict_accuracy", f"{facets[0].title}, strict"))
        strict = " Strict accuracy needs the whole output's word classes to be right too."
    label = "Final accuracy" if len(facets) > 1 else f"Final {facets[0].title} accuracy"
    for panel in _facets(plot, facets):
        percent_axis(panel, label)
    return plot.finish(f"{label}. {MARKS}{strict}")


def accuracy_by_set(tables: Tables, axis: Axes | None = None) -> Plot:
    """Final accuracy by condition, on every OOD or test set and each labelled part of one."""
    plot = Plot(tables, axis)
    sets = [name for name in plot.runs.eval_set.unique() if name not in ("train", "validation")]
    for panel in _facets(plot, [Facet(s, "final_accuracy", plot.set_name(s)) for s in sets]):
        percent_axis(panel, "Final accuracy")
    return plot.finish(f"Final accuracy on each held-out set and each part of one. {MARKS}")


def answers(tables: Tables, axis: Axes | None = None) -> Plot:
    """The share of final answers that follows each rule."""
    plot = Plot(tables, axis)
    rivals = {c: c.removeprefix(FOLLOWS) for c in plot.runs if c.startswith(FOLLOWS)}
    named = plot.study.labels.get("hierarchical")
    rules = {"full_accuracy": f"Right rule: {named}" if named else "Right answer"}
    for column, name in (rivals or {"linear_answers": "linear"}).items():
        rules[column] = f"Rival: {plot.rule_name(name)}"
    rules["neither_answers"] = "No rule's answer"
    with_rivals = plot.runs.eval_set[plot.runs.filter(list(rivals)).notna().any(axis=1)]
    focus, *others = plot.splits()
    sets = [focus, *(name for name in others if name in set(with_rivals))]
    if len(plot.factors.groups) * len(sets) * len(rules) > MOST_PANELS:
        sets = sets[:1]
    facets = [
        Facet(name, column, title + (f" ({plot.set_name(name)})" if sets[1:] else ""))
        for name, (column, title) in product(sets, rules.items())
        if column in plot.runs
    ]
    shown = "" if sets[1:] else f"{plot.set_name(sets[0])} "
    for panel in _facets(plot, facets, len(facets) // len(sets)):
        percent_axis(panel, f"{shown}answers" if shown else "Answers")
    return plot.finish(
        f"The share of final {shown}answers that follows each rule. Where rules agree, an answer "
        f"counts for each of them. {MARKS}"
    )


def strips(plot: Plot, axis: Axes, names: list[str], facet: Facet) -> None:
    """Every run over its level of the main factor, with the median and two percentiles."""
    by_condition = plot.rows("runs", facet.eval_set)
    places = list(plot.factors.level_labels)
    for name in filter(by_condition.__contains__, names):
        runs, place = by_condition[name], places.index(plot.factors.places[name])
        plot.dots(axis, runs, place + jitter(len(runs)), runs[facet.measure])
        plot.record(facet.measure, runs, "eval_set", facet.measure, "learned")
        if len(values := plot.counted(runs, facet.measure)[facet.measure]):
            low, median, high = values.astype(float).quantile([0.35, 0.5, 0.65])
            axis.fill_between([place - 0.36, place + 0.36], low, high, color=ink(0.13), lw=0)
            axis.hlines(median, place - 0.36, place + 0.36, [ink()], lw=thick(1.2), zorder=2)
            plot.key |= {"median": line(color=ink()), "35th to 65th percentile": patch(ink(0.13))}
    level_axis(plot, axis)


def level_axis(plot: Plot, axis: Axes) -> None:
    names = list(plot.factors.level_labels.values())
    room = max(plot.letters(0.85 / plot.columns) // max(len(names), 1) - 1, 1)
    wrapped = [wrap(name, room, break_long_words=False) for name in names]
    crowded = any(
        len(lines) > MOST_LINES or len(text) > room for lines in wrapped for text in lines
    )
    labels = [plain(fill(name, SLANTED_LETTERS if crowded else room)) for name in names]
    slant: dict[str, Any] = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    )
    axis.set_xticks(range(len(labels)), labels, **slant)
    axis.set(xlim=(-0.6, len(labels) - 0.4), xlabel=plot.factors.title)


def _facets(plot: Plot, facets: list[Facet], in_row: int = 0) -> list[Axes]:
    """A panel for each group of conditions and each facet. `in_row` facets belong side by side."""
    groups, in_row = plot.factors.groups, in_row or len(facets)
    count = len(groups) * len(facets)
    axes = plot.panels(count, in_row if count > in_row and 1 < in_row <= MOST_COLUMNS else 0)
    for axis, ((title, names), facet) in zip(axes, product(groups, facets), strict=False):
        strips(plot, axis, names, facet)
        plot.title(axis, facet.title if len(facets) > 1 else "", title)
    return axes


def _horseshoes(plot: Plot, sets: list[str]) -> Plot:
    """A panel for each group of conditions and each evaluation set."""
    if plot.runs.total_variation[plot.runs.eval_set.isin(sets)].isna().all():
        return plot.blank(NO_VARIATION)
    cells = list(product(plot.factors.groups, sets))
    # A fourth column would leave no room for the rules' names.
    columns = 2 if len(sets if sets[1:] else cells) in (2, 4) else 3
    axes = plot.panels(len(cells), columns, tall=1.15)
    plot.key_levels()
    shown, widths, withheld = [], [], False
    for panel, ((title, names), eval_set) in zip(axes, cells, strict=False):
        by_condition = plot.rows("runs", eval_set)
        members = [by_condition[name] for name in names if name in by_condition]
        for runs in members:
            plot.dots(panel, runs, runs.final_accuracy, runs.total_variation)
            baselines = plot.baselines(runs)
            for column, style in baselines.items():
                panel.axvline(
                    runs[column].mean(), **style | {"color": plot.colour(runs.condition.iloc[0])}
                )
            measures = ["final_accuracy", "total_variation", "learned", *baselines]
            plot.record("run", runs, "eval_set", *measures)
        runs = pd.concat([plot.runs[:0], *members])
        counted = plot.counted(runs, "total_variation")
        withheld |= counted.empty and not runs.empty
        widths += _trend(plot, panel, counted, title.replace("\n", ", "), eval_set)
        shown.append(runs[runs.learned].dropna(subset="total_variation"))
        percent_axis(panel, f"Final {plot.set_name(eval_set)} accuracy", "x")
        panel.set_ylabel(TOTAL_VARIATION)
    from_zero(axes, headroom=1.2)
    limits = {}
    for panel, runs, ((title, _), eval_set) in zip(axes, shown, cells, strict=False):
        everyone, limit = plot.runs[plot.runs.eval_set == eval_set], plot.study.stable_below
        if limit is None:
            limit = everyone.total_variation[everyone.stable].max()
        limits[eval_set] = limit
        _mark_regions(plot, panel, everyone, limit)
        _margins(panel, runs)
        plot.title(panel, title)
    trend = "There are too few runs, or they end too close together, for a trend line."
    if withheld:
        trend = "A trend line is withheld, since too many runs did not learn or have no value."
    if widths:
        trend = (
            "The line is a local linear regression over the runs that learned the task, with a "
            f"pointwise 95% band. Its width ({' and '.join(dict.fromkeys(widths))} points) was "
            "chosen by cross-validation, and it is left out where runs are few."
        )
    most = " and ".join(f"{limit:.3g}" for limit in limits.values() if pd.notna(limit))
    stable = f" Stable runs have at most {most}." if most else ""
    return plot.finish(
        f"Total variation against final {' and '.join(map(plot.set_name, sets))} accuracy, one "
        "mark a run. The margins have histograms of the runs that learned the task. "
        f"{_variation_meaning(plot)}{stable} {trend}"
    )


def _variation_meaning(plot: Plot) -> str:
    start = plot.study.stability_from
    window = f", from {start:.0%} of training on" if start else ""
    return (
        f"Total variation is the mean change in accuracy from one evaluation to the next{window}."
    )


def _trend(plot: Plot, axis: Axes, runs: pd.DataFrame, panel: str, eval_set: str) -> list[str]:
    """The smoother's width, if there is one to draw."""
    trend = smooth(runs.final_accuracy.to_numpy(float), runs.total_variation.to_numpy(float))
    if trend is None or np.isnan(trend.fit).all():
        return []
    axis.fill_between(trend.places, trend.low, trend.high, color=ink(0.16), lw=0)
    axis.plot(trend.places, trend.fit, color=ink(), zorder=2)
    plot.key |= {"trend": line(color=ink()), "95% band": patch(ink(0.16))}
    columns = {"final_accuracy": trend.places, "total_variation": trend.fit, "panel": panel}
    columns |= {"eval_set": eval_set, "low": trend.low, "high": trend.high}
    plot.record("trend", pd.DataFrame(columns).dropna(), *columns)
    return [f"{100 * trend.width:.0f}"]


def _mark_regions(plot: Plot, axis: Axes, runs: pd.DataFrame, stable_limit: float) -> None:
    words: dict[str, Any] = {"fontsize": "small", "color": ink(0.7)}
    if pd.notna(stable_limit):
        top = min(stable_limit, axis.get_ylim()[1])
        axis.axhspan(0, top, color="C0", alpha=0.1, lw=0, zorder=0)
        axis.annotate(
            "stable",
            (0.5, 0),
            (0, 2),
            "axes fraction",
            "offset points",
            ha="center",
            va="bottom",
            **words,
        )
    if runs.outcome[runs.learned].isna().all():
        return
    rivals = [c.removeprefix(FOLLOWS) for c in runs if c.startswith(FOLLOWS)] or ["linear"]
    regions = [(HIERARCHICAL, 2, "right", f"{plot.rule_name('hierarchical')} rule →")]
    if len(rivals) == 1:  # Each of several is right on some rows, and so lies anywhere.
        regions.insert(0, (LINEAR, -1, "left", f"← {plot.rule_name(rivals[0])} rule"))
    for edge, end, side, text in regions:
        axis.axvspan(end, edge, color=ink(0.05), lw=0, zorder=0)
        axis.text(
            edge, 0.99, text, transform=axis.get_xaxis_transform(), ha=side, va="top", **words
        )


def _margins(axis: Axes, runs: pd.DataFrame) -> None:
    """Histograms above and beside the panel. The upper one comes first, and takes the title."""
    above = axis.inset_axes((0, 1.02, 1, MARGIN), sharex=axis)
    beside = axis.inset_axes((1.02, 0, MARGIN * 0.8, 1), sharey=axis)
    style: dict[str, Any] = {"fill": True, "color": ink(0.3), "lw": 0}
    above.stairs(*np.histogram(runs.final_accuracy, BINS, (0, 1)), **style)
    counts = np.histogram(runs.total_variation, BINS, axis.get_ylim())
    beside.stairs(*counts, orientation="horizontal", **style)
    above.set_axis_off()
    beside.set_axis_off()
