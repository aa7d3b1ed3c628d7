"""Figures of the probes' readings over training, with a line for each run."""

from itertools import product

import pandas as pd
from matplotlib.axes import Axes

from horseshoe.analysis.probes import READING_KIND
from horseshoe.analysis.report.labels import reading_label
from horseshoe.analysis.tables import Tables
from horseshoe.evaluation.probes import PROBES
from horseshoe.figures.plot import MOST_COLUMNS, MOST_PANELS, Plot
from horseshoe.figures.probes import NO_READINGS

PANEL = [*READING_KIND, "layer"]  # the readings in one panel agree in these columns


def norms(tables: Tables, axis: Axes | None = None, log_steps: bool | None = None) -> Plot:
    """Plots the norm of all the weights over training, and that of each layer's.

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
    >>> plot = figures.norms(load_tables("results/mine"))
    >>> plot.figure.savefig("norms.svg")
    """
    plot = Plot(tables, axis, log_steps=log_steps)
    readings = (
        _readings(plot)
        .query("probe == 'norms'")
        .sort_values("layer", key=lambda layers: layers != "", kind="stable")
    )
    if readings.layer.nunique() * len(plot.factors.groups) > MOST_PANELS:
        readings = readings[readings.layer == ""]
    return _by_step(plot, readings, "The Euclidean norm of the weights")


def tree_projection(
    tables: Tables, axis: Axes | None = None, log_steps: bool | None = None
) -> Plot:
    """Plots the tree score and the bracketing F1 of each run's tree projections over training.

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
    >>> plot = figures.tree_projection(load_tables("results/mine"))
    >>> plot.figure.savefig("tree_projection.svg")
    """
    plot = Plot(tables, axis, log_steps=log_steps)
    readings = _readings(plot).query("probe == 'tree-projection' and layer == ''")
    return _by_step(
        plot, readings, "How tree-like the model is, and how well its trees match the grammar's,"
    )


def attention_by_step(
    tables: Tables, axis: Axes | None = None, log_steps: bool | None = None
) -> Plot:
    """Plots the strongest head's attention to the token that each rule uses, over training.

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
    >>> plot = figures.attention_by_step(load_tables("results/mine"))
    >>> plot.figure.savefig("attention_by_step.svg")
    """
    plot = Plot(tables, axis, log_steps=log_steps)
    readings = _readings(plot).query("probe == 'attention' and measure == 'strongest_head'")
    return _by_step(
        plot,
        readings,
        "The attention that a run's strongest head pays to the word that each rule uses",
    )


def heads_by_step(tables: Tables, axis: Axes | None = None, log_steps: bool | None = None) -> Plot:
    """Plots how well each rule's subnetwork does over training, and how many heads it has.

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
    >>> plot = figures.heads_by_step(load_tables("results/mine"))
    >>> plot.figure.savefig("heads_by_step.svg")
    """
    plot = Plot(tables, axis, log_steps=log_steps)
    readings = _readings(plot).query("probe == 'heads' and layer == ''")
    return _by_step(plot, readings, "The whole model, and the subnetworks fitted to each rule,")


def interpolation_by_step(
    tables: Tables, axis: Axes | None = None, log_steps: bool | None = None
) -> Plot:
    """Plots the loss barrier between each run and the seed before it, over training.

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
    >>> plot = figures.interpolation_by_step(load_tables("results/mine"))
    >>> plot.figure.savefig("interpolation_by_step.svg")
    """
    plot = Plot(tables, axis, log_steps=log_steps)
    readings = _readings(plot).query("probe == 'interpolation' and measure == 'barrier'")
    return _by_step(plot, readings, "The loss barrier between a run and the seed before it")


def own_probes_by_step(
    tables: Tables, axis: Axes | None = None, log_steps: bool | None = None
) -> Plot:
    """Plots each reading of the probes that you wrote, over training.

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
    >>> plot = figures.own_probes_by_step(load_tables("results/mine"))
    >>> plot.figure.savefig("own_probes_by_step.svg")
    """
    plot = Plot(tables, axis, log_steps=log_steps)
    readings = _readings(plot)
    return _by_step(plot, readings[~readings.probe.isin(PROBES)], "Each reading")


def _readings(plot: Plot) -> pd.DataFrame:
    """Returns the readings of the runs that are shown, without those of their forked copies."""
    rows = plot.tables.get("probes", pd.DataFrame(columns=[*PANEL, "condition", "fork_step"]))
    return rows[rows.condition.isin(plot.factors.level_of) & rows.fork_step.isna()]


def _by_step(plot: Plot, readings: pd.DataFrame, subject: str) -> Plot:
    """Draws a panel for each group of conditions and each kind of reading."""
    if readings.empty:
        return plot.blank(NO_READINGS)
    if "step" not in readings:
        return plot.blank("These tables have no steps for their probes.")
    kinds, groups = list(readings.groupby(PANEL, sort=False)), plot.factors.groups
    count = len(groups) * len(kinds)
    # Panels with scales of their own need more room than those that share one.
    columns = 2 if count in (2, 4) else 3
    if len(groups) > 1 and 1 < len(kinds) <= MOST_COLUMNS:
        columns = len(kinds)
    axes = plot.panels(count, columns, tall=0.9, sharey=len(kinds) == 1)
    plot.add_levels_to_legend(markers=False)
    has_layers = readings.layer.ne("").any()
    first: dict[tuple[str, ...], Axes] = {}
    for panel, ((title, names), (kind, rows)) in zip(axes, product(groups, kinds), strict=False):
        probe, measure, eval_set, rule, layer = kind
        # A measure has one scale, except that layers can differ greatly in size.
        leader = first.setdefault((probe, measure, layer), panel)
        if leader is not panel and len(kinds) > 1:
            panel.sharey(leader)
        rows = rows[rows.condition.isin(names)]
        plot.plot_runs(panel, rows, "step", "value", record=False)
        plot.record("run", rows, *PANEL, "step", "value")
        plot.step_axis(panel)
        panel.set_ylabel(reading_label(plot.study, probe, measure, rule))
        where = f"On {plot.set_name(eval_set)} rows" if eval_set else ""
        plot.title(panel, (layer or "Whole model") if has_layers else where, title)
    hint = " Set `training.keep_steps` for more steps." if readings.step.nunique() == 1 else ""
    return plot.finish(f"{subject} at each kept step and at the end. Each line is a run.{hint}")
