"""The Transformer's operations in PyTorch, on packed tokens with seeds on a leading axis.

Shapes: S seeds, N tokens, B rows, T positions, D width, H heads. Only attention sees padded rows.
Weights are looked up by products with one-hot vectors, because the gradient of an index adds up
in no fixed order on a GPU.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from horseshoe.engines.graph import NORM_EPSILON, Dropout, Stream, last_site, threshold
from horseshoe.engines.stacked.packing import Batch, Packing
from horseshoe.models.examples import UNLABELLED
from horseshoe.models.settings import Architecture, ModelSettings

GOLDEN = 0x9E3779B9 - 2**32  # as int32, whose products wrap as the kernels' uint32 do
GOLDEN_INVERSE = pow(GOLDEN, -1, 2**32)
ROW_STRIDE = 4096  # keeps the dropout masks of a batch's rows apart


class Packed(NamedTuple):
    values: Tensor  # [S, N, D]
    packing: Packing

    def holding(self, values: Tensor) -> "Packed":
        return Packed(values, self.packing)


class PackedOperations:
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
        x = _look_up(self.weights["embedding"], tokens) * math.sqrt(self.settings.width)
        if self.settings.positions == "sinusoidal":
            x = x + self.table[packing.positions]
        elif self.settings.positions == "learned":
            x = x + _look_up(self.weights[learned_positions], packing.positions)
        return self._drop(Packed(x, packing), dropout)

    def linear(
        self, x: Packed, weight: str, bias: str | None = None, relu: Dropout | None = None
    ) -> Packed:
        y = self._product(x.values, self.weights[weight])
        if bias is not None:
            y = y + self.weights[bias][:, None]
        return x.holding(y) if relu is None else self._drop(x.holding(y.relu()), relu)

    def project(self, x: Packed, attention: str, parts: range) -> list[Packed]:
        width = self.settings.width
        matrix = self.weights[attention][:, parts.start * width : parts.stop * width]
        return [x.holding(part) for part in self._product(x.values, matrix).split(width, -1)]

    def rotate(self, x: Packed) -> Packed:
        waves = self.table[x.packing.positions].unflatten(-1, (1, -1, 2))  # [S, N, 1, pairs, 2]
        sin, cos = waves.unbind(-1)
        even, odd = x.values.unflatten(-1, (self.settings.heads, -1, 2)).unbind(-1)
        turned = torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1)
        return x.holding(turned.flatten(2))

    def attend(
        self, query: Packed, key: Packed, value: Packed, causal: bool, alibi: bool, dropout: Dropout
    ) -> Packed:
        heads = self.settings.heads
        q, k, v = (self._padded_heads(x) for x in (query, key, value))
        scores = q @ k.mT / math.sqrt(self.settings.head_width)  # [S, B, H, queries, keys]
        asking = (query.packing.first[..., None] + _count(q.shape[3], q))[:, :, None, :, None]
        asked = _count(k.shape[3], k)
        if alibi:
            scores = scores - self.table[:, None, None] * (asked - asking).abs()
        hidden = asked >= key.packing.lengths[..., None, None, None]
        if causal:
            prefixes = self.batch.prefixes[..., None, None, None]
            hidden = hidden | ((asked > asking) & (asked >= prefixes))
        weights = scores.masked_fill(hidden, -math.inf).softmax(-1)
        if dropout.rate:
            # A query's channels go key by key, and head by head within a key.
            channels = asked * heads + _count(heads, q)[:, None, None]
            rows = _count(q.shape[1], q)[:, None, None, None]
            site = self.keys[:, dropout.site, None, None, None, None]
            weights = dropped(weights, site, rows, asking, channels, dropout.rate)
        mixed = (weights @ v).transpose(2, 3).flatten(3).flatten(1, 2)  # [S, B x T, D]
        return query.holding(_take(mixed, query.packing.in_padded))

    def add(self, x: Packed, branch: Packed, dropout: Dropout) -> Packed:
        return x.holding(x.values + self._drop(branch, dropout).values)

    def norm(self, x: Packed, name: str) -> Packed:
        gain, bias = (self.weights[f"{name}.{part}"][:, None] for part in ("gain", "bias"))
        normal = functional.layer_norm(x.values, [self.settings.width], eps=NORM_EPSILON)
        return x.holding(normal * gain + bias)

    def last(self, x: Packed) -> Packed:
        return Packed(_take(x.values, x.packing.lengths.cumsum(1) - 1), self.batch.last)

    def _product(self, x: Tensor, matrix: Tensor) -> Tensor:
        if self.bfloat16:
            return torch.bmm(x.bfloat16(), matrix.mT.bfloat16()).float()
        return torch.bmm(x, matrix.mT)

    def _padded_heads(self, x: Packed) -> Tensor:
        """[S, B, H, T, head width]"""
        places = x.packing.in_packed
        rows = _take(x.values, places.flatten(1))
        return rows.view(*places.shape, self.settings.heads, -1).transpose(2, 3)

    def _drop(self, x: Packed, dropout: Dropout) -> Packed:
        if not dropout.rate:
            return x
        site = self.keys[:, dropout.site, None, None]
        rows, positions = x.packing.rows[..., None], x.packing.positions[..., None]
        channels = _count(x.values.shape[2], x.values)
        return x.holding(dropped(x.values, site, rows, positions, channels, dropout.rate))


def dropped(
    x: Tensor, site: Tensor, rows: Tensor, positions: Tensor, channels: Tensor, rate: float
) -> Tensor:
    """The mask is a hash of the site's key, row, position and channel, so no layout moves it."""
    token = _mix(site + rows * ROW_STRIDE + positions)
    # This is token + channels * GOLDEN. Written that way, the compiler would fold GOLDEN into
    # its index arithmetic, and Triton refuses the resulting constants as too large for int32.
    counters = (token * GOLDEN_INVERSE + channels) * GOLDEN
    return x * (_shift(_mix(counters), 8) >= threshold(rate)) / (1 - rate)


