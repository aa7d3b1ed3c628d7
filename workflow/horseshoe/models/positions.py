"""The constant tables behind sinusoidal, rotary and ALiBi position encodings."""

import numpy as np

from horseshoe.models.settings import Architecture

WAVELENGTH = 10_000  # the base of the frequencies, as in "Attention is all you need"


def position_table(architecture: Architecture, positions: int | None = None) -> np.ndarray:
    """Returns the float64 table that the architecture's position encoding needs.

    It covers `positions` positions, or `architecture.longest` by default.

    - Sinusoidal: the vectors that are added to the embeddings, [positions, width].
    - Rotary: alternating sines and cosines, [positions, head width].
    - ALiBi: each head's slope, [heads].

    Learned positions and `none` ignore the result.
    """
    settings = architecture.settings
    if settings.position_encoding == "alibi":
        return 2 ** (-8 * np.arange(1, settings.heads + 1) / settings.heads)
    rotary = settings.position_encoding == "rotary"
    width = settings.head_width if rotary else settings.width
    channels, indices = np.arange(width), np.arange(positions or architecture.longest)
    angles = indices[:, None] / WAVELENGTH ** (channels // 2 * 2 / width)
    waves = np.where(channels % 2, np.cos(angles), np.sin(angles))
    return waves if rotary else settings.position_scale * waves
