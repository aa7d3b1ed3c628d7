"""Checks on a dataset's rows before anything trains on them.

The `refuse_` functions stop at rows whose score would mislead. The others return warnings.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations

import pandas as pd
from rapidfuzz.distance import OSA
from rapidfuzz.process import extractOne

from horseshoe.data.rows import right_answers
from horseshoe.errors import HorseshoeError

ITEMS_SHOWN = 10
FEW_ROWS = 10  # a set with fewer scored rows is a trial, and may be lopsided by chance
# An outcome needs 95% of the answers, so a larger share of unfit rows would decide it.
MOST_UNFIT = 0.05
CHARACTERS_HINT = "If each character is a token, set `data.tokens: characters`."


def inputs(rows: pd.DataFrame) -> pd.Series:
    """The source, or the target where a row is one sentence."""
    return rows.source.where(rows.source != "", rows.target)


def words_in(rows: pd.DataFrame) -> set[str]:
    """The words of the sources and targets."""
    texts = (text for side in (rows.source, rows.target) for text in side.tolist())
    return {word for text in texts for word in text.split()}


def listing(items: Iterable[object]) -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - ITEMS_SHOWN:,} more" if len(texts) > ITEMS_SHOWN else ""
    return ", ".join(texts[:ITEMS_SHOWN]) + more


def nearest(word: str, known: Collection[str]) -> str:
    """A sentence that names the nearest known word, whatever its letter case."""
    found = extractOne(word, sorted(known), scorer=OSA.distance, processor=str.casefold)
    return f"The nearest known word is '{found[0]}'." if found else "No word is known."


def shared_rows(splits: Mapping[str, pd.DataFrame], files: Mapping[str, str]) -> list[str]:
    """Warnings of rows that a file shares with another held-out set."""
    warnings = []
    for one, other in combinations((name for name in splits if name != "train"), 2):
        if one in files or other in files:
            known = set(inputs(splits[one]).tolist())
            if shared := [text for text in inputs(splits[other]).tolist() if text in known]:
                warnings.append(
                    f"{files.get(other, other)}: {len(shared):,} rows are also in {one}, such as "
                    f"'{shared[0]}'."
                )
    return warnings


def untrained_words(rows: pd.DataFrame, trained: set[str], name: str) -> list[str]:
    lacking = sorted((words_in(rows) | set(rows.get("foil", []))) - trained - {""})
    if not lacking:
        return []
    return [f"{name}: has words that training lacks, so no model learns them: {listing(lacking)}."]


def refuse_constant_answer(rows: pd.DataFrame, score: str, name: str, least: int) -> None:
    """Refuses a split with at least `least` scored rows, all of which have one answer."""
    if score == "label":
        answers = rows.label.map({True: "accepted", False: "rejected"})
    else:
        answers = right_answers(rows[rows.scored >= 0], score)
    if len(answers) < least or answers.nunique() != 1:
        return
    hint = "Add rows with other answers."
    if score != "label" and rows.source.nunique() == 2 < len(rows):
        hint = (
            f"Its sources are only {' and '.join(map(repr, rows.source.unique()))}. If these are "
            "verdicts, write each good sentence and its bad twin in the columns `good` and `bad`, "
            "and set `data.score: minimal-pair`."
        )
    elif score == "first-word":
        hint += " To score more than the first word, set `data.score: exact`."
    raise HorseshoeError(
        f"{name}: the right answer is '{answers.iloc[0]}' in all {len(answers):,} scored rows, so "
        f"a model that always gives it would seem to have learned the task. {hint}"
    )


def refuse_untrained_answers(
    rows: pd.DataFrame, score: str, tokens: str, trained: set[str], name: str
) -> None:
    """Refuses a held-out set in which too many answers or foils have words that training lacks."""
    scored = rows[rows.scored >= 0]
    answers = right_answers(scored, score) + " " + scored.get("foil", "")
    unfit = [text for text in answers.tolist() if not trained.issuperset(text.split())]
    may_be_unsplit = tokens == "words" and len(unfit) == len(scored)
    if not may_be_unsplit and (len(scored) < FEW_ROWS or len(unfit) <= MOST_UNFIT * len(scored)):
        return
    word = next(word for word in unfit[0].split() if word not in trained)
    raise HorseshoeError(
        f"{name}: in {len(unfit):,} of {len(scored):,} scored rows the answer"
        f"{' or its foil' * ('foil' in rows)} has a word that training lacks, such as '{word}', so "
        f"no model can learn it. {nearest(word, trained)} "
        + (f"{CHARACTERS_HINT} Otherwise add" if tokens == "words" else "Add")
        + " such words to training, or remove those rows."
    )


def refuse_unknown_answers(
    rows: pd.DataFrame,
    columns: Mapping[str, str],
    known: Collection[str],
    path: object,
    lines: Sequence[int],
) -> None:
    """Refuses a word outside `known` in these columns, each of which comes with what it holds."""
    for column, held in columns.items():
        for line, text in zip(lines, rows[column].tolist(), strict=True):
            if word := next((word for word in text.split() if word not in known), None):
                raise HorseshoeError(
                    f"{path}:{line}: {held} has the word '{word}', which no model of this dataset "
                    f"can answer with. {nearest(word, known)} Correct it, or leave the cell empty."
                )


def rival_cells(rivals: Mapping[str, str]) -> dict[str, str]:
    """The rivals' columns, as `refuse_unknown_answers` takes them."""
    return {column: f"the answer of the rival '{name}'" for name, column in rivals.items()}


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
