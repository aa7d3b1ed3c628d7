"""Which rule a model's answers follow, overall and template by template."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from horseshoe.analysis import statistics
from horseshoe.analysis.columns import FOLLOWS
from horseshoe.analysis.conditions import summarise_conditions
from horseshoe.analysis.distance import least_distance
from horseshoe.analysis.measurer import Dataset, Measurer, Measures, Predictions
from horseshoe.analysis.measures import NO_OUTCOME
from horseshoe.analysis.settings import Run, Study
from horseshoe.data.store import read_split

OTHER_ACCURACIES = {  # a column of the predictions, where they have it, and its mean's name
    "correct_in_vocabulary": "vocabulary_accuracy",
    "exact_match": "exact_match",
    "strict": "strict_accuracy",
}


class AnswerMeasurer(Measurer):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.described: set[str] = set()
        self.disputed = lru_cache(16)(_disputed)
        self.distances = lru_cache(4)(_distances)

    def add(self, measures: Measures, run: Run, dataset: Dataset, predictions: Predictions) -> None:
        if run.condition not in self.described:
            self.described.add(run.condition)
            self.keep("breakdown", run, _breakdown(dataset))
        for name, answers in predictions.items():
            flags = _flags(answers, list(dataset.facts["rivals"]))
            for part, among in dataset.parts(name).items():
                columns = measures[part]
                columns |= {column: values[among].mean() for column, values in flags.items()}
                differing = [r for r, at in self.disputed(dataset, name).items() if at[among].any()]
                columns |= _outcome(columns, [] if name == "validation" else differing)
        if "distance" in self.study.figures and dataset.facts.get("diversity"):
            answered = self.distances(dataset).assign(
                accuracy=predictions["ood"].correct.to_numpy()
            )
            templates = answered.groupby("template", as_index=False).mean()
            trend = statistics.trend(templates.distance.to_numpy(), templates.accuracy.to_numpy())
            measures["ood"]["distance_correlation"] = trend
            self.keep("templates", run, templates)

    def tables(self, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return super().tables(runs) | {"conditions": summarise_conditions(runs)}


def _flags(answers: pd.DataFrame, rivals: list[str]) -> dict[str, np.ndarray]:
    """For each column of `runs` that is a share of rows, whether each row counts."""
    flags = {
        name: answers[column].to_numpy(bool)
        for column, name in OTHER_ACCURACIES.items()
        if column in answers and answers[column].notna().all()
    }
    if not rivals:
        return flags
    correct = answers.correct.to_numpy(bool)
    stored = {FOLLOWS + name: FOLLOWS + name for name in rivals}
    stored[f"{FOLLOWS}linear"] = "linear"
    follows = {  # a test file need not give every rival's answers
        name: answers[column].to_numpy(bool)
        for name, column in stored.items()
        if column in answers and answers[column].notna().all()
    }
    rules = {"hierarchical_answers": correct}
    if f"{FOLLOWS}linear" in follows:
        rules["linear_answers"] = follows[f"{FOLLOWS}linear"]
    if follows:
        rules["neither_answers"] = ~np.any([correct, *follows.values()], axis=0)
    return rules | flags | follows


def _outcome(columns: dict[str, Any], rivals: list[str]) -> dict[str, Any]:
    """A run that is hardly ever right ends on the rival that it follows most."""
    if not rivals:
        return NO_OUTCOME
    if columns["outcome"] != "linear":
        return {}
    return {"outcome": max(rivals, key=lambda name: columns.get(FOLLOWS + name, 0))}


def _disputed(dataset: Dataset, name: str) -> dict[str, np.ndarray]:
    """For each rival, the rows on which it gives an answer other than the right one."""
    rows = dataset.rows(name)
    right = rows.target
    if dataset.facts["score"] != "exact":
        right = [target.split()[at] for target, at in zip(rows.target, rows.scored, strict=True)]
    return {
        rival: ((rows[column] != right) & (rows[column] != "")).to_numpy()
        for rival, column in dataset.facts["rivals"].items()
        if column in rows
    }


def _breakdown(dataset: Dataset) -> pd.DataFrame:
    labels = ["marker", "construction", "subtype"]
    counts = read_split(dataset.folder, "train", labels).groupby(labels).size()
    return counts.reset_index(name="rows").assign(diversity=dataset.facts.get("diversity", 0))


def _distances(dataset: Dataset) -> pd.DataFrame:
    """For each OOD row, its template and that one's least distance to the varied construction's
    templates in training."""
    train = read_split(dataset.folder, "train", ["construction", "template"])
    varied = train.construction == dataset.facts["varied_construction"]
    known = set(train.template[varied] if varied.any() else train.template)
    ood = dataset.rows("ood")[["template"]]
    least = {template: least_distance(template, known) for template in ood.template.unique()}
    return ood.assign(distance=ood.template.map(least))
