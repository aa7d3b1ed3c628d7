"""Estimates over runs, with intervals that hold for few seeds, ties, and piles at 0 and 1.

Three seeds that all end at 1 do not show that the fourth would. So each lower bound allows for one
unseen run at the measure's least value, and each upper bound for one at its greatest.
tests/analysis/simulation.py compares these methods with the usual ones.

Runs lie along the last axis, so one call can take many simulated studies.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from diptest import diptest
from scipy import stats

DRAWS = 10_000
MOST_FOR_SQUARES = 200  # runs, for the methods whose cost is the square of their number
SHARE_GRID = np.linspace(0, 1, 401)
TIE_WIDTHS = (0.05, 0.1)  # the least and the most accuracy over which a tie is spread
FEWEST_FOR_DIP = 4
PERMUTATIONS = 20_000  # all of them for eight runs a side; a seeded sample where there are more
CORNER_WEIGHT = 0.5  # of a correlation's unseen run, in runs; chosen by simulation
Bounds = tuple[float, float]
UNIT: Bounds = (0.0, 1.0)


class Estimate(NamedTuple):
    value: Any = math.nan
    low: Any = math.nan
    high: Any = math.nan


class Confidence(NamedTuple):
    tail: float  # the most often that each end may be wrong
    copies: float = 1.0  # as if each run had been seen this many times, to plan for more seeds
    draws: int = DRAWS


FOR_CLAIMS = Confidence(0.05)
FOR_TABLES = Confidence(0.025)


class _Ends(NamedTuple):
    """A statistic, and draws whose quantiles are its lower and its upper bounds."""

    value: Any
    lower: np.ndarray  # [..., draws]
    upper: np.ndarray  # [..., draws]


def mean(
    values: np.ndarray,
    minus: np.ndarray | None = None,
    bounds: Bounds = UNIT,
    confidence: Confidence = FOR_CLAIMS,
) -> Estimate:
    """Gaffke's interval for a bounded mean."""
    generator = np.random.default_rng(0)

    def ends(sample: np.ndarray) -> _Ends:
        weights, unseen = _weights(sample.shape[-1], confidence, generator)
        seen = np.sort(sample) @ weights
        return _Ends(sample.mean(-1), seen + unseen * bounds[0], seen + unseen * bounds[1])

    return _interval(ends(values), None if minus is None else ends(minus), confidence)


def median(
    values: np.ndarray,
    minus: np.ndarray | None = None,
    bounds: Bounds = UNIT,
    confidence: Confidence = FOR_CLAIMS,
) -> Estimate:
    """The order statistics that the sign test gives; with too few runs, the measure's bounds.
    In a difference, each side may be wrong half as often."""
    if minus is not None:
        halved = confidence._replace(tail=confidence.tail / 2)
        first, second = (median(side, None, bounds, halved) for side in (values, minus))
        return Estimate(
            first.value - second.value, first.low - second.high, first.high - second.low
        )
    count = round(values.shape[-1] * confidence.copies)
    repeated = ((np.arange(count) + 0.5) * values.shape[-1] / count).astype(int)
    least, most = (np.full((*values.shape[:-1], 1), bound) for bound in bounds)
    ranked = np.concatenate([least, np.sort(values)[..., repeated], most], -1)
    rank = int(stats.binom.ppf(confidence.tail, count, 0.5))
    return Estimate(np.median(values, -1), ranked.take(rank, -1), ranked.take(-1 - rank, -1))


