"""What the real workflow does, and does not do, again."""

import json
import os
import pty
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pandas as pd
import pytest

CODE = "workflow/horseshoe"
FIGURES = {"draw_figures": 1, "figures_of_study": 8, "summary_page": 1}
ANALYSIS = {"start_study": 1, "tables_of_study": 1} | FIGURES
SCORING = {"score": 2} | ANALYSIS
TRAINING = {"train": 1, "collect_seed": 2} | SCORING
TABLES = "results/composition/runs.parquet"  # a target that spares the figures

AS_A_MODULE = """
from horseshoe import workflow_file

configfile: "config.yaml"

module hs:
    snakefile: workflow_file()
    config: config

use rule * from hs as hs_*
"""


@pytest.fixture(scope="module")
def original(new_project):
    project = new_project().shrink()
    project.graph = project.snakemake("--rulegraph")
    project.output = project.snakemake()
    return project


@pytest.fixture
def project(new_project, original):
    return new_project(original)


def table(project, name="runs", study="composition"):
    return pd.read_parquet(project.folder / "results" / study / f"{name}.parquet")


def edges(graph):
    names = dict(re.findall(r'(\d+)\[label = "(\w+)', graph))
    return {(names[a], names[b]) for a, b in re.findall(r"(\d+) -> (\d+)", graph)}


def test_the_run_says_little_and_ends_with_a_table_and_the_figure(original):
    assert "Runs to train: 2" in original.output and len(original.output.splitlines()) < 50
    assert "Figure: results/composition/figures/horseshoe.png" in original.output
    assert "2 of 2 runs did not learn the task" in original.output
    for folder in map(original.folder.joinpath, original.trained()):  # stored once, not twice
        assert (folder / "weights.safetensors").samefile(folder / ".stored/weights")
    runs = table(original).set_index(["condition", "seed", "eval_set"])
    assert set(runs.index.levels[0]) == {"right-branching-0"}
    for key, curve in table(original, "curves").groupby(["condition", "seed", "eval_set"]):
        assert list(curve.step) == [0, 10, 20]
        assert runs.final_accuracy[key] == runs.full_accuracy[key]
        # Step 0 lies in the first sixth of training, so two evaluations count.
        _, middle, last = curve.accuracy
        assert runs.total_variation[key] == pytest.approx(abs(last - middle) / 2)


def test_the_graph_has_every_stage_and_finished_runs_stay_in_it(original):
    stages = ["grammar", "dataset", "train", "collect_seed", "score", "tables_of_study"]
    stages += ["draw_figures", "figures_of_study", "summary_page"]
    assert set(pairwise(stages)) <= edges(original.graph)
    assert edges(original.snakemake("--rulegraph")) == edges(original.graph)
    summary = original.snakemake("--summary")
    for folder in original.trained():
        for name in ("weights.safetensors", "predictions.parquet"):
            assert re.search(rf"^{folder}/{name}\t.*\tno update$", summary, re.M)


def test_a_second_call_does_nothing_even_in_a_copy_without_metadata(original, project):
    assert "Nothing to be done" in original.snakemake()
    made = sorted(original.folder.glob("results/**/*"), key=lambda path: path.stat().st_mtime)
    for age, path in enumerate(made):  # The first file that was made becomes the newest, and so on.
        os.utime(project.folder / path.relative_to(original.folder), (0, time.time() + 50 - age))
    shutil.rmtree(project.folder / ".snakemake")
    assert "Nothing to be done" in project.snakemake()
    shutil.rmtree(project.folder / "results/.plan")
    assert "Nothing to be done" in project.snakemake()


def test_more_seeds_train_only_the_new_ones_and_fewer_train_none(project):
    before = project.finished()
    assert (
        project.shrink(seeds=3).pending() == {"train": 1, "collect_seed": 1, "score": 1} | ANALYSIS
    )
    project.snakemake(TABLES)
    assert before.items() <= project.finished().items()
    assert set(table(project).seed) == {0, 1, 2}
    # Seed 2 was trained alone, and would now share a job.
    assert project.shrink(seeds=[1, 2]).pending() == ANALYSIS


