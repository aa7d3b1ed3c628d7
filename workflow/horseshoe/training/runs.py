"""A run's folder: what is in it, and how far it has come. Imports nothing heavy.

Snakemake deletes a job's declared outputs before the job starts, and again if it fails. So while
a workflow runs, each finished run that it might touch has hard links in a hidden folder.
"""

import json
import re
import shutil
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
PROBES = "probes"  # a folder of each probe's findings
EVENTS = "tensorboard"
EVENT_NAMES = ".written"  # in that folder: the names of the event files that are ours
HEARTBEAT = "progress.json"
LOCK = ".lock"
KEPT = ".kept"  # links to the finished run
REPLACED = ".replaced"  # links to a run that is being trained again, in case that fails
REPLAY = ".replay"  # the checkpoints of a finished run's replay
SCRATCH = r"\.partial-(?:[0-9a-f]{8}-.+|weights\.safetensors|curves\.parquet|run\.json)"


def seed_folder(experiment: Path, seed: int) -> Path:
    return experiment / f"seed-{seed}"


def state_path(folder: Path, step: int) -> Path:
    """All that a fork needs of the run at this step."""
    return folder / f"state-{step}.safetensors"


def files_named(folder: Path, pattern: str) -> list[Path]:
    """The files whose whole name matches. A user's may lie beside ours, and links are theirs."""
    paths = [] if folder.is_symlink() else sorted(folder.glob("*"))
    named = (path for path in paths if re.fullmatch(pattern, path.name))
    return [path for path in named if path.is_file() and not path.is_symlink()]


def stored_steps(folder: Path, kind: str) -> dict[int, Path]:
    """Our files of the kind `weights`, `state` or `checkpoint`, by step and in order."""
    found = {}
    for path in folder.glob(f"{kind}-*.safetensors"):
        step = path.stem.removeprefix(f"{kind}-")
        if re.fullmatch(r"0|[1-9][0-9]*", step) and path.is_file() and not _is_foreign(path):
            found[int(step)] = path
    return dict(sorted(found.items()))


def _is_foreign(path: Path) -> bool:
    """Whether it is a sound file that another program wrote."""
    with suppress(OSError, SafetensorError), safe_open(path, "numpy") as file:
        return not {"horseshoe", "progress"} & (file.metadata() or {}).keys()
    return False


def findings(folder: Path, name: str) -> list[Path]:
    """Our files in the run's folder `TESTS` or `PROBES`, each named by a hash."""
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
    names = [*TRAINED, PREDICTIONS, f".{PREDICTIONS}.stamp", HEARTBEAT, LOCK]
    patterns = [*map(re.escape, [*names, f"{REPLAY}.lock"]), r"(?:checkpoint|state)-\d+\.damaged"]
    found = files_named(folder, "|".join(patterns)) + event_files(folder)
    for kind in ("weights", "state", "checkpoint"):
        found += stored_steps(folder, kind).values()
    for name in (TESTS, PROBES):
        found += findings(folder, name)
    for name in ("", TESTS, PROBES):
        found += files_named(folder / name, SCRATCH)
    for name in (KEPT, REPLACED, REPLAY):
        found += files_named(folder / name, ".+")
    return [path for path in found if not path.is_symlink()]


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
        check_format(folder / RECORD, record["format"], FORMAT)
        return migrations.run_record(record)
    except (OSError, ValueError, KeyError, TypeError):
        raise HorseshoeError(
            f"{folder / RECORD}: missing or damaged. Delete {folder} and run again to retrain it."
        ) from None


def finish(folder: Path, record: dict[str, Any]) -> None:
    """Marks the run as finished. Call it once its weights and curves are written."""
    (folder / PREDICTIONS).unlink(missing_ok=True)  # those of a run that this one replaces
    for path in [*findings(folder, TESTS), *findings(folder, PROBES)]:
        path.unlink()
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
