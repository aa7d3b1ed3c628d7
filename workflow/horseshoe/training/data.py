"""A dataset as one run sees it: the examples to train on, and the sets that give its curves."""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from horseshoe.data.rows import ood_parts
from horseshoe.data.store import read_description, read_split
from horseshoe.errors import HorseshoeError
from horseshoe.models import user_code
from horseshoe.models.objectives.tokenizer import Tokenizer
from horseshoe.models.predictor import Predictor
from horseshoe.models.weights import parameter_count
from horseshoe.training.samples import ood_sample_sizes, word_counts
from horseshoe.training.schedule import Schedule
from horseshoe.training.scores import MEASURES, Measure
from horseshoe.training.settings import RunSettings
from horseshoe.training.weights_file import StoredModel

OWN_TOKENS = 3  # the positions that a row needs beyond its words


class CurvePoint(NamedTuple):
    accuracy: float
    loss: float


class TrainingData:
    def __init__(
        self,
        dataset: Path,
        settings: RunSettings,
        parent: StoredModel | None = None,
        fork: tuple[int, ...] = (),
    ) -> None:
        """A fork keeps its parent's vocabulary and model. `fork` is as `Schedule` takes it."""
        self.dataset, self.settings = dataset, settings
        self.description = description = read_description(dataset)
        try:
            settings.check_dataset(description["score"])
        except ValueError as error:
            raise HorseshoeError(f"{dataset}: {error}") from None
        splits = {name: read_split(dataset, name) for name in description["splits"]}
        objective = settings.training.objective
        if parent:
            self.tokenizer = Tokenizer(objective, parent.vocabulary, parent.separated)
        else:
            self.tokenizer = Tokenizer.for_dataset(objective, description, splits["train"])
        self.vocabulary = self.tokenizer.vocabulary
        self.train = self.tokenizer.objective.examples(self.tokenizer.encode(splits["train"]))
        if not len(self.train):
            raise HorseshoeError(
                f"{dataset}: no training row is scored, so the objective {objective} has nothing "
                "to learn from. Choose another objective, or look at data.shares and data.drop."
            )
        self.schedule = Schedule(settings.training, self.train, fork)

        self._measure = MEASURES[description["score"]]
        self.chooses_on = self._measure.chooses_on
        longest = max(map(self._positions, splits.values())) + self._measure.slack
        if parent and parent.architecture.position_limit:
            if longest > parent.architecture.longest:
                raise HorseshoeError(
                    f"{dataset}: needs {longest} positions, and the fork's parent learned only "
                    f"{parent.architecture.longest}. Use shorter rows, or other model.positions."
                )
            longest = parent.architecture.longest
        self.architecture = settings.architecture(len(self.vocabulary.tokens), longest)
        sizes = self._sample_sizes(splits)
        self._curves = [self._sample(splits[name], name, size) for name, size in sizes.items()]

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
        verdict = self.tokenizer.labelled and self.tokenizer.objective.joins  # is read as well
        return int(word_counts(rows).max()) + OWN_TOKENS + int(verdict)

    def _sample_sizes(self, splits: dict[str, pd.DataFrame]) -> dict[str, int | None]:
        """How many rows of each split give its curves."""
        asked = self.settings.evaluation
        sizes = {
            name: asked.validation_rows if name in ("train", "validation") else asked.ood_rows
            for name in self._measure.curves(self.description)
        }
        ood = ood_sample_sizes(asked.ood_rows, self.description, splits.__getitem__)
        if any(size != asked.ood_rows for size in ood.values()):
            counts = ", ".join(f"{size} rows of {name}" for name, size in ood.items())
            print(f"Exact match along the way uses {counts}.", file=sys.stderr)
        return sizes | ood

    def _sample(
        self, rows: pd.DataFrame, split: str, size: int | None
    ) -> tuple[Measure, dict[str, np.ndarray]]:
        """A split's first scored rows, and a mask for each curve. Splits are stored shuffled."""
        rows, beams = rows[rows.scored >= 0], self.settings.evaluation.beams
        ood = self.description["ood"]
        parts = ood_parts(rows, split, ood) if split in ood else {split: np.ones(len(rows), bool)}
        measure = self._measure(rows[:size], self.tokenizer, self.description, beams)
        return measure, {name: among[:size] for name, among in parts.items() if among[:size].any()}
