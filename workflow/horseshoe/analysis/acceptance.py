"""How well an acceptor does, always beside the shortcut baselines."""

from collections import defaultdict
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from horseshoe.analysis.classification import (
    breaking_length,
    failure_mode,
    metrics,
    paired_bootstrap,
)
from horseshoe.analysis.examiner import Examiner, Measures
from horseshoe.analysis.settings import Run, Study
from horseshoe.analysis.shortcuts import shortcut_predictions
from horseshoe.data.store import read_description, read_grammar, read_split

BASELINES = ["count_check", "unigrams", "bigrams"]
MOST_COMPARED = 12  # models of one dataset, each against every other


class _Split(NamedTuple):
    labels: np.ndarray
    lengths: np.ndarray
    baselines: dict[str, np.ndarray]  # each one's verdicts


class AcceptanceExaminer(Examiner):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.splits = lru_cache(4)(_read_splits)
        self.compared: dict[Path, dict[str, np.ndarray]] = defaultdict(dict)
        self.bases = {condition.name: condition.base for condition in study.conditions}
        self.counted: set[str] = set()

    def examine(self, run: Run, dataset: Path, predictions: dict[str, pd.DataFrame]) -> Measures:
        measures: Measures = {}
        for name, split in self.splits(dataset).items():
            right = {key: verdicts == split.labels for key, verdicts in split.baselines.items()}
            measures[name] = {key: correct.mean() for key, correct in right.items()}
            if self.bases[run.condition] not in self.counted:
                counts = pd.DataFrame(
                    {"length": split.lengths, "label": split.labels}
                ).value_counts()
                self.note("lengths", run, counts.reset_index(name="rows").assign(split=name))
            if name not in predictions:
                continue
            accepted = predictions[name].accepted.to_numpy()
            correct = accepted == split.labels
            scores = metrics(np.bincount(2 * split.labels + accepted, minlength=4).reshape(2, 2))
            measures[name] |= {
                "full_accuracy": correct.mean(),
                "over_count_check": correct.mean() - right["count_check"].mean(),
                "positive_accuracy": scores["recall"].item(),
                "negative_accuracy": (correct & ~split.labels).sum()
                / max((~split.labels).sum(), 1),
                "precision": scores["precision"].item(),
                "f1": scores["f1"].item(),
                "accepted": accepted.mean(),
            }
            if name == "test":
                length, broke = breaking_length(split.lengths, correct)
                measures[name] |= {"breaking_length": length, "broke": broke}
            if run.condition in self.highlighted:
                self.note("by_length", run, _by_length(split, correct, right).assign(eval_set=name))
        self.counted.add(self.bases[run.condition])
        if run.condition in self.highlighted and len(self.compared[dataset]) < MOST_COMPARED:
            self.compared[dataset].setdefault(
                run.condition, predictions["test"].accepted.to_numpy()
            )
        return measures

    def complete(self, measures: Measures) -> None:
        test = measures["test"]
        train_accuracy = measures["train"]["final_accuracy"]
        mode = failure_mode(train_accuracy, test["full_accuracy"], test["accepted"])
        for columns in measures.values():
            columns["failure_mode"] = mode

    def tables(self, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        comparisons = []
        for dataset, models in self.compared.items():
            test = self.splits(dataset)["test"]
            verdicts = models | test.baselines
            for first, second in combinations(verdicts, 2):
                if first in models:
                    table = paired_bootstrap(test.labels, verdicts[first], verdicts[second])
                    comparisons.append(table.assign(first=first, second=second))
        bootstrap = pd.concat(comparisons).set_index(["first", "second"]) if comparisons else None
        runs = runs.assign(accuracy=runs.full_accuracy.fillna(runs.final_accuracy))
        groups = runs.groupby(["condition", "eval_set"], sort=False)
        columns = ["parameters", "accuracy", "positive_accuracy", "negative_accuracy", *BASELINES]
        means = groups[[*columns, "breaking_length"]].mean()
        means = means.assign(spread=groups.accuracy.std(), runs=groups.size())
        tables = {"conditions": means, "bootstrap": bootstrap}
        return super().tables(runs) | {
            n: t.reset_index() for n, t in tables.items() if t is not None
        }


def _read_splits(dataset: Path) -> dict[str, _Split]:
    splits = {name: read_split(dataset, name) for name in read_description(dataset)["splits"]}
    shortcuts = shortcut_predictions(read_grammar(dataset), splits["train"], splits)
    return {
        name: _Split(
            rows.label.to_numpy(),
            rows.length.to_numpy(),
            {key.replace("-", "_"): verdicts[name] for key, verdicts in shortcuts.items()},
        )
        for name, rows in splits.items()
    }


def _by_length(split: _Split, correct: np.ndarray, right: dict[str, np.ndarray]) -> pd.DataFrame:
    columns = {
        "length": split.lengths,
        "accuracy": correct,
        "positive_accuracy": np.where(split.labels, correct, np.nan),
        "negative_accuracy": np.where(split.labels, np.nan, correct),
    }
    groups = pd.DataFrame(columns | right).groupby("length")
    return groups.mean().assign(rows=groups.size()).reset_index()
