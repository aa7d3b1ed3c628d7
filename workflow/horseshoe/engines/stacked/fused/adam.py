"""Clipping and Adam for all of a stack's weights, in one pass over memory."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from horseshoe.engines import engine
from horseshoe.engines.settings import StepSettings
from horseshoe.engines.stacked.state import AdamState

BLOCK, CLIP_EPSILON = tl.constexpr(1024), tl.constexpr(engine.CLIP_EPSILON)


def adam(state: AdamState, gradients: Tensor, factors: Tensor, settings: StepSettings) -> Tensor:
    """Updates the state from gradients in its own layout. Returns their norm for each seed."""
    (seeds, size), norms = gradients.shape, torch.linalg.vector_norm(gradients, dim=1)
    _adam[(triton.cdiv(size, BLOCK.value), seeds)](
        *(*(part.flat for part in state), gradients, norms, factors, size),
        *(settings.beta1, settings.beta2, settings.epsilon, settings.clip),
        *(settings.weight_decay, settings.coupled_decay),
    )
    return norms


@triton.jit
def _adam(
    weights: tl.tensor,
    means: tl.tensor,
    squares: tl.tensor,
    gradients: tl.tensor,
    norms: tl.tensor,
    factors: tl.tensor,
    size: int,
    BETA1: tl.constexpr,
    BETA2: tl.constexpr,
    EPSILON: tl.constexpr,
    CLIP: tl.constexpr,
    WEIGHT_DECAY: tl.constexpr,
    COUPLED_DECAY: tl.constexpr,
) -> None:
    seed, own = tl.program_id(1).to(tl.int64), tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    places, inside = seed * size + own, own < size
    weight, gradient = tl.load(weights + places, inside), tl.load(gradients + places, inside)
    mean, square = tl.load(means + places, inside), tl.load(squares + places, inside)
    learning_rate = tl.load(factors)
    if CLIP is not None:
        clipping = CLIP / (tl.load(norms + seed) + CLIP_EPSILON)
        gradient *= tl.where(clipping > 1, 1, clipping)
    if WEIGHT_DECAY != 0:
        weight *= 1 - learning_rate * WEIGHT_DECAY
    if COUPLED_DECAY != 0:
        gradient += weight * COUPLED_DECAY
    mean += (gradient - mean) * (1 - BETA1)
    square += (gradient * gradient - square) * (1 - BETA2)
    denominator = tl.sqrt(square) * tl.load(factors + 2) + EPSILON
    weight -= learning_rate * tl.load(factors + 1) * mean / denominator
    tl.store(weights + places, weight, inside)
    tl.store(means + places, mean, inside)
    tl.store(squares + places, square, inside)