def site_keys(architecture: Architecture, keys: Tensor) -> Tensor:
    """A key for each dropout site: [...] to [..., sites].

    Call it outside a compiled step, where each nested hash multiplies the time to compile.
    """
    return _mix(_mix(keys)[..., None] + _count(last_site(architecture) + 1, keys))


def mean_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Each seed's cross-entropy, averaged over its labels, or 0 if it has none: [S]."""
    size, counted = logits.shape[-1], labels != UNLABELLED
    wanted = _one_hot(labels, size).to(logits.dtype) * (1 - smoothing) + smoothing / size
    losses = -(logits.log_softmax(-1) * wanted).sum(-1)  # [S, N]
    return (losses * counted).sum(1) / counted.sum(1).clamp(min=1)


def _count(size: int, like: Tensor) -> Tensor:
    return torch.arange(size, dtype=torch.int32, device=like.device)


def _take(x: Tensor, places: Tensor) -> Tensor:
    """From [S, any, D], the vectors at [S, count]."""
    return x.gather(1, places[..., None].expand(-1, -1, x.shape[2]))


def _look_up(vectors: Tensor, numbers: Tensor) -> Tensor:
    return torch.bmm(_one_hot(numbers, vectors.shape[1]).to(vectors.dtype), vectors)


def _one_hot(numbers: Tensor, size: int) -> Tensor:
    return numbers[..., None] == _count(size, numbers)


def _shift(x: Tensor, bits: int) -> Tensor:
    """A logical right shift; int32's own copies the sign."""
    return (x >> bits) & (2 ** (32 - bits) - 1)


def _mix(x: Tensor) -> Tensor:
    """Wellons's lowbias32 hash, as `mix` in native/dropout.h."""
    x = (x ^ _shift(x, 16)) * 0x7FEB352D
    x = (x ^ _shift(x, 15)) * (0x846CA68B - 2**32)
    return x ^ _shift(x, 16)
