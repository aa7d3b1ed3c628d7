"""What models write, beyond the one word that is scored."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes

from horseshoe.analysis.tables import Tables
from horseshoe.data.tasks.fronting import DELETED
from horseshoe.figures.outcomes import level_axis
from horseshoe.figures.plot import Plot, ink, patch, percent_axis

PANELS = {"main": "Fronts the main auxiliary", "first": "Fronts the first auxiliary"}
KEY = ["the main one", "the first one", "both", "neither", "writes other auxiliaries"]


def outputs(tables: Tables, axis: Axes | None = None) -> Plot:
    """Whole questions, by which auxiliary they front and which they delete."""
    plot = Plot(tables, axis)
    written = plot.rows("outputs", plot.study.focus)
    if not written:
        return plot.blank("No run has written out its questions.")
    by_condition = {name: rows for name in written if len(rows := plot.of_learners(written[name]))}
    if not by_condition:
        return plot.blank("Too few runs learned the task.")
    groups, places = plot.factors.groups, list(plot.factors.level_labels)
    colours = [*(f"C{n}" for n in range(len(DELETED) - 1)), ink(0.3)]
    axes = plot.panels(len(groups) * len(PANELS), len(PANELS))
    for panel, ((title, names), fronted) in zip(axes, product(groups, PANELS), strict=False):
        for name in filter(by_condition.__contains__, names):
            rows = by_condition[name]
            totals = rows[rows.fronted == fronted].groupby("deleted").share.sum()
            shares = totals.reindex(DELETED, fill_value=0).to_numpy() / rows.seed.nunique()
            place = places.index(plot.factors.places[name])
            panel.bar(place, shares, bottom=np.cumsum(shares) - shares, color=colours)
            drawn = rows.iloc[[0] * len(DELETED)].drop(columns="seed")
            drawn = drawn.assign(fronted=fronted, deleted=DELETED, share=shares)
            plot.record("mean", drawn, "fronted", "deleted", "share")
        percent_axis(panel, f"{plot.set_name(plot.study.focus)} questions")
        level_axis(plot, panel)
        plot.title(panel, PANELS[fronted], title)
    plot.key_title = "Auxiliary deleted"
    plot.key |= {label: patch(colour) for label, colour in zip(KEY, colours, strict=True)}
    return plot.finish(
        "Greedy outputs by the auxiliary that they front and the one that they delete, as a mean "
        "over the runs that learned the task. A right question fronts and deletes the main one. "
        "Outputs that begin with any other word are in neither panel."
    )
