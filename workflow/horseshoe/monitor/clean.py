"""What no study needs any more. Only what horseshoe itself wrote is listed or deleted."""

from contextlib import suppress
from pathlib import Path

from horseshoe.data.parquet import read_parquet
from horseshoe.data.store import DESCRIPTION, read_description
from horseshoe.errors import HorseshoeError
from horseshoe.files import read_json
from horseshoe.plan.plan import Plan
from horseshoe.plan.specs import DATASETS, GROUP, PLAN, RESULTS, RUNS, STUDIES
from horseshoe.training import runs
from horseshoe.upgrades.folders import ALIAS, NAME

RUN_FILES = [
    *runs.TRAINED,
    *(runs.PREDICTIONS, runs.HEARTBEAT, runs.LOCK, GROUP, ".*.stamp", ".partial-*"),
    *("weights-[0-9]*.safetensors", "checkpoint-[0-9]*", f"{runs.TESTS}/*.parquet"),
    *(
        "state-[0-9]*",
        ".replay/*",
        ".replay.lock",
        f"{runs.EVENTS}/events.out.*",
        f"{runs.PROBES}/*.parquet",
    ),
    *(f"{runs.KEPT}/*", f"{runs.REPLACED}/*"),
]


def superseded(plans: list[Plan]) -> list[Path]:
    """Folders of runs, then of datasets, that no plan, table or last start uses, for any seed."""
    folders = [
        r.folder for plan in plans for study in plan.studies.values() for r in study.every_run
    ]
    for path in STUDIES.glob("[!.]*.json"):
        study = read_json(path)
        folders += [run["folder"] for run in [*study["runs"], *study.get("forks", [])]]
    for path in [*RESULTS.glob("*/runs.parquet"), *RESULTS.glob("*/forks.parquet")]:
        folders += list(read_parquet(path, "Delete it, or run snakemake again.").get("folder", []))
    used = {_hashes(Path(folder).parent.name) for folder in folders}
    datasets = {name for plan in plans for name in plan.datasets}
    stale = []
    for folder in sorted(RUNS.glob("*")):
        seeds = list(folder.glob("seed-*"))
        training = any(map(runs.is_being_trained, seeds))
        if _hashes(folder.name) not in used and not training and own_files(folder):
            stale.append(folder)
            continue
        for seed in seeds:
            with suppress(HorseshoeError):
                datasets.add(runs.read_record(seed)["dataset"])
        if (spec := PLAN / f"{folder.name}.json").exists():
            datasets.add(read_json(spec)["dataset"]["name"])
    used = set(map(_hashes, datasets))
    return stale + [
        f for f in sorted(DATASETS.glob("*")) if _hashes(f.name) not in used and own_files(f)
    ]


def own_files(folder: Path) -> list[Path]:
    """What horseshoe wrote in an experiment's or a dataset's folder. Links are a user's."""
    if folder.is_symlink() or not NAME.fullmatch(folder.name):
        return []
    if folder.parent == RUNS:
        seeds = (path for path in folder.glob("seed-[0-9]*") if path.name[5:].isdigit())
        found = [p for s in seeds if not s.is_symlink() for each in RUN_FILES for p in s.glob(each)]
    else:
        found = [*folder.glob(".partial-*"), folder / ALIAS, folder / DESCRIPTION]
        with suppress(HorseshoeError):
            found += [folder / f"{split}.parquet" for split in read_description(folder)["splits"]]
    return [path for path in found if path.is_file() and not path.is_symlink()]


def delete(folder: Path) -> None:
    """A user's own files stay, and with them their folders."""
    for path in own_files(folder):
        path.unlink()
    for path in [*sorted(folder.rglob("*"), reverse=True), folder]:
        if path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
            path.rmdir()


def _hashes(name: str) -> tuple[str, ...]:
    """Two machines may give the same hashes different readable names."""
    return tuple(name.split("-")[-2:])
