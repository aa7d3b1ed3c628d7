"""Figures of forks: how copies move apart, what their parent decides, and what a branch does."""

from itertools import product
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from horseshoe.analysis.measures.outcomes import AGREEMENT
from horseshoe.analysis.tables import Tables
from horseshoe.figures import marks
from horseshoe.figures.factors import LIGHTEST
from horseshoe.figures.plot import (
    MOST_COLUMNS,
    MOST_PANELS,
    Plot,
    ink,
    line_handle,
    line_width,
    percent_axis,
    scale_from_zero,
)

MARKS_WIDTH = 0.6  # one fork step's marks take up this share of the distance to the next step
REACH = 0.3  # how far a strip spreads to each side, as a share of the width that it is given
UNLEARNED_COPY = "copy that did not learn the task"
NO_COPIES = "No copy has a final accuracy."


def fork_curves(tables: Tables, axis: Axes | None = None, log_steps: bool | None = None) -> Plot:
    """Plots the curves of each run's forked copies, with a panel for each parent and branch.

    Parameters
    ----------
    tables : dict of str to pandas.DataFrame
        A study's tables, from `load_tables`.
    axis : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure is made.
    log_steps : bool, optional
        Whether steps go on a log axis. By default, the study's `log_steps` decides.

    Returns
    -------
    Plot
        Has the attributes `figure`, `axes`, `data` and `caption`.

    Examples
    --------
    >>> plot = figures.fork_curves(load_tables("results/commitment"))
    >>> plot.figure.savefig("fork_curves.svg")
    """
    plot = Plot(tables, axis, log_steps=log_steps)
    focus = plot.study.focus
    copies, parents = plot.rows("fork_curves"), plot.rows("curves", focus)
    if not copies:
        return plot.blank("No copy has a curve.")
    fans = [  # one for each condition and branch
        (name, branch, rows)
        for name, each in copies.items()
        for branch, rows in each.groupby("branch", sort=False)
    ]
    seeds = list(pd.concat(copies.values()).seed.unique())
    # Several fans each get one row of panels, so that a column is one parent.
    shown = seeds[: MOST_PANELS if len(fans) == 1 else MOST_COLUMNS]
    axes = plot.panels(len(fans) * len(shown), len(shown) if len(fans) > 1 else 0, tall=1.1)
    plot.legend["parent"] = line_handle(color=ink())
    learned = plot.tables["forks"][["condition", "seed", "branch", "fork_step", "copy", "learned"]]
    colours = step_colours(plot, pd.concat(copies.values()).fork_step)
    for panel, ((name, branch, rows), seed) in zip(axes, product(fans, shown), strict=False):
        rows, parent = rows[rows.seed == seed], parents[name][parents[name].seed == seed]
        rows = rows.merge(learned, "left")
        copy, by_step = ["fork_step", "copy"], {"hue": "fork_step", "palette": colours}
        style = by_step | {"lw": line_width(0.5), "alpha": 0.8}
        failed = rows.learned.eq(False)
        marks.lines(panel, rows[~failed], "step", "accuracy", copy, **style)
        marks.lines(panel, rows[failed], "step", "accuracy", copy, ls=":", **style)
        dots = by_step | {"s": mpl.rcParams["lines.markersize"] ** 2 / 2, "linewidth": 0}
        marks.points(panel, rows.groupby(copy).tail(1), "step", "accuracy", zorder=4, **dots)
        if not rows.learned.all():
            plot.legend[UNLEARNED_COPY] = line_handle(color=ink(), ls=":")
        plot.record("copy", rows, "branch", "fork_step", "copy", "step", "accuracy", "learned")
        plot.plot_runs(panel, parent, "step", "accuracy", color=ink(), alpha=1, zorder=3)
        starts = rows[["fork_step"]].drop_duplicates()
        if len(starts) and len(parent):
            starts = starts.assign(
                step=starts.fork_step,
                accuracy=np.interp(starts.fork_step, parent.step, parent.accuracy),
            )
            rim = {"edgecolor": ink(), "linewidth": line_width(0.4), "zorder": 5}
            marks.points(panel, starts, "step", "accuracy", **by_step, **rim)
        percent_axis(panel, plot.accuracy_name(focus))
        plot.step_axis(panel)
        condition = plot.factors.titles[name] if len(copies) > 1 else ""
        named = _branch_label(plot, branch) if len(fans) > len(copies) else ""
        plot.title(panel, condition, named, f"Seed {seed}")
    rest = f" Only the first {len(shown)} seeds are drawn." if len(shown) < len(seeds) else ""
    return plot.finish(
        f"{plot.accuracy_name(focus)} of each run (black) and of its copies, which part from "
        f"it at the circles.{rest}"
    )


