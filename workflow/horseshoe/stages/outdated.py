"""Tables and figures that the config no longer gives.

They have fixed names, so after a failed job they would pass for the new config's. They are moved to
`STUDY/outdated` before their study's jobs start, and go once their successors are all there.
"""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from horseshoe.analysis.settings import (
    ALL_FIGURES,
    FIGURE_KINDS,
    OUTDATED,
    TABLE_KINDS,
    TABLES,
)
from horseshoe.data.parquet import read_parquet
from horseshoe.errors import HorseshoeError
from horseshoe.plan.paths import RESULTS
from horseshoe.plan.stamps import stamp_path

PARTIAL = "partial"
OUTPUTS = [  # all that horseshoe writes in a study's folder
    *(f"{table}.{kind}" for table in TABLES for kind in TABLE_KINDS),
    *("conditions.tex", "claims.tex", "summary.txt", "summary.html", "summary-body.html"),
    *(f"figures/{name}.{kind}" for name in ALL_FIGURES for kind in FIGURE_KINDS),
]


def set_aside(study: dict[str, Any]) -> None:
    """Moves the tables and figures of a study, which is given as JSON, out of the way. Partial ones
    stay if they are of runs that the study still has."""
    folder = RESULTS / study["name"]
    _move(folder)
    planned = {run["folder"] for run in [*study["runs"], *study["forks"]]}
    with suppress(HorseshoeError):  # nobody can read a damaged table, so it misleads nobody
        if not runs_in_tables(folder / PARTIAL) <= planned:
            _move(folder / PARTIAL)


def discard_if_replaced(study: Path) -> None:
    """Deletes what was set aside, once the study has new tables and, if it had figures, a new page.

    A user's own files stay, and so do the folders that hold them.
    """
    if not (study / "runs.parquet").exists():
        return
    for folder in [*folders(study), *folders(study / PARTIAL)]:
        if any(folder.glob("figures/*")) and not (study / "summary.html").exists():
            continue
        for path in _outputs(folder):
            path.unlink()
        for each in (folder / "figures", folder):
            with suppress(OSError):
                each.rmdir()


def folders(study: Path) -> list[Path]:
    """The study's folders `outdated`, `outdated-2` and so on, oldest first."""
    found = (path for path in study.glob("*") if re.fullmatch(rf"{OUTDATED}(-\d+)?", path.name))
    ours = (path for path in found if (path / f".{OUTDATED}").exists())
    return sorted(ours, key=lambda path: (len(path.name), path.name))


def runs_in_tables(folder: Path) -> set[str]:
    """The folders of the runs and forks that the tables in `folder` describe."""
    paths = (folder / f"{name}.parquet" for name in ("runs", "forks"))
    tables = (read_parquet(p, "Delete it, or run snakemake again.") for p in paths if p.exists())
    return {run for table in tables for run in table.get("folder", [])}


def _move(folder: Path) -> None:
    if not (paths := _outputs(folder)):
        return
    names = (OUTDATED if number == 1 else f"{OUTDATED}-{number}" for number in count(1))
    target = next(folder / name for name in names if not (folder / name).exists())
    (target / "figures").mkdir(parents=True)
    (target / f".{OUTDATED}").touch()  # tells it from a user's folder of that name
    for path in paths:
        path.replace(target / path.relative_to(folder))


def _outputs(folder: Path) -> list[Path]:
    # A user's figure can have any name, and is known by its stamp.
    own = {p.name.split(".")[1] for p in folder.glob("figures/.*.png.stamp")} - ALL_FIGURES
    paths = [folder / name for name in OUTPUTS]
    paths += [folder / f"figures/{name}.{kind}" for name in own for kind in FIGURE_KINDS]
    paths += [*map(stamp_path, paths), folder / f".{OUTDATED}"]
    return [path for path in paths if path.is_file()]
