"""From the evaluations of one metric to tidy curves, saying what was assumed on the way."""

import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from horseshoe.analysis.imported.layouts import LONE_RUN, Options, find_evaluations
from horseshoe.analysis.imported.logs import Log, read_log
from horseshoe.analysis.imported.numbers import (
    are_gaps,
    are_numbers,
    matches,
    read_numbers,
    read_steps,
)
from horseshoe.errors import HorseshoeError

ROUNDING = 1e-6  # single precision can put a perfect score just above 1
LARGEST_LOSS = 12  # the cross-entropy of guessing among 160,000 words

_LOSS_WORD = re.compile(r"(?<![a-z])(loss|nll|ppl|perplexity|entropy|xent)(?![a-z])", re.IGNORECASE)
_ACCURACY_WORD = re.compile(r"acc|exact|match|correct", re.IGNORECASE)


def read_curves(paths: Sequence[Path], options: Options) -> tuple[pd.DataFrame, list[str]]:
    """One row for each run and step, in order, and sentences that say what was assumed.

    The columns are `run` and `eval_set` (the metric), both categorical, `step` and `accuracy`.
    """
    parts, notes, scales = [], [], {}
    for path, label in zip(paths, _labels(paths), strict=True):
        log = read_log(path, options.step_column)
        points, scale = _points(log, options)
        if len(paths) > 1:
            names = {
                run: label if run == LONE_RUN else f"{label}/{run}"
                for run in points["run"].cat.categories
            }
            points["run"] = points["run"].cat.rename_categories(names)
        parts.append(points)
        notes += [f"{path}: read as {log.kind}.", *log.notes]
        scales[scale] = path
    if {"percent", "fraction"} <= scales.keys():
        raise HorseshoeError(
            f"{scales['percent']} holds percentages, but {scales['fraction']} never passes 1. Give "
            "--scale percent, or read the files apart."
        )
    curves = parts[0]
    if len(parts) > 1:
        runs = union_categoricals([part.pop("run") for part in parts])
        curves = pd.concat(parts, ignore_index=True)
        curves.insert(0, "run", runs)
    metric = pd.Categorical.from_codes(np.zeros(len(curves), np.int8), [options.metric])
    curves.insert(2, "eval_set", metric)
    return curves, list(dict.fromkeys(notes + _notes_on_steps(curves)))


def _labels(paths: Sequence[Path]) -> list[str]:
    """What tells the files apart: `a/log.csv` and `b/log.csv` are `a/log` and `b/log`."""
    whole = [path.resolve() for path in paths]
    if len(set(whole)) < len(whole):
        raise HorseshoeError(f"{max(whole, key=whole.count)}: is given twice. Give each file once.")
    labels = [os.path.relpath(path, os.path.commonpath(whole)) for path in whole]
    stems = [label.removesuffix(path.suffix) for label, path in zip(labels, whole, strict=True)]
    return stems if len(set(stems)) == len(stems) else labels


def _points(log: Log, options: Options) -> tuple[pd.DataFrame, str | None]:
    """A file's curves, and the scale of its values that have no % sign."""
    found = _without_gaps(log, find_evaluations(log, options), options.metric)
    log.cells = pd.DataFrame()  # the other columns may be large
    step, lines = read_steps(log, found.pop("step")), found.index
    accuracy, scale = _accuracies(log, found, options)
    runs = found["run"].array.set_categories(sorted(found["run"].unique()))
    del found
    order = np.lexsort((step, runs.codes))
    runs = runs[order]
    for values in (step, accuracy):
        values[:] = values[order]
    repeats = np.flatnonzero((runs.codes[1:] == runs.codes[:-1]) & (step[1:] == step[:-1])) + 1
    for at in repeats[accuracy[repeats] != accuracy[repeats - 1]][:1]:
        raise log.fault(
            lines[order[at]],
            f"run '{runs[at]}' has a second value at step {step[at]}; line {lines[order[at - 1]]} "
            "has the first. Keep one, or name each column that tells runs apart as --run-column.",
        )
    points = pd.DataFrame({"run": runs, "step": step, "accuracy": accuracy}, copy=False)
    if len(repeats):
        log.notes.append(f"Exact repeats of an evaluation were dropped: {len(repeats):,}.")
        points = points.drop(index=repeats).reset_index(drop=True)
    return points, scale


