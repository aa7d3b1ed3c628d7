"""Runs that start from somewhere: an earlier stage, stored weights, or a shorter run."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import horseshoe
from horseshoe.analysis.report.methods import methods
from horseshoe.errors import HorseshoeError
from horseshoe.plan.config import merge
from horseshoe.plan.jobs import Jobs
from horseshoe.plan.plan import Plan
from horseshoe.training import runs
from horseshoe.training.weights_file import read_weights, weights_path

SMALL = {
    "studies": ["mine"],
    "seeds": 2,
    "data": {"train_rows": 200, "validation_rows": 10, "ood_rows": 10},
    "model": {"layers": 1, "width": 8, "heads": 2},
    "training": {"steps": 12, "warmup_steps": 2, "seeds_per_job": 2},
    "evaluation": {"every": 5},
    "define": {"mine": {}},
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study(**definition):
    return merge(SMALL, {"define": {"mine": definition}})


def folders(plan):
    return [Path(run.folder) for run in plan.studies["mine"].runs]


@pytest.mark.parametrize("model", [{}, {"type": "gpt2"}, {"type": "gru"}])
def test_the_second_stage_keeps_shared_tokens_and_draws_new_ones(model, run_stages):
    pretrain = {"data": {"task": "tense"}, "training": {"steps": 7}}
    grid = {"data.shares.decl/right-branching": [0, 50]}
    values = study(model=model, pretrain=pretrain, grid=grid, training={"keep_steps": [0]})
    plan = run_stages(values)
    earlier = plan.studies["mine"].earlier
    assert [run.seed for run in earlier] == [0, 1]  # once for both conditions
    scratch = run_stages(merge(values, {"define": {"mine": {"pretrain": None}}}), tables=False)
    first, second, fresh = (
        read_weights(path)
        for path in (
            weights_path(Path(earlier[1].folder)),
            weights_path(folders(plan)[1], 0),
            weights_path(folders(scratch)[1], 0),
        )
    )
    shared = set(first.vocabulary) & set(second.vocabulary)
    assert shared and set(second.vocabulary) - shared
    for name, weight in second.weights.items():
        if name.startswith(("embedding", "output")):
            for row, token in enumerate(second.vocabulary):
                source = first if token in shared else fresh
                expected = source.weights[name][source.vocabulary.index(token)]
                np.testing.assert_array_equal(weight[row], expected)
        else:
            rows = min(len(weight), len(first.weights[name]))  # learned positions may differ
            np.testing.assert_array_equal(weight[:rows], first.weights[name][:rows])
    tables = horseshoe.load_tables("results/mine")
    assert tables["runs"].condition.nunique() == 2
    assert sorted(set(tables["curves"].step)) == [0, 5, 10, 12]
    assert "first trained with the language-model objective for 7 steps" in methods(tables)


def test_an_earlier_stage_is_trained_again_only_if_a_run_needs_it(run_stages):
    values = study(pretrain={"training": {"steps": 3}})
    plan = run_stages(values)
    shutil.rmtree(plan.studies["mine"].earlier[0].folder)
    assert not Jobs(Plan(values)).to_train
    shutil.rmtree(folders(plan)[0])
    assert len(Jobs(Plan(values)).to_train) == 2


def test_conditions_may_differ_in_the_earlier_stage_alone():
    conditions = [{"name": "scratch", "pretrain": None}, {"name": "dyck"}]
    plan = Plan(study(pretrain={"data": {"task": "dyck"}}, conditions=conditions))
    assert [bool(run.pretrained) for run in plan.studies["mine"].runs] == [0, 0, 1, 1]
    assert len(plan.experiments) == 3
    plan = Plan(study(pretrain={}, grid={"pretrain.training.steps": [3, 4]}))
    assert len(plan.studies["mine"].earlier) == 4


def test_shared_forks_know_every_seeds_earlier_stage_and_a_file_keeps_the_task():
    Path("more.tsv").write_text("the yak swam . PRESENT\tthe yak swims .\n")
    pretrain = {"data": {"files": {"more": "more.tsv"}}}
    values = study(data={"task": "tense"}, pretrain=pretrain, forks={"steps": [3]})
    values = merge(
        values, {"studies": ["mine", "b"], "define": {"b": {"like": "mine", "seeds": 3}}}
    )
    plan = Plan(values)
    (fork,) = (spec.fork for spec in plan.experiments.values() if spec.fork)
    assert set(fork.parent_pretrained) == {0, 1, 2}
    assert {spec.recipe.task for spec in plan.datasets.values()} == {"tense"}


def test_stored_weights_count_by_content_and_must_fit(run_stages):
    first, second = folders(run_stages(SMALL))
    shutil.copy(weights_path(first), "start.safetensors")
    values = study(model={"weights": str(first), "dropout": 0.3}, training={"keep_steps": [0]})
    plan = run_stages(values)
    for folder in folders(plan):
        start, stored = (
            read_weights(p).weights for p in (weights_path(folder, 0), weights_path(first))
        )
        assert all(np.array_equal(start[name], stored[name]) for name in stored)
    values["define"]["mine"]["model"]["weights"] = "start.safetensors"
    assert folders(Plan(values)) == folders(plan)
    shutil.copy(weights_path(second), "start.safetensors")
    assert folders(Plan(values)) != folders(plan)
    with pytest.raises(HorseshoeError, match=r"Set `model: \{heads: 2\}`"):
        Plan(study(model={"weights": "start.safetensors", "heads": 4}))
    with pytest.raises(HorseshoeError, match="nowhere is no run's folder"):
        Plan(study(model={"weights": "nowhere"}))


@pytest.mark.parametrize(
    "changes",
    [
        {"training": {"schedule": "constant", "keep_steps": {"every": 4}}},
        {"training": {"schedule": "inverse-sqrt"}, "model": {"type": "gru"}},
    ],
)
def test_raising_steps_continues_a_run_to_the_bits_of_an_unbroken_one(
    changes, run_stages, tmp_path, monkeypatch, capsys
):
    def results(plan):
        files = sorted(folders(plan)[1].glob("weights*"))
        curves = pd.read_parquet(folders(plan)[1] / runs.CURVES)
        return {path.name: path.read_bytes() for path in files}, curves.to_csv()

    short = merge(SMALL, changes)
    long = merge(short, {"seeds": 3, "training": {"steps": 23, "seeds_per_job": 3}})
    before = results(run_stages(short))
    capsys.readouterr()
    continued = results(run_stages(long))
    assert "seeds 0, 1: resuming from step 12" in capsys.readouterr().err
    assert results(Plan(short)) == before
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / "other")
    assert results(run_stages(long)) == continued


def test_a_decaying_schedule_is_never_continued(run_stages):
    run_stages(SMALL, tables=False)
    plan = Plan(merge(SMALL, {"training": {"steps": 20}}))
    assert not any(spec.shorter for spec in plan.experiments.values())


def test_like_takes_a_study_of_ones_own_and_refuses_a_circle():
    base = {"model": {"width": 4}, "grid": {"model.layers": [1, 2]}}
    values = merge(SMALL, {"define": {"base": base, "mine": {"like": "base", "seeds": 1}}})
    models = [spec.settings.model for spec in Plan(values).experiments.values()]
    assert [(model.layers, model.width) for model in models] == [(1, 4), (2, 4)]
    values["define"]["base"]["like"] = "mine"
    with pytest.raises(HorseshoeError, match="mine, which is like base, which is like mine"):
        Plan(values)
