"""Where things lie under `results/`. Every path is relative to the project's folder."""

from pathlib import Path

RESULTS = Path("results")
GRAMMARS = RESULTS / "grammars"
DATASETS = RESULTS / "datasets"
RUNS = RESULTS / "runs"
STYLE = Path("matplotlibrc")

# The workflow's own records. They can all be deleted while no job is running.
PLAN = RESULTS / ".plan"
SAVED_PLANS = PLAN / "plans"  # what each call of Snakemake planned, for its jobs to read
GROUPS = PLAN / "trained"  # one file for each group of seeds whose training job has finished
STUDIES = PLAN / "studies"  # each study as it was last started, for `horseshoe status`
STARTS = PLAN / "starts"  # each command line that has started jobs, for `horseshoe clean`
FAILURES = PLAN / "failures"  # why jobs failed, for `horseshoe status`


def experiment_file(name: str) -> Path:
    """The experiment's spec as it was last started."""
    return PLAN / f"{name}.json"


def gpu_marker(experiment: str) -> Path:
    """A file that exists if the experiment was last started on GPUs."""
    return PLAN / f"{experiment}.gpu"
