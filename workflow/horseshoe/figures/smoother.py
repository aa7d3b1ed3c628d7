"""A trend through scattered runs that claims no more detail than they hold."""

from typing import NamedTuple

import numpy as np

FEWEST_RUNS = 12
LEAST_SPAN = 0.25  # of the runs' final accuracies
FEWEST_NEAR = 3  # runs within one width of a point on the line
WIDTHS = np.geomspace(0.08, 0.3, 7)  # the kernel's deviation; a wider one could not bend
MOST_HELD_OUT = 400
RESAMPLES = 400
RIDGE = 1e-4  # keeps the slope finite where all near runs end at the same accuracy


class Trend(NamedTuple):
    width: float
    places: np.ndarray
    fit: np.ndarray  # NaN where runs are too few, as are the band's ends
    low: np.ndarray
    high: np.ndarray


def smooth(x: np.ndarray, y: np.ndarray) -> Trend | None:
    """Local linear regression, with a pointwise 95% band from reweighting the runs at random.

    The width is the widest whose leave-one-out error is within a standard error of the least.
    """
    if len(x) < FEWEST_RUNS or np.ptp(x) < LEAST_SPAN:
        return None
    held_out = np.argsort(x)[:: -(-len(x) // MOST_HELD_OUT)]
    errors = []
    for width in WIDTHS:
        kernel = _kernel(x[held_out], x, width)
        kernel[np.arange(len(held_out)), held_out] = 0
        errors.append((_fit(x[held_out], x, y, kernel, np.ones(len(x))) - y[held_out]) ** 2)
    excess = np.array(errors) - min(errors, key=np.mean)  # [widths, runs]
    width = WIDTHS[excess.mean(1) <= excess.std(1) / np.sqrt(len(held_out))].max()

    places = np.linspace(x.min(), x.max(), 101)
    kernel = _kernel(places, x, width)
    weights = np.random.default_rng(0).exponential(size=(len(x), RESAMPLES))
    band = np.quantile(_fit(places, x, y, kernel, weights), [0.025, 0.975], axis=1)
    near = (np.abs(places[:, None] - x) <= min(width, LEAST_SPAN)).sum(1) >= FEWEST_NEAR
    curves = [_fit(places, x, y, kernel, np.ones(len(x))), *band]
    return Trend(float(width), places, *(np.where(near, each.clip(0), np.nan) for each in curves))


def _kernel(places: np.ndarray, x: np.ndarray, width: float) -> np.ndarray:
    """[places, runs]"""
    return np.exp(-0.5 * ((x - places[:, None]) / width) ** 2)


def _fit(
    places: np.ndarray, x: np.ndarray, y: np.ndarray, kernel: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The weighted line's height at each place. `weights` is [runs] or [runs, resamples]."""
    offsets, total = x - places[:, None], kernel @ weights
    mean_x, mean_y, mean_xx, mean_xy = (
        (kernel * term) @ weights / total for term in (offsets, y, offsets**2, offsets * y)
    )
    return mean_y - mean_x * (mean_xy - mean_x * mean_y) / (mean_xx - mean_x**2 + RIDGE)
