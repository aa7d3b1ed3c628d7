"""Steps and accuracies from their text."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from horseshoe.data.tables import CHUNK_ROWS, Table

NUMBER = "[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,3})?[ \u00a0\u2009\u202f]*%?"
GAPS = ("", "-", "--", "\u2013", "\u2014", "nan", "na", "n/a", "#n/a", "null", "none", "<na>")
MAX_STEP = 2**53
ROUNDING = 1e-6  # single precision can put a perfect score just above 1

_LOSS = re.compile(r"(?<![a-z])(loss|nll|ppl|perplexity|entropy|xent)(?![a-z])", re.IGNORECASE)
_GROUPED = re.compile(r"^([1-9]\d{0,2}([,.'\u2019_\s])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,]0+)?$")


def are_gaps(cells: pd.Series) -> pd.Series:
    return cells.str.lower().isin(GAPS)


def numbers(cells: pd.Series) -> pd.Series:
    """NaN where a cell is no number. Arrow rounds correctly, which `pd.to_numeric` does not."""
    digits = cells.where(cells.str.fullmatch(NUMBER)).str.rstrip("%").str.rstrip()
    return digits.str.replace(",", ".").astype("float64[pyarrow]").astype(float)


def without_thousands(table: Table, steps: pd.Series) -> pd.Series:
    """Steps such as `2,000` and `2 000` as plain digits. Only delimited text has them."""
    if not table.delimiter or not (grouped := steps.str.match(r"\d{1,3}\D\d{3}")).any():
        return steps
    # 3.000 is three or three thousand, unless the file's other steps or its delimiter tell which.
    doubtful = steps.str.fullmatch(rf"[1-9]\d?\d?[{',' if table.delimiter == ';' else '.'}]000")
    if not (steps.str.fullmatch(r"\d{1,3}|[1-9].*\D\d{3}") & ~doubtful).any():
        table.refuse(steps[doubtful], "could show decimals or thousands. Write plain whole steps.")
    table.notes.append("Marks in steps, as in 1,000 or 1.000, were read as marking thousands.")
    plain = [_GROUPED.sub(lambda step: step[1].replace(step[2], ""), s) for s in steps[grouped]]
    return steps.mask(grouped, pd.Series(plain, steps.index[grouped], steps.dtype))


def read_points(table: Table, cells: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """`cells` as numbers, without gaps. In chunks, since each operation copies the text."""
    for start in range(0, len(cells), CHUNK_ROWS):
        chunk = cells.iloc[start : start + CHUNK_ROWS]
        if (gaps := are_gaps(chunk["value"])).any():
            table.notes.append("Gaps were dropped, not filled in.")
        run, steps, values, percent = (column for _, column in chunk[~gaps].items())
        step, value = numbers(steps.str.replace("[kK]$", "e3", regex=True)), numbers(values)
        table.refuse(
            steps[~(step.between(0, MAX_STEP) & (step % 1 == 0)) | steps.str.endswith("%")],
            "is not a step, a whole number from 0 up. Remove totals, or give --step-column.",
        )
        table.refuse(
            values[~value.between(0, 100 * (1 + ROUNDING))],
            "is not an accuracy, from 0 to 1 or 100%. Mend it, or leave the cell empty for a gap.",
        )
        if values.str.contains(",", regex=False).any():
            table.notes.append("Commas in numbers were read as decimal points.")
        percent |= values.str.endswith("%").astype(bool)
        yield pd.DataFrame(
            {"run": run, "step": step.astype("int64"), "accuracy": value, "percent": percent}
        )


def to_fractions(table: Table, points: pd.DataFrame, metric: str, scale: str | None) -> str | None:
    """Scale `points` in place, and give the scale of the values that had no % sign."""
    percent, values = points.pop("percent"), points["accuracy"]
    is_above = ~percent & (values > 1 + ROUNDING)
    above = values[is_above]
    if percent.any():
        table.notes.append("Values marked with % were read as percentages.")
    if not scale and not percent.all():
        if _LOSS.search(metric):
            table.refuse(values, "is named as a loss. If it is an accuracy, give --scale.")
        # One scale holds for the whole file, since a run stuck near 0% looks like fractions.
        is_stray = len(above) == 1 and values.between(0, 1, "neither").sum() > 2
        scale = "percent" if above.max() >= 2 and not is_stray else "fraction"
        if scale == "percent":
            table.notes.append(f"Values reach {above.max():g}, so they were read as percentages.")
            high = points["run"][is_above | percent].unique()
            if low := ", ".join(sorted({*points["run"].unique()} - {*high})):
                table.notes.append(f"Runs never pass 1%; check that they are not fractions: {low}.")
    if scale == "fraction":
        table.refuse(above, "is above 1, among fractions. Mend it, or give --scale percent.")
    # Rounding makes 28.15% the very number that 0.2815 is.
    percent |= scale == "percent"
    fractions = values.to_numpy(copy=True)
    np.divide(fractions, 100, out=fractions, where=percent.to_numpy())
    np.copyto(fractions, fractions.round(14), where=percent.to_numpy())
    points["accuracy"] = fractions.clip(max=1, out=fractions)
    return scale
