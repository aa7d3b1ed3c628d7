"""What the plan finds in users' files, and which runs that keeps."""

from pathlib import Path

import pandas as pd
import pytest

from horseshoe.data.store import read_description, read_split
from horseshoe.errors import HorseshoeError
from horseshoe.plan import survey
from horseshoe.plan.config import merge
from horseshoe.plan.notices import notices
from horseshoe.plan.paths import DATASETS
from horseshoe.plan.plan import Plan
from horseshoe.plan.specs import started_experiment

FILES = {
    "train.tsv": "a b\tb a\nb c\tc b\nc a\ta c\n",
    "validation.tsv": "a c\tc a\n",
    "ood.tsv": "source\ttarget\trival_first\na b c\tc a b\ta\nb a c\tc b a\tb\n",
    "own.py": """\
from pathlib import Path
from torch import nn

def Own(size, log=None, **others):
    if log:
        with Path(log).open("a") as file:
            file.write("built")
    return nn.Sequential(nn.Embedding(size, 4), nn.Linear(4, size))
""",
}
SPLITS = {name: f"{name}.tsv" for name in ("train", "validation", "ood")}
BASE = {
    "studies": ["s"],
    "seeds": 1,
    "model": {"layers": 1, "width": 8, "heads": 2},
    "training": {"steps": 4, "warmup_steps": 1},
    "define": {"s": {"data": {"task": None, "files": SPLITS}}},
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


def config(**study):
    return merge(BASE, {"define": {"s": study}})


def with_options(**options):
    return config(model={"type": "own.py:Own", "options": options})


def folder(values):
    return Plan(values).studies["s"].runs[0].folder


def told(values):
    return " ".join(notices(Plan(values)))


def test_a_known_file_is_not_read_again(monkeypatch):
    before = folder(BASE)
    monkeypatch.delattr(survey, "rows_digest")
    monkeypatch.delattr(survey, "_build_and_count")
    assert folder(BASE) == before


def test_an_edit_to_a_file_or_its_targets_is_noticed():
    Path("t.src").write_text("a b\nb c\n")
    values, found = config(data={"files": {"train": "t.src"}}), []
    for targets in ("b a\nc b\n", "c a\nb b\n", "b a\nc b\n"):
        Path("t.tgt").write_text(targets)
        found.append(folder(values))
    assert found[0] == found[2] != found[1]


def test_labels_and_claims_know_the_rivals_of_files():
    assert Plan(config(labels={"first": "First word"})).studies["s"].rivals == ["first"]
    with pytest.raises(HorseshoeError, match="Did you mean 'first'"):
        Plan(config(labels={"frist": "First word"}))


def test_a_set_with_no_row_left_is_refused_by_the_plan():
    with pytest.raises(HorseshoeError, match=r"train\.tsv: all 3 scored rows are also in training"):
        Plan(config(data={"files": {"ood": "train.tsv"}}))
    Path("pairs.tsv").write_text("a b\tf e\n")
    pairs = {"files": {"train": "pairs.tsv", "test": "pairs.tsv"}}
    with pytest.raises(HorseshoeError, match=r"pairs\.tsv: all 1 scored rows"):
        Plan(BASE | {"define": {"s": {"kind": "translator", "pairs": pairs}}})


def test_finished_runs_on_data_that_is_now_refused_can_be_kept(run_stages, monkeypatch):
    (run,) = run_stages(BASE).studies["s"].runs
    monkeypatch.setattr(survey, "_survey", lambda *_: survey.Survey(train_rows=3, refusal="No."))
    monkeypatch.setattr(survey._survey, "cache_clear", dict, raising=False)
    with pytest.raises(HorseshoeError, match=r"No\. To use the finished runs as they are"):
        Plan(BASE)
    (kept,) = Plan(BASE | {"keep_finished_runs": True}).studies["s"].runs
    assert kept.folder == run.folder and kept.earlier_code


def test_an_edited_data_file_names_the_runs_that_no_longer_count(run_stages):
    run_stages(BASE, tables=False)
    assert told(BASE) == told(config(training={"steps": 5})) == ""
    Path("train.tsv").write_text(FILES["train.tsv"] + "b b\tb b\n")
    assert "1 earlier runs (s) stay on disk" in told(BASE) and "train.tsv or" in told(BASE)


def branching(changes, **study):
    branches = [{"name": "same"}, {"name": "other", **changes}]
    return {"forks": {"steps": [2], "copies": 1, "branches": branches}, **study}


def test_a_branch_holds_out_no_row_that_its_parent_trained_on(run_stages):
    Path("new.tsv").write_text("a a\ta a\nc c\tc c\nb b\tb b\n")
    Path("far.tsv").write_text("a b\tb a\nc b a\ta c b\n")
    files = {"train": "new.tsv", "ood": "far.tsv"}
    plan = run_stages(config(**branching({"data": {"files": files}})))
    same, other = (plan.dataset_of(fork.folder) for fork in plan.studies["s"].forks)
    assert same == plan.dataset_of(plan.studies["s"].runs[0].folder)
    assert list(read_split(DATASETS / other, "ood").source) == ["c b a"]
    assert "fork's parent" in read_description(DATASETS / other)["warnings"][-1]
    alone = Plan(config(data={"files": files}))
    assert other not in alone.datasets


def test_a_branch_may_train_on_one_row_since_its_parent_taught_the_rest(run_stages):
    Path("new.tsv").write_text("a a\ta a\n")
    Path("test.tsv").write_text("c b a\ta c b\n")
    study = branching({"data": {"files": {"train": "new.tsv"}}})
    plan = run_stages(config(**study, data={"tests": {"more": "test.tsv"}}))
    assert len(pd.read_parquet(plan.studies["s"].forks[1].tests["more"])) == 1
    with pytest.raises(HorseshoeError, match="the right answer is 'a' in all 1"):
        Plan(config(data={"files": {"train": "new.tsv"}}))


def test_a_branch_that_draws_new_rows_holds_out_none_of_its_parents(run_stages):
    data = {"task": "tense", "train_rows": 3000, "ood_rows": 20}
    study = branching({"data": {"seed": 1}}, data=data)
    plan = run_stages(BASE | {"define": {"s": study}}, tables=False)
    parent, branch = (DATASETS / plan.dataset_of(fork.folder) for fork in plan.studies["s"].forks)
    assert plan.datasets[branch.name].found == "parent-leak"
    trained = read_split(parent, "train").source
    assert not read_split(branch, "validation").source.isin(trained).any()


def test_a_branch_is_not_measured_on_a_test_file_that_its_parent_trained_on():
    Path("new.tsv").write_text("a a\ta a\nc c\tc c\nb b\tb b\n")
    Path("test.tsv").write_text("a b\tb a\nc b a\ta c b\n")
    study = branching({"data": {"files": {"train": "new.tsv"}}}, focus="more")
    with pytest.raises(HorseshoeError, match=r"'other' would be measured on 1 rows of test\.tsv"):
        Plan(config(**study, data={"tests": {"more": "test.tsv"}}))


def test_a_test_file_is_scored_on_the_rows_that_are_left(run_stages):
    Path("test.tsv").write_text("a b\tb a\nc b a\ta c b\nx a\ta x\n")
    (run,) = run_stages(config(data={"tests": {"more": "test.tsv"}})).studies["s"].runs
    assert len(pd.read_parquet(run.tests["more"])) == 1
    assert pd.read_csv("results/s/notes.csv").note.str.contains("rows are left out").sum() == 2


def test_overwriting_a_file_that_options_name_trains_anew_and_restoring_it_does_not(run_stages):
    Path("table.txt").write_text("1")
    values = with_options(deep={"files": ["table.txt"]}, mode="results", text="x" * 5000)
    plan = run_stages(values, tables=False)
    spec, before = started_experiment(*plan.experiments), folder(values)
    assert before == plan.studies["s"].runs[0].folder
    spec.expect_option_files()
    Path("table.txt").write_text("2")
    assert folder(values) != before and "model.options.deep.files=table.txt" in told(values)
    with pytest.raises(HorseshoeError, match="has changed since this job was planned"):
        spec.expect_option_files()
    Path("table.txt").write_text("1")
    assert folder(values) == before


def test_a_file_that_an_optimisers_options_name_counts_too():
    values = config(training={"optimizer": "own.py:Own", "optimizer_options": {"rates": "r.txt"}})
    found = set()
    for text in "12":
        Path("r.txt").write_text(text)
        found.add(folder(values))
    assert len(found) == 2


def test_a_file_that_runs_write_does_not_count(run_stages):
    values = with_options(log="log.txt")
    for each in (values, merge(values, {"training": {"steps": 5}})):
        (run,) = run_stages(each, tables=False).studies["s"].runs
        assert Path("log.txt").exists() and folder(each) == run.folder


def test_a_file_that_was_missing_when_nothing_trained_still_counts(run_stages, start):
    values = with_options(table="table.txt")
    start(Plan(values))
    Path("table.txt").write_text("1")
    (run,) = run_stages(values, tables=False).studies["s"].runs
    Path("table.txt").write_text("2")
    assert folder(values) != run.folder
