"""Results folders as people really leave them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from safetensors.numpy import save
from typer.testing import CliRunner

from horseshoe import HorseshoeError, load_tables
from horseshoe.analysis.study import write_study
from horseshoe.cli.main import app
from horseshoe.files import write_text
from horseshoe.plan.command_line import CommandLine
from horseshoe.plan.config import merge
from horseshoe.plan.jobs import Jobs
from horseshoe.plan.paths import STARTS
from horseshoe.plan.plan import Plan
from horseshoe.stages import run as stages
from horseshoe.stages.start import record_start
from horseshoe.training import runs

CONFIG = {
    "studies": ["s"],
    "seeds": 2,
    "data": {"train_rows": 100, "validation_rows": 10, "ood_rows": 10},
    "model": {"layers": 1, "width": 8, "heads": 2},
    "training": {"steps": 4, "warmup_steps": 0},
    "define": {"s": {}},
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory, run_stages):
    folder = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        Path("config.yaml").write_text(yaml.safe_dump(CONFIG))
        run_stages(CONFIG)
    return folder


@pytest.fixture
def experiment(finished, tmp_path, monkeypatch):
    shutil.copytree(finished, tmp_path / "lab")
    monkeypatch.chdir(tmp_path / "lab")
    (folder,) = Path("results/runs").iterdir()
    return folder


def command(*words):
    return CliRunner().invoke(app, list(words), catch_exceptions=False).output


def supersede(experiment):
    old = experiment.with_name("old-0123456789-abcdef")
    shutil.copytree(experiment, old)
    return old


def test_clean_deletes_nothing_unless_every_config_loads(experiment):
    old = supersede(experiment)
    Path("workflow/presets").mkdir(parents=True)
    Path("workflow/presets/mine.yaml").write_text("sedes: 3")
    with pytest.raises(HorseshoeError, match=r"Nothing was deleted: .*mine\.yaml"):
        command("clean", "--delete")
    assert runs.is_whole(old / "seed-0") and "does not load" in command("clean")


def test_clean_touches_only_what_horseshoe_made(experiment, tmp_path):
    old = supersede(experiment)
    (old / "seed-0" / "notes.txt").write_text("mine")
    shutil.copytree(experiment, "results/runs/backup-2026-12")
    shutil.copytree(experiment, tmp_path / "elsewhere")
    Path("results/runs/link-9876543210-abcdef").symlink_to(tmp_path / "elsewhere")
    listed = command("clean", "--delete")
    assert old.name in listed and "backup" not in listed and "link" not in listed
    assert [path.name for path in old.rglob("*")] == ["seed-0", "notes.txt"]
    for folder in (experiment, Path("results/runs/backup-2026-12"), tmp_path / "elsewhere"):
        assert runs.is_whole(folder / "seed-1")


def last_run_plainly(run_stages, *words):
    """Runs a command line, and then config.yaml alone. Returns the former's experiment."""
    line = CommandLine.parse(list(words))
    plan = run_stages(line.read(), tables=False)
    record_start(Jobs(plan).to_save(command_line=line.as_json(edited=False)))
    record_start(Jobs(Plan(CONFIG)).to_save())
    for study in Path("results/.plan/studies").glob("[!s]*"):
        study.unlink()
    return Path("results/runs", *plan.experiments)


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("configs/deep/wide.yml", {"model": {"width": 16}}, []),
        ("wide.json", {"model": {"width": 16}}, []),
        ("more.yaml", {"define": {"t": {"model": {"width": 16}}}}, ["--config", "studies=[t]"]),
    ],
)
def test_clean_keeps_the_runs_of_any_config_in_the_project(
    experiment, run_stages, name, values, words
):
    write_text(Path(name), json.dumps(values))
    write_text(Path("other.yaml"), "name: ci\njobs: {}\nmodel: none\n")
    folder = last_run_plainly(run_stages, "--configfile", name, *words)
    shutil.rmtree(STARTS)
    assert "Nothing is superseded" in command("clean", "--delete")
    Path(name).unlink()
    assert "Deleted 1 folders" in command("clean", "--delete") and not folder.exists()


def test_clean_keeps_the_runs_of_a_command_line_that_was_run_or_is_named(experiment, run_stages):
    Path("a.yaml").write_text("model: {width: 16}")
    Path("b.yaml").write_text("training: {steps: 3}")
    words = ["--configfile", "a.yaml", "b.yaml", "--config", "model={layers: 2}"]
    folder = last_run_plainly(run_stages, *words)
    (start,) = STARTS.iterdir()
    said = command("clean", "--delete")
    assert "Nothing is superseded" in said and f"To give them up, delete {start}" in said
    start.unlink()
    assert folder.name in command("clean")
    assert "Nothing is superseded" in command("clean", *words, "--delete")


