"""What a finished run leaves behind."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import torch

from horseshoe.files import atomic, write_json
from horseshoe.models.model import Model
from horseshoe.models.trained import WEIGHTS, write_weights
from horseshoe.training import runs
from horseshoe.training.checkpoint import Progress
from horseshoe.training.objective import Objective

CURVE_COLUMNS = [
    "step",
    "eval_set",
    "accuracy",
    "eval_loss",
    "loss",
    "learning_rate",
    "gradient_norm",
]


def finish_run(folder: Path, progress: Progress, model: Model, objective: Objective) -> None:
    if progress.chosen is not None:
        model = replace(model, weights=torch.from_numpy(progress.chosen).to(model.weights.device))
    write_weights(folder / WEIGHTS, model, objective.vocabulary)
    tables = {runs.CURVES: pd.DataFrame(progress.curves, columns=CURVE_COLUMNS)}
    began = time.perf_counter()
    if progress.diverged_at is None:
        parts = [objective.predict(model, name).assign(split=name) for name in objective.held_out]
        tables[runs.PREDICTIONS] = pd.concat(parts, ignore_index=True)
    predicting = time.perf_counter() - began
    for name, table in tables.items():
        with atomic(folder / name) as scratch:
            table.to_parquet(scratch, index=False, compression="zstd")
    record = {
        "format": runs.FORMAT,
        "seed": progress.seed,
        "dataset": objective.dataset.name,
        "recipe": objective.description["recipe"],
        "settings": objective.settings.model_dump(mode="json"),
        "parameters": model.weights.numel(),
        "steps": progress.step,
        "chosen_step": progress.chosen_step,
        "diverged_at": progress.diverged_at,
        "finished_at": datetime.now(UTC).isoformat(),
        "seconds": progress.seconds | {"prediction": predicting},
        "computed": progress.stretches,
    }
    write_json(folder / runs.RECORD, record)
