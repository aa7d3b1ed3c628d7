"""Which rule a language model's answers follow, overall and template by template."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from horseshoe.analysis import statistics
from horseshoe.analysis.distance import least_distance
from horseshoe.analysis.examiner import Examiner, Measures
from horseshoe.analysis.settings import Run, Study
from horseshoe.data.parts import ood_parts
from horseshoe.data.store import read_description, read_split


class LanguageExaminer(Examiner):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.described: set[str] = set()
        self.parts = lru_cache(4)(_ood_parts)
        self.distances = lru_cache(4)(_distances)

    def examine(self, run: Run, dataset: Path, predictions: dict[str, pd.DataFrame]) -> Measures:
        if run.condition not in self.described:
            self.described.add(run.condition)
            self._describe(run, dataset)
        ood = predictions["ood"]
        measures = {"validation": _answers(predictions["validation"], slice(None))}
        measures |= {name: _answers(ood, among) for name, among in self.parts(dataset).items()}
        if "distance" in self.study.figures:
            answered = self.distances(dataset).loc[ood.row].assign(accuracy=ood.correct.to_numpy())
            templates = answered.groupby("template", as_index=False).mean()
            trend = statistics.trend(templates.distance.to_numpy(), templates.accuracy.to_numpy())
            measures["ood"]["distance_correlation"] = trend
            self.note("templates", run, templates)
        return measures

    def _describe(self, run: Run, dataset: Path) -> None:
        labels = ["marker", "construction", "subtype"]
        counts = (
            read_split(dataset, "train", labels).groupby(labels).size().reset_index(name="rows")
        )
        self.note("breakdown", run, counts.assign(diversity=read_description(dataset)["diversity"]))


def _answers(rows: pd.DataFrame, among: np.ndarray | slice) -> dict[str, float]:
    correct, linear, in_vocabulary, exact = (
        rows[column].to_numpy()[among]
        for column in ("correct", "linear", "correct_in_vocabulary", "exact_match")
    )
    return {
        "full_accuracy": correct.mean(),
        "hierarchical_answers": correct.mean(),
        "linear_answers": linear.mean(),
        "neither_answers": (~correct & ~linear).mean(),
        "vocabulary_accuracy": in_vocabulary.mean(),
        "exact_match": exact.mean(),
    }


def _ood_parts(dataset: Path) -> dict[str, np.ndarray]:
    """Masks over the scored rows, which are those with predictions."""
    ood = read_split(dataset, "ood", ["construction", "subtype", "scored"])
    return ood_parts(ood[ood.scored >= 0])


def _distances(dataset: Path) -> pd.DataFrame:
    """For each OOD row, its template and that one's least distance to the varied construction's
    templates in training."""
    train = read_split(dataset, "train", ["construction", "template"])
    varied = train.construction == read_description(dataset)["varied_construction"]
    known = set(train.template[varied] if varied.any() else train.template)
    ood = read_split(dataset, "ood", ["template"])
    least = {template: least_distance(template, known) for template in ood.template.unique()}
    return ood.assign(distance=ood.template.map(least))
