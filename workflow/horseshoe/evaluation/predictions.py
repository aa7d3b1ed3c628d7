"""The `score` job: stores a finished run's answer to each held-out row.

`score_run` is the entry point. The columns depend on how the dataset is scored, and are described
in docs/outputs.md. A *rival* is a rule that competes with the correct one, such as the linear rule.
"""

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
from horseshoe.evaluation.greedy import greedy_matches_classes, greedy_matches_target
from horseshoe.evaluation.loading import load_predictor
from horseshoe.models.objectives import OBJECTIVES
from horseshoe.models.objectives.tokenizer import VERDICTS
from horseshoe.training import runs
from horseshoe.training.devices import claim_device
from horseshoe.training.scores import Grader, Grades
from horseshoe.training.settings import RunSettings, TrainingSettings
from horseshoe.training.weights_file import damaged, kept_steps, read_weights, weights_path
from horseshoe.training.word_scores import make_grader

TESTS = "tests"  # the folder of a run's predictions on `data.tests`
DECODED_ROWS = 250  # the most rows of a split whose output is decoded and stored
# The relative and absolute tolerance between a loss and the one in the run's curves.
LOSS_TOLERANCE = 0.01
# The columns and types of an empty table.
NO_ROWS = {"row": int, "correct": bool, "split": str}


def rival_column(name: str) -> str:
    """Returns the name of the column that says whether an answer follows this rival."""
    return name if name == "linear" else f"follows_{name}"


def score_run(folder: Path, dataset: Path, tests: dict[str, str], granted_gpus: int = 0) -> None:
    """Writes the run's predictions on its dataset's held-out splits, and on further test files.

    `tests` maps a key to the path of a test file. Each file is scored with the final weights and
    with those of every kept step, and the results go to `tests/KEY.parquet`.

    A diverged run has no final predictions, and none for the steps from its first NaN onwards.
    The same holds for a run that gave up.
    """
    record, description = runs.read_record(folder), read_description(dataset)
    settings = RunSettings.model_validate(record["settings"])
    diverged_at = record.get("gave_up_at", record["diverged_at"])
    test_rows = {key: _read_test(dataset, Path(file)) for key, file in tests.items()}
    steps: list[int | None] = [*kept_steps(folder)] if tests else []
    if diverged_at is None:
        steps.append(None)  # the final weights
    else:
        steps = [step for step in steps if step is not None and step < diverged_at]
    final_step = runs.final_step(record)
    held_out = [name for name in description["splits"] if name != "train"]

    predictions: list[pd.DataFrame] = []
    blocks: dict[str, list[pd.DataFrame]] = {key: [] for key in tests}
    with _device(settings.training, granted_gpus) as device:
        for step in steps:
            scorer = Scorer(weights_path(folder, step), description, record, device)
            step_columns = {"step": final_step if step is None else step, "final": step is None}
            if not scorer.has_checksum:
                scorer.check_loss(read_split(dataset, "validation"), step_columns["step"])
            for key, rows in test_rows.items():
                try:
                    blocks[key].append(scorer.predict(rows, key).assign(**step_columns))
                except HorseshoeError as error:
                    raise HorseshoeError(f"{tests[key]}: {error}") from None
            if step is None:
                predictions = [scorer.predict(read_split(dataset, n), n) for n in held_out]
    for key, parts in blocks.items():
        table = _concatenate(parts, NO_ROWS | {"step": int, "final": bool})
        write_parquet(folder / TESTS / f"{key}.parquet", table)
    write_parquet(folder / runs.PREDICTIONS, _concatenate(predictions, NO_ROWS))