def _without_gaps(log: Log, found: pd.DataFrame, metric: str) -> pd.DataFrame:
    gaps = are_gaps(found["value"])
    if gaps.all():
        raise HorseshoeError(f"{log.name}: '{metric}' has no values. Choose another metric.")
    if not gaps.any():
        return found
    filled = found[~gaps]
    log.notes.append(f"Gaps were dropped, not filled in: {gaps.sum():,} of {len(gaps):,} cells.")
    if lost := set(found["run"].unique()) - set(filled["run"].unique()):
        log.notes.append(f"Runs without any value were left out: {', '.join(sorted(lost))}.")
    return filled


def _accuracies(log: Log, found: pd.DataFrame, options: Options) -> tuple[np.ndarray, str | None]:
    def refuse(wrong: np.ndarray, message: str) -> None:
        if wrong.any():
            cell = found.iloc[wrong.argmax()]
            raise log.fault(cell.name, f"'{cell.value:.40}' in column '{cell.column}' {message}")

    texts, columns = found["value"], found["column"]
    refuse(~are_numbers(texts), "is not a number. Write one, or leave the cell empty for a gap.")
    values = read_numbers(texts)
    if matches(texts, ".*,.*").any():
        log.notes.append("Commas in numbers were read as decimal points.")
    percent = matches(texts, ".*%")
    percent |= np.asarray(columns.cat.categories.str.contains("%.?$"))[columns.array.codes]
    if percent.any():
        log.notes.append("Values marked with % were read as percentages and divided by 100.")
    refuse(
        (values < 0) | (values > 100 * (1 + ROUNDING)),
        "is not an accuracy, from 0 to 1 or from 0% to 100%. Mend it, or choose another metric.",
    )
    above = ~percent & (values > 1 + ROUNDING)
    scale = options.scale
    if not scale and not percent.all():
        # One scale holds for the whole file, since a run stuck near 0% looks like fractions.
        scale = "percent" if above.any() else "fraction"
        cure = "Choose another metric or, if it is an accuracy, give --scale percent or fraction."
        if _LOSS_WORD.search(options.metric):
            refuse(~percent, f"is named as a loss, and not as an accuracy. {cure}")
        if above.any():
            highest, fractions = values[above].max(), np.sum(~percent & (values > 0) & (values < 1))
            if highest < 2 or (above.sum() == 1 and fractions > 2):
                refuse(above, "is above 1, among fractions. Mend it, or give --scale percent.")
            if highest < LARGEST_LOSS and not _ACCURACY_WORD.search(options.metric):
                refuse(above, f"could be a loss or a low percentage. {cure}")
            log.notes.append(f"Values reach {highest:g}, so they were read as percentages.")
            if low := set(found["run"][~percent].unique()) - set(found["run"][above].unique()):
                names = ", ".join(sorted(low))
                log.notes.append(
                    f"These runs never pass 1%; check that they are not fractions: {names}."
                )
        elif percent.any():
            log.notes.append("The values without % were read as fractions.")
    if scale == "fraction":
        refuse(above, "is above 1, so it is no fraction. Mend it, or give --scale percent.")
    percent |= scale == "percent"
    np.divide(values, 100, out=values, where=percent)
    # Rounding makes 28.15% the very number that 0.2815 is.
    if percent.any():
        np.copyto(values, values.round(14), where=percent)
    return np.minimum(values, 1, out=values), scale


def split_by_run(curves: pd.DataFrame) -> list[pd.DataFrame]:
    """Each run's rows, as views. `groupby` would copy the whole table."""
    codes = curves["run"].array.codes
    edges = [0, *np.flatnonzero(codes[1:] != codes[:-1]) + 1, len(curves)]
    return [curves.iloc[start:end] for start, end in pairwise(edges)]


def _notes_on_steps(curves: pd.DataFrame) -> list[str]:
    grids = [rows["step"].to_numpy() for rows in split_by_run(curves)]
    longest, fewest, notes = max(grids, key=len), min(map(len, grids)), []
    if fewest < len(longest):
        notes.append(
            f"Runs are of unequal length, from {fewest:,} to {len(longest):,} evaluations. Each "
            "is measured over its own, and ends at its own last step."
        )
    if not all(np.array_equal(grid, longest[: len(grid)]) for grid in grids):
        notes.append(
            "Runs were not all evaluated at the same steps, and nothing was interpolated. Total "
            "variation depends on the spacing, so compare it with care."
        )
    if fewest == 1:
        notes.append("A run with a single evaluation has no total variation to speak of.")
    return notes
