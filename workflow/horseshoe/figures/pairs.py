"""Figures of translators and acceptors: the models that are trained on a grammar's pairs."""

from itertools import product

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from horseshoe.analysis.report.labels import base_label
from horseshoe.analysis.tables import Tables
from horseshoe.figures import marks
from horseshoe.figures.outcomes import LINES_CAPTION
from horseshoe.figures.plot import (
    MOST_COLUMNS,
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

LENGTH_LABEL = "Length (source words)"
ROLLING_WINDOW = 5  # lengths over which the baselines are averaged
CONDITIONS_PER_PANEL = 12  # how many fit on the y axis of a panel of the usual height


def translation_by_length(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots the quality of a translator's outputs against source length.

    The panels show the share of outputs with the right length, the share that are valid, the share
    of valid ones that differ from the gold target, and BLEU.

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
    >>> plot = figures.translation_by_length(load_tables("results/translation"))
    >>> plot.figure.savefig("translation_by_length.svg")
    """
    plot = Plot(tables, axis)
    shown = {
        "right_length": "Right length",
        "valid": "Valid translations",
        "valid_not_gold": "Valid ones that are not the gold",
        "bleu": "BLEU",
    }
    for panel, label in _by_length(plot, shown):
        percent_axis(panel, label)
    return plot.finish(f"Translations of the test set, by length. {LINES_CAPTION}")


def edits_by_length(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots the edit distance between a translator's outputs and their targets, by source length.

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
    >>> plot = figures.edits_by_length(load_tables("results/translation"))
    >>> plot.figure.savefig("edits_by_length.svg")
    """
    plot = Plot(tables, axis)
    shown = {"token_differences": "Differing positions", "levenshtein": "Levenshtein distance"}
    for panel, label in _by_length(plot, shown):
        panel.set_ylabel(f"{label} (words)")
    scale_from_zero(plot.axes)
    return plot.finish(f"Distance between output and gold target, by length. {LINES_CAPTION}")


def lengths(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots the number of pairs in each of an acceptor's datasets, by length and split.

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
    >>> plot = figures.lengths(load_tables("results/acceptor"))
    >>> plot.figure.savefig("lengths.svg")
    """
    plot = Plot(tables, axis)
    bases = {each.name: each.base for each in plot.study.conditions}
    groups = list(plot.tables["lengths"].groupby("condition", sort=False))
    colours = {"train": "C0", "validation": "C1", "test": "C2"}
    for panel, (name, rows) in zip(plot.panels(len(groups)), groups, strict=False):
        rows = rows[rows.split.isin(colours)]
        sns.histplot(
            rows,
            x="length",
            weights="rows",
            hue="split",
            hue_order=list(colours)[::-1],  # seaborn stacks from the top down
            palette=colours,
            multiple="stack",
            discrete=True,
            element="step",
            alpha=1,
            lw=0,
            legend=False,
            ax=panel,
        )
        panel.set(xlabel=LENGTH_LABEL, ylabel="Pairs (both classes)")
        plot.title(panel, base_label(plot.study, bases[name]))
        plot.record("rows", rows.drop(columns="seed"), "split", "length", "label", "rows")
    plot.legend |= {split: patch_handle(colour) for split, colour in colours.items()}
    return plot.finish("Each dataset's pairs by length and split.")


def acceptance(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots each acceptor's accuracy on every held-out set, beside the shortcut baselines.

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
    >>> plot = figures.acceptance(load_tables("results/acceptor"))
    >>> plot.figure.savefig("acceptance.svg")
    """
    plot = Plot(tables, axis)
    sets = [name for name in plot.runs.eval_set.unique() if name != "train"]
    names = list(plot.factors.level_of)
    axes = plot.panels(len(sets), tall=max(2 * len(names) / CONDITIONS_PER_PANEL, 1))
    for panel, eval_set in zip(axes, sets, strict=False):
        for name, runs in plot.rows("runs", eval_set).items():
            y, baselines = names.index(name), plot.baselines(runs)
            plot.strip_runs(panel, runs, "full_accuracy", y, orient="y")
            for column, style in baselines.items():
                panel.plot(np.full(2, runs[column].mean()), [y - 0.5, y + 0.5], **style)
            plot.record("run", runs, "eval_set", "full_accuracy", "learned", *baselines)
        plot.title(panel, plot.set_name(eval_set))
    least = min(0.5, *(panel.dataLim.x0 for panel in axes))
    for panel in axes:
        percent_axis(panel, "Accuracy", "x")
        panel.set_xlim(left=least - 0.04)
    labels = [literal(plot.factors.labels[name].replace(", ", "\n", 1)) for name in names]
    axes[0].set_yticks(range(len(names)), labels, fontsize="small")
    axes[0].invert_yaxis()
    return plot.finish(
        "Accuracy on each held-out set, one mark a run, beside the shortcut baselines. In a "
        "near-miss set, every positive comes with a swap of two of its target words."
    )


def acceptance_by_length(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots an acceptor's accuracy by length and class, beside the shortcut baselines.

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
    >>> plot = figures.acceptance_by_length(load_tables("results/acceptor"))
    >>> plot.figure.savefig("acceptance_by_length.svg")
    """
    plot = Plot(tables, axis)
    groups = plot.rows("by_length")
    classes = {
        "positive_accuracy": "positives",
        "negative_accuracy": "negatives",
        "accuracy": "both",
    }
    plot.legend |= {label: line_handle(color=f"C{n}") for n, label in enumerate(classes.values())}
    plot.legend["training lengths"] = patch_handle(ink(0.08))
    for panel, (name, rows) in zip(
        plot.condition_panels(list(groups)), groups.items(), strict=False
    ):
        for eval_set, part in rows[rows.eval_set.isin(["validation", "test"])].groupby("eval_set"):
            for n, column in enumerate(classes):
                plot.plot_runs(panel, part, "length", column, color=f"C{n}", alpha=0.35)
            baselines = plot.baselines(part)
            means = part.groupby("length")[["accuracy", *baselines]].mean()
            marks.mean_line(panel, part, "length", "accuracy", color="C2", lw=line_width(1.2))
            for column, style in baselines.items():
                # With a few dozen rows at each length, unsmoothed baselines would be too noisy.
                means[column] = (
                    means[column].rolling(ROLLING_WINDOW, center=True, min_periods=1).mean()
                )
                marks.mean_line(panel, means.reset_index(), "length", column, **style)
            means = means.reset_index().assign(condition=name, eval_set=eval_set)
            plot.record("mean", means, *means.columns)
        trained = rows.length[rows.eval_set == "validation"]
        panel.axvspan(trained.min(), trained.max(), color=ink(0.08), lw=0, zorder=0)
        panel.set_xlabel(LENGTH_LABEL)
        percent_axis(panel, "Accuracy")
        plot.title(panel, plot.factors.titles[name])
    return plot.finish(
        f"Accuracy by length and class, on validation and test pairs. {LINES_CAPTION} The "
        f"shortcut baselines are averaged over {ROLLING_WINDOW} lengths."
    )


def scaling(tables: Tables, axis: Axes | None = None) -> Plot:
    """Plots acceptors' test accuracy and breaking length against their number of parameters.

    Unlike the other figures, this also shows the runs of conditions that are not highlighted.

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
    >>> plot = figures.scaling(load_tables("results/acceptor"))
    >>> plot.figure.savefig("scaling.svg")
    """
    plot = Plot(tables, axis)
    tests = plot.runs[plot.runs.eval_set == "test"].dropna(subset="full_accuracy")
    bases = tests.condition.map({each.name: each.base for each in plot.study.conditions})
    groups = list(tests.groupby(bases, sort=False))
    left_out, groups = groups[MOST_COLUMNS:], groups[:MOST_COLUMNS]
    axes = plot.panels(2 * len(groups), len(groups), tall=0.9, sharey="row")
    plot.add_levels_to_legend()
    for top, bottom, (base, runs) in zip(axes, axes[len(groups) :], groups, strict=False):
        highlighted = runs.condition.isin(plot.factors.level_of)
        for panel, column in ((top, "full_accuracy"), (bottom, "breaking_length")):
            if not highlighted.all():
                rest = runs[~highlighted]
                marks.points(panel, rest, "parameters", column, color=ink(0.3), linewidth=0)
                plot.legend["not highlighted"] = line_handle(
                    color=ink(0.3), marker="o", mew=0, ls=""
                )
            plot.scatter_runs(panel, runs[highlighted], "parameters", column)
        baselines = plot.baselines(runs)
        for column, style in baselines.items():
            top.axhline(runs[column].mean(), **style)
        plot.record("run", runs, "parameters", "full_accuracy", "breaking_length", *baselines)
        percent_axis(top, "Test accuracy")
        bottom.set_ylabel("Breaking length (source words)")
        plot.title(top, base_label(plot.study, base))
    for n, panel in enumerate(axes if groups else []):
        label = "Parameters" if n >= len(groups) else ""
        count_axis(panel, label, tests.parameters.min(), tests.parameters.max())
    scale_from_zero(axes[len(groups) :])
    return plot.finish(
        "Test accuracy and breaking length against parameter count, one mark a run, beside the "
        "shortcut baselines."
        + (f" {len(left_out)} more datasets are left out." if left_out else "")
    )


def _by_length(plot: Plot, shown: dict[str, str]) -> list[tuple[Axes, str]]:
    """Plots each column of `shown` against length, for each group of conditions.

    `shown` maps columns of the table `by_length` to labels. Returns each panel with its label.
    """
    groups, by_condition = plot.factors.groups, plot.rows("by_length")
    columns = len(shown) if len(groups) > 1 else 2
    axes = plot.panels(len(groups) * len(shown), columns, tall=0.8, sharey="col")
    plot.add_levels_to_legend(markers=False)
    panels = []
    for panel, ((title, names), column) in zip(axes, product(groups, shown), strict=False):
        for name in filter(by_condition.__contains__, names):
            rows = by_condition[name]
            plot.plot_runs(panel, rows, "length", column, alpha=0.3)
            marks.mean_line(
                panel, rows, "length", column, color=plot.colour(name), lw=line_width(1.2)
            )
        panel.set_xlabel(LENGTH_LABEL)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        plot.title(panel, title)
        panels.append((panel, shown[column]))
    return panels
