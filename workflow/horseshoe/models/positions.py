"""The fixed numbers behind a Transformer's positions."""

import numpy as np

from horseshoe.models.settings import Architecture

WAVELENGTH = 10_000  # of the slowest wave, over 2 pi


def position_table(architecture: Architecture, positions: int | None = None) -> np.ndarray:
    """For so many positions, or the architecture's `longest`; in float64.

    Sinusoidal: what is added, [positions, width]. Rotary: sines and cosines in turn,
    [positions, head width]. ALiBi: the slopes, [heads]. Otherwise unused.
    """
    settings = architecture.settings
    if settings.positions == "alibi":
        return 2 ** (-8 * np.arange(1, settings.heads + 1) / settings.heads)
    rotary = settings.positions == "rotary"
    width = settings.head_width if rotary else settings.width
    channels, places = np.arange(width), np.arange(positions or architecture.longest)
    angles = places[:, None] / WAVELENGTH ** (channels // 2 * 2 / width)
    waves = np.where(channels % 2, np.cos(angles), np.sin(angles))
    return waves if rotary else settings.position_scale * waves
