"""What analysis needs to know about a kind of model."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from horseshoe.analysis.settings import Run, Study

Measures = dict[str, dict[str, Any]]  # a run's columns, by evaluation set


class Examiner:
    """Reads each run's predictions in turn, and keeps only their summaries."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.highlighted = {each.name for each in study.conditions if each.highlighted}
        self.rows: dict[str, list[pd.DataFrame]] = defaultdict(list)  # further tables, by name

    def examine(self, run: Run, dataset: Path, predictions: dict[str, pd.DataFrame]) -> Measures:
        raise NotImplementedError

    def complete(self, measures: Measures) -> None:
        """Adds what needs both the curves and the predictions."""

    def note(self, table: str, run: Run, rows: pd.DataFrame) -> None:
        rows.insert(0, "seed", run.seed)
        rows.insert(0, "condition", run.condition)
        self.rows[table].append(rows)

    def tables(self, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """The tables that only this kind of study has."""
        return {name: pd.concat(parts, ignore_index=True) for name, parts in self.rows.items()}
