"""Models of a grammar's pairs: their translations, and their verdicts."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from horseshoe.analysis.report.labels import base_label
from horseshoe.analysis.tables import Tables
from horseshoe.figures.plot import (
    MOST_COLUMNS,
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

LENGTH = "Length (source words)"
THIN_AND_THICK = "Thin lines are runs, and thick lines their mean."
SMOOTHED_LENGTHS = 5
ROWS_A_PANEL = 12  # conditions that fit up a panel of the usual height


def translation_by_length(tables: Tables, axis: Axes | None = None) -> Plot:
    """Four measures of the translations, by length."""
    plot = Plot(tables, axis)
    shown = {
        "right_length": "Right length",
        "valid": "Valid translations",
        "valid_not_gold": "Valid ones that are not the gold",
        "bleu": "BLEU",
    }
    for panel, label in _by_length(plot, shown):
        percent_axis(panel, label)
    return plot.finish(f"Translations of the test set, by length. {THIN_AND_THICK}")


def edits_by_length(tables: Tables, axis: Axes | None = None) -> Plot:
    """The distance between output and target, by length."""
    plot = Plot(tables, axis)
    shown = {"token_differences": "Differing positions", "levenshtein": "Levenshtein distance"}
    for panel, label in _by_length(plot, shown):
        panel.set_ylabel(f"{label} (words)")
    from_zero(plot.axes)
    return plot.finish(f"Distance between output and gold target, by length. {THIN_AND_THICK}")


def lengths(tables: Tables, axis: Axes | None = None) -> Plot:
    """The datasets' rows by length."""
    plot = Plot(tables, axis)
    bases = {each.name: each.base for each in plot.study.conditions}
    groups = list(tables["lengths"].groupby("condition", sort=False))
    colours = {"train": "C0", "validation": "C1", "test": "C2"}
    for panel, (name, rows) in zip(plot.panels(len(groups)), groups, strict=False):
        rows = rows[rows.split.isin(colours)]
        counts = rows.pivot_table("rows", "length", "split", "sum", fill_value=0)
        counts = counts.reindex(range(counts.index.min(), counts.index.max() + 1), fill_value=0)
        edges, below = np.append(counts.index, counts.index.max() + 1) - 0.5, np.zeros(len(counts))
        for split, colour in colours.items():
            above = below + counts[split].to_numpy()
            panel.stairs(above, edges, baseline=below, fill=True, color=colour, lw=0)
            below = above
        panel.set(xlabel=LENGTH, ylabel="Pairs (both classes)")
        plot.title(panel, base_label(plot.study, bases[name]))
        plot.record("rows", rows.drop(columns="seed"), "split", "length", "label", "rows")
    plot.key |= {split: patch(colour) for split, colour in colours.items()}
    return plot.finish("Each dataset's pairs by length and split.")


def acceptance(tables: Tables, axis: Axes | None = None) -> Plot:
    """Every run on every held-out set, beside the baselines."""
    plot = Plot(tables, axis)
    sets = [name for name in plot.runs.eval_set.unique() if name != "train"]
    names = list(plot.factors.places)
    axes = plot.panels(len(sets), tall=max(2 * len(names) / ROWS_A_PANEL, 1))
    for panel, eval_set in zip(axes, sets, strict=False):
        for name, runs in plot.rows("runs", eval_set).items():
            place, baselines = names.index(name), plot.baselines(runs)
            plot.dots(panel, runs, runs.full_accuracy, place + jitter(len(runs)))
            for column, style in baselines.items():
                panel.plot(np.full(2, runs[column].mean()), [place - 0.5, place + 0.5], **style)
            plot.record("run", runs, "eval_set", "full_accuracy", "learned", *baselines)
        plot.title(panel, plot.set_name(eval_set))
    least = min(0.5, *(panel.dataLim.x0 for panel in axes))
    for panel in axes:
        percent_axis(panel, "Accuracy", "x")
        panel.set_xlim(left=least - 0.04)
    labels = [plain(plot.factors.labels[name].replace(", ", "\n", 1)) for name in names]
    axes[0].set_yticks(range(len(names)), labels, fontsize="small")
    axes[0].invert_yaxis()
    return plot.finish(
        "Accuracy on each held-out set, one mark a run, beside the shortcut baselines. In a "
        "near-miss set, every positive comes with a swap of two of its target words."
    )


