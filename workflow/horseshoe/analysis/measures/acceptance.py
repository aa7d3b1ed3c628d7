"""How well an acceptor does, always beside the shortcut baselines."""

from collections import defaultdict
from functools import lru_cache
from itertools import combinations

import numpy as np
import pandas as pd

from horseshoe.analysis.columns import BASELINES
from horseshoe.analysis.measures.classification import (
    breaking_length,
    failure_mode,
    metrics,
    paired_bootstrap,
)
from horseshoe.analysis.measures.learning import withhold
from horseshoe.analysis.measures.measurer import Dataset, Measurer, Measures, Predictions
from horseshoe.analysis.measures.shortcuts import shortcut_predictions
from horseshoe.analysis.settings import Run, Study
from horseshoe.data.store import read_grammar

MOST_COMPARED = 12  # models of one dataset, each against every other


class AcceptanceMeasurer(Measurer):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.baselines = lru_cache(4)(_with_baselines)
        self.compared: dict[Dataset, dict[str, np.ndarray]] = defaultdict(dict)
        self.bases = {condition.name: condition.base for condition in study.conditions}
        self.counted: set[str] = set()

    def add(self, measures: Measures, run: Run, dataset: Dataset, predictions: Predictions) -> None:
        highlighted = run.condition in self.highlighted
        for name, rows in self.baselines(dataset).items():
            if self.bases[run.condition] not in self.counted:
                counts = rows[["length", "label"]].value_counts()
                self.keep("lengths", run, counts.reset_index(name="rows").assign(split=name))
            if name in predictions:
                rows = rows.assign(accepted=predictions[name].accepted.to_numpy())
                if highlighted:
                    self.keep("by_length", run, _by_length(rows).assign(eval_set=name))
            for part, among in dataset.parts(name).items():
                measures.setdefault(part, {}).update(_measure(rows[among]))
        self.counted.add(self.bases[run.condition])
        test, verdicts = measures["test"], predictions["test"]
        test["breaking_length"], test["broke"] = breaking_length(
            dataset.rows("test").length.to_numpy(), verdicts.correct.to_numpy()
        )
        train_accuracy = measures["train"]["final_accuracy"]
        mode = failure_mode(train_accuracy, test["full_accuracy"], test["accepted"])
        for columns in measures.values():
            columns["failure_mode"] = mode
        if highlighted and len(self.compared[dataset]) < MOST_COMPARED:
            self.compared[dataset].setdefault(run.condition, verdicts.accepted.to_numpy())

    def tables(self, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        comparisons = []
        for dataset, models in self.compared.items():
            test = self.baselines(dataset)["test"]
            verdicts = models | {name: test[name].to_numpy() for name in BASELINES}
            for first, second in combinations(verdicts, 2):
                if first in models:
                    table = paired_bootstrap(
                        test.label.to_numpy(), verdicts[first], verdicts[second]
                    )
                    comparisons.append(table.assign(first=first, second=second))
        bootstrap = pd.concat(comparisons).set_index(["first", "second"]) if comparisons else None
        runs = runs.assign(accuracy=runs.full_accuracy.fillna(runs.final_accuracy))
        accuracies = ["accuracy", "positive_accuracy", "negative_accuracy"]
        runs = withhold(runs, [*accuracies, "breaking_length"])
        groups = runs.groupby(["condition", "eval_set"], sort=False)
        means = groups[["parameters", *accuracies, *BASELINES, "breaking_length"]].mean()
        means = means.assign(spread=groups.accuracy.std(), runs=groups.size())
        means["not_learned"] = groups.size() - groups.learned.sum()
        tables = {"conditions": means, "bootstrap": bootstrap}
        return super().tables(runs) | {
            n: t.reset_index() for n, t in tables.items() if t is not None
        }


def _with_baselines(dataset: Dataset) -> dict[str, pd.DataFrame]:
    """Each set's lengths and labels, and each baseline's verdicts."""
    sets = {name: dataset.rows(name) for name in [*dataset.facts["splits"], *dataset.test_files]}
    shortcuts = shortcut_predictions(read_grammar(dataset.folder), sets["train"], sets)
    return {
        name: rows[["length", "label"]].assign(
            **{key.replace("-", "_"): verdicts[name] for key, verdicts in shortcuts.items()}
        )
        for name, rows in sets.items()
    }


def _measure(rows: pd.DataFrame) -> dict[str, float]:
    labels = rows.label.to_numpy()
    measures = {name: (rows[name].to_numpy() == labels).mean() for name in BASELINES}
    if "accepted" not in rows:
        return measures
    accepted = rows.accepted.to_numpy()
    scores = metrics(np.bincount(2 * labels + accepted, minlength=4).reshape(2, 2))
    return measures | {
        "over_count_check": scores["accuracy"].item() - measures["count_check"],
        "positive_accuracy": scores["recall"].item() if labels.any() else np.nan,
        "negative_accuracy": np.nan if labels.all() else (~accepted[~labels]).mean(),
        "precision": scores["precision"].item(),
        "f1": scores["f1"].item(),
        "accepted": accepted.mean(),
    }


def _by_length(rows: pd.DataFrame) -> pd.DataFrame:
    correct = rows.accepted == rows.label
    columns = {
        "length": rows.length,
        "accuracy": correct,
        "positive_accuracy": np.where(rows.label, correct, np.nan),
        "negative_accuracy": np.where(rows.label, np.nan, correct),
    }
    groups = pd.DataFrame(columns | {n: rows[n] == rows.label for n in BASELINES}).groupby("length")
    return groups.mean().assign(rows=groups.size()).reset_index()
