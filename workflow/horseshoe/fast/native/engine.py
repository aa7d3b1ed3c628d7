"""An engine takes optimiser steps for a group of seeds. This one uses the compiled kernels."""

import math
from typing import Protocol

import numpy as np
import torch

from horseshoe.fast.model import Model
from horseshoe.fast.native.tape import Tape
from horseshoe.models.examples import Examples
from horseshoe.models.settings import Architecture
from horseshoe.training.schedule import Block
from horseshoe.training.settings import TrainingSettings


class Engine(Protocol):
    @property
    def name(self) -> str:
        """The backend, as a run records it."""

    def advance(self, block: Block) -> np.ndarray:
        """Takes the block's steps. Returns each one's loss and gradient norm: [seeds, steps, 2]."""

    def state(self, member: int) -> np.ndarray:
        """One seed's weights and Adam's two moments: [3, parameters]."""

    def model(self, member: int) -> Model:
        """One seed's model, valid until the next step."""


class NativeEngine:
    """Takes the seeds in turn, so that each has the processor's cache to itself."""

    name = "native"

    def __init__(
        self,
        architecture: Architecture,
        settings: TrainingSettings,
        examples: Examples,
        states: list[np.ndarray],
    ) -> None:
        self._architecture = architecture
        self._examples = examples
        self._states = states
        self._tape = Tape(architecture, settings.dtype, True, examples.last_only)
        self._optimiser = (
            *(settings.beta1, settings.beta2, settings.epsilon, settings.weight_decay),
            *(settings.clip or math.inf, settings.label_smoothing),
        )

    def advance(self, block: Block) -> np.ndarray:
        reports = [
            self._tape.train(state, self._examples, self._optimiser, batches, keys, block.factors)
            for state, batches, keys in zip(self._states, block.batches, block.keys, strict=True)
        ]
        return np.stack(reports)

    def state(self, member: int) -> np.ndarray:
        return self._states[member]

    def model(self, member: int) -> Model:
        return Model(self._architecture, torch.from_numpy(self._states[member][0]), native=True)
