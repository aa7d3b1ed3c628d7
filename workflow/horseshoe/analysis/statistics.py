"""Estimates with 95% intervals. The run is the unit throughout."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from diptest import diptest
from scipy import stats

DRAWS = 10_000
FEWEST_TO_RESAMPLE = 5  # a bootstrap of fewer runs is far too sure of itself


class Estimate(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


def share(flags: np.ndarray, minus: np.ndarray | None = None) -> Estimate:
    """Wilson's interval, or Newcombe's for a difference."""
    interval = stats.binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
    first = Estimate(float(flags.mean()), interval.low, interval.high)
    if minus is None:
        return first
    second = share(minus)
    gap = first.value - second.value
    down = math.hypot(first.value - first.low, second.high - second.value)
    up = math.hypot(first.high - first.value, second.value - second.low)
    return Estimate(gap, gap - down, gap + up)


def mean(values: np.ndarray, minus: np.ndarray | None = None) -> Estimate:
    """Student's interval, or Welch's for a difference."""
    samples = [values] if minus is None else [values, minus]
    value = float(values.mean() - (0 if minus is None else minus.mean()))
    if min(map(len, samples)) < 3:
        return Estimate(value)
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    if not variances.any():
        return Estimate(value, value, value)
    freedom = variances.sum() ** 2 / (variances**2 / [len(s) - 1 for s in samples]).sum()
    reach = float(stats.t.ppf(0.975, freedom) * math.sqrt(variances.sum()))
    return Estimate(value, value - reach, value + reach)


def median(values: np.ndarray, minus: np.ndarray | None = None) -> Estimate:
    return _bootstrap(lambda sample: np.median(sample, -1), values, minus)


def spread(values: np.ndarray, minus: np.ndarray | None = None) -> Estimate:
    return _bootstrap(lambda sample: np.std(sample, -1, ddof=sample.shape[-1] > 1), values, minus)


def correlation(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Spearman's, with Bonett and Wright's interval."""
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return Estimate()
    rho = float(np.corrcoef(stats.rankdata(first), stats.rankdata(second))[0, 1])
    if len(first) < FEWEST_TO_RESAMPLE:
        return Estimate(rho)
    centre = math.atanh(np.clip(rho, -0.999999, 0.999999))
    reach = 1.96 * math.sqrt((1 + rho**2 / 2) / (len(first) - 3))
    return Estimate(rho, math.tanh(centre - reach), math.tanh(centre + reach))


def trend(places: np.ndarray, values: np.ndarray) -> float:
    """Spearman's correlation within one run. Values that never change have no trend, not an
    unknown one: otherwise the very runs that are right everywhere would drop out."""
    return 0.0 if np.ptp(values) == 0 else correlation(places, values).value


def bimodality_p(values: np.ndarray) -> float:
    """The p-value of Hartigan's dip test, whose null is a single mode. It needs four runs."""
    return float(diptest(np.array(values))[1]) if len(values) >= 4 else math.nan


def _bootstrap(
    summary: Callable[[np.ndarray], np.ndarray], values: np.ndarray, minus: np.ndarray | None
) -> Estimate:
    """A seeded percentile interval; each group is resampled on its own."""
    samples = [values] if minus is None else [values, minus]
    signs = [1, -1][: len(samples)]
    value = float(sum(sign * summary(s) for sign, s in zip(signs, samples, strict=True)))
    if min(map(len, samples)) < FEWEST_TO_RESAMPLE:
        return Estimate(value)
    generator, draws = np.random.default_rng(0), np.zeros(DRAWS)
    for sign, sample in zip(signs, samples, strict=True):
        for part in np.array_split(draws, 1 + len(sample) // 100):  # bounds the memory
            part += sign * summary(generator.choice(sample, (len(part), len(sample))))
    return Estimate(value, *np.quantile(draws, [0.025, 0.975]).tolist())
