"""A stack of seeds that share each matrix product, and their optimiser step.

A step reads all its inputs from the device, even the step's index, and returns nothing. So it can
be captured as a CUDA graph, and replayed without waiting for the host.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from horseshoe.engines.engine import CLIP_EPSILON, Block
from horseshoe.engines.graph import Transformer, fused_layout
from horseshoe.engines.settings import StepSettings
from horseshoe.engines.stacked.operations import PackedOperations, mean_loss, site_keys
from horseshoe.engines.stacked.packing import Batch, DeviceExamples
from horseshoe.engines.stacked.shapes import Shape
from horseshoe.models.settings import Architecture

QUEUE = 2_000  # the most steps whose inputs are sent to the device at a time


class AdamState(NamedTuple):
    """The weights and Adam's two moments, by the names of `fused_layout`.

    Each is a separate tensor, [seeds, ...], which lets the compiler update it in place.
    """

    weights: dict[str, Tensor]
    means: dict[str, Tensor]
    squares: dict[str, Tensor]


# Takes the state, a batch, its `site_keys` and its row of `Block.factors`. Updates the state in
# place, and returns each seed's loss and gradient norm.
Update = Callable[[AdamState, Batch, Tensor, Tensor], Tensor]


def make_update(
    architecture: Architecture, settings: StepSettings, table: Tensor, last_only: bool
) -> Update:
    """Returns the part of a step that can be compiled: forward, backward, clipping and Adam."""
    bfloat16, smoothing = settings.precision == "bf16", settings.label_smoothing
    beta1, beta2, epsilon = settings.beta1, settings.beta2, settings.epsilon
    clip = settings.clip or math.inf
    weight_decay, coupled_decay = settings.weight_decay, settings.coupled_decay

    def update(state: AdamState, batch: Batch, keys: Tensor, factors: Tensor) -> Tensor:
        def total_loss(weights: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
            ops = PackedOperations(architecture.settings, table, weights, batch, keys, bfloat16)
            logits = Transformer(ops, architecture, True).logits(last_only)
            losses = mean_loss(logits.values, batch.labels, smoothing)
            return losses.sum(), losses  # seeds share no weights, so each gets its own gradient

        gradients, losses = torch.func.grad(total_loss, has_aux=True)(state.weights)
        squares = [gradient.square().flatten(1).sum(1) for gradient in gradients.values()]
        norms = torch.stack(squares).sum(0).sqrt()  # [S]
        clipping = (clip / (norms + CLIP_EPSILON)).clamp(max=1)
        learning_rate, first_correction, second_correction = factors.unbind()
        for name, weight in state.weights.items():
            gradient = gradients[name] * clipping.view(-1, *[1] * (weight.dim() - 1))
            if weight_decay:
                weight.mul_(1 - learning_rate * weight_decay)
            if coupled_decay:
                gradient = gradient + coupled_decay * weight
            mean = state.means[name].lerp_(gradient, 1 - beta1)
            square = state.squares[name].lerp_(gradient.square(), 1 - beta2)
            denominator = square.sqrt() * second_correction + epsilon
            weight.sub_(learning_rate * first_correction * mean / denominator)
        return torch.stack([losses, norms], 1)

    return update


class SeedStack:
    """One stack's state on the device, and a queue with the inputs of its coming steps."""

    def __init__(
        self,
        architecture: Architecture,
        examples: DeviceExamples,
        seeds: int,
        batch_size: int,
        like: Tensor,  # any tensor with the device and dtype that the state should have
    ) -> None:
        self._architecture = architecture
        self._examples = examples
        self._layout = fused_layout(architecture)

        def allocate(name: str, shape: tuple[int, ...]) -> Tensor:
            """A linear layer's gradient comes out transposed, so its state is stored that way too.
            Adam is bound by memory bandwidth, and then reads all its tensors in order."""
            if len(shape) == 2 and name != "embedding" and not name.endswith(".positions"):
                return like.new_empty(seeds, *reversed(shape)).mT
            return like.new_empty(seeds, *shape)

        self.state = AdamState._make(
            {name: allocate(name, shape) for name, (_, shape) in self._layout.items()}
            for _ in AdamState._fields
        )
        self._batches = like.new_zeros(QUEUE, seeds, batch_size, dtype=torch.int64)
        self._keys = site_keys(architecture, like.new_zeros(QUEUE, seeds, dtype=torch.int32))
        self._factors = like.new_zeros(QUEUE, 3)
        self._cursor = like.new_zeros(1, dtype=torch.int64)
        self.report = like.new_zeros(QUEUE, seeds, 2)

    def load(self, member: int, state: np.ndarray) -> None:
        """Copies one seed's state, [3, parameters], to the device."""
        for tensors, flat in zip(self.state, state, strict=True):
            for name, (span, shape) in self._layout.items():
                tensors[name][member].copy_(torch.from_numpy(flat[span].reshape(shape)))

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
        report = update(self.state, self._examples.pack(chosen, shape), keys, factors)
        self.report.index_copy_(0, self._cursor, report[None])
        self._cursor.add_(1)


def flatten(tensors: dict[str, Tensor], member: int) -> Tensor:
    """Returns one seed's part of the tensors as a flat vector on the same device."""
    return torch.cat([tensor[member].flatten() for tensor in tensors.values()])
