"""When a run's end is decided: how copies from each fork step differ, within and between runs."""

import json
import math
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from horseshoe.analysis.columns import ANSWERED
from horseshoe.analysis.measures.learning import MOST_LEFT_OUT, if_enough, needs_learning
from horseshoe.analysis.measures.measurer import Dataset, Measurer
from horseshoe.analysis.measures.outcomes import AGREEMENT
from horseshoe.analysis.measures.run import measure_run, read_record
from horseshoe.analysis.settings import Claim, Continuation, Study
from horseshoe.analysis.statistics.estimates import FOR_TABLES, Confidence, Estimate
from horseshoe.analysis.tables import Tables
from horseshoe.data.store import read_description
from horseshoe.training.settings import OPERATIONAL, RunSettings
from horseshoe.training.weights_file import read_weights, weights_path

NO_VARIANCE = 1e-12
PLACE = ["condition", "branch", "fork_step"]
MEASURES = ["final_accuracy", "full_accuracy", "outcome", "committed", "commit_step", "learned"]
MEASURES += ["diverged_at", "seconds"]
STEP_COLUMNS = [
    *(*PLACE, "parents", "copies", "not_learned", "copy_accuracy", "gain", "copy_spread"),
    *("parents_agreeing", "between_parents", "low", "high"),
]


