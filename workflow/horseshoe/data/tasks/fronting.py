"""Classifying what a model does when it should move an auxiliary verb to the front.

To make a question of "he who can sing will go", the right rule fronts the *main* auxiliary (will)
and deletes it from its old position. The linear rule does that to the *first* one (can). A model
may also mix them, for example by fronting one and deleting the other.

The auxiliaries are the dataset's `choices`, so this also works for a user's own task of this kind.
"""

from collections.abc import Collection
from typing import NamedTuple

FRONTED = ("main", "first", "other")
DELETED = ("main", "first", "both", "neither", "other")


class Fronting(NamedTuple):
    """A row whose main auxiliary differs from its first one."""

    words: list[str]  # the target, with the main auxiliary moved back to its original position
    main: int  # that position
    first: int  # the position of the first auxiliary


class Written(NamedTuple):
    """What a model's output did with the auxiliaries."""

    fronted: str  # one of FRONTED
    deleted: str  # one of DELETED
    intact: bool  # whether the output is otherwise an exact copy of the sentence


def fronting(source: str, target: str, auxiliaries: Collection[str]) -> Fronting | None:
    """Return where the row's main and first auxiliaries are.

    Returns None if the target does not front an auxiliary, or if the two are the same word.
    """
    before, after = source.split(), target.split()
    if not after or after[0] not in auxiliaries:
        return None
    moved, *rest = after
    main = next((n for n, (a, b) in enumerate(zip(before, rest, strict=False)) if a != b), None)
    if main is None or before[main] != moved:
        return None
    first = next(n for n, word in enumerate(before) if word in auxiliaries)
    words = [*rest[:main], moved, *rest[main:]]
    return None if before[first] == moved else Fronting(words, main, first)


def describe(row: Fronting, output: str, auxiliaries: Collection[str]) -> Written:
    """Return which auxiliary `output` fronted, and which it deleted.

    The deletion is judged only by the auxiliaries after the output's first token, so that a mistake
    in copying another word does not hide it.
    """
    front, *rest = output.split() or [""]
    fronted = {row.words[row.main]: "main", row.words[row.first]: "first"}.get(front, "other")
    gaps = {
        "main": {row.main},
        "first": {row.first},
        "both": {row.main, row.first},
        "neither": {-1},
    }
    for deleted, positions in gaps.items():
        kept = [word for n, word in enumerate(row.words) if n not in positions]
        if [w for w in kept if w in auxiliaries] == [w for w in rest if w in auxiliaries]:
            return Written(fronted, deleted, kept == rest)
    return Written(fronted, "other", False)
