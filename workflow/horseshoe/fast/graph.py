"""The Transformer, written once against six operations that each backend provides."""

from enum import IntEnum
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from horseshoe.models.settings import Architecture

V = TypeVar("V")  # a backend's activations: one vector for each token of a stream


class Stream(IntEnum):
    MAIN = 0
    SOURCE = 1  # what a translator's encoder reads
    LAST = 2  # the last token of each main sequence


class Dropout(NamedTuple):
    site: int  # keeps the masks of different places apart
    rate: float

    @property
    def threshold(self) -> int:
        """A value is kept when its 24-bit hash reaches this."""
        return round(self.rate * 2**24)


class Operations(Protocol[V]):
    def embed(self, stream: Stream, learned_positions: str, dropout: Dropout) -> V:
        """Embeddings times the root of the width, plus any positions, then dropout."""

    def linear(self, x: V, weight: str, bias: str | None = None, relu: Dropout | None = None) -> V:
        """An affine map; with `relu`, followed by ReLU and that dropout."""

    def rotate(self, x: V) -> V:
        """Rotary positions, on neighbouring channels of each head."""

    def attend(self, query: V, key: V, value: V, causal: bool, alibi: bool, dropout: Dropout) -> V:
        """Multi-head attention, with dropout on its weights."""

    def add_norm(self, x: V, branch: V, norm: str, dropout: Dropout) -> V:
        """The layer norm of `x` plus the dropped-out branch."""

    def last(self, x: V) -> V:
        """The last token of each sequence."""


class Transformer(Generic[V]):
    """One forward pass, with layer norm after each residual."""

    def __init__(self, ops: Operations[V], architecture: Architecture, training: bool) -> None:
        self.ops = ops
        self.stacks = architecture.stacks
        self.settings = architecture.settings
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
            layer, context = f"{stack}.{number}", x
            if last_only and number == self.settings.layers - 1:
                x = self.ops.last(x)  # other positions now matter only as keys and values
            x = self._attention(f"{layer}.attention", x, context, stack == "decoder", own=True)
            if memory is not None:
                x = self._attention(f"{layer}.cross_attention", x, memory, False, own=False)
            x = self._feed_forward(f"{layer}.feed_forward", x)
        return x

    def _attention(self, name: str, x: V, context: V, causal: bool, own: bool) -> V:
        """Relative positions mean something only within one's `own` sequence."""
        ops, positions = self.ops, self.settings.positions
        query = ops.linear(x, f"{name}.query")
        key = ops.linear(context, f"{name}.key")
        value = ops.linear(context, f"{name}.value")
        if own and positions == "rotary":
            query, key = ops.rotate(query), ops.rotate(key)
        alibi = own and positions == "alibi"
        mixed = ops.attend(query, key, value, causal, alibi, self._dropout(inner=True))
        return ops.add_norm(x, ops.linear(mixed, f"{name}.out"), f"{name}.norm", self._dropout())

    def _feed_forward(self, name: str, x: V) -> V:
        ops = self.ops
        hidden = ops.linear(x, f"{name}.up", f"{name}.up.bias", relu=self._dropout(inner=True))
        branch = ops.linear(hidden, f"{name}.down", f"{name}.down.bias")
        return ops.add_norm(x, branch, f"{name}.norm", self._dropout())

    def _dropout(self, inner: bool = False) -> Dropout:
        rate = self.settings.dropout
        if inner and self.settings.inner_dropout is not None:
            rate = self.settings.inner_dropout
        self.sites += 1
        return Dropout(self.sites, rate if self.training else 0.0)


def last_site(architecture: Architecture) -> int:
    """Sites count from 1: one for each embedding, and two for each attention or feed-forward."""
    layers = architecture.settings.layers
    return 2 + 10 * layers if architecture.stacks == "both" else 1 + 4 * layers


def position_table(architecture: Architecture) -> np.ndarray:
    """The fixed numbers behind the model's positions, in float64.

    Sinusoidal: what is added, [positions, width]. Rotary: sines and cosines in turn,
    [positions, head width]. ALiBi: the slopes, [heads]. Otherwise unused.
    """
    settings = architecture.settings
    if settings.positions == "alibi":
        return 2 ** (-8 * np.arange(1, settings.heads + 1) / settings.heads)
    rotary = settings.positions == "rotary"
    width = settings.head_width if rotary else settings.width
    channels = np.arange(width)
    angles = np.arange(architecture.longest)[:, None] / 10_000 ** (channels // 2 * 2 / width)
    waves = np.where(channels % 2, np.cos(angles), np.sin(angles))
    return waves if rotary else settings.position_scale * waves
