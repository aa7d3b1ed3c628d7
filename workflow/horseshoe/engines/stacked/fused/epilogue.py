"""All that follows a matrix product, in one kernel forwards and one backwards.

    total = residual + dropout(activation(x + bias))
    normed = layer_norm(total) * gain + shift

Each part is optional. Tensors of tokens are contiguous, [S, N, D].
"""

import math
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from horseshoe.engines import graph
from horseshoe.engines.stacked.fused.dropout import UNSPECIALISED, dropout_arguments, is_kept
from horseshoe.engines.stacked.fused.packing import Layout

TOKENS = 16  # in a program's tile. Each tile has its own partial sums of the vectors' gradients.
COLUMNS = 128  # in a tile, unless a layer norm needs them all
VALUES_PER_WARP = 512
NORM_EPSILON = tl.constexpr(graph.NORM_EPSILON)
GELU_SCALE, GELU_CUBIC = tl.constexpr(2 * math.sqrt(2 / math.pi)), tl.constexpr(0.044715)


class Vectors(NamedTuple):
    """The weights of an epilogue, [S, D], or their gradients' partial sums, [S, tiles, D]."""

    bias: Tensor | None
    gain: Tensor | None
    shift: Tensor | None


class Epilogue(NamedTuple):
    x: Tensor
    layout: Layout
    vectors: Vectors
    activation: str | None
    dropout: graph.Dropout
    keys: Tensor
    residual: Tensor | None

    def forward(self) -> tuple[Tensor, Tensor | None]:
        """Returns `total`, and `normed` if there is a layer norm."""
        total = torch.empty_like(self.x)
        normed = None if self.vectors.gain is None else torch.empty_like(self.x)
        self._launch(_forward, self.residual, total, normed)
        return total, normed

    def backward(
        self, total: Tensor, d_total: Tensor | None, d_normed: Tensor | None, sums: Vectors
    ) -> tuple[Tensor, Tensor | None]:
        """Returns the gradients of `x` and of any residual, and adds to the vectors' `sums`."""
        d_x = torch.empty_like(self.x)
        d_residual = None if self.residual is None else torch.empty_like(self.x)
        strides = next((each.stride()[:2] for each in sums if each is not None), (0, 0))
        self._launch(_backward, total, d_total, d_normed, d_x, d_residual, *sums, *strides)
        return d_x, d_residual

    def _launch(self, kernel: Any, *more: Any) -> None:
        seeds, count, width = self.x.shape
        columns = triton.next_power_of_2(width)
        if self.vectors.gain is None:
            columns = min(columns, COLUMNS)
        kernel[(triton.cdiv(count, TOKENS), triton.cdiv(width, columns), seeds)](
            *(self.x, self.layout.rows, self.layout.positions, *self.vectors, *more),
            seed_stride=next((each.stride(0) for each in self.vectors if each is not None), 0),
            count=count,
            **dropout_arguments(self.keys, self.dropout),
            WIDTH=width,
            TOKENS=TOKENS,
            COLUMNS=columns,
            ACTIVATION=self.activation,
            num_warps=min(max(TOKENS * columns // VALUES_PER_WARP, 1), 16),
        )


@triton.jit(do_not_specialize=["count", *UNSPECIALISED])
def _forward(
    x: tl.tensor,
    rows: tl.tensor,
    positions: tl.tensor,
    bias: tl.tensor,
    gain: tl.tensor,
    shift: tl.tensor,
    residual: tl.tensor,
    total: tl.tensor,
    normed: tl.tensor,
    seed_stride: int,
    count: int,
    keys: tl.tensor,
    site: int,
    sites: int,
    THRESHOLD: tl.constexpr,
    GROWTH: tl.constexpr,
    WIDTH: tl.constexpr,
    TOKENS: tl.constexpr,
    COLUMNS: tl.constexpr,
    ACTIVATION: tl.constexpr,
) -> None:
    seed, tokens, is_token, columns = _tile(count, TOKENS, COLUMNS)
    is_column, vector = columns < WIDTH, seed * seed_stride + columns
    places, inside = tokens * WIDTH + columns, is_token & is_column
    y = tl.load(x + places, inside, 0)
    if bias is not None:
        y += tl.load(bias + vector, is_column, 0)
    if ACTIVATION == "relu":
        y = tl.where(y < 0, 0, y)  # which keeps a NaN
    elif ACTIVATION is not None:
        y *= _gelu_gate(y)
    if THRESHOLD:
        key = keys + seed * sites + site
        y = _drop(y, key, rows + tokens, positions + tokens, is_token, columns, THRESHOLD, GROWTH)
    if residual is not None:
        y += tl.load(residual + places, inside, 0)
    tl.store(total + places, y, inside)
    if gain is not None:
        normal, _ = _normalise(y, is_column, WIDTH)
        y = normal * tl.load(gain + vector, is_column, 0) + tl.load(shift + vector, is_column, 0)
        tl.store(normed + places, y, inside)


@triton.jit(do_not_specialize=["count", *UNSPECIALISED])
def _backward(
    x: tl.tensor,
    rows: tl.tensor,
    positions: tl.tensor,
    bias: tl.tensor,
    gain: tl.tensor,
    shift: tl.tensor,
    total: tl.tensor,
    d_total: tl.tensor,
    d_normed: tl.tensor,
    d_x: tl.tensor,
    d_residual: tl.tensor,
    bias_sums: tl.tensor,
    gain_sums: tl.tensor,
    shift_sums: tl.tensor,
    sums_seed_stride: int,
    sums_tile_stride: int,
    seed_stride: int,
    count: int,
    keys: tl.tensor,
    site: int,
    sites: int,
    THRESHOLD: tl.constexpr,
    GROWTH: tl.constexpr,
    WIDTH: tl.constexpr,
    TOKENS: tl.constexpr,
    COLUMNS: tl.constexpr,
    ACTIVATION: tl.constexpr,
) -> None:
    seed, tokens, is_token, columns = _tile(count, TOKENS, COLUMNS)
    is_column, vector = columns < WIDTH, seed * seed_stride + columns
    places, inside = tokens * WIDTH + columns, is_token & is_column
    sums = seed * sums_seed_stride + tl.program_id(0).to(tl.int64) * sums_tile_stride + columns
    d = tl.zeros([TOKENS, COLUMNS], x.dtype.element_ty)
    if gain is not None:
        normal, inverse = _normalise(tl.load(total + places, inside, 0), is_column, WIDTH)
        d = tl.load(d_normed + places, inside, 0)
        _add_sum(gain_sums + sums, d * normal, is_column)
        _add_sum(shift_sums + sums, d, is_column)
        d *= tl.load(gain + vector, is_column, 0)
        along = tl.sum(d * normal, 1, keep_dims=True)
        d = (d - (tl.sum(d, 1, keep_dims=True) + normal * along) / WIDTH) * inverse
    if d_total is not None:
        d += tl.load(d_total + places, inside, 0)
    if d_residual is not None:
        tl.store(d_residual + places, d, inside)
    if THRESHOLD:
        key = keys + seed * sites + site
        d = _drop(d, key, rows + tokens, positions + tokens, is_token, columns, THRESHOLD, GROWTH)
    if ACTIVATION is not None:
        y = tl.load(x + places, inside, 0) + tl.load(bias + vector, is_column, 0)
        if ACTIVATION == "relu":
            d = tl.where(y <= 0, 0, d)
        else:
            gate = _gelu_gate(y)
            d *= gate + y * gate * (1 - gate) * GELU_SCALE * (1 + y * y * GELU_CUBIC * 3)
    tl.store(d_x + places, d, inside)
    if bias is not None:
        _add_sum(bias_sums + sums, d, is_column)


@triton.jit
def _tile(count: int, TOKENS: tl.constexpr, COLUMNS: tl.constexpr) -> tuple[tl.tensor, ...]:
    """Returns this program's seed, its tokens among all seeds', which exist, and its columns."""
    seed = tl.program_id(2).to(tl.int64)
    tokens = tl.program_id(0) * TOKENS + tl.arange(0, TOKENS)[:, None]
    columns = tl.program_id(1) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    return seed, seed * count + tokens, tokens < count, columns


@triton.jit
def _drop(
    values: tl.tensor,
    key: tl.tensor,
    rows: tl.tensor,
    positions: tl.tensor,
    is_token: tl.tensor,
    columns: tl.tensor,
    THRESHOLD: tl.constexpr,
    GROWTH: tl.constexpr,
) -> tl.tensor:
    """Applies dropout to a tile or to its gradient. `key`, `rows` and `positions` are pointers."""
    row, position = tl.load(rows, is_token, 0), tl.load(positions, is_token, 0)
    return tl.where(is_kept(tl.load(key), row, position, columns, THRESHOLD), values * GROWTH, 0)


@triton.jit
def _normalise(y: tl.tensor, is_column: tl.tensor, WIDTH: tl.constexpr) -> tuple[tl.tensor, ...]:
    """Returns each token with mean 0 and variance 1, and the inverse of its deviation."""
    centred = tl.where(is_column, y - tl.sum(y, 1, keep_dims=True) / WIDTH, 0)
    inverse = 1 / tl.sqrt(tl.sum(centred * centred, 1, keep_dims=True) / WIDTH + NORM_EPSILON)
    return centred * inverse, inverse


@triton.jit
def _gelu_gate(y: tl.tensor) -> tl.tensor:
    """GELU's factor (1 + tanh(u)) / 2, which is the logistic function of 2u."""
    return 1 / (1 + tl.exp(-(y + y * y * y * GELU_CUBIC) * GELU_SCALE))


@triton.jit
def _add_sum(sums: tl.tensor, values: tl.tensor, is_column: tl.tensor) -> None:
    """Adds the sum over a tile's tokens. It must add, since one pass may use a vector twice."""
    before = tl.load(sums, is_column, 0)
    tl.debug_barrier()  # several threads may read the value that one of them replaces
    tl.store(sums, before + tl.sum(values, 0, keep_dims=True), is_column)
