"""The figure of `horseshoe tune`: how the trials did, against each key of the space."""

from pathlib import Path

import pandas as pd
import seaborn
from matplotlib.figure import Figure

from horseshoe.files import atomic

STAGES = {"search": "Search", "confirmation": "Winner, on fresh seeds"}


def draw_tuning(
    table: pd.DataFrame, keys: dict[str, bool], measure: str | None, path: Path
) -> None:
    """Draws a column for each key, with a log axis where `keys` says so. `table` is tuning.csv."""
    results = {"learned": "Share of runs that learn", "steps_to_learn": "Steps to learn"}
    results = {"value": f"Mean {measure}"} if measure else results
    rows = table[table.runs > 0].assign(stage=table.stage.map(STAGES))
    hue = "condition" if rows.condition.nunique() > 1 else "stage"
    figure = Figure(figsize=(2.5 + 3 * len(keys), 0.6 + 2.6 * len(results)), layout="constrained")
    grid = figure.subplots(len(results), len(keys), sharex="col", sharey="row", squeeze=False)
    for axes, (result, label) in zip(grid, results.items(), strict=True):
        for axis, (key, is_log) in zip(axes, keys.items(), strict=True):
            values = rows[key] if pd.api.types.is_numeric_dtype(rows[key]) else rows[key].map(str)
            seaborn.scatterplot(
                rows.assign(**{key: values}),
                x=key,
                y=result,
                hue=hue,
                style="stage",
                size="seeds",
                sizes=(25, 90),
                alpha=0.8,
                legend="full" if axis is grid[0, -1] else False,
                ax=axis,
            )
            axis.set(xlabel=key, ylabel=label, **({"xscale": "log"} if is_log else {}))
            axis.label_outer()
    if not measure:
        grid[0, 0].set_ylim(-0.05, 1.05)
    if grid[0, -1].get_legend():
        seaborn.move_legend(grid[0, -1], "upper left", bbox_to_anchor=(1, 1), frameon=False)
    with atomic(path) as scratch:
        figure.savefig(scratch, format="png", dpi=150)
