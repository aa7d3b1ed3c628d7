"""Converting the text of a log's cells to steps and accuracies.

`parse_points` gives the numbers as they are written. `to_fractions` then decides whether the file
holds fractions or percentages, and rescales them.

pyarrow converts the digits. The `decimal` and `thousands` options of `pandas.read_csv` are not
used, because they need the convention in advance and apply it without checking: with the wrong
one, step `1.500` silently becomes 1.5, or accuracy `0,875` becomes 875.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from horseshoe.errors import HorseshoeError
from horseshoe.readers.logs import names
from horseshoe.readers.tables import CHUNK_ROWS, Table

_SPACES = " \u00a0\u2009\u202f"  # those that may precede a percent sign
# A number with a decimal point or comma, an optional exponent and an optional percent sign.
NUMBER = f"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]{{1,3}})?[{_SPACES}]*%?"
# Cells that mean "not evaluated at this step", in lower case.
MISSING = ("", "-", "--", "\u2013", "\u2014", "nan", "na", "n/a", "#n/a", "null", "none", "<na>")
MAX_STEP = 2**53  # up to here, a float holds every integer exactly
TOLERANCE = 1e-6  # float32 can put a perfect accuracy just above 1

# A whole number in groups of three digits, such as `2,000`, `1 000 000` or `2.000,00`.
_GROUPED_DIGITS = re.compile(
    r"^(?P<digits>[1-9]\d{0,2}(?P<separator>[,.'\u2019_\s])\d{3}(?:(?P=separator)\d{3})*)"
    r"(?:(?!(?P=separator))[.,]0+)?$"
)


def to_floats(cells: pd.Series) -> pd.Series:
    """Return `cells` as floats, with NaN for any that is not a number. A `%` is dropped.

    This casts with pyarrow, because `pd.to_numeric` can be wrong in the last digit.
    """
    text = pa.array(cells)
    numbers = pc.if_else(pc.match_substring_regex(text, f"^{NUMBER}$"), text, None)
    digits = pc.replace_substring(pc.utf8_rtrim(numbers, f"{_SPACES}%"), ",", ".")
    return pd.Series(np.asarray(digits.cast(pa.float64())), cells.index)


def remove_thousands_separators(table: Table, steps: pd.Series) -> pd.Series:
    """Return `steps` with `2,000` or `2 000` as `2000`. Only delimited text has such steps."""
    if not table.delimiter or not (is_grouped := steps.str.match(r"\d{1,3}\D\d{3}")).any():
        return steps
    # `1.500` could be 1.5 or 1500. It is accepted if the file's decimal mark is the comma, or if
    # another step, such as `500` or `1.000.000`, shows that steps are written without decimals.
    decimal_marks = "".join(
        mark
        for mark in ".,"
        if any(column.str.fullmatch(rf"0[{mark}]\d+").any() for column in table.columns)
    ) or ("," if table.delimiter == ";" else ".")
    is_ambiguous = steps.str.fullmatch(rf"[1-9]\d?\d?[{decimal_marks}]\d{{3}}")
    if not (steps.str.fullmatch(r"\d{1,3}|[1-9].*\D\d{3}") & ~is_ambiguous).any():
        table.refuse_any(
            steps[is_ambiguous],
            "could have decimals or thousands. Write steps as whole numbers without separators.",
        )
    table.notes.append("Marks in steps, as in 1,000 or 1.000, were read as thousands separators.")
    ungrouped = [
        _GROUPED_DIGITS.sub(lambda match: match["digits"].replace(match["separator"], ""), step)
        for step in steps[is_grouped]
    ]
    return steps.mask(is_grouped, pd.Series(ungrouped, steps.index[is_grouped], steps.dtype))


def parse_points(table: Table, cells: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Yield the result of `layouts.find_cells` as numbers, without its missing values.

    The columns are `run`, `step`, `accuracy` and `percent`, which is true for a value that is
    marked with `%`. The work is done in chunks, because each string operation copies the text.
    """
    for start in range(0, len(cells), CHUNK_ROWS):
        chunk = cells.iloc[start : start + CHUNK_ROWS]
        is_missing = pc.is_in(pc.utf8_lower(pa.array(chunk["value"])), pa.array(MISSING))
        if pc.any(is_missing).as_py():
            table.notes.append("Gaps were dropped, not filled in.")
            chunk = chunk[~np.asarray(is_missing)]
        step_text, value_text = chunk["step"], chunk["value"]
        step = to_floats(step_text.str.replace("[kK]$", "e3", regex=True)).to_numpy()
        value = to_floats(value_text).to_numpy()
        is_step = (step >= 0) & (step <= MAX_STEP) & (step == np.floor(step))
        table.refuse_any(
            step_text[~is_step | step_text.str.endswith("%").to_numpy(bool)],
            "is not a step, which is a whole number from 0 up. Remove any row of totals, or give "
            "--step-column.",
        )
        table.refuse_any(
            value_text[~((value >= 0) & (value <= 100 * (1 + TOLERANCE)))],
            "is not an accuracy, which is from 0 to 1 or to 100%. Fix it, or leave the cell empty.",
        )
        if value_text.str.contains(",", regex=False).any():
            table.notes.append("Commas in numbers were read as decimal points.")
        is_marked = chunk["percent"].to_numpy() | value_text.str.endswith("%").to_numpy(bool)
        columns = {"step": step.astype("int64"), "accuracy": value, "percent": is_marked}
        yield pd.DataFrame({"run": chunk["run"].array} | columns, chunk.index)


