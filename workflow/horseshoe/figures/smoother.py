"""A trend through scattered runs that claims no more detail than they hold."""

import math
from typing import NamedTuple

import numpy as np

FEWEST_RUNS = 12
LEAST_SPAN = 0.25  # of the runs' final accuracies
FEWEST_NEAR = 3  # runs within one width of a point on the line
WIDTHS = np.geomspace(0.08, 0.3, 7)  # the kernel's deviation; a wider one could not bend
MOST_HELD_OUT = 400
FITTED = 4  # about how many degrees of freedom the line takes
BAND = 2.1  # standard errors: Student's 97.5% point for some twenty runs
RIDGE = 1e-4  # keeps the slope finite where all near runs end at the same accuracy


class Trend(NamedTuple):
    width: float
    places: np.ndarray
    fit: np.ndarray  # NaN where runs are too few, as are the band's ends
    low: np.ndarray
    high: np.ndarray


def smooth(x: np.ndarray, y: np.ndarray) -> Trend | None:
    """Local linear regression, with a pointwise 95% band.

    The width is the widest whose leave-one-out error is within a standard error of the least.
    """
    if len(x) < FEWEST_RUNS or np.ptp(x) < LEAST_SPAN:
        return None
    held_out = np.argsort(x)[:: math.ceil(len(x) / MOST_HELD_OUT)]
    others = np.arange(len(x)) != held_out[:, None]
    errors = [(_weights(x[held_out], x, width, others) @ y - y[held_out]) ** 2 for width in WIDTHS]
    excess = np.array(errors) - min(errors, key=np.mean)  # [widths, runs]
    width = WIDTHS[excess.mean(1) <= excess.std(1) / np.sqrt(len(held_out))].max()

    places = np.linspace(x.min(), x.max(), 101)
    weights = _weights(places, x, width)
    fit = weights @ y
    squares = (y - np.interp(x, places, fit)) ** 2 * len(x) / (len(x) - FITTED)
    # A few runs can lie near the line by luck, so their scatter counts as at least that of all.
    reach = BAND * np.sqrt(np.maximum(weights**2 @ squares, (weights**2).sum(1) * squares.mean()))
    offsets, radius = x - places[:, None], min(width, LEAST_SPAN)  # [places, runs]
    gaps = sum(np.where(side >= 0, side, np.inf).min(1) for side in (offsets, -offsets))
    near = ((np.abs(offsets) <= radius).sum(1) >= FEWEST_NEAR) & (gaps <= 2 * radius)
    curves = (np.where(near, each.clip(0), np.nan) for each in (fit, fit - reach, fit + reach))
    return Trend(float(width), places, *curves)


def _weights(
    places: np.ndarray, x: np.ndarray, width: float, counted: np.ndarray | bool = True
) -> np.ndarray:
    """[places, runs]: each run's part in the height of the line that is fitted about each place."""
    kernel = np.exp(-0.5 * ((x - places[:, None]) / width) ** 2) * counted
    kernel /= kernel.sum(1, keepdims=True)
    centre = (kernel @ x)[:, None]
    variance = (kernel * (x - centre) ** 2).sum(1, keepdims=True) + RIDGE
    return kernel * (1 + (places[:, None] - centre) * (x - centre) / variance)
