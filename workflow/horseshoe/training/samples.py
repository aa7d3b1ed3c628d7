"""Decides how many rows of each out-of-distribution (OOD) set are evaluated during training."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

# The smallest budget for exact match, in training rows of average length. With 200 validation rows,
# this many keep evaluation below a fifth of a default run's time.
EXACT_ROWS = 550


def ood_sample_sizes(
    asked: int | None, description: dict[str, Any], split: Callable[[str], pd.DataFrame]
) -> dict[str, int | None]:
    """Returns the sample size of each OOD set. None means all of its rows.

    `asked` is `evaluation.ood_rows`, `description` is the dataset's metadata, and `split` returns
    the rows of a split by its name.
    """
    names = description["ood"]
    if description["score"] != "exact" or asked is None or not names:
        return dict.fromkeys(names, asked)
    # Exact match runs the model on whole rows, so long or numerous OOD sets would take much of a
    # run's time. They share one budget of tokens, and all shrink by the same factor to meet it.
    budget = max(asked, EXACT_ROWS) * word_counts(split("train")).mean()
    samples = {name: word_counts(split(name)[:asked]) for name in names}
    if (share := budget / sum(words.sum() for words in samples.values())) >= 1:
        return dict.fromkeys(names, asked)
    return {name: math.ceil(share * len(words)) for name, words in samples.items()}


def word_counts(rows: pd.DataFrame) -> pd.Series:
    """Returns the number of tokens in each row. An empty source or target counts as one token."""
    return rows.source.str.count(" ") + rows.target.str.count(" ") + 2
