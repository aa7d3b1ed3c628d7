"""Lays each seed's rows end to end, on the device. Shapes: S seeds, B rows, T width, N tokens."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from horseshoe.engines.stacked.shapes import Shape
from horseshoe.models.examples import UNLABELLED, Examples


class Packing(NamedTuple):
    """Where the tokens of a stream lie.

    Spare places, on either side, hold copies of other tokens. No real token attends to them and
    they have no label, so their gradient is exactly zero, and the order in which a GPU adds the
    gradients of copies cannot change a bit.
    """

    rows: Tensor  # [S, N], int32
    positions: Tensor  # [S, N], int32
    in_padded: Tensor  # [S, N]: each token's place among B x T
    in_packed: Tensor  # [S, B, T]: the reverse
    first: Tensor  # [S, B], int32: the position in column 0
    lengths: Tensor  # [S, B]: of the whole sequences


class Batch(NamedTuple):
    tokens: list[Tensor]  # [S, N], by stream
    packings: list[Packing]  # likewise
    last: Packing  # of each main row's last token
    labels: Tensor  # [S, N], or [S, B] for the last tokens
    prefixes: Tensor  # [S, B]

    def sized_by_tokens(self) -> list[Tensor]:
        """The tensors whose axis 1 differs between the usual shapes."""
        places = [tensor for p in self.packings for tensor in (p.rows, p.positions, p.in_padded)]
        per_token = self.labels.shape == self.tokens[0].shape
        return [*self.tokens, *places, *([self.labels] if per_token else [])]


class DeviceExamples:
    def __init__(self, examples: Examples, device: torch.device) -> None:
        def send(array: np.ndarray) -> Tensor:
            return torch.tensor(array, dtype=torch.int32, device=device)

        inputs = [padded for padded in (examples.tokens, examples.source) if padded]
        self._streams = [(send(padded.values), send(padded.lengths)) for padded in inputs]
        self._labels = send(examples.labels.values)
        prefixes = examples.prefixes
        self._prefixes = send(np.zeros(len(examples)) if prefixes is None else prefixes)
        self._last_only = examples.last_only

    def pack(self, chosen: Tensor, shape: Shape) -> Batch:
        """The batch of the examples numbered in `chosen`, [S, B]."""
        tokens, packings = [], []
        for (values, lengths), room, width in zip(self._streams, *shape, strict=True):
            packing = _pack(lengths[chosen], room, width)
            tokens.append(values[chosen.gather(1, packing.rows.long()), packing.positions])
            packings.append(packing)
        main = packings[0]
        if self._last_only:
            labels = self._labels[:, 0][chosen]
        else:
            labels = self._labels[chosen.gather(1, main.rows.long()), main.positions]
            places = torch.arange(shape.tokens[0], device=chosen.device)
            labels = labels.masked_fill(places >= main.lengths.sum(1, keepdim=True), UNLABELLED)
        return Batch(tokens, packings, _last(main.lengths), labels, self._prefixes[chosen])


def _pack(lengths: Tensor, room: int, width: int) -> Packing:
    places, columns = (torch.arange(count, device=lengths.device) for count in (room, width))
    ends = lengths.cumsum(1)
    starts = ends - lengths
    rows = (places[:, None] >= ends[:, None, :-1]).sum(2)
    positions = (places - starts.gather(1, rows)) % width
    in_packed = (starts[..., None] + columns) % room
    in_padded = rows * width + positions
    first = torch.zeros_like(lengths)
    return Packing(rows.int(), positions.int(), in_padded, in_packed, first, lengths)


def _last(lengths: Tensor) -> Packing:
    rows = torch.arange(lengths.shape[1], device=lengths.device).repeat(len(lengths), 1)
    return Packing(rows.int(), lengths - 1, rows, rows[..., None].clone(), lengths - 1, lengths)