def acceptance_by_length(tables: Tables, axis: Axes | None = None) -> Plot:
    """Accuracy by length and class, beside the baselines."""
    plot = Plot(tables, axis)
    groups = plot.rows("by_length")
    classes = {
        "positive_accuracy": "positives",
        "negative_accuracy": "negatives",
        "accuracy": "both",
    }
    plot.key |= {label: line(color=f"C{n}") for n, label in enumerate(classes.values())}
    plot.key["training lengths"] = patch(ink(0.08))
    for panel, (name, rows) in zip(
        plot.condition_panels(list(groups)), groups.items(), strict=False
    ):
        for eval_set, part in rows[rows.eval_set.isin(["validation", "test"])].groupby("eval_set"):
            for n, column in enumerate(classes):
                plot.seed_lines(panel, part, "length", column, color=f"C{n}", alpha=0.35)
            baselines = plot.baselines(part)
            means = part.groupby("length")[["accuracy", *baselines]].mean()
            panel.plot(means.accuracy, color="C2", lw=thick(1.2))
            for column, style in baselines.items():
                # A few dozen rows a length are too noisy to show three more lines unsmoothed.
                means[column] = (
                    means[column].rolling(SMOOTHED_LENGTHS, center=True, min_periods=1).mean()
                )
                panel.plot(means[column], **style)
            means = means.reset_index().assign(condition=name, eval_set=eval_set)
            plot.record("mean", means, *means.columns)
        trained = rows.length[rows.eval_set == "validation"]
        panel.axvspan(trained.min(), trained.max(), color=ink(0.08), lw=0, zorder=0)
        panel.set_xlabel(LENGTH)
        percent_axis(panel, "Accuracy")
        plot.title(panel, plot.factors.titles[name])
    return plot.finish(
        f"Accuracy by length and class, on validation and test pairs. {THIN_AND_THICK} The "
        f"shortcut baselines are averaged over {SMOOTHED_LENGTHS} lengths."
    )


def scaling(tables: Tables, axis: Axes | None = None) -> Plot:
    """Test accuracy and breaking length against size, for every run of the sweep."""
    plot = Plot(tables, axis)
    tests = plot.runs[plot.runs.eval_set == "test"].dropna(subset="full_accuracy")
    bases = tests.condition.map({each.name: each.base for each in plot.study.conditions})
    groups = list(tests.groupby(bases, sort=False))
    left_out, groups = groups[MOST_COLUMNS:], groups[:MOST_COLUMNS]
    axes = plot.panels(2 * len(groups), len(groups), tall=0.9, sharey="row")
    plot.key_levels()
    for top, bottom, (base, runs) in zip(axes, axes[len(groups) :], groups, strict=False):
        highlighted = runs.condition.isin(plot.factors.places)
        for panel, column in ((top, "full_accuracy"), (bottom, "breaking_length")):
            if not highlighted.all():
                rest = runs[~highlighted]
                panel.scatter(rest.parameters, rest[column], color=ink(0.3), lw=0)
                plot.key["not highlighted"] = line(color=ink(0.3), marker="o", mew=0, ls="")
            for _, group in runs[highlighted].groupby("condition"):
                plot.dots(panel, group, group.parameters, group[column])
            panel.set(xscale="log", xlim=(tests.parameters.min() / 4, tests.parameters.max() * 4))
            panel.xaxis.set_major_formatter(EngFormatter(sep=""))
            panel.xaxis.set_minor_formatter(NullFormatter())
        baselines = plot.baselines(runs)
        for column, style in baselines.items():
            top.axhline(runs[column].mean(), **style)
        plot.record("run", runs, "parameters", "full_accuracy", "breaking_length", *baselines)
        percent_axis(top, "Test accuracy")
        bottom.set(xlabel="Parameters", ylabel="Breaking length (source words)")
        plot.title(top, base_label(plot.study, base))
    from_zero(axes[len(groups) :])
    return plot.finish(
        "Test accuracy and breaking length against parameter count, one mark a run, beside the "
        "shortcut baselines."
        + (f" {len(left_out)} more datasets are left out." if left_out else "")
    )


def _by_length(plot: Plot, shown: dict[str, str]) -> list[tuple[Axes, str]]:
    """A panel for each group of conditions and each measure, with that measure's label."""
    groups, by_condition = plot.factors.groups, plot.rows("by_length")
    columns = len(shown) if len(groups) > 1 else 2
    axes = plot.panels(len(groups) * len(shown), columns, tall=0.8, sharey="col")
    plot.key_levels(marks=False)
    panels = []
    for panel, ((title, names), column) in zip(axes, product(groups, shown), strict=False):
        for name in filter(by_condition.__contains__, names):
            rows = by_condition[name]
            plot.seed_lines(panel, rows, "length", column, alpha=0.3)
            means = rows.groupby("length")[column].mean()
            panel.plot(means, color=plot.colour(name), lw=thick(1.2))
        panel.set_xlabel(LENGTH)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        plot.title(panel, title)
        panels.append((panel, shown[column]))
    return panels
