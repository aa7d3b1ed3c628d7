"""What a probe is given, and what it gives back."""

import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from horseshoe.data.store import read_description, read_split
from horseshoe.evaluation.loading import trained_model
from horseshoe.evaluation.probes import DIVERGED
from horseshoe.models.objectives.tokenizer import Tokenizer
from horseshoe.models.predictor import Predictor
from horseshoe.training import runs
from horseshoe.training.scores import MEASURES, Measure
from horseshoe.training.settings import RunSettings
from horseshoe.training.weights_file import read_weights, weights_path

RIGHT_RULE = "hierarchical"  # the rule that gives the targets, as a run's `outcome` names it
ROWS = 500  # of each set; sets are stored shuffled
SEARCHED_ROWS = 100  # where each row costs a beam search


class DeclinedError(Exception):
    """The model or dataset cannot give this probe. The message says why."""


class Reading(NamedTuple):
    """A row of a probe's table. One without `layer` and `position` describes the whole run."""

    measure: str
    value: float = math.nan
    eval_set: str = ""
    rule: str = ""
    layer: str = ""  # an attention's name in the weights file, such as decoder.0.attention
    head: int | None = None
    position: float | None = None  # on the line from this run's weights (0) to its partner's (1)
    rows: int | None = None  # how many were measured
    note: str = ""


class ProbedRun:
    """A finished run's final weights, and its held-out rows."""

    def __init__(self, folder: Path, dataset: Path) -> None:
        self.record = record = runs.read_record(folder)
        if record["diverged_at"] is not None:
            raise DeclinedError(DIVERGED)
        self.dataset, self.path = dataset, weights_path(folder)
        self.settings = RunSettings.model_validate(record["settings"])
        self.description = read_description(dataset)
        self.stored = stored = read_weights(self.path)
        # A fork keeps its parent's vocabulary, which may be larger than its own dataset's.
        self.tokenizer = Tokenizer(stored.objective, stored.vocabulary, stored.separated)

    @cached_property
    def splits(self) -> dict[str, pd.DataFrame]:
        """The scored rows of validation, and then of each OOD set or else of the test set."""
        names = ["validation", *(self.description["ood"] or ["test"])]
        splits = {n: read_split(self.dataset, n) for n in names if n in self.description["splits"]}
        scored = {name: rows[rows.scored >= 0] for name, rows in splits.items()}
        return {name: rows for name, rows in scored.items() if len(rows)}

    @property
    def most_rows(self) -> int:
        return SEARCHED_ROWS if self.description["score"] == "valid" else ROWS

    @cached_property
    def samples(self) -> dict[str, Measure]:
        """The first rows of each of those sets."""
        return {name: self.measure(rows[: self.most_rows]) for name, rows in self.splits.items()}

    def model_with(self, weights: dict[str, np.ndarray]) -> Predictor:
        """The model that the run trained, with these weights."""
        return trained_model(replace(self.stored, weights=weights), self.path, self.record, "cpu")

    def measure(self, rows: pd.DataFrame) -> Measure:
        beams = self.settings.evaluation.beams
        return MEASURES[self.description["score"]](rows, self.tokenizer, self.description, beams)

    def answers(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """Each rule's word at the scored place, or under `exact` its target; empty if none."""
        right = rows.target.to_numpy(object)
        if self.description["score"] in ("first-word", "minimal-pair"):
            places = zip(right, rows.scored, strict=True)
            right = np.array([target.split()[place] for target, place in places], object)
        rivals = self.description["rivals"].items()
        return {RIGHT_RULE: right} | {
            name: rows[column].to_numpy(object) for name, column in rivals if column in rows
        }

    def require_heads(self) -> None:
        settings = self.stored.architecture.settings
        if settings.type != "transformer":
            raise DeclinedError(f"it needs the built-in Transformer's heads, not {settings.type}")
