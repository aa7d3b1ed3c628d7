"""A finished run's answer to each held-out row."""

import sys
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from horseshoe.data.parquet import read_parquet, write_parquet
from horseshoe.data.store import read_description, read_split
from horseshoe.data.tasks.fronting import fronting
from horseshoe.errors import HorseshoeError
from horseshoe.evaluation.greedy import writes, writes_classes
from horseshoe.evaluation.loading import trained_model
from horseshoe.models import predictor
from horseshoe.models.objectives import OBJECTIVES
from horseshoe.models.objectives.tokenizer import VERDICTS, Tokenizer
from horseshoe.training import runs
from horseshoe.training.devices import claim_device
from horseshoe.training.scores import MEASURES, Grades, Measure
from horseshoe.training.settings import RunSettings, TrainingSettings
from horseshoe.training.weights_file import damaged, kept_steps, read_weights, weights_path

TESTS = "tests"  # the folder of a run's predictions on `data.tests`
WRITTEN_ROWS = 250  # of a set, whose questions are decoded word by word
SAME_LOSS = 0.01  # how far, as a share and at least, a loss may lie from that of the run's curve
NO_ROWS = {"row": int, "correct": bool, "split": str}


def rival_column(name: str) -> str:
    """The column that says whether an answer is this rival's."""
    return name if name == "linear" else f"follows_{name}"


def score_run(folder: Path, dataset: Path, tests: dict[str, str], granted_gpus: int = 0) -> None:
    """Writes the run's predictions on its dataset, and on each test file as `tests/KEY.parquet`.

    A diverged run has no final predictions, and none from the step of its NaN on.
    """
    record, description = runs.read_record(folder), read_description(dataset)
    settings, diverged_at = RunSettings.model_validate(record["settings"]), record["diverged_at"]
    test_rows = {key: _read_test(dataset, Path(file)) for key, file in tests.items()}
    steps: list[int | None] = [*kept_steps(folder)] if tests else []
    if diverged_at is None:
        steps.append(None)  # the final weights
    else:
        steps = [step for step in steps if step is not None and step < diverged_at]
    final_step = record["steps"] if record["chosen_step"] is None else record["chosen_step"]
    held_out = [name for name in description["splits"] if name != "train"]

    predictions: list[pd.DataFrame] = []
    blocks: dict[str, list[pd.DataFrame]] = {key: [] for key in tests}
    with _device(settings.training, granted_gpus) as device:
        for step in steps:
            scorer = Scorer(weights_path(folder, step), description, record, device)
            place = {"step": final_step if step is None else step, "final": step is None}
            if not scorer.has_checksum:
                scorer.check_loss(read_split(dataset, "validation"), place["step"])
            for key, rows in test_rows.items():
                try:
                    blocks[key].append(scorer.predict(rows, key).assign(**place))
                except HorseshoeError as error:
                    raise HorseshoeError(f"{tests[key]}: {error}") from None
            if step is None:
                predictions = [scorer.predict(read_split(dataset, n), n) for n in held_out]
    for key, parts in blocks.items():
        table = _joined(parts, NO_ROWS | {"step": int, "final": bool})
        write_parquet(folder / TESTS / f"{key}.parquet", table)
    write_parquet(folder / runs.PREDICTIONS, _joined(predictions, NO_ROWS))


