"""The Transformer of `models/transformer.py`, written again for the fast engines.

`Transformer` describes the forward pass in terms of eight abstract `Operations`. There are three
implementations of them: `native/tape.py` records them for the C++ kernels, `stacked/operations.py`
trains with them in PyTorch, and `predictor.py` runs them for inference. The file ends with helpers
that these share.
"""

from collections.abc import Container
from enum import IntEnum
from functools import cache, lru_cache
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from horseshoe.errors import HorseshoeError
from horseshoe.models.examples import UNLABELLED, Examples
from horseshoe.models.positions import position_table
from horseshoe.models.settings import Architecture
from horseshoe.models.weights import layout

V = TypeVar("V")  # the type in which an engine holds activations: one vector for each token

# Query, key and value share one fused matrix. These ranges select parts of it.
QUERY, KEY_VALUE, QUERY_KEY_VALUE = range(1), range(1, 3), range(3)
NORM_EPSILON = 1e-5


class Stream(IntEnum):
    """Which of a batch's token sequences an activation belongs to."""

    MAIN = 0  # `Examples.tokens`
    SOURCE = 1  # the input of an encoder-decoder's encoder
    LAST = 2  # the last token of each main sequence


class Dropout(NamedTuple):
    """One application of dropout in the forward pass."""

    # Sites are numbered from 1. The number is hashed, so that each site has its own mask.
    site: int
    rate: float


def threshold(rate: float) -> int:
    """Returns the threshold for a dropout rate. A value is kept if its 24-bit hash reaches it."""
    return round(rate * 2**24)


class Operations(Protocol[V]):
    """What an engine must implement. Weights are passed by their names in `fused_layout`."""

    def embed(self, stream: Stream, learned_positions: str, dropout: Dropout) -> V:
        """Embeds the tokens, scales them, adds any positions, and applies dropout."""

    def linear(self, x: V, name: str, activated: Dropout | None = None) -> V:
        """Applies a linear layer: see `linear_weights`.

        If `activated` is given, the model's activation function and that dropout follow.
        """

    def project(self, x: V, attention: str, parts: range) -> list[V]:
        """Returns the query, key and value that `parts` selects, from one matrix product."""

    def rotate(self, x: V) -> V:
        """Applies rotary positions to each pair of adjacent channels in each head."""

    def attend(self, query: V, key: V, value: V, causal: bool, alibi: bool, dropout: Dropout) -> V:
        """Applies multi-head attention, with dropout on the attention weights.

        Even with `causal`, every query may attend to all of its row's bidirectional prefix.
        """

    def add(self, x: V, branch: V, dropout: Dropout) -> V:
        """Returns `x` plus the sublayer's output `branch`, after dropout on that output."""

    def norm(self, x: V, name: str) -> V:
        """Applies the layer norm with this name."""

    def last(self, x: V) -> V:
        """Returns only the last token of each sequence."""


class Transformer(Generic[V]):
    """One forward pass. Make a new instance for each pass, since it counts the dropout sites."""

    def __init__(self, ops: Operations[V], architecture: Architecture, training: bool) -> None:
        self.ops = ops
        self.stacks = architecture.stacks
        self.settings = architecture.settings
        self.pre_norm = self.settings.pre_norm
        self.training = training
        self.sites = 0

    def logits(self, last_only: bool) -> V:
        """Returns the logits at every position, or with `last_only` at each row's last token."""
        memory = self.encode() if self.stacks == "both" else None
        return self.decode(memory, last_only)

    def encode(self) -> V:
        """Runs the encoder of an encoder-decoder."""
        return self._stack("encoder", Stream.SOURCE, None, last_only=False)

    def decode(self, memory: V | None, last_only: bool) -> V:
        """Runs the stack that produces the logits. `memory` is the result of `encode`, if any."""
        stack = "encoder" if self.stacks == "encoder" else "decoder"
        x = self._stack(stack, Stream.MAIN, memory, last_only)
        return self.ops.linear(x, "output")

    def _stack(self, stack: str, stream: Stream, memory: V | None, last_only: bool) -> V:
        x = self.ops.embed(stream, f"{stack}.positions", self._dropout(self.settings.dropout))
        for number in range(self.settings.layers):
            layer = f"{stack}.{number}"
            narrow = last_only and number == self.settings.layers - 1
            x = self._self_attention(f"{layer}.attention", x, stack == "decoder", narrow)
            if memory is not None:
                x = self._cross_attention(f"{layer}.cross_attention", x, memory)
            x = self._feed_forward(f"{layer}.feed_forward", x)
        return self.ops.norm(x, f"{stack}.norm") if self.pre_norm else x

    def _self_attention(self, name: str, x: V, causal: bool, narrow: bool) -> V:
        """With `narrow`, only each row's last token is a query, and only its output is returned."""
        ops, positions = self.ops, self.settings.position_encoding
        inputs = self._branch_input(name, x)
        if narrow:
            x = ops.last(x)
            (query,) = ops.project(self._branch_input(name, x), name, QUERY)
            key, value = ops.project(inputs, name, KEY_VALUE)
        else:
            query, key, value = ops.project(inputs, name, QUERY_KEY_VALUE)
        if positions == "rotary":
            query, key = ops.rotate(query), ops.rotate(key)
        alibi, dropout = positions == "alibi", self._dropout(self.settings.inner_rate)
        mixed = ops.attend(query, key, value, causal, alibi, dropout)
        return self._residual(name, x, ops.linear(mixed, f"{name}.out"))

    def _cross_attention(self, name: str, x: V, memory: V) -> V:
        """Uses no rotary positions or ALiBi: a distance between two sequences has no meaning."""
        ops = self.ops
        (query,) = ops.project(self._branch_input(name, x), name, QUERY)
        key, value = ops.project(memory, name, KEY_VALUE)
        mixed = ops.attend(query, key, value, False, False, self._dropout(self.settings.inner_rate))
        return self._residual(name, x, ops.linear(mixed, f"{name}.out"))

    def _feed_forward(self, name: str, x: V) -> V:
        ops, inputs = self.ops, self._branch_input(name, x)
        hidden = ops.linear(inputs, f"{name}.up", self._dropout(self.settings.hidden_rate))
        return self._residual(name, x, ops.linear(hidden, f"{name}.down"))

    def _branch_input(self, name: str, x: V) -> V:
        return self.ops.norm(x, f"{name}.norm") if self.pre_norm else x

    def _residual(self, name: str, x: V, branch: V) -> V:
        total = self.ops.add(x, branch, self._dropout(self.settings.dropout))
        return total if self.pre_norm else self.ops.norm(total, f"{name}.norm")

    def _dropout(self, rate: float) -> Dropout:
        """Returns the next dropout site."""
        self.sites += 1
        return Dropout(self.sites, rate if self.training else 0.0)


