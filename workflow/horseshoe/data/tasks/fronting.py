"""Rows whose target moves an auxiliary to the front, and what a model's output does with them.

An auxiliary is any of the dataset's `choices`, so a user's own task of this kind counts too.
"""

from collections.abc import Collection
from typing import NamedTuple

FRONTED = ("main", "first", "other")
DELETED = ("main", "first", "both", "neither", "other")


class Fronting(NamedTuple):
    words: list[str]  # the target, with the main auxiliary back in its place
    main: int  # that place
    first: int  # the place of the first auxiliary


class Written(NamedTuple):
    fronted: str  # one of FRONTED
    deleted: str  # one of DELETED
    intact: bool  # the rest is the sentence less what was deleted, word for word


def fronting(source: str, target: str, auxiliaries: Collection[str]) -> Fronting | None:
    """None unless the target fronts an auxiliary, and the source's first one is another word."""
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
    """What was deleted is judged by the auxiliaries that follow the output's first word."""
    front, *rest = output.split() or [""]
    fronted = {row.words[row.main]: "main", row.words[row.first]: "first"}.get(front, "other")
    gaps = {
        "main": {row.main},
        "first": {row.first},
        "both": {row.main, row.first},
        "neither": {-1},
    }
    for deleted, places in gaps.items():
        kept = [word for n, word in enumerate(row.words) if n not in places]
        if [w for w in kept if w in auxiliaries] == [w for w in rest if w in auxiliaries]:
            return Written(fronted, deleted, kept == rest)
    return Written(fronted, "other", False)
