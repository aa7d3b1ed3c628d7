"""Steps and accuracies from their text."""

import math
import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from horseshoe.analysis.imported.logs import Log
from horseshoe.data.tables import CHUNK_CELLS, TEXT

GAPS = ("", "-", "--", "\u2013", "\u2014", "nan", "na", "n/a", "#n/a", "null", "none", "<na>")
MAX_STEP = 2**53

_SPACES = " \u00a0\u2009\u202f"
_DECIMAL = r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'\u2019_\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]0+)?")


def map_text(
    cells: pd.Series, function: Callable[[pd.Series], pd.Series], kind: type
) -> np.ndarray:
    """`function` of a column, a chunk at a time, since each step of it copies the text."""
    values: np.ndarray = np.empty(len(cells), kind)
    for start in range(0, len(cells), CHUNK_CELLS):
        chunk = slice(start, start + CHUNK_CELLS)
        values[chunk] = function(cells.iloc[chunk].astype(TEXT)).to_numpy(kind)
    return values


def matches(cells: pd.Series, pattern: str) -> np.ndarray:
    return map_text(cells, lambda texts: texts.str.fullmatch(pattern), bool)


def are_gaps(cells: pd.Series) -> np.ndarray:
    return map_text(cells, lambda texts: texts.str.lower().isin(GAPS), bool)


def are_numbers(cells: pd.Series) -> np.ndarray:
    return matches(cells, f"{_DECIMAL}[{_SPACES}]*%?")


def read_numbers(cells: pd.Series) -> np.ndarray:
    """Without any percent sign. Arrow rounds correctly, which `pd.to_numeric` does not."""

    def read(texts: pd.Series) -> pd.Series:
        return texts.str.rstrip(f"%{_SPACES}").str.replace(",", ".").astype("float64[pyarrow]")

    return map_text(cells, read, float)


def read_steps(log: Log, cells: pd.Series) -> np.ndarray:
    def read(texts: pd.Series) -> pd.Series:
        return texts.where(texts.str.fullmatch("[0-9]{1,15}"), "-1").astype("int64[pyarrow]")

    steps = map_text(cells, read, np.int64)
    if (spelt := cells[steps < 0]).empty:
        return steps
    codes, texts = spelt.factorize()
    # Were a mark a decimal point, every whole step would have it, once and before zeros.
    thousands = {
        mark: bool(((steps >= 0) & (steps < 1000)).any())
        or any(mark in text and not text.endswith(f"{mark}000") for text in texts)
        for mark in ".,"
    }
    values = []
    for code, text in enumerate(texts):
        try:
            values.append(_step(log, text, thousands))
        except ValueError as error:
            raise log.fault(spelt.index[codes == code][0], str(error)) from None
    steps[steps < 0] = np.array(values)[codes]
    return steps


def _step(log: Log, text: str, thousands: dict[str, bool]) -> int:
    if (grouped := _GROUPED.fullmatch(text)) and log.delimiter:
        mark = grouped[1]
        # 3.000 is three or three thousand, unless the file's other habits tell which.
        other_is_decimal = (mark == ".") == (log.delimiter == ";")
        if not (thousands.get(mark, True) or len(text) > len("100,000") or other_is_decimal):
            raise ValueError(
                f"the '{mark}' in the step {text} could mark decimals or thousands. Write steps as "
                "plain whole numbers."
            )
        log.notes.append(f"In steps such as 1{mark}000, '{mark}' was read as marking thousands.")
        value = float(re.sub(r"[.,]0+$", "", text.replace(mark, "")))
    else:
        digits, scale = (text[:-1], 1000) if text.endswith(("k", "K")) else (text, 1)
        is_number = re.fullmatch(_DECIMAL, digits)
        value = round(float(digits.replace(",", ".")) * scale, 6) if is_number else math.nan
    if not (0 <= value <= MAX_STEP and value.is_integer()):
        raise ValueError(
            f"the step '{text:.40}' is not a whole number from 0 up. Give each evaluation its "
            "step, remove rows of totals, or name another column as --step-column."
        )
    return int(value)
