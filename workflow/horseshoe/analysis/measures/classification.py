"""Measures of an acceptor's verdicts."""

import numpy as np
import pandas as pd

from horseshoe.analysis.columns import SCORINGS
from horseshoe.analysis.statistics.estimates import DRAWS

METRICS = ["accuracy", "precision", "recall", "f1"]
WORKING = 0.75  # halfway between chance and perfect
ONE_CLASS = 0.95  # of verdicts alike
WINDOW = 5  # lengths pooled for the breaking length


def metrics(counts: np.ndarray) -> dict[str, np.ndarray]:
    """From counts by [..., label, verdict]. A metric of no rows is 0."""
    hits = counts[..., 1, 1]
    positives, accepted = counts[..., 1, :].sum(-1), counts[..., :, 1].sum(-1)
    return {
        "accuracy": (hits + counts[..., 0, 0]) / counts.sum((-1, -2)),
        "precision": hits / np.maximum(accepted, 1),
        "recall": hits / np.maximum(positives, 1),
        "f1": 2 * hits / np.maximum(positives + accepted, 1),
    }


def paired_bootstrap(labels: np.ndarray, first: np.ndarray, second: np.ndarray) -> pd.DataFrame:
    """Each metric of two classifiers, and its difference with an interval and a two-sided p.

    Resampling rows changes only how many fall in each of the eight cells of label by verdict by
    verdict, so drawing those counts is the same bootstrap at no cost in rows.
    """
    cells = np.bincount(4 * labels + 2 * first + second, minlength=8)
    drawn = np.random.default_rng(0).multinomial(len(labels), cells / len(labels), DRAWS)
    counts = np.vstack([cells, drawn]).reshape(-1, 2, 2, 2)  # the real sample comes first
    ours, theirs = metrics(counts.sum(3)), metrics(counts.sum(2))
    rows = []
    for name in METRICS:
        gaps = ours[name] - theirs[name]
        tail = min((gaps[1:] <= 0).sum(), (gaps[1:] >= 0).sum())
        row = {"metric": name}
        for column, values in {
            "first": ours[name],
            "second": theirs[name],
            "difference": gaps,
        }.items():
            low, high = np.quantile(values[1:], [0.025, 0.975])
            row |= {f"{column}_value": values[0], f"{column}_low": low, f"{column}_high": high}
        rows.append(row | {"p": min(1, 2 * (tail + 1) / (DRAWS + 1))})
    return pd.DataFrame(rows)


def breaking_length(lengths: np.ndarray, correct: np.ndarray) -> tuple[int, bool]:
    """The first length at which accuracy over it and the next four is under 75%, and True; or, if
    there is none, one more than the longest length, and False."""
    rows, right = np.bincount(lengths), np.bincount(lengths, correct)
    for length in np.flatnonzero(rows):
        window = slice(length, length + WINDOW)
        if right[window].sum() < WORKING * rows[window].sum():
            return int(length), True
    return len(rows), False


def failure_mode(train_accuracy: float, test_accuracy: float, accepted: float) -> str:
    """The paper's three ways to fail, or `none` from 60% on the test set."""
    if test_accuracy >= SCORINGS["label"].learned_from:
        return "none"
    if train_accuracy >= WORKING:
        return "overfitted"
    return "one class" if max(accepted, 1 - accepted) >= ONE_CLASS else "chance"
