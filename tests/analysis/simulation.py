"""Simulates studies whose true values are known, to compare methods of computing intervals.

`python tests/analysis/simulation.py` prints the comparison in docs/statistics.md.
"""

import sys
import warnings
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from horseshoe.analysis.statistics import estimates as statistics

SEEDS = (3, 8, 16)
TAIL = 0.05
# Real OOD results of the study `composition` at 15,000 steps. They are a fixed copy, so that new
# results of that study do not change the comparison.
REAL_RUNS = Path(__file__).with_name("real_runs.csv")


class Case(NamedTuple):
    """One population of runs, or two that are subtracted or paired, and the true statistic."""

    populations: tuple[np.ndarray, ...]
    truth: float
    limits: tuple[float, float] = (-1, 1)  # of the statistic
    paired: bool = False
    flags: bool = False

    def draw(self, seeds, trials, generator):
        """Returns each side's runs [trials, seeds], and the probability of each trial.

        For shares, every possible result is listed and nothing is drawn.
        """
        if self.flags:
            hits = np.indices([seeds + 1] * len(self.populations)).reshape(
                len(self.populations), -1
            )
            chances = stats.binom.pmf(hits, seeds, [[pool.mean()] for pool in self.populations])
            return list(1.0 * (np.arange(seeds) < hits[..., None])), chances.prod(0)
        rows = [generator.integers(len(p), size=(trials, seeds)) for p in self.populations]
        rows = rows[:1] * 2 if self.paired else rows
        return list(map(np.take, self.populations, rows)), np.full(trials, 1 / trials)


def pile(counts):
    """Returns a population in which each value occurs the given number of times."""
    return np.repeat(list(counts), list(counts.values())).astype(float)


@cache
def real_runs():
    return pd.read_csv(REAL_RUNS)


@cache
def outcomes():
    """Returns the populations by name. Their sizes are odd, so that each has a single median."""
    levels = (np.arange(501) + 0.5) / 501
    real = {
        f"{measure} at {mix}%": real_runs()
        .query(f"condition == 'right-branching-{mix}'")[measure]
        .to_numpy()[:15]
        for measure in ("final_accuracy", "total_variation")
        for mix in (0, 99)
    }
    return real | {
        "80% at 1": pile({0: 20, 1: 81}),
        "95% at 1": pile({0: 5, 1: 96}),
        "half at 1": pile({0: 50, 1: 51}),
        "three piles": pile({0: 30, 0.67: 31, 1: 40}),
        "U-shaped": stats.beta.ppf(levels, 0.2, 0.3),
        "tied near 1": stats.binom.ppf(levels, 500, 0.999) / 500,
        "tight, with failures": np.r_[stats.norm.ppf(levels, 0.9, 0.01), np.full(50, 0.5)],
        "bell": stats.norm.ppf(levels, 0.6, 0.08),
    }


def cases(statistic, difference=False):
    if statistic == "correlation":
        return _paired_cases()
    summary = {"mean": np.mean, "share": np.mean, "median": np.median, "spread": np.std}[statistic]
    pools = list(outcomes().values())
    if flags := statistic == "share":
        pools = [pile({0: 100 - k, 1: k}) for k in (2, 10, 17, 30, 43, 50, 60, 75, 88, 95)]
    most = 0.5 if statistic == "spread" else 1
    if not difference:
        return [Case((pool,), summary(pool), (0, most), flags=flags) for pool in pools]
    pairs = [(pool, pools[n - back]) for n, pool in enumerate(pools) for back in (0, 1, 5)]
    return [Case((a, b), summary(a) - summary(b), (-most, most), flags=flags) for a, b in pairs]


def _paired_cases():
    generator, real = np.random.default_rng(0), real_runs()
    x, noise = generator.normal(size=(2, 2000))
    ends = generator.beta(0.3, 0.3, 2000)
    pairs = [
        (real.total_variation, real.distance_from_half),
        (real.total_variation, real.final_accuracy),
        (x, noise),
        (x, x + noise),
        (x, x + noise / 4),
        (x, x * noise),
        (ends, ends * (1 - ends) + noise / 50),
        (x > 1.2, noise > 1.2),
        (x > 0, x + noise / 3 > 0),
        (x > 1, x + noise),
        (x.clip(0, 1), (noise - x).clip(0, 1)),
        (x, np.where(noise > 1.5, -x, x)),
    ]
    pairs = [tuple(np.asarray(side, float) for side in pair) for pair in pairs]
    return [Case(pair, stats.spearmanr(*pair).statistic, paired=True) for pair in pairs]