def test_comments_layout_and_job_settings_rerun_nothing(project):
    project.edit(f"{CODE}/training/loop.py", "\nimport ", "\n# A remark.\n\nimport ")
    project.edit(f"{CODE}/training/schedule.py", '"""', '"""Another docstring. ')
    project.edit(f"{CODE}/engines/native/layers.h", "#pragma once", "// A remark.\n#pragma once")
    project.edit(f"{CODE}/grammar/builtin/question.scfg", "Det ->", "# A remark.\nDet   ->")
    project.edit(f"{CODE}/data/tasks/question.yaml", "marker: quest", "marker: quest  # a remark")
    project.edit(f"{CODE}/grammar/builtin/tense.scfg", "| her", "| her | his")
    project.edit("workflow/rules/training.smk", "rule train:", "# A remark.\nrule train:")
    jobs = {"seeds_per_job": 1, "checkpoint_minutes": 1, "learning_rate": "1e-3"}
    assert project.shrink(training=jobs, resources={"max_minutes": 9}).pending() == {}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("matplotlibrc", FIGURES),
        (f"{CODE}/figures/plot.py", FIGURES),
        (f"{CODE}/analysis/statistics/claims.py", ANALYSIS),
        (f"{CODE}/evaluation/predictions.py", SCORING),
        (f"{CODE}/engines/native/layers.h", TRAINING),
        (f"{CODE}/data/tasks/drawing.py", {"dataset": 1} | TRAINING),
    ],
)
def test_an_edit_reruns_exactly_what_depends_on_it(project, name, expected):
    with (project.folder / name).open("a") as file:
        file.write("EDITED = 1\n")
    output = project.snakemake("-n")
    assert project.job_counts(output) == expected
    assert ("2 earlier runs" in output and "horseshoe record" in output) == ("train" in expected)


def test_a_changed_setting_destroys_no_run_and_undoing_it_finds_the_old_ones(project):
    before, old = project.finished(), table(project)
    project.shrink(training={"steps": 10}).snakemake(TABLES)
    assert before.items() < project.finished().items()
    assert table(project, "curves").step.max() == 10
    assert project.shrink().pending() == ANALYSIS
    project.snakemake(TABLES)
    assert table(project).equals(old) and project.pending() == FIGURES

    listing = project.run("horseshoe", "clean")
    assert listing.count("(2 finished runs)") == 1 and len(project.finished()) == 2 * len(before)
    project.run("horseshoe", "clean", "--delete")
    assert project.finished() == before and len(list(project.folder.glob("results/runs/*"))) == 1


def test_finished_runs_can_be_kept_across_a_code_change(project):
    project.edit(f"{CODE}/training/loop.py", "\ndef ", "\nEDITED = 1\ndef ")
    before = project.trained()
    output = project.shrink(keep_finished_runs=True, seeds=3).snakemake(TABLES)
    assert len(project.trained().items() - before.items()) == 1
    assert "2 of 3 runs were kept from earlier code" in output
    assert (table(project).earlier_code == (table(project).seed < 2)).all()
    assert "Nothing is superseded" in project.run("horseshoe", "clean")


def test_a_deleted_run_is_trained_again_to_the_same_table(project):
    old, before = table(project), project.trained()
    shutil.rmtree(project.folder / old.folder[0])
    for name in ("datasets", "grammars"):
        shutil.rmtree(project.folder / "results" / name)
    project.snakemake(TABLES)
    assert [folder for folder, _ in project.trained().items() - before.items()] == [old.folder[0]]
    numbers = [name for name in old if "seconds" not in name]
    assert table(project)[numbers].equals(old[numbers])


def test_tables_follow_runs_that_were_trained_behind_snakemakes_back(project):
    folder = next(iter(project.trained()))
    project.edit(f"{folder}/run.json", '"finished_at": "2', '"finished_at": "3')
    assert project.pending() == ANALYSIS


def test_forced_jobs_train_nothing_and_touching_deletes_nothing(project):
    files = project.finished()
    assert project.pending("--forcerun", "score") == SCORING
    project.edit("workflow/rules/training.smk", "} train {", "}  train {")
    output = project.snakemake("--until", "collect_seed", "--forcerun", "train")
    assert "horseshoe retrain" in output and project.finished() == files
    readings = project.folder / next(iter(project.trained())) / "probes/0123456789.parquet"
    readings.parent.mkdir()
    readings.touch()
    project.snakemake("--touch", "--forceall")
    assert project.finished() == files and readings.exists()
    project.snakemake("--delete-all-output")
    assert project.pending(TABLES).keys() >= {"score"} and len(project.trained()) == 2


