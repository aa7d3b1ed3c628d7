"""Parquet files that notice damage: every page is written with a checksum, which reading checks."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from horseshoe.errors import HorseshoeError
from horseshoe.files import atomic

if TYPE_CHECKING:
    import pandas as pd

# pyarrow is imported where it is used, since the planner imports this module and reads no Parquet.


def write_parquet(path: Path, rows: "pd.DataFrame", stamp: dict[str, Any] | None = None) -> None:
    """Writes atomically. `stamp` goes into the file's metadata as JSON, under `horseshoe`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.Table.from_pandas(rows, preserve_index=False)
    if stamp is not None:
        table = table.replace_schema_metadata({"horseshoe": json.dumps(stamp)})
    with atomic(path) as scratch:
        pq.write_table(table, scratch, compression="zstd", write_page_checksum=True)


def read_parquet(path: Path, hint: str, columns: list[str] | None = None) -> "pd.DataFrame":
    """The file's rows, with those of `columns` that it has. `hint` ends the message on damage."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read(columns)
    except (OSError, ValueError, pa.ArrowException):
        raise HorseshoeError(f"{path}: missing or damaged. {hint}") from None
    # Where a column has gaps, pandas would give whole numbers as floats, and flags as objects.
    named = zip(table.column_names, table.columns, strict=True)
    types = {
        name: "Int64" if pa.types.is_integer(each.type) else "boolean"
        for name, each in named
        if each.null_count and (pa.types.is_integer(each.type) or pa.types.is_boolean(each.type))
    }
    return table.to_pandas().astype(types)
