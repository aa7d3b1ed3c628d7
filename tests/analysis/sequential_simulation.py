"""Simulates `horseshoe settle` on the populations of simulation.py.

`python tests/analysis/sequential_simulation.py` prints the table in docs/rounds.md.
"""

import runpy
from bisect import bisect_left
from functools import cache
from pathlib import Path

import numpy as np

from horseshoe.analysis.statistics import estimates
from horseshoe.plan.designs import new_design

cases = runpy.run_path(str(Path(__file__).with_name("simulation.py")))["cases"]
KINDS = [(name, d) for name in ("mean", "median", "share", "spread") for d in (False, True)]
KINDS.append(("correlation", False))
DESIGN = new_design(list(range(8)), 32)
DRAWS = 2000
POWER = 0.8


def interval(statistic, sides, seeds, tail):
    confidence = estimates.Confidence(
        tail, draws=5 * DRAWS if statistic == "correlation" else DRAWS
    )
    return getattr(estimates, statistic)(
        *(side[:, :seeds] for side in sides), confidence=confidence
    )


def simulate(statistic, case, trials, seed=0):
    """Returns each trial's runs, and its interval at each look."""
    sides, _ = case._replace(flags=False).draw(
        DESIGN.looks[-1], trials, np.random.default_rng(seed)
    )
    looks = zip(DESIGN.looks, DESIGN.tails, strict=True)
    return sides, [interval(statistic, sides, *look) for look in looks]


def false_support(case, looks):
    """The rate at which some look excludes the truth, at the worse of the two ends."""
    above = np.any([look.low > case.truth + 1e-9 for look in looks], 0)
    below = np.any([look.high < case.truth - 1e-9 for look in looks], 0)
    return max(above.mean(), below.mean())


def seeds_needed(statistic, case, sides, looks):
    """Returns the mean seeds that the looks take on a clear effect, and those of two fixed plans.

    The first has the same power, 80%, on the smallest effect that the looks find that often. The
    clear effect is twice as large. The second is told the clear effect, and is as powerful on that.
    The result is None if no claim can be true by so much.
    """
    sign = 1 if case.truth - case.limits[0] >= case.limits[1] - case.truth else -1

    def shortfall(estimate):
        """By how much a claim must be true for this interval to support it."""
        return np.nan_to_num(
            case.truth - estimate.low if sign > 0 else estimate.high - case.truth, nan=2
        )

    @cache
    def fixed(seeds):
        return shortfall(interval(statistic, sides, seeds, 0.05))

    def plan(effect, power):
        counts = range(3, DESIGN.looks[-1])
        return 3 + bisect_left(counts, True, key=lambda n: (fixed(n) < effect).mean() >= power)

    shortfalls = np.array(list(map(shortfall, looks)))
    smallest = np.quantile(shortfalls.min(0), POWER) + 1e-9
    if smallest < 0.01 or not case.limits[0] < case.truth - 2 * sign * smallest < case.limits[1]:
        return None
    found = shortfalls < 2 * smallest
    used = np.where(found.any(0), np.take(DESIGN.looks, found.argmax(0)), DESIGN.looks[-1]).mean()
    return used, plan(smallest, POWER), plan(2 * smallest, found.any(0).mean())


def main(trials=500):
    print(
        "| Statistic | Worst false support | Seeds | Fixed plan | Saved | Informed plan | Saved |"
    )
    print("| --- " * 7 + "|")
    for statistic, difference in KINDS:
        rates, seeds = [], []
        for case in cases(statistic, difference):
            sides, looks = simulate(statistic, case, trials)
            rates.append(false_support(case, looks))
            seeds += filter(None, [seeds_needed(statistic, case, sides, looks)])
        used, *plans = np.mean(seeds, 0)
        cells = [statistic + ", difference" * difference, f"{max(rates):.1%}", f"{used:.1f}"]
        cells += [text for plan in plans for text in (f"{plan:.1f}", f"{1 - used / plan:.0%}")]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