def test_a_marked_run_is_trained_again_and_a_failure_then_loses_nothing(project):
    before, files = project.trained(), project.finished()
    second = next(folder for folder in before if folder.endswith("seed-1"))
    assert "1 runs will be trained again" in project.run("horseshoe", "retrain", second)
    project.edit(f"{CODE}/launch.py", "    spec = ", "    sys.exit('broken')\n    spec = ")
    output = project.snakemake("--no-hooks", "--forcerun", "train", "--until", "score", fails=True)
    assert re.search(r"Failed: train .*broken \(log: results/logs/", output)
    assert project.finished() == files

    project.edit(f"{CODE}/launch.py", "    sys.exit('broken')\n", "")
    project.snakemake("--until", "collect_seed")
    assert [folder for folder, _ in project.trained().items() - before.items()] == [second]
    weights = f"{second}/weights.safetensors"
    assert project.finished()[weights] == files[weights]


@contextmanager
def held_up(project, *arguments):
    """Runs Snakemake, and holds its training jobs up at their start until the block ends."""
    wait = "import os\nif 'train' in os.sys.argv: os.system(os.getenv('WAIT', ''))\n"
    project.edit(f"{CODE}/launch.py", "import os\n", wait)
    command = "touch started; while [ ! -e go ]; do sleep 0.1; done"
    process = project.start("snakemake", "--cores", "1", *arguments, WAIT=command)
    try:
        project.wait_for("started", process)
        yield process
    finally:
        (project.folder / "go").touch()
        process.output = process.communicate(timeout=600)[0]


def test_a_job_uses_its_own_plan_whatever_a_second_snakemake_plans(project):
    with (project.folder / "Snakefile").open("a") as file:
        file.write("\nrule nothing:\n    output: touch('nothing')\n")
    with held_up(project.shrink(seeds=3), TABLES) as first:
        project.snakemake("nothing", "--config", "seeds=1", "training={keep_steps: [10]}")
    assert first.returncode == 0, first.output
    assert set(table(project).seed) == {0, 1, 2}
    assert not list(project.folder.glob("results/runs/*/*/weights-10.safetensors"))


def test_it_runs_in_another_directory_and_as_a_renamed_module(project):
    lab = project.folder / "lab"
    lab.mkdir()
    shutil.copy(project.folder / "config.yaml", lab)
    assert project.pending("--directory", "lab", TABLES)["train"] == 1
    assert (lab / "results/.plan").exists()
    (project.folder / "Snakefile").write_text(AS_A_MODULE)
    output = project.shrink(seeds=3).snakemake(TABLES)
    assert project.job_counts(output)["hs_train"] == 1 and set(table(project).seed) == {0, 1, 2}


def test_a_profile_without_the_logger_still_gets_the_summary_and_each_failure(project):
    project.edit("profiles/default/config.yaml", "logger: horseshoe", "")
    study = {"grid": {"data.diversity": [9999]}}
    project.shrink(studies=["composition", "bad"], define={"bad": study}, stable_below=0.5)
    output = project.snakemake(TABLES, "results/bad/runs.parquet", fails=True)
    assert "2 of 2 runs did not learn" in output
    assert re.search(r"Failed: dataset diversity-9999.*\(log: ", output)
    status = project.run("horseshoe", "status")
    assert "Failed: dataset diversity-9999" in status
    log = status.partition("(log: ")[2].partition(")")[0]
    assert "9999" in (project.folder / log).read_text().replace(",", "")


def test_a_run_that_snakemake_takes_for_incomplete_is_not_trained_again(project):
    """As when Snakemake is killed, and its job runs on to the end."""
    before = project.finished()
    folder = next(iter(project.trained()))[:-1] + "2"
    with held_up(project.shrink(seeds=3), f"{folder}/run.json") as process:
        process.kill()
    project.wait_for("results/.plan/trained/*/2.json")
    project.snakemake("--unlock")
    finished = project.trained()
    assert len(finished) == 3
    project.snakemake(TABLES)
    assert project.trained() == finished and before.items() < project.finished().items()
    assert set(table(project).seed) == {0, 1, 2}


