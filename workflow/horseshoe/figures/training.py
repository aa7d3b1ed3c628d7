"""Figures of runs over the course of training."""

from itertools import product
from math import ceil

import pandas as pd
from matplotlib.axes import Axes

from horseshoe.analysis.tables import Tables
from horseshoe.figures.factors import companion_set
from horseshoe.figures.outcomes import NO_VARIATION
from horseshoe.figures.plot import (
    Plot,
    ink,
    line_handle,
    line_width,
    percent_axis,
    scale_from_zero,
)


def curves(tables: Tables, axis: Axes | None = None, log_steps: bool | None = None) -> Plot:
    """Plots each run's accuracy over training, with a panel for each condition and OOD or test set.

    Validation accuracy is behind it in grey, or training accuracy if the panel shows validation.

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
    >>> plot = figures.curves(load_tables("results/composition"))
    >>> plot.figure.savefig("curves.svg")
    """
    plot = Plot(tables, axis, log_steps=log_steps)
    sets = {name: plot.rows("curves", name) for name in plot.splits()}
    shown = [(name, condition) for name, groups in sets.items() for condition in groups]
    companions = {name: plot.rows("curves", companion_set(name)) for name in sets}
    axes = plot.condition_panels([condition for _, condition in shown], tall=0.9)
    label = "Accuracy" if len(sets) > 1 else plot.accuracy_name(plot.study.focus)
    for panel, (name, condition) in zip(axes, shown, strict=False):
        if condition in companions[name]:
            behind = companions[name][condition]
            plot.plot_runs(panel, behind, "step", "accuracy", color=ink(), alpha=0.2)
            words = "training" if name == "validation" else "validation"
            plot.legend[f"{words} accuracy"] = line_handle(color=ink(0.3))
        plot.plot_runs(panel, sets[name][condition], "step", "accuracy")
        percent_axis(panel, label)
        plot.step_axis(panel)
        if len(shown) > 1:
            title = plot.set_name(name) if len(sets) > 1 else ""
            plot.title(panel, title, plot.factors.titles[condition])
    return plot.finish(f"{label} over training. Each coloured line is a run.")


