"""A run's copies: how they fan out, how much their parent decides, and what a branch changes."""

from itertools import product
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from horseshoe.analysis.measures.outcomes import AGREEMENT
from horseshoe.analysis.tables import Tables
from horseshoe.figures.factors import LIGHTEST
from horseshoe.figures.plot import (
    MOST_COLUMNS,
    MOST_PANELS,
    Plot,
    from_zero,
    ink,
    jitter,
    line,
    percent_axis,
    step_axis,
    thick,
)

LANE = 0.6  # the share of the room between two fork steps that a step's marks take up
UNLEARNED_COPY = "copy that did not learn the task"
NO_COPIES = "No copy has a final accuracy."


def fork_curves(tables: Tables, axis: Axes | None = None) -> Plot:
    """The copies' curves, fanning out from their parent's: a panel for each parent and branch."""
    plot = Plot(tables, axis)
    focus = plot.study.focus
    copies, parents = plot.rows("fork_curves"), plot.rows("curves", focus)
    if not copies:
        return plot.blank("No copy has a curve.")
    fans = [
        (n, b, rows) for n, each in copies.items() for b, rows in each.groupby("branch", sort=False)
    ]
    seeds = list(pd.concat(copies.values()).seed.unique())
    # Several fans each get one row of panels, so that a column is one parent.
    shown = seeds[: MOST_PANELS if len(fans) == 1 else MOST_COLUMNS]
    axes = plot.panels(len(fans) * len(shown), len(shown) if len(fans) > 1 else 0, tall=1.1)
    plot.key["parent"] = line(color=ink())
    learned = tables["forks"][["condition", "seed", "branch", "fork_step", "copy", "learned"]]
    colours = step_colours(plot, pd.concat(copies.values()).fork_step)
    for panel, ((name, branch, rows), seed) in zip(axes, product(fans, shown), strict=False):
        rows, parent = rows[rows.seed == seed], parents[name][parents[name].seed == seed]
        rows = rows.merge(learned, "left")
        for (step, _), copy in rows.groupby(["fork_step", "copy"]):
            style = {"color": colours[step], "lw": thick(0.5), "alpha": 0.8}
            dashes = "-" if copy.learned.all() else ":"
            panel.plot(copy.step.to_numpy(), copy.accuracy.to_numpy(), ls=dashes, **style)
            panel.plot(copy.step.iloc[-1], copy.accuracy.iloc[-1], ".", **style, zorder=4)
        if not rows.learned.all():
            plot.key[UNLEARNED_COPY] = line(color=ink(), ls=":")
        plot.record("copy", rows, "branch", "fork_step", "copy", "step", "accuracy", "learned")
        plot.seed_lines(panel, parent, "step", "accuracy", color=ink(), alpha=1, zorder=3)
        for step in rows.fork_step.unique():
            height = np.interp(step, parent.step, parent.accuracy)
            panel.plot(step, height, "o", color=colours[step], mec=ink(), mew=thick(0.4), zorder=5)
        percent_axis(panel, f"{plot.set_name(focus)} accuracy")
        step_axis(panel)
        condition = plot.factors.titles[name] if len(copies) > 1 else ""
        named = _branch_label(plot, branch) if len(fans) > len(copies) else ""
        plot.title(panel, condition, named, f"Seed {seed}")
    rest = f" Only the first {len(shown)} seeds are drawn." if len(shown) < len(seeds) else ""
    return plot.finish(
        f"{plot.set_name(focus)} accuracy of each run (black) and of its copies, which part from "
        f"it at the circles.{rest}"
    )