def test_a_users_rules_get_any_stages_file_and_the_usual_triggers(project):
    manual = (Path(__file__).parents[2] / "docs" / "rules.md").read_text()
    (shown,) = re.findall(r"```python\n(.*?)```", manual, re.S)
    project.shrink(seeds=[0, 1, 2, 3], training={"keep_steps": [10]})
    second = next(f for f in project.trained() if "branching-0" in f)[:-1] + "3"
    dataset = next(project.folder.glob("results/datasets/*branching-0-*")).name
    wanted = [f"{second}/weights-10.safetensors", f"results/datasets/{dataset}/ood.parquet"]
    wanted += [f"{second}/curves.parquet", "results/composition/notes.csv"]
    with (project.folder / "Snakefile").open("a") as file:
        file.write(f"\n{shown}\nonstart:\n    print('my own hook')\n")
        file.write(f"rule mine:\n    input: {wanted}\n    params: n=1\n    output: touch('mine')\n")
    assert "my own hook" in project.snakemake("mine", "sizes")
    assert len((project.folder / "results/sizes.txt").read_text().splitlines()) == 4 + 1
    assert all((project.folder / path).exists() for path in wanted)
    project.edit("Snakefile", "n=1", "n=2")
    assert project.pending("mine", "sizes") == {"mine": 1}
    # A run that the config no longer has is a plain file.
    assert project.shrink().pending("mine")["mine"] == 1


def test_a_failed_job_blocks_nothing_and_shows_in_status_and_partial_figures(project):
    conditions = [{"name": "fine"}, {"name": "lost", "training": {"device": "cuda", "steps": 9}}]
    study = {"conditions": conditions, "grid": {"data.shares.decl/right-branching": [0]}}
    project.shrink(seeds=3, define={"composition": study})
    output = project.snakemake(fails=True, CUDA_VISIBLE_DEVICES="")
    assert re.search(r"Failed: train lost.*asked for a GPU.*\(log: ", output)
    assert "Traceback" not in output and "launch.py" not in output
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


def test_after_a_failure_the_old_tables_are_aside_and_go_once_there_are_new_ones(project):
    study = project.folder / "results/composition"
    (study / "notes.md").write_text("mine")
    before = {p.relative_to(study): p.read_bytes() for p in study.rglob("*") if p.is_file()}
    project.shrink(training={"device": "cuda", "steps": 9}).snakemake("-n")
    assert all((study / path).read_bytes() == content for path, content in before.items())
    output = project.snakemake(fails=True, CUDA_VISIBLE_DEVICES="")
    assert "are in results/composition/outdated" in output
    assert [path.name for path in study.glob("*.*")] == ["notes.md"]
    assert not list(study.glob("figures/*")) and before.pop(Path("notes.md"))
    assert all((study / "outdated" / p).read_bytes() == content for p, content in before.items())
    assert "finished runs" not in project.run("horseshoe", "clean")
    project.shrink().snakemake()
    assert not (study / "outdated").exists() and all((study / path).exists() for path in before)


def test_the_workflow_reads_its_command_line_as_our_commands_do(project):
    (project.folder / "a.yaml").write_text("seeds: 5")
    (project.folder / "b.yaml").write_text("define: {composition: {grid: {model.layers: [2, 3]}}}")
    options = "{maximize: false, weight_decay: 1e-4}"
    words = ["--configfile", "a.yaml", "--configfile", "b.yaml", "--config", "seeds=1"]
    words.append(f"training={{optimizer_options: {options}}}")
    with (project.folder / "Snakefile").open("a") as file:
        file.write("\nrule nothing:\n    output: touch('nothing')\n")
    project.edit("Snakefile", "\ninclude:", '\nconfig["model"]["width"] = 8\ninclude:')
    project.snakemake("nothing", *words)
    study = json.loads((project.folder / "results/.plan/studies/composition.json").read_text())
    assert [run["condition"] for run in study["runs"]] == ["layers-2", "layers-3"]
    spec = project.folder / f"results/.plan/{Path(study['runs'][0]['folder']).parent.name}.json"
    settings = json.loads(spec.read_text())["settings"]
    assert settings["training"]["optimizer_options"] == {"maximize": False, "weight_decay": 1e-4}
    assert settings["model"]["width"] == 8
    assert project.run("horseshoe", "estimate", *words).splitlines()[1].split()[1] == "2"
    assert (project.folder / "results/composition/runs.csv").exists()  # it was no target


