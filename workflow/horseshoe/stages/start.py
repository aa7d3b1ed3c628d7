"""The records of what was started and what failed, which `horseshoe status` and `clean` read.

Jobs write these themselves, so that a dry run leaves none and no hook is needed.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from horseshoe.errors import HorseshoeError
from horseshoe.files import write_text
from horseshoe.plan.paths import FAILURES, PLAN, RUNS, STARTS, STUDIES, experiment_file, gpu_marker
from horseshoe.plan.saved import SavedPlan

LAST_STARTED = PLAN / "last-started"  # holds the name of a saved plan


def record_start(plan: SavedPlan) -> None:
    """Makes this the plan that was last started. After a plan's first job, it does nothing."""
    with suppress(OSError):
        if LAST_STARTED.read_text() == plan.name:
            return
    for path in FAILURES.glob("*.txt"):
        path.unlink(missing_ok=True)
    for name, spec in plan.experiments.items():
        _write_if_changed(experiment_file(name), spec)
        if name in plan.gpu_experiments:
            gpu_marker(name).touch()
        else:
            gpu_marker(name).unlink(missing_ok=True)
        if any(spec["option_files"].values()):
            from horseshoe.training.option_files import OptionFiles  # most jobs can do without it

            OptionFiles.model_validate(spec["option_files"]).write_note(RUNS / name)
    for name, study in plan.studies.items():
        _write_if_changed(STUDIES / f"{name}.json", study)
    if line := plan.command_line:
        name = _short_hash(json.dumps([line["files"], line["config"]]))
        _write_if_changed(STARTS / f"{name}.json", line | {"experiments": list(plan.experiments)})
    write_text(LAST_STARTED, plan.name)


def record_failure(log: str, message: str) -> None:
    """`log` is the path of the job's log, which identifies the job."""
    with suppress(HorseshoeError):  # the disk may be what failed
        write_text(failure_file(log), message)


def failure_file(log: str) -> Path:
    return FAILURES / f"{_short_hash(log)}.txt"


def recorded_failures() -> list[str]:
    return [path.read_text(encoding="utf-8") for path in sorted(FAILURES.glob("[!.]*.txt"))]


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]


def _write_if_changed(path: Path, value: Any) -> None:
    text = json.dumps(value)
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        write_text(path, text)
