"""What fixes a model's shape."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from horseshoe.settings import Settings

Kind = Literal["language", "translator", "acceptor"]
# A decoder is causal, an encoder reads both ways, and `both` is an encoder-decoder.
Stacks = Literal["decoder", "encoder", "both"]
STACKS: dict[str, Stacks] = {"language": "decoder", "translator": "both", "acceptor": "encoder"}


class ModelSettings(Settings):
    layers: PositiveInt = 3
    """Layers; a translator has this many in its encoder and in its decoder."""
    width: PositiveInt = 64
    """Width of the embeddings and the residual stream."""
    heads: PositiveInt = 8
    """Attention heads; they must divide the width."""
    feed_forward: PositiveInt | None = None
    """Width of the feed-forward hidden layer; 4 x width if null."""
    dropout: float = Field(default=0.1, ge=0, lt=1)
    """Dropout on the embedded input, the attention output and the feed-forward output."""
    inner_dropout: float | None = Field(default=None, ge=0, lt=1)
    """Dropout on attention weights and the feed-forward hidden layer; as `dropout` if null."""
    positions: Literal["sinusoidal", "learned", "rotary", "alibi", "none"] = "sinusoidal"
    """How the model is told where a token stands."""
    position_scale: float = Field(default=1.0, ge=0)
    """Factor on sinusoidal positions."""
    norm: Literal["post", "pre"] = "post"
    """Layer norm after each residual; or before each branch, and once more after the last layer."""

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"heads ({self.heads}) must divide width ({self.width}).")
        if self.positions == "rotary" and self.head_width % 2:
            raise ValueError("rotary positions need an even width / heads. Use fewer heads.")
        return self

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @property
    def hidden_width(self) -> int:
        return self.feed_forward or 4 * self.width


@dataclass(frozen=True)
class Architecture:
    stacks: Stacks
    settings: ModelSettings
    vocabulary_size: int
    longest: int  # the most positions in a sequence
