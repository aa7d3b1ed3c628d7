"""What the training data holds, and what its variety does."""

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from horseshoe.analysis.tables import Tables
from horseshoe.figures.outcomes import MARKS, TOTAL_VARIATION, Facet, level_axis, strips
from horseshoe.figures.plot import (
    MOST_COLUMNS,
    Plot,
    from_zero,
    ink,
    line,
    percent_axis,
    plain,
    thick,
)

LABELS = ["marker", "construction", "subtype"]


def breakdown(tables: Tables, axis: Axes | None = None) -> Plot:
    """The training rows by marker, construction and subtype."""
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
    axes = plot.panels(len(groups), 2)
    for panel, (name, rows) in zip(axes, groups.items(), strict=False):
        bars = panel.barh(rows.label.map(labels.index), rows.rows, color=plot.colour(name))
        shares = [f"{share:.1%}" for share in rows.rows / rows.rows.sum()]
        panel.bar_label(bars, shares, padding=2, fontsize="small")
        panel.set_yticks(range(len(labels)), map(plain, labels), fontsize="small")
        panel.set(xlabel="Training rows", ylim=(len(labels) - 0.4, -0.6))
        panel.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.margins(x=0.35)
        plot.title(panel, plot.factors.titles[name] if len(groups) > 1 else "")
        plot.record("rows", rows.drop(columns="seed"), *LABELS, "rows")
    return plot.finish("The training rows by marker, construction and subtype.")


def diversity(tables: Tables, axis: Axes | None = None) -> Plot:
    """Total variation and commitment against the number of templates in training."""
    from horseshoe.analysis.statistics.estimates import FOR_TABLES, share  # scipy is slow to load

    plot = Plot(tables, axis, main="data.diversity")
    groups, runs = plot.factors.groups[:MOST_COLUMNS], plot.rows("runs", plot.study.focus)
    axes = plot.panels(2 * len(groups), len(groups), tall=0.8, sharey="row")
    above, places = axes[: len(groups)], list(plot.factors.level_labels)
    for top, bottom, (title, names) in zip(above, axes[len(groups) :], groups, strict=False):
        strips(plot, top, names, Facet(plot.study.focus, "total_variation"))
        for name in filter(runs.__contains__, names):
            ended = plot.counted(runs[name], "committed").dropna(subset="outcome")
            if len(ended):
                value, low, high = share(ended.committed.to_numpy(bool), confidence=FOR_TABLES)
                place = places.index(plot.factors.places[name])
                reach = [[value - low], [high - value]]
                bottom.errorbar(place, value, reach, color=plot.colour(name), marker="o", capsize=2)
                found = ended[:1].drop(columns="seed").assign(share=value, low=low, high=high)
                plot.record("committed", found, "share", "low", "high")
        top.set(xlabel="", ylabel=TOTAL_VARIATION)
        percent_axis(bottom, "Committed runs")
        level_axis(plot, bottom)
        plot.title(top, title)
    from_zero(above or axes)
    counts = sorted({rows.diversity.iloc[0] for rows in plot.rows("breakdown").values()})
    most = f" Training has up to {counts[-1]} templates." if counts else ""
    if hidden := len(plot.factors.groups) - len(groups):
        most += f" {hidden} more columns are left out: choose with `highlight`."
    return plot.finish(
        f"Above: total variation. {MARKS} Below: the share of runs that end over 95% or under 5%, "
        f"with an exact 95% interval.{most}"
    )


def distance(tables: Tables, axis: Axes | None = None) -> Plot:
    """Accuracy on each OOD template against its least tree edit distance to training."""
    plot = Plot(tables, axis)
    groups, runs = plot.rows("templates"), plot.rows("runs", "ood")
    plot.key |= {"template": line(color=ink(), marker="o", ls=""), "run": line(color=ink(0.3))}
    for panel, (name, rows) in zip(
        plot.condition_panels(list(groups)), groups.items(), strict=False
    ):
        by_run = rows.groupby(["condition", "seed", "distance"], as_index=False).accuracy.mean()
        plot.seed_lines(panel, by_run, "distance", "accuracy", color=ink(), alpha=0.25, zorder=1)
        templates = plot.of_learners(rows).groupby(["condition", "template"], as_index=False)
        means = templates[["distance", "accuracy"]].mean()
        panel.scatter(
            means.distance,
            means.accuracy,
            color=plot.colour(name),
            ec=panel.get_facecolor(),
            lw=thick(0.3),
        )
        plot.record("template", means, "template", "distance", "accuracy")
        trends = plot.counted(runs[name], "distance_correlation").distance_correlation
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
