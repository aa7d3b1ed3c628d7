"""The state of one seed's training: its weights and its optimiser's state, as arrays.

If a fast engine can train the run, this is one array of shape [3, parameters]: the weights, Adam's
first moment and its second moment. Every engine reads that form, so such a run may change engines
at a checkpoint. For any other run, it is a dict of named arrays.
"""

import numpy as np

from horseshoe.models.settings import Architecture
from horseshoe.models.weights import by_name

State = np.ndarray | dict[str, np.ndarray]
WEIGHTS = "weights/"  # in a dict, the prefix of the model's parameters and buffers


def weights_only(state: State) -> State:
    """Returns a copy of the state without the optimiser's part."""
    if isinstance(state, dict):
        return {name: array.copy() for name, array in state.items() if name.startswith(WEIGHTS)}
    return np.atleast_2d(state)[0].copy()


def named_weights(architecture: Architecture, state: State) -> dict[str, np.ndarray]:
    """Returns a copy of the weights, named as in a weights file."""
    weights = weights_only(state)
    if isinstance(weights, dict):
        return {name.removeprefix(WEIGHTS): array for name, array in weights.items()}
    return by_name(architecture, weights)
