"""What the real workflow does, and does not do, again."""

import shutil

import pandas as pd
import pytest

CODE = "workflow/horseshoe"
ANALYSIS = {"tables": 1, "figures": 1}


@pytest.fixture(scope="module")
def original(new_project):
    project = new_project().shrink()
    project.output = project.snakemake()
    return project


@pytest.fixture
def project(new_project, original):
    return new_project(original)


def table(project, name="runs", study="composition"):
    return pd.read_parquet(project.folder / "results" / study / f"{name}.parquet")


def test_the_run_ends_with_a_table_and_the_figure(original):
    assert "median TV" in original.output
    assert "Figure: results/composition/figures/horseshoe.png" in original.output
    assert "4 of 4 runs never learned the task" in original.output
    runs = table(original).set_index(["condition", "seed", "eval_set"])
    assert set(runs.index.levels[0]) == {"right-branching-0", "right-branching-99"}
    assert not runs.learned.any()
    for key, curve in table(original, "curves").groupby(["condition", "seed", "eval_set"]):
        assert list(curve.step) == [0, 10, 20]
        assert runs.final_accuracy[key] == curve.accuracy.iloc[-1]
        assert runs.total_variation[key] == pytest.approx(curve.accuracy.diff().abs().sum() / 3)


def test_a_second_call_does_nothing_even_in_a_copy_without_metadata(original, project):
    assert "Nothing to be done" in original.snakemake()
    (next(project.folder.glob("results/datasets/*/dataset.json"))).touch()
    (next(project.folder.glob("results/composition/.tables-*"))).touch()
    assert "Nothing to be done" in project.snakemake()
    shutil.rmtree(project.folder / ".snakemake")
    assert "Nothing to be done" in project.snakemake()


def test_more_seeds_train_only_the_new_ones_and_fewer_train_none(project):
    before = project.finished()
    output = project.shrink(seeds=3).snakemake()
    assert output.count(": done;") == output.count("seed 2: done;") == 2
    assert before.items() <= project.finished().items()
    assert set(table(project).seed) == {0, 1, 2}
    assert project.shrink(seeds=[1]).pending() == ANALYSIS


def test_comments_layout_and_job_settings_rerun_nothing(project):
    project.edit(f"{CODE}/models/transformer.py", "class Stream", "# A remark.\n\nclass Stream")
    project.edit(f"{CODE}/training/loop.py", "The training loop.", "Another docstring.")
    project.edit(f"{CODE}/models/native/layers.h", "#pragma once", "// A remark.\n#pragma once")
    project.edit(f"{CODE}/grammar/builtin/question.scfg", "Det ->", "# A remark.\nDet   ->")
    project.edit(f"{CODE}/data/tasks/question.yaml", "marker: quest", "marker: quest  # a remark")
    project.edit(f"{CODE}/grammar/builtin/tense.scfg", "| her", "| her | his")
    project.edit(f"{CODE}/training/acceptor.py", '"<SEP>"', '"<BAR>"')
    jobs = {"seeds_per_job": 1, "checkpoint_minutes": 1, "learning_rate": "1e-3"}
    assert project.shrink(training=jobs, resources={"max_minutes": 9}).pending() == {}


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("figures/outcomes.py", "SMOOTHING = 0.12", "SMOOTHING = 0.2", {"figures": 1}),
        ("analysis/measures.py", "0.95, 0.05", "0.9, 0.1", ANALYSIS),
        ("models/transformer.py", "10_000", "5_000", {"train": 2} | ANALYSIS),
        ("models/native/layers.h", "1e-5", "1e-6", {"train": 2} | ANALYSIS),
        ("data/drawing.py", "wanted // 8", "wanted // 4", {"dataset": 2, "train": 2} | ANALYSIS),
        ("grammar/builtin/question.scfg", "| her", "", {"dataset": 2, "train": 2} | ANALYSIS),
    ],
)
def test_a_change_reruns_exactly_what_depends_on_it(project, name, old, new, expected):
    project.edit(f"{CODE}/{name}", old, new)
    assert project.pending() == expected


