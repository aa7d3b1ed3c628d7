"""The one interface through which a trained model is run. It needs only NumPy.

Evaluation during training, final scoring, decoding and probes all take a `Predictor`, and do not
care which engine trained it. There are two implementations:

- `ModulePredictor`, in `modules.py`, runs any `nn.Module`.
- `FastPredictor`, in `engines/predictor.py`, runs the built-in Transformer without a module.

An engine returns one from `model()`, and `evaluation/loading.py` makes one from a weights file.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from horseshoe.errors import HorseshoeError
from horseshoe.models.examples import UNLABELLED, Examples, Padded
from horseshoe.models.search import Decoder, log_softmax
from horseshoe.models.settings import Architecture

# Batches are sized so that no tensor of a forward pass has more elements than this.
CPU_VALUES, GPU_VALUES = 2**22, 2**26


class Scores(NamedTuple):
    """The result of `Predictor.score`. Each array has one entry for each row."""

    loss: np.ndarray  # the cross-entropy, summed over the row's labels
    exact: np.ndarray  # whether every label is the model's top token
    best: np.ndarray  # the id of the top token at the row's first label
    chosen: np.ndarray  # the same, among the allowed tokens only


class Predictor(ABC):
    """One seed's model, with dropout off. A subclass provides `device` and `logits`."""

    def __init__(self, architecture: Architecture) -> None:
        self.architecture = architecture

    @property
    @abstractmethod
    def device(self) -> str:
        """Where the model computes, such as `cpu` or `cuda:0`."""

    @abstractmethod
    def logits(self, examples: Examples) -> np.ndarray:
        """Returns the logits from one forward pass: [rows, labels, vocabulary].

        The values past the end of a row are meaningless.
        """

    def cached_decoder(self, sources: Padded, positions: int) -> Decoder | None:
        """Returns a decoder with a key-value cache for an encoder-decoder, if the class has one."""
        return None

    def batched_logits(self, examples: Examples) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields row indices and their logits, shortest rows first, in batches of bounded size."""
        settings, lengths = self.architecture.settings, examples.tokens.lengths
        if examples.source:
            lengths = np.maximum(lengths, examples.source.lengths)
        self.check_length(int(lengths.max(initial=0)))
        order = np.argsort(lengths, kind="stable")
        length = lengths[order].astype(np.int64)
        # The largest tensor holds the logits, the feed-forward hidden layer or attention weights.
        widest = max(self.architecture.vocabulary_size, settings.hidden_width)
        row_values = length * np.maximum(widest, settings.heads * length)
        budget, start = CPU_VALUES if self.device == "cpu" else GPU_VALUES, 0
        while start < len(order):
            batch_values = row_values[start:] * np.arange(1, len(order) - start + 1)
            rows = order[start : start + max(1, int(np.searchsorted(batch_values, budget)))]
            yield rows, self.logits(examples.take(rows))
            start += len(rows)

    def last_logits(self, examples: Examples) -> np.ndarray:
        """Returns float64 logits, [rows, vocabulary], for examples that have one label each."""
        logits = np.zeros((len(examples), self.architecture.vocabulary_size))
        for rows, batch in self.batched_logits(examples):
            logits[rows] = batch[:, 0]
        return logits

    def score(self, examples: Examples, allowed: Sequence[int] | None = None) -> Scores:
        """Returns each row's loss and top tokens. `UNLABELLED` positions are ignored.

        `allowed` holds the ids from which `Scores.chosen` is picked. By default, it is all of them.
        """
        scores = Scores(*(np.zeros(len(examples), dtype) for dtype in (float, bool, int, int)))
        choices = np.array(allowed or range(self.architecture.vocabulary_size))
        for rows, logits in self.batched_logits(examples):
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

    def check_length(self, tokens: int) -> None:
        """Raises `HorseshoeError` if an input of this length exceeds the learned positions."""
        if (limit := self.architecture.position_limit) and tokens > limit:
            raise HorseshoeError(
                f"An input has {tokens} tokens, and this model learned {limit} positions: as many "
                "as the longest row of its dataset needs. Shorten it, or train with other "
                "positions."
            )
