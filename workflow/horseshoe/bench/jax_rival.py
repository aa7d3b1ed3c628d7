"""The same training in JAX: `scan` over steps, `vmap` over seeds, all under one `jit`."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from horseshoe.engines.engine import CLIP_EPSILON, Block
from horseshoe.engines.graph import NORM_EPSILON, last_site
from horseshoe.models.examples import UNLABELLED, Examples
from horseshoe.models.positions import position_table
from horseshoe.models.settings import Architecture
from horseshoe.models.weights import by_name
from horseshoe.training.settings import TrainingSettings

Array = Any
Weights = dict[str, Array]


class JaxRival:
    """Trains the same two models as the baseline.

    JAX needs fixed shapes, so every row is padded to the length of the dataset's longest.
    """

    def __init__(
        self,
        architecture: Architecture,
        settings: TrainingSettings,
        examples: Examples,
        states: list[np.ndarray],
    ) -> None:
        self._architecture, self._settings = architecture, settings
        arrays = (examples.tokens.values, examples.tokens.lengths, examples.labels.values)
        self._data = [jnp.asarray(array) for array in arrays]
        stacked = jnp.asarray(np.stack(states, 1), jnp.float32)  # [3, seeds, parameters]
        self._state = [by_name(architecture, part) for part in stacked]
        self._advance = jax.jit(jax.vmap(self._scan, (0, 0, 0, None)), donate_argnums=0)

    def advance(self, block: Block) -> np.ndarray:
        """Takes the block's steps. Returns each one's loss and gradient norm: [seeds, steps, 2]."""
        self._state, report = self._advance(self._state, *block)
        return np.asarray(report)

    def _scan(self, state: list[Weights], *steps: Array) -> tuple[list[Weights], Array]:
        return jax.lax.scan(self._step, state, steps)

    def _step(self, state: list[Weights], step: Array) -> tuple[list[Weights], Array]:
        (weights, means, squares), settings = state, self._settings
        rows, key, (learning_rate, first_correction, second_correction) = step
        batch = [array[rows] for array in self._data]
        loss, gradients = jax.value_and_grad(self._loss)(weights, jax.random.key(key), *batch)
        norm = jnp.sqrt(sum((gradient**2).sum() for gradient in gradients.values()))
        clipping = jnp.minimum((settings.clip or math.inf) / (norm + CLIP_EPSILON), 1)
        for name, unclipped in gradients.items():
            gradient = clipping * unclipped
            means[name] += (1 - settings.beta1) * (gradient - means[name])
            squares[name] += (1 - settings.beta2) * (gradient**2 - squares[name])
            denominator = jnp.sqrt(squares[name]) * second_correction + settings.epsilon
            weights[name] -= learning_rate * first_correction * means[name] / denominator
        return [weights, means, squares], jnp.stack([loss, norm])

    def _loss(self, w: Weights, key: Array, tokens: Array, lengths: Array, labels: Array) -> Array:
        architecture, settings = self._architecture, self._architecture.settings
        keys, stack = iter(jax.random.split(key, last_site(architecture))), architecture.stacks

        def drop(x: Array) -> Array:
            kept = 1 - settings.dropout
            return jnp.where(jax.random.bernoulli(next(keys), kept, x.shape), x / kept, 0)

        def add_norm(x: Array, branch: Array, name: str) -> Array:
            normal = jax.nn.standardize(x + drop(branch), epsilon=NORM_EPSILON)
            return normal * w[f"{name}.norm.gain"] + w[f"{name}.norm.bias"]

        indices = jnp.arange(tokens.shape[1])
        causal, unpadded = indices <= indices[:, None], indices < lengths[:, None, None, None]
        visible = causal if stack == "decoder" else unpadded
        table = position_table(architecture, len(indices))
        x = drop(w["embedding"][tokens] * math.sqrt(settings.width) + table)
        for layer in range(settings.layers):
            name = f"{stack}.{layer}.attention"
            q, k, v = (
                (x @ w[f"{name}.{part}"].T).reshape(*tokens.shape, settings.heads, -1)
                for part in ("query", "key", "value")
            )
            scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / math.sqrt(settings.head_width)
            pattern = drop(jax.nn.softmax(jnp.where(visible, scores, -jnp.inf)))
            mixed = jnp.einsum("bhqk,bkhd->bqhd", pattern, v).reshape(x.shape)
            x = add_norm(x, mixed @ w[f"{name}.out"].T, name)
            name = f"{stack}.{layer}.feed_forward"
            hidden = drop(jax.nn.relu(x @ w[f"{name}.up"].T + w[f"{name}.up.bias"]))
            x = add_norm(x, hidden @ w[f"{name}.down"].T + w[f"{name}.down.bias"], name)
        if stack == "encoder":
            x = x[jnp.arange(len(x)), lengths - 1, None]
        log_probabilities = jax.nn.log_softmax(x @ w["embedding"].T + w["output.bias"])
        counted = labels != UNLABELLED
        losses = -jnp.take_along_axis(log_probabilities, jnp.maximum(labels, 0)[..., None], -1)[
            ..., 0
        ]
        return (losses * counted).sum() / counted.sum()
