"""The horseshoe's trend line: a smooth curve through the runs, with no more detail than they
support.
"""

import math
from typing import NamedTuple

import numpy as np

FEWEST_RUNS = 12  # with fewer, there is no trend
LEAST_SPAN = 0.25  # nor is there one if the final accuracies span less than this
FEWEST_NEAR = 3  # a point of the line is drawn only if this many runs are within one kernel width
# The standard deviations tried for the Gaussian kernel. A wider one could not show an arch.
WIDTHS = np.geomspace(0.08, 0.3, 7)
MOST_HELD_OUT = 400  # cross-validation leaves out at most this many runs, one at a time
DEGREES_OF_FREEDOM = 4  # roughly how many the fitted line uses
BAND = 2.1  # the band's half-width in standard errors: Student's 97.5% quantile for about 20 runs
RIDGE = 1e-4  # keeps the slope finite where all nearby runs end at the same accuracy


class Trend(NamedTuple):
    """A fitted line and its 95% band, at the points of `x_grid`."""

    width: float  # of the kernel
    x_grid: np.ndarray
    fit: np.ndarray  # this and the band's ends are NaN where there are too few runs
    low: np.ndarray
    high: np.ndarray


def smooth(x: np.ndarray, y: np.ndarray) -> Trend | None:
    """Fits a local linear regression with a pointwise 95% band, or returns None for too few runs.

    The kernel is the widest whose leave-one-out error is within one standard error of the lowest.
    """
    if len(x) < FEWEST_RUNS or np.ptp(x) < LEAST_SPAN:
        return None
    held_out = np.argsort(x)[:: math.ceil(len(x) / MOST_HELD_OUT)]
    others = np.arange(len(x)) != held_out[:, None]
    errors = [(_weights(x[held_out], x, width, others) @ y - y[held_out]) ** 2 for width in WIDTHS]
    excess = np.array(errors) - min(errors, key=np.mean)  # [widths, runs]
    width = WIDTHS[excess.mean(1) <= excess.std(1) / np.sqrt(len(held_out))].max()

    x_grid = np.linspace(x.min(), x.max(), 101)
    weights = _weights(x_grid, x, width)
    fit = weights @ y
    squared_errors = (y - np.interp(x, x_grid, fit)) ** 2 * len(x) / (len(x) - DEGREES_OF_FREEDOM)
    # A few runs can lie near the line by luck, so the local variance is at least the overall one.
    half_width = BAND * np.sqrt(
        np.maximum(weights**2 @ squared_errors, (weights**2).sum(1) * squared_errors.mean())
    )
    offsets, radius = x - x_grid[:, None], min(width, LEAST_SPAN)  # [grid points, runs]
    # The distance between the nearest run on the left and the nearest on the right.
    gaps = sum(np.where(side >= 0, side, np.inf).min(1) for side in (offsets, -offsets))
    near = ((np.abs(offsets) <= radius).sum(1) >= FEWEST_NEAR) & (gaps <= 2 * radius)
    curves = (
        np.where(near, each.clip(0), np.nan) for each in (fit, fit - half_width, fit + half_width)
    )
    return Trend(float(width), x_grid, *curves)


def _weights(
    x_grid: np.ndarray, x: np.ndarray, width: float, counted: np.ndarray | bool = True
) -> np.ndarray:
    """Returns each run's weight in the fitted value at each grid point, as [grid points, runs].

    `counted` masks the runs that each fit may use, for cross-validation.
    """
    kernel = np.exp(-0.5 * ((x - x_grid[:, None]) / width) ** 2) * counted
    kernel /= kernel.sum(1, keepdims=True)
    centre = (kernel @ x)[:, None]
    variance = (kernel * (x - centre) ** 2).sum(1, keepdims=True) + RIDGE
    return kernel * (1 + (x_grid[:, None] - centre) * (x - centre) / variance)
