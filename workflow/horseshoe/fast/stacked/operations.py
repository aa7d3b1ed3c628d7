"""The Transformer's operations in PyTorch, for padded batches with seeds on a leading axis.

Shapes: S seeds, B rows, T positions, D width, H heads. Look-ups are written as products with
one-hot vectors, because the gradient of an index adds up in no fixed order on a GPU.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from horseshoe.fast.graph import Dropout, Stream, last_site
from horseshoe.models.examples import UNLABELLED
from horseshoe.models.settings import Architecture
from horseshoe.models.weights import layout

GOLDEN = 0x9E3779B9 - 2**32  # as int32, whose products wrap as the kernels' uint32 do
GOLDEN_INVERSE = pow(GOLDEN, -1, 2**32)


class Tokens(NamedTuple):
    values: Tensor  # [S, B, T]
    lengths: Tensor  # [S, B]
    first: int = 0  # the position of column 0


class Activations(NamedTuple):
    values: Tensor  # [S, B, T, D]
    positions: Tensor  # [S or 1, B or 1, T], int32
    lengths: Tensor  # [S, B]: of the whole sequences

    def holding(self, values: Tensor) -> "Activations":
        return Activations(values, self.positions, self.lengths)


class Context(NamedTuple):
    """What the operations need besides weights and tokens."""

    architecture: Architecture
    table: Tensor  # see `position_table`
    keys: Tensor | None = None  # [S, sites], int32: this step's `site_keys`
    bfloat16: bool = False


class TorchOperations:
    def __init__(self, context: Context, weights: dict[str, Tensor], inputs: list[Tokens]) -> None:
        self.context = context
        self.settings = context.architecture.settings
        self.weights = weights  # each [S, ...]
        self.inputs = inputs  # by stream

    def embed(self, stream: Stream, learned_positions: str, dropout: Dropout) -> Activations:
        tokens, lengths, first = self.inputs[stream.value]
        embedding, stop = self.weights["embedding"], first + tokens.shape[2]
        one_hot = _one_hot(tokens, embedding.shape[1]).to(embedding.dtype)
        x = (one_hot.flatten(1, 2) @ embedding).unflatten(1, tokens.shape[1:])
        x = x * math.sqrt(self.settings.width)
        if self.settings.positions == "sinusoidal":
            x = x + self.context.table[first:stop]
        elif self.settings.positions == "learned":
            x = x + self.weights[learned_positions][:, None, first:stop]
        positions = torch.arange(first, stop, dtype=torch.int32, device=x.device)[None, None]
        return Activations(self._drop(x, positions, dropout), positions, lengths)

    def linear(
        self, x: Activations, weight: str, bias: str | None = None, relu: Dropout | None = None
    ) -> Activations:
        rows, matrix = x.values.flatten(1, 2), self.weights[weight].mT
        y = (
            (rows.bfloat16() @ matrix.bfloat16()).float()
            if self.context.bfloat16
            else rows @ matrix
        )
        if bias is not None:
            y = y + self.weights[bias][:, None]
        y = y.unflatten(1, x.values.shape[1:3])
        return x.holding(y if relu is None else self._drop(y.relu(), x.positions, relu))

    def rotate(self, x: Activations) -> Activations:
        waves = self.context.table[x.positions].unflatten(-1, (1, -1, 2))  # [S, B, T, 1, pairs, 2]
        sin, cos = waves.unbind(-1)
        even, odd = x.values.unflatten(-1, (self.settings.heads, -1, 2)).unbind(-1)
        turned = torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1)
        return x.holding(turned.flatten(3))

    def attend(
        self,
        query: Activations,
        key: Activations,
        value: Activations,
        causal: bool,
        alibi: bool,
        dropout: Dropout,
    ) -> Activations:
        heads = self.settings.heads
        q, k, v = (x.values.unflatten(-1, (heads, -1)).transpose(2, 3) for x in (query, key, value))
        scores = q @ k.mT / math.sqrt(self.settings.head_width)  # [S, B, H, queries, keys]
        ahead = key.positions[:, :, None, None, :] - query.positions[:, :, None, :, None]
        if alibi:
            scores = scores - self.context.table[:, None, None] * ahead.abs()
        hidden = (key.positions >= key.lengths[..., None])[:, :, None, None, :]
        if causal:
            hidden = hidden | (ahead > 0)
        weights = scores.masked_fill(hidden, -math.inf).softmax(-1)
        if dropout.rate:
            # As one row of channels for each query: key by key, and head by head within a key.
            channels = weights.permute(0, 1, 3, 4, 2).flatten(3)
            dropped = self._drop(channels, query.positions, dropout)
            weights = dropped.unflatten(3, (-1, heads)).permute(0, 1, 4, 2, 3)
        return query.holding((weights @ v).transpose(2, 3).flatten(3))

    def add_norm(
        self, x: Activations, branch: Activations, norm: str, dropout: Dropout
    ) -> Activations:
        total = x.values + self._drop(branch.values, x.positions, dropout)
        gain, bias = (self.weights[f"{norm}.{part}"][:, None, None] for part in ("gain", "bias"))
        return x.holding(functional.layer_norm(total, total.shape[-1:]) * gain + bias)

    def last(self, x: Activations) -> Activations:
        positions = x.lengths[..., None] - 1
        chosen = (x.positions == positions)[..., None]
        return Activations((x.values * chosen).sum(2, keepdim=True), positions, x.lengths)

    def _drop(self, x: Tensor, positions: Tensor, dropout: Dropout) -> Tensor:
        """The mask is a hash of key, site, row, position and channel, so padding can't move it."""
        if not dropout.rate or self.context.keys is None:
            return x
        rows = torch.arange(x.shape[1], dtype=torch.int32, device=x.device)[:, None]
        channels = torch.arange(x.shape[3], dtype=torch.int32, device=x.device)
        site = self.context.keys[:, dropout.site, None, None]
        token = _mix(site + rows * 4096 + positions)  # [S, B, T]
        # This is token + channels * GOLDEN. Written that way, the compiler would fold GOLDEN into
        # its index arithmetic, and Triton refuses the resulting constants as too large for int32.
        counters = ((token * GOLDEN_INVERSE)[..., None] + channels) * GOLDEN
        kept = _shift(_mix(counters), 8) >= dropout.threshold
        return x * kept / (1 - dropout.rate)


