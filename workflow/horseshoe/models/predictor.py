"""Asking a model about many rows, whichever engine computes it. Needs NumPy alone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from horseshoe.errors import HorseshoeError
from horseshoe.models.examples import UNLABELLED, Examples
from horseshoe.models.settings import Architecture

CPU_VALUES, GPU_VALUES = 2**22, 2**26  # the most values in one tensor of a forward pass


class Predictor(Protocol):
    """One seed's model, with dropout off."""

    @property
    def architecture(self) -> Architecture: ...

    @property
    def device(self) -> str: ...

    def logits(self, examples: Examples) -> np.ndarray:
        """[rows, labels, vocabulary]"""


class Scores(NamedTuple):
    """For each row of some examples."""

    loss: np.ndarray  # summed over its labels
    exact: np.ndarray  # whether each of its labels is the best token
    best: np.ndarray  # the best token at its first label
    chosen: np.ndarray  # the best of the allowed tokens there


def in_parts(model: Predictor, examples: Examples) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Row numbers and their logits, in order of length, in parts of a bounded size."""
    architecture, settings = model.architecture, model.architecture.settings
    lengths = examples.tokens.lengths
    if examples.source:
        lengths = np.maximum(lengths, examples.source.lengths)
    check_length(architecture, int(lengths.max(initial=0)))
    order = np.argsort(lengths, kind="stable")
    length = lengths[order].astype(np.int64)
    widest = max(architecture.vocabulary_size, settings.hidden_width)
    row_values = length * np.maximum(widest, settings.heads * length)
    budget, start = CPU_VALUES if model.device == "cpu" else GPU_VALUES, 0
    while start < len(order):
        part_values = row_values[start:] * np.arange(1, len(order) - start + 1)
        rows = order[start : start + max(1, int(np.searchsorted(part_values, budget)))]
        yield rows, model.logits(examples.take(rows))
        start += len(rows)


def check_length(architecture: Architecture, tokens: int) -> None:
    if (limit := architecture.position_limit) and tokens > limit:
        raise HorseshoeError(
            f"An input has {tokens} tokens, and this model learned {limit} positions: as many as "
            "the longest row of its dataset needs. Shorten it, or train with other positions."
        )


def last_logits(model: Predictor, examples: Examples) -> np.ndarray:
    """For examples with one label a row: [rows, vocabulary]."""
    logits = np.zeros((len(examples), model.architecture.vocabulary_size))
    for rows, part in in_parts(model, examples):
        logits[rows] = part[:, 0]
    return logits


def score(model: Predictor, examples: Examples, allowed: Sequence[int] | None = None) -> Scores:
    """Labels set to `UNLABELLED` are not counted."""
    scores = Scores(*(np.zeros(len(examples), dtype) for dtype in (float, bool, int, int)))
    choices = np.array(allowed or range(model.architecture.vocabulary_size))
    for rows, logits in in_parts(model, examples):
        labels = examples.labels.values[rows, : logits.shape[1]]
        counted = labels != UNLABELLED
        row, wanted, at_labels = np.nonzero(counted)[0], labels[counted], logits[counted]
        losses = -log_softmax(at_labels)[np.arange(len(wanted)), wanted]
        first = logits[np.arange(len(rows)), counted.argmax(1)]
        scores.loss[rows] = np.bincount(row, losses, len(rows))
        scores.exact[rows] = np.bincount(row, at_labels.argmax(-1) != wanted, len(rows)) == 0
        scores.best[rows] = first.argmax(-1)
        scores.chosen[rows] = choices[first[:, choices].argmax(-1)]
    return scores


def log_softmax(logits: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # a diverged model gives NaN, which the caller reports
        shifted = logits - logits.max(-1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
