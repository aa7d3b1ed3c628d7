"""How far a study has come."""

import json
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from horseshoe.analysis.settings import Run
from horseshoe.errors import HorseshoeError
from horseshoe.plan.costs import GPU_START_SECONDS
from horseshoe.plan.paths import gpu_marker
from horseshoe.plan.specs import ExperimentSpec
from horseshoe.training import runs
from horseshoe.training.devices import takes_gpu

STATES = ("done", "under way", "failed", "left")


@dataclass
class Status:
    counts: Counter[str] = field(default_factory=Counter)  # how many runs are in each state
    seconds_left: float = 0  # device time, at the measured speed if there is one
    work_left: float = 0  # the same by the estimate alone, which gives a steady scale for progress
    jobs: set[str] = field(default_factory=set)  # the logs of the jobs that are under way
    failures: list[tuple[Run, str]] = field(default_factory=list)


def status_of(planned: list[Run], spec_of: Callable[[str], ExperimentSpec]) -> Status:
    """Looks at these runs' folders. A run that several studies share counts once."""
    status = Status()
    by_experiment = defaultdict(list)
    for run in {run.folder: run for run in planned}.values():
        by_experiment[Path(run.folder).parent.name].append(run)
    for name, members in by_experiment.items():
        measured, shares_left = [], 0.0
        for run in members:
            state, failure, progress = _run_status(Path(run.folder))
            status.counts[state] += 1
            if failure:
                status.failures.append((run, failure))
            if state == "under way":
                status.jobs.add(progress.get("log", run.folder))
            if "run_seconds" in progress:
                measured.append(progress["run_seconds"])
            shares_left += 1 - progress.get("step", 0) / progress.get("steps", 1)
        if shares_left:
            expected = _expected_seconds(spec_of(name), len(members))
            status.work_left += shares_left * expected
            status.seconds_left += shares_left * statistics.median(measured or [expected])
    return status


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 3600:,.1f} h" if seconds >= 5400 else f"{seconds / 60:.0f} min"


def _expected_seconds(spec: ExperimentSpec, seeds: int) -> float:
    """The estimated time of one run, on the device that it was last started for."""
    training = spec.settings.training
    if not takes_gpu(training, gpu_marker(spec.name).exists()):
        return spec.cost.cpu_seconds
    group = min(seeds, training.seeds_per_job)
    return spec.cost.gpu_seconds + GPU_START_SECONDS / group


def _run_status(folder: Path) -> tuple[str, str, dict[str, Any]]:
    """A run's state, why it failed, and its progress in the form of a heartbeat."""
    whole = {"step": 1, "steps": 1}
    if runs.is_finished(folder):
        try:
            record = runs.read_record(folder)
        except HorseshoeError as error:
            return "failed", str(error), whole
        if (step := record["diverged_at"]) is not None:
            return "failed", f"diverged (NaN) at step {step:,}; lower the learning rate", whole
        return "done", "", whole | {"run_seconds": sum(record["seconds"].values())}
    heartbeat = folder / runs.HEARTBEAT
    try:
        progress = dict(json.loads(heartbeat.read_bytes()))
    except FileNotFoundError:
        return "left", "", {}
    except (ValueError, TypeError):
        return "failed", f"{heartbeat} is damaged; the run resumes when run again", {}
    if runs.is_being_trained(folder):
        return "under way", "", progress
    reason = progress.get("error", "stopped before its end; it resumes when run again")
    return "failed", f"{reason} (log: {progress.get('log')})", progress
