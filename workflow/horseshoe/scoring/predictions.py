"""A finished run's answer to each held-out row."""

from importlib import import_module
from pathlib import Path

import pandas as pd

from horseshoe.fast.model import Model
from horseshoe.files import atomic
from horseshoe.models.trained import load_model
from horseshoe.training import runs
from horseshoe.training.settings import RunSettings


def score_run(folder: Path, dataset: Path, tests: dict[str, str], granted_gpus: int = 0) -> None:
    """Writes the predictions of the run in `folder`. Those of a diverged run have no rows."""
    record = runs.read_record(folder)
    settings = RunSettings.model_validate(record["settings"])
    module = import_module(f"horseshoe.training.{settings.kind}")
    objective = getattr(module, f"{settings.kind.title()}Objective")(dataset, settings)
    stored = load_model(folder)._model
    model = Model(stored.architecture, stored.weights, native=True)
    table = pd.DataFrame(columns=["row", "correct", "split"])
    if record["diverged_at"] is None:
        parts = [objective.predict(model, name).assign(split=name) for name in objective.held_out]
        table = pd.concat(parts, ignore_index=True)
    with atomic(folder / runs.PREDICTIONS) as scratch:
        table.to_parquet(scratch, index=False, compression="zstd")
