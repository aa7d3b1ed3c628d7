"""What jobs ask for, by dry runs, and the corrections to the SLURM plugin, with mock commands."""

import asyncio
import logging
import os
import re
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
import snakemake_executor_plugin_slurm as plugin
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from typer.testing import CliRunner

from horseshoe.cli.studies import app
from horseshoe.errors import HorseshoeError
from horseshoe.plan.config import read_configs
from horseshoe.plan.paths import gpu_marker
from horseshoe.plan.plan import Plan
from horseshoe.plan.status import status_of
from horseshoe.stages.workflow.site import read_site
from horseshoe.stages.workflow.slurm import stop_plugin_from_hanging

RELEASED = Path(__file__).parents[1] / "release/project/profiles/slurm/config.yaml"
GPU_FILE = "profiles/slurm/gpu.yaml"
ONE_CONDITION = {"composition": {"grid": {"data.shares.decl/right-branching": [0]}}}
LONG = {"steps": 1_000_000, "device": "cuda"}
MIXED = {
    "studies": ["mixed"],
    "define": {
        "mixed": {
            "conditions": [
                {"name": "cpu", "training": {"steps": 21, "device": "cpu"}},
                {"name": "auto"},
                {"name": "long", "training": LONG},
            ]
        }
    },
}


def mock_command(folder, name, script):
    """The variables under which it is found."""
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


def requests(project, *arguments):
    """The resources and threads of a dry run's jobs, by rule and condition."""
    output = project.run("snakemake", "-n", *arguments, "--quiet", "host")
    found = {}
    for rule, text in re.findall(r"^rule (\w+):\n((?:    .*\n)+)", output, re.M):
        lines = dict(line.strip().split(": ", 1) for line in text.splitlines())
        condition = lines.get("wildcards", "").partition("=")[2].partition("-")[0]
        values = dict(re.findall(r"(\w+)=([^,]+)", lines["resources"]))
        found[rule, condition] = values | {"threads": lines.get("threads", "1")}
    return found


def place(request):
    return tuple(request.get(name) for name in ("slurm_partition", "gpu", "gpu_model"))


@pytest.fixture
def mixed(new_project):
    return new_project().shrink(**MIXED)


def test_a_run_on_the_kernels_asks_for_its_threads(new_project):
    conditions = [{"name": "native"}, {"name": "sgd", "training": {"optimizer": "SGD"}}]
    study = {"conditions": conditions, "training": {"threads": 3, "device": "cpu"}}
    project = new_project().shrink(studies=["mine"], define={"mine": study})
    asked = requests(project, "--profile", "profiles/slurm")
    assert [asked["train", name]["threads"] for name in ("native", "sgd")] == ["3", "1"]


def test_each_job_asks_for_what_its_device_needs(mixed):
    mixed.edit(GPU_FILE, "# gpu_model: h100", "gpu_model: h100")
    asked = requests(mixed, "--profile", "profiles/slurm")
    cpu, auto, long = (asked["train", name] for name in ("cpu", "auto", "long"))
    assert place(cpu) == place(asked["score", "long"]) == ("cpu", "0", None)
    assert place(auto) == place(long) == ("gpu", "1", "h100")
    assert [job["threads"] for job in (cpu, auto, long)] == ["1", "1", "1"]
    # Two seeds of 1,000 s each, and one start: 20 + 2 x (2,000 + 20) / 60.
    assert long["runtime"] == "88"


def test_flags_replace_only_what_they_name_in_the_released_profile(mixed):
    profile = RELEASED.read_text().replace("# slurm_account", "slurm_account")
    profile = profile.replace("partition: cpu", "partition: cpu\n  disk_mb: 77")
    (mixed.folder / "profiles/slurm/config.yaml").write_text(profile)
    (mixed.folder / GPU_FILE).unlink()
    flags = ["--set-resources", "train:runtime=95", "--default-resources", "qos=low"]
    asked = requests(mixed, "--profile", "profiles/slurm", *flags)
    assert place(asked["train", "auto"]) == ("gpu", "1", None)
    assert place(asked["score", "auto"]) == ("cpu", "0", None)
    assert asked["train", "auto"]["runtime"] == asked["train", "cpu"]["runtime"] == "95"
    submitted = [job for (rule, _), job in asked.items() if rule in ("dataset", "train", "score")]
    shared = {(job["slurm_account"], job["qos"], job["disk_mb"]) for job in submitted}
    assert shared == {("my-lab", "low", "77")}


def test_gres_grants_a_gpu_and_scoring_can_have_one_of_a_type_with_a_hyphen(mixed):
    blocks = "train: {slurm_partition: gpu, gres: 'gpu:1'}\n"
    blocks += "score: {slurm_partition: gpu, gpu_model: a100-80gb}"
    (mixed.folder / GPU_FILE).write_text(blocks)
    flags = ["--set-resources", "train:slurm_partition=week"]
    asked = requests(mixed, "--profile", "profiles/slurm", *flags)
    assert place(asked["train", "auto"]) == place(asked["train", "cpu"]) == ("week", "0", None)
    assert [asked["train", name].get("gres") for name in ("auto", "cpu")] == ["gpu:1", None]
    assert place(asked["score", "auto"]) == ("gpu", "0", None)
    assert asked["score", "auto"]["slurm_extra"] == "--gpus-per-node=a100-80gb:1"
    assert place(asked["score", "cpu"]) == ("cpu", "0", None)


