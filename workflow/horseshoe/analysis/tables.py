"""Writes and reads a study's tables.

Each table is a Parquet file, which programs read, and most have a CSV copy for people. The Parquet
metadata holds a format number, which also tells our files from a user's in the same folder.
"""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from horseshoe import migrations
from horseshoe.analysis.settings import OUTDATED, TABLES, Study
from horseshoe.data.parquet import read_parquet, write_parquet
from horseshoe.errors import HorseshoeError
from horseshoe.files import atomic, check_format

FORMAT = 1
HINT = "Delete it and run again to remake the tables."
Tables = dict[str, pd.DataFrame]  # a study's tables, by name
Folder = str | os.PathLike[str]
STUDY = "study"  # the column that tells several studies apart


def write_tables(folder: Path, tables: Tables) -> None:
    """Writes each table as Parquet, and as CSV too, except the large tables of curves."""
    for name, rows in tables.items():
        write_parquet(folder / f"{name}.parquet", rows, {"format": FORMAT})
        if not name.endswith("curves"):
            write_csv(folder / f"{name}.csv", rows)


def write_csv(path: Path, rows: pd.DataFrame) -> None:
    """Writes a CSV file atomically, in a form that is safe to open in a spreadsheet."""
    with atomic(path) as scratch:
        _escape_formulas(rows).to_csv(scratch, index=False)


def load_tables(folder: Folder | Sequence[Folder], *more: Folder) -> Tables:
    """Reads all the tables of a study, or of several.

    Parameters
    ----------
    folder : str or Path, or a list of them
        The study's folder, such as `results/composition`.
    *more : str or Path
        The folders of further studies.

    Returns
    -------
    dict of str to pandas.DataFrame
        The tables by name: `runs`, `curves`, `claims` and so on. Any `folder` column holds
        absolute paths, so it can be passed to `load_model` from any directory. Given several
        folders or a list, each table has the rows of all the studies, and a first column `study`
        with the name of the study's folder. Folders with the same name go by their paths.

    Raises
    ------
    HorseshoeError
        If a folder has no tables, or one is damaged or was written by a later release.

    Examples
    --------
    >>> runs = load_tables("results/composition")["runs"]
    >>> runs.query("eval_set == 'ood'").final_accuracy.mean()
    >>> figures.accuracy(load_tables("results/depth", "results/architectures"))
    """
    if isinstance(folder, str | os.PathLike):
        return _load_studies([folder, *more]) if more else _load_study(Path(folder))
    return _load_studies([*folder, *more])


def _load_study(folder: Path) -> Tables:
    tables = read_tables(folder)
    for rows in tables.values():
        if "folder" in rows and len(rows):
            rows["folder"] = _absolute_folders(rows.folder, folder)
    return tables


def _load_studies(folders: list[Folder]) -> Tables:
    if not folders:
        raise HorseshoeError("No study was given. Name a folder like results/composition.")
    names = {path: path.resolve().name for path in map(Path, folders)}
    counts, parts = Counter(names.values()), defaultdict(list)
    for path, name in names.items():
        tables = with_condition_and_seed(_load_study(path))
        if "study" not in tables:
            tables["study"] = study_table(study_of(tables))
        for table, rows in tables.items():
            rows.insert(0, STUDY, name if counts[name] == 1 else str(path))
            parts[table].append(rows)
    return {table: pd.concat(each, ignore_index=True) for table, each in parts.items()}


def with_condition_and_seed(tables: Tables) -> Tables:
    """Gives the tables of `horseshoe curves`, which only name runs, the usual key columns."""
    return {
        name: rows.assign(condition="", seed=rows.run, learned=rows.get("learned", True))
        if "run" in rows and "condition" not in rows
        else rows
        for name, rows in tables.items()
    }


def read_tables(folder: Path, names: Collection[str] | None = None, cached: bool = False) -> Tables:
    """Returns the tables in `folder` as they are stored: all, or those of `names` that exist.

    With `cached`, a file is read once for as long as it is unchanged. Callers then share the
    frames, and must not modify them.
    """
    tables = {}
    for path in sorted(folder.glob("[!.]*.parquet")):
        if names is not None and path.stem not in names:
            continue
        rows = _read_cached(path.absolute(), _file_version(path)) if cached else _read_table(path)
        if rows is not None:
            tables[path.stem] = rows
    if "runs" not in tables and (folder / OUTDATED).is_dir():
        raise HorseshoeError(
            f"{folder}: its tables are not made yet. Run snakemake, or open those of an earlier "
            f"config in {folder / OUTDATED}."
        )
    if "runs" not in tables:
        raise HorseshoeError(
            f"{folder}: has no runs.parquet. Name a folder like results/composition."
        )
    return tables


def study_table(study: Study) -> pd.DataFrame:
    """Returns the table `study`: the settings that figures and reports need, each as JSON."""
    values = study.model_dump(mode="json", exclude={"runs", "forks", "claims"})
    rows = [(key, json.dumps(value, ensure_ascii=False)) for key, value in values.items()]
    return pd.DataFrame(rows, columns=["key", "value"])


def study_of(tables: Tables) -> Study:
    """Returns the study that these tables describe, without its runs and claims."""
    if "study" not in tables:
        return Study.model_validate(migrations.study_from_runs(tables["runs"]))
    rows = tables["study"]
    values = migrations.study_settings(
        dict(zip(rows.key, map(json.loads, rows.value), strict=True))
    )
    return Study.model_validate({k: v for k, v in values.items() if k in Study.model_fields})


def _read_table(path: Path) -> pd.DataFrame | None:
    """Returns the table, or None if Horseshoe did not write the file."""
    try:
        stamp = (pq.read_schema(path).metadata or {}).get(b"horseshoe")
        if stamp:
            check_format(path, json.loads(stamp)["format"], FORMAT)
    except (OSError, ValueError, KeyError, pa.ArrowException):
        raise HorseshoeError(f"{path}: damaged. {HINT}") from None
    return read_parquet(path, HINT) if stamp else None


@lru_cache(len(TABLES))
def _read_cached(path: Path, version: tuple[int, ...]) -> pd.DataFrame | None:
    """`version` is only part of the cache's key, so that a rewritten file is read again."""
    return _read_table(path)


def _file_version(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:  # such as a broken link, which `_read_table` reports
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _absolute_folders(stored: pd.Series, folder: Path) -> pd.Series:
    """Returns the runs' folders as absolute paths, for tables that were read from `folder`.

    They are stored relative to the project, as `results/runs/...`. But `results` may since have
    been moved or renamed, so it is taken to be the nearest ancestor of `folder` that contains
    `runs`.
    """
    ancestors = [*Path(os.path.abspath(folder)).parents, *folder.resolve().parents]  # noqa: PTH100
    results = next((each for each in ancestors if (each / "runs").is_dir()), ancestors[0])

    def locate(path: str) -> str:
        return path if Path(path).is_absolute() else str(results.joinpath(*Path(path).parts[1:]))

    return stored.map({path: locate(path) for path in stored.dropna().unique()})


def _escape_formulas(rows: pd.DataFrame) -> pd.DataFrame:
    """Puts an apostrophe before any text that a spreadsheet would run as a formula."""

    def escape(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell[:1] in tuple("=+-@\t\r") else cell

    return rows.assign(**{c: rows[c].map(escape) for c in rows.select_dtypes(["object", "string"])})
