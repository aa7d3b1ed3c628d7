"""Runs one job, with the package in this very folder, whether or not it is installed.

So a job always runs the code that its plan hashed, in a copied checkout or a conda environment too.
"""

import argparse
import gc
import importlib.util
import os
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", help="a function of stages/run.py")
    parser.add_argument("wildcards", nargs="+")
    parser.add_argument("--plan", required=True, help="the name of a saved plan")
    parser.add_argument("--gpus", type=int, default=0, help="how many the job was given")
    parser.add_argument("--threads", type=int, default=1, help="how many cores it was given")
    parser.add_argument("--log", required=True, help="the file for all of the job's output")
    job = parser.parse_args()
    with Path(job.log).open("w") as log:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(log.fileno(), stream.fileno())

    # Snakemake sets these to the job's threads, but these libraries' rounding depends on them.
    for library in ("OMP", "MKL", "OPENBLAS", "GOTO"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"

    # Imports make many objects and no garbage. Collecting less often saves a small job a fifth.
    gc.set_threshold(200_000)
    spec = importlib.util.spec_from_file_location(
        "horseshoe", Path(__file__).with_name("__init__.py")
    )
    assert spec is not None and spec.loader is not None
    sys.modules["horseshoe"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["horseshoe"])
    stages = importlib.import_module("horseshoe.stages.run")
    stages.run_stage(job.plan, job.stage, job.wildcards, job.gpus, job.threads, job.log)
    gc.freeze()  # so that Python does not search all objects for garbage as it exits


if __name__ == "__main__":
    main()
