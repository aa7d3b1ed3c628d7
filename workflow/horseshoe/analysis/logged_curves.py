"""The analysis behind `horseshoe curves`: accuracy curves that were logged by other programs.

They become the tables of a study with one condition, so that the usual figures can draw them.
"""

import math

import numpy as np
import pandas as pd

from horseshoe.analysis.measures.outcomes import NOT_LEARNED, measure_curve
from horseshoe.analysis.measures.stability import Curve, mark_stable, measure_variations
from horseshoe.analysis.settings import STABILITY_FROM, Condition, Study
from horseshoe.analysis.tables import Tables, study_table
from horseshoe.errors import HorseshoeError
from horseshoe.readers.logs.curves import by_run

MAX_POINTS_DRAWN = 50_000  # in a figure
MAX_POINTS_ON_PAGE = 400_000  # the summary page draws only some runs at a time


def learned_runs(curves: pd.DataFrame, validation: pd.DataFrame, least: float) -> set[str]:
    """Returns the names of the runs whose last validation accuracy is at least `least`.

    Refuses validation curves that are missing, that stop early, or that only repeat `curves`.
    """
    name = validation["eval_set"].iloc[0]
    if validation["accuracy"].equals(curves["accuracy"]):
        raise HorseshoeError(
            f"--validation {name} reads the same values as --metric. Give a file that has both "
            "accuracies under their names, as in `run,step,ood,validation`."
        )
    validation_of = {points["run"].iloc[0]: points for points in by_run(validation)}
    for points in by_run(curves):
        run, end = points["run"].iloc[0], points["step"].iloc[-1]
        if run not in validation_of:
            raise HorseshoeError(f"The run '{run}' has no '{name}'. Add it, or remove the run.")
        steps = validation_of[run]["step"].to_numpy()
        if end > steps[-1] and end - steps[-1] >= np.diff(steps, prepend=0).max():
            raise HorseshoeError(
                f"The run '{run}' goes on to step {end:,}, but its '{name}' ends at step "
                f"{steps[-1]:,}. Give its value at the end, which is 0 if the run blew up."
            )
    return {run for run, points in validation_of.items() if points["accuracy"].iloc[-1] >= least}


def analyse_curves(
    curves: pd.DataFrame,
    stable_below: float | None,
    stability_from: float = STABILITY_FROM,
    learned: set[str] | None = None,
    log_steps: bool = False,
) -> Tables:
    """Returns the tables `runs`, `curves`, `study` and `notes` for curves from `read_curves`.

    `learned` names the runs that learned their task. If it is None, all are assumed to have.
    """
    metric, parts = curves["eval_set"].iloc[0], by_run(curves)
    run_curves = [
        Curve(points["step"].to_numpy(), points["accuracy"].to_numpy()) for points in parts
    ]
    runs = pd.DataFrame(
        {"run": points["run"].iloc[0], "eval_set": metric} | measure_curve(*curve)
        for points, curve in zip(parts, run_curves, strict=True)
    )
    variations, notes = measure_variations(run_curves, stability_from)
    study = Study(
        name="",
        focus=metric,
        stable_below=stable_below,
        stability_from=stability_from,
        log_steps=log_steps,
        conditions=[Condition(name="", base="", point={}, highlighted=True)],
    )
    runs = runs.astype({"commit_step": "Int64"})
    if learned is None:
        notes.append("No validation accuracy was given, so each run is taken to have learned.")
    else:
        runs["learned"] = runs["run"].isin(learned)
        runs.loc[~runs.learned, list(NOT_LEARNED)] = list(NOT_LEARNED.values())
        if failed := (~runs.learned).sum():
            notes.append(f"{failed} of {len(runs)} runs did not learn the task.")
    columns = [runs.iloc[:, :3], variations, runs.iloc[:, 3:]]  # puts them after `final_accuracy`
    return {
        "runs": mark_stable(pd.concat(columns, axis=1), stable_below),
        "curves": curves,
        "study": study_table(study),
        "notes": pd.DataFrame({"note": notes}, dtype=str),
    }


def tables_for_page(tables: Tables, validation: pd.DataFrame | None) -> Tables:
    """Returns the tables for the summary page, whose curves include any of validation."""
    shown = tables_to_draw(tables, MAX_POINTS_ON_PAGE)
    if validation is None or shown["runs"].eval_set.eq("validation").any():
        return shown
    beside = tables_to_draw(tables | {"curves": validation}, MAX_POINTS_ON_PAGE)["curves"]
    return shown | {"curves": pd.concat([shown["curves"], beside.assign(eval_set="validation")])}


def tables_to_draw(tables: Tables, most: int = MAX_POINTS_DRAWN) -> Tables:
    """Returns the tables with their curves thinned to about `most` points.

    More points would not be visible in a figure, and drawing them takes much memory.
    """
    curves = tables["curves"]
    if (stride := math.ceil(len(curves) / most)) == 1:
        return tables
    notes = [*tables["notes"].note, f"One evaluation in {stride:,} is drawn. All were measured."]
    drawn = pd.concat(
        points.iloc[(len(points) - 1) % stride :: stride] for points in by_run(curves)
    )
    return tables | {"curves": drawn, "notes": pd.DataFrame({"note": notes})}
