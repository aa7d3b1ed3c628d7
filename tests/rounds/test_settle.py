import runpy
from pathlib import Path

import pytest

import horseshoe
from horseshoe.analysis.report.methods import methods
from horseshoe.analysis.report.summary import brief_claims
from horseshoe.analysis.statistics.sequential import describe_design
from horseshoe.errors import HorseshoeError
from horseshoe.plan.designs import new_design
from horseshoe.plan.jobs import Jobs
from horseshoe.plan.plan import Plan
from horseshoe.rounds.settle import settle

SIMULATION = runpy.run_path(str(Path(__file__).parents[1] / "analysis/sequential_simulation.py"))
LEARNS = {"claim": "It learns", "statistic": "share", "measure": "learned", "each": True}
STUDY = {
    "conditions": [{"name": "early"}, {"name": "late", "training": {"steps": 61}}],
    "claims": [
        LEARNS | {"of": ["early"], "above": 0.4},
        LEARNS
        | {"of": ["late"], "above": 0.65},  # 8 of 8 give 0.58 at its share, and 12 of 12 0.69
    ],
}


@pytest.mark.parametrize(("seeds", "most"), [(2, 5), (8, 8), (8, 9), (8, 32), (23, 40), (3, 1000)])
def test_the_looks_rise_to_the_limit_and_share_five_percent(seeds, most):
    design = new_design(list(range(seeds)), most)
    assert design.looks == sorted(set(design.looks)) and design.looks[0] >= seeds
    assert design.seeds == list(range(most)) and design.looks[-1] == most
    assert sum(design.tails) == pytest.approx(0.05) and len(design.looks) <= 4


def test_a_single_look_is_not_called_sequential():
    said = describe_design(new_design(list(range(8)), 8))
    assert said == "Each claim was tested once, on 8 seeds that were fixed in advance."


@pytest.mark.parametrize(("statistic", "difference"), SIMULATION["KINDS"])
def test_a_false_claim_is_supported_at_most_one_time_in_twenty(statistic, difference):
    for case in SIMULATION["cases"](statistic, difference)[2::9]:
        _, looks = SIMULATION["simulate"](statistic, case, trials=100)
        assert SIMULATION["false_support"](case, looks) <= 0.05


def test_only_open_claims_get_seeds_and_later_plans_keep_the_design(project):
    workflow = project(**STUDY)
    workflow.killed_at = 2
    with pytest.raises(KeyboardInterrupt):
        settle("mine", 18, workflow)
    settle("mine", 18, workflow)
    tables = horseshoe.load_tables("results/mine")
    assert tables["runs"].groupby("condition").seed.nunique().to_dict() == {"early": 8, "late": 12}
    claims = tables["claims"]
    assert list(claims.verdict) == ["supported"] * 2 and list(claims.seeds) == [8, 12]
    assert list(claims.low) == pytest.approx([0.0125 ** (1 / 8), 0.0125 ** (1 / 12)])
    assert list(claims.confidence) == pytest.approx([0.975, 0.975])
    assert brief_claims(claims)["Value (interval)"][0] == "1 (97.5%: 0.578 to 1)"
    assert (
        "was sequential" in methods(tables)
        and tables["notes"].note.str.contains("sequential").any()
    )

    plan = Plan(workflow.values(["mine"]))
    assert (
        len(plan.studies["mine"].runs) == 20 and "results/mine/runs.parquet" not in Jobs(plan).stale
    )
    with pytest.raises(HorseshoeError, match="was begun with --max-seeds 18"):
        settle("mine", 30, workflow)
    Path("last.py").rename("renamed.py")
    renamed = project(**STUDY, data={"generator": "renamed.py:rows"}).values(["mine"])
    assert len(Plan(renamed).studies["mine"].runs) == 20
    Path("renamed.py").rename("last.py")
    assert Plan(project(**STUDY, seeds=[100]).values(["mine"])).studies["mine"].design is None
    other = Plan(project(**STUDY, model={"width": 8}).values(["mine"])).studies["mine"]
    assert other.design is None and len(other.runs) == 4


def test_a_study_without_claims_or_with_more_seeds_is_refused(project):
    with pytest.raises(HorseshoeError, match="no claims to settle"):
        settle("mine", 8, project())
    with pytest.raises(HorseshoeError, match="below the 2 seeds"):
        settle("mine", 1, project(**STUDY))
