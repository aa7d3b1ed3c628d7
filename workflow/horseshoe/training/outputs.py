"""What a finished run leaves behind."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import torch

from horseshoe.fast.model import Model
from horseshoe.files import atomic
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
    with atomic(folder / runs.CURVES) as scratch:
        curves = pd.DataFrame(progress.curves, columns=CURVE_COLUMNS)
        curves.to_parquet(scratch, index=False, compression="zstd")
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
        "seconds": progress.seconds,
        "computed": progress.stretches,
    }
    runs.finish(folder, record)
