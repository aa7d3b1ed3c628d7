"""From one finished run's files to its columns on each evaluation set."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from horseshoe.analysis.measures.outcomes import (
    NO_OUTCOME,
    NOT_LEARNED,
    has_learned,
    measure_curve,
    measure_end,
)
from horseshoe.analysis.measures.summariser import ColumnsBySet, Dataset, Predictions, Summariser
from horseshoe.analysis.settings import Run
from horseshoe.data.parquet import read_parquet
from horseshoe.data.store import read_split
from horseshoe.errors import HorseshoeError
from horseshoe.training import runs as run_files

REQUIRED_KEYS = {
    "dataset",
    "recipe",
    "settings",
    "parameters",
    "chosen_step",
    "diverged_at",
    "computed",
}


def read_record(folder: str) -> dict[str, Any] | None:
    """Returns a run's `run.json`, or None if it is damaged or from a later release."""
    try:
        record = run_files.read_record(Path(folder))
    except (HorseshoeError, AttributeError):  # AttributeError: the JSON is not an object
        return None
    return record if record.keys() >= REQUIRED_KEYS else None


def measure_run(
    run: Run, record: dict[str, Any], dataset: Dataset, summariser: Summariser
) -> tuple[ColumnsBySet, pd.DataFrame]:
    """Returns a run's columns for each evaluation set, and its rows of the table `curves`."""
    folder = Path(run.folder)
    curves = read_parquet(
        folder / run_files.CURVES, f"Delete {folder} and run again to retrain it."
    )
    of_run = {  # the columns that are the same on every evaluation set
        "learned": False,
        "diverged_at": record["diverged_at"],
        "chosen_step": record["chosen_step"],
        "parameters": record["parameters"],
        "earlier_code": run.earlier_code,
        "folder": run.folder,
        "seconds": sum(record.get("seconds", {}).values()),
    }
    if record["settings"]["training"].get("give_up_below"):
        of_run["gave_up_at"] = record.get("gave_up_at", np.nan)
    if run_files.ended_early(record):
        # A run that diverged or gave up has no final accuracy, but still counts on every set.
        held_out = [name for name in [*dataset.metadata["splits"], *run.tests] if name != "train"]
        parts = [part for name in held_out for part in dataset.parts(name)]
        names = ["validation", summariser.study.focus, *curves.eval_set, *parts]
        return _with_outcomes({name: dict(of_run) for name in names}, dataset), curves

    dataset.check_names()
    curves = curves[~curves.eval_set.isin(undersampled_labels(record, dataset))]
    answers = _read_predictions(folder / run_files.PREDICTIONS)
    predictions: Predictions = dict(iter(answers.groupby("split", sort=False)))
    for name, path in run.tests.items():
        answers = _read_predictions(Path(path))
        predictions[name] = answers[answers.final]
        curves = pd.concat([curves, _test_curves(answers, dataset.parts(name))], ignore_index=True)
    by_set = _measure_sets(curves, predictions, dataset)
    summariser.add_columns(by_set, run, dataset, predictions)
    summariser.add_mistakes(run, dataset, predictions)

    of_run["weakest_accuracy"] = weakest = _weakest_accuracy(dataset, predictions["validation"])
    of_run["learned"] = has_learned(
        dataset.metadata["score"],
        by_set["validation"]["final_accuracy"],
        weakest,
        dataset.constant_accuracy,
        summariser.study.learned_above,
    )
    return _with_outcomes({name: each | of_run for name, each in by_set.items()}, dataset), curves


def undersampled_labels(record: dict[str, Any], dataset: Dataset) -> list[str]:
    """Returns the evaluation sets whose curves were measured on too few rows to be used."""
    return dataset.undersampled(record["settings"]["evaluation"]["ood_rows"])


def _measure_sets(curves: pd.DataFrame, predictions: Predictions, dataset: Dataset) -> ColumnsBySet:
    """Returns the accuracy columns of each set.

    Final accuracy comes from the predictions, which cover every row. Columns about the course of
    training come from the set's curve, if it has one, which may cover only a sample of the rows.
    """
    finals: ColumnsBySet = {
        part: {"full_accuracy": float(answers.correct.to_numpy(bool)[mask].mean()), "split": name}
        for name, answers in predictions.items()
        for part, mask in dataset.parts(name).items()
    }
    sets, steps, accuracies = (curves[c].to_numpy() for c in ("eval_set", "step", "accuracy"))
    by_set = {}
    for name in dict.fromkeys([*sets, *finals]):
        final, on_curve = finals.get(name, {}), sets == name
        if on_curve.sum() > 1:
            curve = measure_curve(steps[on_curve], accuracies[on_curve], final.get("full_accuracy"))
            by_set[name] = curve | final
        elif final:
            by_set[name] = measure_end(final["full_accuracy"]) | final
    return by_set


def _with_outcomes(by_set: ColumnsBySet, dataset: Dataset) -> ColumnsBySet:
    """Removes the outcome of a run that did not learn the task, or whose dataset has no rival."""
    for name, columns in by_set.items():
        if not columns["learned"] and name not in ("train", "validation"):
            columns |= NOT_LEARNED
        elif not dataset.metadata["rivals"]:
            columns |= NO_OUTCOME
    return by_set


def unvalidated_labels(dataset: Dataset) -> list[str]:
    """Returns the labels that scored training rows have and no validation row has."""
    if not dataset.metadata["labels"]:
        return []
    if dataset.metadata["recipe"].get("disambiguating"):  # validation lacks those rows on purpose
        from horseshoe.data.rows import dose_rows

        train = read_split(dataset.folder, "train")
        train = train.drop(dose_rows(train, dataset.metadata).index)
    else:
        train = read_split(dataset.folder, "train", [*dataset.metadata["labels"], "scored"])
    train, validation = train[train.scored >= 0], dataset.rows("validation")
    columns = [
        column for column in dataset.metadata["labels"] if column in train and column in validation
    ]
    return sorted(
        {label for column in columns for label in set(train[column]) - {"", *validation[column]}}
    )


def _weakest_accuracy(dataset: Dataset, answers: pd.DataFrame) -> float:
    """Returns the lowest validation accuracy on the rows of any one label."""
    rows, correct = dataset.rows("validation"), answers.correct.to_numpy(bool)
    accuracies = [correct.mean()]
    for column in rows.columns.intersection(dataset.metadata["labels"]):
        codes, _ = pd.factorize(rows[column])
        accuracies += list(np.bincount(codes, correct) / np.bincount(codes))
    return float(min(accuracies))


def _test_curves(answers: pd.DataFrame, parts: dict[str, np.ndarray]) -> pd.DataFrame:
    """Returns the curves of a set in `data.tests`: a point at each kept step and at the end."""
    last = answers.step[answers.final].iloc[0]
    blocks = answers[answers.final | (answers.step < last)].groupby("step")
    return pd.DataFrame(
        {"step": step, "eval_set": part, "accuracy": block.correct.to_numpy(bool)[mask].mean()}
        for step, block in blocks
        for part, mask in parts.items()
    )


def _read_predictions(path: Path) -> pd.DataFrame:
    return read_parquet(path, "Delete it and run again to score the run anew.")
