"""What no study needs any more. Only what horseshoe itself wrote is listed or deleted."""

from contextlib import suppress
from pathlib import Path

from horseshoe.cli.monitor.uses import Uses, hashes
from horseshoe.data.store import DESCRIPTION, read_description
from horseshoe.errors import HorseshoeError
from horseshoe.files import read_json
from horseshoe.migrations import BACKUP_FOLDERS
from horseshoe.plan.identity.folders import NAME
from horseshoe.plan.paths import DATASETS, PLAN, RUNS
from horseshoe.training import option_files, runs

SUBFOLDERS = (runs.TESTS, runs.PROBES, runs.EVENTS, runs.STORE, runs.REPLAY, *BACKUP_FOLDERS)


def superseded(uses: Uses) -> list[Path]:
    """The folders of the experiments, and then of the datasets, that nothing uses.

    An experiment is kept whole if any of its seeds is used.
    """
    folders, datasets = sorted(RUNS.glob("*")), set(uses.datasets)
    used = uses.experiments | {
        hashes(folder.name)
        for folder in folders
        if any(map(runs.is_being_trained, folder.glob("seed-*"))) or not own_files(folder)
    }
    specs = [PLAN / f"{folder.name}.json" for folder in folders if hashes(folder.name) in used]
    for spec in map(read_json, filter(Path.exists, specs)):
        datasets.add(hashes(spec["dataset"]["name"]))
        parents = (spec.get("fork") or {}).get("parents", {}).values()
        used |= {hashes(Path(parent).parent.name) for parent in parents}
    for seed in (s for f in folders if hashes(f.name) in used for s in f.glob("seed-*")):
        with suppress(HorseshoeError):
            datasets.add(hashes(runs.read_record(seed)["dataset"]))
    return [folder for folder in folders if hashes(folder.name) not in used] + [
        f for f in sorted(DATASETS.glob("*")) if hashes(f.name) not in datasets and own_files(f)
    ]


def own_files(folder: Path) -> list[Path]:
    """What horseshoe wrote in an experiment's or a dataset's folder.

    Symbolic links are a user's.
    """
    if folder.is_symlink() or not NAME.fullmatch(folder.name):
        return []
    if folder.parent == RUNS:
        found = [path for s in _seeds(folder) for path in runs.own_files(s)]
        found.append(folder / option_files.NOTE)
    else:
        found = [*runs.files_named(folder, runs.SCRATCH), folder / DESCRIPTION]
        with suppress(HorseshoeError):
            found += [folder / f"{split}.parquet" for split in read_description(folder)["splits"]]
    return [path for path in found if path.is_file() and not path.is_symlink()]


def delete(folder: Path) -> None:
    """Deletes what horseshoe wrote.

    A user's own files stay, and so do the folders that hold them.
    """
    for path in own_files(folder):
        path.unlink()
    ours = [seed / name for seed in _seeds(folder) for name in (*SUBFOLDERS, "")]
    for path in [*ours, folder]:
        with suppress(OSError):
            path.rmdir()


def _seeds(experiment: Path) -> list[Path]:
    paths = experiment.glob("seed-*")
    return [path for path in paths if path.name[5:].isdigit() and not path.is_symlink()]
