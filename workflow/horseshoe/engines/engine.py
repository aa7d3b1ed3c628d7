"""The interface between the training loop and the engines."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from horseshoe.models.predictor import Predictor

CLIP_EPSILON = 1e-6  # added to the gradient norm before dividing by it, as in `clip_grad_norm_`


class Block(NamedTuple):
    """The inputs of some consecutive training steps. `Schedule.block` makes them."""

    batches: np.ndarray  # [seeds, steps, rows], int32: the indices of each batch's examples
    keys: np.ndarray  # [seeds, steps], int32: the key from which a step's dropout masks are hashed
    factors: np.ndarray  # [steps, 3]: the learning rate, and Adam's two bias corrections


class Engine(Protocol):
    """Trains a group of seeds in lockstep. A `member` is the index of a seed within the group."""

    @property
    def name(self) -> str:
        """The engine and its mode, as `run.json` records them."""

    def advance(self, block: Block) -> np.ndarray:
        """Takes the block's steps. Returns each one's loss and gradient norm: [seeds, steps, 2].

        Under `training.extra_loss`, that term is a third column.
        """

    def state(self, member: int) -> Any:
        """Returns one seed's weights and optimiser state, in the form that `state.py` describes."""

    def model(self, member: int) -> Predictor:
        """Returns one seed's model for evaluation. It is valid only until the next step."""
