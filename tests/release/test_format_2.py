"""What commit 912267f stored opens, answers as before, resumes, and is not trained again."""

import json
import os
import re
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from horseshoe import load_model, load_tables
from horseshoe.errors import HorseshoeError
from horseshoe.plan.config import read_configs
from horseshoe.plan.notices import notices
from horseshoe.plan.plan import Plan

ARCHIVE = Path(__file__).with_name("format-2.tar.xz")
STUDIES = ["task", "files", "gru", "own", "translate", "accept"]


@pytest.fixture
def answers(tmp_path, monkeypatch):
    """Unpacks the project into the working folder, and gives what the release said of it."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("answers.json").read_text())


@pytest.mark.parametrize("study", STUDIES)
def test_models_answer_as_before(answers, study):
    model = load_model(load_tables(f"results/{study}")["runs"].folder[0])
    assert model.kind == answers[study]["kind"]
    for method, arguments, answer in answers[study]["calls"]:
        expected = pytest.approx(answer, abs=1e-5) if method == "next_words" else answer
        assert getattr(model, method)(*arguments) == expected


def test_kept_steps_and_copies_open(answers):
    tables = load_tables("results/task")
    assert {"forks", "probes", "predictors", "basins"} <= tables.keys()
    final, kept = (load_model(answers["task"]["folder"], step) for step in (None, 100))
    assert kept.next_words("the") != final.next_words("the")
    unchanged_copy = load_model(tables["forks"].query("seed == 0 and copy == 0").folder.item())
    assert unchanged_copy.next_words("the") == final.next_words("the")


def test_nothing_is_trained_again_and_the_measurements_stand(answers, run, stored):
    before = stored()
    old = {study: load_tables(f"results/{study}") for study in STUDIES}
    assert "Nothing is superseded" in run("horseshoe", "clean")
    targets = [f"results/{study}/runs.parquet" for study in STUDIES]
    for target in targets:
        Path(target).unlink()
    assert "Runs to train: 0" in run("snakemake", "--cores", "2", *targets)
    assert stored() == before
    for study, tables in old.items():
        new = load_tables(f"results/{study}")
        assert tables.keys() <= new.keys()
        assert set(tables["runs"].columns) <= set(new["runs"].columns)
        for column in ("eval_set", "full_accuracy", "folder"):
            pd.testing.assert_series_equal(new["runs"][column], tables["runs"][column])
        pd.testing.assert_frame_equal(new["curves"], tables["curves"])
    probes = load_tables("results/task")["probes"].query("final")
    assert list(probes.value) == pytest.approx(list(old["task"]["probes"].value), abs=1e-4)
    listed = run("snakemake", "-n", "--profile", "profiles/slurm")
    assert "figures" in listed and not re.search(r"^(train|score|dataset) ", listed, re.M)


@pytest.mark.parametrize("study", STUDIES)
def test_scoring_old_weights_gives_the_old_predictions(answers, run_stages, study):
    folder = Path(answers[study]["folder"])
    paths = [folder / "predictions.parquet", *folder.glob("tests/*")]
    old = list(map(pd.read_parquet, paths))
    (folder / ".predictions.parquet.stamp").unlink()
    for path in paths:
        path.unlink()
    run_stages(read_configs([Path("config.yaml")]) | {"studies": [study]}, tables=False)
    for path, before in zip([paths[0], *folder.glob("tests/*")], old, strict=True):
        # A test file's `split` is the name of its predictions' file, which an upgrade may change.
        columns = before.columns.drop([] if path == paths[0] else ["split"])
        pd.testing.assert_frame_equal(pd.read_parquet(path)[columns], before[columns])


def planned(study, **changes):
    """The folder of the study's first run, and the notices."""
    values = read_configs([Path("config.yaml")]) | {"studies": [study]} | changes
    plan = Plan(values)
    return plan.studies[study].runs[0].folder, " ".join(notices(plan))


def test_only_runs_with_leaked_rows_are_trained_again_and_the_user_is_told(
    answers, run, run_stages
):
    studies = f"studies=[{','.join(STUDIES)},leaked]"
    listed = run("snakemake", "-n", "--config", studies)
    assert "1 earlier runs (leaked) will be trained again" in listed
    assert "held-out rows that training has" in listed and re.search(r"^train +1$", listed, re.M)
    assert planned("leaked", keep_finished_runs=True) == (answers["leaked"]["folder"], "")
    run_stages(read_configs([Path("config.yaml")]) | {"studies": ["leaked"]})
    tables = load_tables("results/leaked")
    assert "ood.csv: 5 of 32 rows are left out" in " ".join(tables["notes"].note)
    predictions = pd.read_parquet(Path(tables["runs"].folder[0], "predictions.parquet"))
    assert (predictions.split == "ood").sum() == 27
    assert Path(answers["leaked"]["folder"], "weights.safetensors").exists()


@pytest.mark.parametrize("copied", [False, True])
def test_a_run_is_bound_to_the_file_that_its_options_name(answers, copied):
    for path in [*Path().glob("results/runs/own*/*/*"), "scale.txt"] if copied else []:
        os.utime(path)
    folder = answers["own"]["folder"]
    assert planned("own") == (folder, "")
    Path("scale.txt").write_text("2\n")
    other, notice = planned("own")
    assert other != folder and "model.options.scale_file=scale.txt has changed" in notice
    with pytest.raises(
        HorseshoeError, match=r"scale\.txt, which model\.options names, has changed"
    ):
        load_model(folder)
    Path("scale.txt").write_text("0.5\n")
    assert planned("own") == (folder, "")


def test_a_file_that_was_overwritten_before_the_upgrade_outdates_its_runs(answers):
    Path("scale.txt").write_text("2\n")
    folder, notice = planned("own")
    assert folder != answers["own"]["folder"] and "touch -r" in notice


@pytest.mark.parametrize("study", ["cut", "cut-gru"])
def test_a_run_that_was_cut_off_resumes_to_the_same_end(answers, run_stages, study):
    run_stages(read_configs([Path("config.yaml")]) | {"studies": [study]})
    record = json.loads(Path(answers[study]["folder"], "run.json").read_text())
    assert [part["from_step"] for part in record["computed"]] == [0, 20]
    losses = list(load_tables(f"results/{study}")["curves"].eval_loss)
    assert losses == pytest.approx(answers[study]["eval_loss"], rel=1e-9)


def test_a_new_copy_starts_from_a_stored_state(answers, run_stages):
    values = read_configs([Path("config.yaml")]) | {"studies": ["task"]}
    values["define"]["task"] |= {"forks": {"steps": [150], "copies": 3}, "probes": []}
    state = Path(answers["task"]["folder"], "state-150.safetensors")
    before = state.stat().st_mtime_ns
    run_stages(values)
    assert sorted(load_tables("results/task")["forks"]["copy"]) == [0, 0, 1, 1, 2, 2]
    assert state.stat().st_mtime_ns == before