# Fractions or percentages


def percent_columns(columns: Iterable[pd.Series], metric: str, header: list[str]) -> list[str]:
    """Return the names of those `columns` that look like accuracies in percent.

    If any name in the file suggests an accuracy, only columns with such names are considered.
    Otherwise every column is, except for losses and bookkeeping.
    """
    names_are_clear = names.EVAL_SET.search(metric) or any(
        map(names.is_accuracy, [metric, *header])
    )
    found = []
    for column in columns:
        is_something_else = names.is_bookkeeping(column.name) or names.LOSS.search(column.name)
        if names.is_accuracy(column.name) or not (names_are_clear or is_something_else):
            values = to_floats(column)
            lowest, highest = values.min(), values.max()
            is_hyperparameter = lowest == highest != 100  # constant, and not a perfect score
            if lowest >= 0 and 2 <= highest <= 100 and not is_hyperparameter:
                found.append(column.name)
    return found


def to_fractions(
    table: Table, points: pd.DataFrame, metric: str, scale: str | None, other_percent: list[str]
) -> str | None:
    """Rescale the accuracies in `points` to fractions in place, and drop the column `percent`.

    `scale` is what the user gave, if anything, and `other_percent` is from `percent_columns`.
    Return the scale of the file: "fraction", "percent", or None if all of its values are 0.
    """
    is_marked, values = points.pop("percent"), points["accuracy"]
    if is_marked.any():
        table.notes.append("Values marked with % were read as percentages.")
    scale = scale or _infer_scale(table, points, is_marked, metric, other_percent)
    if scale == "fraction":
        table.refuse_any(
            values[~is_marked & (values > 1 + TOLERANCE)],
            "is above 1, among fractions. Fix it, or give --scale percent.",
        )
    is_percent = (is_marked | (scale == "percent")).to_numpy()
    fractions = values.to_numpy(copy=True)
    np.divide(fractions, 100, out=fractions, where=is_percent)
    # Round away the error of the division, so that 28.15% and 0.2815 give the same float.
    np.copyto(fractions, fractions.round(14), where=is_percent)
    points["accuracy"] = fractions.clip(max=1, out=fractions)
    return scale


def _infer_scale(
    table: Table, points: pd.DataFrame, is_marked: pd.Series, metric: str, other_percent: list[str]
) -> str | None:
    """Return the scale that the values show. Refuse them if 1 could mean either 1% or 100%."""
    values, runs = points["accuracy"], points["run"]
    if is_marked.all():
        return "percent"
    if names.LOSS.search(metric):
        table.refuse_any(values, "is named as a loss. If it is an accuracy, give --scale.")
    is_above_one = ~is_marked & (values > 1 + TOLERANCE)
    is_positive = ~is_marked & (values > 0)
    # One large value among several fractions is more likely a typo than a sign of percentages.
    has_one_outlier = is_above_one.sum() == 1 and values.between(0, 1, "neither").sum() > 2
    if is_marked.any() or (values.max() >= 2 and not has_one_outlier):
        table.refuse_any(
            runs[is_positive & ~runs.isin(runs[is_above_one].unique())],
            "has values without % that never exceed 1, while others in the file are percentages. "
            "If all are percentages, give --scale percent; otherwise put them on one scale.",
        )
        if not is_marked.any():
            table.notes.append(f"Values reach {values.max():g}, so they were read as percentages.")
        return "percent"
    if not is_positive.any():
        return None
    if other_percent and not is_above_one.any():
        raise HorseshoeError(
            f"{table.name}: '{metric}' never exceeds 1, but '{other_percent[0]}' looks like "
            "percentages, so 1 could mean 1% or 100%. Give --scale fraction or --scale percent."
        )
    return "fraction"
