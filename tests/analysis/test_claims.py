"""Verdicts on constructed curves."""

import numpy as np
import pytest

from horseshoe.analysis.claims import judge_claims
from horseshoe.analysis.settings import Claim
from horseshoe.errors import HorseshoeError
from horseshoe.plan.conditions import define
from horseshoe.plan.config import Config


def curves(end, swing, count=20):
    """Runs that swing about their final accuracy, and then settle on it."""
    generator = np.random.default_rng(int(100 * (end + swing)))
    ends = np.clip(end + generator.normal(0, 0.01, count), 0, 1)
    return [[*np.clip(e + swing * generator.normal(size=30), 0, 1), e] for e in ends]


def verdicts(study, runs):
    return list(judge_claims(define(Config(), study, "").claims, runs, "ood").verdict)


def mixes(*outcomes):
    shares = [0, 1, 10, 50, 99, 100]
    return {f"right-branching-{s}": curves(*o) for s, o in zip(shares, outcomes, strict=True)}


AS_PUBLISHED = mixes((1, 0.01), (0.7, 0.3), (0.5, 0.3), (0.4, 0.3), (0, 0.01), (0.25, 0.1))


def test_the_papers_pattern_supports_every_claim(runs_of):
    assert set(verdicts("composition", runs_of(AS_PUBLISHED))) == {"supported"}


def test_the_opposite_pattern_contradicts_every_claim(runs_of):
    opposite = mixes((0, 0.4), (0.5, 0.01), (0.5, 0.01), (0.5, 0.01), (1, 0.4), (1, 0.4))
    assert set(verdicts("composition", runs_of(opposite))) == {"contradicted"}


def test_few_seeds_or_unlearned_runs_settle_nothing(runs_of):
    few = {
        name: group[:1] for name, group in AS_PUBLISHED.items() if name[-2:] in ("-0", "10", "99")
    }
    assert set(verdicts("composition", runs_of(few))) == {"inconclusive"}
    assert set(verdicts("composition", runs_of(AS_PUBLISHED, learned=False))) == {"inconclusive"}


@pytest.mark.parametrize(
    ("swings", "expected"),
    [((0.01, 0.3, 0.01), ["supported"] * 2), ((0.01, 0.1, 0.3), ["supported", "contradicted"])],
)
def test_an_inverted_u_needs_both_of_its_sides(runs_of, swings, expected):
    groups = zip([1, 10, "all"], swings, strict=True)
    runs = runs_of({f"right-branching-0_diversity-{k}": curves(0.5, swing) for k, swing in groups})
    assert verdicts("diversity", runs)[:2] == expected


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (curves(0.62, 0), "supported"),
        (curves(0.9, 0), "contradicted"),
        ([[0], [1]] * 3, "inconclusive"),
    ],
)
def test_no_difference_must_be_shown_and_not_merely_missed(runs_of, other, expected):
    claim = Claim(claim="same", statistic="mean", of=["a"], minus=["b"], above=-0.1, below=0.1)
    table = judge_claims([claim], runs_of({"a": curves(0.6, 0), "b": other}), "ood")
    assert list(table.verdict) == [expected]
    assert (
        table.test[0]
        == "mean of final_accuracy on ood in a minus that in b is above -0.1 and below 0.1"
    )


def test_each_tests_every_condition_and_a_misspelt_measure_is_named(runs_of):
    runs = runs_of({"a": curves(0.9, 0), "b": curves(0.1, 0)})
    table = judge_claims([Claim(claim="high", each=True, above=0.5)], runs, "ood")
    assert list(table.verdict) == ["supported", "contradicted"]
    with pytest.raises(HorseshoeError, match="Did you mean 'total_variation'"):
        judge_claims([Claim(claim="x", measure="total_varation", above=0)], runs, "ood")


def test_a_claim_about_all_runs_is_not_settled_by_the_median(runs_of):
    mixed = curves(0.2, 0, 35) + curves(1, 0, 15)
    runs = runs_of({"center-embedded": curves(1, 0), "questions-only": mixed})
    table = judge_claims(define(Config(), "ablation", "").claims, runs, "ood")
    assert list(table.verdict[1:3]) == ["contradicted", "supported"]
    assert table.note[1] == "no runs of right-branching"


def test_runs_without_a_value_are_counted_and_withhold_the_verdict(runs_of):
    runs = runs_of({"a": curves(1, 0, 10) + curves(0.5, 0, 10)})
    table = judge_claims([Claim(claim="early", measure="commit_step", below=5)], runs, "ood")
    assert (table.verdict[0], table.note[0]) == ("inconclusive", "10 have no value")


@pytest.mark.parametrize(
    ("claim", "message"), [({"statistic": "share"}, "Add `over"), ({"measure": "outcome"}, "text")]
)
def test_a_measure_of_the_wrong_type_is_refused(runs_of, claim, message):
    with pytest.raises(HorseshoeError, match=message):
        judge_claims([Claim(claim="x", above=0, **claim)], runs_of({"a": curves(1, 0)}), "ood")