def examples(tables: Tables, axis: Axes | None = None, log_steps: bool | None = None) -> Plot:
    """Plots the curves of the runs with the least, the median and the most total variation.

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
    >>> plot = figures.examples(load_tables("results/composition"))
    >>> plot.figure.savefig("examples.svg")
    """
    plot = Plot(tables, axis, log_steps=log_steps)
    focus = plot.study.focus
    points = plot.rows("curves", focus)
    runs = plot.runs[(plot.runs.eval_set == focus) & plot.runs.condition.isin(points)]
    ranked = runs.dropna(subset="total_variation").sort_values("total_variation")
    if ranked.empty:
        return plot.blank(NO_VARIATION)
    population = "the runs, none of which learned the task"
    if ranked.learned.any():
        ranked, population = ranked[ranked.learned], "the runs that learned the task"
    ranks = {"Least": 0, "Median": len(ranked) // 2, "Most": -1}
    for panel, (adjective, rank) in zip(plot.panels(len(ranks)), ranks.items(), strict=False):
        run = ranked.iloc[rank]
        rows = points[run.condition]
        plot.plot_runs(panel, rows[rows.seed == run.seed], "step", "accuracy", lw=line_width(1))
        percent_axis(panel, plot.accuracy_name(focus))
        plot.step_axis(panel)
        name = str(run.run) if "run" in run else f"seed {run.seed}"
        condition = plot.factors.titles[run.condition] if len(points) > 1 else ""
        plot.title(panel, f"{adjective}: {run.total_variation:.3f}", condition, name)
    return plot.finish(
        f"Of {population}, those with the least, the median and the most total variation, "
        "as titled."
    )


def dynamics(tables: Tables, axis: Axes | None = None, log_steps: bool | None = None) -> Plot:
    """Plots the learning rate, training loss, validation accuracy and OOD accuracy over training.

    A task without an OOD set has training and validation accuracy instead. The term of
    `training.extra_loss` gets a panel of its own.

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
    >>> plot = figures.dynamics(load_tables("results/composition"))
    >>> plot.figure.savefig("dynamics.svg")
    """
    plot = Plot(tables, axis, log_steps=log_steps)
    focus, points = plot.study.focus, plot.tables["curves"]
    sets = [name for name in (companion_set(focus), focus) if points.eval_set.eq(name).any()]
    shown = [
        ("validation", "learning_rate", "Learning rate"),
        ("validation", "loss", "Training loss (nats)"),
        *([("validation", "extra_loss", "Extra loss")] if _has_extra_loss(points) else []),
        *((name, "accuracy", plot.accuracy_name(name)) for name in sets),
    ]
    groups = plot.factors.groups
    several = len(groups) > 1
    columns = len(shown) if several else ceil(len(shown) / 2)
    axes = plot.panels(len(groups) * len(shown), columns, 0.9, sharey=several and "col")
    plot.add_levels_to_legend(markers=False)
    for panel, ((title, names), each) in zip(axes, product(groups, shown), strict=False):
        eval_set, column, label = each
        rows = points[points.condition.isin(names) & (points.eval_set == eval_set)]
        plot.plot_runs(panel, rows, "step", column)
        plot.step_axis(panel)
        plot.title(panel, title)
        panel.set_ylabel(label)
        if column == "accuracy":
            percent_axis(panel, label)
    return plot.finish("The learning rate, the training loss and accuracy. Each line is a run.")


def learning(tables: Tables, axis: Axes | None = None, log_steps: bool | None = None) -> Plot:
    """Plots a translator's or an acceptor's accuracy and loss over training, for each condition.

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
    >>> plot = figures.learning(load_tables("results/translation"))
    >>> plot.figure.savefig("learning.svg")
    """
    plot = Plot(tables, axis, log_steps=log_steps)
    groups, scores = plot.rows("curves"), plot.rows("runs", "validation")
    axes = plot.panels(2 * len(groups), 4, tall=0.9, sharey=False)
    plot.legend |= {"validation": line_handle(color=ink()), "training": line_handle(color=ink(0.3))}
    for left, right, (name, rows) in zip(axes[::2], axes[1::2], groups.items(), strict=False):
        validation, train = (rows[rows.eval_set == each] for each in ("validation", "train"))
        plot.plot_runs(right, validation, "step", "loss", alpha=0.3)
        plot.plot_runs(right, validation, "step", "eval_loss", alpha=1)
        if len(train):
            plot.plot_runs(left, train, "step", "accuracy", alpha=0.3)
        plot.plot_runs(left, validation, "step", "accuracy", alpha=1)
        if _has_extra_loss(validation):
            plot.plot_runs(right, validation, "step", "extra_loss", ls="--")
            plot.legend["extra loss"] = line_handle(color=ink(), ls="--")
        for column, style in plot.baselines(plot.runs).items():
            left.axhline(scores[name][column].mean(), **style)
            plot.record(column, scores[name], "eval_set", column)
        percent_axis(left, "Valid translations" if plot.study.score == "valid" else "Accuracy")
        right.set_ylabel("Loss (nats)")
        for panel in (left, right):
            plot.step_axis(panel)
            plot.title(panel, plot.factors.titles[name])
    if groups:
        scale_from_zero(axes[1::2])
        if (least := min(panel.dataLim.y0 for panel in axes[1::2])) < 0:  # from an extra loss
            for panel in axes[1::2]:
                panel.set_ylim(bottom=1.06 * least)
    return plot.finish("Accuracy and loss over training. Each coloured line is a run.")


def _has_extra_loss(curves: pd.DataFrame) -> bool:
    return "extra_loss" in curves and curves.extra_loss.notna().any()
