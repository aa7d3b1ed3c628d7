"""The Transformer. This file is its definition, and the fast engines are tested against it.

Activations have the shape [rows, positions, width]. `visible` is the attention mask: it is true
where a query may attend to a key, and broadcasts to [rows, heads, queries, keys]. `memory` is the
encoder's output, as in `nn.Transformer`.

On every engine, the weights are those that `weights.layout` lists, and training starts from
`weights.initial_weights`. The values that `__init__` gives them are overwritten.
"""

import math

import torch
from torch import Tensor, nn

from horseshoe.models.layers import Dropout, HookPoint
from horseshoe.models.positions import position_table
from horseshoe.models.settings import Architecture, ModelSettings


class Transformer(nn.Module):
    """A decoder, an encoder, or an encoder-decoder.

    The output matrix is tied to the embedding, except in GPT-2.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        stacks, size = architecture.stacks, architecture.vocabulary_size
        self.embedding = nn.Embedding(size, architecture.settings.width)
        self.encoder = None if stacks == "decoder" else Stack(architecture)
        self.decoder = None if stacks == "encoder" else Stack(architecture, stacks == "both")
        self.output = None
        if architecture.settings.is_gpt2:
            self.output = nn.Linear(architecture.settings.width, size, bias=False)
        else:
            self.output_bias = nn.Parameter(torch.zeros(size))

    def forward(
        self,
        tokens: Tensor,  # [rows, positions], padded on the right
        # The encoder's input in an encoder-decoder, in the same form.
        source: Tensor | None = None,
        # [rows]: the lengths of the encoder's input, if it is padded
        lengths: Tensor | None = None,
        prefixes: Tensor | None = None,  # [rows]: the length of each row's bidirectional prefix
    ) -> Tensor:
        """Returns the logits, [rows, positions, vocabulary]."""
        x = unpadded = None
        if self.encoder is not None:
            read = tokens if self.decoder is None else source
            if read is None:
                raise TypeError("an encoder-decoder needs a source")
            keys = torch.arange(read.shape[1], device=read.device)
            unpadded = keys < (len(keys) if lengths is None else lengths[:, None, None, None])
            x = self.encoder(self.embedding(read), unpadded)
        if self.decoder is not None:
            keys = torch.arange(tokens.shape[1], device=tokens.device)
            visible = keys <= keys[:, None]
            if prefixes is not None:
                visible = visible | (keys < prefixes[:, None, None, None])
            x = self.decoder(self.embedding(tokens), visible, x, unpadded)
        assert x is not None
        if self.output is not None:
            return self.output(x)
        return nn.functional.linear(x, self.embedding.weight, self.output_bias)


class Stack(nn.Module):
    """An encoder or a decoder: the position encoding, and then the layers."""

    def __init__(self, architecture: Architecture, reads_memory: bool = False) -> None:
        super().__init__()
        self.architecture, settings = architecture, architecture.settings
        if settings.position_encoding == "learned":
            self.positions = nn.Parameter(torch.zeros(architecture.longest, settings.width))
        self.dropout = Dropout(settings.dropout)
        self.embedded = HookPoint()
        self.layers = nn.ModuleList(Layer(settings, reads_memory) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(settings.width) if settings.pre_norm else nn.Identity()

    def forward(
        self,
        x: Tensor,
        visible: Tensor,
        memory: Tensor | None = None,
        memory_visible: Tensor | None = None,
    ) -> Tensor:
        settings = self.architecture.settings
        table = torch.from_numpy(position_table(self.architecture, x.shape[1])).to(x)
        x = x * settings.embedding_scale
        if settings.position_encoding == "sinusoidal":
            x = x + table
        elif settings.position_encoding == "learned":
            x = x + self.positions[: x.shape[1]]
        x = self.embedded(self.dropout(x))
        for layer in self.layers:
            x = layer(x, visible, table, memory, memory_visible)
        return self.norm(x)


class Layer(nn.Module):
    """Self-attention, cross-attention if there is an encoder to read, and a feed-forward layer."""

    def __init__(self, settings: ModelSettings, reads_memory: bool) -> None:
        super().__init__()
        self.pre_norm = settings.pre_norm
        self.attention = Attention(settings)
        self.cross_attention = Attention(settings) if reads_memory else None
        self.feed_forward = FeedForward(settings)
        self.residual = HookPoint()

    def forward(
        self,
        x: Tensor,
        visible: Tensor,
        table: Tensor,
        memory: Tensor | None,
        memory_visible: Tensor | None,
    ) -> Tensor:
        x = self._add(self.attention, x, visible=visible, table=table)
        if self.cross_attention is not None:
            x = self._add(self.cross_attention, x, visible=memory_visible, memory=memory)
        return self.residual(self._add(self.feed_forward, x))

    def _add(self, branch: "Attention | FeedForward", x: Tensor, **more: Tensor | None) -> Tensor:
        """Applies a sublayer with its residual connection and its layer norm."""
        if self.pre_norm:
            return x + branch(branch.norm(x), **more)
        return branch.norm(x + branch(x, **more))


class Attention(nn.Module):
    """Multi-head attention. `Layer` applies its `norm`, before or after it."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.query = nn.Linear(width, width, bias=settings.is_gpt2)
        self.key = nn.Linear(width, width, bias=settings.is_gpt2)
        self.value = nn.Linear(width, width, bias=settings.is_gpt2)
        self.pattern = HookPoint()  # [rows, heads, queries, keys]
        self.inner_dropout = Dropout(settings.inner_rate)
        self.heads = HookPoint()  # [rows, heads, queries, head width]
        self.out = nn.Linear(width, width, bias=settings.is_gpt2)
        self.dropout = Dropout(settings.dropout)
        self.norm = nn.LayerNorm(width)

    def forward(
        self, x: Tensor, visible: Tensor, table: Tensor | None = None, memory: Tensor | None = None
    ) -> Tensor:
        """Attends to `memory` if it is given, and otherwise to `x` itself.

        `table` is the `position_table`, which rotary positions and ALiBi need.
        """
        settings, context = self.settings, x if memory is None else memory
        query, key, value = (
            projected.unflatten(-1, (settings.heads, -1)).transpose(1, 2)
            for projected in (self.query(x), self.key(context), self.value(context))
        )
        if table is not None and settings.position_encoding == "rotary":
            query, key = _rotate(query, table), _rotate(key, table)
        scores = query @ key.mT / math.sqrt(settings.head_width)
        if table is not None and settings.position_encoding == "alibi":
            indices = torch.arange(x.shape[1], device=x.device)
            scores = scores - table[:, None, None] * (indices - indices[:, None]).abs()
        pattern = self.pattern(scores.masked_fill(~visible, -math.inf).softmax(-1))
        # Dropout takes [rows, queries, channels]. Every engine numbers the channels of attention
        # weights as key * heads + head, so that all of them draw the same mask.
        dropped = self.inner_dropout(pattern.permute(0, 2, 3, 1).flatten(2))
        pattern = dropped.unflatten(2, (-1, settings.heads)).permute(0, 3, 1, 2)
        return self.dropout(self.out(self.heads(pattern @ value).transpose(1, 2).flatten(2)))