def test_a_flag_that_would_drop_an_expression_is_refused(tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.yaml").write_text("set-resources: {train: {gpu: 1 if attempt else 0}}")
    words = ["snakemake", "--profile", "mine", "--set-resources", "train:runtime=9"]
    monkeypatch.setattr("sys.argv", words)
    with pytest.raises(HorseshoeError, match="would drop `gpu: 1 if attempt else 0`"):
        read_site(tmp_path)
    monkeypatch.setattr("sys.argv", [*words, "train:gpu=1"])
    assert read_site(tmp_path).offers_gpu("train")


def test_jobs_in_a_container_call_its_python(mixed, tmp_path):
    found = mock_command(tmp_path, "singularity", "echo 'apptainer version 1.4.0'")
    output = mixed.snakemake("-np", "--quiet", "host", "--sdm", "apptainer", **found)
    assert set(re.findall(r"(\S+) -P .*launch\.py", output)) == {"python"}


def test_local_jobs_take_one_core_and_a_gpu_only_if_told_to(mixed):
    asked = requests(mixed, "--cores", "8")
    found = [asked["train", name] for name in ("auto", "long")]
    assert [(job["gpu"], job["threads"]) for job in found] == [("0", "1"), ("1", "1")]


def test_an_idle_local_gpu_is_pointed_out_when_there_is_training(new_project, tmp_path):
    cards = "echo 'GPU 0: H100 (UUID: a)'; echo '  MIG 1g.10gb Device 0'; echo 'GPU 1: H100'"
    driver = mock_command(tmp_path, "nvidia-smi", cards)
    project = new_project().shrink(seeds=1, define=ONE_CONDITION)
    hint = "add: --config 'training={device: cuda}' --resources gpu=2\n"
    assert project.snakemake("--until", "train", **driver).count(hint) == 1
    assert hint not in project.snakemake("--until", "score", **driver)


def test_estimates_count_a_jobs_start_once_and_status_follows_the_grant(
    new_project, monkeypatch, start
):
    training = {"steps": 1_000_000, "seeds_per_job": 10}
    project = new_project().shrink(seeds=450, training=training, define=ONE_CONDITION)
    monkeypatch.chdir(project.folder)
    seconds = 450 * 1000 + 45 * 20
    assert f" {seconds / 3600:.1f} " in CliRunner().invoke(app, ["estimate"]).output

    plan = Plan(read_configs([Path("config.yaml")]))
    start(plan)
    (spec,), runs = plan.experiments.values(), plan.studies["composition"].runs
    assert status_of(runs, lambda _: spec).seconds_left == pytest.approx(
        450 * spec.cost.cpu_seconds
    )
    gpu_marker(spec.name).touch()
    assert status_of(runs, lambda _: spec).seconds_left == pytest.approx(seconds)


@pytest.fixture
def corrected(monkeypatch):
    for owner, name in [
        (plugin.Executor, "check_active_jobs"),
        (plugin, "query_job_status"),
    ]:
        monkeypatch.setattr(owner, name, getattr(owner, name))  # to be put back
    monkeypatch.setattr(plugin, "get_min_job_age", lambda: 300)
    monkeypatch.setattr(plugin, "is_query_tool_available", lambda name: name == "squeue")
    stop_plugin_from_hanging()


@pytest.mark.parametrize(
    ("states", "verdict"),
    [
        ("RUNNING PREEMPTED PREEMPTED", "error"),
        ("RUNNING NODE_FAIL NODE_FAIL", "error"),
        ("RUNNING absent absent", "error"),
        ("absent absent", "error"),
        ("RUNNING PREEMPTED absent", "error"),
        ("CANCELLED", "error"),
        ("RUNNING PREEMPTED PENDING RUNNING PREEMPTED PENDING COMPLETED", "success"),
        ("RUNNING down down down absent RUNNING COMPLETED", "success"),
    ],
)
def test_a_job_is_reported_once_slurm_has_done_with_it(
    corrected, monkeypatch, tmp_path, states, verdict
):
    executor = MagicMock(run_uuid="run", logger=logging.getLogger("mock"))
    executor.configure_mock(next_seconds_between_status_checks=170, _status_query_calls=0)
    executor.configure_mock(_status_query_min_seconds=0, _status_query_max_seconds=0)
    executor.get_status_command.return_value = "squeue"
    executor.workflow.executor_settings = plugin.ExecutorSettings(requeue=True, status_attempts=1)
    job = SimpleNamespace(resources={})
    active = [SubmittedJobInfo(job, "7", {"slurm_logfile": tmp_path / "7.log"})]

    async def check():
        return [each async for each in plugin.Executor.check_active_jobs(executor, active)]

    for state in states.split():
        assert len(active) == 1
        script = {"absent": "echo '8|RUNNING'", "down": "exit 1"}.get(state, f"echo '7|{state}'")
        monkeypatch.setenv("PATH", mock_command(tmp_path, "squeue", script)["PATH"])
        active = asyncio.run(check())
        assert executor.next_seconds_between_status_checks <= 150  # half of MinJobAge
    reports = [name for name, _, _ in executor.method_calls if name.startswith("report_job")]
    assert not active and reports == [f"report_job_{verdict}"]


def test_an_untested_version_of_the_plugin_is_left_alone(monkeypatch):
    monkeypatch.setattr("horseshoe.stages.workflow.slurm.version", lambda _: "2.99.0")
    before = plugin.Executor.check_active_jobs, plugin.query_job_status
    stop_plugin_from_hanging()
    assert (plugin.Executor.check_active_jobs, plugin.query_job_status) == before
