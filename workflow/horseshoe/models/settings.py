"""The `model` section of a config, and the `Architecture` that follows from it and a dataset."""

import math
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, JsonValue, PositiveInt, field_validator, model_validator

from horseshoe.settings import Settings
from horseshoe.user_code import name_or_reference

# Which stacks of layers a model has. A decoder is causal, an encoder is bidirectional, and `both`
# is an encoder-decoder.
Stacks = Literal["decoder", "encoder", "both"]
TYPES = ("transformer", "gpt2", "gru", "lstm")
HUB = "hf:"
FIXED_IN_GPT2 = ("feed_forward", "positions", "position_scale", "norm", "init")
TRANSFORMER_KEYS = ("heads", "inner_dropout", *FIXED_IN_GPT2)


class ModelSettings(Settings):
    type: str = "transformer"
    """`transformer`, `gpt2`, `gru`, `lstm`, your own class as `file.py:Name`, or `hf:NAME` for a
    causal language model from the Hugging Face hub or a folder."""
    revision: str | None = None
    """For a model from the hub: a commit, tag or branch. The commit counts towards the run's
    identity. If null, it is the main branch as it was first downloaded."""
    weights: str | None = None
    """A run's folder or a weights file to start from, in place of random weights. It must be the
    same kind and size of model."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for your own class, which is called as `Name(vocabulary_size,
    **options)`."""
    layers: PositiveInt = 3
    """The number of layers. An encoder-decoder has this many in its encoder and again in its
    decoder."""
    width: PositiveInt = 64
    """The width of the embeddings, and of the residual stream or the recurrent hidden state."""
    heads: PositiveInt = 8
    """The number of attention heads, which must divide `width`."""
    feed_forward: PositiveInt | None = None
    """The width of the feed-forward hidden layer. If null, it is 4 x `width`."""
    dropout: float = Field(default=0.1, ge=0, lt=1)
    """The dropout rate on the embedded input, and on the output of each attention, feed-forward or
    recurrent layer."""
    inner_dropout: float | None = Field(default=None, ge=0, lt=1)
    """The dropout rate on attention weights and on the feed-forward hidden layer. If null, it
    equals `dropout`. GPT-2 has none on the hidden layer."""
    positions: Literal["sinusoidal", "learned", "rotary", "alibi", "none"] = "sinusoidal"
    """The Transformer's position encoding."""
    position_scale: float = Field(default=1.0, ge=0)
    """The factor by which sinusoidal position encodings are multiplied."""
    norm: Literal["post", "pre"] = "post"
    """Where layer norm is applied: `post` after each residual addition, or `pre` before each
    sublayer and once more after the last layer."""
    causal: bool = True
    """If false, a Transformer's attention is bidirectional. Only the objective `classify` allows
    that."""
    init: Literal["xavier", "fairseq", "pytorch"] = "xavier"
    """How a Transformer's weights are initialised: Xavier-uniform throughout, as in fairseq, or as
    in `nn.TransformerEncoderLayer` with fairseq's embeddings."""

    @field_validator("type")
    @classmethod
    def _known_type(cls, value: str) -> str:
        if value.startswith(HUB) and value.removeprefix(HUB).strip():
            return value
        return name_or_reference(value, TYPES)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.revision and not self.hub_name:
            raise ValueError(f"revision is for a type hf:NAME, not {self.type}. Remove it.")
        if self.options and (self.is_built_in or self.hub_name):
            raise ValueError(
                f"options go to your own class, and the type is {self.type}. Remove them, or set "
                "the type to file.py:Name."
            )
        if not self.is_transformer:
            if not self.causal:
                raise ValueError(
                    f"only a transformer can read both ways, and the type is {self.type}. "
                    "Set `causal: true`."
                )
            return self
        if self.width % self.heads:
            raise ValueError(f"heads ({self.heads}) must divide width ({self.width}).")
        if self.position_encoding == "rotary" and self.head_width % 2:
            raise ValueError("rotary positions need an even width / heads. Use fewer heads.")
        return self

    def __hash__(self) -> int:
        """Leaves out `options`, an unhashable dict, so that an architecture can be a cache key."""
        return hash(tuple(value for key, value in self if key != "options"))

    @property
    def is_built_in(self) -> bool:
        return self.type in TYPES

    @property
    def hub_name(self) -> str:
        """The name or folder of a Hugging Face model, and otherwise empty."""
        return self.type.removeprefix(HUB).strip() if self.type.startswith(HUB) else ""

    @property
    def is_transformer(self) -> bool:
        return self.type in ("transformer", "gpt2")

    @property
    def is_gpt2(self) -> bool:
        """GPT-2 has biases in attention, an output matrix of its own, and no output bias. The
        properties below give its other differences."""
        return self.type == "gpt2"

    @property
    def position_encoding(self) -> str:
        return "learned" if self.is_gpt2 else self.positions

    @property
    def pre_norm(self) -> bool:
        return self.is_gpt2 or self.norm == "pre"

    @property
    def activation(self) -> Literal["relu", "gelu"]:
        return "gelu" if self.is_gpt2 else "relu"

    @property
    def embedding_scale(self) -> float:
        return 1.0 if self.is_gpt2 else math.sqrt(self.width)

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @property
    def hidden_width(self) -> int:
        """The width of the feed-forward hidden layer, with its default filled in."""
        return self.feed_forward if self.feed_forward and not self.is_gpt2 else 4 * self.width

    @property
    def inner_rate(self) -> float:
        """The rate of `inner_dropout`, with its default filled in."""
        return self.dropout if self.inner_dropout is None else self.inner_dropout

    @property
    def hidden_rate(self) -> float:
        """The dropout rate on the feed-forward hidden layer."""
        return 0.0 if self.is_gpt2 else self.inner_rate

    def ineffective(self) -> dict[str, str]:
        """Returns the keys that have no effect given the other settings, each with the reason."""
        if not self.is_built_in:
            keys = ["layers", "width", "dropout", *TRANSFORMER_KEYS]
            takes = "has its own settings" if self.hub_name else "is given only model.options"
            return dict.fromkeys(keys, f"{self.type} {takes}")
        if not self.is_transformer:
            return dict.fromkeys(TRANSFORMER_KEYS, f"only a transformer has it, not a {self.type}")
        reasons = {}
        if self.positions != "sinusoidal":
            reasons["position_scale"] = f"it scales sinusoidal positions, not {self.positions}"
        if self.inner_dropout == self.dropout:
            reasons["inner_dropout"] = "it equals model.dropout, as it does when null"
        if self.feed_forward == 4 * self.width:
            reasons["feed_forward"] = "it is 4 x model.width, as it is when null"
        if self.is_gpt2:
            reasons |= dict.fromkeys(FIXED_IN_GPT2, "GPT-2's block fixes it")
        return reasons


@dataclass(frozen=True)
class Architecture:
    """Everything that fixes a model's shape: its settings, and what it needs from the dataset."""

    stacks: Stacks
    settings: ModelSettings
    vocabulary_size: int
    longest: int  # the number of positions that the dataset's longest row needs

    @property
    def position_limit(self) -> int | None:
        """The longest input that the model accepts. Only learned positions have a limit."""
        learned = self.settings.is_transformer and self.settings.position_encoding == "learned"
        return self.longest if learned else None
