"""Evaluates all the seeds of a stack in one forward pass.

For a small model, launching a pass takes longer than computing it. The training loop asks each seed
for its logits on the same rows, so the first to be asked computes them for all.
"""

from functools import cached_property

import numpy as np
import torch

from horseshoe.engines.graph import check_examples, table_for
from horseshoe.engines.predictor import FastPredictor
from horseshoe.engines.stacked.fused.step import last_logits
from horseshoe.engines.stacked.packing import DeviceExamples
from horseshoe.engines.stacked.state import Weights
from horseshoe.models.examples import Examples, Padded
from horseshoe.models.predictor import Predictor
from horseshoe.models.search import Decoder
from horseshoe.models.settings import Architecture

MOST_VALUES = 2**28  # in one tensor of a shared pass, and in all the logits that are kept


class SharedLogits:
    """The logits of a stack's present weights. Make a new one after each step."""

    def __init__(self, architecture: Architecture, weights: Weights) -> None:
        self.architecture, self.weights = architecture, weights
        self._kept: dict[tuple[bytes, ...], np.ndarray] = {}

    def on(self, examples: Examples) -> np.ndarray | None:
        """Returns [seeds, rows, 1, vocabulary], or None if these logits need too much memory."""
        inputs = [padded for padded in (examples.tokens, examples.source) if padded]
        arrays = [array for padded in inputs for array in (padded.values, padded.lengths)]
        key = tuple(array.tobytes() for array in (*arrays, examples.prefixes) if array is not None)
        if key not in self._kept:
            architecture, flat = self.architecture, self.weights.flat
            tokens = tuple(int(padded.lengths.sum()) for padded in inputs)
            widest = max(3 * architecture.settings.width, architecture.settings.hidden_width)
            computed = len(flat) * max(tokens) * max(widest, architecture.vocabulary_size)
            if computed + sum(logits.size for logits in self._kept.values()) > MOST_VALUES:
                return None
            positions = table_for(architecture, check_examples(architecture, examples))
            table = torch.tensor(positions, dtype=flat.dtype, device=flat.device)
            sent = DeviceExamples(examples, flat.device)
            logits = last_logits(architecture, table, self.weights, sent, tokens)
            self._kept[key] = logits.cpu().numpy()[:, :, None]
        return self._kept[key]


class StackPredictor(Predictor):
    """One seed of a stack. It shares the passes that give one set of logits for each row."""

    def __init__(self, shared: SharedLogits, member: int) -> None:
        super().__init__(shared.architecture)
        self._shared, self._member = shared, member

    @property
    def device(self) -> str:
        return str(self._shared.weights.flat.device)

    def logits(self, examples: Examples) -> np.ndarray:
        shared = self._shared.on(examples) if examples.last_only else None
        return self._alone.logits(examples) if shared is None else shared[self._member]

    def cached_decoder(self, sources: Padded, positions: int) -> Decoder:
        return self._alone.cached_decoder(sources, positions)

    @cached_property
    def _alone(self) -> FastPredictor:
        return self._shared.weights.predictor(self._member)
