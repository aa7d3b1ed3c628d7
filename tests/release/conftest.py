from pathlib import Path

import pytest


@pytest.fixture
def run(run_program):
    """Runs a program in the working folder, with this checkout's code, and gives its output."""

    def run(program, *arguments):
        code = Path(__file__).parents[2] / "workflow"
        status, output = run_program(program, arguments, Path.cwd(), code)
        assert status == 0, output
        return output

    return run


@pytest.fixture
def stored():
    """Gives the content of each file of the working folder's datasets and trained runs."""

    def stored():
        paths = [*Path().glob("results/runs/*/*/[!.]*.*"), *Path().glob("results/datasets/*/[!.]*")]
        return {path: path.read_bytes() for path in paths if path.name != "predictions.parquet"}

    return stored