@pytest.mark.parametrize(
    "text",
    [
        "studies: [s]\nseeds: [1\n",
        "data: {files: {ood: moved.tsv}}",
        "define: {t: {data: {files: {ood: moved.tsv}}}}",
    ],
)
def test_a_config_anywhere_that_does_not_load_stops_the_deletion(experiment, text):
    old = supersede(experiment)
    write_text(Path("configs/mine.yaml"), text)
    with pytest.raises(HorseshoeError, match=r"Nothing was deleted: configs/mine\.yaml"):
        command("clean", "--delete")
    assert runs.is_whole(old / "seed-0")


def test_clean_keeps_what_recording_an_edit_would_bring_back(experiment, monkeypatch):
    shutil.rmtree("results/s")
    shutil.rmtree("results/.plan")
    monkeypatch.setattr("horseshoe.plan.identity.known.source_hash", lambda *_: "123456")
    assert "Nothing is superseded" in command("clean", "--delete")


def test_retraining_and_cleaning_leave_a_users_files_of_any_name(experiment, run_stages):
    folder, values = experiment / "seed-0", merge(CONFIG, {"training": {"tensorboard": True}})
    names = ["sae-3", "weights-2", "weights-2-pruned", "state-1", "checkpoint-2", "checkpoint-best"]
    theirs = [f"{name}.safetensors" for name in names] + ["checkpoint-9/model.bin", "state-1.png"]
    theirs += ["tests/mine.parquet", "probes/sae.parquet", "tensorboard/events.out.tfevents.1.me"]
    for name in theirs:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(save({"w": np.zeros(2)}))
    shutil.copy(folder / runs.WEIGHTS, folder / "weights-3.safetensors")
    for _ in range(2):
        command("retrain", str(folder))
        run_stages(values)
    assert not (folder / "weights-3.safetensors").exists()
    assert len(list(folder.glob("tensorboard/events.*"))) == 2
    old = supersede(experiment) / "seed-0"
    command("clean", "--delete")
    assert {str(p.relative_to(old)) for p in old.rglob("*") if p.is_file()} == set(theirs)


def test_tables_that_are_set_aside_twice_both_open(experiment, run_stages):
    command("partial")
    for steps in (3, 2):
        values = merge(CONFIG, {"training": {"steps": steps}})
        stages.start_study(Jobs(Plan(values)).to_save(), "s")
        assert not [*Path("results/s").glob("*.*"), *Path("results/s/partial").glob("*.*")]
        plan = run_stages(values, tables=False)
        write_study(plan.studies["s"], Path("results/s"))
    tables = [load_tables(f"results/s/{name}") for name in ("outdated", "outdated-2", "")]
    assert [each["curves"].step.max() for each in tables] == [4, 3, 2]
    assert Path(tables[0]["runs"].folder[0]) == (experiment / "seed-0").absolute()


def test_two_machines_names_for_one_experiment_both_count(experiment, run_stages):
    other = experiment.with_name(f"theirs-{experiment.name.partition('-')[2]}")
    other.mkdir()
    (experiment / "seed-1").rename(other / "seed-1")
    (dataset,) = Path("results/datasets").iterdir()
    shutil.copytree(dataset, dataset.with_name(f"theirs-{dataset.name.partition('-')[2]}"))
    plan = Plan(CONFIG)
    assert set(plan.records) == {str(experiment / "seed-0"), str(other / "seed-1")}
    assert not Jobs(plan).to_score
    assert "Nothing is superseded" in command("clean")


@pytest.mark.parametrize("name", [runs.RECORD, runs.HEARTBEAT])
def test_an_empty_file_is_named_and_stops_nothing(experiment, name):
    if name == runs.HEARTBEAT:
        runs.mark_for_retraining(experiment / "seed-1")
    (experiment / "seed-1" / name).write_text("")
    status = command("status")
    assert status.splitlines()[1].split()[:5] == ["s", "1", "0", "1", "0"]
    assert f"seed-1/{name}" in status and "again" in status
    assert "Nothing is superseded" in command("clean")
    if name == runs.RECORD:
        stages.tables(Jobs(Plan(CONFIG)).to_save(), "s")
        tables = load_tables("results/s")
        assert set(tables["runs"].seed) == {0} and tables["notes"].note.str.contains("seed-1").any()


