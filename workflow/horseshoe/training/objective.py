"""What the training loop needs to know about a kind of model."""

from pathlib import Path
from typing import ClassVar, NamedTuple

import pandas as pd

from horseshoe.data.store import read_description, read_split
from horseshoe.fast.model import Model
from horseshoe.models.examples import Examples, Vocabulary
from horseshoe.models.settings import STACKS, Architecture
from horseshoe.training.settings import RunSettings


class Measure(NamedTuple):
    accuracy: float
    loss: float


class Objective:
    """A dataset as one kind of model sees it."""

    special: ClassVar[list[str]]  # the model's own tokens
    chooses_on: ClassVar[str | None] = None  # keep the weights that did best on this set
    train: Examples

    def __init__(self, dataset: Path, settings: RunSettings) -> None:
        self.dataset = dataset
        self.settings = settings
        self.description = read_description(dataset)
        self.vocabulary = Vocabulary([*self.special, *self.description["vocabulary"]])
        names = [name for name in self.description["splits"] if name != "train"]
        self.held_out = {name: read_split(dataset, name) for name in names}
        train = read_split(dataset, "train")
        self.train = self.examples(train)
        longest = max(self.positions(rows) for rows in (train, *self.held_out.values()))
        size = len(self.vocabulary.tokens)
        self.architecture = Architecture(STACKS[settings.kind], settings.model, size, longest)
        self.prepare(train)

    def positions(self, rows: pd.DataFrame) -> int:
        """Room for the longest source and target, with the model's own tokens."""
        return int((rows.source.str.count(" ") + rows.target.str.count(" ")).max()) + 5

    def examples(self, rows: pd.DataFrame) -> Examples:
        """The rows as training sees them."""
        raise NotImplementedError

    def prepare(self, train: pd.DataFrame) -> None:
        """Sets up what `evaluate` scores."""
        raise NotImplementedError

    def evaluate(self, model: Model) -> dict[str, Measure]:
        """One point of each curve."""
        raise NotImplementedError

    def predict(self, model: Model, split: str) -> pd.DataFrame:
        """One row for each row of a held-out split, with at least `row` and `correct`."""
        raise NotImplementedError

    def watched(self, rows: pd.DataFrame, split: str) -> pd.DataFrame:
        """The part of a split that is scored along the way. Splits are stored shuffled."""
        sizes = self.settings.evaluation
        return rows[: sizes.validation_rows if split in ("train", "validation") else sizes.ood_rows]
