"""The shipped profile on a real one-node cluster: see cluster.sh."""

import os
import re
import subprocess
from typing import NamedTuple

import pytest

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif("HORSESHOE_TEST_CLUSTER" not in os.environ, reason="run `make test-slurm`"),
]
FIRST = re.compile(r"rule_train.*_0-1")  # the job of seeds 0 and 1
PROFILE = ["--profile", "profiles/slurm", "--latency-wait", "1"]
STUDY = {"composition": {"grid": {"data.shares.decl/right-branching": [0]}}}
ADDED_TO_SNAKEFILE = """
from snakemake_executor_plugin_slurm import Executor

# The plugin would wait 10 s longer at each look.
Executor.next_seconds_between_status_checks = property(lambda _: 1, lambda *_: None)

rule sizes:
    input:
        expand("{run}/weights.safetensors", run=jobs.runs("composition")),
    output:
        "results/sizes.txt",
    shell:
        "(echo $SLURM_JOB_ID; wc -c {input:q}) > {output:q}"
"""


class Submitted(NamedTuple):
    comment: str
    number: str
    partition: str
    gpus: str
    cpus: str
    limit: str
    folder: str


@pytest.fixture
def cluster(new_project):
    project = new_project()
    with (project.folder / "Snakefile").open("a") as file:
        file.write(ADDED_TO_SNAKEFILE)
    return project


def queue(project, states="all"):
    fields = "Comment:200,JobID,Partition,tres-per-node:40,NumCPUs,TimeLimit,WorkDir:300"
    command = ["squeue", "--noheader", "--sort=i", f"--states={states}", f"--Format={fields}"]
    lines = subprocess.check_output(command, text=True).splitlines()
    jobs = (Submitted(*line.strip().split(maxsplit=6)) for line in lines)
    return [job for job in jobs if job.folder == str(project.folder)]


def test_a_cancelled_job_resumes_to_the_numbers_of_a_local_run(new_project, cluster):
    # Three seeds make one job of two and one of a single seed.
    training = {"steps": 25_000, "device": "cpu", "checkpoint_minutes": 0.005}
    settings = {"seeds": 3, "training": training, "evaluation": {"every": 1000}, "define": STUDY}
    local, cluster = new_project().shrink(**settings), cluster.shrink(**settings)
    local.snakemake("--until", "score")

    process = cluster.start("snakemake", "results/composition/runs.csv", "sizes", *PROFILE)
    try:
        cluster.wait_for("results/runs/*/seed-1/checkpoint-*", process)
        (victim,) = [job for job in queue(cluster, "running") if FIRST.fullmatch(job.comment)]
        subprocess.run(["scancel", victim.number], check=True)
        # Queued and retried jobs must not care what happens to the config meanwhile.
        cluster.edit("config.yaml", "steps: 25000", "setps: 25000")
        output = process.communicate(timeout=900)[0]
    finally:
        process.kill()
    assert process.returncode == 0, output

    jobs = queue(cluster)
    rules = sorted(job.comment.split("_")[1] for job in jobs)
    assert rules == ["dataset", "score", "score", "score", "sizes", "train", "train", "train"]
    assert {(job.partition, job.gpus) for job in jobs} == {("cpu", "N/A")}
    first, retry = (int(job.limit.split(":")[-2]) for job in jobs if FIRST.fullmatch(job.comment))
    assert retry > first

    ours, theirs = cluster.finished(), local.finished()
    assert ours.keys() == theirs.keys() and len(ours) == 12
    assert all(ours[name] == theirs[name] for name in ours if not name.endswith("run.json"))
    (record,) = [text for name, text in ours.items() if name.endswith("seed-1/run.json")]
    assert record.count(b'"from_step"') == 2
    number, sizes = (cluster.folder / "results/sizes.txt").read_text().split("\n", 1)
    assert number in {job.number for job in jobs} and sizes.count("weights.safetensors") == 3


def test_a_job_for_a_gpu_is_given_one(cluster):
    cluster.shrink(define=STUDY)
    cluster.edit("profiles/slurm/gpu.yaml", "# gpu_model: h100", "gpu_model: fake-80gb")
    flags = ["--retries", "0", "--set-resources", "train:runtime=90"]
    process = cluster.start("snakemake", *PROFILE, *flags)
    output = process.communicate(timeout=900)[0]
    assert process.returncode and "This job asked for a GPU" in output, (
        output
    )  # the cluster's are pretend ones

    _, job = queue(cluster)
    assert (job.partition, job.cpus, job.limit) == ("gpu", "1", "1:30:00")
    assert job.gpus.endswith("gpu:fake-80gb:1")
    assert len(list(cluster.folder.glob("results/.plan/*.gpu"))) == 1  # for `horseshoe status`
