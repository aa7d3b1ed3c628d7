"""A dataset as one run sees it: the examples to train on, and the sets that give its curves."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from horseshoe.data.parts import ood_parts
from horseshoe.data.store import read_description, read_split
from horseshoe.errors import HorseshoeError
from horseshoe.models import user_code
from horseshoe.models.predictor import Predictor
from horseshoe.models.weights import parameter_count
from horseshoe.objectives.tokenizer import Tokenizer
from horseshoe.training.measures import MEASURES, Measure
from horseshoe.training.schedule import Schedule
from horseshoe.training.settings import RunSettings

OWN_TOKENS = 3  # the positions that a row needs beyond its words


class CurvePoint(NamedTuple):
    accuracy: float
    loss: float


class Problem:
    def __init__(self, dataset: Path, settings: RunSettings) -> None:
        self.dataset, self.settings = dataset, settings
        self.description = description = read_description(dataset)
        try:
            settings.check_dataset(description["score"])
        except ValueError as error:
            raise HorseshoeError(f"{dataset}: {error}") from None
        splits = {name: read_split(dataset, name) for name in description["splits"]}
        objective = settings.training.objective
        self.tokenizer = Tokenizer.for_dataset(objective, description, splits["train"])
        self.vocabulary = self.tokenizer.vocabulary
        self.train = self.tokenizer.objective.examples(self.tokenizer.encode(splits["train"]))
        if not len(self.train):
            raise HorseshoeError(
                f"{dataset}: no training row is scored, so the objective {objective} has nothing "
                "to learn from. Choose another objective, or look at data.shares and data.drop."
            )
        self.schedule = Schedule(settings.training, self.train)

        self._measure = MEASURES[description["score"]]
        self.chooses_on = self._measure.chooses_on
        longest = max(map(self._positions, splits.values())) + self._measure.slack
        self.architecture = settings.architecture(len(self.vocabulary.tokens), longest)
        self._curves = [self._sample(splits[n], n) for n in self._measure.curves(description)]

        self.parameters = parameter_count(self.architecture)
        self.model_code: list[str] = []
        if not settings.model.is_built_in:
            from horseshoe.models.vetting import vet_module  # imports torch

            self.model_code = list(user_code.digests(settings.model.type).values())
            self.parameters = vet_module(self.architecture, self.train.tokens.values.shape[1])

    def evaluate(self, model: Predictor) -> dict[str, CurvePoint]:
        """One point of each curve."""
        points = {}
        for measure, parts in self._curves:
            grades = measure.grade(model)
            for name, among in parts.items():
                loss = grades.loss[among].sum() / measure.labels[among].sum()
                points[name] = CurvePoint(grades.correct[among].mean(), loss)
        return points

    def _positions(self, rows: pd.DataFrame) -> int:
        """Room for the longest row. Learned positions have this many weights."""
        words = rows.source.str.count(" ") + 1 + rows.target.str.count(" ") + 1
        verdict = self.tokenizer.labelled and self.tokenizer.objective.joins  # is read as well
        return int(words.max()) + OWN_TOKENS + int(verdict)

    def _sample(self, rows: pd.DataFrame, split: str) -> tuple[Measure, dict[str, np.ndarray]]:
        """A split's first scored rows, and a mask for each curve. Splits are stored shuffled."""
        sizes, rows = self.settings.evaluation, rows[rows.scored >= 0]
        size = sizes.validation_rows if split in ("train", "validation") else sizes.ood_rows
        whole = {split: np.ones(len(rows), bool)}
        parts = ood_parts(rows, split) if split in self.description["ood"] else whole
        measure = self._measure(rows[:size], self.tokenizer, self.description, sizes.beams)
        return measure, {name: among[:size] for name, among in parts.items() if among[:size].any()}
