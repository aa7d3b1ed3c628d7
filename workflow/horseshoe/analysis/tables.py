"""A study's tables on disk."""

import json
import os
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from horseshoe import migrations
from horseshoe.analysis.settings import OUTDATED, Condition, Study, default_focus
from horseshoe.data.parquet import read_parquet, write_parquet
from horseshoe.errors import HorseshoeError
from horseshoe.files import atomic, check_format

FORMAT = 1
CURE = "Delete it and run again to remake the tables."
Tables = dict[str, pd.DataFrame]


def write_tables(folder: Path, tables: Tables) -> None:
    """Each as Parquet, and all but the curves as CSV too."""
    for name, rows in tables.items():
        write_parquet(folder / f"{name}.parquet", rows, {"format": FORMAT})
        if not name.endswith("curves"):
            write_csv(folder / f"{name}.csv", rows)


def write_csv(path: Path, rows: pd.DataFrame) -> None:
    with atomic(path) as scratch:
        _as_text(rows).to_csv(scratch, index=False)


def load_tables(folder: str | Path) -> Tables:
    """Every table of the study in `folder`, by name: `runs`, `curves`, `claims` and so on."""
    tables = read_tables(Path(folder))
    for rows in tables.values():
        if "folder" in rows and len(rows):
            rows["folder"] = _absolute(rows.folder, Path(folder))
    return tables


def read_tables(folder: Path, names: Collection[str] | None = None) -> Tables:
    """The tables as they are stored: all of them, or those of `names` that are there."""
    tables = {}
    for path in sorted(folder.glob("[!.]*.parquet")):
        if names is not None and path.stem not in names:
            continue
        try:
            stamp = (pq.read_schema(path).metadata or {}).get(b"horseshoe")
            if stamp:
                check_format(path, json.loads(stamp)["format"], FORMAT)
        except (OSError, ValueError, KeyError, pa.ArrowException):
            raise HorseshoeError(f"{path}: damaged. {CURE}") from None
        if stamp:
            tables[path.stem] = read_parquet(path, CURE)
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
    """What figures and reports need to know of the study, as JSON by key."""
    values = study.model_dump(mode="json", exclude={"runs", "forks", "claims"})
    rows = [(key, json.dumps(value, ensure_ascii=False)) for key, value in values.items()]
    return pd.DataFrame(rows, columns=["key", "value"])


def study_of(tables: Tables) -> Study:
    """The study that `tables` are of. Without a `study` table, what `runs` shows of it."""
    if "study" in tables:
        rows = tables["study"]
        values = dict(zip(rows.key, map(json.loads, rows.value), strict=True))
        values = migrations.study_settings(values)
        return Study.model_validate({k: v for k, v in values.items() if k in Study.model_fields})
    runs = tables["runs"]
    score = "label" if "count_check" in runs else "valid" if "bleu" in runs else "first-word"
    sets = list(runs.eval_set.unique())
    return Study(
        name="",
        score=score,
        stability_from=0,  # so that no caption states a window that is not known
        focus=default_focus(score) if default_focus(score) in sets else sets[0],
        conditions=[
            Condition(name=name, base=name, point={}, highlighted=True)
            for name in runs.condition.unique()
        ],
    )


def _absolute(stored: pd.Series, folder: Path) -> pd.Series:
    """Runs' folders are stored from the project's root, as `results/runs/...`. The results may
    since have been moved or renamed, so they are sought above the tables."""
    above = [*Path(os.path.abspath(folder)).parents, *folder.resolve().parents]  # noqa: PTH100
    results = next((each for each in above if (each / "runs").is_dir()), above[0])

    def place(path: str) -> str:
        return path if Path(path).is_absolute() else str(results.joinpath(*Path(path).parts[1:]))

    return stored.map({path: place(path) for path in stored.dropna().unique()})


def _as_text(rows: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet would run a name that begins like a formula, unless an apostrophe leads."""

    def guard(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell[:1] in tuple("=+-@\t\r") else cell

    return rows.assign(**{c: rows[c].map(guard) for c in rows.select_dtypes(["object", "string"])})
