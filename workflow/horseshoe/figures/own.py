"""Draws a user's own figure, which a study lists under `figures` as `file.py:name`."""

import inspect

import pandas as pd

from horseshoe import user_code
from horseshoe.analysis.tables import Tables
from horseshoe.errors import HorseshoeError
from horseshoe.figures.plot import Plot


def own_figure(reference: str, tables: Tables) -> Plot:
    """Calls the user's function as `name(tables, axis)`.

    The first paragraph of its docstring is the caption, and any frame that it returns is the data.
    If it returns what a built-in figure gave it, that figure's data and caption are kept.
    """
    function, plot = user_code.load(reference), Plot(tables, None)
    (axis,) = plot.panels(1)
    axis.set(xlabel="", ylabel="")  # so that seaborn fills them in
    with user_code.user_errors(reference, "fails as name(tables, axis)"):
        # Copies, since the other figures read the same frames.
        result = function({name: rows.copy() for name, rows in tables.items()}, axis)
        plot.figure.draw_without_rendering()  # some mistakes, such as bad maths, show only now
    if not any(each.has_data() or each.texts for each in plot.figure.axes):
        raise HorseshoeError(
            f"{reference} drew nothing on its axis. Pass it on, as in seaborn.lineplot(ax=axis)."
        )
    caption = " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())
    if isinstance(result, Plot):
        plot.data, plot.caption = result.data, f"{caption} {result.caption}".strip()
    else:
        plot.data = result if isinstance(result, pd.DataFrame) else pd.DataFrame({"layer": []})
        plot.caption = " ".join([caption, *plot.remarks()]).strip()
    return plot
