"""The parts of an OOD set that get curves and table rows of their own."""

import numpy as np
import pandas as pd


def ood_parts(ood: pd.DataFrame) -> dict[str, np.ndarray]:
    """A mask for each construction and subtype, unless an earlier one has the same rows."""
    parts = {"ood": np.ones(len(ood), bool)}
    for column in ("construction", "subtype"):
        for label in sorted(ood[column].unique()):
            among = (ood[column] == label).to_numpy()
            if not any(np.array_equal(among, other) for other in parts.values()):
                parts.setdefault(f"ood-{label}", among)
    return parts
