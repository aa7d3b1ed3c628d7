"""Guessing from its name what a column of a log holds: steps, runs, an accuracy or something else.

The guesses are cautious. A column is read as a run only if its name shows that it is one, because
a learning rate or a timer that passed for a run would silently change every statistic.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
from string import ascii_lowercase

from horseshoe.readers.tables import normalise_name

# Names of the step column, in order of preference. `_step` is last, because in Weights & Biases it
# often only counts calls to the logger.
STEP_COLUMNS = (
    *("global_step", "train/global_step", "trainer/global_step", "training_step", "train_step"),
    *("num_updates", "step", "steps", "iteration", "iterations", "iter", "update", "updates"),
    *("checkpoint", "epoch", "epochs", "_step"),
)
# Columns whose cells say which run a row belongs to.
RUN_COLUMNS = (
    *("study", "experiment", "condition", "variant", "group", "model"),
    *("run", "run_name", "name", "run_id", "trial", "seed", "random_seed"),
)
# Columns whose cells say which metric a row holds, and columns that then hold its value.
LABEL_COLUMNS = ("eval_set", "metric", "metric_name", "tag", "split", "variable", "key")
VALUE_COLUMNS = ("accuracy", "value", "acc", "score")


def _whole_word(alternatives: str) -> re.Pattern[str]:
    r"""Return a pattern for any of `alternatives`. Unlike `\b`, it finds `acc` in `val_acc2`."""
    return re.compile(rf"(?<![a-z])({alternatives})(?![a-z])", re.IGNORECASE)


_EVAL_SETS = "ood|iid|val|valid|validation|test|dev|gen"
EVAL_SET = _whole_word(_EVAL_SETS)
LOSS = _whole_word("loss|nll|ppl|perplexity|entropy|xent")
SUMMARY = "mean|average|avg|median|std|stdev|total"  # statistics over several runs

_METRIC = _whole_word(f"{_EVAL_SETS}|acc|accuracy|loss|score|value|lr|f1")
_ACCURACY = _whole_word(rf"acc|accuracy|em|exact_match|pct|percent|(?:{_EVAL_SETS}|train)$")
_COUNT = _whole_word("n|num|size|count|steps")
_BOOKKEEPING = re.compile(
    rf"{SUMMARY}|sd|sem|min|max|id|index|unnamed:_\d+|timestamp|tokens"
    r"|(wall_?|run)?time|(.*/)?(lr|learning_rate|grad_norm|momentum|weight_decay)"
)
_NUMBERED_RUN = re.compile(r"(?<![a-z])(seed|run|trial|rep|replicate)[_=#]?\d+|^s?\d+$")


def is_bookkeeping(name: str) -> bool:
    """Return whether a column is certainly not a run: a summary, index, time or hyperparameter."""
    return bool(_BOOKKEEPING.fullmatch(normalise_name(name)))


def is_metric(name: str) -> bool:
    """Return whether a name mentions a metric or an evaluation set, as `val_loss` does."""
    return bool(_METRIC.search(name))


def is_accuracy(name: str) -> bool:
    """Return whether a name suggests an accuracy: `test_acc` and `ood` do, but not `n_test`."""
    normalised = normalise_name(name)
    is_loss_or_count = LOSS.search(normalised) or _COUNT.search(normalised)
    return bool(("%" in name or _ACCURACY.search(normalised)) and not is_loss_or_count)


def series_of_runs(names: Sequence[str]) -> set[str]:
    """Return the names that form a series of runs, such as `seed 1`, `seed 2` or `a`, `b`.

    Numbered names must differ only in their numbers. With `seed1` beside `seed1_time`, it is not
    clear which are runs, so none is returned.
    """
    normalised = {name: normalise_name(name) for name in names}
    numbered = {name for name in names if _NUMBERED_RUN.search(normalised[name])}
    if numbered:
        stems = {re.sub(r"_?\d+", "", normalised[name]) for name in numbered}
        return numbered if len(stems) == 1 and not is_metric(stems.pop()) else set()
    letters = list(takewhile(lambda letter: letter in normalised.values(), ascii_lowercase))
    return {name for name in names if normalised[name] in letters} if len(letters) > 1 else set()


def quoted_list(names: list[str], limit: int = 6) -> str:
    """Return the first `limit` names for a message, as in `'a', 'b' and 3 more`."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(f"'{name}'" for name in names[:limit]) + rest
