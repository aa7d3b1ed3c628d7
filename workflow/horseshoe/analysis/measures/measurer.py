"""What turns a run's predictions into columns. There is a measurer for each way of scoring."""

from collections import defaultdict
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from horseshoe.analysis.settings import Run, Study
from horseshoe.data.rows import ood_parts, right_answers
from horseshoe.data.store import read_description, read_split
from horseshoe.errors import HorseshoeError
from horseshoe.training.samples import ood_sample_sizes

Measures = dict[str, dict[str, Any]]  # a run's columns, by evaluation set
Predictions = dict[str, pd.DataFrame]  # by split or test set, in the order of its scored rows
FEWEST_SAMPLED = 30  # of a label's rows, for its curve to stand for them all


class Dataset:
    """A dataset and its further test sets, each read once for all the runs that share it."""

    def __init__(self, folder: Path, test_files: tuple[tuple[str, str], ...] = ()) -> None:
        self.folder, self.test_files = folder, dict(test_files)
        self.facts = read_description(folder)
        self.warnings: list[str] = list(self.facts["warnings"])
        self.rows, self.parts = cache(self._rows), cache(self._parts)
        self.undersampled = cache(self._undersampled)

    def _rows(self, name: str) -> pd.DataFrame:
        """The scored rows, which are those with predictions."""
        if name in self.test_files:
            from horseshoe.data.files.test_sets import read_test

            rows, warnings = read_test(self.folder, Path(self.test_files[name]))
            self.warnings += warnings
        else:
            rows = read_split(self.folder, name)
        return rows[rows.scored >= 0] if "scored" in rows else rows

    def _parts(self, name: str) -> dict[str, np.ndarray]:
        """A mask over those rows for each evaluation set that they hold."""
        rows = self.rows(name)
        if name in self.facts["ood"] or name in self.test_files:
            return ood_parts(rows, name, self.facts["ood"])
        return {name: np.ones(len(rows), bool)}

    def _undersampled(self, ood_rows: int | None) -> list[str]:
        """The labelled parts of which the curves' sample has too few rows."""
        sizes = ood_sample_sizes(ood_rows, self.facts, partial(read_split, self.folder))
        return [
            part
            for name, size in sizes.items()
            for part, among in self.parts(name).items()
            if part != name and among[:size].sum() < min(FEWEST_SAMPLED, among.sum())
        ]

    @cached_property
    def constant_accuracy(self) -> float:
        """The validation accuracy of always giving the commonest right answer."""
        rows, score = self.rows("validation"), self.facts["score"]
        if score == "valid":
            return 0
        answers = rows.label if score == "label" else right_answers(rows, score)
        return float(answers.value_counts(normalize=True).max())

    def check_names(self) -> None:
        """Refuses sets whose numbers would be filed under one name."""
        owners: dict[str, str] = {}
        for name in [*self.facts["ood"], *self.test_files]:
            for part in self.parts(name):
                if (owner := owners.setdefault(part, name)) != name:
                    raise HorseshoeError(
                        f"The sets '{owner}' and '{name}' both give an evaluation set called "
                        f"'{part}'. Rename '{name}' under data.tests or data.files."
                    )


class Measurer:
    """Reads each run's predictions in turn, and keeps only their summaries."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.highlighted = {each.name for each in study.conditions if each.highlighted}
        self.kept: dict[str, list[pd.DataFrame]] = defaultdict(list)  # further tables, by name

    def add(self, measures: Measures, run: Run, dataset: Dataset, predictions: Predictions) -> None:
        """Adds its own columns to `measures`, which already holds accuracies and their curves'."""
        raise NotImplementedError

    def keep(self, table: str, run: Run, rows: pd.DataFrame) -> None:
        rows.insert(0, "seed", run.seed)
        rows.insert(0, "condition", run.condition)
        self.kept[table].append(rows)

    def tables(self, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """The tables that only datasets scored in this way have."""
        return {name: pd.concat(parts, ignore_index=True) for name, parts in self.kept.items()}
