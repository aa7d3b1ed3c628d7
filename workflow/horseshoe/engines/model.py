"""One seed's Transformer, for inference. On a CPU it needs no torch."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from horseshoe.engines.beam import beam_search
from horseshoe.engines.graph import Transformer, check_examples
from horseshoe.engines.inference import ArrayOperations, Weights, to_host
from horseshoe.engines.native.build import NoKernelsError
from horseshoe.engines.native.tape import Tape
from horseshoe.models.examples import Examples, Padded
from horseshoe.models.settings import Architecture


@dataclass(frozen=True)
class Model:
    architecture: Architecture
    weights: np.ndarray  # [parameters]
    device: str = "cpu"

    def logits(self, examples: Examples) -> np.ndarray:
        """[rows, labels, vocabulary]. Values past the end of a row mean nothing."""
        dtype, last_only = self.weights.dtype.name, examples.last_only
        if self.device == "cpu" and (tape := _tape(self.architecture, dtype, last_only)):
            return tape.predict(self.weights, examples)
        positions = check_examples(self.architecture, examples)
        inputs = [examples.tokens, examples.source]
        ops = ArrayOperations(self._on_device, inputs, positions, examples.prefixes)
        with np.errstate(all="ignore"):  # a diverged run's NaN is reported by its caller
            return to_host(Transformer(ops, self.architecture, False).logits(last_only).values)

    def beam_search(
        self, sources: Padded, start: int, end: int, beams: int, longest: int
    ) -> list[list[int]]:
        """For each source, the best output of at most `longest` tokens."""
        with np.errstate(all="ignore"):
            return beam_search(self._on_device, sources, start, end, beams, longest)

    @cached_property
    def _on_device(self) -> Weights:
        return Weights(self.architecture, self.weights, self.device)


@cache
def _tape(architecture: Architecture, dtype: str, last_only: bool) -> Tape | None:
    try:
        return Tape(architecture, dtype, False, last_only)
    except NoKernelsError:
        return None
