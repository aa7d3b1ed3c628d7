"""Estimates over runs, with intervals that stay valid for few seeds, ties, and piles at 0 and 1.

Three seeds that all end at 1 do not show that a fourth would. So each lower bound allows for one
*unseen run* at the column's smallest possible value, and each upper bound for one at its largest.
Most of the methods draw random Dirichlet weights for the runs and the unseen run, and take a
quantile of the weighted statistic. tests/analysis/simulation.py compares them with the usual
methods.

`mean`, `median`, `share` and `spread` take the same arguments:

- `values`: a value for each run, along the last axis. Leading axes hold many simulated studies.
- `minus`: the values of a second group, whose statistic is subtracted.
- `bounds`: the smallest and largest value that a run can have.
- `confidence`: how often each end of the interval may be wrong.
"""

import math
import warnings
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import scipy  # its submodules load on first use, and `scipy.stats` is slow to load

DRAWS = 10_000  # random draws behind an interval
MOST_FOR_QUADRATIC = 200  # with more runs, methods that take quadratic time are replaced
SHARE_GRID = np.linspace(0, 1, 401)  # the true shares that the exact test of a difference tries
TIE_WIDTHS = (0.05, 0.1)  # before the dip test, ties are spread over a width in this range
FEWEST_FOR_DIP = 4  # runs
PERMUTATIONS = 20_000  # enough for all permutations of eight runs a side; beyond that, a sample
CORNER_WEIGHT = 0.5  # a correlation's unseen run counts as half a run; chosen by simulation
Bounds = tuple[float, float]
UNIT: Bounds = (0.0, 1.0)


class Estimate(NamedTuple):
    """A statistic and the ends of its interval. All are NaN if it cannot be computed."""

    value: Any = math.nan
    low: Any = math.nan
    high: Any = math.nan


class Confidence(NamedTuple):
    """How an interval is computed."""

    tail: float  # each end of the interval is wrong with at most this probability
    repeats: float = 1.0  # to plan for more seeds: count each run this many times
    draws: int = DRAWS


FOR_CLAIMS = Confidence(0.05)
FOR_TABLES = Confidence(0.025)


class _BoundDraws(NamedTuple):
    """A statistic, and the random draws whose quantiles are its lower and upper bounds."""

    value: Any
    lower: np.ndarray  # [..., draws]
    upper: np.ndarray  # [..., draws]


def mean(
    values: np.ndarray,
    minus: np.ndarray | None = None,
    bounds: Bounds = UNIT,
    confidence: Confidence = FOR_CLAIMS,
) -> Estimate:
    """Returns the mean, with Gaffke's interval for a bounded variable."""
    generator = np.random.default_rng(0)

    def bound_draws(sample: np.ndarray) -> _BoundDraws:
        weights, unseen = _dirichlet_weights(sample.shape[-1], confidence, generator)
        seen = np.sort(sample) @ weights
        return _BoundDraws(sample.mean(-1), seen + unseen * bounds[0], seen + unseen * bounds[1])

    return _interval(bound_draws(values), None if minus is None else bound_draws(minus), confidence)


def median(
    values: np.ndarray,
    minus: np.ndarray | None = None,
    bounds: Bounds = UNIT,
    confidence: Confidence = FOR_CLAIMS,
) -> Estimate:
    """Returns the median, with the interval between order statistics that the sign test gives.

    With too few runs, the interval is `bounds`. For a difference, each group gets half the error
    rate.
    """
    if minus is not None:
        halved = confidence._replace(tail=confidence.tail / 2)
        first, second = (median(side, None, bounds, halved) for side in (values, minus))
        return Estimate(
            first.value - second.value, first.low - second.high, first.high - second.low
        )
    count = round(values.shape[-1] * confidence.repeats)
    repeated = ((np.arange(count) + 0.5) * values.shape[-1] / count).astype(int)
    least, most = (np.full((*values.shape[:-1], 1), bound) for bound in bounds)
    ranked = np.concatenate([least, np.sort(values)[..., repeated], most], -1)
    rank = _binomial_quantile(confidence.tail, count, 0.5)
    return Estimate(np.median(values, -1), ranked.take(rank, -1), ranked.take(-1 - rank, -1))


