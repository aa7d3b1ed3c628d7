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
    answers = np.array(list(answers))
    columns = {"row": range(len(answers)), "answer": answers, "correct": answers == "a"}
    return pd.DataFrame(
        columns | {"follows_first": answers == "b", "follows_last": answers == "c"}
    ).assign(split=split)


def store(
    condition="x", seed=0, rivals=RIVALS, splits=SPLITS, record=None, choices=(), dose=0, **answers
):
    """A run whose answers on each split are the given letters: a is right, b and c are rivals'."""
    facts = {
        "recipe": {"task": None, "disambiguating": dose},
        "score": "first-word",
        "ood": ["ood", "far"],
        "rivals": rivals,
    }
    facts |= {"labels": ["construction", "subtype"], "warnings": [], "choices": list(choices)}
    write_dataset(Path("results/datasets/d"), splits, facts)
    answers = {name: "a" * len(each) for name, each in splits.items() if name != "train"} | answers
    folder = Path(f"results/runs/{re.sub('[^a-z]', '', condition)}/seed-{seed}")
    table = pd.concat(predictions(name, letters) for name, letters in answers.items())
    write_parquet(folder / "predictions.parquet", table)
    curves = [
        {"step": step, "eval_set": name, "accuracy": accuracy}
        for name, final in table.groupby("split").correct.mean().items()
        for step, accuracy in {0: 0.5, 10: final}.items()
    ]
    write_parquet(folder / "curves.parquet", pd.DataFrame(curves))
    (folder / "run.json").write_text(json.dumps(RECORD | {"dataset": "d"} | (record or {})))
    return Run(condition=condition, seed=seed, folder=str(folder))


def study_of(*runs, points=None, **more):
    conditions = [
        Condition(name=name, base=name, point=(points or {}).get(name, {}), highlighted=True)
        for name in dict.fromkeys(run.condition for run in runs)
    ]
    return Study(name="s", conditions=conditions, runs=list(runs), **{"stability_from": 0} | more)


def released(name, score):
    shutil.copytree(RELEASED, "results", dirs_exist_ok=True)
    plan = json.loads(Path(f"results/.plan/studies/{name}.json").read_text())
    known = {key: plan[key] for key in ("name", "conditions", "runs")}
    known |= {"stability_from": 0}  # as the release measured
    return Study(**known, score=score, focus=default_focus(score), figures=default_figures(score))
