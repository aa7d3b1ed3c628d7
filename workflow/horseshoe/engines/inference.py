"""The Transformer's operations on padded rows, without dropout or gradients.

They use only what NumPy and torch spell alike, so that one text serves a CPU without importing
torch, and a GPU. Shapes: B rows, T positions, D width, H heads.
"""

import math
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from horseshoe.engines.graph import NORM_EPSILON, Dropout, Stream, fused_layout, table_for
from horseshoe.models.examples import Padded
from horseshoe.models.settings import Architecture

Array = Any  # NumPy's on a CPU, torch's on a GPU


class Weights:
    """A model's weights on a device, under the names of `fused_layout`."""

    def __init__(self, architecture: Architecture, flat: np.ndarray, device: str) -> None:
        self.architecture = architecture
        self.device = device
        self.dtype = flat.dtype
        self.library: Any = np if device == "cpu" else import_module("torch")
        sent, places = self.send(flat), fused_layout(architecture).items()
        self.named = {name: sent[span].reshape(shape) for name, (span, shape) in places}

    def send(self, array: np.ndarray) -> Array:
        wanted = self.dtype if array.dtype.kind == "f" else np.int64
        return self.library.asarray(np.ascontiguousarray(array, wanted), device=self.device)


def to_host(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


class Activations(NamedTuple):
    values: Array  # [B, T, D]
    positions: np.ndarray  # [B or 1, T]
    lengths: np.ndarray  # [B]: of the whole sequences

    def holding(self, values: Array) -> "Activations":
        return Activations(values, self.positions, self.lengths)


class ArrayOperations:
    def __init__(
        self,
        weights: Weights,
        inputs: list[Padded | None],  # by stream
        positions: int,
        prefixes: np.ndarray | None = None,
    ) -> None:
        self.library, self.send, self.weights = weights.library, weights.send, weights.named
        self.settings = weights.architecture.settings
        self.table = table_for(weights.architecture, positions)
        self.inputs = inputs
        self.prefixes = prefixes
        self.first = 0  # the position of the main stream's first column

    def embed(self, stream: Stream, learned_positions: str, dropout: Dropout) -> Activations:
        padded = self.inputs[stream]
        assert padded is not None
        tokens = padded.values[:, : padded.lengths.max()]
        positions = np.arange(tokens.shape[1]) + (self.first if stream == Stream.MAIN else 0)
        x = self.weights["embedding"][self.send(tokens)] * math.sqrt(self.settings.width)
        if self.settings.positions == "sinusoidal":
            x = x + self.send(self.table[positions])
        elif self.settings.positions == "learned":
            x = x + self.weights[learned_positions][self.send(positions)]
        return Activations(x, positions[None], padded.lengths)

    def linear(
        self, x: Activations, weight: str, bias: str | None = None, relu: Dropout | None = None
    ) -> Activations:
        y = _product(x.values, self.weights[weight])
        if bias is not None:
            y += self.weights[bias]
        return x.holding(y if relu is None else y.clip(min=0))

    def project(self, x: Activations, attention: str, parts: range) -> list[Activations]:
        width = self.settings.width
        y = _product(x.values, self.weights[attention][parts.start * width : parts.stop * width])
        return [x.holding(y[..., n * width : (n + 1) * width]) for n in range(len(parts))]

    def rotate(self, x: Activations) -> Activations:
        waves = self.send(self.table[x.positions])[:, :, None]  # [B or 1, T, 1, head width]
        heads = x.values.reshape(*x.values.shape[:2], self.settings.heads, -1)
        sin, cos, even, odd = waves[..., ::2], waves[..., 1::2], heads[..., ::2], heads[..., 1::2]
        turned = self.library.stack([even * cos - odd * sin, even * sin + odd * cos], -1)
        return x.holding(turned.reshape(x.values.shape))

    def attend(
        self,
        query: Activations,
        key: Activations,
        value: Activations,
        causal: bool,
        alibi: bool,
        dropout: Dropout,
    ) -> Activations:
        q, k, v = (
            x.values.reshape(*x.values.shape[:2], self.settings.heads, -1).swapaxes(1, 2)
            for x in (query, key, value)
        )
        asking, asked = query.positions[:, None, :, None], key.positions[:, None, None, :]
        hidden = asked >= key.lengths[:, None, None, None]
        if causal:
            prefixes = 0 if self.prefixes is None else self.prefixes[:, None, None, None]
            hidden = hidden | ((asked > asking) & (asked >= prefixes))
        scores = q @ k.swapaxes(2, 3)  # [B, H, queries, keys]
        scores /= math.sqrt(self.settings.head_width)
        scores += self.send(np.where(hidden, -np.inf, 0))
        if alibi:
            scores -= self.send(self.table[:, None, None] * abs(asked - asking))
        odds = self.library.exp(scores - self.library.amax(scores, -1)[..., None])
        mixed = (odds / odds.sum(-1)[..., None]) @ v
        return query.holding(mixed.swapaxes(1, 2).reshape(query.values.shape))

    def add(self, x: Activations, branch: Activations, dropout: Dropout) -> Activations:
        return x.holding(x.values + branch.values)

    def norm(self, x: Activations, name: str) -> Activations:
        centred = x.values - x.values.mean(-1)[..., None]
        deviation = self.library.sqrt((centred * centred).mean(-1)[..., None] + NORM_EPSILON)
        gain, bias = self.weights[f"{name}.gain"], self.weights[f"{name}.bias"]
        return x.holding(centred / deviation * gain + bias)

    def last(self, x: Activations) -> Activations:
        rows, positions = np.arange(len(x.lengths))[:, None], x.lengths[:, None] - 1
        return Activations(x.values[self.send(rows), self.send(positions)], positions, x.lengths)


def _product(x: Array, matrix: Array) -> Array:
    """As one product: NumPy would make one for each row."""
    return (x.reshape(-1, x.shape[-1]) @ matrix.T).reshape(*x.shape[:-1], -1)
