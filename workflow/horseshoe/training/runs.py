"""A run's folder: what is in it, and how far the run has come. This imports nothing heavy.

A finished run is three files: its weights, its curves and its record. Training writes them into the
hidden folder `.stored`, and the visible files are hard links to those. Snakemake may delete the
visible ones, since a rule declares them, but it does not know of the stored ones.
"""

import json
import os
import re
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open

from horseshoe import migrations
from horseshoe.errors import HorseshoeError
from horseshoe.files import check_format, write_json

FORMAT = 1
WEIGHTS = "weights.safetensors"
CURVES = "curves.parquet"
RECORD = "run.json"  # written last: a run is finished when it has one
TRAINED = (WEIGHTS, CURVES, RECORD)
PREDICTIONS = "predictions.parquet"
TESTS = "tests"  # a folder of predictions for `data.tests`
PROBES = "probes"  # a folder with each probe's readings
EVENTS = "tensorboard"
EVENT_NAMES = ".written"  # in that folder: the names of the event files that are ours
HEARTBEAT = "progress.json"
LOCK = ".lock"
STORE = ".stored"
STORED_AS = {WEIGHTS: "weights", CURVES: "curves", RECORD: "record"}
RETRAIN = ".retrain"  # a mark: the run here is to be trained again, and stays until that is done
GROUP_NOTE = ".trained-in"  # the name of the group of seeds whose job trained the run
REPLAY = ".replay"  # the checkpoints of a finished run's replay
STEP_REPLAY = ".replay-steps"  # the same, and the weights, when it is replayed for kept steps
REPLAY_DIFFERS = "replay-differs"  # a mark: such a replay did not end on the run's bits
FINAL_STATE = "final-state"  # the kind of file from which a longer run continues
SCRATCH = r"\.partial-(?:[0-9a-f]{8}-.+|weights\.safetensors|curves\.parquet|run\.json)"


def seed_folder(experiment: Path, seed: int) -> Path:
    return experiment / f"seed-{seed}"


def state_path(folder: Path, step: int) -> Path:
    """The file of the weights, optimiser state and curves that a fork starts from."""
    return folder / f"state-{step}.safetensors"


def files_named(folder: Path, pattern: str) -> list[Path]:
    """The files whose whole name matches. Symbolic links are left out, since they are a user's."""
    paths = [] if folder.is_symlink() else sorted(folder.glob("*"))
    named = (path for path in paths if re.fullmatch(pattern, path.name))
    return [path for path in named if path.is_file() and not path.is_symlink()]


def stored_steps(folder: Path, kind: str) -> dict[int, Path]:
    """The run's files of the kind `weights`, `state`, `checkpoint` or `FINAL_STATE`, by step."""
    found = {}
    for path in folder.glob(f"{kind}-*.safetensors"):
        step = path.stem.removeprefix(f"{kind}-")
        if re.fullmatch(r"0|[1-9][0-9]*", step) and path.is_file() and not _is_foreign(path):
            found[int(step)] = path
    return dict(sorted(found.items()))


def _is_foreign(path: Path) -> bool:
    """Whether this is an undamaged safetensors file that another program wrote."""
    with suppress(OSError, SafetensorError), safe_open(path, "numpy") as file:
        return not {"horseshoe", "progress"} & (file.metadata() or {}).keys()
    return False


def findings(folder: Path, name: str) -> list[Path]:
    """The files that horseshoe wrote in the run's subfolder `TESTS` or `PROBES`."""
    return files_named(folder / name, r"[0-9a-f]{10}\.parquet")


def event_files(folder: Path) -> list[Path]:
    """The TensorBoard files that we wrote for the run, and then their list."""
    listing = folder / EVENTS / EVENT_NAMES
    if not listing.is_file():
        return []
    names = listing.read_text(errors="replace").splitlines()
    return [*files_named(listing.parent, "|".join(map(re.escape, names))), listing]


def own_files(folder: Path) -> list[Path]:
    """All that horseshoe wrote in a run's folder."""
    names = [*TRAINED, PREDICTIONS, f".{PREDICTIONS}.stamp", HEARTBEAT, LOCK, RETRAIN, GROUP_NOTE]
    names.append(REPLAY_DIFFERS)
    patterns = [
        *map(re.escape, [*names, f"{REPLAY}.lock"]),
        r"(?:checkpoint|state|final-state)-\d+\.damaged",
    ]
    found = files_named(folder, "|".join(patterns)) + event_files(folder)
    for kind in ("weights", "state", "checkpoint", FINAL_STATE):
        found += stored_steps(folder, kind).values()
    for name in (TESTS, PROBES):
        found += findings(folder, name)
    for name in ("", TESTS, PROBES):
        found += files_named(folder / name, SCRATCH)
    for name in (STORE, REPLAY, STEP_REPLAY, *migrations.BACKUP_FOLDERS):
        found += files_named(folder / name, ".+")
    return [path for path in found if not path.is_symlink()]


