"""Attention on packed rows, which never stores its weights.

One program computes one head of one row, a tile of queries and keys at a time, as FlashAttention
does (Dao et al. 2022). So it needs no padded copies, and sums each gradient in a fixed order.
"""

from typing import Any, NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from horseshoe.engines.graph import Dropout
from horseshoe.engines.stacked.fused.dropout import UNSPECIALISED, dropout_arguments, is_kept
from horseshoe.engines.stacked.fused.packing import Layout

TILE = 16  # queries or keys, and the fewest channels that Triton multiplies
CHANNELS_PER_WARP = 16
SIZES = ["batch_size", "query_capacity", "key_capacity"]


class Attention(NamedTuple):
    """The query, key and value are each [S, N, D], and may be some columns of a wider tensor."""

    query: Tensor
    key: Tensor
    value: Tensor
    queries_layout: Layout
    keys_layout: Layout
    heads: int
    prefixes: Tensor | None  # [S, B], if attention is causal
    slopes: Tensor | None  # [heads], under ALiBi
    dropout: Dropout
    keys: Tensor

    def forward(self) -> tuple[Tensor, Tensor]:
        """Returns the mixed values, and the logarithm of each softmax's sum: [S, N, heads]."""
        mixed = self.query.new_empty(self.query.shape)
        log_sums = mixed.new_empty(*mixed.shape[:2], self.heads)
        self._launch(_forward, mixed, log_sums)
        return mixed, log_sums

    def backward(
        self, mixed: Tensor, log_sums: Tensor, d_mixed: Tensor, gradients: list[Tensor]
    ) -> None:
        """Overwrites the gradients of the query, key and value, whose strides must be theirs."""
        self._launch(_backward, mixed, log_sums, d_mixed, *gradients)

    def _launch(self, kernel: Any, *more: Tensor) -> None:
        (seeds, query_capacity, width), key_capacity = self.query.shape, self.key.shape[1]
        batch_size, head_width = self.keys_layout.starts.shape[1] - 1, width // self.heads
        channels = max(triton.next_power_of_2(head_width), 16)
        kernel[(seeds * batch_size * self.heads,)](
            *(self.query, self.key, self.value, self.queries_layout.starts),
            *(self.keys_layout.starts, self.queries_layout.positions),
            *(self.prefixes, self.slopes, *more, batch_size, query_capacity, key_capacity),
            **dropout_arguments(self.keys, self.dropout),
            HEADS=self.heads,
            HEAD_WIDTH=head_width,
            SCALE=head_width**-0.5,
            Q_STRIDE=self.query.stride(1),
            K_STRIDE=self.key.stride(1),
            V_STRIDE=self.value.stride(1),
            CHANNELS=channels,
            TILE=TILE,
            num_warps=min(max(channels // CHANNELS_PER_WARP, 1), 8),
            num_stages=1,
        )


@triton.jit(do_not_specialize=[*SIZES, *UNSPECIALISED])
def _forward(
    query: tl.tensor,
    key: tl.tensor,
    value: tl.tensor,
    query_starts: tl.tensor,
    key_starts: tl.tensor,
    query_positions: tl.tensor,
    prefixes: tl.tensor,
    slopes: tl.tensor,
    mixed: tl.tensor,
    log_sums: tl.tensor,
    batch_size: int,
    query_capacity: int,
    key_capacity: int,
    keys: tl.tensor,
    site: int,
    sites: int,
    THRESHOLD: tl.constexpr,
    GROWTH: tl.constexpr,
    HEADS: tl.constexpr,
    HEAD_WIDTH: tl.constexpr,
    SCALE: tl.constexpr,
    Q_STRIDE: tl.constexpr,
    K_STRIDE: tl.constexpr,
    V_STRIDE: tl.constexpr,
    CHANNELS: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    seed, row, head, channels, is_channel = _program(batch_size, HEADS, HEAD_WIDTH, CHANNELS)
    q_start, q_count, q_slots = _span(query_starts, seed, row, batch_size, query_capacity)
    k_start, k_count, _ = _span(key_starts, seed, row, batch_size, key_capacity)
    first = tl.load(query_positions + q_start)
    prefix = k_count if prefixes is None else tl.load(prefixes + seed * batch_size + row)
    width: tl.constexpr = HEADS * HEAD_WIDTH
    for q_tile in range(0, q_count, TILE):
        qs = q_tile + tl.arange(0, TILE)[:, None]
        is_q = (qs < q_count) & is_channel
        q = tl.load(query + (q_start + qs) * Q_STRIDE + channels, is_q, 0) * SCALE
        peak = tl.full([TILE, 1], float("-inf"), q.dtype)
        total, sums = tl.zeros([TILE, CHANNELS], q.dtype), tl.zeros([TILE, 1], q.dtype)
        visible = tl.minimum(k_count, tl.maximum(first + q_tile + TILE, prefix))
        for k_tile in range(0, visible, TILE):
            ks = k_tile + tl.arange(0, TILE)[:, None]
            across, is_k = k_tile + tl.arange(0, TILE)[None, :], (ks < k_count) & is_channel
            k = tl.load(key + (k_start + ks) * K_STRIDE + channels, is_k, 0)
            v = tl.load(value + (k_start + ks) * V_STRIDE + channels, is_k, 0)
            scores = _scores(q, k, first + qs, across, k_count, prefix, slopes, head)
            higher = tl.maximum(peak, tl.max(scores, 1, keep_dims=True))
            weights, shrink = tl.exp(scores - higher), tl.exp(peak - higher)
            peak, sums = higher, sums * shrink + tl.sum(weights, 1, keep_dims=True)
            if THRESHOLD:
                site_key = tl.load(keys + seed * sites + site)
                kept = is_kept(site_key, row, first + qs, across * HEADS + head, THRESHOLD)
                weights = tl.where(kept, weights * GROWTH, 0)
            total = total * shrink + _product(weights, v)
        tl.store(mixed + (q_start + qs) * width + channels, total / sums, is_q)
        tl.store(log_sums + (q_start + qs) * HEADS + head, peak + tl.log(sums), qs < q_count)
    _zero_padding(mixed + channels, is_channel, q_start, q_count, q_slots, width, TILE)


@triton.jit(do_not_specialize=[*SIZES, *UNSPECIALISED])
def _backward(
    query: tl.tensor,
    key: tl.tensor,
    value: tl.tensor,
    query_starts: tl.tensor,
    key_starts: tl.tensor,
    query_positions: tl.tensor,
    prefixes: tl.tensor,
    slopes: tl.tensor,
    mixed: tl.tensor,
    log_sums: tl.tensor,
    d_mixed: tl.tensor,
    d_query: tl.tensor,
    d_key: tl.tensor,
    d_value: tl.tensor,
    batch_size: int,
    query_capacity: int,
    key_capacity: int,
    keys: tl.tensor,
    site: int,
    sites: int,
    THRESHOLD: tl.constexpr,
    GROWTH: tl.constexpr,
    HEADS: tl.constexpr,
    HEAD_WIDTH: tl.constexpr,
    SCALE: tl.constexpr,
    Q_STRIDE: tl.constexpr,
    K_STRIDE: tl.constexpr,
    V_STRIDE: tl.constexpr,
    CHANNELS: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    seed, row, head, channels, is_channel = _program(batch_size, HEADS, HEAD_WIDTH, CHANNELS)
    q_start, q_count, q_slots = _span(query_starts, seed, row, batch_size, query_capacity)
    k_start, k_count, k_slots = _span(key_starts, seed, row, batch_size, key_capacity)
    first = tl.load(query_positions + q_start)
    prefix = k_count if prefixes is None else tl.load(prefixes + seed * batch_size + row)
    width: tl.constexpr = HEADS * HEAD_WIDTH
    for k_tile in range(0, k_count, TILE):
        ks = k_tile + tl.arange(0, TILE)[:, None]
        across, is_k = k_tile + tl.arange(0, TILE)[None, :], (ks < k_count) & is_channel
        k = tl.load(key + (k_start + ks) * K_STRIDE + channels, is_k, 0)
        v = tl.load(value + (k_start + ks) * V_STRIDE + channels, is_k, 0)
        d_k, d_v = tl.zeros([TILE, CHANNELS], k.dtype), tl.zeros([TILE, CHANNELS], k.dtype)
        earliest = tl.where(k_tile < prefix, 0, tl.maximum(k_tile - first, 0))
        for q_tile in range(earliest, q_count, TILE):
            qs = q_tile + tl.arange(0, TILE)[:, None]
            is_q, outputs = (qs < q_count) & is_channel, (q_start + qs) * width + channels
            inputs = (q_start + qs) * Q_STRIDE + channels
            q = tl.load(query + inputs, is_q, 0) * SCALE
            d_out = tl.load(d_mixed + outputs, is_q, 0)
            expected = tl.sum(d_out * tl.load(mixed + outputs, is_q, 0), 1, keep_dims=True)
            log_sum = tl.load(log_sums + (q_start + qs) * HEADS + head, qs < q_count, 0)
            scores = _scores(q, k, first + qs, across, k_count, prefix, slopes, head)
            weights = tl.exp(scores - log_sum)
            used, d_weights = weights, _product(d_out, tl.trans(v))
            if THRESHOLD:
                site_key = tl.load(keys + seed * sites + site)
                kept = is_kept(site_key, row, first + qs, across * HEADS + head, THRESHOLD)
                used = tl.where(kept, weights * GROWTH, 0)
                d_weights = tl.where(kept, d_weights * GROWTH, 0)
            d_scores = weights * (d_weights - expected)
            d_v += _product(tl.trans(used), d_out)
            d_k += _product(tl.trans(d_scores), q)
            # Every query sees the first tile of keys, which therefore starts its gradient.
            d_q = tl.load(d_query + inputs, is_q & (k_tile > 0), 0)
            tl.store(d_query + inputs, d_q + _product(d_scores, k) * SCALE, is_q)
        tl.store(d_key + (k_start + ks) * K_STRIDE + channels, d_k, is_k)
        tl.store(d_value + (k_start + ks) * V_STRIDE + channels, d_v, is_k)
        tl.debug_barrier()  # the next tile reads `d_query`, perhaps in other threads
    _zero_padding(d_query + channels, is_channel, q_start, q_count, q_slots, Q_STRIDE, TILE)
    _zero_padding(d_key + channels, is_channel, k_start, k_count, k_slots, K_STRIDE, TILE)
    _zero_padding(d_value + channels, is_channel, k_start, k_count, k_slots, V_STRIDE, TILE)


@triton.jit
def _program(
    batch_size: int, HEADS: tl.constexpr, HEAD_WIDTH: tl.constexpr, CHANNELS: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """Returns this program's seed, row and head, the head's channels, and which of them exist."""
    number, within = tl.program_id(0), tl.arange(0, CHANNELS)[None, :]
    seed, row, head = number // HEADS // batch_size, number // HEADS % batch_size, number % HEADS
    return seed, row, head, head * HEAD_WIDTH + within, within < HEAD_WIDTH


@triton.jit
def _span(
    starts: tl.tensor, seed: tl.tensor, row: tl.tensor, batch_size: int, capacity: int
) -> tuple[tl.tensor, ...]:
    """Returns a row's first token among all seeds', its length, and that with any padding."""
    start = tl.load(starts + seed * (batch_size + 1) + row)
    stop = tl.load(starts + seed * (batch_size + 1) + row + 1)
    end = tl.where(row == batch_size - 1, capacity, stop)
    return seed.to(tl.int64) * capacity + start, stop - start, end - start


@triton.jit
def _scores(
    q: tl.tensor,
    k: tl.tensor,
    q_positions: tl.tensor,
    k_positions: tl.tensor,
    k_count: tl.tensor,
    prefix: tl.tensor,
    slopes: tl.tensor,
    head: tl.tensor,
) -> tl.tensor:
    """Returns [queries, keys]. Attention that is not causal has its whole row as the prefix."""
    scores = _product(q, tl.trans(k))
    if slopes is not None:
        scores -= tl.load(slopes + head) * tl.abs(k_positions - q_positions)
    is_visible = (k_positions < k_count) & ((k_positions <= q_positions) | (k_positions < prefix))
    return tl.where(is_visible, scores, float("-inf"))


@triton.jit
def _product(left: tl.tensor, right: tl.tensor) -> tl.tensor:
    return tl.dot(left, right, input_precision="ieee")  # Triton's default would round to TF32


@triton.jit
def _zero_padding(
    channels: tl.tensor,
    is_channel: tl.tensor,
    start: tl.tensor,
    count: tl.tensor,
    slots: tl.tensor,
    STRIDE: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    for tile in range(count, slots, TILE):
        tokens = tile + tl.arange(0, TILE)[:, None]
        tl.store(channels + (start + tokens) * STRIDE, 0, (tokens < slots) & is_channel)
