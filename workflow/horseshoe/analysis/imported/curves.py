"""From the cells of one metric to tidy curves, saying what was assumed on the way."""

from pathlib import Path

import pandas as pd

from horseshoe.analysis.imported.layouts import Cell, find_cells
from horseshoe.analysis.imported.sheet import Sheet, is_gap, read_sheet
from horseshoe.errors import HorseshoeError

ROUNDING = 1e-6  # single precision can put a perfect score just above 1


def read_curves(path: Path, metric: str) -> tuple[pd.DataFrame, list[str]]:
    """One row for each run and step, and sentences that say what was assumed.

    The columns are `run`, `step`, `eval_set` (which is `metric`) and `accuracy` (0 to 1).
    """
    sheet = read_sheet(path)
    cells = _without_gaps(sheet, find_cells(sheet, metric), metric)
    steps = sheet.steps((cell.line, cell.step_column, cell.step) for cell in cells)
    points: dict[tuple[str, int], tuple[float, Cell]] = {}
    for cell, accuracy in zip(cells, _accuracies(sheet, cells), strict=True):
        earlier, first = points.setdefault((cell.run, steps[cell.step]), (accuracy, cell))
        if earlier != accuracy:
            raise sheet.fault(
                cell.line,
                f"run '{cell.run}' has a second value at step {cell.step}; line {first.line} has "
                "the first. Keep one of them, or tell the runs apart in a `run` column.",
            )
    if repeats := len(cells) - len(points):
        sheet.note(f"Exact repeats of an evaluation were dropped: {repeats:,}.")
    rows = sorted((run, step, metric, accuracy) for (run, step), (accuracy, _) in points.items())
    curves = pd.DataFrame(rows, columns=["run", "step", "eval_set", "accuracy"])
    _note_grids(sheet, curves)
    return curves, sheet.notes


def _without_gaps(sheet: Sheet, cells: list[Cell], metric: str) -> list[Cell]:
    filled = [cell for cell in cells if not is_gap(cell.text)]
    if not filled:
        raise HorseshoeError(f"{sheet.name}: '{metric}' has no values. Choose another metric.")
    if gaps := len(cells) - len(filled):
        sheet.note(f"Gaps were dropped, not filled in: {gaps:,} of {len(cells):,} cells.")
    if lost := {cell.run for cell in cells} - {cell.run for cell in filled}:
        sheet.note(f"Runs without any value were left out: {', '.join(sorted(lost))}.")
    return filled


def _accuracies(sheet: Sheet, cells: list[Cell]) -> list[float]:
    values = [sheet.number(cell.line, cell.column, cell.text) for cell in cells]
    for cell, value in zip(cells, values, strict=True):
        if not 0 <= value <= 100 * (1 + ROUNDING):
            raise sheet.fault(
                cell.line,
                f"{cell.text:.40} in column '{sheet.columns[cell.column]}' is not an accuracy, "
                "from 0 to 1 or from 0% to 100%. Mend it, or choose another metric.",
            )
    marked = [cell.text.endswith("%") or "%" in sheet.columns[cell.column][-2:] for cell in cells]
    unmarked = [(c, v) for c, v, sign in zip(cells, values, marked, strict=True) if not sign]
    percentages = _are_percentages(sheet, unmarked)
    if any(marked):
        sheet.note("Values marked with % were read as percentages and divided by 100.")
        if unmarked and not percentages:
            sheet.note("The values without % were read as fractions.")
    # Rounding makes 28.15% the very number that 0.2815 is.
    return [
        min(1.0, round(value / 100, 14) if sign or percentages else value)
        for value, sign in zip(values, marked, strict=True)
    ]


def _are_percentages(sheet: Sheet, values: list[tuple[Cell, float]]) -> bool:
    """One scale holds for the whole file, since a run stuck near 0% looks like fractions."""
    above = [(cell, value) for cell, value in values if value > 1 + ROUNDING]
    if not above:
        return False
    cell, highest = max(above, key=lambda item: item[1])
    between = sum(0 < value < 1 for _, value in values)
    if highest < 2 or (len(above) == 1 and between > 2):
        raise sheet.fault(
            cell.line,
            f"{cell.text} is above 1, but the other values look like fractions. Mend it, or if "
            "all are percentages, end the column's name with (%).",
        )
    sheet.note(f"Values reach {highest:g}, so they were read as percentages and divided by 100.")
    if low := {cell.run for cell, _ in values} - {cell.run for cell, _ in above}:
        names = ", ".join(sorted(low))
        sheet.note(f"These runs never pass 1%; check that they are not fractions: {names}.")
    return True


def _note_grids(sheet: Sheet, curves: pd.DataFrame) -> None:
    grids = [tuple(steps) for _, steps in curves.groupby("run")["step"]]
    longest, fewest = max(grids, key=len), min(map(len, grids))
    if fewest < len(longest):
        sheet.note(
            f"Runs are of unequal length, from {fewest:,} to {len(longest):,} evaluations. Each "
            "is measured over its own, and ends at its own last step."
        )
    if any(grid != longest[: len(grid)] for grid in grids):
        sheet.note(
            "Runs were not all evaluated at the same steps, and nothing was interpolated. Total "
            "variation depends on the spacing, so compare it with care."
        )
    if fewest == 1:
        sheet.note("A run with a single evaluation has no total variation to speak of.")
