"""How a stack's weights and Adam's moments lie in the device's memory."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from horseshoe.engines.graph import fused_layout
from horseshoe.engines.predictor import FastPredictor
from horseshoe.models.settings import Architecture

ALIGNMENT = 32  # in values. The fastest matrix products need aligned addresses.


class Weights:
    """A value for each weight of each seed, which starts at 0.

    They are all in `flat`, [seeds, size], so that one kernel can update them. `named` has views of
    it, [seeds, ...], by the names of `fused_layout`. The biases and gains come first, in `vectors`.
    """

    def __init__(self, architecture: Architecture, seeds: int, like: Tensor) -> None:
        """`like` is any tensor with the device and dtype that the values should have."""
        self._architecture, self._layout = architecture, fused_layout(architecture)
        self._spans: dict[str, slice] = {}
        shapes = {name: shape for name, (_, shape) in self._layout.items()}
        size = vectors_size = 0
        for name in sorted(shapes, key=lambda name: len(shapes[name])):
            self._spans[name] = slice(size, size + math.prod(shapes[name]))
            size = math.ceil(self._spans[name].stop / ALIGNMENT) * ALIGNMENT
            vectors_size = size if len(shapes[name]) == 1 else vectors_size
        self.flat = like.new_zeros(seeds, size)
        self.vectors = self.flat[:, :vectors_size]
        self.named = {name: self._view(name, shape) for name, shape in shapes.items()}

    def split_vectors(self, vectors: Tensor) -> dict[str, Tensor]:
        """Returns views, by name, of a tensor whose last axis is laid out as in `vectors`."""
        names = (name for name, (_, shape) in self._layout.items() if len(shape) == 1)
        return {name: vectors[..., self._spans[name]] for name in names}

    def load(self, member: int, values: np.ndarray) -> None:
        """Sets one seed's values from a flat vector in the order of `models/weights.py`."""
        sent = torch.tensor(values, device=self.flat.device)
        self.flat[member].zero_()  # a diverged trial may have left NaN between the weights
        for name, (span, shape) in self._layout.items():
            self.named[name][member].copy_(sent[span].view(shape))

    def of(self, member: int) -> Tensor:
        """Returns one seed's values in that order, on the device."""
        return torch.cat([tensor[member].flatten() for tensor in self.named.values()])

    def predictor(self, member: int) -> FastPredictor:
        """Returns a model with a copy of one seed's weights."""
        if self.flat.device.type == "cpu":
            return FastPredictor(self._architecture, self.of(member).numpy())
        return FastPredictor(self._architecture, self.of(member), str(self.flat.device))

    def _view(self, name: str, shape: tuple[int, ...]) -> Tensor:
        """Autograd gives a linear layer's gradient transposed, so its values lie that way too."""
        values = self.flat[:, self._spans[name]]
        if len(shape) == 2 and name != "embedding" and not name.endswith(".positions"):
            return values.unflatten(1, shape[::-1]).mT
        return values.unflatten(1, shape)


class AdamState(NamedTuple):
    """The weights and Adam's two moments."""

    weights: Weights
    means: Weights
    squares: Weights
