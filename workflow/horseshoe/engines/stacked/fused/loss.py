"""The cross-entropy and its gradient, in one kernel."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from horseshoe.engines.stacked.fused.packing import UNLABELLED

TOKENS, MOST_WORDS = 16, 256  # in a tile
COUNTED_AT_ONCE = tl.constexpr(1024)


def mean_loss(logits: Tensor, labels: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """Returns each seed's mean loss, or 0 if it has no labels, and the gradient of the logits."""
    seeds, count, size = logits.shape
    shares, gradient = logits.new_empty(seeds, count), torch.empty_like(logits)
    words = min(triton.next_power_of_2(size), MOST_WORDS)
    _cross_entropy[(triton.cdiv(count, TOKENS), seeds)](
        logits, labels, shares, gradient, count, size, smoothing, TOKENS, words
    )
    return shares.sum(1), gradient


@triton.jit(do_not_specialize=["count"])
def _cross_entropy(
    logits: tl.tensor,
    labels: tl.tensor,
    shares: tl.tensor,
    gradient: tl.tensor,
    count: int,
    SIZE: tl.constexpr,
    SMOOTHING: tl.constexpr,
    TOKENS: tl.constexpr,
    WORDS: tl.constexpr,
) -> None:
    real: tl.constexpr = logits.dtype.element_ty
    start = tl.program_id(1).to(tl.int64) * count
    labelled = tl.zeros([COUNTED_AT_ONCE], tl.int32)
    for first in range(0, count, COUNTED_AT_ONCE):
        some = first + tl.arange(0, COUNTED_AT_ONCE)
        their_labels = tl.load(labels + start + some, some < count, UNLABELLED)
        labelled += (their_labels != UNLABELLED).to(tl.int32)
    tokens = tl.program_id(0) * TOKENS + tl.arange(0, TOKENS)[:, None]
    is_token, rows = tokens < count, (start + tokens) * SIZE
    label = tl.load(labels + start + tokens, is_token, UNLABELLED)
    weight = (label != UNLABELLED).to(real) / tl.maximum(tl.sum(labelled), 1).to(real)

    peak, total = tl.full([TOKENS, 1], float("-inf"), real), tl.zeros([TOKENS, 1], real)
    for first in range(0, SIZE, WORDS):
        words = first + tl.arange(0, WORDS)[None, :]
        x = tl.load(logits + rows + words, is_token & (words < SIZE), 0)
        x = tl.where(words < SIZE, x, float("-inf"))
        higher = tl.maximum(peak, tl.max(x, 1, keep_dims=True))
        total = total * tl.exp(peak - higher) + tl.sum(tl.exp(x - higher), 1, keep_dims=True)
        peak = higher

    loss = tl.zeros([TOKENS, 1], real)
    for first in range(0, SIZE, WORDS):
        words = first + tl.arange(0, WORDS)[None, :]
        inside = is_token & (words < SIZE)
        log_chance = tl.load(logits + rows + words, inside, 0) - peak - tl.log(total)
        wanted = (words == label).to(real) * (1 - SMOOTHING) + SMOOTHING / SIZE
        loss -= tl.sum(tl.where(inside, log_chance * wanted, 0), 1, keep_dims=True)
        tl.store(gradient + rows + words, (tl.exp(log_chance) - wanted) * weight, inside)
    tl.store(shares + start + tokens, loss * weight, is_token)
