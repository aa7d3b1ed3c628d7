"""Removing *leaks*: held-out rows that also occur in the training data.

A model could answer such a row from memory, so it would inflate the held-out accuracy.
"""

from collections.abc import Mapping

import pandas as pd

from horseshoe.errors import HorseshoeError

PARENT = "the training data of the fork's parent"


def in_training(rows: pd.DataFrame, train: pd.DataFrame, score: str) -> pd.Series:
    """Return a boolean mask of the scored rows that also occur in `train`.

    What counts as the same row depends on what the model sees before it answers:

    - If it answers from the source alone, the same source is enough.
    - If it also reads some of the target (a single sentence, a scored token after the first, or an
      acceptor's pair), both sides must be the same.
    - A single sentence also matches a pair whose source and target together spell that sentence.
    """
    pairs = set(zip(train.source.tolist(), train.target.tolist(), strict=True))
    sources = {source for source, _ in pairs}
    if score != "label" and (rows.source == "").any():
        pairs |= {("", f"{source} {target}") for source, target in pairs if source}

    def is_trained(source: str, target: str, scored: int) -> bool:
        if score == "label":
            return (source, target) in pairs
        if source and scored == 0 and source in sources:
            return True
        return scored >= 0 and ((source, target) in pairs or ("", f"{source} {target}") in pairs)

    # Datasets of pairs have no `scored` column, since every row is scored.
    positions = rows.scored.tolist() if "scored" in rows else [0] * len(rows)
    found = map(is_trained, rows.source.tolist(), rows.target.tolist(), positions)
    return pd.Series(list(found), rows.index, bool)


def without_leaks(
    rows: pd.DataFrame,
    train: pd.DataFrame,
    score: str,
    name: str,
    warnings: list[str],
    train_name: str = "training",
) -> pd.DataFrame:
    """Return the rows that are not in `train`, and add to `warnings` if any were removed.

    Raises if no scored row is left. Messages call the two sets `name` and `train_name`.
    """
    leaked = in_training(rows, train, score)
    if not leaked.any():
        return rows
    first, kept = rows[leaked].iloc[0], rows[~leaked].reset_index(drop=True)
    example = first.source or first.target
    if kept.empty or ("scored" in kept and (kept.scored < 0).all()):
        raise HorseshoeError(
            f"{name}: all {leaked.sum():,} scored rows are also in {train_name}, such as "
            f"'{example}', so none is held out. Remove them from {train_name}, or give other rows."
        )
    warnings.append(
        f"{name}: {leaked.sum():,} of {len(rows):,} rows are left out, since they are also in "
        f"{train_name}, such as '{example}'."
    )
    return kept


def leave_out_leaks(
    splits: dict[str, pd.DataFrame],
    train: pd.DataFrame,
    score: str,
    files: Mapping[str, str],
    warnings: list[str],
    train_name: str = "training",
) -> int:
    """Remove the rows of `train` from each held-out split, and return how many were removed.

    This modifies `splits` and `warnings` in place.
    """
    before = sum(map(len, splits.values()))
    for name in [name for name in splits if name != "train"]:
        set_name = files.get(name, f"The set {name}")
        splits[name] = without_leaks(splits[name], train, score, set_name, warnings, train_name)
    return before - sum(map(len, splits.values()))
