"""The estimates, intervals and tests, against SciPy, exact values and simulation."""

from itertools import product

import numpy as np
import pytest
import simulation
from scipy import stats

import horseshoe
from horseshoe.analysis.measures.distance import least_distance
from horseshoe.analysis.measures.stability import mark_stable
from horseshoe.analysis.statistics import estimates as statistics
from horseshoe.analysis.statistics.conditions import compare_conditions, summarise_conditions


def test_total_variation_divides_by_the_number_of_evaluations():
    assert horseshoe.total_variation([0, 1, 0.5, 0.5]) == 1.5 / 4
    assert horseshoe.total_variation([0.3]) == 0


@pytest.mark.parametrize(
    ("curve", "outcome", "step"),
    [
        ([0.5, 0.99, 0.9, 0.96, 1], "hierarchical", 30),
        ([1, 0.5, 0.04, 0, 0.01], "linear", 20),
        ([0, 0, 0, 0, 0], "linear", 0),
        ([0, 0, 0, 0, 1], "hierarchical", 40),
        ([1, 1, 1, 1, 0.95], "uncommitted", None),
        ([0, 0, 0, 0, 0.05], "uncommitted", None),
    ],
)
def test_commitment(curve, outcome, step):
    assert horseshoe.outcome(curve[-1]) == outcome
    assert horseshoe.commit_step([0, 10, 20, 30, 40], curve) == step


def test_stable_runs_are_the_lowest_third_unless_a_threshold_is_set(runs_of):
    runs = runs_of({"a": [[0, n / 10] for n in range(6)]})
    assert list(runs.stable) == [True] * 2 + [False] * 4
    assert mark_stable(runs, 0.2).stable.sum() == 5


@pytest.mark.parametrize("count", [5, 8, 16, 301])
def test_intervals_of_medians_and_shares_match_scipy(count):
    values = np.random.default_rng(0).random(count)
    median = stats.quantile_test(values).confidence_interval(0.9)
    assert statistics.median(values)[1:] == pytest.approx(tuple(median))
    share = stats.binomtest(int((values > 0.3).sum()), count).proportion_ci(0.9)
    assert statistics.share(values > 0.3)[1:] == pytest.approx(tuple(share))
    # On zeros and ones, Gaffke's bounds are Clopper and Pearson's.
    assert statistics.mean(1.0 * (values > 0.3))[1:] == pytest.approx(tuple(share), abs=0.015)


def test_many_runs_give_the_usual_intervals():
    generator = np.random.default_rng(0)
    first, second = generator.beta(4, 4, (2, 600))
    welch = stats.ttest_ind(first, second, equal_var=False).confidence_interval(0.9)
    assert statistics.mean(first, second)[1:] == pytest.approx(tuple(welch), abs=0.004)
    found = statistics.correlation(first, first + second)
    assert found.value == pytest.approx(stats.spearmanr(first, first + second).statistic)
    assert found.value - 0.05 < found.low < found.value < found.high < found.value + 0.05


def test_the_quadratic_and_the_sorting_method_give_the_same_correlation(monkeypatch):
    first, second = np.random.default_rng(0).integers(5, size=(2, 30)).astype(float)
    by_pairs = statistics.correlation(first, second)
    monkeypatch.setattr(statistics, "MOST_FOR_QUADRATIC", 0)
    assert statistics.correlation(first, second) == pytest.approx(by_pairs)


def test_equal_values_leave_room_for_a_run_not_yet_seen():
    ones, zeros = np.ones(3), np.zeros(3)
    assert statistics.median(ones) == (1, 0, 1)
    value, low, high = statistics.mean(ones, zeros)
    assert (value, high) == pytest.approx((1, 1)) and low == pytest.approx(0, abs=0.03)
    assert statistics.spread(ones)[1:] == (0, 0.5)
    assert statistics.mean(101 * ones, bounds=(0, np.inf)).high == np.inf


@pytest.mark.parametrize(("statistic", "difference"), simulation.CANDIDATES)
def test_a_false_claim_is_supported_in_at_most_one_trial_in_twenty(statistic, difference):
    generator, trials = np.random.default_rng(0), 300
    # Shares are summed exactly. The others may exceed 5% by their sampling error.
    allowed = 0.05 if statistic == "share" else stats.binom.ppf(0.999, trials, 0.05) / trials
    method = simulation.ours(statistic, draws=2000)
    cases = simulation.cases(statistic, difference)[:: 4 if difference else 1]
    for seeds in simulation.SEEDS:
        wrong, decided = np.transpose(
            [simulation.errors(method, c, seeds, trials, generator) for c in cases]
        )
        assert wrong.max() <= allowed and wrong.mean() < 0.04
    assert decided.mean() > 0.1  # the widest interval would pass the test above


