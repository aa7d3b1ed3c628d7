"""Reading and writing Parquet with page checksums, so that a damaged file is never misread."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from horseshoe.errors import HorseshoeError
from horseshoe.files import atomic

if TYPE_CHECKING:
    import pandas as pd

# pyarrow is imported where it is used, since the planner imports this module and reads no Parquet.


def write_parquet(path: Path, rows: "pd.DataFrame", stamp: dict[str, Any] | None = None) -> None:
    """Write `rows` atomically. `stamp` is stored as JSON under the metadata key `horseshoe`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.Table.from_pandas(rows, preserve_index=False)
    if stamp is not None:
        table = table.replace_schema_metadata({"horseshoe": json.dumps(stamp)})
    with atomic(path) as scratch:
        pq.write_table(table, scratch, compression="zstd", write_page_checksum=True)


def read_parquet(path: Path, hint: str, columns: list[str] | None = None) -> "pd.DataFrame":
    """Return the file as a frame, with all its columns or those of `columns` that it has.

    If the file is missing or damaged, this raises `HorseshoeError` with `hint` as the advice.
    """
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read(columns)
    except (OSError, ValueError, pa.ArrowException):
        raise HorseshoeError(f"{path}: missing or damaged. {hint}") from None
    # With missing values, pandas would turn integers into floats and booleans into objects.
    named = zip(table.column_names, table.columns, strict=True)
    types = {
        name: "Int64" if pa.types.is_integer(each.type) else "boolean"
        for name, each in named
        if each.null_count and (pa.types.is_integer(each.type) or pa.types.is_boolean(each.type))
    }
    frame = table.to_pandas()
    return frame.astype(types) if types else frame
