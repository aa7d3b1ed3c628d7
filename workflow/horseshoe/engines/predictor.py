"""Inference with the weights of a fast engine. On a CPU it does not import torch.

`FastPredictor` computes logits with the C++ kernels where it can. On a GPU or without a compiler it
uses `ArrayOperations`, which makes only calls that NumPy and torch share. `CachedDecoder` adds a
key-value cache to those operations, for an encoder-decoder's beam search.

Shapes: B rows, T positions, D width, H heads.
"""

import math
from functools import cache, cached_property
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from horseshoe.engines.graph import (
    NORM_EPSILON,
    Dropout,
    Stream,
    Transformer,
    check_examples,
    fused_layout,
    linear_weights,
    table_for,
)
from horseshoe.engines.native.build import NoKernelsError
from horseshoe.engines.native.tape import Tape
from horseshoe.models.examples import Examples, Padded
from horseshoe.models.predictor import Predictor
from horseshoe.models.settings import Architecture

Array = Any  # a NumPy array on a CPU, or a torch tensor on a GPU


class FastPredictor(Predictor):
    """Runs a built-in model from its flat vector of weights. A recurrent one needs the kernels."""

    def __init__(
        self, architecture: Architecture, weights: Array, device: str = "cpu", threads: int = 1
    ) -> None:
        """On a GPU, `weights` may be a tensor that is already there."""
        super().__init__(architecture)
        self.weights, self._device, self._threads = weights, device, threads

    @property
    def device(self) -> str:
        return self._device

    def logits(self, examples: Examples) -> np.ndarray:
        last_only = examples.last_only
        if self.device == "cpu" and (
            tape := _tape(self.architecture, self.weights.dtype.name, last_only)
        ):
            return tape.predict(self.weights, examples, self._threads)
        positions = check_examples(self.architecture, examples)
        inputs = [examples.tokens, examples.source]
        ops = ArrayOperations(self._on_device, inputs, positions, examples.prefixes)
        with np.errstate(all="ignore"):  # a diverged model gives NaN, which the caller reports
            return to_host(Transformer(ops, self.architecture, False).logits(last_only).values)

    def cached_decoder(self, sources: Padded, positions: int) -> "CachedDecoder":
        with np.errstate(all="ignore"):
            return CachedDecoder(self._on_device, sources, positions)

    @cached_property
    def _on_device(self) -> "Weights":
        return Weights(self.architecture, self.weights, self.device)


@cache
def _tape(architecture: Architecture, dtype: str, last_only: bool) -> Tape | None:
    """Returns the recorded forward pass, or None if the kernels cannot be compiled here."""
    try:
        return Tape(architecture, dtype, False, last_only)
    except NoKernelsError:
        return None


class Weights:
    """A model's weights on a device, under the names of `fused_layout`."""

    def __init__(self, architecture: Architecture, flat: Array, device: str) -> None:
        self.architecture = architecture
        self.device = device
        self.dtype = f"float{8 * flat.itemsize}"
        self.library: Any = np if device == "cpu" else import_module("torch")
        sent, places = self.library.asarray(flat, device=device), fused_layout(architecture).items()
        self.named = {name: sent[span].reshape(shape) for name, (span, shape) in places}

    def to_device(self, array: np.ndarray) -> Array:
        """Returns the array on the device: floats in the weights' precision, integers as int64."""
        wanted = self.dtype if array.dtype.kind == "f" else np.int64
        return self.library.asarray(np.ascontiguousarray(array, wanted), device=self.device)


def to_host(array: Array) -> np.ndarray:
    """Returns the array or tensor as a NumPy array."""
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


class Activations(NamedTuple):
    """A padded batch of vectors, with the positions that they stand at."""

    values: Array  # [B, T, D]
    positions: np.ndarray  # [B or 1, T]
    # [B]: the length of each whole sequence, even if `values` holds only a part
    lengths: np.ndarray

    def with_values(self, values: Array) -> "Activations":
        return Activations(values, self.positions, self.lengths)


