"""What a finished run leaves behind."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pandas as pd

from horseshoe.data.parquet import write_parquet
from horseshoe.training import runs
from horseshoe.training.checkpoint import Progress
from horseshoe.training.problem import Problem
from horseshoe.training.state import State, named_weights
from horseshoe.training.weights_file import StoredModel, weights_path, write_weights

CURVE_COLUMNS = [
    "step",
    "eval_set",
    "accuracy",
    "eval_loss",
    "loss",
    "learning_rate",
    "gradient_norm",
]


def store_weights(path: Path, state: State, problem: Problem) -> None:
    model = StoredModel(
        objective=problem.settings.training.objective,
        architecture=problem.architecture,
        vocabulary=problem.vocabulary.tokens,
        separated=problem.tokenizer.separated,
        code=problem.model_code,
        weights=named_weights(problem.architecture, state),
    )
    write_weights(path, model)


def finish_run(
    folder: Path, progress: Progress, state: State, problem: Problem, facts: dict[str, Any]
) -> None:
    kept = state if progress.chosen is None else progress.chosen
    store_weights(weights_path(folder), kept, problem)
    write_parquet(folder / runs.CURVES, pd.DataFrame(progress.curves, columns=CURVE_COLUMNS))
    record = {
        "format": runs.FORMAT,
        "seed": progress.seed,
        "dataset": problem.dataset.name,
        "recipe": problem.description["recipe"],
        "settings": problem.settings.model_dump(mode="json"),
        "parameters": problem.parameters,
        "steps": progress.step,
        "chosen_step": progress.chosen_step,
        "diverged_at": progress.diverged_at,
        "finished_at": datetime.now(UTC).isoformat(),
        "seconds": progress.seconds,
        "computed": progress.computed,
    }
    runs.finish(folder, record | facts)