def test_a_changed_setting_destroys_no_run_and_undoing_it_finds_the_old_ones(project):
    before, old = project.finished(), table(project)
    assert project.shrink(training={"steps": 10}).pending() == {"train": 2} | ANALYSIS
    project.snakemake()
    assert before.items() < project.finished().items()
    assert table(project, "curves").step.max() == 10
    assert project.shrink().pending() == ANALYSIS
    project.snakemake()
    assert table(project).equals(old)

    listing = project.run("horseshoe", "clean")
    assert listing.count("(2 finished runs)") == 2 and len(project.finished()) == 2 * len(before)
    project.run("horseshoe", "clean", "--delete")
    assert project.finished() == before and project.pending() == {}


def test_finished_runs_can_be_kept_across_a_code_change(project):
    project.edit(f"{CODE}/models/transformer.py", "10_000", "5_000")
    output = project.shrink(keep_finished_runs=True, seeds=3).snakemake()
    assert output.count(": done;") == 2 and "4 of 6 runs were kept from earlier code" in output
    assert (table(project).earlier_code == (table(project).seed < 2)).all()
    assert "Nothing is superseded" in project.run("horseshoe", "clean")


def test_two_studies_share_a_condition(project):
    own = {
        "data": {"shares": {"decl": 50, "decl/right-branching": 0}},
        "grid": {"model.layers": [1, 2]},
    }
    project.shrink(studies=["composition", "depth"], define={"depth": own})
    assert project.pending() == {"train": 1} | ANALYSIS


def test_a_deleted_run_is_trained_again_to_the_same_table(project):
    old = table(project)
    shutil.rmtree(project.folder / old.folder[0])
    shutil.rmtree(project.folder / "results" / "datasets")
    assert project.snakemake().count(": done;") == 1
    assert table(project).equals(old) and project.pending() == {}


def test_a_failed_job_blocks_nothing_and_shows_in_status_and_partial_figures(project):
    conditions = [{"name": "fine"}, {"name": "lost", "training": {"device": "cuda", "steps": 9}}]
    study = {"conditions": conditions, "grid": {"data.shares.decl/right-branching": [0]}}
    project.shrink(seeds=3, define={"composition": study})
    project.edit(
        f"{CODE}/launch.py",
        "import sys\n",
        "import os, sys\nos.environ['CUDA_VISIBLE_DEVICES'] = ''\n",
    )
    output = project.snakemake(fails=True)
    assert "asked for a GPU" in output and "Traceback" not in output
    status = project.run("horseshoe", "status")
    assert status.splitlines()[1].split()[:5] == ["composition", "3", "0", "3", "0"]
    log = status.splitlines()[-1].partition("(log: ")[2].rstrip(")")
    assert "asked for a GPU" in (project.folder / log).read_text()
    assert "3 of 6 runs" in project.run("horseshoe", "partial")
    assert "PARTIAL" in (project.folder / "results/composition/partial/summary.txt").read_text()
    # The study's tables still rest on runs that neither this config nor this start uses.
    assert "finished runs" not in project.run("horseshoe", "clean")
    assert set(table(project, study="composition/partial").seed) == {0, 1, 2}
    assert (project.folder / "results/composition/partial/figures/horseshoe.png").exists()


def test_a_failed_dataset_shows_in_status(project):
    study = {"grid": {"data.diversity": [9999]}}
    project.shrink(define={"composition": study}).snakemake(fails=True)
    status = project.run("horseshoe", "status")
    assert "Failed: dataset diversity-9999" in status
    log = status.partition("(log: ")[2].partition(")")[0]
    assert "9999" in (project.folder / log).read_text().replace(",", "")


def test_a_job_refuses_code_that_changed_after_it_was_planned(project):
    name = table(project).folder[0].split("/")[2]
    project.edit(f"{CODE}/models/transformer.py", "10_000", "5_000")
    output = project.run(
        "python", "-P", f"{CODE}/launch.py", "train", name, "7", "0", "log", fails=True
    )
    assert "has changed since this job was planned" in output


def test_a_bad_config_stops_before_any_job(project):
    output = project.shrink(training={"setps": 3}).snakemake(fails=True)
    assert "config.yaml: training: unknown key 'setps'. Did you mean 'steps'?" in output
    assert "Traceback" not in output and "Job stats" not in output
