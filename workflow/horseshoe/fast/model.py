"""One seed's model, ready to be asked."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from horseshoe.fast.graph import Transformer, position_table
from horseshoe.fast.native.tape import Tape
from horseshoe.fast.stacked.operations import Context, Tokens, TorchOperations, by_name
from horseshoe.models.examples import UNLABELLED, Examples, Padded
from horseshoe.models.settings import Architecture

_tape = cache(Tape)


class Scores(NamedTuple):
    """For each row of some examples."""

    loss: np.ndarray  # summed over its labels
    exact: np.ndarray  # whether every counted label is the best token
    best: np.ndarray  # the best token at its first label
    chosen: np.ndarray  # the best of the allowed tokens there


@dataclass(frozen=True)
class Model:
    architecture: Architecture
    weights: Tensor  # [parameters]
    native: bool = False

    def context(self) -> Context:
        table = torch.from_numpy(position_table(self.architecture)).to(self.weights)
        return Context(self.architecture, table)

    def tokens(self, padded: Padded) -> Tokens:
        """`padded` as a group of one seed, on the model's device."""
        arrays = (torch.from_numpy(array)[None] for array in (padded.values, padded.lengths))
        values, lengths = (array.to(self.weights.device) for array in arrays)
        return Tokens(values, lengths)

    def logits(self, examples: Examples) -> Tensor:
        """[rows, labels, vocabulary]"""
        if self.native:
            weights = self.weights.numpy()
            tape = _tape(self.architecture, weights.dtype.name, False, examples.last_only)
            return torch.from_numpy(tape.predict(weights, examples))
        inputs = [self.tokens(padded) for padded in (examples.tokens, examples.source) if padded]
        ops = TorchOperations(
            self.context(), by_name(self.architecture, self.weights[None]), inputs
        )
        return Transformer(ops, self.architecture, False).logits(examples.last_only).values[0]

    def score(self, examples: Examples, allowed: list[int] | None = None) -> Scores:
        """Labels set to `UNLABELLED` are not counted."""
        size = len(examples)
        scores = Scores(*(np.zeros(size, dtype) for dtype in (float, bool, np.int64, np.int64)))
        choices = torch.tensor(
            allowed or range(self.architecture.vocabulary_size), device=self.weights.device
        )
        for rows in self.parts(examples.tokens.lengths):
            part = examples.take(rows)
            logits = self.logits(part)
            labels = torch.from_numpy(part.labels.values).to(logits.device).long()
            counted, best = labels != UNLABELLED, logits.argmax(-1)
            losses = -logits.log_softmax(-1).gather(-1, labels.clamp(min=0)[..., None])[..., 0]
            results = (
                (losses * counted).sum(1),
                ((best == labels) | ~counted).all(1),
                best[:, 0],
                choices[logits[:, 0, choices].argmax(-1)],
            )
            for whole, result in zip(scores, results, strict=True):
                whole[rows] = result.cpu().numpy()
        return scores

    def parts(self, lengths: np.ndarray, copies: int = 1) -> Iterator[np.ndarray]:
        """Row numbers in order of length, in parts whose largest tensor has a bounded size."""
        settings, longest = self.architecture.settings, int(lengths.max(initial=1))
        widest = self.architecture.vocabulary_size
        if not self.native or copies > 1:
            widest = max(widest, settings.hidden_width, settings.heads * longest)
        budget = 2**26 if self.weights.is_cuda else 2**22
        step = max(1, budget // (widest * longest * copies))
        order = np.argsort(lengths, kind="stable")
        for start in range(0, len(order), step):
            yield order[start : start + step]
