"""Sorting each run by step, and deciding what it means when its steps go backwards.

A "restart" is a row whose step is not greater than that of the run's previous row. It has three
possible causes:

- The rows are merely out of order (3, 2, 1). They are sorted.
- Training was resumed from a checkpoint (1, 2, 3, 4, 3, 4, 5). Each step keeps its last value.
- Several runs share one name (1, 2, 3, 1, 2, 3). The file is refused, because merging them would
  give a curve that no run had.
"""

import numpy as np
import pandas as pd

from horseshoe.errors import HorseshoeError
from horseshoe.readers.logs.names import is_accuracy, quoted_list
from horseshoe.readers.tables import TENSORBOARD, Table

Changes = dict[str, np.ndarray]  # for each column, the line numbers at which its value changes


def find_changes(table: Table) -> Changes:
    """Return where each unused column changes. Any but an accuracy might identify runs."""
    return {
        column.name: column.index[1:][column.array[1:] != column.array[:-1]].to_numpy()
        for column in table.columns
        if not is_accuracy(column.name)
    }


def sort_points(table: Table, points: pd.DataFrame, changes: Changes) -> pd.DataFrame:
    """Return `points` sorted by run and step, with only the last value of a repeated step."""
    points = _reorder(points, np.argsort(points["run"].cat.codes.to_numpy(), kind="stable"))
    runs, steps = points["run"].cat.codes.to_numpy(), points["step"].to_numpy()
    is_restart = (runs[1:] == runs[:-1]) & (steps[1:] <= steps[:-1])
    if not is_restart.any():
        return points
    for run in np.unique(runs[1:][is_restart]):
        start, end = np.searchsorted(runs, [run, run + 1])
        _refuse_several_runs(table, points.iloc[start:end], changes)
    points = _reorder(points, np.lexsort((steps, runs)))
    is_superseded = (points["run"] == points["run"].shift(-1)) & (points["step"].diff(-1) == 0)
    if is_superseded.any():
        table.notes.append("Where a step was logged again, the last value counts.")
    return points[~is_superseded]


def _reorder(points: pd.DataFrame, order: np.ndarray) -> pd.DataFrame:
    """Return the rows in `order`. To save memory, this empties `points` one column at a time."""
    columns = {name: points.pop(name).array.take(order) for name in list(points)}
    return pd.DataFrame(columns, points.index[order], copy=False)


def _refuse_several_runs(table: Table, rows: pd.DataFrame, changes: Changes) -> None:
    """Raise an error if `rows`, which share a run's name and are in file order, may be several."""
    steps = rows["step"].to_numpy()
    restarts = np.flatnonzero(steps[1:] <= steps[:-1]) + 1
    if rows["step"].is_unique:
        is_one_run, fix = not _has_overlapping_parts(steps, restarts), "sort its rows by step"
    else:
        has_hidden_run_column = table.description != TENSORBOARD and any(
            _changes_only_at_restarts(rows, restarts, lines) for lines in changes.values()
        )
        repeats_are_identical = rows.drop_duplicates()["step"].is_unique
        is_one_run = not has_hidden_run_column and (
            repeats_are_identical or _looks_resumed(steps, restarts)
        )
        fix = "delete the evaluations that do not count"
    if is_one_run:
        return
    if table.description == TENSORBOARD:
        hint = "Give each run a folder of its own, or name the event files one by one."
    elif changes:
        unused = quoted_list(list(changes))
        hint = f"Give each column that identifies runs as --run-column. Unused columns: {unused}."
    else:
        hint = "Add a column that names the runs, and give it as --run-column."
    first = restarts[0]
    raise HorseshoeError(
        f"{table.name}:{rows.index[first]}: '{rows['run'].iloc[0]}' has step {steps[first]} after "
        f"step {steps[first - 1]}, and may be several runs. {hint} If it is one run, {fix}."
    )


def _changes_only_at_restarts(rows: pd.DataFrame, restarts: np.ndarray, lines: np.ndarray) -> bool:
    """Return whether a column that changes at `lines` changes within `rows`, only at restarts."""
    changed_rows = np.flatnonzero(np.diff(np.searchsorted(lines, rows.index, "right"))) + 1
    return bool(len(changed_rows) and np.isin(changed_rows, restarts).all())


def _has_overlapping_parts(steps: np.ndarray, restarts: np.ndarray) -> bool:
    """Return whether the stretches between restarts overlap, as in 2, 4, 6, 3, 5, 7.

    That suggests runs that were evaluated at different steps, and pasted one below the other.
    """
    parts = np.split(steps, restarts)
    is_shuffled = min(map(len, parts)) < 2
    if is_shuffled or pd.Index(steps.astype(str)).is_monotonic_increasing:  # as in 10, 100, 20
        return False
    return bool((np.diff(np.concatenate(sorted(parts, key=min))) < 0).any())


def _looks_resumed(steps: np.ndarray, restarts: np.ndarray) -> bool:
    """Return whether the steps fit one run that was resumed from checkpoints.

    Such a run goes back to a step that it has logged, though not to its first, and then catches up.
    """
    distinct, first_rows = np.unique(steps, return_index=True)
    if 2 * len(restarts) > len(distinct):  # too many, as when runs alternate: 1, 1, 2, 2, 3, 3
        return False
    was_logged = first_rows[np.searchsorted(distinct, steps[restarts])] < restarts
    # A repeat in the second row is harmless: some trainers evaluate twice before they start.
    starts_over = (steps[restarts] == distinct[0]).any() and restarts.tolist() != [1]
    last_restart = restarts[-1]
    furthest = steps[:last_restart].max()
    # A run that only gets back to where it was must have repeated at most half of its steps.
    catches_up = steps[-1] == furthest and 2 * (len(steps) - last_restart) <= len(distinct)
    return bool(was_logged.all() and not starts_over and (steps[-1] > furthest or catches_up))
