"""Figures of the probes' readings of the final weights, set against the run's accuracy."""

from itertools import product

import pandas as pd
from matplotlib.axes import Axes

from horseshoe.analysis.probes import (
    ALL_CONDITIONS,
    KEYS,
    READING_KIND,
    final_readings,
    interpolated_pairs,
    probed_set,
    run_level_readings,
)
from horseshoe.analysis.report.labels import capitalised, reading_label
from horseshoe.analysis.tables import Tables
from horseshoe.evaluation.probes import PROBES
from horseshoe.figures import marks
from horseshoe.figures.forks import step_colours
from horseshoe.figures.plot import (
    MOST_COLUMNS,
    RUN_MARKS,
    Plot,
    ink,
    line_handle,
    line_width,
    percent_axis,
    scale_from_zero,
)

NO_READINGS = "This probe measured no run."
CORRELATION_CAPTION = (
    "Each mark is a run; r is Spearman's correlation over those that learned the task, with a 95% "
    "interval."
)
WORKING = 0.9  # the validation accuracy under which a subnetwork no longer does the task


def attention(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots final accuracy against the strongest head's attention to the token that each rule uses.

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
    >>> plot = figures.attention(load_tables("results/commitment"))
    >>> plot.figure.savefig("attention.svg")
    """
    plot = Plot(tables, axis)
    readings = _shown_readings(plot).query("probe == 'attention' and measure == 'strongest_head'")
    if readings.empty:
        return plot.blank(NO_READINGS)
    for panel in _against_accuracy(plot, readings, readings.rule.nunique()):
        panel.set_xlim(-0.04, 1.04)
    return plot.finish(
        "Final accuracy against the attention that a run's strongest head pays, from the scored "
        "position, to the word that each rule uses. Only validation rows make that a prediction. "
        + CORRELATION_CAPTION
    )


def own_probes(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots final accuracy against each reading of the probes that you wrote.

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
    >>> plot = figures.own_probes(load_tables("results/mine"))
    >>> plot.figure.savefig("own_probes.svg")
    """
    plot = Plot(tables, axis)
    readings = _shown_readings(plot)
    readings = readings[~readings.probe.isin(PROBES)]
    if readings.empty:
        return plot.blank(NO_READINGS)
    _against_accuracy(plot, readings)
    return plot.finish(f"Final accuracy against each reading. {CORRELATION_CAPTION}")


def heads(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots accuracy with each head removed, and each rule's subnetwork, against the whole model.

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
    >>> plot = figures.heads(load_tables("results/commitment"))
    >>> plot.figure.savefig("heads.svg")
    """
    plot = Plot(tables, axis)
    whole = _shown_readings(plot).query("probe == 'heads'")
    if whole.empty:
        return plot.blank(NO_READINGS)
    eval_set = probed_set(whole, plot.study.focus)
    name, run = plot.set_name(eval_set), ["condition", "seed"]
    removed = final_readings(plot.tables["probes"]).query("probe == 'heads'")
    removed = removed.query("measure == 'accuracy_without' and eval_set == @eval_set")
    before = whole.query("measure == 'accuracy' and eval_set == @eval_set")
    facets = [("One head removed", plot.accuracy_name(eval_set), removed, before)]
    for rule, rows in whole[whole.rule != ""].groupby("rule", sort=False):
        after, before = (rows[rows.measure == key] for key in ("subnetwork_follows", "follows"))
        broken = rows[(rows.measure == "subnetwork_accuracy") & (rows.value < WORKING)]
        works = ~before.set_index(run).index.isin(broken.set_index(run).index)
        before = before.assign(learned=before.learned & works)
        rule = plot.rule_name(rule)
        label = f"{capitalised(rule)} answers"
        facets.append((f"Subnetwork for the {rule} rule", label, after, before))
    shown = list(product(plot.factors.groups, facets))
    axes = plot.panels(len(shown), min(len(facets), MOST_COLUMNS), sharex=False, sharey=False)
    plot.add_levels_to_legend()
    plot.legend["no change"] = line_handle(color=ink(0.4), lw=line_width(0.6))
    for panel, ((group, names), (title, label, after, before)) in zip(axes, shown, strict=False):
        before = before[[*run, "value", "learned"]].rename(columns={"value": "whole_model"})
        rows = after.drop(columns="learned", errors="ignore").merge(before, on=run)
        rows = rows[rows.condition.isin(names)]
        plot.scatter_runs(panel, rows, "whole_model", "value", cross_label="fails on validation")
        plot.record(title, rows, "rule", "layer", "head", "whole_model", "value")
        panel.plot([0, 1], [0, 1], color=ink(0.4), lw=line_width(0.6))
        percent_axis(panel, "Whole model", "x")
        percent_axis(panel, label)
        plot.title(panel, title, group)
    return plot.finish(
        f"First panel: {name} accuracy with each head removed, against that of the whole model. "
        "Others: how often a subnetwork that was fitted to a rule gives that rule's answer on "
        "other rows, against how often the whole model does, one mark a run. A subnetwork with "
        f"under {WORKING:.0%} validation accuracy is crossed."
    )


def interpolation(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots loss and accuracy along the line between two runs' weights.

    A third panel has the loss barrier of each pair against their gap in accuracy.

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
    >>> plot = figures.interpolation(load_tables("results/commitment"))
    >>> plot.figure.savefig("interpolation.svg")
    """
    plot = Plot(tables, axis)
    readings = final_readings(plot.tables["probes"]).query("probe == 'interpolation'")
    readings = readings[readings.condition.isin(plot.factors.level_of)]
    if readings.empty:
        return plot.blank(NO_READINGS)
    eval_set, of_seeds = probed_set(readings, plot.study.focus), readings.fork_step.isna()
    name = plot.set_name(eval_set)
    kinds = {"Two seeds": readings[of_seeds], "Two copies of one run": readings[~of_seeds]}
    shown = [
        (kind, title, rows)
        for (kind, each), (title, names) in product(kinds.items(), plot.factors.groups)
        if len(rows := each[each.condition.isin(names)])
    ]
    axes = plot.panels(3 * len(shown), 3, sharex="col", sharey=False)
    plot.add_levels_to_legend(markers=False)
    by_step = {"hue": "fork_step", "palette": step_colours(plot, readings.fork_step.dropna())}
    palette = {condition: plot.colour(condition) for condition in plot.factors.level_of}
    for first, (kind, title, rows) in zip(range(0, len(axes), 3), shown, strict=False):
        losses, accuracies, barriers = axes[first : first + 3]
        ends = interpolated_pairs(rows, plot.study.focus)
        colours = (
            by_step if rows.fork_step.notna().all() else {"hue": "condition", "palette": palette}
        )
        lines = {
            losses: rows[rows.measure == "loss"],
            accuracies: rows[(rows.measure == "accuracy") & (rows.eval_set == eval_set)],
        }
        for panel, points in lines.items():
            style = colours | {"lw": line_width(0.5), "alpha": 0.7}
            marks.lines(panel, points, "position", "value", KEYS, **style)
            panel.set(xlabel="Position between the two", xticks=[0, 0.5, 1])
            plot.record("line", points, *KEYS, "measure", "eval_set", "position", "value")
        marks.points(barriers, ends[ends.learned], "gap", "barrier", **colours, **RUN_MARKS)
        marks.points(
            barriers, ends[~ends.learned], "gap", "barrier", marker="x", **colours, **RUN_MARKS
        )
        plot.explain_crosses(ends, "a run did not learn the task")
        plot.record("pair", ends, *KEYS, "gap", "barrier", "learned")
        losses.set_ylabel("Validation loss (nats)")
        barriers.set_ylabel("Barrier (nats)")
        percent_axis(accuracies, plot.accuracy_name(eval_set))
        percent_axis(barriers, f"Gap in {name} accuracy", "x")
        plot.title(accuracies, kind, title)
        scale_from_zero([barriers])  # not shared: barriers between copies are far lower
    return plot.finish(
        f"The training objective's loss on validation rows, and {name} accuracy, along the "
        "straight line between two runs' final weights; each line is a pair. The barrier is the "
        "most by which the loss rises above the line between its ends."
    )


def _shown_readings(plot: Plot) -> pd.DataFrame:
    """Returns the readings that describe a whole run, for the conditions that are shown."""
    rows = run_level_readings(plot.tables["probes"], plot.runs, plot.study.focus)
    return rows[rows.condition.isin(plot.factors.level_of)]


def _against_accuracy(plot: Plot, readings: pd.DataFrame, columns: int = 0) -> list[Axes]:
    """Plots final accuracy against each kind of reading, titled with their correlation."""
    kinds_of_reading = list(readings.groupby(READING_KIND, sort=False))
    predictors = plot.tables["predictors"]
    if predictors.condition.nunique() > 1:
        predictors = predictors[predictors.condition == ALL_CONDITIONS]
    found = predictors.set_index(READING_KIND).dropna(subset="correlation")
    axes = plot.panels(len(kinds_of_reading), min(columns, MOST_COLUMNS), tall=0.8, sharex=False)
    plot.add_levels_to_legend()
    for panel, (keys, rows) in zip(axes, kinds_of_reading, strict=False):
        probe, measure, eval_set, rule = keys
        plot.scatter_runs(panel, rows, "value", "final_accuracy")
        plot.record("run", rows, *READING_KIND, "value", "final_accuracy")
        panel.set_xlabel(reading_label(plot.study, probe, measure, rule))
        percent_axis(panel, f"Final {plot.set_name(plot.study.focus)} accuracy")
        fit = ""
        if keys in found.index:
            row = found.loc[keys]
            fit = f"r = {row.correlation:.2f} ({row.low:.2f} to {row.high:.2f})"
        plot.title(panel, f"On {plot.set_name(eval_set)} rows" if eval_set else "", fit)
    return axes
