"""The parts of a held-out set that get curves and table rows of their own."""

from collections.abc import Collection

import numpy as np
import pandas as pd

TASK_LABELS = ("construction", "subtype")


def ood_parts(
    rows: pd.DataFrame, name: str = "ood", splits: Collection[str] = ()
) -> dict[str, np.ndarray]:
    """Masks for the set `name` and for each value of each label, but for any that repeats an
    earlier one, or would take the name of one of the dataset's `splits`."""
    labels = [c for c in rows.columns if c in TASK_LABELS or c.startswith("label:")]
    parts = {name: np.ones(len(rows), bool)}
    for column in labels:
        prefix = name if column in TASK_LABELS else f"{name}-{column.removeprefix('label:')}"
        for value in sorted(set(rows[column]) - {""}):
            among = (rows[column] == value).to_numpy()
            repeats = any(np.array_equal(among, other) for other in parts.values())
            if not repeats and f"{prefix}-{value}" not in splits:
                parts.setdefault(f"{prefix}-{value}", among)
    return parts
