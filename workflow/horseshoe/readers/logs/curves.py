"""Reading one or more log files into a single table of curves."""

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
from horseshoe.readers.logs import layouts, repeats, values
from horseshoe.readers.logs.layouts import DEFAULT_RUN_NAME, Options
from horseshoe.readers.tables import Table, read_table, read_tensorboard


def read_curves(paths: Sequence[Path], options: Options) -> tuple[pd.DataFrame, list[str]]:
    """Return the curves in `paths`, and notes that tell the user how each file was read.

    The frame has the columns `run`, `step`, `eval_set` (the metric's name) and `accuracy` (from 0
    to 1). Each run's rows are adjacent, and sorted by step.
    """
    parts, notes, file_with_scale = [], [], {}
    for path, label in zip(paths, _file_labels(paths), strict=True):
        table = _read_log(path, options.step_column)
        points, scale = _read_points(table, options)
        file_with_scale[scale] = path
        runs = points["run"].cat.categories.astype("str")
        if len(paths) > 1:
            runs = (f"{label}/" + runs).where(runs != DEFAULT_RUN_NAME, label)
        points["run"] = runs.array.take(points["run"].cat.codes)
        parts.append(points)
        notes += [f"{path}: read as {table.description}.", *table.notes]
    if {"percent", "fraction"} <= file_with_scale.keys():
        raise HorseshoeError(
            f"{file_with_scale['percent']} holds percentages, but the values in "
            f"{file_with_scale['fraction']} never exceed 1. If both hold percentages, give "
            "--scale percent; otherwise put them on one scale."
        )
    curves = pd.concat(parts, ignore_index=True)
    curves.insert(2, "eval_set", pd.array([options.metric], "str").repeat(len(curves)))
    return curves, list(dict.fromkeys(notes))


def by_run(curves: pd.DataFrame) -> list[pd.DataFrame]:
    """Split the result of `read_curves` into one view for each run. `groupby` would copy it."""
    runs = curves["run"].array
    boundaries = [0, *np.flatnonzero(runs[1:] != runs[:-1]) + 1, len(curves)]
    return [curves.iloc[start:end] for start, end in pairwise(boundaries)]


def _file_labels(paths: Sequence[Path]) -> list[str]:
    """Return what differs between `paths`: `a/log` and `b/log` for `x/a/log.csv`, `x/b/log.csv`."""
    absolute = [path.resolve() for path in paths]
    if len(set(absolute)) < len(absolute):
        repeated = max(absolute, key=absolute.count)
        raise HorseshoeError(f"{repeated}: is given twice. Give each file once.")
    labels = [os.path.relpath(path, os.path.commonpath(absolute)) for path in absolute]
    stems = [label.removesuffix(path.suffix) for label, path in zip(labels, absolute, strict=True)]
    return stems if len(set(stems)) == len(stems) else labels


def _read_log(path: Path, step_column: str | None) -> Table:
    """Return the table in a log file or a TensorBoard folder, with null cells as empty strings."""
    # `Path.is_dir` can raise an OSError, where `read_bytes` gives a proper message.
    if "tfevents" in path.name or os.path.isdir(path):  # noqa: PTH112
        table: Table | str = read_tensorboard(path)
    else:
        has_step_column = partial(layouts.has_step_column, step_column=step_column)
        table = read_table(read_bytes(path), str(path), has_step_column, layouts.has_implied_steps)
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
    """Return a table's evaluations, sorted and as fractions, and the scale that the file used."""
    metric, header = options.metric, [column.name for column in table.columns]
    cells = layouts.find_cells(table, options).astype({"run": "category"})
    # The table now holds only the unused columns. Take what they show about the scale and about
    # repeated steps, and then drop them, because they may be large.
    percent_columns = [] if options.scale else values.percent_columns(table.columns, metric, header)
    changes = repeats.find_changes(table)
    table.columns = []
    if (points := pd.concat(values.parse_points(table, cells))).empty:
        raise HorseshoeError(f"{table.name}: '{metric}' has no values. Choose another metric.")
    if empty_runs := ", ".join(sorted({*cells["run"].unique()} - {*points["run"].unique()})):
        table.notes.append(f"Runs without any value were left out: {empty_runs}.")
    del cells
    pa.default_memory_pool().release_unused()  # return the memory of the text to the system
    scale = values.to_fractions(table, points, metric, options.scale, percent_columns)
    return repeats.sort_points(table, points, changes), scale