def share(
    values: np.ndarray,
    minus: np.ndarray | None = None,
    bounds: Bounds = UNIT,
    confidence: Confidence = FOR_CLAIMS,
) -> Estimate:
    """Clopper and Pearson's interval, or an exact unconditional one for a difference."""
    sides = [values] if minus is None else [values, minus]
    counts = [round(side.shape[-1] * confidence.copies) for side in sides]
    hits = [np.rint(side.mean(-1) * n).astype(int) for side, n in zip(sides, counts, strict=True)]
    if minus is None:
        low, high = (
            _least_share(k, counts[0], confidence.tail) for k in (hits[0], counts[0] - hits[0])
        )
        return Estimate(values.mean(-1), low, 1 - high)
    if max(counts) > MOST_FOR_SQUARES:
        return mean(values.astype(float), minus.astype(float), bounds, confidence)
    return Estimate(
        values.mean(-1) - minus.mean(-1),
        _least_gap(hits, counts, confidence.tail),
        -_least_gap(hits[::-1], counts[::-1], confidence.tail),
    )


def spread(
    values: np.ndarray,
    minus: np.ndarray | None = None,
    bounds: Bounds = UNIT,
    confidence: Confidence = FOR_CLAIMS,
) -> Estimate:
    """The standard deviation. The unseen run lies at the mean, or at the farther bound."""
    generator = np.random.default_rng(0)

    def ends(sample: np.ndarray) -> _Ends:
        weights, unseen = _weights(sample.shape[-1], confidence, generator)
        centre = sample.mean(-1, keepdims=True)
        offsets = np.sort(sample) - centre
        squares = offsets**2 @ weights
        least = (squares - (offsets @ weights) ** 2 / (1 - unseen)).clip(0)
        # The mean square about any point, such as `centre` or mid-range, caps the variance.
        reach = np.maximum(centre - bounds[0], bounds[1] - centre)
        most = np.minimum(squares + unseen * reach**2, (bounds[1] - bounds[0]) ** 2 / 4)
        return _Ends(sample.std(-1, ddof=sample.shape[-1] > 1), least**0.5, most**0.5)

    return _interval(ends(values), None if minus is None else ends(minus), confidence)