def ours(statistic, **changes):
    confidence = statistics.FOR_CLAIMS._replace(**changes)
    return lambda *sides: getattr(statistics, statistic)(*sides, confidence=confidence)[1:]


def errors(method, case, seeds, trials, generator):
    """Returns how often a method is wrong, and how often it settles a claim that is true.

    The first is the rate at which the worse end of the interval excludes the truth, which bounds
    how often any false claim is supported. The second is for claims that are true by a margin of
    0.2, or 0.4 for a correlation.
    """
    sides, chances = case.draw(seeds, trials, generator)
    low, high = method(*sides)
    wrong = max(chances @ (low > case.truth + 1e-9), chances @ (high < case.truth - 1e-9))
    margin = 0.4 if case.paired else 0.2
    above, below = case.truth - margin, case.truth + margin
    settled = {above: low > above, below: high < below}
    least, most = case.limits
    return wrong, np.mean([chances @ each for at, each in settled.items() if least < at < most])


def student(first, second=None, tail=TAIL):
    if second is None:
        interval = stats.ttest_1samp(first, 0, axis=-1).confidence_interval(1 - 2 * tail)
    else:
        test = stats.ttest_ind(first, second, axis=-1, equal_var=False)
        interval = test.confidence_interval(1 - 2 * tail)
    return interval.low, interval.high


def bootstrap(summary, *sides, paired=False):
    def gap(first, second=None, axis=-1):
        return summary(first, axis=axis) - (0 if second is None else summary(second, axis=axis))

    options = {"n_resamples": 300, "method": "percentile", "rng": 0, "axis": -1}
    return stats.bootstrap(
        sides, summary if paired else gap, paired=paired, **options
    ).confidence_interval


def apart(method):
    """A difference from two intervals, each at half of the error."""

    def difference(first, second):
        (a, b), (c, d) = method(first, TAIL / 2), method(second, TAIL / 2)
        return a - d, b - c

    return difference


def hoeffding(values, tail=TAIL):
    reach = np.sqrt(np.log(1 / tail) / (2 * values.shape[-1]))
    return (values.mean(-1) - reach).clip(0), (values.mean(-1) + reach).clip(max=1)


def betting(values, tail=TAIL):
    """The least mean against which a mixture of constant bets has not grown 1 / tail times."""
    means, stakes = np.linspace(0.01, 1, 100)[:, None], np.array([0.3, 0.6, 0.9, 1])

    def least(sample):
        wealth = (1 + stakes * (sample[..., None, None] / means - 1)).prod(1).mean(-1)
        return (wealth >= 1 / tail).sum(-1) / len(means)

    return least(values), 1 - least(1 - values)


def permutation(first, second):
    """The shifts that a permutation test of the means does not reject."""
    count = first.shape[-1]
    order = np.random.default_rng(0).permuted(np.tile(np.arange(2 * count), (999, 1)), axis=1)
    swapped = order < count
    moved = swapped[:, count:].sum(1)
    with np.errstate(all="ignore"):
        shifts = (first @ ~swapped[:, :count].T - second @ swapped[:, count:].T) / moved
    low = np.quantile(np.where(moved, shifts, -1), TAIL / 2, -1)
    return low, np.quantile(np.where(moved, shifts, 1), 1 - TAIL / 2, -1)


def melded_medians(first, second):
    count = first.shape[-1]
    a, b = (
        np.pad(np.sort(side), [(0, 0), (1, 1)], constant_values=(0, 1)) for side in (first, second)
    )
    j, k = np.random.default_rng(0).binomial(count, 0.5, (2, 2000))
    return np.quantile(a[:, j] - b[:, k + 1], TAIL, -1), np.quantile(
        a[:, j + 1] - b[:, k], 1 - TAIL, -1
    )


