"""The tables of a study's forks, which show when the rule that a run ends on is decided.

A fork continues a run (the *parent*) from a *fork step* in several *copies*. If the copies of each
parent end alike while the parents differ, the outcome was already decided at that step.

Each table summarises the one before it. `forks` has a row for each copy, `fork_parents` for each
parent, and `fork_steps` for each branch and fork step. docs/forks.md defines their columns.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from horseshoe.analysis.columns import TASK_SCORES
from horseshoe.analysis.measures.outcomes import AGREEMENT
from horseshoe.analysis.measures.run import measure_run, read_record
from horseshoe.analysis.measures.summariser import Dataset, Summariser
from horseshoe.analysis.settings import Claim, Continuation, Study
from horseshoe.analysis.statistics.estimates import FOR_TABLES, Confidence, Estimate
from horseshoe.analysis.statistics.selection import (
    has_enough_copies,
    keep_if_enough,
    needs_learning,
)
from horseshoe.analysis.tables import Tables
from horseshoe.data.store import read_description
from horseshoe.training.weights_file import read_weights, weights_path

NO_VARIANCE = 1e-12  # a smaller variance is rounding error
FORK_POINT = ["condition", "branch", "fork_step"]
COPY_COLUMNS = [  # the columns of `runs` that each copy has in `forks`
    *("final_accuracy", "full_accuracy", "outcome", "committed", "commit_step", "learned"),
    *("diverged_at", "seconds"),
]
STEP_COLUMNS = [
    *(*FORK_POINT, "parents", "copies", "not_learned", "copy_accuracy", "gain", "copy_spread"),
    *("parents_agreeing", "between_parents", "low", "high"),
]


def fork_tables(
    study: Study, runs: pd.DataFrame, summariser_class: Callable[[str], type[Summariser]]
) -> tuple[Tables, list[str]]:
    """Returns the tables about forks, and any warnings. Copies are measured just as runs are."""
    dataset_at = lru_cache(8)(Dataset)
    summariser_of = cache(lambda score: summariser_class(score)(study))
    has_same_rows = cache(_has_same_rows)
    rows, curves, notes = [], [], []
    for fork in study.forks:
        if (record := read_record(fork.folder)) is None:
            notes.append(f"A copy is left out: its run.json is damaged. Delete {fork.folder}.")
            continue
        folder = Path(fork.parent).parents[2] / "datasets" / record["dataset"]
        dataset = dataset_at(folder, tuple(fork.test_files.items()))
        columns_by_set, curve = measure_run(
            fork, record, dataset, summariser_of(dataset.metadata["score"])
        )
        keys, parent = fork.table_keys, read_record(fork.parent)
        if parent and parent["dataset"] != record["dataset"]:
            notes += [
                f"{fork.condition}, branch {fork.branch}: {text}" for text in dataset.warnings
            ]
        in_focus = columns_by_set.get(study.focus, {"learned": False})
        same_rows = parent is not None and has_same_rows(
            folder, folder.with_name(parent["dataset"]), in_focus.get("split", "")
        )
        rows.append(
            keys
            | {"folder": fork.folder, "changed": fork.changed}
            | {name: in_focus.get(name) for name in COPY_COLUMNS}
            | {"same_as_parent": _ends_as_parent(fork)}
            | {"replay_differs": bool(record.get("fork", {}).get("replay_differs"))}
            | {"same_rows": same_rows}
        )
        # The last point before the fork is kept, so that a copy's line starts on its parent's.
        curve = curve[curve.eval_set == study.focus]
        curve = curve[curve.step >= curve.step[curve.step <= fork.fork_step].max()]
        curves.append(curve.assign(**keys)[[*keys, "eval_set", "step", "accuracy"]])
    notes = list(dict.fromkeys(notes))
    if not rows:
        return {}, notes
    parents = runs[runs.eval_set == study.focus].rename(
        columns={"final_accuracy": "parent_accuracy", "learned": "parent_learned"}
    )
    parents = parents[["condition", "seed", "parent_accuracy", "parent_learned"]]
    forks = pd.DataFrame(rows).merge(parents, "left")
    forks = forks.astype(
        dict.fromkeys(["final_accuracy", "full_accuracy", "seconds"], float)
        | dict.fromkeys(["commit_step", "diverged_at"], "Int64")
        | {"outcome": "str", "committed": "boolean", "same_as_parent": "boolean"}
    )
    forks["parent_learned"] = forks.parent_learned.eq(True)
    by_parents = by_parent(forks, study.score)
    tables = {
        "forks": forks,
        "fork_parents": by_parents,
        "fork_steps": by_step(by_parents),
    }
    return tables | {"fork_curves": pd.concat(curves, ignore_index=True)}, notes + _notes(forks)


def by_parent(forks: pd.DataFrame, score: str) -> pd.DataFrame:
    """Returns the table `fork_parents`: a row for each parent, branch and fork step.

    Only copies that learned the task count, except that all copies of a translator or an acceptor
    do. `gain` is a copy's final accuracy less its parent's. It is defined only if the copy
    continues exactly that run, and is scored on the same rows.
    """
    all_copies_count = score not in TASK_SCORES
    accuracy = forks.final_accuracy.where(forks.learned | all_copies_count)
    comparable = forks.same_rows & ~forks.replay_differs & (forks.parent_learned | all_copies_count)
    copies = forks.assign(
        accuracy=accuracy, gain=(accuracy - forks.parent_accuracy).where(comparable)
    )
    return copies.groupby([*FORK_POINT, "seed"], sort=False, as_index=False).agg(
        copies=("accuracy", "count"),
        left_out=("accuracy", lambda each: each.isna().sum()),
        not_learned=("learned", lambda each: (~each).sum()),
        copy_accuracy=("accuracy", "mean"),
        copy_spread=("accuracy", "std"),
        parent_accuracy=("parent_accuracy", "first"),
        learned=("learned", "any"),
        gain=("gain", "mean"),
    )


def by_step(parents: pd.DataFrame) -> pd.DataFrame:
    """Returns the table `fork_steps`: a row for each condition, branch and fork step."""
    rows = []
    for (condition, branch), branch_rows in parents.groupby(["condition", "branch"], sort=False):
        for step, all_parents in branch_rows.groupby("fork_step"):
            usable = all_parents if has_enough_copies(all_parents) else all_parents[:0]
            with_mean = keep_if_enough(usable, usable.copies > 0)
            with_spread = keep_if_enough(usable, usable.copies > 1)
            with_gain = keep_if_enough(usable, usable.gain.notna())
            variances = with_spread.copy_spread**2
            share = between_parents(
                *(
                    each.to_numpy(float)
                    for each in (with_spread.copy_accuracy, variances, with_spread.copies)
                )
            )
            counts = len(with_mean), all_parents.copies.max(), all_parents.not_learned.sum()
            means = with_mean.copy_accuracy.mean(), with_gain.gain.mean()
            agreement = math.sqrt(variances.mean()), (with_spread.copy_spread <= AGREEMENT).mean()
            rows.append([condition, branch, step, *counts, *means, *agreement, *share])
    steps = pd.DataFrame(rows, columns=STEP_COLUMNS)
    # `agree_from` is the first step from which the copies agree at every later step too.
    backwards = steps[::-1].assign(agree=steps.copy_spread <= AGREEMENT)
    from_here_on = backwards.groupby(["condition", "branch"]).agree.cummin().astype(bool)
    first = steps.fork_step.where(from_here_on).groupby([steps.condition, steps.branch])
    return steps.assign(agree_from=first.transform("min").astype("Int64"))


def between_parents(
    means: np.ndarray,
    variances: np.ndarray,
    copies: np.ndarray,
    confidence: Confidence = FOR_TABLES,
) -> Estimate:
    """Returns the share of the copies' variance that is between parents (intraclass correlation).

    The arrays have a value for each parent: the mean, the variance and the number of its copies.

    As in `statistics.estimates`, the interval gives the parents Dirichlet weights and allows for
    one unseen parent. For the lower bound, that parent's copies split between 0 and 1. For the
    upper bound, they all end at whichever of 0 and 1 is farther from the mean.
    """
    if len(means) < 2:
        return Estimate()
    between = max(means.var(ddof=1) - (variances / copies).mean(), 0)
    if between + variances.mean() < NO_VARIANCE:
        return Estimate()
    value = between / (between + variances.mean())
    squares = means**2 + variances * (copies - 1) / copies
    moments = np.stack([means, squares, variances], 1)
    weights = np.random.default_rng(0).dirichlet(np.ones(len(means) + 1), confidence.draws)

    def shares(unseen: list[float]) -> np.ndarray:
        """Returns a share for each draw of the weights, given the unseen parent's moments."""
        mean, square, within = (weights @ np.vstack([moments, unseen])).T
        return (1 - within / np.maximum(square - mean**2, NO_VARIANCE)).clip(0, 1)

    far_end, most_copies = float(means.mean() < 0.5), copies.max()
    low = np.quantile(shares([0.5, 0.5, most_copies / (most_copies - 1) / 4]), confidence.tail)
    high = np.quantile(shares([far_end, far_end, 0]), 1 - confidence.tail)
    return Estimate(value, min(low, value), max(high, value))