def correlation(
    first: np.ndarray, second: np.ndarray, confidence: Confidence = FOR_CLAIMS
) -> Estimate:
    """Spearman's. The unseen run ranks last on one measure, and first or last on the other."""
    draws = confidence.draws // 5  # each costs a ranking
    weights, unseen = _weights(
        first.shape[-1], confidence._replace(draws=draws), np.random.default_rng(0), CORNER_WEIGHT
    )
    order = np.lexsort((second, first))
    first, second = (np.take_along_axis(side, order, -1) for side in (first, second))
    ranks = [_centred_ranks(side, weights) for side in (first, second)]  # [..., runs, draws]
    corner = unseen * (1 - unseen) / 4  # what the unseen run adds to each moment

    def moment(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("...rd,...rd,rd->...d", a, b, weights)

    scale = np.sqrt((moment(ranks[0], ranks[0]) + corner) * (moment(ranks[1], ranks[1]) + corner))
    together = moment(*ranks)
    ends = _Ends(_spearman(first, second), (together - corner) / scale, (together + corner) / scale)
    return _interval(ends, None, confidence)


def trend(places: np.ndarray, values: np.ndarray) -> float:
    """Spearman's correlation within one run. Values that never change have no trend, not an
    unknown one: otherwise the very runs that are right everywhere would drop out."""
    return 0.0 if np.ptp(values) == 0 else float(_spearman(places, values))


def rank_test(first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """Mann and Whitney's test: the chance that a run of `first` is the higher, and the two-sided
    p-value. The usual tables do not hold with ties, so the ranks are then permuted."""
    ranks = stats.rankdata(np.concatenate([first, second]))
    ours, theirs = np.split(ranks, [len(first)])
    higher = (ours.mean() - theirs.mean()) / len(ranks) + 0.5
    if len(np.unique(ranks)) == len(ranks):
        return higher, stats.mannwhitneyu(first, second).pvalue
    if min(len(first), len(second)) == 1:  # SciPy permutes only larger samples
        lone = ours if len(first) == 1 else theirs
        return higher, min(1, 2 * min((ranks <= lone).mean(), (ranks >= lone).mean()))
    test = stats.permutation_test(
        (ours, theirs), lambda a, _, axis: a.sum(axis), n_resamples=PERMUTATIONS, rng=0
    )
    return higher, test.pvalue


def bimodality_p(values: np.ndarray) -> float:
    """The p-value of Hartigan's dip test, whose null is a single mode. It needs four runs.

    Accuracies come in steps of one row, and the test would take each tie for a mode. So tied runs
    are spread evenly over the step that they share, or over five points if that is more.
    """
    if len(values) < FEWEST_FOR_DIP:
        return math.nan
    levels, counts = np.unique(np.round(values, 9), return_counts=True)
    step = np.clip(np.diff(levels).min(initial=1), *TIE_WIDTHS)
    within = np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
    return float(diptest(np.repeat(levels, counts) + step * within)[1])


def _weights(
    runs: int, confidence: Confidence, generator: np.random.Generator, unseen: float = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Dirichlet weights of the runs [runs, draws], and of one unseen run [draws]."""
    weights = generator.dirichlet([*np.full(runs, confidence.copies), unseen], confidence.draws).T
    return weights[:-1], weights[-1]


def _interval(first: _Ends, second: _Ends | None, confidence: Confidence) -> Estimate:
    """A difference subtracts one side's upper draws from the other's lower draws (melding)."""
    value, lower, upper = first
    if second is not None:
        value, lower, upper = value - second.value, lower - second.upper, upper - second.lower
    # A little further out than the tail's quantile, to cover the error of drawing at random.
    rank = max(int(stats.binom.ppf(0.01, lower.shape[-1], confidence.tail)) - 1, 0)
    low, high = (np.partition(draws, rank).take(rank, -1) for draws in (lower, -upper))
    return Estimate(value, np.fmin(low.round(12), value), np.fmax(-high.round(12), value))


def _least_share(hits: np.ndarray, count: int, tail: float) -> np.ndarray:
    return np.nan_to_num(stats.beta.ppf(tail, hits, count - hits + 1))


def _least_gap(hits: list[np.ndarray], counts: list[int], tail: float) -> np.ndarray:
    """The least difference of true shares under which a result this high is not rare (Buehler).

    Results are ranked by Newcombe's formula, applied to each side's exact bound.
    """
    possible = [np.arange(count + 1) for count in counts]
    shares = [each / count for each, count in zip(possible, counts, strict=True)]
    down = shares[0] - _least_share(possible[0], counts[0], tail)
    up = 1 - shares[1] - _least_share(possible[1][::-1], counts[1], tail)
    ranking = (np.subtract.outer(*shares) - np.hypot.outer(down, up)).round(12)
    first, second = (
        stats.binom.pmf(each, count, SHARE_GRID[:, None])  # [true shares, hits]
        for each, count in zip(possible, counts, strict=True)
    )
    gaps = np.subtract.outer(SHARE_GRID, SHARE_GRID)
    seen, which = np.unique(ranking[*hits], return_inverse=True)
    least = np.array([gaps[first @ (ranking >= rank) @ second.T > tail].min() for rank in seen])
    return np.maximum(least[which] - SHARE_GRID[1], -1)


def _centred_ranks(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[..., runs, draws]: half of the weight under each run, less half of that over it."""
    if values.shape[-1] <= MOST_FOR_SQUARES:
        return np.sign(values[..., :, None] - values[..., None, :]) @ weights / 2
    _, level = np.unique(values, return_inverse=True)  # only real studies are this large
    totals = np.zeros((level.max() + 1, weights.shape[1]))
    np.add.at(totals, level, weights)
    return (totals.cumsum(0) - (totals + weights.sum(0)) / 2)[level]


def _spearman(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """NaN where a side never changes."""
    a, b = (stats.rankdata(side, axis=-1) - (side.shape[-1] + 1) / 2 for side in (first, second))
    with np.errstate(invalid="ignore"):
        return (a * b).sum(-1) / np.sqrt((a * a).sum(-1) * (b * b).sum(-1))
