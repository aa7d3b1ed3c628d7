"""A training step in ordinary PyTorch. It runs anywhere, and is the fused step's reference."""

import math

import torch
from torch import Tensor

from horseshoe.engines.engine import CLIP_EPSILON
from horseshoe.engines.graph import Transformer
from horseshoe.engines.stacked.operations import PackedOperations, mean_loss
from horseshoe.engines.stacked.shapes import Shape
from horseshoe.engines.stacked.stack import Training, Update
from horseshoe.engines.stacked.state import AdamState


def eager_update(training: Training, state: AdamState) -> Update:
    """Returns a step: forward, backward, clipping and Adam."""
    architecture, settings, table, examples = training
    bfloat16, smoothing = settings.precision == "bf16", settings.label_smoothing
    clip = settings.clip or math.inf

    def update(chosen: Tensor, shape: Shape, keys: Tensor, factors: Tensor) -> Tensor:
        batch = examples.pack(chosen, shape)
        weights = {
            name: each.detach().requires_grad_() for name, each in state.weights.named.items()
        }
        ops = PackedOperations(architecture.settings, table, weights, batch, keys, bfloat16)
        logits = Transformer(ops, architecture, True).logits(examples.last_only)
        losses = mean_loss(logits.values, batch.labels, smoothing)
        # Seeds share no weights, so each gets its own gradient from the sum.
        gradients = torch.autograd.grad(losses.sum(), list(weights.values()))
        squares = [gradient.square().flatten(1).sum(1) for gradient in gradients]
        norms = torch.stack(squares).sum(0).sqrt()  # [S]
        clipping = (clip / (norms + CLIP_EPSILON)).clamp(max=1)
        learning_rate, first_correction, second_correction = factors.unbind()
        for (name, weight), unclipped in zip(state.weights.named.items(), gradients, strict=True):
            gradient = unclipped * clipping.view(-1, *[1] * (weight.dim() - 1))
            if settings.weight_decay:
                weight.mul_(1 - learning_rate * settings.weight_decay)
            if settings.coupled_decay:
                gradient = gradient + settings.coupled_decay * weight
            mean = state.means.named[name].lerp_(gradient, 1 - settings.beta1)
            square = state.squares.named[name].lerp_(gradient.square(), 1 - settings.beta2)
            denominator = square.sqrt() * second_correction + settings.epsilon
            weight.sub_(learning_rate * first_correction * mean / denominator)
        return torch.stack([losses.detach(), norms], 1)

    return update
