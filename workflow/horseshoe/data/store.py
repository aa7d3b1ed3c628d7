"""A dataset on disk: one Parquet file a split, then `dataset.json`, which marks it complete."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from horseshoe.errors import HorseshoeError
from horseshoe.files import atomic, check_format, read_json, write_json
from horseshoe.grammar.rules import Grammar, Link, Rule, Side

FORMAT = 1
DESCRIPTION = "dataset.json"


def write_dataset(folder: Path, splits: dict[str, pd.DataFrame], facts: dict[str, Any]) -> None:
    """`facts` holds at least the `recipe`, the `vocabulary` and any `warnings`."""
    sizes = {name: len(rows) for name, rows in splits.items()}
    description = {"format": FORMAT, "splits": sizes, **facts}
    stamp = json.dumps({"format": FORMAT, "recipe": facts["recipe"]})
    for name, rows in splits.items():
        table = pa.Table.from_pandas(rows, preserve_index=False)
        table = table.replace_schema_metadata({"horseshoe": stamp})
        with atomic(folder / f"{name}.parquet") as scratch:
            pq.write_table(table, scratch, compression="zstd")
    write_json(folder / DESCRIPTION, description)


def read_description(folder: Path) -> dict[str, Any]:
    description = read_json(folder / DESCRIPTION)
    check_format(folder / DESCRIPTION, description.get("format"), FORMAT)
    return description


def read_split(folder: Path, name: str, columns: list[str] | None = None) -> pd.DataFrame:
    path = folder / f"{name}.parquet"
    try:
        return pq.read_table(path, columns=columns).to_pandas()
    except (OSError, pa.ArrowException):
        raise HorseshoeError(
            f"{path}: missing or damaged. Delete {folder} and run again to rebuild it."
        ) from None


def grammar_record(grammar: Grammar) -> dict[str, Any]:
    """As the fact `grammar`, this lets later stages parse without the grammar's own file."""
    rules = [[rule.left, rule.source, rule.target, rule.weight] for rule in grammar.rules]
    return {"name": grammar.name, "start": grammar.start, "rules": rules}


def read_grammar(folder: Path) -> Grammar:
    def side(items: list[Any]) -> Side:
        return tuple(item if isinstance(item, str) else Link(*item) for item in items)

    record = read_description(folder)["grammar"]
    rules = (Rule(left, side(a), side(b), weight) for left, a, b, weight in record["rules"])
    return Grammar(record["start"], tuple(rules), record["name"])
