"""The translator and the acceptor."""

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from horseshoe.figures.style import (
    BASELINE_KEY,
    BASELINES,
    MOST_PANELS,
    PALETTE,
    Sheet,
    condition_key,
    dots,
    jitter,
    legend,
    panels,
    percent_axis,
    seed_lines,
    title,
)

LENGTH = "Length (source words)"


def translation_by_length(sheet: Sheet) -> Figure:
    shown = {
        "right_length": "Right length",
        "valid": "Valid translations",
        "valid_not_gold": "Valid ones that are not the gold",
        "bleu": "BLEU",
    }
    figure, axes = _by_length(sheet, list(shown))
    for axis, label in zip(axes, shown.values(), strict=True):
        percent_axis(axis, label)
    return figure


def edits_by_length(sheet: Sheet) -> Figure:
    figure, axes = _by_length(sheet, ["token_differences", "levenshtein"])
    for axis, label in zip(axes, ["Differing positions", "Levenshtein distance"], strict=True):
        axis.set(ylabel=f"{label} (tokens)", ylim=(0, None))
    return figure


def lengths(sheet: Sheet) -> Figure:
    """The datasets' rows by length."""
    bases = {each.name: each.base for each in sheet.conditions}
    groups = list(sheet.tables["lengths"].groupby("condition", sort=False))
    figure, axes = panels(len(groups))
    colours = dict(zip(["train", "validation", "test"], PALETTE, strict=False))
    for axis, (name, rows) in zip(axes, groups, strict=True):
        counts = rows.pivot_table("rows", "length", "split", "sum", fill_value=0)
        below = np.zeros(len(counts))
        for split, colour in colours.items():
            axis.bar(counts.index, counts[split], 1, below, color=colour, lw=0)
            below = below + counts[split].to_numpy()
        axis.set(xlabel=LENGTH, ylabel="Pairs (both classes)")
        title(axis, bases[name])
    legend(figure, {split: {"color": colour, "lw": 5} for split, colour in colours.items()})
    return figure


def acceptance(sheet: Sheet) -> Figure:
    """Every run on every held-out set, beside the baselines."""
    sets = [name for name in sheet.tables["runs"].eval_set.unique() if name != "train"]
    figure, axes = panels(len(sets), 4, size=(2.9, 1 + 0.26 * len(sheet.names)), sharey=True)
    for axis, eval_set in zip(axes, sets, strict=True):
        for name, runs in sheet.rows("runs", eval_set).items():
            place = sheet.names.index(name)
            dots(axis, sheet, runs, 100 * runs.full_accuracy, np.add(place, jitter(len(runs))))
            for column, style in BASELINES.items():
                axis.plot([100 * runs[column].mean()] * 2, [place - 0.5, place + 0.5], **style)
        axis.set(xlabel="Accuracy (%)", xlim=(min(45, axis.get_xlim()[0]), 102))
        axis.tick_params(labelleft=axis is axes[0])
        title(axis, eval_set)
    axes[0].set_yticks(range(len(sheet.names)), [name.replace("_", ", ") for name in sheet.names])
    axes[0].invert_yaxis()
    legend(figure, BASELINE_KEY)
    return figure


def acceptance_by_length(sheet: Sheet) -> Figure:
    groups = dict(list(sheet.rows("by_length").items())[:MOST_PANELS])
    figure, axes = panels(len(groups), 4 if len(groups) > 9 else 3)
    classes = {
        "positive_accuracy": PALETTE[3],
        "negative_accuracy": PALETTE[0],
        "accuracy": PALETTE[2],
    }
    for axis, (name, rows) in zip(axes, groups.items(), strict=False):
        for _, part in rows[rows.eval_set.isin(["validation", "test"])].groupby("eval_set"):
            means = part.groupby("length").mean(numeric_only=True)
            for column, colour in classes.items():
                seed_lines(axis, sheet, part, "length", column, color=colour, lw=0.5, alpha=0.35)
            axis.plot(means.accuracy, color=classes["accuracy"], lw=1.5)
            for column, style in BASELINES.items():
                # A few dozen rows a length are too noisy to show three more lines unsmoothed.
                axis.plot(means[column].rolling(5, center=True, min_periods=1).mean(), **style)
        axis.axvspan(*rows[rows.eval_set == "validation"].length.agg(["min", "max"]), color="0.93")
        axis.set_xlabel(LENGTH)
        percent_axis(axis, "Accuracy")
        title(axis, name)
    names = dict(zip(["positives", "negatives", "both"], classes.values(), strict=True))
    entries = {name: {"color": colour} for name, colour in names.items()}
    legend(figure, entries | BASELINE_KEY | {"training lengths": {"color": "0.93", "lw": 8}})
    return figure


def scaling(sheet: Sheet) -> Figure:
    """Test accuracy and breaking length against size, for every run of the sweep."""
    runs, members = sheet.tables["runs"], defaultdict(list)
    for each in sheet.conditions:
        members[each.base].append(each.name)
    figure, axes = panels(2 * len(members), len(members))
    for top, bottom, (base, names) in zip(
        axes, axes[len(members) :], members.items(), strict=False
    ):
        tests = runs[(runs.eval_set == "test") & runs.condition.isin(names)]
        tests = tests.dropna(subset="full_accuracy")
        rest = tests[~tests.condition.isin(sheet.names)]
        for axis, column in ((top, "full_accuracy"), (bottom, "breaking_length")):
            axis.scatter(rest.parameters, rest[column], 9, "0.7", lw=0)
            for _, group in tests[tests.condition.isin(sheet.names)].groupby("condition"):
                dots(axis, sheet, group, group.parameters, group[column])
            axis.set(xscale="log", xlabel="Parameters")
            if len(tests):
                axis.set_xlim(tests.parameters.min() / 4, tests.parameters.max() * 4)
            axis.xaxis.set_major_formatter(EngFormatter(sep=""))
            axis.xaxis.set_minor_formatter(NullFormatter())
        for column, style in BASELINES.items() if len(tests) else ():
            top.axhline(tests[column].mean(), **style)
        percent_axis(top, "Test accuracy")
        bottom.set(ylabel="Breaking length (source words)", ylim=(0, None))
        title(top, base)
    legend(figure, BASELINE_KEY)
    return figure


def _by_length(sheet: Sheet, columns: list[str]) -> tuple[Figure, list[Axes]]:
    figure, axes = panels(len(columns), 2, size=(3.9, 2.8), sharex=True)
    for axis, column in zip(axes, columns, strict=True):
        for name, rows in sheet.rows("by_length").items():
            seed_lines(axis, sheet, rows, "length", column, lw=0.5, alpha=0.35)
            axis.plot(rows.groupby("length")[column].mean(), color=sheet.colour(name), lw=1.5)
        axis.set_xlabel(LENGTH)
        axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend(figure, condition_key(sheet))
    return figure, axes