def at_fork(
    claim: Claim, runs: pd.DataFrame, forks: pd.DataFrame | None, score: str
) -> tuple[Claim, pd.DataFrame]:
    """Prepares a claim about forks, so that it can be judged like any other.

    Returns the claim with `first` or `last` and the default branch resolved, and the parents' rows
    of `runs` joined with their columns of `fork_parents` at that step and branch.
    """
    if forks is None:
        return claim, runs[:0]
    ends = {"first": int(forks.fork_step.min()), "last": int(forks.fork_step.max())}
    step, branch = ends.get(str(claim.fork), claim.fork), claim.branch or forks.branch.iloc[0]
    parents = by_parent(forks[(forks.fork_step == step) & (forks.branch == branch)], score)
    # Another seed would need all its copies too, so their time is added to the parent's.
    seconds = forks.groupby(["condition", "seed"]).seconds.sum().rename("fork_seconds")
    runs = runs.rename(columns={"learned": "parent_learned"}).merge(parents)
    runs = runs.join(seconds, ["condition", "seed"])
    parent_columns = {*claim.columns.values()} - {"copy_accuracy", "copy_spread"}
    if any(needs_learning(name, str(claim.eval_set), score) for name in parent_columns):
        runs["learned"] &= runs.parent_learned
    claim = claim.model_copy(update={"fork": step, "branch": branch})
    return claim, runs.assign(seconds=runs.seconds + runs.fork_seconds)


