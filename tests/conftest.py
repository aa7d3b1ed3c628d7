import gc
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

# One thread, as in a job: tests run side by side, and some of them fork.
os.environ["OMP_NUM_THREADS"] = "1"
# The workflow's tests start hundreds of processes, and each would compile its imports again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Each full collection would search all of PyTorch and pandas for garbage.
gc.set_threshold(200_000)

SHARED = Path(__file__).parents[2] / "shared" / "data"


def pytest_configure():
    """Without a GPU, Triton's interpreter runs the fused kernels. It must be chosen on import."""
    if not Path("/dev/nvidiactl").exists():
        os.environ["TRITON_INTERPRET"] = "1"


def pytest_collection_modifyitems(items):
    """The workflow's files take longest, so they start first."""
    items.sort(key=lambda item: item.path.parent.name != "workflow")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch  # after the threads are set, above

        if not torch.cuda.is_available():
            pytest.skip("no GPU")


@pytest.fixture(scope="session")
def run_program():
    """Runs `snakemake` or `horseshoe` with the code in a folder. Gives its status and output."""

    def run(program, arguments, folder, code, variables=None):
        ours = {"PYTHONPATH": str(code), "STAND_IN": str(stand_in)}
        done = subprocess.run(
            [stand_in, Path(sys.executable).with_name(program), *arguments],
            cwd=folder,
            env=os.environ | ours | (variables or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1800,
        )
        return done.returncode, done.stdout

    with tempfile.TemporaryDirectory() as scratch:  # A socket's path must be short.
        script = str(Path(__file__).with_name("fork_server.py"))
        address, stand_in = f"{scratch}/socket", Path(scratch, "python")
        client = shlex.join([sys.executable, "-IS", script, "run", address])
        stand_in.write_text(f'#!/bin/sh\nexec {client} "$@"\n')
        stand_in.chmod(0o755)
        with subprocess.Popen([sys.executable, script, "serve", address]) as server:
            while not Path(address).exists() and server.poll() is None:
                time.sleep(0.1)
            yield run
            server.terminate()


@pytest.fixture(scope="session")
def start():
    """Records a plan as started, and gives it as a job would see it."""
    from horseshoe.plan.jobs import Jobs
    from horseshoe.stages.start import record_start

    def start(plan, **call):
        saved = Jobs(plan).to_save(**call)
        record_start(saved)
        return saved

    return start


@pytest.fixture(scope="session")
def run_stages(start):
    """Does a plan's jobs in this process and folder, which is far quicker than Snakemake."""
    from horseshoe.plan.jobs import Jobs
    from horseshoe.plan.plan import Plan
    from horseshoe.stages import run as stages
    from horseshoe.training import runs

    def run(values, tables=True, figures=False):
        plan = Plan(values)
        jobs, saved = Jobs(plan), start(plan)
        for name in plan.grammars:
            if not plan.grammars[name].path.exists():
                stages.grammar(saved, name)
        for name in plan.datasets:
            if not Path("results/datasets", name, "dataset.json").exists():
                stages.dataset(saved, name)
        for folder in sorted(jobs.runs, key=lambda f: "/pretrain-" not in f):
            group = jobs.group_of[folder]
            stages.train(saved, group.experiment, group.name)
            runs.publish(Path(folder))
        for group in jobs.replay_of.values():
            stages.train(saved, group.experiment, group.name)
        for folder in sorted(jobs.to_score):
            stages.score(saved, jobs.group_of[folder].experiment, jobs.runs[folder].seed)
        for name in plan.studies if tables else []:
            stages.tables(saved, name)
            if figures:
                stages.figures(saved, name, f"results/{name}/figures")
        return plan

    return run


@pytest.fixture(scope="session")
def published():
    """The folder of other people's published data, which is read in place and never copied."""
    if not SHARED.is_dir():
        pytest.skip("the published data is not in ../shared/data")
    return SHARED
