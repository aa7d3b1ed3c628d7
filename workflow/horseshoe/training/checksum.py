"""The checksum that weights, checkpoints and states carry."""

import json
import zlib

import numpy as np


def checksum(arrays: dict[str, np.ndarray], text: str) -> str:
    """Of the text, and of the arrays' values."""
    total = zlib.crc32(text.encode())
    for name in sorted(arrays):
        total = zlib.crc32(np.ascontiguousarray(arrays[name]).data, total)
    return str(total)


def outline(arrays: dict[str, np.ndarray]) -> str:
    """Their names, types and shapes, as text for a checksum to cover."""
    return json.dumps(sorted((name, a.dtype.name, a.shape) for name, a in arrays.items()))