def share(
    values: np.ndarray,
    minus: np.ndarray | None = None,
    bounds: Bounds = UNIT,
    confidence: Confidence = FOR_CLAIMS,
) -> Estimate:
    """Returns the share of true values, with Clopper and Pearson's interval.

    A difference gets an exact unconditional interval, or that of `mean` if there are many runs.
    """
    sides = [values] if minus is None else [values, minus]
    counts = [round(side.shape[-1] * confidence.repeats) for side in sides]
    hits = [np.rint(side.mean(-1) * n).astype(int) for side, n in zip(sides, counts, strict=True)]
    if minus is None:
        low, high = (
            _share_lower_bound(k, counts[0], confidence.tail)
            for k in (hits[0], counts[0] - hits[0])
        )
        return Estimate(values.mean(-1), low, 1 - high)
    if max(counts) > MOST_FOR_QUADRATIC:
        return mean(values.astype(float), minus.astype(float), bounds, confidence)
    return Estimate(
        values.mean(-1) - minus.mean(-1),
        _difference_lower_bound(hits, counts, confidence.tail),
        -_difference_lower_bound(hits[::-1], counts[::-1], confidence.tail),
    )


def spread(
    values: np.ndarray,
    minus: np.ndarray | None = None,
    bounds: Bounds = UNIT,
    confidence: Confidence = FOR_CLAIMS,
) -> Estimate:
    """Returns the standard deviation and its interval.

    The unseen run lies at the mean for the lower bound, and at the farther of `bounds` for the
    upper.
    """
    generator = np.random.default_rng(0)

    def bound_draws(sample: np.ndarray) -> _BoundDraws:
        weights, unseen = _dirichlet_weights(sample.shape[-1], confidence, generator)
        centre = sample.mean(-1, keepdims=True)
        offsets = np.sort(sample) - centre
        squares = offsets**2 @ weights
        least = (squares - (offsets @ weights) ** 2 / (1 - unseen)).clip(0)
        # The mean square about any point, such as `centre` or mid-range, caps the variance.
        farthest = np.maximum(centre - bounds[0], bounds[1] - centre)
        most = np.minimum(squares + unseen * farthest**2, (bounds[1] - bounds[0]) ** 2 / 4)
        return _BoundDraws(sample.std(-1, ddof=sample.shape[-1] > 1), least**0.5, most**0.5)

    return _interval(bound_draws(values), None if minus is None else bound_draws(minus), confidence)


