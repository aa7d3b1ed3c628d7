"""A study's tables on disk."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from horseshoe.errors import HorseshoeError
from horseshoe.files import atomic, check_format

FORMAT = 1
TABLES = [  # all that a study can have
    *("curves", "runs", "conditions", "comparisons", "claims", "notes", "provenance"),
    *("breakdown", "templates", "by_length", "lengths", "bootstrap"),
]
Tables = dict[str, pd.DataFrame]


def write_tables(folder: Path, tables: Tables) -> None:
    """Each as Parquet, and all but the curves as CSV too."""
    for name, rows in tables.items():
        table = pa.Table.from_pandas(rows, preserve_index=False)
        stamp = {b"horseshoe": json.dumps({"format": FORMAT}).encode()}
        with atomic(folder / f"{name}.parquet") as scratch:
            pq.write_table(table.replace_schema_metadata(stamp), scratch, compression="zstd")
        if name != "curves":
            with atomic(folder / f"{name}.csv") as scratch:
                _as_text(rows).to_csv(scratch, index=False)


def load_tables(folder: str | Path) -> Tables:
    """Every table of the study in `folder`, by name: `runs`, `curves`, `claims` and so on."""
    tables = {}
    for path in sorted(Path(folder).glob("[!.]*.parquet")):
        table = pq.read_table(path)
        if stamp := (table.schema.metadata or {}).get(b"horseshoe"):
            check_format(path, json.loads(stamp)["format"], FORMAT)
            tables[path.stem] = table.to_pandas()
    if "runs" not in tables:
        raise HorseshoeError(
            f"{folder}: has no runs.parquet. Name a folder like results/composition."
        )
    return tables


def _as_text(rows: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet would run a name that begins like a formula, unless an apostrophe leads."""

    def guard(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and cell[:1] in tuple("=+-@\t\r") else cell

    return rows.assign(**{c: rows[c].map(guard) for c in rows.select_dtypes(["object", "string"])})
