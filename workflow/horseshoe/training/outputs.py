"""Writes a finished run's weights, curves and record."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from horseshoe.data.parquet import write_parquet
from horseshoe.engines.state import State, named_weights
from horseshoe.training import runs
from horseshoe.training.checkpoint import Progress
from horseshoe.training.data import TrainingData
from horseshoe.training.loop import gave_up_at
from horseshoe.training.weights_file import StoredModel, write_weights

CURVE_COLUMNS = [
    "step",
    "eval_set",
    "accuracy",
    "eval_loss",
    "loss",
    "learning_rate",
    "gradient_norm",
]


def store_weights(path: Path, state: State, data: TrainingData) -> None:
    model = StoredModel(
        objective=data.settings.training.objective,
        architecture=data.architecture,
        vocabulary=data.vocabulary.tokens,
        separated=data.tokenizer.separated,
        code=data.model_code,
        weights=named_weights(data.architecture, state),
    )
    write_weights(path, model)


def finish_run(
    folder: Path, progress: Progress, state: State, data: TrainingData, extra: dict[str, Any]
) -> None:
    kept = state if progress.chosen is None else progress.chosen
    runs.stored_path(folder, runs.RECORD).unlink(missing_ok=True)  # that of a run being replaced
    store_weights(runs.stored_path(folder, runs.WEIGHTS), kept, data)
    extra_loss = ["extra_loss"] if data.settings.training.extra_loss else []
    curves = pd.DataFrame(progress.curves, columns=CURVE_COLUMNS + extra_loss)
    write_parquet(runs.stored_path(folder, runs.CURVES), curves)
    record = {
        "format": runs.FORMAT,
        "seed": progress.seed,
        "dataset": data.dataset.name,
        "recipe": data.description["recipe"],
        "settings": data.settings.model_dump(mode="json"),
        "parameters": data.parameters,
        "steps": progress.step,
        "chosen_step": progress.chosen_step,
        "diverged_at": progress.diverged_at,
        "finished_at": datetime.now(UTC).isoformat(),
        "seconds": progress.seconds,
        "computed": progress.computed,
    }
    if stopped := gave_up_at(progress, data):
        record |= {"gave_up_at": stopped, "diverged_at": None}
    runs.finish(folder, record | extra)
