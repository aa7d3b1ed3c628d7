"""The `Operations` of `graph.py` in PyTorch, on packed tokens with seeds on a leading axis.

Shapes: S seeds, N packed tokens, B rows, T positions, D width, H heads. Only attention works on
padded rows. Embeddings are looked up by multiplying with one-hot vectors, because the backward pass
of indexing sums in no fixed order on a GPU, and so is not reproducible.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from horseshoe.engines.graph import (
    NORM_EPSILON,
    QUERY_KEY_VALUE,
    Dropout,
    Stream,
    last_site,
    linear_weights,
    threshold,
)
from horseshoe.engines.stacked.packing import Batch, Packing
from horseshoe.models.examples import UNLABELLED
from horseshoe.models.settings import Architecture, ModelSettings

GOLDEN = 0x9E3779B9 - 2**32  # as an int32, whose products wrap around like the kernels' uint32
ROW_STRIDE = 4096  # keeps the dropout masks of a batch's rows apart


class Packed(NamedTuple):
    """The activations of packed tokens, with the layout of those tokens."""

    values: Tensor  # [S, N, D]
    packing: Packing

    def with_values(self, values: Tensor) -> "Packed":
        return Packed(values, self.packing)


class PackedOperations:
    """The operations of one forward pass over `batch`, with dropout."""

    def __init__(
        self,
        settings: ModelSettings,
        table: Tensor,  # see `position_table`
        weights: dict[str, Tensor],  # each [S, ...], as in `fused_layout`
        batch: Batch,
        keys: Tensor,  # [S, sites], int32: this step's `site_keys`
        bfloat16: bool,
    ) -> None:
        self.settings = settings
        self.table = table
        self.weights = weights
        self.batch = batch
        self.keys = keys
        self.bfloat16 = bfloat16

    def embed(self, stream: Stream, learned_positions: str, dropout: Dropout) -> Packed:
        tokens, packing = self.batch.tokens[stream.value], self.batch.packings[stream.value]
        x = _look_up(self.weights["embedding"], tokens) * self.settings.embedding_scale
        if self.settings.position_encoding == "sinusoidal":
            x = x + self.table[packing.positions]
        elif self.settings.position_encoding == "learned":
            x = x + _look_up(self.weights[learned_positions], packing.positions)
        return self._drop(Packed(x, packing), dropout)

    def linear(self, x: Packed, name: str, activated: Dropout | None = None) -> Packed:
        y = self._affine(x.values, name)
        if activated is None:
            return x.with_values(y)
        is_relu = self.settings.activation == "relu"
        y = y.relu() if is_relu else functional.gelu(y, approximate="tanh")
        return self._drop(x.with_values(y), activated)

    def project(self, x: Packed, attention: str, parts: range) -> list[Packed]:
        width = self.settings.width
        outputs = slice(parts.start * width, parts.stop * width)
        y = self._affine(x.values, attention, None if parts == QUERY_KEY_VALUE else outputs)
        return [x.with_values(part) for part in y.split(width, -1)]

    def rotate(self, x: Packed) -> Packed:
        waves = self.table[x.packing.positions]
        return x.with_values(rotated(x.values, waves, self.settings.heads))

    def attend(
        self, query: Packed, key: Packed, value: Packed, causal: bool, alibi: bool, dropout: Dropout
    ) -> Packed:
        heads = self.settings.heads
        q, k, v = (self._padded_heads(x) for x in (query, key, value))
        scores = q @ k.mT / math.sqrt(self.settings.head_width)  # [S, B, H, queries, keys]
        query_positions = (query.packing.first[..., None] + _arange(q.shape[3], q))[
            :, :, None, :, None
        ]
        key_positions = _arange(k.shape[3], k)
        if alibi:
            scores = scores - self.table[:, None, None] * (key_positions - query_positions).abs()
        masked = key_positions >= key.packing.lengths[..., None, None, None]
        if causal:
            prefixes = self.batch.prefixes[..., None, None, None]
            masked = masked | ((key_positions > query_positions) & (key_positions >= prefixes))
        weights = scores.masked_fill(masked, -math.inf).softmax(-1)
        if dropout.rate:
            # Number the channels as key * heads + head, as `models/transformer.py` does.
            channels = key_positions * heads + _arange(heads, q)[:, None, None]
            rows = _arange(q.shape[1], q)[:, None, None, None]
            site = self.keys[:, dropout.site, None, None, None, None]
            weights = dropped(weights, site, rows, query_positions, channels, dropout.rate)
        mixed = (weights @ v).transpose(2, 3).flatten(3).flatten(1, 2)  # [S, B x T, D]
        return query.with_values(_take(mixed, query.packing.in_padded))

    def add(self, x: Packed, branch: Packed, dropout: Dropout) -> Packed:
        return x.with_values(x.values + self._drop(branch, dropout).values)

    def norm(self, x: Packed, name: str) -> Packed:
        gain, bias = (self.weights[f"{name}.{part}"][:, None] for part in ("gain", "bias"))
        normal = functional.layer_norm(x.values, [self.settings.width], eps=NORM_EPSILON)
        return x.with_values(normal * gain + bias)

    def last(self, x: Packed) -> Packed:
        return Packed(_take(x.values, x.packing.lengths.cumsum(1) - 1), self.batch.last)

    def _affine(self, x: Tensor, name: str, outputs: slice | None = None) -> Tensor:
        """Applies a linear layer, or only the part that gives some of its outputs."""

        def part(weight: str) -> Tensor:
            return self.weights[weight] if outputs is None else self.weights[weight][:, outputs]

        matrix, bias = linear_weights(self.weights, name)
        y = self._product(x, part(matrix))
        return y if bias is None else y + part(bias)[:, None]

    def _product(self, x: Tensor, matrix: Tensor) -> Tensor:
        if self.bfloat16:
            return torch.bmm(x.bfloat16(), matrix.mT.bfloat16()).float()
        return torch.bmm(x, matrix.mT)

    def _padded_heads(self, x: Packed) -> Tensor:
        """Unpacks tokens into padded rows, and splits the heads: [S, B, H, T, head width]."""
        indices = x.packing.in_packed
        rows = _take(x.values, indices.flatten(1))
        return rows.view(*indices.shape, self.settings.heads, -1).transpose(2, 3)

    def _drop(self, x: Packed, dropout: Dropout) -> Packed:
        if not dropout.rate:
            return x
        site = self.keys[:, dropout.site, None, None]
        rows, positions = x.packing.rows[..., None], x.packing.positions[..., None]
        channels = _arange(x.values.shape[2], x.values)
        return x.with_values(dropped(x.values, site, rows, positions, channels, dropout.rate))


def rotated(x: Tensor, waves: Tensor, heads: int, backwards: bool = False) -> Tensor:
    """Applies rotary positions, or undoes them. `waves` has each token's row of the table."""
    sin, cos = waves.unflatten(-1, (1, -1, 2)).unbind(-1)  # [S, N, 1, pairs]
    sin = -sin if backwards else sin
    even, odd = x.unflatten(-1, (heads, -1, 2)).unbind(-1)
    return torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1).flatten(2)


