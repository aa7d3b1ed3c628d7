"""Continuations of real, tiny runs."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from horseshoe import HorseshoeError, load_model
from horseshoe.plan.config import merge
from horseshoe.plan.jobs import Jobs
from horseshoe.plan.plan import Plan
from horseshoe.stages import run as stages
from horseshoe.training import runs
from horseshoe.training.job import Trainer

BASE = {
    "studies": ["s"],
    "seeds": 1,
    "data": {"train_rows": 60, "validation_rows": 6, "ood_rows": 9},
    "pairs": {
        "train_rows": 30,
        "validation_rows": 6,
        "test_rows": 6,
        "train_lengths": [2, 4],
        "test_lengths": [3, 5],
    },
    "model": {"layers": 1, "width": 8, "heads": 2},
    "training": {"steps": 20, "warmup_steps": 4, "learning_rate": 0.02, "checkpoint_minutes": 0},
    "evaluation": {"every": 5},
}


def config(steps=None, study=None, **forks):
    forked = {"forks": {"steps": steps, **forks}} if steps else {}
    return BASE | {"define": {"s": (study or {}) | forked}}


@pytest.fixture
def run(tmp_path, monkeypatch, run_stages):
    monkeypatch.chdir(tmp_path)
    return lambda values: run_stages(values, tables=False).studies["s"]


def bits(folder):
    return [Path(folder, name).read_bytes() for name in ("weights.safetensors", "curves.parquet")]


def curve(folder):
    return (
        pd.read_parquet(f"{folder}/curves.parquet")
        .query("eval_set == 'validation'")
        .set_index("step")
    )


def record(folder):
    return json.loads(Path(folder, "run.json").read_text())


@pytest.mark.parametrize(
    "study",
    [
        {},
        {"training": {"backend": "torch"}},
        {"kind": "translator"},
        {"model": {"type": "lstm"}, "training": {"optimizer": "RMSprop"}},
    ],
    ids=["kernels", "stacked", "translator", "plain"],
)
def test_copy_0_ends_on_its_parents_bits_and_the_others_part_from_it(run, study):
    found = run(config([0, 7], study, copies=2))
    (parent,) = found.runs
    assert [bits(fork.folder) == bits(parent.folder) for fork in found.forks] == [True, False] * 2
    same = curve(found.forks[3].folder).eval_loss == curve(parent.folder).eval_loss
    assert list(same) == [True, True, False, False, False]
    assert [part["from_step"] for part in record(found.forks[3].folder)["computed"]] == [0, 7]


def test_a_branch_changes_data_or_training_from_its_step_on(run):
    Path("few.tsv").write_text("the yak does sleep . quest\tdoes the yak sleep ?\n")
    Path("held.tsv").write_text("the yak does sleep sleep . quest\tdoes the yak sleep sleep ?\n")
    files = {"train": "few.tsv", "validation": "held.tsv", "ood": "held.tsv"}
    branches = [
        {"name": "slow", "training": {"learning_rate": 0.002, "steps": 25}},
        {"name": "dose", "data": {"disambiguating": 10}},
        {"name": "few", "data": {"task": None, "files": files}},
    ]
    study = run(config([10], branches=branches))
    parent = curve(study.runs[0].folder)
    slow, dose, few = (curve(fork.folder) for fork in study.forks)
    assert all(each.loc[:10].equals(parent.loc[:10]) for each in (slow, dose, few))
    assert slow.learning_rate[15] == pytest.approx(0.002 * 10 / 21) and slow.index[-1] == 25
    assert dose.loss[15] != parent.loss[15] and few.loss[20] < parent.loss[20]
    assert (
        load_model(study.forks[2].folder).vocabulary == load_model(study.runs[0].folder).vocabulary
    )


@pytest.mark.parametrize(
    ("steps", "changes", "message"),
    [
        ([21], {}, "step 21 leaves nothing to train"),
        ([15], {"training": {"steps": 15}}, "step 15 leaves nothing to train"),
        ([5], {"data": {"task": "tense"}}, "vocabulary, which lacks .* PAST"),
        ([5], {"training": {"objective": "prefix"}}, "training.objective cannot change"),
        ([5], {"training": {"precision": "float64"}}, "training.precision cannot change"),
        ([5], {"data": {"seed": None}}, "data.seed: give a number"),
        ([5], {"model": {"layers": 2}}, "unknown key 'model'"),
        ([5], {"training": {"seeds_per_job": 2}}, "'a' and 'b' compute the same"),
    ],
)
def test_a_fork_that_cannot_work_is_refused_before_training(run, steps, changes, message):
    with pytest.raises(HorseshoeError, match=message):
        Plan(config(steps, branches=[{"name": "a"}, {"name": "b"} | changes]))


def test_a_finished_parent_is_replayed_once_and_never_overwritten(run, capsys):
    (parent,) = run(config()).runs
    before = [*bits(parent.folder), record(parent.folder)]
    plan = Plan(config([5, 12], copies=2))
    first, *others = plan.studies["s"].forks
    awaited = [f"{run.folder}/weights.safetensors" for run in (parent, first)]
    assert all(Jobs(plan).group_of[fork.folder].inputs[-2:] == awaited for fork in others)
    whole = plan.experiment_of(parent.folder).cost.cpu_seconds
    assert [c.cpu_seconds / whole for c in plan.costs_of(first)] == pytest.approx(
        [15 / 20, 12 / 20]
    )

    old = run(config([5, 12], copies=2)).forks
    assert capsys.readouterr().err.count("replaying to step 12") == 1
    assert [*bits(parent.folder), record(parent.folder)] == before
    assert bits(old[2].folder) == bits(parent.folder)
    assert not record(old[2].folder)["fork"]["replay_differs"]

    times = [record(fork.folder)["finished_at"] for fork in old]
    new = run(config([5, 12, 15], copies=3)).forks
    assert [record(fork.folder)["finished_at"] for fork in old] == times
    assert [part["from_step"] for part in record(new[-1].folder)["computed"]] == [0, 12, 15]


def test_a_replay_that_differs_says_so(run, capsys):
    (parent,) = run(config()).runs
    curves = pd.read_parquet(f"{parent.folder}/curves.parquet")
    curves.assign(eval_loss=curves.eval_loss + 1e-6).to_parquet(f"{parent.folder}/curves.parquet")
    (fork,) = run(config([12])).forks
    assert "differs from the run itself" in capsys.readouterr().out
    assert record(fork.folder)["fork"]["replay_differs"]


def test_a_damaged_state_is_made_again_and_damaged_weights_are_refused(run):
    study = run(config([12]))
    parent, fork = (Path(each.folder) for each in study.every_run)
    state, weights = parent / "state-12.safetensors", parent / "weights.safetensors"
    state.write_bytes(state.read_bytes().replace(b'"state"', b'"stale"'))
    shutil.rmtree(fork)
    run(config([12]))
    assert bits(fork) == bits(parent)
    weights.write_bytes(weights.read_bytes()[:-64] + bytes(64))
    with pytest.raises(HorseshoeError, match=f"is damaged.*delete {parent} and run again"):
        run(config([12], copies=2))


def test_a_stopped_fork_resumes_to_the_same_bits(run, monkeypatch):
    fork = run(config([5], copies=2)).forks[1]
    whole, save = bits(fork.folder), Trainer._save
    shutil.rmtree(fork.folder)

    def save_and_stop(self, engine, group, keeping):
        save(self, engine, group, keeping)
        if group[0].step >= 12:
            raise KeyboardInterrupt

    job = (Jobs(Plan(config([5], copies=2))).to_save(), Path(fork.folder).parent.name, "0")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_save", save_and_stop)
        stages.train(*job)
    stages.train(*job)
    runs.publish(Path(fork.folder))
    assert bits(fork.folder) == whole and len(record(fork.folder)["computed"]) == 3


def test_the_fork_of_a_diverged_run_is_diverged(run):
    study = run(merge(config([15]), {"training": {"learning_rate": 1e30}}))
    assert (
        record(study.forks[0].folder)["diverged_at"]
        == record(study.runs[0].folder)["diverged_at"]
        < 15
    )


def test_a_parent_that_is_trained_again_outdates_its_forks_and_its_partners_probes(run):
    values = config([5], {"seeds": 2}, copies=1)
    study = run(values)
    assert not Jobs(Plan(values)).to_train
    parent, fork = study.runs[0].folder, study.forks[0].folder
    shutil.rmtree(parent)
    probed = Jobs(Plan(config([5], {"seeds": 2, "probes": ["interpolation"]}, copies=1)))
    assert probed.to_train == {parent, fork} and study.runs[1].folder in probed.to_score
    assert list(probed.to_save().paired_probes) == [parent]
    run(config([5], {"seeds": 2}, copies=1) | {"define": {"s": {}}})  # without the forks
    assert Jobs(Plan(values)).to_train == {fork}
    run(values)
    assert not Jobs(Plan(values)).to_train


def test_the_steps_of_epochs_follow_from_a_files_rows(run):
    Path("few.tsv").write_text("".join(f"a {n}\tb\n" for n in range(80)))
    data = {"task": None, "files": dict.fromkeys(("train", "validation", "ood"), "few.tsv")}
    with pytest.raises(HorseshoeError, match="Take steps up to 19"):
        Plan(config([500], {"data": data, "training": {"epochs": 2}}))
