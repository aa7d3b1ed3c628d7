"""The Transformer of models/, written once more against operations that each engine provides."""

from enum import IntEnum
from functools import cache, lru_cache
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from horseshoe.errors import HorseshoeError
from horseshoe.models.examples import UNLABELLED, Examples
from horseshoe.models.positions import position_table
from horseshoe.models.settings import Architecture
from horseshoe.models.weights import layout

V = TypeVar("V")  # an engine's activations: one vector for each token of a stream

# The parts of an attention's fused input matrix.
QUERY, KEY_VALUE, QUERY_KEY_VALUE = range(1), range(1, 3), range(3)
NORM_EPSILON = 1e-5


class Stream(IntEnum):
    MAIN = 0
    SOURCE = 1  # what the encoder of an encoder-decoder reads
    LAST = 2  # the last token of each main sequence


class Dropout(NamedTuple):
    site: int  # keeps the masks of different places apart
    rate: float


def threshold(rate: float) -> int:
    """Dropout keeps a value whose 24-bit hash reaches this."""
    return round(rate * 2**24)


class Operations(Protocol[V]):
    def embed(self, stream: Stream, learned_positions: str, dropout: Dropout) -> V:
        """Embeddings times the root of the width, plus any positions, then dropout."""

    def linear(self, x: V, weight: str, bias: str | None = None, relu: Dropout | None = None) -> V:
        """An affine map; with `relu`, followed by ReLU and that dropout."""

    def project(self, x: V, attention: str, parts: range) -> list[V]:
        """Some of an attention's query, key and value, from one matrix product."""

    def rotate(self, x: V) -> V:
        """Rotary positions, on neighbouring channels of each head."""

    def attend(self, query: V, key: V, value: V, causal: bool, alibi: bool, dropout: Dropout) -> V:
        """Multi-head attention, with dropout on its weights. `causal` spares a row's prefix."""

    def add(self, x: V, branch: V, dropout: Dropout) -> V:
        """`x` plus the dropped-out branch."""

    def norm(self, x: V, name: str) -> V:
        """Layer norm."""

    def last(self, x: V) -> V:
        """The last token of each sequence."""


class Transformer(Generic[V]):
    """One forward pass."""

    def __init__(self, ops: Operations[V], architecture: Architecture, training: bool) -> None:
        self.ops = ops
        self.stacks = architecture.stacks
        self.settings = architecture.settings
        self.pre_norm = self.settings.norm == "pre"
        self.training = training
        self.sites = 0

    def logits(self, last_only: bool) -> V:
        memory = self.encode() if self.stacks == "both" else None
        return self.decode(memory, last_only)

    def encode(self) -> V:
        return self._stack("encoder", Stream.SOURCE, None, last_only=False)

    def decode(self, memory: V | None, last_only: bool) -> V:
        stack = "encoder" if self.stacks == "encoder" else "decoder"
        x = self._stack(stack, Stream.MAIN, memory, last_only)
        return self.ops.linear(x, "embedding", "output.bias")

    def _stack(self, stack: str, stream: Stream, memory: V | None, last_only: bool) -> V:
        x = self.ops.embed(stream, f"{stack}.positions", self._dropout())
        for number in range(self.settings.layers):
            layer = f"{stack}.{number}"
            narrow = last_only and number == self.settings.layers - 1
            x = self._self_attention(f"{layer}.attention", x, stack == "decoder", narrow)
            if memory is not None:
                x = self._cross_attention(f"{layer}.cross_attention", x, memory)
            x = self._feed_forward(f"{layer}.feed_forward", x)
        return self.ops.norm(x, f"{stack}.norm") if self.pre_norm else x

    def _self_attention(self, name: str, x: V, causal: bool, narrow: bool) -> V:
        """With `narrow`, all but the last token matter only as keys and values."""
        ops, positions = self.ops, self.settings.positions
        inputs = self._branch_input(name, x)
        if narrow:
            x = ops.last(x)
            (query,) = ops.project(self._branch_input(name, x), name, QUERY)
            key, value = ops.project(inputs, name, KEY_VALUE)
        else:
            query, key, value = ops.project(inputs, name, QUERY_KEY_VALUE)
        if positions == "rotary":
            query, key = ops.rotate(query), ops.rotate(key)
        alibi = positions == "alibi"
        mixed = ops.attend(query, key, value, causal, alibi, self._dropout(inner=True))
        return self._residual(name, x, ops.linear(mixed, f"{name}.out"))

    def _cross_attention(self, name: str, x: V, memory: V) -> V:
        """Relative positions mean nothing between two sequences, so none are used."""
        ops = self.ops
        (query,) = ops.project(self._branch_input(name, x), name, QUERY)
        key, value = ops.project(memory, name, KEY_VALUE)
        mixed = ops.attend(query, key, value, False, False, self._dropout(inner=True))
        return self._residual(name, x, ops.linear(mixed, f"{name}.out"))

    def _feed_forward(self, name: str, x: V) -> V:
        ops, inputs = self.ops, self._branch_input(name, x)
        hidden = ops.linear(inputs, f"{name}.up", f"{name}.up.bias", self._dropout(inner=True))
        return self._residual(name, x, ops.linear(hidden, f"{name}.down", f"{name}.down.bias"))

    def _branch_input(self, name: str, x: V) -> V:
        return self.ops.norm(x, f"{name}.norm") if self.pre_norm else x

    def _residual(self, name: str, x: V, branch: V) -> V:
        total = self.ops.add(x, branch, self._dropout())
        return total if self.pre_norm else self.ops.norm(total, f"{name}.norm")

    def _dropout(self, inner: bool = False) -> Dropout:
        rate = self.settings.inner_rate if inner else self.settings.dropout
        self.sites += 1
        return Dropout(self.sites, rate if self.training else 0.0)


