"""The same training in JAX: `scan` over steps, `vmap` over seeds, all under one `jit`."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from horseshoe.engines.engine import CLIP_EPSILON, Block
from horseshoe.engines.graph import NORM_EPSILON, last_site, linear_weights
from horseshoe.models.examples import UNLABELLED, Examples
from horseshoe.models.positions import position_table
from horseshoe.models.settings import Architecture
from horseshoe.models.weights import by_name
from horseshoe.training.settings import TrainingSettings

Array = Any
Weights = dict[str, Array]


class JaxRival:
    """Trains the same Transformers as the baseline.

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
        self._last_only = examples.last_only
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
            gradient = clipping * unclipped + settings.coupled_decay * weights[name]
            means[name] += (1 - settings.beta1) * (gradient - means[name])
            squares[name] += (1 - settings.beta2) * (gradient**2 - squares[name])
            denominator = jnp.sqrt(squares[name]) * second_correction + settings.epsilon
            weights[name] -= learning_rate * first_correction * means[name] / denominator
        return [weights, means, squares], jnp.stack([loss, norm])

    def _loss(self, w: Weights, key: Array, tokens: Array, lengths: Array, labels: Array) -> Array:
        architecture, settings = self._architecture, self._architecture.settings
        keys, stack = iter(jax.random.split(key, last_site(architecture))), architecture.stacks

        def drop(x: Array, rate: float = settings.dropout) -> Array:
            if not rate:
                return x
            return jnp.where(jax.random.bernoulli(next(keys), 1 - rate, x.shape), x / (1 - rate), 0)

        def linear(x: Array, name: str) -> Array:
            matrix, bias = linear_weights(w, name)
            return x @ w[matrix].T + w[bias] if bias else x @ w[matrix].T

        def norm(x: Array, name: str, applies: bool) -> Array:
            if not applies:
                return x
            normal = jax.nn.standardize(x, epsilon=NORM_EPSILON)
            return normal * w[f"{name}.norm.gain"] + w[f"{name}.norm.bias"]

        indices, pre = jnp.arange(tokens.shape[1]), settings.pre_norm
        causal, unpadded = indices <= indices[:, None], indices < lengths[:, None, None, None]
        visible = causal if stack == "decoder" else unpadded
        table = w.get(f"{stack}.positions", position_table(architecture))[: len(indices)]
        activation = jax.nn.gelu if settings.is_gpt2 else jax.nn.relu
        x = drop(w["embedding"][tokens] * settings.embedding_scale + table)
        for layer in range(settings.layers):
            name = f"{stack}.{layer}.attention"
            inputs = norm(x, name, pre)
            q, k, v = (
                linear(inputs, f"{name}.{part}").reshape(*tokens.shape, settings.heads, -1)
                for part in ("query", "key", "value")
            )
            scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / math.sqrt(settings.head_width)
            pattern = drop(jax.nn.softmax(jnp.where(visible, scores, -jnp.inf)))
            mixed = jnp.einsum("bhqk,bkhd->bqhd", pattern, v).reshape(x.shape)
            x = norm(x + drop(linear(mixed, f"{name}.out")), name, not pre)
            name = f"{stack}.{layer}.feed_forward"
            hidden = drop(
                activation(linear(norm(x, name, pre), f"{name}.up")), settings.hidden_rate
            )
            x = norm(x + drop(linear(hidden, f"{name}.down")), name, not pre)
        if self._last_only:
            x = x[jnp.arange(len(x)), lengths - 1, None]
        log_probabilities = jax.nn.log_softmax(linear(norm(x, stack, pre), "output"))
        counted = labels != UNLABELLED
        losses = -jnp.take_along_axis(log_probabilities, jnp.maximum(labels, 0)[..., None], -1)[
            ..., 0
        ]
        return (losses * counted).sum() / counted.sum()
