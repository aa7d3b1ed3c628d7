"""Two small layers that the built-in models share: a hook point, and reproducible dropout."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

# The fast engines repeat these constants, in native/dropout.h and stacked/operations.py.
GOLDEN = 0x9E3779B9  # 2**32 / the golden ratio: the hash inputs of two channels differ by this
ROW_STRIDE = 4096  # the hash inputs of two rows differ by this
KEPT_BITS = 24  # how many bits of the hash are compared with the dropout rate


class HookPoint(nn.Identity):
    """Names an activation, so that a forward hook can read or replace it."""


class Dropout(nn.Module):
    """Dropout with reproducible masks, for inputs of shape [rows, positions, channels].

    After `set_dropout_key`, the mask is a hash of the training step's key, the layer's number (its
    "site"), the row, the position and the channel. It is then the same on every device and engine,
    whatever the padding. Without a key, this is PyTorch's ordinary dropout.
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
        # On a CPU, NumPy's 32-bit integers are several times faster than PyTorch's 64-bit ones.
        rows, positions, channels = (
            np.arange(size, dtype=np.uint32) if x.is_cpu else torch.arange(size, device=x.device)
            for size in x.shape
        )
        tokens = _mix(self.key + rows[:, None] * ROW_STRIDE + positions)
        draws = _mix(tokens[..., None] + channels * GOLDEN) >> (32 - KEPT_BITS)
        return x * torch.as_tensor(draws >= round(self.rate * 2**KEPT_BITS)) / (1 - self.rate)


def set_dropout_key(module: nn.Module, key: int) -> None:
    """Fixes the masks of every `Dropout` in `module` for one training step.

    The layers are numbered from 1, in the order in which they were created. The fast engines number
    their dropout sites in the same way.
    """
    layers = (layer for layer in module.modules() if isinstance(layer, Dropout))
    for site, layer in enumerate(layers, 1):
        layer.key = _mix(_mix(key) + site)


def _mix(x: Any) -> Any:
    """Wellons's lowbias32 hash, on the low 32 bits of an integer, an array or a tensor."""
    x = x & 0xFFFFFFFF
    x = (x ^ (x >> 16)) * 0x7FEB352D & 0xFFFFFFFF
    x = (x ^ (x >> 15)) * 0x846CA68B & 0xFFFFFFFF
    return x ^ (x >> 16)
