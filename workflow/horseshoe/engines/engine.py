"""An engine takes optimiser steps for a group of seeds. This chooses among the fast ones."""

import sys
from typing import Any, Protocol

import numpy as np

from horseshoe.engines.native.build import NoKernelsError
from horseshoe.engines.native.engine import NativeEngine
from horseshoe.engines.steps import Block, StepSettings
from horseshoe.models.examples import Examples
from horseshoe.models.settings import Architecture

__all__ = ["Block", "Engine", "fast_engine"]


class Engine(Protocol):
    @property
    def name(self) -> str:
        """The path that the steps took, as a run records it."""

    def advance(self, block: Block) -> np.ndarray:
        """Takes the block's steps. Returns each one's loss and gradient norm: [seeds, steps, 2]."""

    def state(self, member: int) -> Any:
        """All that one seed needs to go on. For Adam, weights and moments: [3, parameters]."""

    def model(self, member: int) -> Any:
        """One seed's model, valid until the next step."""


def fast_engine(
    architecture: Architecture,
    settings: StepSettings,
    examples: Examples,
    states: list[np.ndarray],
    device: str,
    *,
    batch_size: int,
    steps: int,
    native: bool = True,
) -> Engine:
    """The C++ kernels on a CPU, and otherwise the stacked engine. `steps` is the whole run's."""
    if device == "cpu" and native and settings.precision != "bf16":
        try:
            return NativeEngine(architecture, settings, examples, states)
        except NoKernelsError as reason:
            print(
                f"Warning: {reason}, so training uses plain PyTorch and is several times slower. "
                "Install g++ or clang++, or name one in CXX.",
                file=sys.stderr,
            )
    from horseshoe.engines.stacked.engine import StackedEngine  # only this one needs torch

    return StackedEngine(architecture, settings, examples, states, device, batch_size, steps)