@pytest.mark.parametrize("backup", [None, ".kept", ".replaced"])
def test_a_run_whose_visible_files_were_deleted_comes_back(experiment, backup):
    folder = experiment / "seed-0"
    before = [(folder / name).read_bytes() for name in runs.TRAINED]
    if backup:  # as release 0.2 left it when it was killed
        shutil.rmtree(folder / runs.STORE)
        shutil.copytree(folder, folder / backup, ignore=shutil.ignore_patterns(".*"))
    for name in runs.TRAINED:
        (folder / name).unlink()
    assert str(folder) in Plan(CONFIG).records
    assert [(folder / name).read_bytes() for name in runs.TRAINED] == before


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_a_user_restores_replaces_the_stored_one(experiment, monkeypatch, has_links):
    def refuse(*_):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    folder = experiment / "seed-0"
    write_text(folder / runs.WEIGHTS, "restored")
    runs.store(folder)
    (folder / runs.WEIGHTS).unlink()
    runs.publish(folder)
    assert (folder / runs.WEIGHTS).read_text() == "restored"


def test_weights_that_were_deleted_for_good_are_missed_only_when_needed(experiment, run_stages):
    folder = experiment / "seed-0"
    before = (folder / runs.WEIGHTS).read_bytes()
    for path in (folder / runs.WEIGHTS, runs.stored_path(folder, runs.WEIGHTS)):
        path.unlink()
    assert not Jobs(Plan(CONFIG)).to_train
    (folder / runs.PREDICTIONS).unlink()
    assert Jobs(Plan(CONFIG)).to_train == {str(folder)}
    run_stages(CONFIG, tables=False)
    assert (folder / runs.WEIGHTS).read_bytes() == before


def test_a_studys_runs_can_be_marked_for_retraining_and_unmarked(experiment):
    assert "2 runs will be trained again" in command("retrain", "s")
    assert len(Jobs(Plan(CONFIG)).to_train) == 2 and runs.is_whole(experiment / "seed-0")
    command("retrain", "--cancel", "s")
    assert not Jobs(Plan(CONFIG)).to_train
    with pytest.raises(HorseshoeError, match="neither a finished run's folder nor a study"):
        command("retrain", "results")


def test_fifty_long_seeds_share_one_job_with_a_short_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    seeds = list(range(10_000, 60_000, 1_000))
    jobs = Jobs(Plan(CONFIG | {"seeds": seeds, "training": {"seeds_per_job": 50}}))
    (group,) = jobs.groups.values()
    assert [run.seed for run in group.runs] == seeds and len(group.name) < 40


def test_watching_shows_each_runs_curve_so_far(experiment):
    runs.mark_for_retraining(experiment / "seed-1")
    news = {"log": "", "step": 1, "steps": 2, "accuracies": {"ood": [0.25, 0.0, 0.5, 1.0, 1.0]}}
    (experiment / "seed-1" / runs.HEARTBEAT).write_text(json.dumps(news))
    under_way, done = (line.split() for line in command("status", "--watch").splitlines()[-2:])
    assert under_way == ["s", "1", "▃▃▃▃▁▁▁▁▁▅▅▅▅▅██████" + "·" * 20, "100%"]
    final = load_tables("results/s")["runs"].query("eval_set == 'ood'").final_accuracy.iloc[0]
    assert done[1::2] == ["0", f"{final:.0%}"] and "·" not in done[2]


def test_tensorboard_events_are_written_in_training_and_read_back(experiment, run_stages):
    run_stages(merge(CONFIG, {"seeds": [2, 3], "training": {"tensorboard": True}}))
    command("curves", str(experiment), "--metric", "accuracy/ood", "--out", "read")
    ours = load_tables("results/s")["curves"].query("eval_set == 'ood'")
    read = load_tables("read")["curves"]
    assert list(read.step) == list(ours.step) == [0, 4, 0, 4]
    assert list(read.accuracy) == pytest.approx(list(ours.accuracy))


def test_runs_that_two_studies_share_take_their_time_once(experiment):
    def time_left(*studies):
        changes = {"studies": studies, "seeds": 3, "training": {"steps": 10**6}}
        values = merge(CONFIG, changes) | {"define": {name: {} for name in studies}}
        Path("more.yaml").write_text(yaml.safe_dump(values))
        return command("status", "--configfile", "more.yaml").splitlines()[-1]

    assert "to go" in time_left("s") and time_left("s", "twin") == time_left("s")
