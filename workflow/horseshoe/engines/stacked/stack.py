"""A stack of seeds that share each matrix product, and the queue of their steps.

A step reads all its inputs from the device, even the step's index, and returns nothing. So it can
be captured as a CUDA graph, and replayed without waiting for the host.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from horseshoe.engines.engine import Block
from horseshoe.engines.settings import StepSettings
from horseshoe.engines.stacked.operations import site_keys
from horseshoe.engines.stacked.packing import DeviceExamples
from horseshoe.engines.stacked.shapes import Shape
from horseshoe.engines.stacked.state import AdamState, Weights
from horseshoe.models.settings import Architecture

QUEUE = 2_000  # the most steps whose inputs are sent to the device at a time

# Takes the indices of each seed's examples, the shape to pack them in, the `site_keys` and a row
# of `Block.factors`. Updates one stack's state, and returns each seed's loss and gradient norm.
Update = Callable[[Tensor, Shape, Tensor, Tensor], Tensor]


class Training(NamedTuple):
    """What all the stacks of a job share."""

    architecture: Architecture
    settings: StepSettings
    table: Tensor  # see `position_table`; it has the device and dtype of the weights
    examples: DeviceExamples


class SeedStack:
    """One stack's state on the device, and a queue with the inputs of its coming steps."""

    def __init__(self, training: Training, seeds: int, batch_size: int) -> None:
        self._architecture, like = training.architecture, training.table
        self.state = AdamState._make(Weights(self._architecture, seeds, like) for _ in range(3))
        self._batches = like.new_zeros(QUEUE, seeds, batch_size, dtype=torch.int64)
        self._keys = site_keys(self._architecture, like.new_zeros(QUEUE, seeds, dtype=torch.int32))
        self._factors = like.new_zeros(QUEUE, 3)
        self._cursor = like.new_zeros(1, dtype=torch.int64)
        self.report = like.new_zeros(QUEUE, seeds, 2)

    def load(self, member: int, state: np.ndarray) -> None:
        """Copies one seed's state, [3, parameters], to the device."""
        for part, values in zip(self.state, state, strict=True):
            part.load(member, values)

    def enqueue(self, block: Block) -> None:
        """Replaces the queue with this block's steps, of which there may be at most `QUEUE`."""
        steps = len(block.factors)
        keys = torch.tensor(block.keys.T, dtype=torch.int32, device=self._keys.device)
        self._batches[:steps].copy_(torch.tensor(block.batches.swapaxes(0, 1)))
        self._keys[:steps].copy_(site_keys(self._architecture, keys))
        self._factors[:steps].copy_(torch.tensor(block.factors))
        self._cursor.zero_()

    def step(self, update: Update, shape: Shape) -> None:
        """Takes the next step in the queue, and writes its loss and gradient norm to `report`."""
        queues = (self._batches, self._keys, self._factors)
        chosen, keys, factors = (queue.index_select(0, self._cursor)[0] for queue in queues)
        self.report.index_copy_(0, self._cursor, update(chosen, shape, keys, factors)[None])
        self._cursor.add_(1)
