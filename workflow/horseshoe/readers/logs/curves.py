"""From files of evaluations to tidy curves, saying how each file was read."""

import os
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from horseshoe.errors import HorseshoeError
from horseshoe.files import read_bytes
from horseshoe.readers.logs import layouts
from horseshoe.readers.logs.events import read_events
from horseshoe.readers.logs.layouts import LONE_RUN, Options
from horseshoe.readers.logs.numbers import read_points
from horseshoe.readers.logs.repeats import find_changes, in_order
from horseshoe.readers.logs.scales import percent_columns, to_fractions
from horseshoe.readers.tables import Table, read_table


def read_curves(paths: Sequence[Path], options: Options) -> tuple[pd.DataFrame, list[str]]:
    """The `run`, `step`, `eval_set` and `accuracy` of each evaluation, and how it was read."""
    parts, notes, scales = [], [], {}
    for path, label in zip(paths, _labels(paths), strict=True):
        table = _read_log(path, options.step_column)
        points, scale = _read_points(table, options)
        scales[scale] = path
        runs = points["run"].cat.categories.astype("str")
        if paths[1:]:
            runs = (f"{label}/" + runs).where(runs != LONE_RUN, label)
        points["run"] = runs.array.take(points["run"].cat.codes)
        parts.append(points)
        notes += [f"{path}: read as {table.kind}.", *table.notes]
    if {"percent", "fraction"} <= scales.keys():
        raise HorseshoeError(
            f"{scales['percent']} holds percentages, but {scales['fraction']} never passes 1. If "
            "both hold percentages, give --scale percent; otherwise put them on one scale."
        )
    curves = pd.concat(parts, ignore_index=True)
    curves.insert(2, "eval_set", pd.array([options.metric], "str").repeat(len(curves)))
    return curves, list(dict.fromkeys(notes))


def by_run(curves: pd.DataFrame) -> list[pd.DataFrame]:
    """Each run's rows, as views. `groupby` would copy the whole table."""
    runs = curves["run"].array
    edges = [0, *np.flatnonzero(runs[1:] != runs[:-1]) + 1, len(curves)]
    return [curves.iloc[start:end] for start, end in pairwise(edges)]


def _labels(paths: Sequence[Path]) -> list[str]:
    """What tells the files apart: `a/log.csv` and `b/log.csv` are `a/log` and `b/log`."""
    whole = [path.resolve() for path in paths]
    if len(set(whole)) < len(whole):
        raise HorseshoeError(f"{max(whole, key=whole.count)}: is given twice. Give each file once.")
    labels = [os.path.relpath(path, os.path.commonpath(whole)) for path in whole]
    stems = [label.removesuffix(path.suffix) for label, path in zip(labels, whole, strict=True)]
    return stems if len(set(stems)) == len(stems) else labels


def _read_log(path: Path, step_column: str | None) -> Table:
    names_a_step = partial(layouts.names_a_step, step_column=step_column)
    if "tfevents" in path.name or os.path.isdir(path):  # noqa: PTH112 (Path's can raise)
        table: Table | str = read_events(path)
    else:
        table = read_table(read_bytes(path), str(path), names_a_step, layouts.names_runs)
    if isinstance(table, str):
        raise HorseshoeError(
            f"{path}:1: no header names a step column. Begin with a line such as "
            "`run,step,accuracy`, or give the column's name as --step-column."
        )
    if not any(map(len, table.columns)):
        raise HorseshoeError(f"{path}: has no rows. Export the curves again.")
    table.columns = [column.fillna("") for column in table.columns]
    return table


def _read_points(table: Table, options: Options) -> tuple[pd.DataFrame, str | None]:
    """The file's evaluations in order and as fractions, and the scale that it had."""
    header = [column.name for column in table.columns]
    cells = layouts.find_cells(table, options).astype({"run": "category"})
    in_percent = [] if options.scale else percent_columns(table.columns, options.metric, header)
    changes = find_changes(table)
    table.columns = []  # they may be large
    if (points := pd.concat(read_points(table, cells))).empty:
        raise HorseshoeError(f"{table.name}: '{options.metric}' has no values. Choose another.")
    if empty := ", ".join(sorted({*cells["run"].unique()} - {*points["run"].unique()})):
        table.notes.append(f"Runs without any value were left out: {empty}.")
    del cells
    pa.default_memory_pool().release_unused()  # else the freed text still counts as used
    scale = to_fractions(table, points, options.metric, options.scale, in_percent)
    return in_order(table, points, changes), scale
