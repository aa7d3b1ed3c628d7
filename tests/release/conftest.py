import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def run():
    """Runs a program in the working folder, with this checkout's code, and gives its output."""

    def run(program, *arguments):
        done = subprocess.run(
            [Path(sys.executable).parent / program, *arguments],
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2] / "workflow")},
            text=True,
            capture_output=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def stored():
    """Gives the content of each file of the working folder's datasets and trained runs."""

    def stored():
        paths = [*Path().glob("results/runs/*/*/[!.]*.*"), *Path().glob("results/datasets/*/[!.]*")]
        return {path: path.read_bytes() for path in paths if path.name != "predictions.parquet"}

    return stored
