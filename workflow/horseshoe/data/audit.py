"""What a user should hear about a dataset's rows before anything trains on them."""

from collections import Counter
from collections.abc import Iterable
from itertools import combinations

import pandas as pd

from horseshoe.data.rows import right_answers

ITEMS_SHOWN = 10


def inputs(rows: pd.DataFrame) -> pd.Series:
    """What makes two rows the same: the source, or the target where a row is one sentence."""
    return rows.source.where(rows.source != "", rows.target)


def words_in(rows: pd.DataFrame) -> Counter[str]:
    """In how many rows each word occurs."""
    text = rows.source + " " + rows.target + " " + rows.get("foil", "")
    return Counter(word for line in text for word in set(line.split()))


def listing(items: Iterable[object]) -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - ITEMS_SHOWN:,} more" if len(texts) > ITEMS_SHOWN else ""
    return ", ".join(texts[:ITEMS_SHOWN]) + more


def audit_files(splits: dict[str, pd.DataFrame], files: dict[str, str]) -> list[str]:
    """Warnings of rows that two splits share, and of held-out words that training lacks."""
    warnings = []
    names = sorted(splits, key=lambda name: name != "train")
    for one, other in combinations(names, 2):
        if one in files or other in files:
            shared = inputs(splits[other])[inputs(splits[other]).isin(inputs(splits[one]))]
            if len(shared):
                warnings.append(
                    f"{files.get(other, other)}: {len(shared):,} rows are also in "
                    f"{'training' if one == 'train' else one}, such as '{shared.iloc[0]}'."
                )
    trained = words_in(splits["train"]) if files else Counter()
    for name in names[1:]:
        if name in files or "train" in files:
            warnings += untrained_words(splits[name], trained, files.get(name, name))
    return warnings


def untrained_words(rows: pd.DataFrame, trained: Counter[str], name: str) -> list[str]:
    lacking = sorted(words_in(rows).keys() - trained.keys())
    if not lacking:
        return []
    return [f"{name}: has words that training lacks, so no model learns them: {listing(lacking)}."]


def audit_rivals(rows: pd.DataFrame, name: str, rivals: dict[str, str], score: str) -> list[str]:
    """Warnings of rivals without answers in the set `name`, and of rules that agree on it."""
    rows = rows[rows.scored >= 0]
    silent = [rival for rival, column in rivals.items() if (rows[column] == "").all()]
    answers = {"the right rule": right_answers(rows, score)}
    answers |= {f"'{rival}'": rows[rivals[rival]] for rival in rivals if rival not in silent}
    warnings = [
        f"The set {name} has no answers of the rival '{rival}', so its share there is unknown."
        for rival in silent
    ]
    return warnings + [
        f"The set {name} cannot tell {other} from {one}: they give the same answer on all its "
        f"{len(rows):,} scored rows."
        for one, other in combinations(answers, 2)
        if (answers[one] == answers[other]).all()
    ]
