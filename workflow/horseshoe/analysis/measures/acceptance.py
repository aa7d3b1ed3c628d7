"""The summariser for acceptors: models that say whether a grammar pairs a source with a target.

A model's *verdict* on a pair is to accept or reject it. Every accuracy is reported beside those of
the baselines in `shortcuts.py`. The second half of the file has the classification metrics.
"""

from collections import defaultdict
from functools import lru_cache
from itertools import combinations

import numpy as np
import pandas as pd

from horseshoe.analysis.columns import BASELINES, SCORINGS
from horseshoe.analysis.measures.summariser import ColumnsBySet, Dataset, Predictions, Summariser
from horseshoe.analysis.settings import Run, Study
from horseshoe.analysis.statistics.estimates import DRAWS
from horseshoe.analysis.statistics.selection import withhold_if_diverged
from horseshoe.data.store import read_grammar

MOST_COMPARED = 12  # models per dataset in the table `bootstrap`, which compares every two
METRICS = ["accuracy", "precision", "recall", "f1"]
WORKING = 0.75  # the accuracy at which an acceptor is said to work: halfway from chance to perfect
ONE_CLASS = 0.95  # an acceptor that gives the same verdict this often has collapsed to one class
WINDOW = 5  # how many consecutive lengths are pooled to find the breaking length


class AcceptanceSummariser(Summariser):
    """Adds an acceptor's columns, and makes the tables `lengths`, `by_length` and `bootstrap`."""

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.baselines = lru_cache(4)(_with_baselines)
        # For each dataset, the test verdicts of the first seed of each highlighted condition.
        self.compared: dict[Dataset, dict[str, np.ndarray]] = defaultdict(dict)
        self.bases = {condition.name: condition.base for condition in study.conditions}
        self.counted: set[str] = set()  # base conditions that are already in the table `lengths`

    def add_columns(
        self, by_set: ColumnsBySet, run: Run, dataset: Dataset, predictions: Predictions
    ) -> None:
        highlighted = run.condition in self.highlighted
        for name, rows in self.baselines(dataset).items():
            if self.bases[run.condition] not in self.counted:
                counts = rows[["length", "label"]].value_counts()
                self.add_rows("lengths", run, counts.reset_index(name="rows").assign(split=name))
            if name in predictions:
                rows = rows.assign(accepted=predictions[name].accepted.to_numpy())
                if highlighted:
                    self.add_rows("by_length", run, _by_length(rows).assign(eval_set=name))
            for part, mask in dataset.parts(name).items():
                by_set.setdefault(part, {}).update(_set_columns(rows[mask]))
        self.counted.add(self.bases[run.condition])
        test, verdicts = by_set["test"], predictions["test"]
        test["breaking_length"], test["broke"] = breaking_length(
            dataset.rows("test").length.to_numpy(), verdicts.correct.to_numpy()
        )
        train_accuracy = by_set["train"]["final_accuracy"]
        mode = failure_mode(train_accuracy, test["full_accuracy"], test["accepted"])
        for columns in by_set.values():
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
        runs = withhold_if_diverged(runs, [*accuracies, "breaking_length"])
        groups = runs.groupby(["condition", "eval_set"], sort=False)
        means = groups[["parameters", *accuracies, *BASELINES, "breaking_length"]].mean()
        means = means.assign(spread=groups.accuracy.std(), runs=groups.size())
        means["not_learned"] = groups.size() - groups.learned.sum()
        tables = {"conditions": means, "bootstrap": bootstrap}
        return super().tables(runs) | {
            name: rows.reset_index() for name, rows in tables.items() if rows is not None
        }


def _with_baselines(dataset: Dataset) -> dict[str, pd.DataFrame]:
    """Returns a table for each set, with each row's length, label and baseline verdicts."""
    # Imported here because it loads scikit-learn, which is slow to import.
    from horseshoe.analysis.measures.shortcuts import shortcut_predictions

    sets = {name: dataset.rows(name) for name in [*dataset.metadata["splits"], *dataset.test_files]}
    shortcuts = shortcut_predictions(read_grammar(dataset.folder), sets["train"], sets)
    return {
        name: rows[["length", "label"]].assign(
            **{key.replace("-", "_"): verdicts[name] for key, verdicts in shortcuts.items()}
        )
        for name, rows in sets.items()
    }