class ArrayOperations:
    """The `Operations` of `graph.py` on padded rows, without dropout or gradients."""

    def __init__(
        self,
        weights: Weights,
        inputs: list[Padded | None],  # indexed by `Stream`
        positions: int,
        prefixes: np.ndarray | None = None,
    ) -> None:
        self.library, self.to_device, self.weights = (
            weights.library,
            weights.to_device,
            weights.named,
        )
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
        x = self.weights["embedding"][self.to_device(tokens)] * self.settings.embedding_scale
        if self.settings.position_encoding == "sinusoidal":
            x = x + self.to_device(self.table[positions])
        elif self.settings.position_encoding == "learned":
            x = x + self.weights[learned_positions][self.to_device(positions)]
        return Activations(x, positions[None], padded.lengths)

    def linear(self, x: Activations, name: str, activated: Dropout | None = None) -> Activations:
        y = self._affine(x.values, name, slice(None))
        if activated is None:
            return x.with_values(y)
        if self.settings.activation == "relu":
            return x.with_values(y.clip(min=0))
        inner = math.sqrt(2 / math.pi) * (y + 0.044715 * y * y * y)
        return x.with_values(y * (1 + self.library.tanh(inner)) / 2)

    def project(self, x: Activations, attention: str, parts: range) -> list[Activations]:
        width = self.settings.width
        y = self._affine(x.values, attention, slice(parts.start * width, parts.stop * width))
        return [x.with_values(y[..., n * width : (n + 1) * width]) for n in range(len(parts))]

    def _affine(self, x: Array, name: str, outputs: slice) -> Array:
        matrix, bias = linear_weights(self.weights, name)
        y = _product(x, self.weights[matrix][outputs])
        return y if bias is None else y + self.weights[bias][outputs]

    def rotate(self, x: Activations) -> Activations:
        waves = self.to_device(self.table[x.positions])[:, :, None]  # [B or 1, T, 1, head width]
        heads = x.values.reshape(*x.values.shape[:2], self.settings.heads, -1)
        sin, cos, even, odd = waves[..., ::2], waves[..., 1::2], heads[..., ::2], heads[..., 1::2]
        rotated = self.library.stack([even * cos - odd * sin, even * sin + odd * cos], -1)
        return x.with_values(rotated.reshape(x.values.shape))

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
        query_positions, key_positions = (
            query.positions[:, None, :, None],
            key.positions[:, None, None, :],
        )
        masked = key_positions >= key.lengths[:, None, None, None]
        if causal:
            prefixes = 0 if self.prefixes is None else self.prefixes[:, None, None, None]
            masked = masked | ((key_positions > query_positions) & (key_positions >= prefixes))
        scores = q @ k.swapaxes(2, 3)  # [B, H, queries, keys]
        scores /= math.sqrt(self.settings.head_width)
        scores += self.to_device(np.where(masked, -np.inf, 0))
        if alibi:
            scores -= self.to_device(
                self.table[:, None, None] * abs(key_positions - query_positions)
            )
        exponentials = self.library.exp(scores - self.library.amax(scores, -1)[..., None])
        mixed = (exponentials / exponentials.sum(-1)[..., None]) @ v
        return query.with_values(mixed.swapaxes(1, 2).reshape(query.values.shape))

    def add(self, x: Activations, branch: Activations, dropout: Dropout) -> Activations:
        return x.with_values(x.values + branch.values)

    def norm(self, x: Activations, name: str) -> Activations:
        centred = x.values - x.values.mean(-1)[..., None]
        deviation = self.library.sqrt((centred * centred).mean(-1)[..., None] + NORM_EPSILON)
        gain, bias = self.weights[f"{name}.gain"], self.weights[f"{name}.bias"]
        return x.with_values(centred / deviation * gain + bias)

    def last(self, x: Activations) -> Activations:
        rows, positions = np.arange(len(x.lengths))[:, None], x.lengths[:, None] - 1
        return Activations(
            x.values[self.to_device(rows), self.to_device(positions)], positions, x.lengths
        )


class CachedDecoder(ArrayOperations):
    """A `Decoder` for an encoder-decoder, which caches keys and values.

    The encoder runs once, and each step of the search computes only one new position. The rows of
    a batch are hypotheses, and the hypotheses of one source are adjacent.
    """

    def __init__(self, weights: Weights, sources: Padded, positions: int) -> None:
        super().__init__(weights, [None, sources], positions)
        self.architecture = weights.architecture
        encoder = ArrayOperations(weights, self.inputs, positions)
        self.memory = Transformer(encoder, self.architecture, False).encode()
        # The keys and values of each cross-attention, by its name. They have a row for each source.
        self.cross_cache: dict[str, list[Activations]] = {}
        # Those of each self-attention, by its dropout site. They have a row for each hypothesis.
        self.self_cache: dict[int, list[Array]] = {}

    def next_logits(self, tokens: np.ndarray) -> np.ndarray:
        count, length = tokens.shape
        self.inputs[Stream.MAIN] = Padded(tokens[:, -1:], np.full(count, length))
        self.first = length - 1
        with np.errstate(all="ignore"):  # a diverged model gives NaN, which the caller reports
            logits = Transformer(self, self.architecture, False).decode(self.memory, False)
        return to_host(logits.values)[:, 0]

    def reorder(self, parents: np.ndarray, unfinished: np.ndarray) -> None:
        chosen = self.to_device(parents)
        self.self_cache = {
            site: [x[chosen] for x in pair] for site, pair in self.self_cache.items()
        }
        for pair in self.cross_cache.values():
            if len(unfinished) < len(pair[0].lengths):
                kept = self.to_device(unfinished)
                pair[:] = [
                    Activations(x.values[kept], x.positions, x.lengths[unfinished]) for x in pair
                ]

    def project(self, x: Activations, attention: str, parts: range) -> list[Activations]:
        if x is not self.memory:
            return super().project(x, attention, parts)
        if attention not in self.cross_cache:
            self.cross_cache[attention] = super().project(x, attention, parts)
        return self.cross_cache[attention]

    def attend(
        self,
        query: Activations,
        key: Activations,
        value: Activations,
        causal: bool,
        alibi: bool,
        dropout: Dropout,
    ) -> Activations:
        if not causal:
            # Cross-attention. A source's hypotheses become the queries of one row, so that they
            # share one copy of its keys and values.
            beams = query.values.reshape(len(key.lengths), -1, query.values.shape[-1])
            mixed = super().attend(query.with_values(beams), key, value, False, False, dropout)
            return query.with_values(mixed.values.reshape(query.values.shape))
        pair = [key.values, value.values]
        if dropout.site in self.self_cache:
            old_and_new = zip(self.self_cache[dropout.site], pair, strict=True)
            pair = [self.library.concatenate(parts, 1) for parts in old_and_new]
        self.self_cache[dropout.site] = pair
        positions = np.arange(pair[0].shape[1])[None]
        key, value = (Activations(values, positions, query.lengths) for values in pair)
        return super().attend(query, key, value, True, alibi, dropout)


def _product(x: Array, matrix: Array) -> Array:
    """Returns `x @ matrix.T` from one 2-D product. NumPy would compute one for each row of `x`."""
    return (x.reshape(-1, x.shape[-1]) @ matrix.T).reshape(*x.shape[:-1], -1)