def last_site(architecture: Architecture) -> int:
    """Returns the number of dropout sites: one for each embedding, and two for each sublayer."""
    layers = architecture.settings.layers
    return 2 + 10 * layers if architecture.stacks == "both" else 1 + 4 * layers


@cache
def fused_layout(architecture: Architecture) -> dict[str, tuple[slice, tuple[int, ...]]]:
    """Returns each weight's slice of the flat vector, and its shape.

    An attention's query, key and value matrices are adjacent in the vector. Here they count as one
    matrix, which has the attention's own name, such as `decoder.0.attention`. Any biases are joined
    in the same way.
    """
    fused: dict[str, tuple[slice, tuple[int, ...]]] = {}
    spans = layout(architecture)
    for name, entry in spans.items():
        if ".query" in name:
            span = slice(entry.start, spans[name.replace(".query", ".value")].stop)
            shape = (len(QUERY_KEY_VALUE) * entry.shape[0], *entry.shape[1:])
            fused[name.replace(".query", "")] = (span, shape)
        elif ".key" not in name and ".value" not in name:
            fused[name] = (slice(entry.start, entry.stop), tuple(entry.shape))
    return fused


def linear_weights(weights: Container[str], layer: str) -> tuple[str, str | None]:
    """Returns the names of a linear layer's matrix and of its bias, if it has one.

    An output layer without a matrix of its own is tied to the embedding.
    """
    bias = f"{layer}.bias"
    return layer if layer in weights else "embedding", bias if bias in weights else None


def table_for(architecture: Architecture, positions: int) -> np.ndarray:
    """Returns a `position_table` that covers at least `positions` positions."""
    if positions <= architecture.longest:
        return _table(architecture)
    if architecture.position_limit:
        raise HorseshoeError(
            f"The input has {positions} tokens, and this model learned {architecture.longest} "
            "positions. Shorten it, or train with another `model.positions`."
        )
    # Round up to a power of two, so that few tables are computed and cached.
    return _table(architecture, 1 << positions.bit_length())


_table = lru_cache(8)(position_table)


def check_examples(architecture: Architecture, examples: Examples) -> int:
    """Checks that the examples fit the model, and returns the length of the longest row.

    The kernels use token ids and lengths as unchecked indices, so a wrong one would corrupt memory.
    """
    inputs = [padded for padded in (examples.tokens, examples.source) if padded]
    labels, size = examples.labels, architecture.vocabulary_size
    needed = 1 if examples.last_only else examples.tokens.lengths
    valid = (
        (examples.source is not None) == (architecture.stacks == "both")
        and all(len(p.values) == len(p.lengths) == len(examples) for p in (*inputs, labels))
        and all(_within(p.lengths, 1, p.values.shape[1]) for p in (*inputs, labels))
        and all(_within(p.values, 0, size - 1) for p in inputs)
        and _within(labels.values, UNLABELLED, size - 1)
        and (labels.lengths == needed).all()
        and (examples.prefixes is None or examples.prefixes.shape == (len(examples),))
    )
    if not valid:
        raise ValueError("these examples have tokens, labels or lengths that do not fit the model")
    return max(int(padded.lengths.max(initial=1)) for padded in inputs)


def _within(numbers: np.ndarray, low: int, high: int) -> bool:
    return bool(numbers.min(initial=low) >= low and numbers.max(initial=high) <= high)
