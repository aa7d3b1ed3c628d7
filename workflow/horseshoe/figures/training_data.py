"""What the training data holds, and what its variety does."""

from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from horseshoe.analysis import statistics
from horseshoe.figures.outcomes import TV_LABEL
from horseshoe.figures.style import INK, Sheet, dots, jitter, panels, percent_axis, title


def breakdown(sheet: Sheet) -> Figure:
    groups = sheet.rows("breakdown")
    figure, axes = panels(len(groups), 2, size=(5.6, 3), sharex=True)
    for axis, (name, rows) in zip(axes, groups.items(), strict=False):
        kinds = rows[["marker", "construction", "subtype"]].itertuples(index=False)
        labels = [", ".join(dict.fromkeys(kind)) for kind in kinds]
        bars = axis.barh(range(len(rows)), rows.rows, color=sheet.colour(name))
        axis.bar_label(bars, [f"{share:.1%}" for share in rows.rows / rows.rows.sum()], padding=2)
        axis.set_yticks(range(len(rows)), labels)
        axis.set(xlabel="Training rows", ylim=(len(rows) - 0.4, -0.6))
        axis.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        axis.margins(x=0.18)
        title(axis, name)
    return figure


def diversity(sheet: Sheet) -> Figure:
    """A column for each series of conditions that differ only in diversity."""
    templates = {name: rows.diversity.iloc[0] for name, rows in sheet.rows("breakdown").items()}
    runs, series = sheet.rows("runs", sheet.focus), defaultdict(list)
    for each in sheet.conditions:
        if each.name in templates and each.name in runs:
            others = [part for part in each.name.split("_") if not part.startswith("diversity-")]
            series["_".join(others) if each.point else ""].append(each.name)
    figure, axes = panels(2 * len(series), max(len(series), 1), size=(4.2, 2.7))
    for top, bottom, (label, names) in zip(axes, axes[len(series) :], series.items(), strict=False):
        names.sort(key=templates.__getitem__)
        shares = []
        for place, name in enumerate(names):
            group = runs[name].dropna(subset="final_accuracy")
            dots(top, sheet, group, np.add(place, jitter(len(group))), group.total_variation)
            shares.append(statistics.share(group.committed.to_numpy(bool)))
        top.plot([runs[name].total_variation.median() for name in names], color=INK)
        value, low, high = np.array(shares).T
        reach = np.maximum([value - low, high - value], 0)
        bottom.errorbar(range(len(names)), value, reach, color=INK, marker="o", capsize=2)
        top.set(ylabel=TV_LABEL.replace(" (", "\n("), ylim=(0, None))
        percent_axis(bottom, "Committed runs, 95% interval")
        title(top, label)
        for axis in (top, bottom):
            axis.set_xticks(range(len(names)), [str(templates[name]) for name in names])
            axis.set_xlabel("Diversity (templates in training)")
    return figure


def distance(sheet: Sheet) -> Figure:
    groups, runs = sheet.rows("templates"), sheet.rows("runs", "ood")
    figure, axes = panels(len(groups), size=(3.9, 3.1))
    for axis, (name, rows) in zip(axes, groups.items(), strict=False):
        for _, run in rows.groupby("seed"):
            means = run.groupby("distance").accuracy.mean()
            dashes = ":" if (name, run.seed.iloc[0]) in sheet.unlearned else "-"
            axis.plot(means, color="0.8", lw=0.7, ls=dashes, zorder=1)
        means = rows.groupby("template")[["distance", "accuracy"]].mean()
        axis.scatter(means.distance, means.accuracy, 22, [sheet.colour(name)], ec="white", lw=0.4)
        rho = pd.to_numeric(runs[name].distance_correlation).mean()
        title(axis, f"{name}: mean rank correlation {rho:.2f}")
        percent_axis(axis, "Accuracy on an OOD template")
        axis.set_xlabel("Least tree edit distance to training\nDots: templates. Lines: seeds.")
        axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure
