"""Figures of how the runs of each condition end: their accuracy, stability and answers.

Most are strip plots, with the main factor's levels on the x axis and a mark for each run.
"""

from itertools import product
from textwrap import fill, wrap
from typing import Any, NamedTuple

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from horseshoe.analysis.columns import FOLLOWS
from horseshoe.analysis.report.labels import (
    capitalised,
    in_numeric_order,
    numeric_labels,
    variation_meaning,
)
from horseshoe.analysis.tables import Tables
from horseshoe.data.tasks.fronting import DELETED
from horseshoe.figures import marks
from horseshoe.figures.plot import (
    MOST_COLUMNS,
    MOST_PANELS,
    Plot,
    count_axis,
    ink,
    line_handle,
    line_width,
    literal,
    patch_handle,
    percent_axis,
    scale_from_zero,
)

TOTAL_VARIATION = "Total variation"
NO_VARIATION = "No run has a total variation."
STRIP_CAPTION = "Each mark is a run, with the median and the 35th to 65th percentile."
LINES_CAPTION = "Thin lines are runs, and thick lines their mean."
MOST_TICKS = 8  # a numeric label with more values than this does not get a tick at each
GREY = "0.7"
MOST_LINES = 3  # if a tick label would need more lines than this, all are slanted instead
SLANTED_WIDTH = 24  # characters in a line of a slanted label
# The panels of the figure `outputs`, and its legend, which is in the order of DELETED.
FRONTED_TITLES = {"main": "Fronts the main auxiliary", "first": "Fronts the first auxiliary"}
DELETED_LABELS = ["the main one", "the first one", "both", "neither", "writes other auxiliaries"]


class Facet(NamedTuple):
    """What one panel of a strip plot shows."""

    eval_set: str
    column: str  # of the table `runs`
    title: str = ""


