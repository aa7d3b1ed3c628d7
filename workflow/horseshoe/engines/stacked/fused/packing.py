"""Builds a batch on the device in one kernel for each stream, with its rows laid end to end."""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from horseshoe.engines.graph import Stream
from horseshoe.engines.stacked.packing import DeviceExamples
from horseshoe.models import examples as plain

UNLABELLED, BLOCK = tl.constexpr(plain.UNLABELLED), tl.constexpr(128)


class Layout(NamedTuple):
    """Where a stream's packed tokens come from. All are int32.

    The slots after the last row are padding. Their gradient is always exactly zero.
    """

    rows: Tensor  # [S, N]: the row that each token belongs to
    positions: Tensor  # [S, N]: its position within that row
    starts: Tensor  # [S, B + 1]: the index of each row's first token, and then of the padding


class Batch(NamedTuple):
    """One step's inputs and labels, for every seed of a stack."""

    tokens: list[Tensor]  # [S, N] for each `Stream`
    layouts: list[Layout]  # one for each `Stream`
    last: Layout  # the layout that holds only the last token of each row
    last_indices: Tensor  # [S, B], int64: where those tokens are in the main stream
    labels: Tensor  # [S, N], or [S, B] for the last tokens
    prefixes: Tensor  # [S, B]


def pack(examples: DeviceExamples, chosen: Tensor, capacities: tuple[int, ...]) -> Batch:
    """Returns the batch of the examples in `chosen`, [S, B]. Each stream's N is its capacity."""
    seeds, size = chosen.shape

    def empty(count: int) -> Tensor:
        return chosen.new_empty(seeds, count, dtype=torch.int32)

    batch = Batch(
        tokens=[empty(count) for count in capacities],
        layouts=[Layout(empty(count), empty(count), empty(size + 1)) for count in capacities],
        last=Layout(empty(size), empty(size), empty(size + 1)),
        last_indices=torch.empty_like(chosen),
        labels=empty(size if examples.last_only else capacities[Stream.MAIN]),
        prefixes=empty(size),
    )
    for stream, (values, lengths) in enumerate(examples.streams):
        _pack[(size, seeds)](
            *(chosen, values, lengths, examples.labels, examples.prefixes),
            *(batch.tokens[stream], *batch.layouts[stream], *batch.last),
            *(batch.last_indices, batch.labels, batch.prefixes),
            *(size, capacities[stream], values.shape[1], examples.labels.shape[1]),
            IS_MAIN=stream == Stream.MAIN,
            LAST_ONLY=examples.last_only,
            num_warps=1,
        )
    return batch


@triton.jit(do_not_specialize=["size", "capacity", "token_columns", "label_columns"])
def _pack(
    chosen: tl.tensor,
    all_tokens: tl.tensor,
    all_lengths: tl.tensor,
    all_labels: tl.tensor,
    all_prefixes: tl.tensor,
    tokens: tl.tensor,
    rows: tl.tensor,
    positions: tl.tensor,
    starts: tl.tensor,
    last_rows: tl.tensor,
    last_positions: tl.tensor,
    last_starts: tl.tensor,
    last_indices: tl.tensor,
    labels: tl.tensor,
    prefixes: tl.tensor,
    size: int,
    capacity: int,
    token_columns: int,
    label_columns: int,
    IS_MAIN: tl.constexpr,
    LAST_ONLY: tl.constexpr,
) -> None:
    """Each program copies one row of one seed. That of the last row also writes the padding."""
    row, seed = tl.program_id(0), tl.program_id(1)
    earlier_lengths = tl.zeros([BLOCK], tl.int32)
    for first in range(0, row, BLOCK):
        earlier = first + tl.arange(0, BLOCK)
        others = tl.load(chosen + seed * size + earlier, earlier < row, 0)
        earlier_lengths += tl.load(all_lengths + others, earlier < row, 0)
    start, example = tl.sum(earlier_lengths), tl.load(chosen + seed * size + row)
    length = tl.load(all_lengths + example)
    edges, is_end = seed * (size + 1) + row + tl.arange(0, 2), tl.arange(0, 2)
    is_mine = (is_end == 1) | (row == 0)
    tl.store(starts + edges, start + is_end * length, is_mine)

    slots = tl.where(row == size - 1, capacity - start, length)
    for first in range(0, slots, BLOCK):
        column = first + tl.arange(0, BLOCK)
        place, is_real, is_slot = seed * capacity + start + column, column < length, column < slots
        token = tl.load(all_tokens + example * token_columns + column, is_real, 0)
        tl.store(tokens + place, token, is_slot)
        tl.store(rows + place, row, is_slot)
        tl.store(positions + place, tl.where(is_real, column, 0), is_slot)
        if IS_MAIN and not LAST_ONLY:
            label = tl.load(all_labels + example * label_columns + column, is_real, UNLABELLED)
            tl.store(labels + place, label, is_slot)

    if IS_MAIN:
        own = seed * size + row
        tl.store(last_starts + edges, row + is_end, is_mine)
        tl.store(last_rows + own, row)
        tl.store(last_positions + own, length - 1)
        tl.store(last_indices + own, start + length - 1)
        tl.store(prefixes + own, tl.load(all_prefixes + example))
        if LAST_ONLY:
            tl.store(labels + own, tl.load(all_labels + example * label_columns))