class Scorer:
    """The model in one weights file, and how its dataset is scored."""

    def __init__(
        self, path: Path, description: dict[str, Any], record: dict[str, Any], device: str
    ) -> None:
        stored = read_weights(path)
        self.model = trained_model(stored, path, record, device)
        self.tokenizer = Tokenizer(stored.objective, stored.vocabulary, stored.separated)
        self.description, self.settings = (
            description,
            RunSettings.model_validate(record["settings"]),
        )
        self.path, self.has_checksum = path, stored.has_checksum

    def check_loss(self, validation: pd.DataFrame, step: int) -> None:
        """Weights without a checksum must give the validation loss that their run recorded."""
        folder = self.path.parent
        curves = read_parquet(folder / runs.CURVES, f"Delete {folder} and run again to retrain it.")
        rows = validation[validation.scored >= 0][: self.settings.evaluation.validation_rows]
        measure = MEASURES[self.description["score"]](rows, self.tokenizer, self.description, 1)
        loss = predictor.score(self.model, measure.examples).loss.sum() / measure.labels.sum()
        for recorded in curves.eval_loss[(curves.eval_set == "validation") & (curves.step == step)]:
            if not np.isclose(loss, recorded, rtol=SAME_LOSS, atol=SAME_LOSS):
                raise damaged(
                    self.path,
                    f"gives a validation loss of {loss:.3f} where its run had {recorded:.3f}, so "
                    "it is damaged or the model's code has changed",
                )

    def predict(self, rows: pd.DataFrame, split: str) -> pd.DataFrame:
        """One row for each scored row."""
        rows, score = rows[rows.scored >= 0], self.description["score"]
        beams = self.settings.evaluation.beams
        measure = MEASURES[score](rows, self.tokenizer, self.description, beams)
        grades = measure.grade(self.model)
        columns: dict[str, Any]
        if score == "label":
            columns = {"accepted": grades.answers == VERDICTS[True], "correct": grades.correct}
        elif score == "valid":
            columns = {"output": grades.answers, "correct": grades.correct}
        elif score == "exact":
            columns = self._of_whole_outputs(measure, grades)
        else:
            columns = self._of_one_word(measure, grades)
        return pd.DataFrame({"row": rows.index, **columns, "split": split})

    def _of_one_word(self, measure: Measure, grades: Grades) -> dict[str, Any]:
        columns: dict[str, Any] = {"answer": grades.answers, "correct": grades.correct}
        for name, answers in self._rivals(measure.rows).items():
            columns[rival_column(name)] = grades.answers == answers.to_numpy()
        columns["correct_in_vocabulary"] = possible = np.asarray(grades.best == measure.gold)
        # A lone sentence has no one right way to go on.
        has_sources = (measure.rows.source != "").any()
        if has_sources and OBJECTIVES[self.settings.training.objective].writes:
            asked = (self.model, measure.objective, measure.encoded)
            columns["exact_match"] = writes(*asked, among=possible)
            if named := self.description["word_classes"]:
                classes = [
                    ("class", named[w]) if w in named else ("word", w) for w in measure.words
                ]
                columns["strict"] = writes_classes(*asked, pd.factorize(pd.Series(classes))[0])
            if questions := self._questions(measure):
                columns["output"] = list(map(questions.get, range(len(possible))))
        return columns

    def _questions(self, measure: Measure) -> dict[int, str]:
        """Greedy outputs for the first rows that must front another auxiliary than their first."""
        choices = set(self.description["choices"])
        pairs = enumerate(zip(measure.rows.source, measure.rows.target, strict=True))
        asked = list(islice((n for n, pair in pairs if fronting(*pair, choices)), WRITTEN_ROWS))
        if not asked:
            return {}
        sources = [measure.encoded.sources[n] for n in asked]
        found = measure.objective.write(self.model, sources, 1, 2 * max(map(len, sources)))
        return dict(zip(asked, map(self.tokenizer.vocabulary.decode, found), strict=True))

    def _of_whole_outputs(self, measure: Measure, grades: Grades) -> dict[str, Any]:
        rows, known = measure.rows, set(self.tokenizer.vocabulary.tokens)
        columns = {"correct": grades.correct}
        for name, targets in self._rivals(rows).items():
            agrees = (targets == rows.target).to_numpy()
            writable = np.array([bool(t) and known.issuperset(t.split()) for t in targets])
            open_rows = writable & ~agrees & ~grades.correct
            theirs = self.tokenizer.encode(
                rows.assign(target=targets.where(open_rows, rows.target))
            )
            follows = writes(self.model, measure.objective, theirs, among=open_rows)
            columns[rival_column(name)] = follows | (agrees & grades.correct)
        return columns | {"exact_match": grades.correct}

    def _rivals(self, rows: pd.DataFrame) -> dict[str, pd.Series]:
        """Each rival's answers."""
        return {name: rows[column] for name, column in self.description["rivals"].items()}


def _read_test(dataset: Path, file: Path) -> pd.DataFrame:
    from horseshoe.data.files.test_sets import read_test  # loads the parser

    rows, warnings = read_test(dataset, file)
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    return rows


def _device(settings: TrainingSettings, granted_gpus: int) -> AbstractContextManager[str]:
    """A run that was trained on a GPU is scored on the CPU where there is none."""
    if settings.device == "cuda" and not granted_gpus:
        import torch

        granted_gpus = int(torch.cuda.is_available())
    return claim_device(TrainingSettings(device="auto"), granted_gpus)


def _joined(parts: list[pd.DataFrame], empty: dict[str, type]) -> pd.DataFrame:
    if parts:
        return pd.concat(parts, ignore_index=True)
    return pd.DataFrame(columns=list(empty)).astype(empty)
