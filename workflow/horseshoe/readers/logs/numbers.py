"""Steps and accuracies from their text."""

import re
from collections.abc import Iterator

import pandas as pd

from horseshoe.readers.tables import CHUNK_ROWS, Table

NUMBER = "[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,3})?[ \u00a0\u2009\u202f]*%?"
GAPS = ("", "-", "--", "\u2013", "\u2014", "nan", "na", "n/a", "#n/a", "null", "none", "<na>")
MAX_STEP = 2**53
ROUNDING = 1e-6  # single precision can put a perfect score just above 1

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
    # 1.500 is one and a half or 1500, unless other steps or the file's decimal mark tell which.
    marks = [m for m in ".," if any(c.str.fullmatch(rf"0[{m}]\d+").any() for c in table.columns)]
    decimal = "".join(marks) or ("," if table.delimiter == ";" else ".")
    doubtful = steps.str.fullmatch(rf"[1-9]\d?\d?[{decimal}]\d{{3}}")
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
