"""A run's folder: what is in it, and how far it has come. Imports nothing heavy.

Snakemake deletes a job's declared outputs before the job starts, and again if it fails. So while
a workflow runs, each finished run that it might touch has hard links in a hidden folder.
"""

import json
import shutil
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from horseshoe.errors import HorseshoeError
from horseshoe.files import check_format, write_json

FORMAT = 1
WEIGHTS = "weights.safetensors"
CURVES = "curves.parquet"
RECORD = "run.json"  # written last: a run is finished when it has one
TRAINED = (WEIGHTS, CURVES, RECORD)
PREDICTIONS = "predictions.parquet"
TESTS = "tests"  # a folder of predictions for `data.tests`
PROBES = "probes"  # a folder of each probe's findings
EVENTS = "tensorboard"
HEARTBEAT = "progress.json"
LOCK = ".lock"
KEPT = ".kept"  # links to the finished run
REPLACED = ".replaced"  # links to a run that is being trained again, in case that fails


def seed_folder(experiment: Path, seed: int) -> Path:
    return experiment / f"seed-{seed}"


def state_path(folder: Path, step: int) -> Path:
    """All that a fork needs of the run at this step."""
    return folder / f"state-{step}.safetensors"


def is_finished(folder: Path) -> bool:
    return (folder / RECORD).exists()


def is_whole(folder: Path) -> bool:
    return all((folder / name).exists() for name in TRAINED)


def is_being_trained(folder: Path) -> bool:
    if not (folder / HEARTBEAT).exists():
        return False
    try:
        with FileLock(folder / LOCK, timeout=0):
            return False
    except Timeout:
        return True


def read_record(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / RECORD).read_bytes())
        version = record["format"]
    except (OSError, ValueError, KeyError, TypeError):
        raise HorseshoeError(
            f"{folder / RECORD}: missing or damaged. Delete {folder} and run again to retrain it."
        ) from None
    check_format(folder / RECORD, version, FORMAT)
    return record


def finish(folder: Path, record: dict[str, Any]) -> None:
    """Marks the run as finished. Call it once its weights and curves are written."""
    (folder / PREDICTIONS).unlink(missing_ok=True)  # those of a run that this one replaces
    for name in (TESTS, PROBES):
        shutil.rmtree(folder / name, ignore_errors=True)
    _link(folder, folder / KEPT, (WEIGHTS, CURVES))
    write_json(folder / KEPT / RECORD, record)
    _link(folder / KEPT, folder, (RECORD,))


def protect(folder: Path, retrain: bool) -> None:
    """Readies a run for a job that declares its files: to be found again, or to be trained anew."""
    release(folder)
    if is_finished(folder):
        _link(folder, folder / (KEPT if is_whole(folder) and not retrain else REPLACED))


def resume(folder: Path) -> None:
    """Undoes Snakemake's deletion at the start of a job, unless the run is to be trained anew."""
    if is_finished(folder / KEPT):
        _link(folder / KEPT, folder)
    elif is_finished(folder / REPLACED):
        (folder / RECORD).unlink(missing_ok=True)


def restore(folder: Path) -> None:
    """Puts back a finished run whose files Snakemake deleted."""
    hidden = next(filter(is_finished, (folder / KEPT, folder / REPLACED)), None)
    if hidden and not is_whole(folder) and not is_being_trained(folder):
        _link(hidden, folder)


def release(folder: Path) -> None:
    """Restores the run and removes its links, which most ways of copying would store twice."""
    restore(folder)
    if not is_being_trained(folder):
        for name in (REPLACED, KEPT):
            (folder / name / RECORD).unlink(missing_ok=True)
            shutil.rmtree(folder / name, ignore_errors=True)


def _link(source: Path, target: Path, names: tuple[str, ...] = TRAINED) -> None:
    target.mkdir(exist_ok=True)
    for name in names:
        old, new, scratch = source / name, target / name, target / f".partial-{name}"
        if not old.exists() or (new.exists() and new.samefile(old)):
            continue
        scratch.unlink(missing_ok=True)
        try:
            scratch.hardlink_to(old)
        except OSError:  # a file system without hard links
            shutil.copy2(old, scratch)
        scratch.replace(new)
