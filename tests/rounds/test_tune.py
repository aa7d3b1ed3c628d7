import json
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

import horseshoe
from horseshoe.errors import HorseshoeError
from horseshoe.plan.config import read_configs
from horseshoe.plan.plan import Plan
from horseshoe.rounds import workflow as calling
from horseshoe.rounds.tune import tune

RATES = {"space": {"training.learning_rate": [0.01, 1e-6, 1e-3]}, "seeds": 4}


def records():
    return [json.loads(path.read_text()) for path in Path("results/runs").glob("*/*/run.json")]


def tuned_settings():
    plan = Plan(read_configs([Path("config.yaml"), Path("results/mine/tuned.yaml")]))
    return {r.condition: plan.experiment_of(r.folder).settings for r in plan.studies["mine"].runs}


def test_the_setting_that_learns_wins_the_race_and_is_scored_on_fresh_seeds(project, capsys):
    tune("mine", None, project(tune=RATES))
    table = pd.read_csv("results/mine/tuning.csv")
    assert table[["seeds", "first_seed", "winner"]].to_numpy().tolist() == [
        *([4, 1000, True], [2, 1000, False], [4, 1000, False]),
        [4, 2000, True],
    ]
    assert list(table.learned) == [1, 0, 0, 1] and list(table.stopped_early[:2]) == [0, 2]
    assert {(r["steps"], r.get("gave_up_at")) for r in records()} == {(30, 30), (60, None)}
    (settings,) = tuned_settings().values()
    assert settings.training.learning_rate == 0.01 and settings.training.give_up_below is None
    said = capsys.readouterr().out
    assert (
        said.startswith("At the study's")
        and "4 of 4 runs learned" in said
        and "saw no out-of" in said
    )
    assert Path("results/mine/tuning.png").stat().st_size


def test_a_killed_search_makes_the_same_choices_and_trains_nothing_twice(project):
    space = {
        "training.learning_rate": {"low": 1e-3, "high": 0.1, "log": True},
        "model.heads": [3, 2],
    }
    workflow = project(tune={"space": space, "trials": 3, "seeds": 2})
    tune("mine", None, workflow)
    unbroken = Path("results/mine/tuning.csv").read_text()
    assert "must divide" in unbroken
    shutil.rmtree("results")
    workflow.calls, workflow.killed_at = 0, 3
    with pytest.raises(KeyboardInterrupt):
        tune("mine", None, workflow)
    before = records()
    tune("mine", None, workflow)
    assert Path("results/mine/tuning.csv").read_text() == unbroken
    assert before and all(record in records() for record in before)


def test_each_condition_gets_its_own_winner_and_an_ood_measure_is_declared(project):
    block = RATES | {"each": True, "seeds": 2, "measure": "final_accuracy"}
    block["space"] = {"training.learning_rate": [1e-6, 0.01]}
    tune("mine", None, project(grid={"model.width": [16, 32]}, tune=block))
    assert {name: s.training.learning_rate for name, s in tuned_settings().items()} == {
        "width-16": 0.01,
        "width-32": 0.01,
    }
    assert "The search saw out-of-distribution" in Path("results/mine/tuned.yaml").read_text()


def test_nothing_wins_if_nothing_learns_and_a_misspelt_measure_is_refused(project):
    slow = {"space": {"training.learning_rate": [1e-7, 1e-6]}}
    with pytest.raises(HorseshoeError, match="No run learned the task"):
        tune("mine", None, project(tune=slow))
    assert len(records()) == 4 and not Path("results/mine/tuned.yaml").exists()
    with pytest.raises(HorseshoeError, match=r"no 'follows_lineer'.*follows_linear"):
        tune("mine", None, project(tune=RATES | {"measure": "follows_lineer"}))


def test_the_tuned_config_gives_the_settings_that_were_tried(project):
    overrides = {"b": {"training.learning_rate": 1e-6}, "*": {"model.heads": 4}}
    block = {"space": {"training.learning_rate": [0.02]}, "seeds": 2}
    study = {"conditions": [{"name": "a"}, {"name": "b", "model": {"width": 32}}]}
    tune("mine", None, project(**study, overrides=overrides, tune=block))
    tried = {
        (r["settings"]["training"]["learning_rate"], r["settings"]["model"]["heads"])
        for r in records()
    }
    assert tried == {(s.training.learning_rate, s.model.heads) for s in tuned_settings().values()}
    assert tried == {(0.02, 4)}


def test_a_budget_leaves_trials_out(project):
    workflow = project(tune=RATES | {"seeds": 2})
    cost = next(iter(Plan(workflow.values(["mine"])).experiments.values())).cost
    hours = (cost.cpu_seconds + cost.scoring_seconds) / 3600
    with pytest.raises(HorseshoeError, match="Raise --budget"):
        tune("mine", 3 * hours, workflow)
    tune("mine", 6.5 * hours, workflow)
    assert len(records()) == 6


def test_a_run_that_gave_up_has_no_final_accuracy(project, run_stages):
    training = {"learning_rate": 1e-6, "give_up_below": 0.9}
    conditions = [{"name": "slow", "training": training}, {"name": "quick"}]
    run_stages(project(conditions=conditions).values(["mine"]))
    tables = horseshoe.load_tables("results/mine")
    slow = tables["runs"].query("condition == 'slow' and eval_set == 'ood'")
    assert slow.final_accuracy.isna().all() and list(slow.gave_up_at) == [30, 30]
    assert tables["notes"].note.str.contains("2 of 4 runs were stopped early").any()


def test_snakemakes_flags_are_passed_through(monkeypatch):
    called = []
    done = type("Done", (), {"returncode": 0})
    monkeypatch.setattr(
        calling.subprocess, "run", lambda words, check: called.append(words) or done
    )
    words = ["--profile", "slurm", "--configfile", "a.yaml", "--config", "seeds=3", "-k"]
    assert calling.Workflow(["-pn"]).is_dry
    calling.Workflow(words).run(["my study"], ["target"], Path("b.yaml"))
    flags = ["target", "--profile", "slurm", "-k", "--configfile", "a.yaml", "b.yaml", "--config"]
    assert called == [
        [sys.executable, "-m", "snakemake", *flags, "seeds=3", "studies=['my study']"]
    ]
