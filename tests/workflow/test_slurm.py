"""The shipped profile on a real one-node cluster: see cluster.sh."""

import os
import re
import subprocess

import pytest

pytestmark = [
    pytest.mark.slurm,
    pytest.mark.skipif("HORSESHOE_TEST_CLUSTER" not in os.environ, reason="run `make test-slurm`"),
]
FIRST = re.compile(r"rule_train.*_0")  # the job of seeds 0 and 1
QUICK = ["--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"]


def queue(states):
    """Each job's rule, id, partition, GPUs and time limit."""
    fields = "Comment:200,JobID,Partition,tres-per-job,TimeLimit"
    command = ["squeue", "--noheader", f"--states={states}", f"--Format={fields}"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [line.split() for line in lines]


def test_a_cancelled_job_resumes_to_the_numbers_of_a_local_run(new_project):
    # Three seeds make one job of two and one of a single seed.
    training = {"steps": 25_000, "device": "cpu", "checkpoint_minutes": 0.005}
    study = {"composition": {"grid": {"data.shares.decl/right-branching": [0]}}}
    settings = {"seeds": 3, "training": training, "evaluation": {"every": 1000}, "define": study}
    local, cluster = (new_project().shrink(**settings) for _ in range(2))
    local.snakemake()

    process = cluster.start("snakemake", "--profile", "profiles/slurm", *QUICK)
    try:
        cluster.wait_for("results/runs/*/seed-1/checkpoint-*", process)
        (victim,) = [job[1] for job in queue("running") if FIRST.fullmatch(job[0])]
        granted = subprocess.check_output(
            ["scontrol", "--details", "show", "job", victim], text=True
        )
        assert "GRES=gpu:fake:1(IDX:" in granted
        subprocess.run(["scancel", victim], check=True)
        # Queued and retried jobs must not care what happens to the config meanwhile.
        cluster.edit("config.yaml", "steps: 25000", "setps: 25000")
        output = process.communicate(timeout=900)[0]
    finally:
        process.kill()
    assert process.returncode == 0, output

    jobs = queue("all")
    trained = [job for job in jobs if job[0].startswith("rule_train")]
    assert len(trained) == 3 and all(job[2] == "gpu" and "gpu" in job[3] for job in trained)
    first, retry = (
        job[4] for job in sorted(trained, key=lambda job: int(job[1])) if FIRST.fullmatch(job[0])
    )
    assert int(retry.split(":")[-2]) > int(first.split(":")[-2])
    assert [job[2:4] for job in jobs if job not in trained] == [
        ["cpu", "N/A"]
    ] * 4  # and 3 to score

    ours, theirs = cluster.finished(), local.finished()
    assert ours.keys() == theirs.keys() and len(ours) == 12
    assert all(ours[name] == theirs[name] for name in ours if not name.endswith("run.json"))
    (record,) = [text for name, text in ours.items() if name.endswith("seed-1/run.json")]
    assert record.count(b'"from_step"') == 2
    assert (cluster.folder / "results/composition/figures/horseshoe.png").exists()
