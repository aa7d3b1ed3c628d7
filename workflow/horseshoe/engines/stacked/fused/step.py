"""A training step and a forward pass on the fused kernels. Importing this needs Triton."""

import torch
from torch import Tensor

from horseshoe.engines.graph import Transformer
from horseshoe.engines.stacked.fused.adam import adam
from horseshoe.engines.stacked.fused.loss import mean_loss
from horseshoe.engines.stacked.fused.operations import FusedOperations
from horseshoe.engines.stacked.fused.packing import pack
from horseshoe.engines.stacked.packing import DeviceExamples
from horseshoe.engines.stacked.shapes import Shape
from horseshoe.engines.stacked.stack import Training, Update
from horseshoe.engines.stacked.state import AdamState, Weights
from horseshoe.models.settings import Architecture


def fused_update(training: Training, state: AdamState) -> Update:
    """Returns a step that computes what `eager_update`'s does."""
    architecture, settings, table, examples = training
    gradients = Weights(architecture, len(state.weights.flat), table)
    bfloat16 = settings.precision == "bf16"

    def update(chosen: Tensor, shape: Shape, keys: Tensor, factors: Tensor) -> Tensor:
        batch = pack(examples, chosen, shape.tokens)
        ops = FusedOperations(
            architecture.settings, table, state.weights, batch, keys, gradients, bfloat16
        )
        logits = ops.finish(Transformer(ops, architecture, True).logits(examples.last_only))
        losses, logits.gradient = mean_loss(logits.values, batch.labels, settings.label_smoothing)
        ops.backward()
        return torch.stack([losses, adam(state, gradients.flat, factors, settings)], 1)

    return update


def last_logits(
    architecture: Architecture,
    table: Tensor,
    weights: Weights,
    examples: DeviceExamples,
    tokens: tuple[int, ...],
) -> Tensor:
    """Returns every seed's logits at the last token of each example: [S, rows, vocabulary].

    `tokens` is the number of tokens in each stream of the examples.
    """
    chosen = torch.arange(len(examples.labels), device=table.device).repeat(len(weights.flat), 1)
    unused_keys = chosen.new_empty(len(chosen), 1, dtype=torch.int32)
    batch = pack(examples, chosen, tokens)
    ops = FusedOperations(architecture.settings, table, weights, batch, unused_keys)
    return ops.finish(Transformer(ops, architecture, False).logits(True)).values
