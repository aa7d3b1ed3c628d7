"""Checking that the fast engines still compute the model that `models/transformer.py` defines.

They write it a second time, so an edit to one of the two does not reach the other.
"""

from pathlib import Path

import numpy as np

from horseshoe.errors import HorseshoeError
from horseshoe.training.data import TrainingData
from horseshoe.training.engines import initial_state, make_engine
from horseshoe.training.settings import RunSettings

ROWS = 4
NOISE = 0.05  # on the weights, since a bias of 0 or a gain of 1 would hide an edit
TOLERANCE = 1e-8  # as a share of the largest value


def check_engines(settings: RunSettings, dataset: Path) -> None:
    """Compares this model's logits and one step's gradients, on the CPU in float64."""
    fast, plain = (_trial(settings, dataset, each) for each in (settings.training.backend, "plain"))
    for ours, theirs in zip(fast, plain, strict=True):
        if not np.allclose(ours, theirs, rtol=0, atol=TOLERANCE * np.abs(ours).max()):
            raise HorseshoeError(
                "the code has been edited, and the fast engines no longer compute the model in "
                "models/transformer.py. Set `training.backend: plain` to train that model, or make "
                "the same edit under engines/."
            )


def _trial(settings: RunSettings, dataset: Path, backend: str) -> list[np.ndarray]:
    changes = {"backend": backend, "precision": "float64", "batch_size": ROWS, "batch_tokens": None}
    training = settings.training.model_copy(update=changes)
    data = TrainingData(dataset, settings.model_copy(update={"training": training}))
    state = np.array(initial_state(data, 0))
    state[0] += np.random.default_rng(0).normal(0, NOISE, state.shape[1])
    engine = make_engine(data, [state], "cpu")
    logits = engine.model(0).logits(data.train.take(np.arange(1)))  # one row has no padding
    report = engine.advance(data.schedule.block([0], 0, 1))
    return [logits, report, np.array(engine.state(0)[1])]  # Adam's mean, of the one gradient
