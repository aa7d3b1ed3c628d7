"""Views of the table `probes`, which its statistics and its figures share."""

import pandas as pd

KEYS = ["condition", "seed", "fork_step", "branch", "copy", "probe"]
MEASURE = ["probe", "measure", "eval_set", "rule"]
ALL_CONDITIONS = "*"


def whole_runs(probes: pd.DataFrame, runs: pd.DataFrame, focus: str) -> pd.DataFrame:
    """The readings that describe a run as a whole, each beside that run's final accuracy."""
    whole = probes[probes.layer.eq("") & probes.position.isna() & probes.fork_step.isna()]
    ends = runs.loc[runs.eval_set == focus, ["condition", "seed", "final_accuracy", "learned"]]
    return whole.drop(columns="learned", errors="ignore").merge(ends.dropna())


def pairs(probes: pd.DataFrame, focus: str) -> pd.DataFrame:
    """A row for each interpolated pair: its barrier, and the gap between its ends' accuracies."""
    rows = probes[probes.probe == "interpolation"]
    accuracies = rows[(rows.measure == "accuracy") & (rows.eval_set == held_out(rows, focus))]
    start, end = (
        accuracies[accuracies.position == place].set_index(KEYS).value for place in (0, 1)
    )
    barriers = rows[rows.measure == "barrier"].set_index(KEYS)
    columns = {"barrier": barriers.value, "gap": (start - end).abs()}
    return pd.DataFrame(columns | {"learned": barriers.get("learned", True)}).reset_index()


def held_out(readings: pd.DataFrame, focus: str) -> str:
    """Probes measure whole sets. This is the focus, or else the first set but validation."""
    sets = list(readings.eval_set.unique())
    return focus if focus in sets else next((s for s in sets if s != "validation"), "validation")