def wilson(first, second=None, tail=TAIL):
    def interval(flags):
        count = flags.shape[-1]
        tests = (stats.binomtest(hits, count) for hits in range(count + 1))
        ends = np.array([test.proportion_ci(1 - 2 * tail, "wilson") for test in tests])
        return flags.mean(-1), *ends[flags.sum(-1).astype(int)].T

    a, a_low, a_high = interval(first)
    if second is None:
        return a_low, a_high
    b, b_low, b_high = interval(second)
    return a - b - np.hypot(a - a_low, b_high - b), a - b + np.hypot(a_high - a, b - b_low)


def chi_square(values):
    freedom = values.shape[-1] - 1
    squares = freedom * values.var(-1, ddof=1)
    return [np.sqrt(squares / stats.chi2.ppf(level, freedom)) for level in (0.975, 0.025)]


def maurer_pontil(values, tail=TAIL):
    reach, found = np.sqrt(2 * np.log(1 / tail) / (values.shape[-1] - 1)), values.std(-1, ddof=1)
    return (found - reach).clip(0), (found + reach).clip(max=0.5)


def bonett_wright(first, second):
    rho = statistics.spearman(first, second).clip(-0.999999, 0.999999)
    reach = 1.96 * np.sqrt((1 + rho**2 / 2) / max(first.shape[-1] - 3, 1e-9))
    return np.tanh(np.arctanh(rho) - reach), np.tanh(np.arctanh(rho) + reach)


def at(statistic):
    return lambda values, tail: ours(statistic, tail=tail)(values)


# By statistic and whether it is a difference. The first method of each is Horseshoe's. The
# approximate methods run at two-sided 95%, which is more cautious than the others' level.
CANDIDATES = {
    ("mean", False): {
        "Gaffke": ours("mean"),
        "Betting": betting,
        "Hoeffding": hoeffding,
        "Student": partial(student, tail=TAIL / 2),
        "Bootstrap": partial(bootstrap, np.mean),
    },
    ("mean", True): {
        "Melded Gaffke": ours("mean"),
        "Two Gaffke intervals": apart(at("mean")),
        "Welch": partial(student, tail=TAIL / 2),
        "Permutation": permutation,
    },
    ("median", False): {
        "Order statistics": ours("median"),
        "Bootstrap": partial(bootstrap, np.median),
    },
    ("median", True): {
        "Two order-statistic intervals": ours("median"),
        "Melded order statistics": melded_medians,
        "Bootstrap": partial(bootstrap, np.median),
    },
    ("share", False): {
        "Clopper-Pearson": ours("share"),
        "Wilson": partial(wilson, tail=TAIL / 2),
    },
    ("share", True): {
        "Exact unconditional": ours("share"),
        "Melded": ours("mean"),
        "Newcombe": partial(wilson, tail=TAIL / 2),
    },
    ("spread", False): {
        "Dirichlet weights": ours("spread"),
        "Maurer-Pontil": maurer_pontil,
        "Chi-square": chi_square,
        "Bootstrap": partial(bootstrap, partial(np.std, ddof=1)),
    },
    ("spread", True): {
        "Melded Dirichlet weights": ours("spread"),
        "Two intervals": apart(at("spread")),
        "Bootstrap": partial(bootstrap, partial(np.std, ddof=1)),
    },
    ("correlation", False): {
        "Dirichlet weights": ours("correlation"),
        "Bonett-Wright": bonett_wright,
    },
}


def compare(trials, seed):
    print("| Statistic | Method | Worst false support | Decided, at 3 | at 8 | at 16 seeds |")
    print("| --- " * 6 + "|")
    for (statistic, difference), methods in CANDIDATES.items():
        for name, method in methods.items():
            generator = np.random.default_rng(seed)
            found = np.array(  # [seeds, cases, 2]
                [
                    [
                        errors(method, case, seeds, trials, generator)
                        for case in cases(statistic, difference)
                    ]
                    for seeds in SEEDS
                ]
            )
            wrong, decided = found[..., 0].max(), found[..., 1].mean(1)
            cells = [statistic + (", difference" if difference else ""), name, f"{wrong:.1%}"]
            print("|", " | ".join([*cells, *(f"{each:.0%}" for each in decided)]), "|", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the usual methods warn of equal values
    compare(*map(int, sys.argv[1:] or (1000, 0)))
