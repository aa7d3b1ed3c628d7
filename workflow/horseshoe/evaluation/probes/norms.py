"""`norms`: the Euclidean norm of all the weights, and of each layer's."""

import re
from collections import defaultdict

import numpy as np

from horseshoe.evaluation.probes.probed import ProbedRun, Reading

# The part of a weight's name up to its first number, or else its first part.
LAYER = re.compile(r".*?\b\d+(?=\.)|(?:en|de)coder\.\w+|[^.]+")


def probe(run: ProbedRun) -> list[Reading]:
    """Gains and biases count with their layer. A tied weight counts once, and a buffer never."""
    squares: dict[str, float] = defaultdict(float)
    for name, weight in _parameters(run).items():
        layer = LAYER.match(name)
        squares[layer[0] if layer else name] += float(np.square(weight, dtype=float).sum())
    by_layer = [Reading("norm", total**0.5, layer=layer) for layer, total in squares.items()]
    return [Reading("norm", sum(squares.values()) ** 0.5), *by_layer]


def _parameters(run: ProbedRun) -> dict[str, np.ndarray]:
    if run.stored.architecture.settings.is_built_in:
        return run.stored.weights
    from horseshoe.evaluation.loading import load_module_predictor  # imports torch

    module = load_module_predictor(run.stored, run.path).module
    return {name: run.stored.weights[name] for name, _ in module.named_parameters()}
