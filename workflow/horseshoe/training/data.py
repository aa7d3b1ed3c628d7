"""A dataset as one run sees it: the examples to train on, and the samples to evaluate on."""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from horseshoe import user_code
from horseshoe.data.rows import ood_parts
from horseshoe.data.store import read_description, read_split
from horseshoe.errors import HorseshoeError
from horseshoe.models.objectives.tokenizer import Tokenizer
from horseshoe.models.predictor import Predictor
from horseshoe.models.weights import parameter_count
from horseshoe.training.samples import ood_sample_sizes, word_counts
from horseshoe.training.schedule import Schedule
from horseshoe.training.scores import GRADERS, Grader
from horseshoe.training.settings import RunSettings
from horseshoe.training.weights_file import StoredModel
from horseshoe.training.word_scores import make_grader

SPECIAL_POSITIONS = 3  # the positions that special tokens add to a row


class CurvePoint(NamedTuple):
    """The result of one evaluation on one set."""

    accuracy: float
    loss: float


class TrainingData:
    """Loads and tokenizes a dataset, and derives the run's architecture and schedule from it."""

    def __init__(
        self,
        dataset: Path,
        settings: RunSettings,
        parent: StoredModel | None = None,
        fork: tuple[int, ...] = (),
    ) -> None:
        """The last two arguments are for a fork, which continues another run.

        It keeps the vocabulary and architecture of `parent`. `fork` is passed on to `Schedule`.
        """
        self.dataset, self.settings = dataset, settings
        self.description = description = read_description(dataset)
        try:
            settings.check_dataset(description["score"])
        except ValueError as error:
            raise HorseshoeError(f"{dataset}: {error}") from None
        splits = {name: read_split(dataset, name) for name in description["splits"]}
        objective = settings.training.objective
        if parent:
            self.tokenizer = parent.tokenizer()
        else:
            self.tokenizer = Tokenizer.for_dataset(
                objective, description, splits["train"], settings.model
            )
        self.vocabulary = self.tokenizer.vocabulary
        encoded = self.tokenizer.encode(splits["train"])
        self.train = self.tokenizer.objective.examples(encoded)
        self.train_rows = None  # the row of each example, for a term of the loss that reads it
        if settings.training.extra_loss:
            is_used = (np.array(encoded.scored) >= 0) | (len(self.train) == len(encoded.scored))
            self.train_rows = splits["train"][is_used]
        del encoded
        if not len(self.train):
            raise HorseshoeError(
                f"{dataset}: no training row is scored, so the objective {objective} has nothing "
                "to learn from. Choose another objective, or look at data.shares and data.drop."
            )
        self.schedule = Schedule(settings.training, self.train, fork)

        self._grader = GRADERS[description["score"]]
        self.best_weights_split = self._grader.best_weights_split
        longest = max(map(self._positions, splits.values())) + self._grader.slack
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
        if settings.model.hub_name:
            from horseshoe.models.modules import build_module  # imports torch

            self.parameters = sum(p.numel() for p in build_module(self.architecture).parameters())
        elif not settings.model.is_built_in:
            from horseshoe.models.vetting import vet_module  # imports torch

            self.model_code = list(user_code.digests(settings.model.type).values())
            self.parameters = vet_module(self.architecture, self.train.tokens.values.shape[1])

    def evaluate(self, model: Predictor) -> dict[str, CurvePoint]:
        """Evaluates the model, and returns the accuracy and loss on each evaluation set."""
        points = {}
        for grader, parts in self._curves:
            grades = grader.grade(model)
            for name, mask in parts.items():
                loss = grades.loss[mask].sum() / grader.labels[mask].sum()
                points[name] = CurvePoint(grades.correct[mask].mean(), loss)
        return points

    def _positions(self, rows: pd.DataFrame) -> int:
        """Returns the number of positions that the longest row needs, with its special tokens."""
        # In a single sequence, a labelled pair's [Y] or [n] takes a position too.
        verdict = self.tokenizer.labelled and self.tokenizer.objective.single_sequence
        return int(word_counts(rows).max()) + SPECIAL_POSITIONS + int(verdict)

    def _sample_sizes(self, splits: dict[str, pd.DataFrame]) -> dict[str, int | None]:
        """Returns how many rows of each split are evaluated during training. None means all."""
        evaluation = self.settings.evaluation
        sizes = {
            name: evaluation.validation_rows
            if name in ("train", "validation")
            else evaluation.ood_rows
            for name in self._grader.curves(self.description)
        }
        ood = ood_sample_sizes(evaluation.ood_rows, self.description, splits.__getitem__)
        if any(size != evaluation.ood_rows for size in ood.values()):
            counts = ", ".join(f"{size} rows of {name}" for name, size in ood.items())
            print(f"Exact match along the way uses {counts}.", file=sys.stderr)
        return sizes | ood

    def _sample(
        self, rows: pd.DataFrame, split: str, size: int | None
    ) -> tuple[Grader, dict[str, np.ndarray]]:
        """Returns a grader for a split's first scored rows, and a mask of them for each curve.

        Splits are stored shuffled, so the first rows are a random sample. An out-of-distribution
        (OOD) split may have further curves for its subsets.
        """
        rows, beams = rows[rows.scored >= 0], self.settings.evaluation.beams
        ood = self.description["ood"]
        parts = ood_parts(rows, split, ood) if split in ood else {split: np.ones(len(rows), bool)}
        grader = make_grader(rows[:size], self.tokenizer, self.description, beams)
        return grader, {name: mask[:size] for name, mask in parts.items() if mask[:size].any()}
