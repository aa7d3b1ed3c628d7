"""Imported curves as the tables of a study with one condition."""

import math

import pandas as pd

from horseshoe.analysis.imported.curves import by_run
from horseshoe.analysis.measures import measure_curve
from horseshoe.analysis.settings import STABILITY_FROM, Condition, Study
from horseshoe.analysis.stability import Curve, mark_stable, measure_variations
from horseshoe.analysis.tables import Tables, study_table

MAX_POINTS_DRAWN = 50_000


def analyse_curves(
    curves: pd.DataFrame, stable_below: float | None, stability_from: float = STABILITY_FROM
) -> Tables:
    """`curves` is as `read_curves` gives it."""
    metric, parts = curves["eval_set"].iloc[0], by_run(curves)
    each = [Curve(points["step"].to_numpy(), points["accuracy"].to_numpy()) for points in parts]
    runs = pd.DataFrame(
        {"run": points["run"].iloc[0], "eval_set": metric} | measure_curve(*curve)
        for points, curve in zip(parts, each, strict=True)
    )
    variations, notes = measure_variations(each, stability_from)
    study = Study(
        name="",
        focus=metric,
        stable_below=stable_below,
        stability_from=stability_from,
        conditions=[Condition(name="", base="", point={}, highlighted=True)],
    )
    return {
        "runs": mark_stable(runs.astype({"commit_step": "Int64"}).join(variations), stable_below),
        "curves": curves,
        "study": study_table(study),
        "notes": pd.DataFrame({"note": notes}, dtype=str),
    }


def tables_to_draw(tables: Tables) -> Tables:
    """A page cannot show more points than these, and they cost much memory."""
    curves = tables["curves"]
    if (stride := math.ceil(len(curves) / MAX_POINTS_DRAWN)) == 1:
        return tables
    notes = [*tables["notes"].note, f"One evaluation in {stride:,} is drawn. All were measured."]
    drawn = pd.concat(
        points.iloc[(len(points) - 1) % stride :: stride] for points in by_run(curves)
    )
    return tables | {"curves": drawn, "notes": pd.DataFrame({"note": notes})}
