"""What an engine is told about the steps that it takes."""

from typing import NamedTuple, Protocol

import numpy as np

CLIP_EPSILON = 1e-6  # added to the gradient's norm, as by torch's `clip_grad_norm_`


class Block(NamedTuple):
    """Consecutive steps."""

    batches: np.ndarray  # [seeds, steps, rows], int32
    keys: np.ndarray  # [seeds, steps], int32
    factors: np.ndarray  # [steps, 3]: the rate and Adam's two bias corrections


class StepSettings(Protocol):
    """The training settings that a step depends on."""

    @property
    def beta1(self) -> float: ...
    @property
    def beta2(self) -> float: ...
    @property
    def epsilon(self) -> float: ...
    @property
    def weight_decay(self) -> float: ...
    @property
    def clip(self) -> float | None: ...
    @property
    def label_smoothing(self) -> float: ...
    @property
    def precision(self) -> str: ...
    @property
    def dtype(self) -> str: ...
