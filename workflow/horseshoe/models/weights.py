"""A model's weights: their names and shapes, their places in one flat vector, and their start."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from horseshoe.models.settings import Architecture


class Slot(NamedTuple):
    start: int
    shape: tuple[int, ...]  # a matrix is [outputs, inputs]

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape)


@cache
def layout(architecture: Architecture) -> dict[str, Slot]:
    settings = architecture.settings
    width, hidden = settings.width, settings.hidden_width
    stacks = ["encoder", "decoder"] if architecture.stacks == "both" else [architecture.stacks]
    shapes: dict[str, tuple[int, ...]] = {
        "embedding": (architecture.vocabulary_size, width),
        "output.bias": (architecture.vocabulary_size,),
    }
    for depth, stack in enumerate(stacks):
        attentions = ["attention", "cross_attention"][: depth + 1]
        for layer in (f"{stack}.{number}" for number in range(settings.layers)):
            for attention in attentions:
                for part in ("query", "key", "value", "out"):
                    shapes[f"{layer}.{attention}.{part}"] = (width, width)
            shapes[f"{layer}.feed_forward.up"] = (hidden, width)
            shapes[f"{layer}.feed_forward.up.bias"] = (hidden,)
            shapes[f"{layer}.feed_forward.down"] = (width, hidden)
            shapes[f"{layer}.feed_forward.down.bias"] = (width,)
            for branch in [*attentions, "feed_forward"]:
                shapes[f"{layer}.{branch}.norm.gain"] = (width,)
                shapes[f"{layer}.{branch}.norm.bias"] = (width,)
    if settings.positions == "learned":
        shapes |= {f"{stack}.positions": (architecture.longest, width) for stack in stacks}
    if settings.norm == "pre":
        shapes |= {f"{s}.norm.{part}": (width,) for s in stacks for part in ("gain", "bias")}
    slots, start = {}, 0
    for name, shape in shapes.items():
        slots[name] = Slot(start, shape)
        start = slots[name].stop
    return slots


def parameter_count(architecture: Architecture) -> int:
    return max(slot.stop for slot in layout(architecture).values())


def initial_weights(architecture: Architecture, generator: np.random.Generator) -> np.ndarray:
    """Xavier-uniform matrices, unit gains and zero biases: [parameters], float32."""
    weights = np.zeros(parameter_count(architecture), np.float32)
    for name, slot in layout(architecture).items():
        if len(slot.shape) == 2:
            gain = math.sqrt(2) if name.endswith(".up") else 1.0
            bound = gain * math.sqrt(6 / sum(slot.shape))
            weights[slot.start : slot.stop] = generator.uniform(-bound, bound, slot.shape).ravel()
        elif name.endswith(".gain"):
            weights[slot.start : slot.stop] = 1
    return weights