def total_variation(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots each run's total variation, by condition.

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
    >>> plot = figures.total_variation(load_tables("results/composition"))
    >>> plot.figure.savefig("total_variation.svg")
    """
    plot = Plot(tables, axis)
    if plot.runs.total_variation[plot.runs.eval_set == plot.study.focus].isna().all():
        return plot.blank(NO_VARIATION)
    for panel in _strip_panels(plot, [Facet(plot.study.focus, "total_variation")]):
        panel.set_ylabel(TOTAL_VARIATION)
    scale_from_zero(plot.axes)
    name = plot.set_name(plot.study.focus)
    return plot.finish(
        f"Total variation of {name} accuracy. {variation_meaning(plot.study)} {STRIP_CAPTION}"
    )


def accuracy(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots each run's final accuracy by condition, on each whole OOD or test set.

    If the task has a strict accuracy, that gets a panel too. So does the accuracy on training rows,
    if the task has no OOD set.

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
    >>> plot = figures.accuracy(load_tables("results/composition"))
    >>> plot.figure.savefig("accuracy.svg")
    """
    plot = Plot(tables, axis)
    facets = [Facet(name, "final_accuracy", plot.set_name(name)) for name in plot.splits()]
    strict = ""
    if "strict_accuracy" in plot.runs:
        facets.insert(1, Facet(plot.study.focus, "strict_accuracy", f"{facets[0].title}, strict"))
        strict = " Strict accuracy needs the whole output's word classes to be right too."
    if plot.study.focus == "validation" and plot.runs.eval_set.eq("train").any():
        facets.insert(0, Facet("train", "final_accuracy", plot.set_name("train")))
    label = "Final accuracy" if len(facets) > 1 else f"Final {facets[0].title} accuracy"
    for panel in _strip_panels(plot, facets):
        percent_axis(panel, label)
    return plot.finish(f"{label}. {STRIP_CAPTION}{strict}")


def accuracy_by_set(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots final accuracy by condition, on every OOD or test set and each labelled part of one.

    The parts of a numeric label, such as length, share one panel with that label on its x axis.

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
    >>> plot = figures.accuracy_by_set(load_tables("results/composition"))
    >>> plot.figure.savefig("accuracy_by_set.svg")
    """
    plot = Plot(tables, axis)
    scored = in_numeric_order(plot.runs.eval_set)
    sets = [name for name in scored if name not in ("train", "validation")] or scored
    numeric = numeric_labels(sets)
    sets = [name for name in sets if not any(name in values for values in numeric.values())]
    facets = [Facet(name, "final_accuracy", plot.set_name(name)) for name in sets]
    for panel in _strip_panels(plot, facets, numeric=numeric):
        percent_axis(panel, "Final accuracy")
    return plot.finish(
        f"Final accuracy on each held-out set and each part of one. {STRIP_CAPTION}"
        + (f" {LINES_CAPTION}" if numeric else "")
    )


def accuracy_by_label(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots final accuracy against each numeric label of the rows, such as their length.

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
    >>> plot = figures.accuracy_by_label(load_tables("results/mine"))
    >>> plot.figure.savefig("accuracy_by_label.svg")
    """
    plot = Plot(tables, axis)
    if not (numeric := numeric_labels(plot.runs.eval_set.unique())):
        return plot.blank("No evaluation set has a numeric label.")
    for panel in _strip_panels(plot, [], numeric=numeric):
        percent_axis(panel, "Final accuracy")
    return plot.finish(f"Final accuracy on the rows with each value of a label. {LINES_CAPTION}")


def accuracy_by_parameters(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots each run's final accuracy against its number of parameters, on a log axis.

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
    >>> plot = figures.accuracy_by_parameters(load_tables("results/depth"))
    >>> plot.figure.savefig("accuracy_by_parameters.svg")
    """
    plot = Plot(tables, axis)
    shown = plot.runs[plot.runs.condition.isin(plot.factors.level_of)]
    if "parameters" not in shown or shown.parameters.isna().all():
        return plot.blank("No run has a number of parameters.")
    sets = plot.splits()
    cells = list(product(plot.factors.groups, sets))
    axes = plot.panels(len(cells), len(sets) if 1 < len(sets) <= MOST_COLUMNS else 0)
    plot.add_levels_to_legend()
    for panel, ((title, names), eval_set) in zip(axes, cells, strict=False):
        runs = shown[shown.condition.isin(names) & (shown.eval_set == eval_set)]
        plot.scatter_runs(panel, runs, "parameters", "final_accuracy")
        plot.record("run", runs, "eval_set", "parameters", "final_accuracy", "learned")
        percent_axis(
            panel, "Final accuracy" if sets[1:] else f"Final {plot.set_name(eval_set)} accuracy"
        )
        plot.title(panel, plot.set_name(eval_set) if sets[1:] else "", title)
    for panel in axes:
        count_axis(panel, "Parameters", shown.parameters.min(), shown.parameters.max())
    return plot.finish("Final accuracy against the number of parameters, one mark a run.")


def answers(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots the share of each run's final answers that follows each rule, by condition.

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
    >>> plot = figures.answers(load_tables("results/composition"))
    >>> plot.figure.savefig("answers.svg")
    """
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
    for panel in _strip_panels(plot, facets, len(facets) // len(sets)):
        percent_axis(panel, capitalised(f"{shown}answers"))
    return plot.finish(
        f"The share of final {shown}answers that follows each rule. Where rules agree, an answer "
        f"counts for each of them. {STRIP_CAPTION}"
    )


def outputs(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots the questions that models write, by which auxiliary they front and which they delete.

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
    >>> plot = figures.outputs(load_tables("results/composition"))
    >>> plot.figure.savefig("outputs.svg")
    """
    plot = Plot(tables, axis)
    written = plot.rows("outputs", plot.study.focus)
    if not written:
        return plot.blank("No run has written out its questions.")
    by_condition = {
        name: rows for name in written if len(rows := plot.rows_of_learned_runs(written[name]))
    }
    if not by_condition:
        return plot.blank("Too few runs learned the task.")
    groups, levels = plot.factors.groups, list(plot.factors.level_labels)
    colours = dict(zip(DELETED, [*(f"C{n}" for n in range(len(DELETED) - 1)), GREY], strict=True))
    axes = plot.panels(len(groups) * len(FRONTED_TITLES), len(FRONTED_TITLES))
    for panel, ((title, names), fronted) in zip(
        axes, product(groups, FRONTED_TITLES), strict=False
    ):
        bars = []
        for name in filter(by_condition.__contains__, names):
            rows = by_condition[name]
            totals = rows[rows.fronted == fronted].groupby("deleted").share.sum()
            shares = totals.reindex(DELETED, fill_value=0).to_numpy() / rows.seed.nunique()
            drawn = rows.iloc[[0] * len(DELETED)].drop(columns="seed")
            drawn = drawn.assign(fronted=fronted, deleted=DELETED, share=shares)
            plot.record("mean", drawn, "fronted", "deleted", "share")
            bars.append(drawn.assign(level=levels.index(plot.factors.level_of[name])))
        if bars:
            sns.histplot(
                pd.concat(bars, ignore_index=True),
                x="level",
                weights="share",
                hue="deleted",
                hue_order=DELETED[::-1],  # seaborn stacks from the top down
                palette=colours,
                multiple="stack",
                discrete=True,
                shrink=0.8,
                alpha=1,
                lw=0,
                legend=False,
                ax=panel,
            )
        percent_axis(panel, f"{plot.set_name(plot.study.focus)} questions")
        level_axis(plot, panel)
        plot.title(panel, FRONTED_TITLES[fronted], title)
    plot.legend_title = "Auxiliary deleted"
    plot.legend |= {
        label: patch_handle(colour)
        for label, colour in zip(DELETED_LABELS, colours.values(), strict=True)
    }
    return plot.finish(
        "Greedy outputs by the auxiliary that they front and the one that they delete, as a mean "
        "over the runs that learned the task. A right question fronts and deletes the main one. "
        "Outputs that begin with any other word are in neither panel."
    )


def draw_strips(plot: Plot, axis: Axes, names: list[str], facet: Facet) -> None:
    """Draws the runs of the named conditions, with each one's median and two percentiles."""
    by_condition = plot.rows("runs", facet.eval_set)
    levels = list(plot.factors.level_labels)
    for name in filter(by_condition.__contains__, names):
        runs, x = by_condition[name], levels.index(plot.factors.level_of[name])
        plot.strip_runs(axis, runs, facet.column, x)
        plot.record(facet.column, runs, "eval_set", facet.column, "learned")
        if len(values := plot.runs_that_count(runs, facet.column)[facet.column]):
            low, median, high = values.astype(float).quantile([0.35, 0.5, 0.65])
            axis.fill_between([x - 0.36, x + 0.36], low, high, color=ink(0.13), lw=0)
            axis.hlines(median, x - 0.36, x + 0.36, [ink()], lw=line_width(1.2), zorder=2)
            plot.legend |= {
                "median": line_handle(color=ink()),
                "35th to 65th percentile": patch_handle(ink(0.13)),
            }
    level_axis(plot, axis)


def level_axis(plot: Plot, axis: Axes) -> None:
    """Labels the x axis with the main factor's levels, wrapped or slanted so that they fit."""
    names = list(plot.factors.level_labels.values())
    room = max(plot.characters_across(0.85 / plot.columns) // max(len(names), 1) - 1, 1)
    wrapped = [wrap(name, room, break_long_words=False) for name in names]
    crowded = any(
        len(lines) > MOST_LINES or len(text) > room for lines in wrapped for text in lines
    )
    labels = [literal(fill(name, SLANTED_WIDTH if crowded else room)) for name in names]
    slant: dict[str, Any] = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    )
    axis.set_xticks(range(len(labels)), labels, **slant)
    axis.set(xlim=(-0.6, len(labels) - 0.4), xlabel=plot.factors.title)
    axis.xaxis.grid(False)


def _strip_panels(
    plot: Plot,
    facets: list[Facet],
    in_row: int = 0,
    numeric: dict[str, dict[str, float]] | None = None,
) -> list[Axes]:
    """Draws a strip plot for each group and facet, with `in_row` facets side by side.

    Each group also gets a panel for each label of `numeric`, which comes from `numeric_labels`.
    """
    shown: list[Facet | str] = [*facets, *(numeric or {})]
    groups, in_row = plot.factors.groups, in_row or len(shown)
    count = len(groups) * len(shown)
    columns = in_row if count > in_row and 1 < in_row <= MOST_COLUMNS else 0
    axes = plot.panels(count, columns, sharex=not numeric)
    if numeric:
        plot.add_levels_to_legend(markers=False)
    for axis, ((title, names), facet) in zip(axes, product(groups, shown), strict=False):
        if isinstance(facet, Facet):
            draw_strips(plot, axis, names, facet)
            plot.title(axis, facet.title if len(shown) > 1 else "", title)
        elif numeric:
            _draw_by_label(plot, axis, names, facet, numeric[facet])
            plot.title(axis, "", title)
    return axes


def _draw_by_label(
    plot: Plot, axis: Axes, names: list[str], label: str, values: dict[str, float]
) -> None:
    """Draws each run's final accuracy against a label's `values`, and each condition's mean."""
    runs = plot.runs[plot.runs.condition.isin(names) & plot.runs.eval_set.isin(values)]
    runs = runs.assign(label_value=runs.eval_set.map(values))
    plot.plot_runs(axis, runs, "label_value", "final_accuracy", record=False, alpha=0.35)
    plot.record("final_accuracy", runs, "eval_set", "label_value", "final_accuracy", "learned")
    for name, each in runs.groupby("condition"):
        parts = [plot.runs_that_count(p, "final_accuracy") for _, p in each.groupby("eval_set")]
        style = {"color": plot.colour(name), "lw": line_width(1.2), "marker": "."}
        marks.mean_line(axis, pd.concat(parts), "label_value", "final_accuracy", **style)
    axis.set_xlabel(capitalised(plot.set_name(label)))
    if len(values) <= MOST_TICKS:
        axis.set_xticks(list(values.values()), [f"{value:g}" for value in values.values()])
    else:
        axis.xaxis.set_major_locator(MaxNLocator(5, integer=True))