def correlation(
    first: np.ndarray, second: np.ndarray, confidence: Confidence = FOR_CLAIMS
) -> Estimate:
    """Returns Spearman's correlation and its interval.

    The unseen run ranks last in one column. In the other it ranks first for the lower bound, and
    last for the upper.
    """
    draws = confidence.draws // 5  # fewer, since each draw has to rank the runs again
    weights, unseen = _dirichlet_weights(
        first.shape[-1], confidence._replace(draws=draws), np.random.default_rng(0), CORNER_WEIGHT
    )
    order = np.lexsort((second, first))
    first, second = (np.take_along_axis(side, order, -1) for side in (first, second))
    ranks = [_centred_ranks(side, weights) for side in (first, second)]  # [..., runs, draws]
    corner = unseen * (1 - unseen) / 4  # what the unseen run adds to each moment

    def moment(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("...rd,...rd,rd->...d", a, b, weights)

    scale = np.sqrt((moment(ranks[0], ranks[0]) + corner) * (moment(ranks[1], ranks[1]) + corner))
    covariance = moment(*ranks)
    bound_draws = _BoundDraws(
        spearman(first, second), (covariance - corner) / scale, (covariance + corner) / scale
    )
    return _interval(bound_draws, None, confidence)


def trend(positions: np.ndarray, values: np.ndarray) -> float:
    """Returns Spearman's correlation within one run, such as that of accuracy with length.

    Constant values give 0 and not NaN. Otherwise the runs that are right everywhere would drop out
    of every statistic of trends.
    """
    return 0.0 if np.ptp(values) == 0 else float(spearman(positions, values))


def rank_test(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Returns the result of the Mann-Whitney test: an effect size, and the two-sided p-value.

    The effect size is the probability that a run of `first` is higher than one of `second`. The
    usual p-value is not valid with ties, so a permutation test of the ranks then replaces it.
    """
    ranks = scipy.stats.rankdata(np.concatenate([first, second]))
    first_ranks, second_ranks = np.split(ranks, [len(first)])
    higher = (first_ranks.mean() - second_ranks.mean()) / len(ranks) + 0.5
    if len(np.unique(ranks)) == len(ranks):
        return higher, scipy.stats.mannwhitneyu(first, second).pvalue
    if min(len(first), len(second)) == 1:  # SciPy permutes only larger samples
        lone = first_ranks if len(first) == 1 else second_ranks
        return higher, min(1, 2 * min((ranks <= lone).mean(), (ranks >= lone).mean()))
    test = scipy.stats.permutation_test(
        (first_ranks, second_ranks), lambda a, _, axis: a.sum(axis), n_resamples=PERMUTATIONS, rng=0
    )
    return higher, test.pvalue


def bimodality_p(values: np.ndarray) -> float:
    """Returns the p-value of Hartigan's dip test, whose null hypothesis is a single mode.

    It is NaN for fewer than four runs. Accuracies come in steps of one row, and the test would take
    each tie for a mode. So tied runs are first spread evenly over one such step, kept within
    `TIE_WIDTHS`.
    """
    if len(values) < FEWEST_FOR_DIP:
        return math.nan
    levels, counts = np.unique(np.round(values, 9), return_counts=True)
    step = np.clip(np.diff(levels).min(initial=1), *TIE_WIDTHS)
    within = np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
    from diptest import diptest  # only studies with enough seeds pay for the import

    return float(diptest(np.repeat(levels, counts) + step * within)[1])


def _dirichlet_weights(
    runs: int, confidence: Confidence, generator: np.random.Generator, unseen: float = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Returns random weights for the runs [runs, draws], and for one unseen run [draws]."""
    weights = generator.dirichlet([*np.full(runs, confidence.repeats), unseen], confidence.draws).T
    return weights[:-1], weights[-1]


def _interval(first: _BoundDraws, second: _BoundDraws | None, confidence: Confidence) -> Estimate:
    """Turns draws into an interval, for `first` or for `first` minus `second`.

    For a difference, one group's upper draws are subtracted from the other's lower draws, and the
    reverse. This is called melding.
    """
    value, lower, upper = first
    if second is not None:
        value, lower, upper = value - second.value, lower - second.upper, upper - second.lower
    # A little further out than the tail's quantile, to cover the error of drawing at random.
    rank = max(_binomial_quantile(0.01, lower.shape[-1], confidence.tail) - 1, 0)
    low, high = (np.partition(draws, rank).take(rank, -1) for draws in (lower, -upper))
    return Estimate(value, np.fmin(low.round(12), value), np.fmax(-high.round(12), value))


@cache
def _binomial_quantile(level: float, trials: int, chance: float) -> int:
    """Returns what `scipy.stats.binom.ppf` does, without the cost of importing `scipy.stats`."""
    return int(np.argmax(scipy.special.bdtr(np.arange(trials + 1), trials, chance) >= level))


def _share_lower_bound(hits: np.ndarray, count: int, tail: float) -> np.ndarray:
    """Returns the Clopper-Pearson lower bound for `hits` successes in `count` runs."""
    return np.nan_to_num(scipy.special.betaincinv(hits, count - hits + 1, tail))


def _difference_lower_bound(hits: list[np.ndarray], counts: list[int], tail: float) -> np.ndarray:
    """Returns an exact lower bound for the difference of two shares, by Buehler's method.

    It is the smallest true difference under which a result at least this high has a probability
    above `tail`. Results are ordered by Newcombe's formula, applied to each group's exact bound.
    """
    possible = [np.arange(count + 1) for count in counts]
    shares = [each / count for each, count in zip(possible, counts, strict=True)]
    down = shares[0] - _share_lower_bound(possible[0], counts[0], tail)
    up = 1 - shares[1] - _share_lower_bound(possible[1][::-1], counts[1], tail)
    ranking = (np.subtract.outer(*shares) - np.hypot.outer(down, up)).round(12)
    first, second = (
        scipy.stats.binom.pmf(each, count, SHARE_GRID[:, None])  # [true shares, hits]
        for each, count in zip(possible, counts, strict=True)
    )
    gaps = np.subtract.outer(SHARE_GRID, SHARE_GRID)
    seen, which = np.unique(ranking[*hits], return_inverse=True)
    least = np.array([gaps[first @ (ranking >= rank) @ second.T > tail].min() for rank in seen])
    return np.maximum(least[which] - SHARE_GRID[1], -1)


def _centred_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Returns each run's weighted rank, centred on 0, as [..., runs, draws].

    That is half the weight of the runs below it, less half the weight of those above it.
    """
    if values.shape[-1] <= MOST_FOR_QUADRATIC:
        return np.sign(values[..., :, None] - values[..., None, :]) @ weights / 2
    _, level = np.unique(values, return_inverse=True)  # one study; simulations are never so large
    totals = np.zeros((level.max() + 1, weights.shape[1]))
    np.add.at(totals, level, weights)
    return (totals.cumsum(0) - (totals + weights.sum(0)) / 2)[level]


def spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns Spearman's correlation along the last axis, or NaN where either side is constant."""
    if first.shape[-1] < 2:
        return np.full(first.shape[:-1], math.nan)
    # Unlike `spearmanr`, `pearsonr` takes a batch of samples.
    ranks = (scipy.stats.rankdata(side, axis=-1) for side in (first, second))
    with warnings.catch_warnings(action="ignore", category=scipy.stats.ConstantInputWarning):
        value = scipy.stats.pearsonr(*ranks, axis=-1).statistic
    return np.round(value, 12) + 0.0  # so that no correlation is reported as 1e-17, or as -0
