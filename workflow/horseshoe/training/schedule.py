"""The inputs of each training step: its batch, its dropout key and its learning rate.

All of them are functions of the seed and the step alone. So a checkpoint needs no generator state,
and a run does not depend on the engine or on the other seeds in its job.
"""

import math

import numpy as np

from horseshoe.engines.engine import Block
from horseshoe.models.examples import Examples
from horseshoe.models.settings import Architecture
from horseshoe.models.weights import initial_weights
from horseshoe.training.settings import TrainingSettings

WEIGHTS, ORDER, DROPOUT = range(3)  # independent random streams
KEY_STRIDE = 0x9E3779B9  # the difference between the dropout keys of consecutive steps


class Schedule:
    """A run's batch size and length, and the inputs of any of its steps."""

    def __init__(
        self, settings: TrainingSettings, examples: Examples, fork: tuple[int, ...] = ()
    ) -> None:
        """A non-empty `fork` is mixed into the seeds, to give a fork its own random streams."""
        self.settings, self._fork = settings, fork
        self.rows = len(examples)
        self._orders: dict[int, tuple[int, np.ndarray]] = {}  # each seed's latest epoch and shuffle
        self.batch_size = settings.batch_size
        if settings.batch_tokens:
            self.batch_size = max(1, round(settings.batch_tokens / examples.tokens.lengths.mean()))
        self.epoch = math.ceil(self.rows / self.batch_size)
        self.steps = settings.epochs * self.epoch if settings.epochs else settings.steps

    def generator(self, seed: int, stream: int, *more: int) -> np.random.Generator:
        """Returns a seed's generator for one random stream. `more` selects a substream.

        A setting such as `training.weights_seed` replaces the seed for its own stream.
        """
        settings = self.settings
        fixed = (settings.weights_seed, settings.order_seed, settings.dropout_seed)[stream]
        entropy = [stream, seed if fixed is None else fixed, *more]
        return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=self._fork))

    def initial_state(self, architecture: Architecture, seed: int) -> np.ndarray:
        """Returns a Transformer's initial weights and Adam's two zero moments: [3, parameters]."""
        weights = initial_weights(architecture, self.generator(seed, WEIGHTS))
        state = np.zeros((3, len(weights)), self.settings.dtype)
        state[0] = weights
        return state

    def learning_rates(self, steps: np.ndarray) -> np.ndarray:
        """Returns the learning rate of the update that follows each of these step counts."""
        settings = self.settings
        warmup = settings.warmup_steps
        done = (steps - warmup) / max(self.steps - warmup, 1)
        after = {
            "linear": 1 - done,
            "cosine": (1 + np.cos(np.pi * done)) / 2,
            "inverse-sqrt": np.sqrt(max(warmup, 1) / np.maximum(steps, 1)),
            "constant": 1.0,
        }[settings.schedule]
        return settings.learning_rate * np.where(steps < warmup, steps / max(warmup, 1), after)

    def block(self, seeds: list[int], start: int, stop: int) -> Block:
        """Returns the inputs of the steps from `start` up to, but not including, `stop`."""
        settings = self.settings
        # Adam's bias corrections use Python floats. NumPy's vectorised loops may round differently
        # at the edges of an array, and results must not depend on where a block starts.
        factors = [
            (
                1 / (1 - settings.beta1 ** (step + 1)),
                1 / math.sqrt(1 - settings.beta2 ** (step + 1)),
            )
            for step in range(start, stop)
        ]
        learning_rates = self.learning_rates(np.arange(start, stop))
        batches = np.stack([self._batches(seed, start, stop) for seed in seeds])
        bases = np.array([self.generator(seed, DROPOUT).integers(2**32) for seed in seeds])
        strides = np.arange(start, stop) * KEY_STRIDE
        keys = (bases[:, None] + strides).astype(np.uint32).view(np.int32)
        return Block(batches, keys, np.column_stack([learning_rates, factors]))

    def _batches(self, seed: int, start: int, stop: int) -> np.ndarray:
        """Returns the example indices of each step: [steps, batch size].

        Each epoch is a new shuffle, and a batch may span the end of one and the start of the next.
        """
        first, last = start * self.batch_size, stop * self.batch_size
        epochs = range(first // self.rows, (last - 1) // self.rows + 1)
        parts = [
            self._order(seed, n)[max(first - n * self.rows, 0) : last - n * self.rows]
            for n in epochs
        ]
        return np.concatenate(parts).reshape(stop - start, -1)

    def _order(self, seed: int, epoch: int) -> np.ndarray:
        """Returns an epoch's shuffle. It is kept, since it can take longer than a GPU's block."""
        if seed not in self._orders or self._orders[seed][0] != epoch:
            order = self.generator(seed, ORDER, epoch).permutation(self.rows)
            self._orders[seed] = epoch, order.astype(np.int32)
        return self._orders[seed][1]
