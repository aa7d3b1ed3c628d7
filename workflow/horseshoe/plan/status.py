"""How far a study has come, what it will cost, and what no study needs any more."""

import json
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from horseshoe.analysis.settings import Run, Study
from horseshoe.plan.orders import DATASETS, RESULTS, RUNS, ExperimentOrder
from horseshoe.plan.plan import Plan
from horseshoe.training import runs


@dataclass
class Status:
    counts: Counter[str] = field(default_factory=Counter)
    seconds_left: float = 0  # of device time
    failures: list[tuple[Run, str]] = field(default_factory=list)


def study_status(study: Study, order_of: Callable[[str], ExperimentOrder]) -> Status:
    """Time to go uses a condition's measured speed as soon as it has one."""
    status = Status()
    by_experiment = defaultdict(list)
    for run in study.runs:
        by_experiment[Path(run.folder).parent.name].append(run)
    for name, members in by_experiment.items():
        measured, shares_left = [], 0.0
        for run in members:
            folder = Path(run.folder)
            news = _heartbeat(folder)
            if runs.is_finished(folder):
                record = runs.read_record(folder)
                if step := record["diverged_at"]:
                    status.failures.append(
                        (run, f"diverged (NaN) at step {step:,}; lower the rate")
                    )
                else:
                    measured.append(sum(record["seconds"].values()))
                status.counts["failed" if step else "done"] += 1
                continue
            shares_left += 1 - news.get("step", 0) / news.get("steps", 1)
            measured += [news["run_seconds"]] if "run_seconds" in news else []
            if runs.is_being_trained(folder):
                status.counts["under way"] += 1
            elif news:
                status.counts["failed"] += 1
                reason = news.get("error", "stopped before its end; it resumes when run again")
                status.failures.append((run, f"{reason} (log: {news['log']})"))
            else:
                status.counts["left"] += 1
        if shares_left:
            each = statistics.median(measured) if measured else expected_seconds(order_of(name))
            status.seconds_left += shares_left * each
    return status


def expected_seconds(order: ExperimentOrder) -> float:
    on_gpu = order.settings.training.device == "cuda"
    return order.cost.gpu_seconds if on_gpu else order.cost.cpu_seconds


def superseded(plans: list[Plan], started: list[Study]) -> list[Path]:
    """Folders of runs, then of datasets, that none of these studies uses, whatever its seeds."""
    studies = [*started, *(study for plan in plans for study in plan.studies.values())]
    used = {Path(run.folder).parent for study in studies for run in study.runs}
    for path in RESULTS.glob("*/runs.parquet"):
        used |= {Path(folder).parent for folder in _folders_in(path)}
    data = {order.name for plan in plans for order in plan.datasets.values()}
    stale = []
    for folder in sorted(RUNS.glob("*-*-*")):
        seeds = list(folder.glob("seed-*"))
        if folder not in used and not any(map(runs.is_being_trained, seeds)):
            stale.append(folder)
            continue
        data |= {runs.read_record(seed)["dataset"] for seed in seeds if runs.is_finished(seed)}
        used.add(folder)
    data |= {
        ExperimentOrder.read(f.name).dataset.name for f in used if ExperimentOrder.exists(f.name)
    }
    return stale + [folder for folder in sorted(DATASETS.glob("*-*-*")) if folder.name not in data]


def _folders_in(table: Path) -> list[str]:
    import pyarrow.parquet as pq  # only `clean` needs it

    return pq.ParquetFile(table).read(["folder"]).to_pydict().get("folder", [])


def _heartbeat(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / runs.HEARTBEAT).read_bytes())
    except FileNotFoundError:  # not started, or finished this very moment
        return {}
