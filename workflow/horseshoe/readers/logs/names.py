"""What a column's name shows it to hold. A name that shows nothing is never taken for a run."""

import re
from collections.abc import Sequence
from itertools import takewhile
from string import ascii_lowercase

from horseshoe.readers.tables import plain_name


def _any_word(words: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({words})(?![a-z])", re.IGNORECASE)


_SETS = "ood|iid|val|valid|validation|test|dev|gen"
SET = _any_word(_SETS)
LOSS = _any_word("loss|nll|ppl|perplexity|entropy|xent")
SUMMARY = "mean|average|avg|median|std|stdev|total"

_METRIC = _any_word(f"{_SETS}|acc|accuracy|loss|score|value|lr|f1")
_ACCURACY = _any_word(rf"acc|accuracy|em|exact_match|pct|percent|(?:{_SETS}|train)$")
_COUNT = _any_word("n|num|size|count|steps")
_BOOKKEEPING = re.compile(
    rf"{SUMMARY}|sd|sem|min|max|id|index|unnamed:_\d+|timestamp|tokens"
    r"|(wall_?|run)?time|(.*/)?(lr|learning_rate|grad_norm|momentum|weight_decay)"
)
_NUMBERED_RUN = re.compile(r"(?<![a-z])(seed|run|trial|rep|replicate)[_=#]?\d+|^s?\d+$")


def is_bookkeeping(name: str) -> bool:
    """Whether a column is known to be no run. One that is not known may still be no run."""
    return bool(_BOOKKEEPING.fullmatch(plain_name(name)))


def is_accuracy(name: str) -> bool:
    plain = plain_name(name)
    is_other = LOSS.search(plain) or _COUNT.search(plain)
    return bool(("%" in name or _ACCURACY.search(plain)) and not is_other)


def series_of_runs(names: Sequence[str]) -> set[str]:
    """Those of `names` that count runs: `seed 1`, `seed 2` and so on, or `a`, `b` and so on.

    Numbered names must be alike but for their numbers, since `seed1_time` is no run beside `seed1`.
    """
    plain = {name: plain_name(name) for name in names}
    numbered = {name for name in names if _NUMBERED_RUN.search(plain[name])}
    if numbered:
        shapes = {re.sub(r"_?\d+", "", plain[name]) for name in numbered}
        return numbered if len(shapes) == 1 and not _METRIC.search(shapes.pop()) else set()
    letters = list(takewhile(lambda letter: letter in plain.values(), ascii_lowercase))
    return {name for name in names if plain[name] in letters} if len(letters) > 1 else set()


def is_metric(name: str) -> bool:
    return bool(_METRIC.search(name))
