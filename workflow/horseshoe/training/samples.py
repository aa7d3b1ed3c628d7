"""How many rows of each OOD set are scored along the way. Sets are stored shuffled."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

EXACT_ROWS = 550  # with 200 for validation, so many take under a fifth of a default run


def ood_sample_sizes(
    asked: int | None, description: dict[str, Any], split: Callable[[str], pd.DataFrame]
) -> dict[str, int | None]:
    """`asked` is `evaluation.ood_rows`, and `split` gives a split's rows. None stands for all."""
    names = description["ood"]
    if description["score"] != "exact" or asked is None:
        return dict.fromkeys(names, asked)
    # Exact match reads whole rows, so long or many OOD sets would take much of a run's time.
    budget = max(asked, EXACT_ROWS) * word_counts(split("train")).mean()
    samples = {name: word_counts(split(name)[:asked]) for name in names}
    if (share := budget / sum(words.sum() for words in samples.values())) >= 1:
        return dict.fromkeys(names, asked)
    return {name: math.ceil(share * len(words)) for name, words in samples.items()}


def word_counts(rows: pd.DataFrame) -> pd.Series:
    """In each row. An empty side counts as one."""
    return rows.source.str.count(" ") + rows.target.str.count(" ") + 2