def dropped(
    x: Tensor, site: Tensor, rows: Tensor, positions: Tensor, channels: Tensor, rate: float
) -> Tensor:
    """Applies the dropout of `models/layers.py`.

    The mask is a hash of the site's key, the row, the position and the channel, so it does not
    depend on how the tokens are packed. These four broadcast to the shape of `x`.
    """
    token = _mix(site + rows * ROW_STRIDE + positions)
    counters = token + channels * GOLDEN
    return x * (_shift(_mix(counters), 8) >= threshold(rate)) / (1 - rate)


def site_keys(architecture: Architecture, keys: Tensor) -> Tensor:
    """Derives a key for each dropout site from each step's key: [...] becomes [..., sites]."""
    return _mix(_mix(keys)[..., None] + _arange(last_site(architecture) + 1, keys))


def mean_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Returns each seed's cross-entropy, averaged over its labels, or 0 if it has none: [S]."""
    size, counted = logits.shape[-1], labels != UNLABELLED
    wanted = _one_hot(labels, size).to(logits.dtype) * (1 - smoothing) + smoothing / size
    losses = -(logits.log_softmax(-1) * wanted).sum(-1)  # [S, N]
    return (losses * counted).sum(1) / counted.sum(1).clamp(min=1)


def _arange(size: int, like: Tensor) -> Tensor:
    return torch.arange(size, dtype=torch.int32, device=like.device)


def _take(x: Tensor, indices: Tensor) -> Tensor:
    """Gathers the vectors of `x`, [S, any, D], at the indices [S, count]."""
    return x.gather(1, indices[..., None].expand(-1, -1, x.shape[2]))


def _look_up(vectors: Tensor, ids: Tensor) -> Tensor:
    """Returns each seed's embeddings of these ids."""
    return torch.bmm(_one_hot(ids, vectors.shape[1]).to(vectors.dtype), vectors)


def _one_hot(ids: Tensor, size: int) -> Tensor:
    return ids[..., None] == _arange(size, ids)


def _shift(x: Tensor, bits: int) -> Tensor:
    """Shifts right and fills with zeros. On an int32, `>>` alone would copy the sign bit."""
    return (x >> bits) & (2 ** (32 - bits) - 1)


def _mix(x: Tensor) -> Tensor:
    """Wellons's lowbias32 hash, as `mix` in native/dropout.h."""
    x = (x ^ _shift(x, 16)) * 0x7FEB352D
    x = (x ^ _shift(x, 15)) * (0x846CA68B - 2**32)
    return x ^ _shift(x, 16)