def between_parents(tables: Tables, axis: Axes | None = None) -> Plot:
    """By fork step: the share of variance between parents, and the spread of a parent's copies."""
    plot = Plot(tables, axis)
    steps = plot.rows("fork_steps")
    if not any(rows.copy_spread.notna().any() for rows in steps.values()):
        return plot.blank("Too few parents have two copies that learned the task.")
    everything = pd.concat(steps.values())
    parents, branches = plot.tables["fork_parents"], list(everything.branch.unique())
    shown = list(product(plot.factors.groups, branches))
    axes = plot.panels(2 * len(shown), 2, sharey="col")
    plot.key_levels()
    plot.key["copies agree below this"] = line(color=ink(0.5), ls="--", lw=thick(0.6))
    for left, right, ((title, names), branch) in zip(axes[::2], axes[1::2], shown, strict=False):
        names = [name for name in names if name in steps]
        width = _fork_axis([left, right], everything.fork_step) / max(len(names), 1)
        for name, offset in zip(names, _lanes(len(names), width), strict=True):
            rows, style = steps[name].query("branch == @branch"), {"color": plot.colour(name)}
            places = rows.fork_step + offset
            left.vlines(places, rows.low, rows.high, lw=thick(0.7), **style)
            left.plot(places, rows.between_parents, **plot.factors.style(plot.factors.places[name]))
            right.plot(places, rows.copy_spread, **style)
            columns = ["between_parents", "low", "high", "copy_spread"]
            plot.record("step", rows, "branch", "fork_step", *columns)
            own = parents.query("condition == @name and branch == @branch")
            for step, each in own.groupby("fork_step"):
                plot.dots(
                    right,
                    each,
                    step + offset + width * jitter(len(each)),
                    each.copy_spread,
                    UNLEARNED_COPY,
                )
            plot.record("parent", own, "branch", "fork_step", "copy_spread")
        right.axhline(AGREEMENT, color=ink(0.5), ls="--", lw=thick(0.6))
        percent_axis(left, "Variance between parents")
        right.set_ylabel("Copies' standard deviation")
        for panel in (left, right):
            plot.title(panel, title, _branch_label(plot, branch) if len(branches) > 1 else "")
    from_zero(axes[1::2])
    return plot.finish(
        f"Left: the share of the variance in the copies' final {plot.set_name(plot.study.focus)} "
        "accuracy that lies between parents, with a 95% interval over parents. Right: the standard "
        "deviation among each parent's copies, and its root mean square (line)."
    )


def branches(tables: Tables, axis: Axes | None = None) -> Plot:
    """Final accuracy by fork step, in each branch."""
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
        for number, offset in enumerate(_lanes(len(names), width)):
            branch, colour = names[number], f"C{number}"
            rows, mean = (each[each.branch == branch] for each in (forks[name], means))
            for step, copies in rows.groupby("fork_step"):
                places = step + offset + width * jitter(len(copies))
                ends, learned = copies.final_accuracy.to_numpy(), copies.learned.to_numpy()
                panel.plot(places[learned], ends[learned], ".", color=colour, alpha=0.5, mew=0)
                if not learned.all():
                    panel.plot(places[~learned], ends[~learned], "x", color=colour, alpha=0.5)
                    plot.key[UNLEARNED_COPY] = line(color=ink(), marker="x", ls="")
            panel.plot(mean.fork_step + offset, mean.copy_accuracy, marker="_", color=colour)
            plot.key[_branch_label(plot, branch)] = line(color=colour, marker=".")
            plot.record("copy", rows, "branch", "fork_step", "copy", "final_accuracy", "learned")
            plot.record("mean", mean, "branch", "fork_step", "copy_accuracy")
        parents = plot.counted(plot.rows("runs", plot.study.focus)[name], "final_accuracy")
        parents = parents.rename(columns={"final_accuracy": "parent_accuracy"})
        if len(parents):
            panel.axhline(parents.parent_accuracy.mean(), color=ink(0.5), ls="--", lw=thick(0.6))
            plot.key["parents' mean"] = line(color=ink(0.5), ls="--", lw=thick(0.6))
        plot.record("parent", parents, "parent_accuracy")
        percent_axis(panel, f"Final {plot.set_name(plot.study.focus)} accuracy")
        plot.title(panel, plot.factors.titles[name] if len(steps) > 1 else "")
    return plot.finish(
        f"Final {plot.set_name(plot.study.focus)} accuracy by the step from which a branch's "
        "change holds. Each mark is a copy, and each line the mean over parents."
    )


def step_colours(plot: Plot, fork_steps: pd.Series) -> dict[int, Any]:
    """A colour for each fork step, in their order. They go into the key."""
    steps = sorted(map(int, fork_steps.unique()))
    shades = mpl.colormaps["plasma"](np.linspace(1 - LIGHTEST, LIGHTEST - 0.05, len(steps)))
    colours = dict(zip(steps, map(tuple, shades), strict=True))
    plot.key |= {f"copies from step {step:,}": line(color=c) for step, c in colours.items()}
    return colours


def _fork_axis(axes: list[Axes], fork_steps: pd.Series) -> float:
    """Returns the width, in steps, that one step's marks may take."""
    steps = np.sort(fork_steps.unique())
    room = np.diff(steps).min() if len(steps) > 1 else max(steps[0], 1)
    for axis in axes:
        axis.set(xlabel="Fork step", xticks=steps, xlim=(steps[0] - room / 2, steps[-1] + room / 2))
        axis.xaxis.set_major_formatter(EngFormatter(sep=""))
    return float(LANE * room)


def _lanes(count: int, width: float) -> np.ndarray:
    return (np.arange(count) - (count - 1) / 2) * width


def _branch_label(plot: Plot, branch: str) -> str:
    return plot.study.labels.get(branch, branch.replace("-", " "))
