"""Figures of what the training data contains, and of how its variety affects the runs."""

from typing import Any

import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from horseshoe.analysis.statistics.estimates import FOR_TABLES, share
from horseshoe.analysis.tables import Tables
from horseshoe.figures import marks
from horseshoe.figures.outcomes import (
    STRIP_CAPTION,
    TOTAL_VARIATION,
    Facet,
    draw_strips,
    level_axis,
)
from horseshoe.figures.plot import (
    MOST_COLUMNS,
    Plot,
    ink,
    line_handle,
    literal,
    percent_axis,
    scale_from_zero,
)

LABELS = ["marker", "construction", "subtype"]


def breakdown(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots the number of training rows by marker, construction and subtype.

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
    >>> plot = figures.breakdown(load_tables("results/composition"))
    >>> plot.figure.savefig("breakdown.svg")
    """
    plot = Plot(tables, axis)
    groups = {
        name: rows.assign(
            label=[
                ", ".join(filter(None, dict.fromkeys(each))) or "all"
                for each in rows[LABELS].to_numpy()
            ]
        )
        for name, rows in plot.rows("breakdown").items()
    }
    labels = sorted({label for rows in groups.values() for label in rows.label})
    most = max((rows.groupby("label").rows.sum().max() for rows in groups.values()), default=1)
    axes = plot.panels(len(groups), 2)
    for panel, (name, rows) in zip(axes, groups.items(), strict=False):
        style = {"color": plot.colour(name), "saturation": 1, "estimator": "sum", "errorbar": None}
        sns.barplot(rows, x="rows", y="label", order=labels, orient="y", ax=panel, **style)
        bars: Any = panel.containers[-1]
        shares = [f"{bar.get_width() / rows.rows.sum():.1%}" for bar in bars]
        panel.bar_label(bars, shares, padding=2, fontsize="small")
        panel.set_yticks(range(len(labels)), map(literal, labels), fontsize="small")
        panel.set(xlabel="Training rows", ylim=(len(labels) - 0.4, -0.6))
        panel.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.set_xlim(0, 1.35 * most)  # with room for the shares
        plot.title(panel, plot.factors.titles[name] if len(groups) > 1 else "")
        plot.record("rows", rows.drop(columns="seed"), *LABELS, "rows")
    return plot.finish("The training rows by marker, construction and subtype.")


def diversity(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots total variation and the share of committed runs against `data.diversity`.

    That setting is the number of templates (sentence structures) in training.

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
    >>> plot = figures.diversity(load_tables("results/diversity"))
    >>> plot.figure.savefig("diversity.svg")
    """
    plot = Plot(tables, axis, main="data.diversity")
    groups, runs = plot.factors.groups[:MOST_COLUMNS], plot.rows("runs", plot.study.focus)
    axes = plot.panels(2 * len(groups), len(groups), tall=0.8, sharey="row")
    above, levels = axes[: len(groups)], list(plot.factors.level_labels)
    for top, bottom, (title, names) in zip(above, axes[len(groups) :], groups, strict=False):
        draw_strips(plot, top, names, Facet(plot.study.focus, "total_variation"))
        for name in filter(runs.__contains__, names):
            ended = plot.runs_that_count(runs[name], "committed").dropna(subset="outcome")
            if len(ended):
                value, low, high = share(ended.committed.to_numpy(bool), confidence=FOR_TABLES)
                x = levels.index(plot.factors.level_of[name])
                error_bars = [[value - low], [high - value]]
                bottom.errorbar(
                    x, value, error_bars, color=plot.colour(name), marker="o", capsize=2
                )
                found = ended[:1].drop(columns="seed").assign(share=value, low=low, high=high)
                plot.record("committed", found, "share", "low", "high")
        top.set(xlabel="", ylabel=TOTAL_VARIATION)
        percent_axis(bottom, "Committed runs")
        level_axis(plot, bottom)
        plot.title(top, title)
    scale_from_zero(above or axes)
    counts = sorted({rows.diversity.iloc[0] for rows in plot.rows("breakdown").values()})
    remarks = f" Training has up to {counts[-1]} templates." if counts else ""
    if hidden := len(plot.factors.groups) - len(groups):
        remarks += f" {hidden} more columns are left out: choose with `highlight`."
    return plot.finish(
        f"Above: total variation. {STRIP_CAPTION} Below: the share of runs that end over 95% or "
        f"under 5%, with an exact 95% interval.{remarks}"
    )


def distance(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots accuracy on each OOD template against its tree edit distance to the training templates.

    The distances are computed only for a study that lists `distance` under `figures`.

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
    >>> plot = figures.distance(load_tables("results/diversity"))
    >>> plot.figure.savefig("distance.svg")
    """
    plot = Plot(tables, axis)
    groups, runs = plot.rows("templates"), plot.rows("runs", "ood")
    plot.legend |= {
        "template": line_handle(color=ink(), marker="o", ls=""),
        "run": line_handle(color=ink(0.3)),
    }
    for panel, (name, rows) in zip(
        plot.condition_panels(list(groups)), groups.items(), strict=False
    ):
        by_run = rows.groupby(["condition", "seed", "distance"], as_index=False).accuracy.mean()
        plot.plot_runs(panel, by_run, "distance", "accuracy", color=ink(), alpha=0.25, zorder=1)
        templates = plot.rows_of_learned_runs(rows).groupby(
            ["condition", "template"], as_index=False
        )
        means = templates[["distance", "accuracy"]].mean()
        marks.points(panel, means, "distance", "accuracy", color=plot.colour(name))
        plot.record("template", means, "template", "distance", "accuracy")
        trends = plot.runs_that_count(runs[name], "distance_correlation").distance_correlation
        trend = f"{trends.mean():.2f}" if len(trends) else "withheld"
        plot.title(panel, plot.factors.titles[name], f"Mean rank correlation: {trend}")
        percent_axis(panel, "OOD accuracy")
        panel.set_xlabel("Tree edit distance to training")
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return plot.finish(
        "Accuracy on each OOD template against its least tree edit distance to training. A dot is "
        "a template's mean over the runs that learned the task, and a line is a run's mean at each "
        "distance."
    )
