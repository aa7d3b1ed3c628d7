"""Whether a file's accuracies are fractions or percentages."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from horseshoe.errors import HorseshoeError
from horseshoe.readers.logs.names import LOSS, SET, is_accuracy, is_bookkeeping
from horseshoe.readers.logs.numbers import ROUNDING, numbers
from horseshoe.readers.tables import Table

_GIVE_SCALE = "Give --scale fraction or --scale percent."


def percent_columns(columns: Iterable[pd.Series], metric: str, header: list[str]) -> list[str]:
    """The names of those `columns` that look like accuracies in percent.

    In a file that names nothing as an accuracy, any column may be one.
    """
    found, are_named = [], SET.search(metric) or any(map(is_accuracy, [metric, *header]))
    for column in columns:
        name = column.name
        is_other = is_bookkeeping(name) or LOSS.search(name)
        if is_accuracy(name) or not (are_named or is_other):
            values = numbers(column)
            least, most = values.min(), values.max()
            is_setting = least == most != 100
            if least >= 0 and 2 <= most <= 100 and not is_setting:
                found.append(name)
    return found


def to_fractions(
    table: Table, points: pd.DataFrame, metric: str, scale: str | None, in_percent: list[str]
) -> str | None:
    """Scale `points` in place, and give their scale, or None if all are 0.

    `in_percent` names the file's other accuracies that are percentages.
    """
    marked, values = points.pop("percent"), points["accuracy"]
    if marked.any():
        table.notes.append("Values marked with % were read as percentages.")
    scale = scale or _infer_scale(table, points, marked, metric, in_percent)
    if scale == "fraction":
        above = values[~marked & (values > 1 + ROUNDING)]
        table.refuse(above, "is above 1, among fractions. Mend it, or give --scale percent.")
    percent = (marked | (scale == "percent")).to_numpy()
    fractions = values.to_numpy(copy=True)
    np.divide(fractions, 100, out=fractions, where=percent)
    # Rounding makes 28.15% the very number that 0.2815 is.
    np.copyto(fractions, fractions.round(14), where=percent)
    points["accuracy"] = fractions.clip(max=1, out=fractions)
    return scale


def _infer_scale(
    table: Table, points: pd.DataFrame, marked: pd.Series, metric: str, in_percent: list[str]
) -> str | None:
    values, runs = points["accuracy"], points["run"]
    if marked.all():
        return "percent"
    if LOSS.search(metric):
        table.refuse(values, "is named as a loss. If it is an accuracy, give --scale.")
    is_above, is_positive = ~marked & (values > 1 + ROUNDING), ~marked & (values > 0)
    is_stray = is_above.sum() == 1 and values.between(0, 1, "neither").sum() > 2
    if marked.any() or (values.max() >= 2 and not is_stray):
        table.refuse(
            runs[is_positive & ~runs.isin(runs[is_above].unique())],
            "has values without % that never pass 1, while others in the file are percentages. If "
            "all are percentages, give --scale percent; otherwise put them on one scale.",
        )
        if not marked.any():
            table.notes.append(f"Values reach {values.max():g}, so they were read as percentages.")
        return "percent"
    if not is_positive.any():
        return None
    if in_percent and not is_above.any():
        raise HorseshoeError(
            f"{table.name}: '{metric}' never passes 1, but '{in_percent[0]}' looks like "
            f"percentages, so 1 could mean 1% or 100%. {_GIVE_SCALE}"
        )
    return "fraction"
