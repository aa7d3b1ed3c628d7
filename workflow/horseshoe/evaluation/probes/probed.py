"""What a probe is given (`ProbedRun`), and what it returns (a list of `Reading`)."""

import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from horseshoe.data.store import read_description, read_split
from horseshoe.evaluation.loading import load_predictor
from horseshoe.evaluation.probes import DIVERGED
from horseshoe.models.predictor import Predictor
from horseshoe.training import runs
from horseshoe.training.scores import Grader
from horseshoe.training.settings import RunSettings
from horseshoe.training.weights_file import read_weights, weights_path
from horseshoe.training.word_scores import make_grader

RIGHT_RULE = "hierarchical"  # the name of the correct rule, as in a run's `outcome`
ROWS = 500  # how many rows of each set are used; sets are stored shuffled
SEARCHED_ROWS = 100  # the same, when each row needs a beam search


class DeclinedError(Exception):
    """The probe does not apply to this model or dataset. The message says why."""


class Reading(NamedTuple):
    """One row of a probe's table. Without a `layer` or `position`, it describes the whole run."""

    measure: str  # the name of the quantity, such as accuracy
    value: float = math.nan
    eval_set: str = ""
    rule: str = ""
    layer: str = ""  # an attention's name in the weights file, such as decoder.0.attention
    head: int | None = None
    position: float | None = None  # on the line from this run's weights (0) to its partner's (1)
    rows: int | None = None  # how many rows the value was computed from
    note: str = ""


class ProbedRun:
    """A finished run's weights at a kept step, or its final ones, and its held-out rows."""

    def __init__(self, folder: Path, dataset: Path, step: int | None = None) -> None:
        self.record = record = runs.read_record(folder)
        if record["diverged_at"] is not None:
            raise DeclinedError(DIVERGED)
        if runs.ended_early(record):
            raise DeclinedError("a run gave up")
        self.dataset, self.path = dataset, weights_path(folder, step)
        self.settings = RunSettings.model_validate(record["settings"])
        self.description = read_description(dataset)
        self.stored = stored = read_weights(self.path)
        # A fork keeps its parent's vocabulary, which may be larger than its own dataset's.
        self.tokenizer = stored.tokenizer()

    @cached_property
    def splits(self) -> dict[str, pd.DataFrame]:
        """The scored rows of the validation set, and of each OOD set or else of the test set."""
        names = ["validation", *(self.description["ood"] or ["test"])]
        splits = {n: read_split(self.dataset, n) for n in names if n in self.description["splits"]}
        scored = {name: rows[rows.scored >= 0] for name, rows in splits.items()}
        return {name: rows for name, rows in scored.items() if len(rows)}

    @property
    def most_rows(self) -> int:
        """The most rows of a set that a probe should use."""
        return SEARCHED_ROWS if self.description["score"] == "valid" else ROWS

    @cached_property
    def samples(self) -> dict[str, Grader]:
        """A grader for the first rows of each of `splits`."""
        return {name: self.grader(rows[: self.most_rows]) for name, rows in self.splits.items()}

    def model_with(self, weights: dict[str, np.ndarray]) -> Predictor:
        """Returns the run's model with these weights in place of its own."""
        return load_predictor(replace(self.stored, weights=weights), self.path, self.record, "cpu")

    def grader(self, rows: pd.DataFrame) -> Grader:
        """Returns a grader for these rows."""
        beams = self.settings.evaluation.beams
        return make_grader(rows, self.tokenizer, self.description, beams)

    def answers(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """Returns each rule's answer to each row, or an empty string where it has none.

        An answer is the token at the scored position, or the whole target under `score: exact`.
        """
        right = rows.target.to_numpy(object)
        if self.description["score"] in ("first-word", "minimal-pair"):
            places = zip(right, rows.scored, strict=True)
            right = np.array([target.split()[place] for target, place in places], object)
        rivals = self.description["rivals"].items()
        return {RIGHT_RULE: right} | {
            name: rows[column].to_numpy(object) for name, column in rivals if column in rows
        }

    def require_heads(self) -> None:
        """Declines the probe unless the model is the built-in Transformer."""
        settings = self.stored.architecture.settings
        if not settings.is_transformer:
            raise DeclinedError(f"it needs the built-in Transformer's heads, not {settings.type}")
