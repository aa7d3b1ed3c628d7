"""The `Engine` that trains on a CPU by replaying a tape with the compiled kernels."""

import numpy as np

from horseshoe.engines.engine import Block
from horseshoe.engines.native.tape import Tape
from horseshoe.engines.predictor import FastPredictor
from horseshoe.engines.settings import StepSettings
from horseshoe.models.examples import Examples
from horseshoe.models.settings import Architecture


class NativeEngine:
    """Trains one seed after another, so that each has the CPU's caches to itself.

    The arrays in `states` are updated in place.
    """

    name = "native"

    def __init__(
        self,
        architecture: Architecture,
        settings: StepSettings,
        examples: Examples,
        states: list[np.ndarray],
    ) -> None:
        self._architecture = architecture
        self._settings = settings
        self._states = states
        self._tape = Tape(architecture, settings.dtype, True, examples.last_only)
        self._inputs = self._tape.inputs(examples, settings.threads)
        self._rows = len(examples)

    def advance(self, block: Block) -> np.ndarray:
        if block.batches.min() < 0 or block.batches.max() >= self._rows:
            raise ValueError("a batch holds an index that is out of range for the examples")
        reports = [
            self._tape.train(state, self._inputs, self._settings, batches, keys, block.factors)
            for state, batches, keys in zip(self._states, block.batches, block.keys, strict=True)
        ]
        return np.stack(reports)

    def state(self, member: int) -> np.ndarray:
        return self._states[member]

    def model(self, member: int) -> FastPredictor:
        weights, threads = self._states[member][0], self._settings.threads
        return FastPredictor(self._architecture, weights, threads=threads)
