"""The dropout masks of `models/layers.py`, for use inside a kernel."""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from horseshoe.engines.graph import Dropout, threshold
from horseshoe.engines.stacked import operations

GOLDEN, ROW_STRIDE = tl.constexpr(operations.GOLDEN % 2**32), tl.constexpr(operations.ROW_STRIDE)
UNSPECIALISED = ["site", "sites"]  # so that one compiled kernel serves every layer


def dropout_arguments(keys: Tensor, dropout: Dropout) -> dict[str, Any]:
    """Returns the arguments of a kernel that applies this dropout. `keys` is [S, sites]."""
    return {
        "keys": keys,
        "site": dropout.site,
        "sites": keys.shape[1],
        "THRESHOLD": threshold(dropout.rate),
        "GROWTH": 1 / (1 - dropout.rate),
    }


@triton.jit
def is_kept(
    key: tl.tensor,
    rows: tl.tensor,
    positions: tl.tensor,
    channels: tl.tensor,
    THRESHOLD: tl.constexpr,
) -> tl.tensor:
    """Returns the mask, to whose shape the arguments broadcast."""
    token = _mix(key.to(tl.uint32) + rows.to(tl.uint32) * ROW_STRIDE + positions.to(tl.uint32))
    return (_mix(token + channels.to(tl.uint32) * GOLDEN) >> 8) >= THRESHOLD


@triton.jit
def _mix(x: tl.tensor) -> tl.tensor:
    x = (x ^ (x >> 16)) * 0x7FEB352D
    x = (x ^ (x >> 15)) * 0x846CA68B
    return x ^ (x >> 16)
