"""Checks that the fast engines still compute the model that its module in `models` defines.

They implement the model a second time, so an edit to the module does not reach them. A job runs
this check if the source has changed since `horseshoe record`.
"""

from pathlib import Path

import numpy as np

from horseshoe.errors import HorseshoeError
from horseshoe.training.data import TrainingData
from horseshoe.training.engines import initial_state, make_engine
from horseshoe.training.settings import RunSettings

ROWS = 4
NOISE = 0.05  # added to the weights, since a bias of 0 or a gain of 1 would hide an edit
TOLERANCE = 1e-8  # the difference allowed, relative to the largest value


def check_engines(settings: RunSettings, dataset: Path) -> None:
    """Raises `HorseshoeError` unless the run's fast engine agrees with the plain engine.

    It compares the logits, and one step's loss and gradients, on the CPU in float64.
    """
    fast, plain = (_trial(settings, dataset, each) for each in (settings.training.backend, "plain"))
    file = "transformer" if settings.model.is_transformer else "recurrent"
    for ours, theirs in zip(fast, plain, strict=True):
        if not np.allclose(ours, theirs, rtol=0, atol=TOLERANCE * np.abs(ours).max()):
            raise HorseshoeError(
                "the code has been edited, and the fast engines no longer compute the model in "
                f"models/{file}.py. Set `training.backend: plain` to train that model, or make "
                "the same edit under engines/."
            )


def _trial(settings: RunSettings, dataset: Path, backend: str) -> list[np.ndarray]:
    """Returns one backend's logits, its loss and gradient norm, and its scaled gradient."""
    changes = {"backend": backend, "precision": "float64", "batch_size": ROWS, "batch_tokens": None}
    data = TrainingData(dataset, settings.with_training(**changes))
    state = np.array(initial_state(data, 0))
    state[0] += np.random.default_rng(0).normal(0, NOISE, state.shape[1])
    engine = make_engine(data, [state], "cpu")
    # A single row has no padding, at which the engines' logits may differ.
    logits = engine.model(0).logits(data.train.take(np.arange(1)))
    report = engine.advance(data.schedule.block([0], 0, 1))
    # After one step, Adam's first moment is proportional to the gradient.
    return [logits, report, np.array(engine.state(0)[1])]
