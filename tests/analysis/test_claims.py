"""Verdicts on constructed curves."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import horseshoe
from horseshoe.analysis.measures.outcomes import measure_end
from horseshoe.analysis.measures.stability import mark_stable
from horseshoe.analysis.settings import Claim, Condition, Study
from horseshoe.analysis.statistics import estimates as statistics
from horseshoe.analysis.statistics.claims import judge_claims
from horseshoe.errors import HorseshoeError
from horseshoe.settings import read_yaml, validate

STUDIES = Path(horseshoe.__file__).parent / "plan" / "studies"


def claims_of(study):
    return [Claim(**each) for each in read_yaml(STUDIES / f"{study}.yaml").get("claims", [])]


def curves(end, swing, count=20):
    """Runs that swing about their final accuracy, and then settle on it."""
    generator = np.random.default_rng(int(100 * (end + swing)))
    ends = np.clip(end + generator.normal(0, 0.01, count), 0, 1)
    return [[*np.clip(e + swing * generator.normal(size=30), 0, 1), e] for e in ends]


def verdicts(study, runs):
    return list(judge_claims(claims_of(study), runs, "ood").verdict)


def mixes(*outcomes):
    shares = [0, 10, 50, 95, 99]
    return {f"right-branching-{s}": curves(*o) for s, o in zip(shares, outcomes, strict=True)}


AS_PUBLISHED = mixes((1, 0.01), (0.7, 0.3), (0.5, 0.3), (0.4, 0.3), (0, 0.01))


def test_the_papers_pattern_supports_every_claim(runs_of):
    assert set(verdicts("composition", runs_of(AS_PUBLISHED))) == {"supported"}


def test_the_papers_own_runs_support_the_claims_that_are_credited_to_it(published):
    rows = pd.read_csv(published / "qin2024" / "figure5_runs.csv")
    runs = pd.DataFrame(map(measure_end, rows.final_accuracy)).assign(
        condition="right-branching-" + rows.right_branching.astype(str),
        seed=rows.index,
        eval_set="ood",
        learned=True,
        total_variation=rows.summed_variation / 125,  # intervals from step 50,000 on
    )
    judged = judge_claims(claims_of("composition"), mark_stable(runs, None), "ood")
    assert judged.value[1] == pytest.approx(-0.79, abs=0.005)
    # 76 of 83 do not show that over 90% commit.
    assert list(judged.verdict) == [*["supported"] * 3, "inconclusive", *["supported"] * 3]


def test_the_opposite_pattern_contradicts_every_claim(runs_of):
    opposite = mixes((0, 0.4), (0.5, 0.01), (0.5, 0.01), (0.5, 0.01), (1, 0.4))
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
        (curves(0.62, 0, 60), "supported"),
        (curves(0.9, 0), "contradicted"),
        ([[0], [1]] * 3, "inconclusive"),
    ],
)
def test_a_claim_of_no_difference_needs_a_narrow_interval(runs_of, other, expected):
    claim = Claim(claim="same", statistic="mean", of=["a"], minus=["b"], above=-0.1, below=0.1)
    table = judge_claims([claim], runs_of({"a": curves(0.6, 0, 60), "b": other}), "ood")
    assert list(table.verdict) == [expected]
    assert (
        table.test[0]
        == "mean of final_accuracy on ood in a minus that in b is above -0.1 and below 0.1"
    )


def test_each_tests_every_condition(runs_of):
    runs = runs_of({"a": curves(0.9, 0), "b": curves(0.1, 0)})
    table = judge_claims([Claim(claim="high", each=True, above=0.5)], runs, "ood")
    assert list(table.verdict) == ["supported", "contradicted"]


def test_a_claim_about_all_runs_is_not_settled_by_the_median(runs_of):
    mixed = curves(0.2, 0, 35) + curves(1, 0, 15)
    runs = runs_of({"center-embedded": curves(1, 0), "questions-only": mixed})
    table = judge_claims(claims_of("ablation"), runs, "ood")
    assert list(table.verdict[1:3]) == ["contradicted", "supported"]
    assert table.note[1] == "no runs of right-branching"
    assert table.test[1].endswith("in questions-only is below 0.1")


def test_a_claim_on_a_condition_that_the_study_lacks_is_refused():
    conditions = [Condition(name=n, base=n, point={}, highlighted=True) for n in ("deep", "flat")]
    claim = Claim(claim="x", of=["d*"], minus=["flat", "falt"], above=0)
    with pytest.raises(HorseshoeError, match=r"called 'falt'\. Did you mean 'flat'"):
        Study(name="s", conditions=conditions, claims=[claim]).check_conditions_named()


def test_runs_without_a_value_are_counted_and_withhold_the_verdict(runs_of):
    runs = runs_of({"a": curves(1, 0, 10) + curves(0.5, 0, 10)})
    table = judge_claims([Claim(claim="early", measure="commit_step", below=5)], runs, "ood")
    assert table.verdict[0] == "inconclusive" and np.isnan(table.value[0])
    assert table.note[0] == "10 have no value; too few runs are left, so it is withheld"


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ({"above": 95}, "runs from 0 to 1.*95% is 0.95"),
        ({"above": 1}, "tests nothing"),
        ({"above": 0.05, "below": 95}, "`below: 95`"),
        ({"below": 0}, "tests nothing"),
        ({"above": 0.6, "statistic": "spread"}, "from 0 to 0.5"),
        ({"above": -2, "minus": ["b"]}, "from -1 to 1"),
        ({"above": 0.5, "statistic": "share", "over": 75}, "`over: 75`"),
        ({"above": 0.9, "below": 0.1}, "Swap the two"),
        ({"above": 0, "measure": "total_varation"}, "Did you mean 'total_variation'"),
        ({"above": 0, "statistic": "correlation", "against": "blue"}, "Did you mean 'bleu'"),
        ({"above": 0, "among": "stabel"}, "Did you mean 'stable'"),
        ({"above": 0, "among": "final_accuracy"}, "not true or false"),
        ({"above": 0, "statistic": "share"}, "Add `over"),
        ({"above": 0, "measure": "outcome"}, "text"),
    ],
)
def test_a_claim_that_tests_nothing_is_refused_as_it_is_read(claim, message):
    with pytest.raises(HorseshoeError, match=message):
        validate(Claim, {"claim": "x", **claim}, "config")


@pytest.mark.parametrize(
    ("measure", "message"),
    [("bleu", "no 'bleu'"), ("follows_lats", "'follows_last'"), ("model.layer", "'model.layers'")],
)
def test_a_claim_on_a_column_that_the_study_lacks_is_refused(measure, message):
    def study(measure):
        condition = Condition(name="a", base="a", point={"model.layers": 2}, highlighted=True)
        claim = Claim(claim="x", measure=measure, above=0.5)
        return Study(name="s", conditions=[condition], rivals=["last"], claims=[claim])

    study("follows_last").check_claims()
    study("model.layers").check_claims()
    with pytest.raises(HorseshoeError, match=message):
        study(measure).check_claims()


def test_a_range_may_reach_past_a_bound_to_include_it(runs_of):
    claim = Claim(claim="x", above=0.9, below=1.01)
    assert list(judge_claims([claim], runs_of({"a": [[1]] * 5}), "ood").verdict) == ["supported"]


def test_three_equal_runs_do_not_support_a_mean_near_their_value(runs_of):
    claim = Claim(claim="x", statistic="mean", above=0.95)
    (row,) = judge_claims([claim], runs_of({"a": [[1, 1]] * 3}), "ood").itertuples()
    assert (row.verdict, row.high) == ("inconclusive", 1)
    assert row.low == pytest.approx(0.05 ** (1 / 3), abs=0.02)


def test_runs_on_a_set_without_rivals_are_not_counted_as_uncommitted(runs_of):
    runs = runs_of({"a": curves(1, 0)}).assign(outcome=None, committed=False)
    claim = Claim(claim="x", statistic="share", measure="committed", below=0.5)
    (row,) = judge_claims([claim], runs, "ood").itertuples()
    assert (row.verdict, row.note) == ("inconclusive", "no run has a value of committed")


@pytest.mark.parametrize("statistic", ["mean", "median", "share"])
def test_the_planned_seeds_usually_settle_the_claim(runs_of, statistic):
    finals = [0.1, 0.45, 0.6, 0.7, 0.8, 0.9, 1, 1]
    claim = Claim(
        claim="x", statistic=statistic, above=0.5, over=0.5 if statistic == "share" else None
    )
    runs = runs_of({"a": [[0, end] for end in finals]}).assign(seconds=1800)
    (row,) = judge_claims([claim], runs, "ood").itertuples()
    assert row.verdict == "inconclusive"
    assert row.hours_needed == pytest.approx((row.seeds_needed - 8) / 2)

    def settled(seeds):
        studies = np.random.default_rng(0).choice(finals, (300, int(seeds)))
        values = studies > 0.5 if statistic == "share" else studies
        return (getattr(statistics, statistic)(values).low > 0.5).mean()

    assert settled(row.seeds_needed) > 0.75 > settled(row.seeds_needed / 2)


def test_no_seed_count_is_promised_for_a_value_on_the_threshold(runs_of):
    claim = Claim(claim="x", statistic="mean", above=0.5)
    (row,) = judge_claims([claim], runs_of({"a": [[0], [1]] * 4}), "ood").itertuples()
    assert np.isnan(row.seeds_needed) and "would probably not settle" in row.note
