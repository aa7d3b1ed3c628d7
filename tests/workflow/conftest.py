import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from horseshoe.plan.config import merge

ROOT = Path(__file__).parents[2]
SMALL = {
    "studies": ["composition"],
    "seeds": 2,
    "data": {"train_rows": 400, "validation_rows": 20, "ood_rows": 30},
    "model": {"layers": 1, "width": 16, "heads": 2},
    "training": {"steps": 20, "warmup_steps": 5, "seeds_per_job": 2},
    "evaluation": {"every": 10},
    "define": {"composition": {"grid": {"data.shares.decl/right-branching": [0]}}},
}


def job_counts(output):
    table = output.partition("Job stats:")[2].partition("total")[0]
    return {rule: int(n) for rule, n in re.findall(r"^(\w+) +(\d+)$", table, re.M) if rule != "all"}


def copy_without_time(source, target):
    """As `cp -r` does. Only Python's files keep theirs, or they would all be compiled again."""
    (shutil.copy2 if source.endswith(".py") else shutil.copy)(source, target)


class Project:
    """A copy of the checkout, code included, in which the real workflow runs."""

    def __init__(self, folder, run_program, source=None):
        self.folder, self._run_program = folder, run_program
        if source:
            shutil.copytree(source.folder, folder, copy_function=copy_without_time)
            return
        for name in ("workflow", "profiles", "envs"):
            shutil.copytree(ROOT / name, folder / name)
        for name in ("Snakefile", "config.yaml"):
            shutil.copy(ROOT / name, folder)

    def shrink(self, **changes):
        (self.folder / "config.yaml").write_text(yaml.safe_dump(merge(SMALL, changes)))
        for name in ("laptop", "paper"):  # `horseshoe clean` would plan their thousands of runs
            (self.folder / f"workflow/presets/{name}.yaml").unlink(missing_ok=True)
        return self

    def edit(self, name, old, new):
        path = self.folder / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def start(self, program, *arguments, **variables):
        code = {"PYTHONPATH": str(self.folder / "workflow")}  # the copy's own code
        return subprocess.Popen(
            [Path(sys.executable).parent / program, *arguments],
            cwd=self.folder,
            env=os.environ | code | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, program, *arguments, fails=False, **variables):
        code = self.folder / "workflow"
        status, output = self._run_program(program, arguments, self.folder, code, variables)
        assert (status != 0) == fails, output
        return output

    def snakemake(self, *arguments, fails=False, **variables):
        return self.run("snakemake", "--cores", "2", *arguments, fails=fails, **variables)

    def pending(self, *arguments):
        """How many jobs of each rule a dry run lists."""
        return job_counts(self.snakemake("-n", *arguments))

    job_counts = staticmethod(job_counts)

    def wait_for(self, pattern, process=None):
        deadline = time.monotonic() + 900
        while not any(self.folder.glob(pattern)):
            assert process is None or process.poll() is None, process.stdout.read()
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def trained(self):
        """When each finished run was finished, by folder."""
        records = self.folder.glob("results/runs/*/*/run.json")
        return {
            str(p.parent.relative_to(self.folder)): json.loads(p.read_text())["finished_at"]
            for p in records
        }

    def finished(self):
        """Every file of every finished run, with its content."""
        folders = (path.parent for path in self.folder.glob("results/runs/*/*/run.json"))
        files = (path for folder in folders for path in folder.glob("[!.]*.*"))
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in files}


@pytest.fixture(scope="session")
def new_project(tmp_path_factory, run_program):
    def new(source=None):
        return Project(tmp_path_factory.mktemp("project") / "my lab", run_program, source)

    return new
