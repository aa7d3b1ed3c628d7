import numpy as np
import pytest
from scipy import stats

import horseshoe
from horseshoe.analysis import statistics
from horseshoe.analysis.conditions import compare_conditions, summarise_conditions
from horseshoe.analysis.distance import least_distance
from horseshoe.analysis.measures import mark_stable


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


def test_intervals_against_references():
    generator = np.random.default_rng(0)
    first, second = generator.normal(1, 1, 12), generator.normal(0, 3, 7)
    welch = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert statistics.mean(first, second)[1:] == pytest.approx(tuple(welch))
    assert statistics.mean(first)[1:] == pytest.approx(
        tuple(stats.ttest_1samp(first, 0).confidence_interval())
    )
    # Newcombe's own example: 56 of 70 against 48 of 80.
    shares = statistics.share(np.arange(70) < 56, np.arange(80) < 48)
    assert shares == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)
    assert statistics.correlation(first[:7], second).value == pytest.approx(
        stats.spearmanr(first[:7], second)[0]
    )
    many = generator.normal(size=301)
    reference = stats.bootstrap([many], np.median, method="percentile", rng=1).confidence_interval
    assert statistics.median(many)[1:] == pytest.approx(tuple(reference), abs=0.02)


def test_too_few_runs_give_a_value_and_no_interval():
    for estimate in (statistics.median(np.arange(4.0)), statistics.mean(np.array([1.0, 2]))):
        assert estimate.value == 1.5 and np.isnan(estimate.low)


def test_conditions_show_two_modes_that_a_mean_would_hide(runs_of):
    generator = np.random.default_rng(0)
    split = [
        [end, end] for end in [*generator.uniform(0, 0.04, 15), *generator.uniform(0.96, 1, 15)]
    ]
    middling = [[0, end] for end in generator.normal(0.5, 0.1, 30)]
    runs = runs_of({"split": split, "middling": middling})
    table = summarise_conditions(runs).set_index("condition")
    assert list(table.loc["split", ["hierarchical", "linear", "uncommitted"]]) == [0.5, 0.5, 0]
    assert table.hierarchical_low["split"] == pytest.approx(0.3315, abs=1e-4)
    assert table.bimodality_p["split"] < 0.001 < 0.1 < table.bimodality_p["middling"]
    assert table.stable_bimodality_p["split"] < 0.001 and np.isnan(
        table.stable_bimodality_p["middling"]
    )
    tests = compare_conditions(runs).set_index("measure")
    assert tests.p["final_accuracy"] > 0.9 and tests.p["total_variation"] < 1e-9
    assert tests.first_higher["total_variation"] == 0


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
