"""Predicts the kernels' work for a model, and measures how fast this machine does such work.

Work is counted in floating-point operations. What is not a matrix product counts as the operations
that a product would do in the same time, which were read from profiles of `horseshoe bench train`.
"""

import time
from types import SimpleNamespace
from typing import Any

import numpy as np

from horseshoe.engines.engine import Block
from horseshoe.engines.native.engine import NativeEngine
from horseshoe.models.examples import Examples
from horseshoe.models.settings import Architecture, ModelSettings
from horseshoe.models.weights import GATES, initial_weights, parameter_count

PRODUCT_SHARE = 0.8  # of a large model's step; it makes the unit that of the benchmark's GFLOP/s
ADAM = 110  # for each weight
ELEMENTWISE = 1000  # for each channel of a token in a layer: norms, dropout and copies
ATTENTION_BY_CHANNEL, ATTENTION_BY_HEAD = 17, 130  # for each pair of a query and a key
RECURRENT_ELEMENTWISE = 250  # for each gate of a channel
RECURRENT_SLOWDOWN = 1.25  # half of the products have only a row for each sequence
LENGTH_SPREAD = 1.15  # the mean square of the rows' lengths, over the square of their mean


def row_operations(architecture: Architecture, tokens: float, last_only: bool) -> float:
    """Returns the work of one row's forward and backward pass. The forward pass is a third."""
    settings, stacks = architecture.settings, 2 if architecture.stacks == "both" else 1
    layers, weights = stacks * settings.layers, parameter_count(architecture)
    if settings.type in GATES:
        gates = RECURRENT_ELEMENTWISE * GATES[settings.type] * settings.width
        return PRODUCT_SHARE * tokens * (RECURRENT_SLOWDOWN * 6 * weights + layers * gates)
    if last_only:  # the last layer computes only keys and values for the other tokens
        layers -= 1
        weights -= settings.width * (2 * settings.width + 2 * settings.hidden_width)
    pairs = LENGTH_SPREAD * tokens**2 * (0.5 if architecture.stacks == "decoder" else 1)
    pair = ATTENTION_BY_CHANNEL * settings.width + ATTENTION_BY_HEAD * settings.heads
    layer = ELEMENTWISE * settings.width * tokens + pairs * pair
    return PRODUCT_SHARE * (6 * weights * tokens + layers * layer)


def step_operations(architecture: Architecture, rows: int, tokens: float, last_only: bool) -> float:
    """Returns the work of one training step."""
    update = PRODUCT_SHARE * ADAM * parameter_count(architecture)
    return rows * row_operations(architecture, tokens, last_only) + update


def measure_gflops(seconds: float = 0.5) -> float:
    """Trains a middling model on one core for about this long, and returns its speed."""
    rows, tokens, generator = 8, 22, np.random.default_rng(0)
    architecture = Architecture("decoder", ModelSettings(layers=2, width=128), 100, tokens)
    examples = Examples.next_token(generator.integers(100, size=(rows, tokens + 1)).tolist())
    weights = initial_weights(architecture, generator)
    zero = dict.fromkeys(("weight_decay", "coupled_decay", "label_smoothing"), 0)
    settings: Any = SimpleNamespace(
        beta1=0.9, beta2=0.999, epsilon=1e-7, clip=1, dtype="float32", threads=1, **zero
    )
    state = np.stack([weights, 0 * weights, 0 * weights])
    engine, steps = NativeEngine(architecture, settings, examples, [state]), 10
    batches = np.tile(np.arange(rows), (1, steps, 1))
    block = Block(batches, np.zeros((1, steps), np.int32), np.tile([1e-4, 1, 1], (steps, 1)))
    rounds: list[float] = []
    while sum(rounds) < seconds:
        began = time.thread_time()
        engine.advance(block)
        rounds.append(time.thread_time() - began)
    work = steps * step_operations(architecture, rows, tokens, last_only=False)
    return work / float(np.median(rounds)) / 1e9
