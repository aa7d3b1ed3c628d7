"""What commit 38c3208 stored opens, answers as before, resumes, and is not trained again."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from horseshoe import load_model, load_tables
from horseshoe.plan.config import read_configs
from horseshoe.plan.plan import Plan

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "answers.json").read_text())
STUDIES = ["own", "translate", "accept"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copytree(HERE / "project", tmp_path / "lab", copy_function=shutil.copy)
    monkeypatch.chdir(tmp_path / "lab")


@pytest.mark.parametrize("study", STUDIES)
def test_models_answer_as_before(study):
    runs = load_tables(HERE / "project" / "results" / study)["runs"]
    model = load_model(runs.folder[0])
    assert model.kind == ANSWERS[study]["kind"]
    for method, arguments, answer in ANSWERS[study]["calls"]:
        expected = pytest.approx(answer, abs=1e-5) if method == "next_words" else answer
        assert getattr(model, method)(*arguments) == expected


def test_the_old_snakefile_and_profile_train_nothing_and_give_the_old_numbers(project, run, stored):
    before = stored()
    old = {study: load_tables(f"results/{study}")["runs"] for study in STUDIES}
    curves = {study: load_tables(f"results/{study}")["curves"] for study in STUDIES}
    assert run("horseshoe", "status").splitlines()[1].split()[:5] == ["own", "2", "0", "0", "0"]
    assert "Nothing is superseded" in run("horseshoe", "clean")
    tables = [f"results/{study}/runs.parquet" for study in STUDIES]
    assert "Runs to train: 0" in run("snakemake", "--cores", "2", *tables)
    assert stored() == before
    for study, runs in old.items():
        new = load_tables(f"results/{study}")["runs"]
        assert set(runs.columns) <= set(new.columns)
        for column in ("eval_set", "full_accuracy", "folder"):
            pd.testing.assert_series_equal(new[column], runs[column])
        pd.testing.assert_frame_equal(load_tables(f"results/{study}")["curves"], curves[study])
    listed = run("snakemake", "-n", "--profile", "profiles/slurm")
    assert "figures" in listed and not re.search(r"^(train|score|dataset) ", listed, re.M)


@pytest.mark.parametrize("study", STUDIES)
def test_scoring_old_weights_gives_the_old_predictions(project, run_stages, study):
    path = Path(ANSWERS[study]["folder"], "predictions.parquet")
    old = pd.read_parquet(path)
    run_stages(read_configs([Path("config.yaml")]) | {"studies": [study]})
    pd.testing.assert_frame_equal(pd.read_parquet(path)[old.columns], old)


def test_a_cut_off_run_on_the_old_data_is_named_and_resumes_to_the_same_end(project, run):
    cut = ["--cores", "1", "results/cut/runs.parquet", "--config", "studies=[cut]"]
    assert "data: {edition: 1}" in run("snakemake", "-n", *cut)
    assert "edition" not in run("snakemake", *cut, "data={edition: 1}")
    record = json.loads(Path(ANSWERS["cut"]["folder"], "run.json").read_text())
    assert [part["from_step"] for part in record["computed"]] == [0, 25]
    losses = list(load_tables("results/cut")["curves"].eval_loss)
    assert losses == pytest.approx(ANSWERS["cut"]["eval_loss"], rel=1e-9)


def test_a_data_file_counts_by_its_rows_and_its_old_hash_is_still_found(project):
    def folder():
        plan = Plan(read_configs([Path("config.yaml")]))
        plan.write_specs()
        return plan.studies["own"].runs[0].folder

    path = Path("ood.tsv")
    rows = path.read_bytes()
    path.write_bytes(rows.replace(b"\n", b"\r\n"))
    assert folder() == ANSWERS["own"]["folder"]
    path.write_bytes(("source\ttarget\n" + rows.decode() + "\n").encode("utf-16"))
    assert folder() == ANSWERS["own"]["folder"]
    path.write_bytes(rows.replace(b"raven", b"yak"))
    assert folder() != ANSWERS["own"]["folder"]