class Scorer:
    """Makes tables of predictions with the model in one weights file."""

    def __init__(
        self, path: Path, description: dict[str, Any], record: dict[str, Any], device: str
    ) -> None:
        stored = read_weights(path)
        self.model = load_predictor(stored, path, record, device)
        self.tokenizer = stored.tokenizer()
        self.description = description
        self.settings = RunSettings.model_validate(record["settings"])
        self.path, self.has_checksum = path, stored.has_checksum

    def check_loss(self, validation: pd.DataFrame, step: int) -> None:
        """Detects damage in weights that have no checksum.

        Raises `HorseshoeError` unless they give the validation loss that the run recorded at
        `step`.
        """
        folder = self.path.parent
        curves = read_parquet(folder / runs.CURVES, f"Delete {folder} and run again to retrain it.")
        rows = validation[validation.scored >= 0][: self.settings.evaluation.validation_rows]
        grader = make_grader(rows, self.tokenizer, self.description, 1)
        loss = self.model.score(grader.examples).loss.sum() / grader.labels.sum()
        for recorded in curves.eval_loss[(curves.eval_set == "validation") & (curves.step == step)]:
            if not np.isclose(loss, recorded, rtol=LOSS_TOLERANCE, atol=LOSS_TOLERANCE):
                raise damaged(
                    self.path,
                    f"gives a validation loss of {loss:.3f} where its run had {recorded:.3f}, so "
                    "it is damaged or the model's code has changed",
                )

    def predict(self, rows: pd.DataFrame, split: str) -> pd.DataFrame:
        """Returns a table with one prediction for each scored row of a split."""
        rows, score = rows[rows.scored >= 0], self.description["score"]
        beams = self.settings.evaluation.beams
        grader = make_grader(rows, self.tokenizer, self.description, beams)
        grades = grader.grade(self.model)
        columns: dict[str, Any]
        if score == "label":
            columns = {"accepted": grades.answers == VERDICTS[True], "correct": grades.correct}
        elif score == "valid":
            columns = {"output": grades.answers, "correct": grades.correct}
        elif score == "exact":
            columns = self._exact_match_columns(grader, grades)
        else:
            columns = self._scored_token_columns(grader, grades)
        return pd.DataFrame({"row": rows.index, **columns, "split": split})

    def _scored_token_columns(self, grader: Grader, grades: Grades) -> dict[str, Any]:
        """Returns the columns for a dataset that is scored on one token of each target."""
        columns: dict[str, Any] = {"answer": grades.answers, "correct": grades.correct}
        for name, answers in self._rivals(grader.rows).items():
            columns[rival_column(name)] = grades.answers == answers.to_numpy()
        columns["correct_in_vocabulary"] = possible = np.asarray(grades.best == grader.gold)
        # A sentence without a source has many correct continuations, so its output is not judged.
        has_sources = (grader.rows.source != "").any()
        if has_sources and OBJECTIVES[self.settings.training.objective].generates:
            asked = (self.model, grader.objective, grader.encoded)
            columns["exact_match"] = greedy_matches_target(*asked, among=possible)
            word_classes = self.description["word_classes"]
            if word_classes and not self.tokenizer.has_subwords:
                classes = [
                    ("class", word_classes[w]) if w in word_classes else ("word", w)
                    for w in grader.words
                ]
                columns["strict"] = greedy_matches_classes(
                    *asked, pd.factorize(pd.Series(classes))[0]
                )
            if questions := self._decode_questions(grader):
                columns["output"] = list(map(questions.get, range(len(possible))))
        return columns

    def _decode_questions(self, grader: Grader) -> dict[int, str]:
        """Returns greedy outputs, by row index, for questions that tell the two rules apart.

        These are the first rows whose target fronts an auxiliary other than the source's first.
        """
        choices = set(self.description["choices"])
        pairs = enumerate(zip(grader.rows.source, grader.rows.target, strict=True))
        asked = list(islice((n for n, pair in pairs if fronting(*pair, choices)), DECODED_ROWS))
        if not asked:
            return {}
        sources = [grader.encoded.sources[n] for n in asked]
        found = grader.objective.generate(self.model, sources, 1, 2 * max(map(len, sources)))
        return dict(zip(asked, map(self.tokenizer.vocabulary.decode, found), strict=True))

    def _exact_match_columns(self, grader: Grader, grades: Grades) -> dict[str, Any]:
        """Returns the columns for a dataset that is scored by exact match."""
        rows, vocabulary = grader.rows, self.tokenizer.vocabulary
        columns = {"correct": grades.correct}
        for name, targets in self._rivals(rows).items():
            agrees = (targets == rows.target).to_numpy()
            in_vocabulary = np.array([bool(t) and vocabulary.knows(t) for t in targets])
            # The model can follow the rival only in these rows, so only they are run again.
            undecided = in_vocabulary & ~agrees & ~grades.correct
            rival_rows = self.tokenizer.encode(
                rows.assign(target=targets.where(undecided, rows.target))
            )
            follows = greedy_matches_target(
                self.model, grader.objective, rival_rows, among=undecided
            )
            columns[rival_column(name)] = follows | (agrees & grades.correct)
        return columns | {"exact_match": grades.correct}

    def _rivals(self, rows: pd.DataFrame) -> dict[str, pd.Series]:
        """Returns each rival's answers to the rows, by the rival's name."""
        return {name: rows[column] for name, column in self.description["rivals"].items()}


def _read_test(dataset: Path, file: Path) -> pd.DataFrame:
    from horseshoe.data.files.test_sets import read_test  # slow: it loads the parser

    rows, warnings = read_test(dataset, file)
    for warning in warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    return rows


def _device(settings: TrainingSettings, granted_gpus: int) -> AbstractContextManager[str]:
    """Claims the device for scoring. If no GPU is available, even a GPU run uses the CPU."""
    if settings.device == "cuda" and not granted_gpus:
        import torch

        granted_gpus = int(torch.cuda.is_available())
    return claim_device(TrainingSettings(device="auto"), granted_gpus)


def _concatenate(parts: list[pd.DataFrame], empty: dict[str, type]) -> pd.DataFrame:
    """Concatenates the tables. If there are none, returns an empty one with the columns `empty`."""
    if parts:
        return pd.concat(parts, ignore_index=True)
    return pd.DataFrame(columns=list(empty)).astype(empty)
