"""Imported curves as the tables of a study with one condition."""

import math

import pandas as pd

from horseshoe.analysis.imported.curves import by_run, notes_on_steps
from horseshoe.analysis.measures import mark_stable, measure_curve
from horseshoe.analysis.tables import Tables

MAX_POINTS_DRAWN = 50_000


def analyse_curves(curves: pd.DataFrame, stable_below: float | None) -> Tables:
    """`curves` is as `read_curves` gives it."""
    runs = pd.DataFrame(
        {"run": points["run"].iloc[0], "eval_set": points["eval_set"].iloc[0]}
        | measure_curve(points["step"].to_numpy(), points["accuracy"].to_numpy())
        for points in by_run(curves)
    )
    runs = mark_stable(runs.astype({"commit_step": "Int64"}), stable_below)
    return {"runs": runs, "curves": curves}


def tables_to_draw(runs: pd.DataFrame, curves: pd.DataFrame) -> Tables:
    """With notes for the captions. A page cannot show more points, and they cost much memory."""
    each, notes = by_run(curves), notes_on_steps(curves)
    if (stride := math.ceil(len(curves) / MAX_POINTS_DRAWN)) > 1:
        notes.append(f"One evaluation in {stride:,} is drawn. All of them were measured.")
        curves = pd.concat(points.iloc[(len(points) - 1) % stride :: stride] for points in each)
    return {"runs": runs, "curves": curves, "notes": pd.DataFrame({"note": notes})}
