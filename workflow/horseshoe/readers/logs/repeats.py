"""Steps that go back within one run: a resumed log, rows out of order, or several runs in one."""

import numpy as np
import pandas as pd

from horseshoe.errors import HorseshoeError
from horseshoe.readers.logs.events import EVENTS
from horseshoe.readers.logs.layouts import listed
from horseshoe.readers.logs.names import is_accuracy
from horseshoe.readers.tables import Table

Changes = dict[str, np.ndarray]  # for each column, the lines at which its value changes


def find_changes(table: Table) -> Changes:
    """Of the columns that are not read, any of which might name runs."""
    columns = (each for each in table.columns if not is_accuracy(each.name))
    return {
        each.name: each.index[1:][each.array[1:] != each.array[:-1]].to_numpy() for each in columns
    }


def in_order(table: Table, points: pd.DataFrame, changes: Changes) -> pd.DataFrame:
    """By run and step, with each step's last value."""
    points = _reordered(points, np.argsort(points["run"].cat.codes.to_numpy(), kind="stable"))
    runs, steps = points["run"].cat.codes.to_numpy(), points["step"].to_numpy()
    goes_back = (runs[1:] == runs[:-1]) & (steps[1:] <= steps[:-1])
    if not goes_back.any():
        return points
    for run in np.unique(runs[1:][goes_back]):
        rows = points.iloc[slice(*np.searchsorted(runs, [run, run + 1]))]
        _refuse_several_runs(table, rows, changes)
    points = _reordered(points, np.lexsort((steps, runs)))
    replaced = (points["run"] == points["run"].shift(-1)) & (points["step"].diff(-1) == 0)
    if replaced.any():
        table.notes.append("Where a step was logged again, the last value counts.")
    return points[~replaced]


def _reordered(points: pd.DataFrame, order: np.ndarray) -> pd.DataFrame:
    """Column by column, so that the whole is never copied."""
    columns = {name: points.pop(name).array.take(order) for name in list(points)}
    return pd.DataFrame(columns, points.index[order], copy=False)


def _refuse_several_runs(table: Table, rows: pd.DataFrame, changes: Changes) -> None:
    """`rows` have one run's name, and are in the order of the file."""
    steps = rows["step"].to_numpy()
    restarts = np.flatnonzero(steps[1:] <= steps[:-1]) + 1
    if rows["step"].is_unique:
        is_one_run, fix = not _has_overlapping_parts(steps, restarts), "sort its rows by step"
    else:
        is_renamed = table.kind != EVENTS and any(
            _changes_only_at(restarts, rows, lines) for lines in changes.values()
        )
        are_copies = rows.drop_duplicates()["step"].is_unique
        is_one_run = not is_renamed and (are_copies or _is_resumed(steps, restarts))
        fix = "delete the evaluations that do not count"
    if is_one_run:
        return
    hint = "Add a column that names the runs, and give it as --run-column."
    if table.kind == EVENTS:
        hint = "Give each run a folder of its own, or name the event files one by one."
    elif changes:
        unread = listed(list(changes))
        hint = f"Give each column that tells runs apart as --run-column; not read are {unread}."
    at = restarts[0]
    raise HorseshoeError(
        f"{table.name}:{rows.index[at]}: '{rows['run'].iloc[0]}' has step {steps[at]} after step "
        f"{steps[at - 1]}, and may be several runs. {hint} If it is one run, {fix}."
    )


def _changes_only_at(restarts: np.ndarray, rows: pd.DataFrame, lines: np.ndarray) -> bool:
    changed = np.flatnonzero(np.diff(np.searchsorted(lines, rows.index, "right"))) + 1
    return bool(len(changed) and np.isin(changed, restarts).all())


def _has_overlapping_parts(steps: np.ndarray, restarts: np.ndarray) -> bool:
    """As in runs that were evaluated at different steps, and put one below the other."""
    parts = np.split(steps, restarts)
    if min(map(len, parts)) < 2 or pd.Index(steps.astype(str)).is_monotonic_increasing:
        return False  # shuffled, or sorted as text
    return bool((np.diff(np.concatenate(sorted(parts, key=min))) < 0).any())


def _is_resumed(steps: np.ndarray, restarts: np.ndarray) -> bool:
    """A resumed run goes back to a step that it logged, but not to its start, and then goes on."""
    distinct, first_rows = np.unique(steps, return_index=True)
    if 2 * len(restarts) > len(distinct):  # as when runs take turns, step by step
        return False
    is_logged = first_rows[np.searchsorted(distinct, steps[restarts])] < restarts
    # Some trainers evaluate twice before they start.
    starts_over = (steps[restarts] == distinct[0]).any() and restarts.tolist() != [1]
    last, reached = restarts[-1], steps[: restarts[-1]].max()
    catches_up = steps[-1] == reached and 2 * (len(steps) - last) <= len(distinct)
    return bool(is_logged.all() and not starts_over and (steps[-1] > reached or catches_up))
