"""What the summarisers share: their base class, and a cached view of a dataset.

A summariser turns a run's predictions into columns of the table `runs`. There is one subclass for
each kind of dataset.

An *evaluation set* is a whole split or test set, such as `ood`, or a *part* of one: its rows with
one label, such as `ood-object-type`.
"""

from collections import defaultdict
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from horseshoe.analysis.predictions import sample_mistakes
from horseshoe.analysis.settings import Run, Study
from horseshoe.data.rows import ood_parts, right_answers
from horseshoe.data.store import read_description, read_split
from horseshoe.errors import HorseshoeError
from horseshoe.training.samples import ood_sample_sizes

ColumnsBySet = dict[str, dict[str, Any]]  # one run's values in `runs`: [evaluation set][column]
Predictions = dict[str, pd.DataFrame]  # for each split or test set, one row per scored row
FEWEST_SAMPLED = 30  # a label gets a curve only if this many of its rows are scored in training


class Dataset:
    """A stored dataset and the sets in `data.tests`, read once for all the runs that use them."""

    def __init__(self, folder: Path, test_files: tuple[tuple[str, str], ...] = ()) -> None:
        self.folder, self.test_files = folder, dict(test_files)
        self.metadata = read_description(folder)
        self.warnings: list[str] = list(self.metadata["warnings"])
        # Cached on the instance, so that the rows are freed along with it.
        self.rows, self.parts = cache(self._rows), cache(self._parts)
        self.undersampled = cache(self._undersampled)

    def _rows(self, name: str) -> pd.DataFrame:
        """Returns the rows of a split or test set that are scored, and so have predictions."""
        if name in self.test_files:
            from horseshoe.data.files.test_sets import read_test

            rows, warnings = read_test(self.folder, Path(self.test_files[name]))
            self.warnings += warnings
        else:
            rows = read_split(self.folder, name)
        return rows[rows.scored >= 0] if "scored" in rows else rows

    def _parts(self, name: str) -> dict[str, np.ndarray]:
        """Returns a mask over `rows(name)` for each evaluation set in it, the whole included."""
        rows = self.rows(name)
        if name in self.metadata["ood"] or name in self.test_files:
            return ood_parts(rows, name, self.metadata["ood"])
        return {name: np.ones(len(rows), bool)}

    def _undersampled(self, ood_rows: int | None) -> list[str]:
        """Returns the parts that have too few rows in the sample that is scored during training."""
        sizes = ood_sample_sizes(ood_rows, self.metadata, partial(read_split, self.folder))
        return [
            part
            for name, size in sizes.items()
            for part, mask in self.parts(name).items()
            if part != name and mask[:size].sum() < min(FEWEST_SAMPLED, mask.sum())
        ]

    @cached_property
    def constant_accuracy(self) -> float:
        """The validation accuracy of a model that always gives the most common right answer."""
        rows, score = self.rows("validation"), self.metadata["score"]
        if score == "valid":
            return 0
        answers = rows.label if score == "label" else right_answers(rows, score)
        return float(answers.value_counts(normalize=True).max())

    def check_names(self) -> None:
        """Refuses a test set whose name is also that of a part of another set."""
        owners: dict[str, str] = {}
        for name in [*self.metadata["ood"], *self.test_files]:
            for part in self.parts(name):
                if (owner := owners.setdefault(part, name)) != name:
                    raise HorseshoeError(
                        f"The sets '{owner}' and '{name}' both give an evaluation set called "
                        f"'{part}'. Rename '{name}' under data.tests or data.files."
                    )


class Summariser:
    """Computes the columns and tables that are specific to one kind of dataset.

    It is shown each run in turn, and keeps only summaries, so that memory does not grow with the
    predictions.
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        self.highlighted = {each.name for each in study.conditions if each.highlighted}
        self.pieces: dict[str, list[pd.DataFrame]] = defaultdict(list)  # pieces of extra tables

    def add_columns(
        self, by_set: ColumnsBySet, run: Run, dataset: Dataset, predictions: Predictions
    ) -> None:
        """Adds one run's columns to `by_set`, which already holds its accuracies."""
        raise NotImplementedError

    def add_mistakes(self, run: Run, dataset: Dataset, predictions: Predictions) -> None:
        """Keeps a sample of one run's wrong answers on each set, for the table `mistakes`."""
        for name, answers in predictions.items():
            if run.condition in self.highlighted and not answers.correct.all():
                sample = sample_mistakes(answers, dataset.rows(name), dataset.metadata)
                sample.insert(0, "eval_set", name)
                self.add_rows("mistakes", run, sample)

    def add_rows(self, table: str, run: Run, rows: pd.DataFrame) -> None:
        """Keeps one run's rows for an extra table, with its condition and seed in front."""
        rows.insert(0, "seed", run.seed)
        rows.insert(0, "condition", run.condition)
        self.pieces[table].append(rows)

    def tables(self, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Returns the extra tables, after all runs have been seen."""
        return {name: pd.concat(parts, ignore_index=True) for name, parts in self.pieces.items()}