def stored_path(folder: Path, name: str) -> Path:
    """The stored copy of one of the files in `TRAINED`."""
    return folder / STORE / STORED_AS[name]


def is_finished(folder: Path) -> bool:
    has_record = (folder / RECORD).exists() or stored_path(folder, RECORD).exists()
    return has_record and not (folder / RETRAIN).exists()


def is_whole(folder: Path) -> bool:
    """Whether all three visible files are there."""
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
        path = folder / RECORD if (folder / RECORD).exists() else stored_path(folder, RECORD)
        record = json.loads(path.read_bytes())
        check_format(folder / RECORD, record["format"], FORMAT)
        return migrations.run_record(record)
    except (OSError, ValueError, KeyError, TypeError):
        raise HorseshoeError(
            f"{folder / RECORD}: missing or damaged. Delete {folder} and run again to retrain it."
        ) from None


def final_step(record: dict[str, Any]) -> int:
    """The step of the final weights: the chosen one if the run keeps its best, or its last."""
    return record["steps"] if record["chosen_step"] is None else record["chosen_step"]


def ended_early(record: dict[str, Any]) -> bool:
    """Whether the run diverged or gave up, so that its last weights are no result."""
    return record["diverged_at"] is not None or "gave_up_at" in record


def trained_with(record: dict[str, Any]) -> list[int]:
    """The seeds that a replay must train together. Only the stacked engine's rounding needs more
    than the run's own."""
    last = record["computed"][-1]
    return last["group"] if last["backend"].startswith("torch") else [record["seed"]]


def replay_warning(folder: Path) -> str:
    return (
        f"{folder} lacks some kept steps, since its replay did not end on the same bits, as "
        f"happens on other hardware. Delete its file {REPLAY_DIFFERS} to try again on the "
        "original hardware, or use `horseshoe retrain`."
    )


def mark_for_retraining(folder: Path) -> None:
    (folder / RETRAIN).touch()


def finish(folder: Path, record: dict[str, Any]) -> None:
    """Marks the run as finished, once its weights and curves are stored.

    Only now does any run that it replaces go, together with all that was computed from that run.
    """
    write_json(stored_path(folder, RECORD), record)
    for name in (RECORD, WEIGHTS, CURVES, PREDICTIONS, GROUP_NOTE, REPLAY_DIFFERS):
        (folder / name).unlink(missing_ok=True)
    for path in [*findings(folder, TESTS), *findings(folder, PROBES)]:
        path.unlink()
    (folder / RETRAIN).unlink(missing_ok=True)


def store(folder: Path) -> None:
    """Makes sure that a finished run is stored, so that its visible files can safely be deleted.

    The visible files win where the two differ, since those are what a user copies or restores.
    """
    if is_finished(folder):
        for name in TRAINED:
            _link(folder / name, stored_path(folder, name))
        for name in migrations.BACKUP_FOLDERS:
            if (folder / name).exists():
                shutil.rmtree(folder / name)


def publish(folder: Path) -> None:
    """Gives a finished run any of its visible files that are missing."""
    if is_whole(folder) or (folder / RETRAIN).exists():
        return
    sources = [{name: stored_path(folder, name) for name in TRAINED}]
    sources += [{n: folder / backup / n for n in TRAINED} for backup in migrations.BACKUP_FOLDERS]
    source = next((paths for paths in sources if paths[RECORD].exists()), {})
    if source and not is_being_trained(folder):
        for name, path in source.items():
            if not (folder / name).exists():
                _link(path, folder / name)


def _link(source: Path, target: Path) -> None:
    """Makes `target` a hard link to `source`, or a copy on a file system without hard links.

    If there is no `source`, it does nothing.
    """
    old, new = (path.stat() if path.exists() else None for path in (target, source))
    if new is None or (old and os.path.samestat(old, new)):
        return
    scratch = target.with_name(f".partial-{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        target.parent.mkdir(exist_ok=True)
        try:
            scratch.hardlink_to(source)
        except OSError:
            if old and old.st_size == new.st_size and old.st_mtime >= new.st_mtime:
                return  # It was copied earlier.
            shutil.copyfile(source, scratch)
        scratch.replace(target)
    except OSError as error:
        raise HorseshoeError(f"{target}: cannot be written ({error.strerror}).") from None
    finally:
        scratch.unlink(missing_ok=True)
