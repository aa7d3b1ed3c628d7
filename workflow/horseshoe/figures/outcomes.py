"""Where the runs of each condition end, and how steadily they got there."""

from itertools import product
from textwrap import fill, wrap
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from horseshoe.analysis.columns import FOLLOWS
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

TOTAL_VARIATION = "Total variation"
NO_VARIATION = "No run has a total variation."
MARKS = "Each mark is a run, with the median and the 35th to 65th percentile."
MOST_LINES = 3  # of a level's name under the axis; names that need more are slanted
SLANTED_LETTERS = 24


class Facet(NamedTuple):
    eval_set: str
    measure: str
    title: str = ""


def total_variation(tables: Tables, axis: Axes | None = None) -> Plot:
    """Total variation by condition."""
    plot = Plot(tables, axis)
    if plot.runs.total_variation[plot.runs.eval_set == plot.study.focus].isna().all():
        return plot.blank(NO_VARIATION)
    for panel in _facets(plot, [Facet(plot.study.focus, "total_variation")]):
        panel.set_ylabel(TOTAL_VARIATION)
    from_zero(plot.axes)
    name = plot.set_name(plot.study.focus)
    return plot.finish(f"Total variation of {name} accuracy. {variation_meaning(plot)} {MARKS}")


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


def variation_meaning(plot: Plot) -> str:
    start = plot.study.stability_from
    window = f", from {start:.0%} of training on" if start else ""
    return (
        f"Total variation is the mean change in accuracy from one evaluation to the next{window}."
    )
