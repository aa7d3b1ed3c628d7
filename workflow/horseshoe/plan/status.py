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
from horseshoe.plan.paths import gpu_marker
from horseshoe.plan.specs import ExperimentSpec
from horseshoe.training import runs
from horseshoe.training.devices import takes_gpu

STATES = ("done", "under way", "failed", "left")


@dataclass
class Status:
    counts: Counter[str] = field(default_factory=Counter)  # of runs, by state
    seconds_left: float = 0  # of device time, at the measured speed where there is one
    work_left: float = 0  # in estimated seconds, which never change as speeds are measured
    jobs: set[str] = field(default_factory=set)  # the logs of those under way
    failures: list[tuple[Run, str]] = field(default_factory=list)


def status_of(planned: list[Run], spec_of: Callable[[str], ExperimentSpec]) -> Status:
    """A run that several studies share counts once."""
    status = Status()
    by_experiment = defaultdict(list)
    for run in {run.folder: run for run in planned}.values():
        by_experiment[Path(run.folder).parent.name].append(run)
    for name, members in by_experiment.items():
        measured, shares_left = [], 0.0
        for run in members:
            state, failure, news = _look_at(Path(run.folder))
            status.counts[state] += 1
            if failure:
                status.failures.append((run, failure))
            if state == "under way":
                status.jobs.add(news.get("log", run.folder))
            if "run_seconds" in news:
                measured.append(news["run_seconds"])
            shares_left += 1 - news.get("step", 0) / news.get("steps", 1)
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
    """Of one run, on the device that its job takes."""
    training = spec.settings.training
    if not takes_gpu(training, gpu_marker(spec.name).exists()):
        return spec.cost.cpu_seconds
    group = min(seeds, training.seeds_per_job)
    return spec.cost.gpu_seconds + spec.cost.gpu_start_seconds(group) / group


def _look_at(folder: Path) -> tuple[str, str, dict[str, Any]]:
    """A run's state, why it failed, and its progress in the form of a heartbeat."""
    whole = {"step": 1, "steps": 1}
    if runs.is_finished(folder):
        try:
            record = runs.read_record(folder)
        except HorseshoeError as error:
            return "failed", str(error), whole
        if (step := record["diverged_at"]) is not None:
            return "failed", f"diverged (NaN) at step {step:,}; lower the rate", whole
        return "done", "", whole | {"run_seconds": sum(record["seconds"].values())}
    heartbeat = folder / runs.HEARTBEAT
    try:
        news = dict(json.loads(heartbeat.read_bytes()))
    except FileNotFoundError:
        return "left", "", {}
    except (ValueError, TypeError):
        return "failed", f"{heartbeat} is damaged; the run resumes when run again", {}
    if runs.is_being_trained(folder):
        return "under way", "", news
    reason = news.get("error", "stopped before its end; it resumes when run again")
    return "failed", f"{reason} (log: {news.get('log')})", news
