"""A run's folder: what is in it, and how far it has come. Imports nothing heavy."""

from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from horseshoe.files import check_format, read_json, write_json

FORMAT = 1
RECORD = "run.json"  # written last: a run is finished when it has one
CURVES = "curves.parquet"
PREDICTIONS = "predictions.parquet"
HEARTBEAT = "progress.json"
LOCK = ".lock"


def seed_folder(experiment: Path, seed: int) -> Path:
    return experiment / f"seed-{seed}"


def is_finished(folder: Path) -> bool:
    return (folder / RECORD).exists()


def is_being_trained(folder: Path) -> bool:
    if not (folder / HEARTBEAT).exists():
        return False
    try:
        with FileLock(folder / LOCK, timeout=0):
            return False
    except Timeout:
        return True


def read_record(folder: Path) -> dict[str, Any]:
    record = read_json(folder / RECORD)
    check_format(folder / RECORD, record.get("format"), FORMAT)
    return record


def finish(folder: Path, record: dict[str, Any]) -> None:
    """Marks the run as finished. Call it once its weights and curves are written."""
    write_json(folder / RECORD, record)
