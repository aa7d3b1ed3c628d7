"""Checks on a dataset's rows, which run before anything is trained on them.

The `refuse_*` functions raise if scores on the rows would mislead. The `*_warnings` functions
return messages about lesser problems, which are stored with the dataset and shown in the notes.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations

import pandas as pd
from rapidfuzz.distance import OSA
from rapidfuzz.process import extractOne

from horseshoe.data.rows import right_answers
from horseshoe.errors import HorseshoeError

ITEMS_SHOWN = 10
FEW_ROWS = 10  # a set with fewer scored rows than this may have only one answer by chance
# A run counts as following a rule at 95% accuracy. If more than 5% of the rows are bad, those rows
# and not the model decide the outcome.
MAX_BAD_FRACTION = 0.05
CHARACTERS_HINT = "If each character is a token, set `data.tokens: characters`."


def _model_inputs(rows: pd.DataFrame) -> pd.Series:
    """Return each row's source, or its target if the row is a single sentence."""
    return rows.source.where(rows.source != "", rows.target)


def tokens_in(rows: pd.DataFrame) -> set[str]:
    """Return the set of tokens in the sources and targets."""
    texts = (text for side in (rows.source, rows.target) for text in side.tolist())
    return {word for text in texts for word in text.split()}


def listing(items: Iterable[object]) -> str:
    """Join items with commas for a message, and shorten a long list with "and N more"."""
    texts = [str(item) for item in items]
    more = f" and {len(texts) - ITEMS_SHOWN:,} more" if len(texts) > ITEMS_SHOWN else ""
    return ", ".join(texts[:ITEMS_SHOWN]) + more


def nearest_word_hint(word: str, known: Collection[str]) -> str:
    """Return a sentence that names the known word closest to `word`, ignoring case."""
    found = extractOne(word, sorted(known), scorer=OSA.distance, processor=str.casefold)
    return f"The nearest known word is '{found[0]}'." if found else "No word is known."


def overlap_warnings(splits: Mapping[str, pd.DataFrame], files: Mapping[str, str]) -> list[str]:
    """Return a warning for each two held-out sets that share rows, if either is a user's file."""
    warnings = []
    for one, other in combinations((name for name in splits if name != "train"), 2):
        if one in files or other in files:
            known = set(_model_inputs(splits[one]).tolist())
            if shared := [text for text in _model_inputs(splits[other]).tolist() if text in known]:
                warnings.append(
                    f"{files.get(other, other)}: {len(shared):,} rows are also in {one}, such as "
                    f"'{shared[0]}'."
                )
    return warnings


def untrained_token_warnings(rows: pd.DataFrame, trained: set[str], name: str) -> list[str]:
    """Return a warning if the rows or their foils have tokens that are not in `trained`."""
    untrained = sorted((tokens_in(rows) | set(rows.get("foil", []))) - trained - {""})
    if not untrained:
        return []
    return [
        f"{name}: has words that training lacks, so no model learns them: {listing(untrained)}."
    ]


def refuse_constant_answer(rows: pd.DataFrame, score: str, name: str, min_rows: int) -> None:
    """Raise if the split has at least `min_rows` scored rows, and all have the same answer."""
    if score == "label":
        answers = rows.label.map({True: "accepted", False: "rejected"})
    else:
        answers = right_answers(rows[rows.scored >= 0], score)
    if len(answers) < min_rows or answers.nunique() != 1:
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
    """Raise if too many answers or foils of a held-out set have tokens that training lacks.

    A small set is normally let through. The exception is when every answer is new, which suggests
    that the data should have been split into characters.
    """
    scored = rows[rows.scored >= 0]
    answers = right_answers(scored, score) + " " + scored.get("foil", "")
    unlearnable = [text for text in answers.tolist() if not trained.issuperset(text.split())]
    may_be_unsplit = tokens == "words" and len(unlearnable) == len(scored)
    if not may_be_unsplit and (
        len(scored) < FEW_ROWS or len(unlearnable) <= MAX_BAD_FRACTION * len(scored)
    ):
        return
    word = next(word for word in unlearnable[0].split() if word not in trained)
    raise HorseshoeError(
        f"{name}: in {len(unlearnable):,} of {len(scored):,} scored rows the answer"
        f"{' or its foil' * ('foil' in rows)} has a word that training lacks, such as '{word}', so "
        f"no model can learn it. {nearest_word_hint(word, trained)} "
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
    """Raise if one of `columns` has a token that is not in `known`.

    `columns` maps each column to its description in the message, and `lines` has each row's line
    number in the file `path`.
    """
    for column, description in columns.items():
        for line, text in zip(lines, rows[column].tolist(), strict=True):
            if word := next((word for word in text.split() if word not in known), None):
                raise HorseshoeError(
                    f"{path}:{line}: {description} has the word '{word}', which no model of this "
                    f"dataset can answer with. {nearest_word_hint(word, known)} Correct it, or "
                    "leave the cell empty."
                )


def describe_rival_columns(rivals: Mapping[str, str]) -> dict[str, str]:
    """Return {column: description} for the rivals, as `refuse_unknown_answers` needs it."""
    return {column: f"the answer of the rival '{name}'" for name, column in rivals.items()}


def rival_warnings(rows: pd.DataFrame, name: str, rivals: dict[str, str], score: str) -> list[str]:
    """Return warnings about rivals that have no answers in a set, or that it cannot tell apart."""
    rows = rows[rows.scored >= 0]
    without_answers = [rival for rival, column in rivals.items() if (rows[column] == "").all()]
    answers = {"the right rule": right_answers(rows, score)}
    answers |= {
        f"'{rival}'": rows[rivals[rival]] for rival in rivals if rival not in without_answers
    }
    warnings = [
        f"The set {name} has no answers of the rival '{rival}', so its share there is unknown."
        for rival in without_answers
    ]
    return warnings + [
        f"The set {name} cannot tell {other} from {one}: they give the same answer on all its "
        f"{len(rows):,} scored rows."
        for one, other in combinations(answers, 2)
        if (answers[one] == answers[other]).all()
    ]
