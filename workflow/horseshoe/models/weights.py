"""A built-in model's weights as one flat vector: their layout, and a Transformer's initial values.

The fast engines train this vector directly. `by_name` and `flatten` convert between it and the
named arrays of a module or a weights file.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from horseshoe.models.settings import Architecture

Shapes = dict[str, tuple[int, ...]]

# The number of gates in a recurrent cell.
GATES = {"gru": 3, "lstm": 4}
GPT2_DEVIATION = 0.02
XAVIER_GAINS = {
    "xavier": {"up": math.sqrt(2)},
    "fairseq": dict.fromkeys(("query", "key", "value"), math.sqrt(0.5)),
    "pytorch": dict.fromkeys(("query", "key", "value"), math.sqrt(0.5)),
}
# These are drawn as `nn.Linear` draws them, uniformly within one over the root of the inputs.
LIKE_NN_LINEAR = {
    "fairseq": (".up", ".up.bias", ".down", ".down.bias"),
    "pytorch": (".up", ".up.bias", ".down", ".down.bias", ".out"),
}


class Span(NamedTuple):
    """Where one weight lies in the flat vector."""

    start: int
    shape: tuple[int, ...]  # a matrix is [outputs, inputs]

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)


@cache
def layout(architecture: Architecture) -> dict[str, Span]:
    """Returns each weight's span in the flat vector, by its name in a weights file."""
    shapes = _recurrent_shapes if architecture.settings.type in GATES else _transformer_shapes
    both = architecture.stacks == "both"
    stacks: list[str] = ["encoder", "decoder"] if both else [architecture.stacks]
    spans, start = {}, 0
    for name, shape in shapes(architecture, stacks).items():
        spans[name] = Span(start, shape)
        start = spans[name].stop
    return spans


def _recurrent_shapes(architecture: Architecture, stacks: list[str]) -> Shapes:
    settings, size = architecture.settings, architecture.vocabulary_size
    width, gates = settings.width, GATES[settings.type] * settings.width
    shapes: Shapes = {"embedding.weight": (size, width)}
    for stack in stacks:
        for cell in (f"{stack}.layers.{number}.cell" for number in range(settings.layers)):
            shapes |= {f"{cell}.weight_{source}_l0": (gates, width) for source in ("ih", "hh")}
            shapes |= {f"{cell}.bias_{source}_l0": (gates,) for source in ("ih", "hh")}
    return shapes | {"output.weight": (size, width), "output.bias": (size,)}


def _transformer_shapes(architecture: Architecture, stacks: list[str]) -> Shapes:
    settings, size = architecture.settings, architecture.vocabulary_size
    width, hidden = settings.width, settings.hidden_width
    shapes: Shapes = {"embedding": (size, width)}
    shapes |= {"output": (size, width)} if settings.is_gpt2 else {"output.bias": (size,)}
    for depth, stack in enumerate(stacks):
        attentions = ["attention", "cross_attention"][: depth + 1]
        for layer in (f"{stack}.{number}" for number in range(settings.layers)):
            for attention in attentions:
                names = [f"{layer}.{attention}.{part}" for part in ("query", "key", "value", "out")]
                shapes |= dict.fromkeys(names, (width, width))
                if settings.is_gpt2:
                    shapes |= {f"{name}.bias": (width,) for name in names}
            shapes[f"{layer}.feed_forward.up"] = (hidden, width)
            shapes[f"{layer}.feed_forward.up.bias"] = (hidden,)
            shapes[f"{layer}.feed_forward.down"] = (width, hidden)
            shapes[f"{layer}.feed_forward.down.bias"] = (width,)
            for branch in [*attentions, "feed_forward"]:
                shapes[f"{layer}.{branch}.norm.gain"] = (width,)
                shapes[f"{layer}.{branch}.norm.bias"] = (width,)
    if settings.position_encoding == "learned":
        shapes |= {f"{stack}.positions": (architecture.longest, width) for stack in stacks}
    if settings.pre_norm:
        shapes |= {f"{s}.norm.{part}": (width,) for s in stacks for part in ("gain", "bias")}
    return shapes


def by_name(architecture: Architecture, flat: Any) -> dict[str, Any]:
    """Splits an array or tensor of shape [..., parameters] into a view of each named weight."""
    return {
        name: flat[..., span.start : span.stop].reshape(*flat.shape[:-1], *span.shape)
        for name, span in layout(architecture).items()
    }


def flatten(architecture: Architecture, named: dict[str, np.ndarray]) -> np.ndarray:
    """Joins named weights into the flat vector. This is the inverse of `by_name`."""
    return np.concatenate([named[name].ravel() for name in layout(architecture)])


def parameter_count(architecture: Architecture) -> int:
    """Returns the number of parameters, without building the model.

    It is exact for the built-in types. For a user's class it is only a guess: the size of a
    Transformer with the same settings.
    """
    return max(span.stop for span in layout(architecture).values())


def initial_weights(architecture: Architecture, generator: np.random.Generator) -> np.ndarray:
    """Draws the flat float32 vector from which training starts, as the settings specify.

    Layer-norm gains start at 1. Biases start at 0, except those in `LIKE_NN_LINEAR`.
    """
    spans = layout(architecture)
    weights = np.zeros(parameter_count(architecture), np.float32)
    settings = architecture.settings
    for name, weight in by_name(architecture, weights).items():
        part = name.rpartition(".")[2]
        if part == "gain":
            weight[:] = 1
        elif settings.is_gpt2:
            # The two projections into the residual stream start smaller in a deeper model.
            depth = 2 * settings.layers if part in ("out", "down") else 1
            if weight.ndim == 2:
                weight[:] = generator.normal(0, GPT2_DEVIATION / math.sqrt(depth), weight.shape)
        elif settings.init != "xavier" and part in ("embedding", "positions"):
            weight[:] = generator.normal(0, settings.width**-0.5, weight.shape)
        elif name.endswith(LIKE_NN_LINEAR.get(settings.init, ())):
            bound = spans[name.removesuffix(".bias")].shape[1] ** -0.5
            weight[:] = generator.uniform(-bound, bound, weight.shape)
        elif weight.ndim == 2:
            gain = XAVIER_GAINS[settings.init].get(part, 1.0)
            bound = gain * math.sqrt(6 / sum(weight.shape))
            weight[:] = generator.uniform(-bound, bound, weight.shape)
    return weights
