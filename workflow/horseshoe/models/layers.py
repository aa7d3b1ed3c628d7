"""Two small layers that the built-in models share."""

from typing import TypeVar

import torch
from torch import Tensor, nn

GOLDEN = 0x9E3779B9
ROW_STRIDE = 4096  # between the counters of two rows
KEPT_BITS = 24

Bits = TypeVar("Bits", int, Tensor)


class HookPoint(nn.Identity):
    """Names an activation, so that a forward hook can read or replace it."""


class Dropout(nn.Module):
    """Dropout on [rows, positions, channels].

    Given a step's key, the mask is a hash of key, site, row, position and channel: the same on
    every device and engine, whatever the padding. Without one it is PyTorch's own.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate
        self.key: int | None = None

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return x
        if self.key is None:
            return nn.functional.dropout(x, self.rate)
        rows, positions, channels = (torch.arange(size, device=x.device) for size in x.shape)
        tokens = _mix(self.key + rows[:, None] * ROW_STRIDE + positions)
        draws = _mix(tokens[..., None] + channels * GOLDEN) >> (32 - KEPT_BITS)
        return x * (draws >= round(self.rate * 2**KEPT_BITS)) / (1 - self.rate)


def set_dropout_key(module: nn.Module, key: int) -> None:
    """Sites count from 1, in the order in which the layers were made."""
    layers = (layer for layer in module.modules() if isinstance(layer, Dropout))
    for site, layer in enumerate(layers, 1):
        layer.key = _mix(_mix(key) + site)


def _mix(x: Bits) -> Bits:
    """Wellons's lowbias32 hash, on the low 32 bits."""
    x = x & 0xFFFFFFFF
    x = (x ^ (x >> 16)) * 0x7FEB352D & 0xFFFFFFFF
    x = (x ^ (x >> 15)) * 0x846CA68B & 0xFFFFFFFF
    return x ^ (x >> 16)
