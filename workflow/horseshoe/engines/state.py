"""One seed's weights and its optimiser's memory, as arrays.

A Transformer under Adam has the one array [3, parameters], of weights, means and squares, which
every engine reads. So such a run may change engines at a checkpoint. Any other has named arrays.
"""

import numpy as np

from horseshoe.models.settings import Architecture
from horseshoe.models.weights import by_name

State = np.ndarray | dict[str, np.ndarray]
WEIGHTS = "weights/"  # begins the name of each of the model's own arrays


def weights_only(state: State) -> State:
    """A copy without the optimiser's part."""
    if isinstance(state, dict):
        return {name: array.copy() for name, array in state.items() if name.startswith(WEIGHTS)}
    return np.atleast_2d(state)[0].copy()


def named_weights(architecture: Architecture, state: State) -> dict[str, np.ndarray]:
    weights = weights_only(state)
    if isinstance(weights, dict):
        return {name.removeprefix(WEIGHTS): array for name, array in weights.items()}
    return by_name(architecture, weights)
