"""The task `brackets`, of Li et al. (2025), *Can interpretation predict behavior on unseen data?*

A string of brackets is right if it is properly nested. Training has nested strings, and strings
whose two counts differ, so the rival `equal-count` fits it too. Out of distribution the counts are
equal and no string is nested. The rival `first-symbol` rejects only those that begin with `)`.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from horseshoe.errors import HorseshoeError

MOST_PAIRS = 20  # a string has 1 + Binomial(19, 0.5) pairs of symbols
MOST_ROWS = 1_000_000  # beyond this, distinct nested strings of these lengths grow rare
END = "end"  # the token at which the label is read

# Draws strings of one length as rows of +1 for `(` and -1 for `)`. It may give fewer than asked.
Draw = Callable[[np.random.Generator, int, int], np.ndarray]


def brackets(
    rng: np.random.Generator, train_rows: int, validation_rows: int, ood_rows: int
) -> dict[str, pd.DataFrame]:
    """Returns the splits. No string occurs twice, and half of those in distribution are nested."""
    if train_rows + validation_rows + ood_rows > MOST_ROWS:
        raise HorseshoeError(f"brackets: has at most {MOST_ROWS:,} rows. Lower data.train_rows.")
    splits: dict[str, list[pd.DataFrame]] = {"train": [], "validation": []}
    for draw, is_nested in ((_nested, True), (_unequal, False)):
        trained, held_out = ((rows + is_nested) // 2 for rows in (train_rows, validation_rows))
        rows = _rows(_distinct(rng, draw, trained + held_out), is_nested)
        splits["train"].append(rows[:trained])
        splits["validation"].append(rows[trained:])
    ood = _rows(_distinct(rng, _equal_but_not_nested, ood_rows), is_nested=False)
    ood["first"] = np.where(ood.source.str.startswith("("), "open", "close")
    return {name: pd.concat(parts) for name, parts in splits.items()} | {"ood": ood}


def _rows(strings: list[str], is_nested: bool) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "source": [" ".join([*string, END]) for string in strings],
            "target": str(is_nested),
            "rival_equal-count": [str(2 * string.count("(") == len(string)) for string in strings],
            "rival_first-symbol": [str(string[0] == "(") for string in strings],
        }
    )


def _distinct(rng: np.random.Generator, draw: Draw, count: int) -> list[str]:
    """Draws strings until `count` differ, and shuffles them. Short ones run out on the way."""
    found: dict[str, None] = {}
    while len(found) < count:
        pairs = 1 + rng.binomial(MOST_PAIRS - 1, 0.5, max(count, 1000))
        batch = []
        for size, rows in zip(*np.unique(pairs, return_counts=True), strict=True):
            symbols = np.where(draw(rng, rows, size) > 0, ord("("), ord(")")).astype(np.uint8)
            batch += [row.tobytes().decode() for row in symbols]
        found |= dict.fromkeys(rng.permutation(batch).tolist())
    return rng.permutation(list(found)[:count]).tolist()


def _nested(rng: np.random.Generator, rows: int, pairs: int) -> np.ndarray:
    """By the cycle lemma: with one more `)`, just one rotation is a nested string and a `)`."""
    steps = rng.permuted(np.tile([1] * pairs + [-1] * (pairs + 1), (rows, 1)), axis=1)
    starts = steps.cumsum(1).argmin(1) + 1
    return np.take_along_axis(steps, (starts[:, None] + np.arange(2 * pairs)) % (2 * pairs + 1), 1)


def _unequal(rng: np.random.Generator, rows: int, pairs: int) -> np.ndarray:
    steps = rng.choice([1, -1], (4 * rows, 2 * pairs))
    return steps[steps.sum(1) != 0][:rows]


def _equal_but_not_nested(rng: np.random.Generator, rows: int, pairs: int) -> np.ndarray:
    steps = rng.permuted(np.tile([1, -1] * pairs, (4 * rows, 1)), axis=1)
    return steps[steps.cumsum(1).min(1) < 0][:rows]
