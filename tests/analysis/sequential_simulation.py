"""Simulates `horseshoe settle` on the populations of simulation.py.

`python tests/analysis/sequential_simulation.py` prints the table in docs/rounds.md.
"""

import runpy
from bisect import bisect_left
from pathlib import Path

import numpy as np

from horseshoe.analysis.statistics import estimates
from horseshoe.plan.designs import new_design

cases = runpy.run_path(str(Path(__file__).with_name("simulation.py")))["cases"]
KINDS = [(name, d) for name in ("mean", "median", "share", "spread") for d in (False, True)]
KINDS.append(("correlation", False))
DESIGN = new_design(list(range(8)), 32)
DRAWS = 2000
CLEAR = 0.9  # an effect is clear if the sequential design finds it at least this often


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


def saving(statistic, case, sides, looks):
    """The share of runs saved against the smallest fixed plan that is as powerful, on a claim that
    is true by 0.3 (0.6 for a correlation). It is None unless that effect is clear."""
    margin = 0.6 if statistic == "correlation" else 0.3
    sign = 1 if case.truth - case.limits[0] >= case.limits[1] - case.truth else -1
    threshold = case.truth - sign * margin

    def supports(estimate):
        return estimate.low > threshold if sign > 0 else estimate.high < threshold

    found = np.array(list(map(supports, looks)))
    power, counts = found.any(0).mean(), range(3, DESIGN.looks[-1] + 1)
    if power < CLEAR or not case.limits[0] < threshold < case.limits[1]:
        return None
    used = np.where(found.any(0), np.take(DESIGN.looks, found.argmax(0)), DESIGN.looks[-1]).mean()
    enough = bisect_left(
        counts, True, key=lambda n: supports(interval(statistic, sides, n, 0.05)).mean() >= power
    )
    return used, counts[min(enough, len(counts) - 1)]


def main(trials=500):
    print("| Statistic | Worst false support | Clear cases | Seeds | Fixed plan | Saved |")
    print("| --- " * 6 + "|")
    for statistic, difference in KINDS:
        rates, seeds = [], []
        for case in cases(statistic, difference):
            sides, looks = simulate(statistic, case, trials)
            rates.append(false_support(case, looks))
            seeds += filter(None, [saving(statistic, case, sides, looks)])
        used, fixed = np.mean(seeds, 0)
        cells = [statistic + ", difference" * difference, f"{max(rates):.1%}", len(seeds)]
        cells += [f"{used:.1f}", f"{fixed:.1f}", f"{1 - used / fixed:.0%}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
