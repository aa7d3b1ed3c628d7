"""Someone else's curves, as the tables of a study with one condition."""

import pandas as pd

from horseshoe.analysis.measures import mark_stable, measure_curve
from horseshoe.analysis.tables import Tables


def analyse_curves(curves: pd.DataFrame, stable_below: float | None) -> Tables:
    """`curves` is as `read_curves` gives it."""
    runs = pd.DataFrame(
        {"run": run, "eval_set": eval_set}
        | measure_curve(points.step.to_numpy(), points.accuracy.to_numpy())
        for (run, eval_set), points in curves.groupby(["run", "eval_set"], sort=False)
    )
    runs = mark_stable(runs.astype({"commit_step": "Int64"}), stable_below)
    return {"runs": runs, "curves": curves}