def test_an_edited_transformer_is_trained_and_scored_as_edited_or_refused(project):
    project.edit(f"{CODE}/models/transformer.py", "nn.ReLU()", "nn.Tanh()")
    output = project.shrink(seeds=1).snakemake(TABLES, fails=True)
    assert "Set `training.backend: plain`" in output
    project.shrink(seeds=1, training={"backend": "plain", "steps": 60}).snakemake(TABLES)
    runs = table(project)
    assert list(runs.full_accuracy) == list(runs.final_accuracy)


def test_a_job_refuses_code_that_changed_after_it_was_planned(project):
    with held_up(project.shrink(seeds=3), TABLES) as process:
        project.edit(f"{CODE}/training/loop.py", "\ndef ", "\nEDITED = 1\ndef ")
    output = process.output
    assert "has changed since this job was planned" in output


def test_a_bad_config_stops_before_any_job(project):
    output = project.snakemake("--config", "sedes=3", fails=True)
    assert "--config: unknown key 'sedes'. Did you mean 'seeds'?" in output
    output = project.shrink(training={"setps": 3}).snakemake(fails=True)
    assert "config.yaml: training: unknown key 'setps'. Did you mean 'steps'?" in output
    assert "Traceback" not in output and "Job stats" not in output


def test_a_terminal_gets_a_live_display(project):
    project.shrink(seeds=3)
    ours, theirs = pty.openpty()
    command = [Path(sys.executable).parent / "snakemake", "--cores", "2", TABLES]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        command, cwd=project.folder, env=environment, stdout=theirs, stderr=theirs
    ):
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError), open(ours, "rb", buffering=0) as terminal:  # noqa: PTH123
            while True:  # until the other side closes
                shown += terminal.read(4096)
    assert b"2 of 3 runs done" in shown and b"3 of 3 runs done" in shown
    assert b"\x1b[2K" in shown and b"Finished job" not in shown


def test_an_earlier_stage_and_a_later_replay_are_jobs_that_run_once(project):
    study = {"pretrain": {"training": {"steps": 6}}, "seeds": 1}
    tables = "results/mine/runs.parquet"
    project.shrink(studies=["mine"], define={"mine": study}).snakemake(tables)
    trained = project.trained()
    study |= {"training": {"keep_steps": {"every": 10}, "threads": 2}, "probes": ["norms"]}
    project.shrink(studies=["mine"], define={"mine": study}).snakemake(tables)
    assert sorted(set(table(project, "probes", "mine").step)) == [0, 10, 20]
    assert project.trained() == trained and not project.pending(tables)


def test_forks_and_probes_are_jobs_and_retrain_no_parent(project):
    before = project.finished()
    study = {"grid": {"data.shares.decl/right-branching": [0]}, "probes": ["interpolation"]}
    project.shrink(define={"composition": study | {"forks": {"steps": [10], "copies": 2}}})
    assert project.pending(TABLES) == {
        "start_study": 1,
        "train": 2,
        "collect_seed": 4,
        "score": 5,
        "tables_of_study": 1,
    }
    assert project.run("horseshoe", "estimate").splitlines()[1].split()[:3] == [
        "composition",
        "6",
        "4",
    ]
    project.snakemake(TABLES)
    assert before.items() <= project.finished().items() and project.pending(TABLES) == {}
    forks, runs = table(project, "forks"), table(project).query("eval_set == 'ood'")
    assert list(forks[forks["copy"] == 0].final_accuracy) == list(runs.final_accuracy)
    assert len(forks) == 4 and set(table(project, "probes").probe) == {"interpolation"}
    assert project.run("horseshoe", "status").splitlines()[1].split()[:2] == ["composition", "6"]
    assert "fork-" not in project.run("horseshoe", "clean")
