"""Steps and accuracies from their text. Each distinct text is read once."""

import math
import re

import numpy as np
import pandas as pd

from horseshoe.analysis.imported.logs import Log

GAPS = ("", "-", "--", "\u2013", "\u2014", "nan", "na", "n/a", "#n/a", "null", "none", "<na>")
MAX_STEP = 2**53

_DECIMAL = r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+]?[0-9]{1,3})?"
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'\u2019_\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]0+)?")


def by_row(cells: pd.Series, by_text: pd.Index | np.ndarray) -> np.ndarray:
    """What `by_text` says of each category, for each cell."""
    return np.asarray(by_text)[cells.array.codes]


def are_gaps(cells: pd.Series) -> np.ndarray:
    return by_row(cells, cells.cat.categories.str.lower().isin(GAPS))


def are_numbers(cells: pd.Series) -> np.ndarray:
    return by_row(cells, cells.cat.categories.str.fullmatch(rf"{_DECIMAL}\s*%?"))


def read_numbers(cells: pd.Series) -> np.ndarray:
    """Without any percent sign; NaN where a cell holds no number."""
    texts = cells.cat.categories
    digits = texts.where(texts.str.fullmatch(rf"{_DECIMAL}\s*%?"), "nan").str.rstrip("% ")
    # Arrow rounds correctly, which `pd.to_numeric` does not.
    values = digits.str.replace(",", ".").astype("string[pyarrow]").astype("float64[pyarrow]")
    return by_row(cells, values.to_numpy(float, na_value=math.nan))


def read_steps(log: Log, cells: pd.Series) -> np.ndarray:
    used = np.zeros(len(cells.cat.categories), bool)
    used[cells.array.codes] = True
    texts = cells.cat.categories.where(used, "0")
    plain = texts.str.fullmatch("[0-9]{1,15}")
    steps = texts.where(plain, "0").astype("int64[pyarrow]").to_numpy(np.int64, copy=True)
    # Were a mark a decimal point, every whole step would have it, once and before zeros.
    seen = texts[used]
    thousands = {
        mark: seen.str.fullmatch(r"[0-9]{1,3}").any()
        or (seen.str.contains(mark, regex=False) & ~seen.str.endswith(f"{mark}000")).any()
        for mark in ".,"
    }
    for at in np.flatnonzero(~plain):
        try:
            steps[at] = _step(log, texts[at], thousands)
        except ValueError as error:
            raise log.fault((cells == texts[at]).idxmax(), str(error)) from None
    return by_row(cells, steps)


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