def _set_columns(rows: pd.DataFrame) -> dict[str, float]:
    """Returns the baselines' accuracies on these rows, and the model's metrics if it was scored."""
    labels = rows.label.to_numpy()
    baselines = {name: (rows[name].to_numpy() == labels).mean() for name in BASELINES}
    if "accepted" not in rows:
        return baselines
    accepted = rows.accepted.to_numpy()
    scores = metrics(np.bincount(2 * labels + accepted, minlength=4).reshape(2, 2))
    return baselines | {
        "over_count_check": scores["accuracy"].item() - baselines["count_check"],
        "positive_accuracy": scores["recall"].item() if labels.any() else np.nan,
        "negative_accuracy": np.nan if labels.all() else (~accepted[~labels]).mean(),
        "precision": scores["precision"].item(),
        "f1": scores["f1"].item(),
        "accepted": accepted.mean(),
    }


def _by_length(rows: pd.DataFrame) -> pd.DataFrame:
    """Returns the accuracy of the model and of each baseline at each source length."""
    correct = rows.accepted == rows.label
    columns = {
        "length": rows.length,
        "accuracy": correct,
        "positive_accuracy": np.where(rows.label, correct, np.nan),
        "negative_accuracy": np.where(rows.label, np.nan, correct),
    }
    groups = pd.DataFrame(columns | {n: rows[n] == rows.label for n in BASELINES}).groupby("length")
    return groups.mean().assign(rows=groups.size()).reset_index()


def metrics(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Returns each of `METRICS` from confusion matrices of shape [..., label, verdict].

    A metric whose denominator is zero is 0.
    """
    hits = counts[..., 1, 1]
    positives, accepted = counts[..., 1, :].sum(-1), counts[..., :, 1].sum(-1)
    return {
        "accuracy": (hits + counts[..., 0, 0]) / counts.sum((-1, -2)),
        "precision": hits / np.maximum(accepted, 1),
        "recall": hits / np.maximum(positives, 1),
        "f1": 2 * hits / np.maximum(positives + accepted, 1),
    }


def paired_bootstrap(labels: np.ndarray, first: np.ndarray, second: np.ndarray) -> pd.DataFrame:
    """Compares two classifiers' verdicts on the same rows, with a row for each metric.

    Each row has both values and their difference, each with a 95% interval, and a two-sided
    p-value.

    Resampling rows only changes how many fall in each of the eight cells (label, first verdict,
    second verdict). So the counts are drawn directly, which is the same bootstrap and much faster.
    """
    cells = np.bincount(4 * labels + 2 * first + second, minlength=8)
    drawn = np.random.default_rng(0).multinomial(len(labels), cells / len(labels), DRAWS)
    counts = np.vstack([cells, drawn]).reshape(-1, 2, 2, 2)  # the real sample comes first
    of_first, of_second = metrics(counts.sum(3)), metrics(counts.sum(2))
    rows = []
    for name in METRICS:
        gaps = of_first[name] - of_second[name]
        tail = min((gaps[1:] <= 0).sum(), (gaps[1:] >= 0).sum())
        row = {"metric": name}
        for column, values in {
            "first": of_first[name],
            "second": of_second[name],
            "difference": gaps,
        }.items():
            low, high = np.quantile(values[1:], [0.025, 0.975])
            row |= {f"{column}_value": values[0], f"{column}_low": low, f"{column}_high": high}
        rows.append(row | {"p": min(1, 2 * (tail + 1) / (DRAWS + 1))})
    return pd.DataFrame(rows)


def breaking_length(lengths: np.ndarray, correct: np.ndarray) -> tuple[int, bool]:
    """Returns the length at which an acceptor stops working, and whether it ever does.

    That is the first length at which accuracy, pooled with the next four lengths, is under 75%. If
    there is none, it is the longest length plus one.
    """
    rows, right = np.bincount(lengths), np.bincount(lengths, correct)
    for length in np.flatnonzero(rows):
        window = slice(length, length + WINDOW)
        if right[window].sum() < WORKING * rows[window].sum():
            return int(length), True
    return len(rows), False


def failure_mode(train_accuracy: float, test_accuracy: float, accepted: float) -> str:
    """Names how an acceptor failed, or returns `none` if its test accuracy is at least 60%.

    `accepted` is the share of test pairs that it accepts.
    """
    if test_accuracy >= SCORINGS["label"].least_accuracy:
        return "none"
    if train_accuracy >= WORKING:
        return "overfitted"
    return "one class" if max(accepted, 1 - accepted) >= ONE_CLASS else "chance"