def between_parents(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots how much of a copy's final accuracy its parent decides, against the fork step.

    The left panel has the share of the variance that lies between parents. The right one has the
    standard deviation among each parent's copies.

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
    >>> plot = figures.between_parents(load_tables("results/commitment"))
    >>> plot.figure.savefig("between_parents.svg")
    """
    plot = Plot(tables, axis)
    steps = plot.rows("fork_steps")
    if not any(rows.copy_spread.notna().any() for rows in steps.values()):
        return plot.blank("Too few parents have two copies that learned the task.")
    everything = pd.concat(steps.values())
    parents, branches = plot.tables["fork_parents"], list(everything.branch.unique())
    shown = list(product(plot.factors.groups, branches))
    axes = plot.panels(2 * len(shown), 2, sharey="col")
    plot.add_levels_to_legend()
    plot.legend["copies agree below this"] = line_handle(
        color=ink(0.5), ls="--", lw=line_width(0.6)
    )
    for left, right, ((title, names), branch) in zip(axes[::2], axes[1::2], shown, strict=False):
        names = [name for name in names if name in steps]
        width = _fork_axis([left, right], everything.fork_step) / max(len(names), 1)
        for name, offset in zip(names, _offsets(len(names), width), strict=True):
            rows, style = steps[name].query("branch == @branch"), {"color": plot.colour(name)}
            rows = rows.assign(x=rows.fork_step + offset)
            left.vlines(rows.x, rows.low, rows.high, lw=line_width(0.7), **style)
            marked = plot.factors.style(plot.factors.level_of[name])
            marks.mean_line(left, rows, "x", "between_parents", **marked)
            marks.mean_line(right, rows, "x", "copy_spread", **style)
            columns = ["between_parents", "low", "high", "copy_spread"]
            plot.record("step", rows, "branch", "fork_step", *columns)
            of_branch = parents.query("condition == @name and branch == @branch")
            for step, each in of_branch.groupby("fork_step"):
                plot.strip_runs(
                    right, each, "copy_spread", step + offset, REACH * width, UNLEARNED_COPY
                )
            plot.record("parent", of_branch, "branch", "fork_step", "copy_spread")
        right.axhline(AGREEMENT, color=ink(0.5), ls="--", lw=line_width(0.6))
        percent_axis(left, "Variance between parents")
        right.set_ylabel("Copies' standard deviation")
        for panel in (left, right):
            plot.title(panel, title, _branch_label(plot, branch) if len(branches) > 1 else "")
    scale_from_zero(axes[1::2])
    return plot.finish(
        f"Left: the share of the variance in the copies' final {plot.set_name(plot.study.focus)} "
        "accuracy that lies between parents, with a 95% interval over parents. Right: the standard "
        "deviation among each parent's copies, and its root mean square (line)."
    )


def branches(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots the copies' final accuracy against the fork step, for each branch.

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
    >>> plot = figures.branches(load_tables("results/rescue"))
    >>> plot.figure.savefig("branches.svg")
    """
    plot = Plot(tables, axis)
    forks, steps = plot.rows("forks"), plot.rows("fork_steps")
    if not steps:
        return plot.blank(NO_COPIES)
    everything = pd.concat(forks.values())
    names = list(everything.branch.unique())
    for panel, (name, means) in zip(
        plot.condition_panels(list(steps), tall=1.1), steps.items(), strict=False
    ):
        width = _fork_axis([panel], everything.fork_step) / len(names)
        for number, offset in enumerate(_offsets(len(names), width)):
            branch, colour = names[number], f"C{number}"
            rows, mean = (each[each.branch == branch] for each in (forks[name], means))
            dots = {
                "color": colour,
                "marker": ".",
                "alpha": 0.5,
                "size": 1.3 * mpl.rcParams["lines.markersize"],
            }
            for step, copies in rows.groupby("fork_step"):
                plot.strip_runs(
                    panel,
                    copies,
                    "final_accuracy",
                    step + offset,
                    REACH * width,
                    UNLEARNED_COPY,
                    **dots,
                )
            shifted = mean.assign(x=mean.fork_step + offset)
            marks.mean_line(panel, shifted, "x", "copy_accuracy", marker="_", color=colour)
            plot.legend[_branch_label(plot, branch)] = line_handle(color=colour, marker=".")
            plot.record("copy", rows, "branch", "fork_step", "copy", "final_accuracy", "learned")
            plot.record("mean", mean, "branch", "fork_step", "copy_accuracy")
        parents = plot.runs_that_count(plot.rows("runs", plot.study.focus)[name], "final_accuracy")
        parents = parents.rename(columns={"final_accuracy": "parent_accuracy"})
        if len(parents):
            panel.axhline(
                parents.parent_accuracy.mean(), color=ink(0.5), ls="--", lw=line_width(0.6)
            )
            plot.legend["parents' mean"] = line_handle(color=ink(0.5), ls="--", lw=line_width(0.6))
        plot.record("parent", parents, "parent_accuracy")
        percent_axis(panel, f"Final {plot.set_name(plot.study.focus)} accuracy")
        plot.title(panel, plot.factors.titles[name] if len(steps) > 1 else "")
    return plot.finish(
        f"Final {plot.set_name(plot.study.focus)} accuracy by the step from which a branch's "
        "change holds. Each mark is a copy, and each line the mean over parents."
    )


def step_colours(plot: Plot, fork_steps: pd.Series) -> dict[int, Any]:
    """Returns a colour for each fork step from an ordered palette, and adds them to the legend."""
    steps = sorted(map(int, fork_steps.unique()))
    shades = mpl.colormaps["plasma"](np.linspace(1 - LIGHTEST, LIGHTEST - 0.05, len(steps)))
    colours = dict(zip(steps, map(tuple, shades), strict=True))
    plot.legend |= {
        f"copies from step {step:,}": line_handle(color=c) for step, c in colours.items()
    }
    return colours


def _fork_axis(axes: list[Axes], fork_steps: pd.Series) -> float:
    """Puts the fork steps on the x axes. Returns the width, in steps, for one step's marks."""
    steps = np.sort(fork_steps.unique())
    room = np.diff(steps).min() if len(steps) > 1 else max(steps[0], 1)
    for axis in axes:
        axis.set(xlabel="Fork step", xticks=steps, xlim=(steps[0] - room / 2, steps[-1] + room / 2))
        axis.xaxis.set_major_formatter(EngFormatter(sep=""))
    return float(MARKS_WIDTH * room)


def _offsets(count: int, width: float) -> np.ndarray:
    """Returns `count` offsets that are `width` apart and centred on 0."""
    return (np.arange(count) - (count - 1) / 2) * width


def _branch_label(plot: Plot, branch: str) -> str:
    return plot.study.labels.get(branch, branch.replace("-", " "))