def site_keys(architecture: Architecture, keys: Tensor) -> Tensor:
    """A key for each dropout site: [...] to [..., sites].

    Call it outside a compiled step, where each nested hash multiplies the time to compile.
    """
    sites = torch.arange(last_site(architecture) + 1, dtype=torch.int32, device=keys.device)
    return _mix(_mix(keys)[..., None] + sites)


def mean_loss(logits: Tensor, labels: Tensor, smoothing: float) -> Tensor:
    """Each seed's cross-entropy, averaged over its labelled positions: [S]."""
    size, counted = logits.shape[-1], labels != UNLABELLED
    wanted = _one_hot(labels, size).to(logits.dtype) * (1 - smoothing) + smoothing / size
    losses = -(logits.log_softmax(-1) * wanted).sum(-1)  # [S, B, T]
    return (losses * counted).sum((1, 2)) / counted.sum((1, 2))


def by_name(architecture: Architecture, flat: Tensor) -> dict[str, Tensor]:
    """Views of [..., parameters] as named weights."""
    slots = layout(architecture).items()
    return {name: flat[..., s.start : s.stop].unflatten(-1, s.shape) for name, s in slots}


def _one_hot(numbers: Tensor, size: int) -> Tensor:
    return numbers[..., None] == torch.arange(size, device=numbers.device)


def _shift(x: Tensor, bits: int) -> Tensor:
    """A logical right shift; int32's own copies the sign."""
    return (x >> bits) & (2 ** (32 - bits) - 1)


def _mix(x: Tensor) -> Tensor:
    """Wellons's lowbias32 hash, as `mix` in native/dropout.h."""
    x = (x ^ _shift(x, 16)) * 0x7FEB352D
    x = (x ^ _shift(x, 15)) * (0x846CA68B - 2**32)
    return x ^ _shift(x, 16)
