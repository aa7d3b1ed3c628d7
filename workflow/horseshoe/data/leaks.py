"""Held-out rows that a model is trained on. They are left out, since memory alone answers them."""

from collections.abc import Mapping

import pandas as pd

from horseshoe.errors import HorseshoeError

PARENT = "the training data of the fork's parent"


def in_training(rows: pd.DataFrame, train: pd.DataFrame, score: str) -> pd.Series:
    """Which scored rows training has.

    Where the model answers from the source alone, the same source makes the same row. Where it also
    reads the target (a lone sentence, a scored word after the first, an acceptor's pair), the
    target must be the same too. A lone sentence equals a pair that spells it.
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

    # A grammar's pairs are all scored, and have no such column.
    places = rows.scored.tolist() if "scored" in rows else [0] * len(rows)
    found = map(is_trained, rows.source.tolist(), rows.target.tolist(), places)
    return pd.Series(list(found), rows.index, bool)


def without_leaks(
    rows: pd.DataFrame,
    train: pd.DataFrame,
    score: str,
    name: str,
    warnings: list[str],
    place: str = "training",
) -> pd.DataFrame:
    """The rows that `train` lacks. Refuses the set if none of them is scored."""
    leaked = in_training(rows, train, score)
    if not leaked.any():
        return rows
    first, kept = rows[leaked].iloc[0], rows[~leaked].reset_index(drop=True)
    example = first.source or first.target
    if kept.empty or ("scored" in kept and (kept.scored < 0).all()):
        raise HorseshoeError(
            f"{name}: all {leaked.sum():,} scored rows are also in {place}, such as '{example}', "
            f"so none is held out. Remove them from {place}, or give other rows."
        )
    warnings.append(
        f"{name}: {leaked.sum():,} of {len(rows):,} rows are left out, since they are also in "
        f"{place}, such as '{example}'."
    )
    return kept


def leave_out_leaks(
    splits: dict[str, pd.DataFrame],
    train: pd.DataFrame,
    score: str,
    files: Mapping[str, str],
    warnings: list[str],
    place: str = "training",
) -> int:
    """Replaces each held-out split by its rows that `train` lacks. Returns how many rows went."""
    before = sum(map(len, splits.values()))
    for name in [name for name in splits if name != "train"]:
        called = files.get(name, f"The set {name}")
        splits[name] = without_leaks(splits[name], train, score, called, warnings, place)
    return before - sum(map(len, splits.values()))