def _has_same_rows(first: Path, second: Path, split: str) -> bool:
    """Returns whether two datasets have the same scored rows in a split.

    A set from `data.tests` is not a split: it is the same file for both, so the answer is yes.
    """
    if first == second or split not in read_description(first)["splits"]:
        return True
    if split not in read_description(second)["splits"]:
        return False
    first_rows, second_rows = (
        Dataset(each).rows(split)[["source", "target"]] for each in (first, second)
    )
    return sorted(first_rows.to_numpy().tolist()) == sorted(second_rows.to_numpy().tolist())


def _ends_as_parent(fork: Continuation) -> bool | None:
    """Returns whether a copy's final weights equal its parent's, bit for bit.

    Only copy 0 of an unchanged branch should. For any other, or if a file is missing, returns None.
    """
    paths = [weights_path(Path(folder)) for folder in (fork.folder, fork.parent)]
    if fork.changed or fork.copy_number or not all(path.exists() for path in paths):
        return None
    weights, parent_weights = (read_weights(path).weights for path in paths)
    return all(weights[name].tobytes() == parent_weights[name].tobytes() for name in weights)


def _notes(forks: pd.DataFrame) -> list[str]:
    """Returns a warning for each kind of problem that some copies have."""
    differing, replayed = forks.same_as_parent.eq(False), forks.replay_differs
    other_rows = ~forks.same_rows
    counts = {
        "should end with the same bits in their weights as their parent, and do not. Other "
        "hardware, another backend or another grouping of seeds rounds differently, so they count "
        "as further copies": differing.sum(),
        "start from a replay that did not reproduce their parent's weights, so they are copies of "
        "a slightly different run, and have no gain": replayed.sum(),
        "are scored on other rows than their parent, so they have no gain": other_rows.sum(),
        "did not learn the task, and count in no statistic about rules": (~forks.learned).sum(),
        "diverged (NaN), and have no final accuracy": forks.diverged_at.notna().sum(),
    }
    return [f"{count} of {len(forks)} copies {what}." for what, count in counts.items() if count]