class FeedForward(nn.Module):
    """Two linear layers with a ReLU or a GELU between them. `Layer` applies its `norm`."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.up = nn.Linear(settings.width, settings.hidden_width)
        self.activation = nn.ReLU() if settings.activation == "relu" else nn.GELU("tanh")
        self.hidden = HookPoint()
        self.inner_dropout = Dropout(settings.hidden_rate)
        self.down = nn.Linear(settings.hidden_width, settings.width)
        self.dropout = Dropout(settings.dropout)
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.hidden(self.activation(self.up(x)))
        return self.dropout(self.down(self.inner_dropout(hidden)))


def _rotate(x: Tensor, table: Tensor) -> Tensor:
    """Applies rotary positions: rotates each pair of adjacent channels by its position's angle."""
    sin, cos, even, odd = table[:, ::2], table[:, 1::2], x[..., ::2], x[..., 1::2]
    return torch.stack([even * cos - odd * sin, even * sin + odd * cos], -1).flatten(-2)


def stored_name(parameter: str) -> str:
    """Returns the name that a parameter has in a weights file and in `weights.layout`.

    For example, `decoder.layers.0.attention.key.weight` is stored as `decoder.0.attention.key`.
    """
    name = parameter.replace(".layers.", ".").replace("norm.weight", "norm.gain")
    return name.replace("output_bias", "output.bias").removesuffix(".weight")