@pytest.mark.parametrize("seeds", simulation.SEEDS)
def test_four_seeds_in_five_at_one_never_support_a_mean_above_95(seeds):
    studies = 1.0 * (np.arange(seeds) < np.arange(seeds + 1)[:, None])  # all that can happen
    assert (statistics.mean(studies).low < 0.95).all()


@pytest.mark.parametrize("seeds", [8, 16, 50])
def test_the_dip_test_does_not_mistake_ties_for_modes(seeds):
    def found(studies):
        return np.mean([statistics.bimodality_p(values) < 0.05 for values in studies])

    generator, shape = np.random.default_rng(0), (300, seeds)
    for rows, accuracy in [(500, 0.999), (500, 0.99), (20, 0.95), (50, 0.5)]:
        assert found(generator.binomial(rows, accuracy, shape) / rows) <= 0.05
    assert found(generator.normal(0.9, 0.1, shape).clip(max=1)) <= 0.05
    assert found(generator.binomial(1, 0.5, shape)) > 0.6


def test_conditions_show_two_modes_that_a_mean_would_hide(runs_of):
    generator = np.random.default_rng(0)
    split = [
        [end, end] for end in [*generator.uniform(0, 0.04, 15), *generator.uniform(0.96, 1, 15)]
    ]
    middling = [[0, end] for end in generator.normal(0.5, 0.1, 30)]
    runs = runs_of({"split": split, "middling": middling})
    table = summarise_conditions(runs, "first-word").set_index("condition")
    assert list(table.loc["split", ["hierarchical", "linear", "uncommitted"]]) == [0.5, 0.5, 0]
    assert table.hierarchical_low["split"] == pytest.approx(0.3130, abs=1e-4)
    assert table.bimodality_p["split"] < 0.001 < 0.1 < table.bimodality_p["middling"]
    assert table.stable_bimodality_p["split"] < 0.001 and np.isnan(
        table.stable_bimodality_p["middling"]
    )
    tests = compare_conditions(runs, "first-word").set_index("measure")
    assert tests.p["final_accuracy"] > 0.9 and tests.p["total_variation"] < 2e-4
    assert tests.first_higher["total_variation"] == 0


def test_the_rank_test_is_exact_with_ties():
    ones, halves = np.ones(8), np.repeat([1.0, 0.0], 4)
    # The four zeros fall on one side in 2 x C(12, 8) of the C(16, 8) ways to part the runs.
    assert statistics.rank_test(ones, halves) == pytest.approx((0.75, 2 * 495 / 12870))
    assert statistics.rank_test(ones, ones) == (0.5, 1)
    assert statistics.rank_test(np.zeros(1), np.ones(9)) == pytest.approx((0, 0.2))
    # Beyond eight a side the permutations are sampled. Three zeros fall together by this chance.
    exact = 2 * (30 * 29 * 28) / (60 * 59 * 58)
    _, sampled = statistics.rank_test(np.ones(30), np.repeat([1.0, 0.0], [27, 3]))
    assert sampled == pytest.approx(exact, abs=0.015)


def test_tree_distance():
    plain, longer = "(S (NP Det N) V)", "(S (NP Det N (PP P N)) V)"
    assert horseshoe.tree_distance(plain, plain) == 0
    assert horseshoe.tree_distance(plain, "(S (NP Det Nouns) V)") == 1
    assert horseshoe.tree_distance(plain, "(S Det N V)") == 1
    assert horseshoe.tree_distance(longer, plain) == 3
    assert least_distance(plain, [longer, "(S Det N V)"]) == 1


def test_a_run_that_is_right_everywhere_has_no_trend():
    assert statistics.trend(np.arange(5), np.ones(5)) == 0
    assert statistics.trend(np.arange(5), -(np.arange(5) ** 2)) == pytest.approx(-1)


@pytest.mark.parametrize("level", [0.0032, 0.0064, 0.01, 0.0125, 0.025, 0.05])
def test_the_binomial_quantile_matches_scipy(level):
    for trials, chance in product([1, 2, 5, 6, 16, 301, 2000, 10_000], [0.0064, 0.025, 0.05, 0.5]):
        expected = stats.binom.ppf(level, trials, chance)
        assert statistics._binomial_quantile(level, trials, chance) == expected
