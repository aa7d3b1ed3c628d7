"""Builds a batch on the device, with each seed's rows laid end to end ("packed").

Packing keeps padding out of the matrix products. Shapes: S seeds, B rows, T padded positions in a
row, N packed tokens.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from horseshoe.engines.stacked.shapes import Shape
from horseshoe.models.examples import UNLABELLED, Examples


class Packing(NamedTuple):
    """The indices that convert between a stream's packed layout and its padded layout.

    In both layouts, unused slots hold copies of other tokens. No real token attends to them and
    they have no label, so their gradient is exactly zero. The order in which a GPU sums the
    gradients of copies therefore cannot change the result.
    """

    rows: Tensor  # [S, N], int32: the row that each token belongs to
    positions: Tensor  # [S, N], int32: its position within that row
    in_padded: Tensor  # [S, N]: its index in the padded layout, flattened to B x T
    in_packed: Tensor  # [S, B, T]: each padded slot's index in the packed layout
    first: Tensor  # [S, B], int32: the position of the token in a padded row's first column
    lengths: Tensor  # [S, B]: the length of each whole sequence


class Batch(NamedTuple):
    """One step's inputs and labels, for every seed of a stack."""

    tokens: list[Tensor]  # [S, N] for each `Stream`
    packings: list[Packing]  # one for each `Stream`
    last: Packing  # the layout that holds only the last token of each row
    labels: Tensor  # [S, N], or [S, B] for the last tokens
    prefixes: Tensor  # [S, B]


class DeviceExamples:
    """All training examples, kept on the device so that a step needs nothing from the host."""

    def __init__(self, examples: Examples, device: torch.device) -> None:
        def to_device(array: np.ndarray) -> Tensor:
            return torch.tensor(array, dtype=torch.int32, device=device)

        inputs = [padded for padded in (examples.tokens, examples.source) if padded]
        self.streams = [(to_device(padded.values), to_device(padded.lengths)) for padded in inputs]
        self.labels = to_device(examples.labels.values)
        prefixes = examples.prefixes
        self.prefixes = to_device(np.zeros(len(examples)) if prefixes is None else prefixes)
        self.last_only = examples.last_only

    def pack(self, chosen: Tensor, shape: Shape) -> Batch:
        """Returns the batch of the examples whose indices are in `chosen`, [S, B]."""
        tokens, packings = [], []
        for (values, lengths), capacity, width in zip(self.streams, *shape, strict=True):
            packing = _pack(lengths[chosen], capacity, width)
            tokens.append(values[chosen.gather(1, packing.rows.long()), packing.positions])
            packings.append(packing)
        main = packings[0]
        if self.last_only:
            labels = self.labels[:, 0][chosen]
        else:
            labels = self.labels[chosen.gather(1, main.rows.long()), main.positions]
            indices = torch.arange(shape.tokens[0], device=chosen.device)
            labels = labels.masked_fill(indices >= main.lengths.sum(1, keepdim=True), UNLABELLED)
        return Batch(tokens, packings, _last(main.lengths), labels, self.prefixes[chosen])


def _pack(lengths: Tensor, capacity: int, width: int) -> Packing:
    """Returns the layout of rows with these lengths, for N = `capacity` and T = `width`."""
    indices, columns = (torch.arange(count, device=lengths.device) for count in (capacity, width))
    ends = lengths.cumsum(1)
    starts = ends - lengths
    rows = (indices[:, None] >= ends[:, None, :-1]).sum(2)
    positions = (indices - starts.gather(1, rows)) % width
    in_packed = (starts[..., None] + columns) % capacity
    in_padded = rows * width + positions
    first = torch.zeros_like(lengths)
    return Packing(rows.int(), positions.int(), in_padded, in_packed, first, lengths)


def _last(lengths: Tensor) -> Packing:
    """Returns the layout that holds only the last token of each row."""
    rows = torch.arange(lengths.shape[1], device=lengths.device).repeat(len(lengths), 1)
    return Packing(rows.int(), lengths - 1, rows, rows[..., None].clone(), lengths - 1, lengths)
