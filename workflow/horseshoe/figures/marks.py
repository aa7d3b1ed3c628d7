"""The seaborn calls that the figures share: points, strips and lines, each from a tidy frame.

Each takes matplotlib's keywords for its marks. None makes a legend, since `Plot` has one for all
its panels.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

JITTER_SEED = 49321  # its first numbers lie far apart, so that a few equal values all show


def points(axis: Axes, rows: pd.DataFrame, x: str, y: str, **style: Any) -> None:
    """Draws a mark for each row."""
    if len(rows := _drawable(rows, x, y)):
        sns.scatterplot(rows, x=x, y=y, ax=axis, legend=False, **_outline(axis, style) | style)


def strip(
    axis: Axes, values: pd.Series, at: float, reach: float, orient: str = "x", **style: Any
) -> None:
    """Draws a mark for each value, spread within `reach` of the position `at`.

    `orient` is the axis that the position is on. Call this inside `repeatable_jitter`.
    """
    if len(values := values.dropna()):
        rows = pd.DataFrame({"at": float(at), "value": values.to_numpy(float)})
        places = {"x": "at", "y": "value"} if orient == "x" else {"x": "value", "y": "at"}
        style = {"size": mpl.rcParams["lines.markersize"]} | _outline(axis, style) | style
        sns.stripplot(
            rows, **places, orient=orient, jitter=reach, native_scale=True, ax=axis, **style
        )


def lines(axis: Axes, rows: pd.DataFrame, x: str, y: str, each: list[str], **style: Any) -> None:
    """Draws a line for each combination of the columns `each`, or a dot if it has one point."""
    if (rows := _drawable(rows, x, y)).empty:
        return
    units = rows.groupby(each, dropna=False, sort=False).ngroup()
    is_alone = ~units.duplicated(keep=False)
    for mask, marker in ((~is_alone, {}), (is_alone, {"marker": "o", "markeredgewidth": 0})):
        if mask.any():
            options = {"units": units[mask], "estimator": None, "legend": False} | marker | style
            sns.lineplot(rows[mask], x=x, y=y, ax=axis, **options)


def mean_line(axis: Axes, rows: pd.DataFrame, x: str, y: str, **style: Any) -> None:
    """Draws a line through the mean of `y` at each value of `x`."""
    if len(rows := _drawable(rows, x, y)):
        style = {"markeredgecolor": "auto"} | style
        sns.lineplot(rows, x=x, y=y, errorbar=None, legend=False, ax=axis, **style)


@contextmanager
def repeatable_jitter() -> Iterator[None]:
    """Makes the same data give the same strips. Seaborn draws their jitter from NumPy's global
    generator, whose state is put back afterwards."""
    state = np.random.get_state()
    np.random.seed(JITTER_SEED)
    try:
        yield
    finally:
        np.random.set_state(state)


def _drawable(rows: pd.DataFrame, x: str, y: str) -> pd.DataFrame:
    """Returns the rows that have both values, as floats and with an index that has no repeats."""
    if rows.empty:
        return rows
    numbers = {name: rows[name].to_numpy(float, na_value=np.nan) for name in (x, y)}
    return rows.assign(**numbers)[~np.isnan(numbers[x] + numbers[y])].reset_index(drop=True)


def _outline(axis: Axes, style: dict[str, Any]) -> dict[str, Any]:
    """A cross is all lines. Any other mark gets a thin rim, which parts it from those under it."""
    width = mpl.rcParams["lines.linewidth"]
    if style.get("marker") == "x":
        return {"linewidth": width}
    return {"linewidth": 0.3 * width, "edgecolor": axis.get_facecolor()}
