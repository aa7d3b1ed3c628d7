"""What commit 38c3208 stored opens, answers as before, resumes, and is not trained again."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from horseshoe import load_model, load_tables
from horseshoe.evaluation.predictions import score_run
from horseshoe.plan.config import read_configs
from horseshoe.plan.identity.hashes import PACKAGE
from horseshoe.training.runs import read_record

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
    # `own` was named by its data file's bytes, so only its stored files still open.
    Path("config.yaml").write_text(Path("config.yaml").read_text().replace("[own, ", "["))
    before = stored()
    old = {study: load_tables(f"results/{study}")["runs"] for study in STUDIES[1:]}
    curves = {study: load_tables(f"results/{study}")["curves"] for study in old}
    assert run("horseshoe", "status").splitlines()[1].split()[:5] == [
        "translate",
        "1",
        "0",
        "0",
        "0",
    ]
    assert "Nothing is superseded" in run("horseshoe", "clean")
    tables = [f"results/{study}/runs.parquet" for study in old]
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
def test_scoring_old_weights_gives_the_old_predictions(project, study):
    path = Path(ANSWERS[study]["folder"], "predictions.parquet")
    old = pd.read_parquet(path)
    score_run(path.parent, Path("results/datasets", read_record(path.parent)["dataset"]), {})
    pd.testing.assert_frame_equal(pd.read_parquet(path)[old.columns], old)


def test_a_cut_off_run_resumes_to_the_same_end_given_its_task_as_a_file(project, run_stages):
    values = read_configs([Path("config.yaml")]) | {"studies": ["cut"]}
    values["define"]["cut"]["data"]["task"] = str(PACKAGE / "bench" / "question.yaml")
    run_stages(values)
    record = json.loads(Path(ANSWERS["cut"]["folder"], "run.json").read_text())
    assert [part["from_step"] for part in record["computed"]] == [0, 25]
    losses = list(load_tables("results/cut")["curves"].eval_loss)
    assert losses == pytest.approx(ANSWERS["cut"]["eval_loss"], rel=1e-9)