def fork_tables(
    study: Study, runs: pd.DataFrame, measurer_type: Callable[[str], type[Measurer]]
) -> tuple[Tables, list[str]]:
    """The tables, and the notes. A continuation is measured just as its parent is."""
    dataset_at = lru_cache(8)(Dataset)
    measurer_of = cache(lambda score: measurer_type(score)(study))
    has_same_rows = cache(_has_same_rows)
    rows, curves, notes = [], [], []
    for fork in study.forks:
        if (record := read_record(fork.folder)) is None:
            notes.append(f"A copy is left out: its run.json is damaged. Delete {fork.folder}.")
            continue
        folder = Path(fork.parent).parents[2] / "datasets" / record["dataset"]
        dataset = dataset_at(folder, tuple(fork.test_files.items()))
        measures, curve = measure_run(fork, record, dataset, measurer_of(dataset.facts["score"]))
        keys, parent = fork_keys(fork), read_record(fork.parent)
        if parent and parent["dataset"] != record["dataset"]:
            notes += [
                f"{fork.condition}, branch {fork.branch}: {text}" for text in dataset.warnings
            ]
        own = measures.get(study.focus, {"learned": False})
        same_rows = parent is not None and has_same_rows(
            folder, folder.with_name(parent["dataset"]), own.get("split", "")
        )
        rows.append(
            keys
            | {"folder": fork.folder, "changed": fork.changed}
            | {name: own.get(name) for name in MEASURES}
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


def fork_keys(fork: Continuation) -> dict[str, Any]:
    keys = {"condition": fork.condition, "seed": fork.seed, "fork_step": fork.fork_step}
    return keys | {"branch": fork.branch, "copy": fork.copy_number}


def by_parent(forks: pd.DataFrame, score: str) -> pd.DataFrame:
    """A row for each parent, branch and fork step, over the copies that learned the task.

    A translator's or an acceptor's copies all count. `gain` is over the parent's own end, where the
    copies continue that very run and are scored on its rows.
    """
    all_count = score not in ANSWERED
    accuracy = forks.final_accuracy.where(forks.learned | all_count)
    comparable = forks.same_rows & ~forks.replay_differs & (forks.parent_learned | all_count)
    copies = forks.assign(
        accuracy=accuracy, gain=(accuracy - forks.parent_accuracy).where(comparable)
    )
    return copies.groupby([*PLACE, "seed"], sort=False, as_index=False).agg(
        copies=("accuracy", "count"),
        left_out=("accuracy", lambda each: each.isna().sum()),
        not_learned=("learned", lambda each: (~each).sum()),
        copy_accuracy=("accuracy", "mean"),
        copy_spread=("accuracy", "std"),
        parent_accuracy=("parent_accuracy", "first"),
        learned=("learned", "any"),
        gain=("gain", "mean"),
    )


def has_enough_copies(parents: pd.DataFrame) -> bool:
    """Whether so few of these parents' copies are left out that the rest stand for them."""
    left_out = parents.left_out.sum()
    return bool(left_out <= round(MOST_LEFT_OUT * (left_out + parents.copies.sum()), 9))


def by_step(parents: pd.DataFrame) -> pd.DataFrame:
    """A row for each condition, branch and fork step, from those of `by_parent`."""
    rows = []
    for (condition, branch), branch_rows in parents.groupby(["condition", "branch"], sort=False):
        for step, everyone in branch_rows.groupby("fork_step"):
            usable = everyone if has_enough_copies(everyone) else everyone[:0]
            group = if_enough(usable, usable.copies > 0)
            several = if_enough(usable, usable.copies > 1)
            gaining = if_enough(usable, usable.gain.notna())
            variances = several.copy_spread**2
            share = between_parents(
                *(
                    each.to_numpy(float)
                    for each in (several.copy_accuracy, variances, several.copies)
                )
            )
            counts = len(group), everyone.copies.max(), everyone.not_learned.sum()
            means = group.copy_accuracy.mean(), gaining.gain.mean()
            agreement = math.sqrt(variances.mean()), (several.copy_spread <= AGREEMENT).mean()
            rows.append([condition, branch, step, *counts, *means, *agreement, *share])
    steps = pd.DataFrame(rows, columns=STEP_COLUMNS)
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
    """The share of all copies' variance that lies between parents: the intraclass correlation.

    Each argument has a value for each parent. As in `statistics`, the interval gives the parents
    Dirichlet weights and allows for an unseen one. For the lower bound its copies split between
    0 and 1, and for the upper bound they all end at the farther of the two.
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
        mean, square, within = (weights @ np.vstack([moments, unseen])).T
        return (1 - within / np.maximum(square - mean**2, NO_VARIANCE)).clip(0, 1)

    far, most = float(means.mean() < 0.5), copies.max()
    low = np.quantile(shares([0.5, 0.5, most / (most - 1) / 4]), confidence.tail)
    high = np.quantile(shares([far, far, 0]), 1 - confidence.tail)
    return Estimate(value, min(low, value), max(high, value))


def at_fork(
    claim: Claim, runs: pd.DataFrame, forks: pd.DataFrame | None, score: str
) -> tuple[Claim, pd.DataFrame]:
    """The claim with its step and branch spelt out, and the parents with their copies' measures."""
    if forks is None:
        return claim, runs[:0]
    ends = {"first": int(forks.fork_step.min()), "last": int(forks.fork_step.max())}
    step, branch = ends.get(str(claim.fork), claim.fork), claim.branch or forks.branch.iloc[0]
    parents = by_parent(forks[(forks.fork_step == step) & (forks.branch == branch)], score)
    # One more seed would bring all its continuations, so their time counts as its own.
    seconds = forks.groupby(["condition", "seed"]).seconds.sum().rename("fork_seconds")
    runs = runs.rename(columns={"learned": "parent_learned"}).merge(parents)
    runs = runs.join(seconds, ["condition", "seed"])
    of_parents = {*claim.columns.values()} - {"copy_accuracy", "copy_spread"}
    if any(needs_learning(name, str(claim.eval_set), score) for name in of_parents):
        runs["learned"] &= runs.parent_learned
    claim = claim.model_copy(update={"fork": step, "branch": branch})
    return claim, runs.assign(seconds=runs.seconds + runs.fork_seconds)


def branch_provenance(study: Study) -> list[tuple[str, str, str]]:
    """For each branch of each condition, the settings in which it differs from its parent."""
    rows = []
    for fork in {(each.condition, each.branch): each for each in study.forks}.values():
        own, parent = read_record(fork.folder), read_record(fork.parent)
        if own and parent:
            ours, theirs = _dotted_settings(own), _dotted_settings(parent)
            changes = {key: value for key, value in ours.items() if value != theirs.get(key, value)}
            branch = {"name": fork.branch, "changes": changes if fork.changed else {}}
            rows.append((fork.condition, "branch", json.dumps(branch, ensure_ascii=False)))
    return rows


def _dotted_settings(record: dict[str, Any]) -> dict[str, Any]:
    """All that a branch can change."""
    training = RunSettings.model_validate(record["settings"]).training.model_dump(
        exclude=OPERATIONAL
    )
    sections = {"data": record["recipe"], "training": training}
    return {f"{name}.{k}": v for name, section in sections.items() for k, v in section.items()}


def _has_same_rows(first: Path, second: Path, split: str) -> bool:
    """Whether two datasets score the same rows of a split. A file of `data.tests` is no split."""
    if first == second or split not in read_description(first)["splits"]:
        return True
    if split not in read_description(second)["splits"]:
        return False
    ours, theirs = (Dataset(each).rows(split)[["source", "target"]] for each in (first, second))
    return sorted(ours.to_numpy().tolist()) == sorted(theirs.to_numpy().tolist())


def _ends_as_parent(fork: Continuation) -> bool | None:
    """Whether its weights are its parent's, bit for bit. Only an unchanged copy 0 should be."""
    paths = [weights_path(Path(folder)) for folder in (fork.folder, fork.parent)]
    if fork.changed or fork.copy_number or not all(path.exists() for path in paths):
        return None
    own, parents = (read_weights(path).weights for path in paths)
    return all(own[name].tobytes() == parents[name].tobytes() for name in own)


def _notes(forks: pd.DataFrame) -> list[str]:
    differing, replayed = forks.same_as_parent.eq(False), forks.replay_differs
    counts = {
        "should end on their parent's bits, and do not. Other hardware, another backend or another "
        "grouping of seeds rounds differently, so they count as further copies": differing.sum(),
        "start from a replay that did not end on their parent's bits, so they are copies of a "
        "slightly different run, and have no gain": replayed.sum(),
        "are scored on other rows than their parent, so they have no gain": (
            ~forks.same_rows
        ).sum(),
        "did not learn the task, and count in no statistic about rules": (~forks.learned).sum(),
        "diverged (NaN), and have no final accuracy": forks.diverged_at.notna().sum(),
    }
    return [f"{count} of {len(forks)} copies {what}." for what, count in counts.items() if count]