def last_site(architecture: Architecture) -> int:
    """Sites count from 1: one for each embedding, and two for each attention or feed-forward."""
    layers = architecture.settings.layers
    return 2 + 10 * layers if architecture.stacks == "both" else 1 + 4 * layers


@cache
def fused_layout(architecture: Architecture) -> dict[str, tuple[slice, tuple[int, ...]]]:
    """Each weight's place in the flat vector, and its shape. An attention's query, key and value
    are neighbours there, and count as one matrix that bears the attention's name."""
    fused: dict[str, tuple[slice, tuple[int, ...]]] = {}
    places = layout(architecture)
    for name, place in places.items():
        owner, _, part = name.rpartition(".")
        if part == "query":
            outputs, inputs = place.shape
            span = slice(place.start, places[f"{owner}.value"].stop)
            fused[owner] = (span, (len(QUERY_KEY_VALUE) * outputs, inputs))
        elif part not in ("key", "value"):
            fused[name] = (slice(place.start, place.stop), tuple(place.shape))
    return fused


def table_for(architecture: Architecture, positions: int) -> np.ndarray:
    """The position table, long enough for so many positions."""
    if positions <= architecture.longest:
        return _table(architecture)
    if architecture.position_limit:
        raise HorseshoeError(
            f"The input has {positions} tokens, and this model learned {architecture.longest} "
            "positions. Shorten it, or train with another `model.positions`."
        )
    return _table(architecture, 1 << positions.bit_length())  # few sizes, for the cache


_table = lru_cache(8)(position_table)


def check_examples(architecture: Architecture, examples: Examples) -> int:
    """Returns the most positions in a row. The engines index memory with these numbers."""
    inputs = [padded for padded in (examples.tokens, examples.source) if padded]
    labels, size = examples.labels, architecture.vocabulary_size
    needed = 1 if examples.last_only else examples.tokens.lengths
    sound = (
        (examples.source is not None) == (architecture.stacks == "both")
        and all(len(p.values) == len(p.lengths) == len(examples) for p in (*inputs, labels))
        and all(_within(p.lengths, 1, p.values.shape[1]) for p in (*inputs, labels))
        and all(_within(p.values, 0, size - 1) for p in inputs)
        and _within(labels.values, UNLABELLED, size - 1)
        and (labels.lengths == needed).all()
        and (examples.prefixes is None or examples.prefixes.shape == (len(examples),))
    )
    if not sound:
        raise ValueError("these examples have tokens, labels or lengths that do not fit the model")
    return max(int(padded.lengths.max(initial=1)) for padded in inputs)


def _within(numbers: np.ndarray, low: int, high: int) -> bool:
    return bool(numbers.min(initial=low) >= low and numbers.max(initial=high) <= high)
