"""From one finished run's files to its measures on each evaluation set."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from horseshoe.analysis.measures.learning import NOT_LEARNED, has_learned
from horseshoe.analysis.measures.measurer import Dataset, Measurer, Measures, Predictions
from horseshoe.analysis.measures.outcomes import NO_OUTCOME, measure_curve, measure_end
from horseshoe.analysis.settings import Run
from horseshoe.data.parquet import read_parquet
from horseshoe.data.store import read_split
from horseshoe.errors import HorseshoeError
from horseshoe.training import runs as run_files

RECORDED = {"dataset", "recipe", "settings", "parameters", "chosen_step", "diverged_at", "computed"}


def read_record(folder: str) -> dict[str, Any] | None:
    """None if it is damaged."""
    try:
        record = run_files.read_record(Path(folder))
    except (HorseshoeError, AttributeError):  # the second if it holds JSON of another shape
        return None
    return record if record.keys() >= RECORDED else None


def measure_run(
    run: Run, record: dict[str, Any], dataset: Dataset, measurer: Measurer
) -> tuple[Measures, pd.DataFrame]:
    """Its columns of `runs`, and its curves."""
    folder = Path(run.folder)
    curves = read_parquet(
        folder / run_files.CURVES, f"Delete {folder} and run again to retrain it."
    )
    facts = {
        "learned": False,
        "diverged_at": record["diverged_at"],
        "chosen_step": record["chosen_step"],
        "parameters": record["parameters"],
        "earlier_code": run.earlier_code,
        "folder": run.folder,
        "seconds": sum(record.get("seconds", {}).values()),
    }
    if record["diverged_at"] is not None:  # its last accuracy is not a final one
        held_out = [name for name in [*dataset.facts["splits"], *run.tests] if name != "train"]
        parts = [part for name in held_out for part in dataset.parts(name)]
        names = ["validation", measurer.study.focus, *curves.eval_set, *parts]
        return _with_outcomes({name: dict(facts) for name in names}, dataset), curves

    dataset.check_names()
    curves = curves[~curves.eval_set.isin(undersampled_labels(record, dataset))]
    answers = _read_predictions(folder / run_files.PREDICTIONS)
    predictions: Predictions = dict(iter(answers.groupby("split", sort=False)))
    for name, path in run.tests.items():
        answers = _read_predictions(Path(path))
        predictions[name] = answers[answers.final]
        curves = pd.concat([curves, _test_curves(answers, dataset.parts(name))], ignore_index=True)
    measures = _measure_sets(curves, predictions, dataset)
    measurer.add(measures, run, dataset, predictions)

    facts["weakest_accuracy"] = weakest = _weakest_accuracy(dataset, predictions["validation"])
    facts["learned"] = has_learned(
        dataset.facts["score"],
        measures["validation"]["final_accuracy"],
        weakest,
        dataset.constant_accuracy,
        measurer.study.learned_above,
    )
    return _with_outcomes({name: each | facts for name, each in measures.items()}, dataset), curves


def undersampled_labels(record: dict[str, Any], dataset: Dataset) -> list[str]:
    """The evaluation sets whose curves rest on too few rows to be used."""
    return dataset.undersampled(record["settings"]["evaluation"]["ood_rows"])


def _measure_sets(curves: pd.DataFrame, predictions: Predictions, dataset: Dataset) -> Measures:
    """A set's end is measured on all its rows, and the way there on its curve, if it has one."""
    ends: Measures = {
        part: {"full_accuracy": float(answers.correct.to_numpy(bool)[among].mean()), "split": name}
        for name, answers in predictions.items()
        for part, among in dataset.parts(name).items()
    }
    sets, steps, accuracies = (curves[c].to_numpy() for c in ("eval_set", "step", "accuracy"))
    measures = {}
    for name in dict.fromkeys([*sets, *ends]):
        end, points = ends.get(name, {}), sets == name
        if points.sum() > 1:
            curve = measure_curve(steps[points], accuracies[points], end.get("full_accuracy"))
            measures[name] = curve | end
        elif end:
            measures[name] = measure_end(end["full_accuracy"]) | end
    return measures


def _with_outcomes(measures: Measures, dataset: Dataset) -> Measures:
    """A run ends on a rule only if it has learned the task, and the dataset has a rival."""
    for name, columns in measures.items():
        if not columns["learned"] and name not in ("train", "validation"):
            columns |= NOT_LEARNED
        elif not dataset.facts["rivals"]:
            columns |= NO_OUTCOME
    return measures


def unvalidated_labels(dataset: Dataset) -> list[str]:
    """The labels of scored training rows that no validation row has."""
    if not dataset.facts["labels"]:
        return []
    if dataset.facts["recipe"].get("disambiguating"):  # validation is meant to lack such rows
        from horseshoe.data.rows import dose_rows

        train = read_split(dataset.folder, "train")
        train = train.drop(dose_rows(train, dataset.facts).index)
    else:
        train = read_split(dataset.folder, "train", [*dataset.facts["labels"], "scored"])
    train, validation = train[train.scored >= 0], dataset.rows("validation")
    columns = [
        column for column in dataset.facts["labels"] if column in train and column in validation
    ]
    return sorted({label for c in columns for label in set(train[c]) - {"", *validation[c]}})


def _weakest_accuracy(dataset: Dataset, answers: pd.DataFrame) -> float:
    """The least validation accuracy on the rows of any one label."""
    rows, correct = dataset.rows("validation"), answers.correct.to_numpy(bool)
    accuracies = [correct.mean()]
    for column in rows.columns.intersection(dataset.facts["labels"]):
        codes, _ = pd.factorize(rows[column])
        accuracies += list(np.bincount(codes, correct) / np.bincount(codes))
    return float(min(accuracies))


def _test_curves(answers: pd.DataFrame, parts: dict[str, np.ndarray]) -> pd.DataFrame:
    """A point for each kept step, and for the final weights, which end the curve."""
    last = answers.step[answers.final].iloc[0]
    blocks = answers[answers.final | (answers.step < last)].groupby("step")
    return pd.DataFrame(
        {"step": step, "eval_set": part, "accuracy": block.correct.to_numpy(bool)[among].mean()}
        for step, block in blocks
        for part, among in parts.items()
    )


def _read_predictions(path: Path) -> pd.DataFrame:
    return read_parquet(path, "Delete it and run again to score the run anew.")
