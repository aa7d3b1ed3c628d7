"""Imported curves as the tables of a study with one condition."""

import math

import pandas as pd

from horseshoe.analysis.imported.curves import split_by_run
from horseshoe.analysis.measures import mark_stable, measure_curve
from horseshoe.analysis.tables import Tables

MAX_POINTS_DRAWN = 50_000


def analyse_curves(curves: pd.DataFrame, stable_below: float | None) -> Tables:
    """`curves` is as `read_curves` gives it."""
    runs = pd.DataFrame(
        {"run": points["run"].iloc[0], "eval_set": points["eval_set"].iloc[0]}
        | measure_curve(points["step"].to_numpy(), points["accuracy"].to_numpy())
        for points in split_by_run(curves)
    )
    runs = mark_stable(runs.astype({"commit_step": "Int64"}), stable_below)
    return {"runs": runs, "curves": _as_text(curves)}


def tables_to_draw(runs: pd.DataFrame, curves: pd.DataFrame) -> Tables:
    """With notes for the captions. A page cannot show more points, and they cost much memory."""
    each, notes = split_by_run(curves), []
    if not all(points["step"].array.equals(each[0]["step"].array) for points in each):
        notes.append("Runs were evaluated at different steps, so total variations do not compare.")
    if (stride := math.ceil(len(curves) / MAX_POINTS_DRAWN)) > 1:
        notes.append(f"One evaluation in {stride:,} is drawn. All of them were measured.")
        curves = pd.concat(points.iloc[(len(points) - 1) % stride :: stride] for points in each)
    return {"runs": runs, "curves": _as_text(curves), "notes": pd.DataFrame({"note": notes})}


def _as_text(curves: pd.DataFrame) -> pd.DataFrame:
    """`astype(str)` would pass through a Python object for each cell."""
    columns = {name: curves[name].array for name in ("run", "eval_set")}
    return curves.assign(
        **{
            name: each.categories.astype(str).array.take(each.codes)
            for name, each in columns.items()
        }
    )
