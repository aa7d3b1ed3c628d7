"""Stored runs and studies for the tests, constructed so that every right value is known."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from horseshoe.analysis.settings import Condition, Run, Study, default_figures, default_focus
from horseshoe.data.parquet import write_parquet
from horseshoe.data.store import write_dataset

RELEASED = Path(__file__).parents[1] / "release" / "project" / "results"
RECORD = json.loads(next(RELEASED.glob("runs/own-*/seed-0/run.json")).read_text())
RIVALS = {"first": "rival", "last": "rival:last"}


def rows(constructions, first="b", last="c", **more):
    """Returns dataset rows with these constructions. The target is a, and the rivals answer b and
    c.
    """
    columns = {"source": "s", "target": "a", "scored": 0, "marker": "q", "template": ""}
    columns |= {"construction": constructions, "subtype": constructions}
    return pd.DataFrame(columns | {"rival": first, "rival:last": last} | more)


SPLITS = {
    "train": rows(["plain", "rare"], "a", "a"),
    "validation": rows(["plain"] * 298 + ["rare"] * 2, "a", "a"),
    "ood": rows(["deep"] * 20, **{"label:size": ["big"] * 5 + ["small"] * 15}),
    "far": rows(["deep"] * 4),
}


def predictions(split, answers):
    """Returns the predictions for a split, from a string with one letter for each answer."""
    answers = np.array(list(answers))
    columns = {"row": range(len(answers)), "answer": answers, "correct": answers == "a"}
    return pd.DataFrame(
        columns | {"follows_first": answers == "b", "follows_last": answers == "c"}
    ).assign(split=split)


def store(
    condition="x", seed=0, rivals=RIVALS, splits=SPLITS, record=None, choices=(), dose=0, **answers
):
    """A run whose answers on each split are the given letters: a is right, b and c are rivals'."""
    metadata = {
        "recipe": {"task": None, "disambiguating": dose},
        "score": "first-word",
        "ood": ["ood", "far"],
        "rivals": rivals,
    }
    metadata |= {"labels": ["construction", "subtype"], "warnings": [], "choices": list(choices)}
    _write_dataset_once(splits, metadata)
    answers = {name: "a" * len(each) for name, each in splits.items() if name != "train"} | answers
    folder = Path(f"results/runs/{re.sub('[^a-z]', '', condition)}/seed-{seed}")
    splits_of_rows = [name for name, letters in answers.items() for _ in letters]
    table = predictions(splits_of_rows, "".join(answers.values()))
    table["row"] = [row for letters in answers.values() for row in range(len(letters))]
    write_parquet(folder / "predictions.parquet", table)
    curves = [
        {"step": step, "eval_set": name, "accuracy": accuracy}
        for name, letters in sorted(answers.items())
        for step, accuracy in {0: 0.5, 10: letters.count("a") / len(letters)}.items()
    ]
    write_parquet(folder / "curves.parquet", pd.DataFrame(curves))
    (folder / "run.json").write_text(json.dumps(RECORD | {"dataset": "d"} | (record or {})))
    return Run(condition=condition, seed=seed, folder=str(folder))


_written = {}  # what was last written to each dataset folder


def _write_dataset_once(splits, metadata):
    """The runs of a study share a dataset, and writing it for each would take most of the time."""
    folder = Path("results/datasets/d").absolute()
    old_splits, old_metadata = _written.get(folder, (None, None))
    if not (folder.exists() and splits is old_splits and metadata == old_metadata):
        write_dataset(folder, splits, metadata)
        _written[folder] = splits, metadata


def study_of(*runs, points=None, **more):
    """Returns a study of these runs. `points` gives each condition's grid values."""
    conditions = [
        Condition(name=name, base=name, point=(points or {}).get(name, {}), highlighted=True)
        for name in dict.fromkeys(run.condition for run in runs)
    ]
    return Study(name="s", conditions=conditions, runs=list(runs), **{"stability_from": 0} | more)


def released(name, score):
    """Copies the project of an earlier release here, and returns one of its studies."""
    shutil.copytree(RELEASED, "results", dirs_exist_ok=True)
    plan = json.loads(Path(f"results/.plan/studies/{name}.json").read_text())
    known = {key: plan[key] for key in ("name", "conditions", "runs")}
    known |= {"stability_from": 0}  # as the release measured
    return Study(**known, score=score, focus=default_focus(score), figures=default_figures(score))
