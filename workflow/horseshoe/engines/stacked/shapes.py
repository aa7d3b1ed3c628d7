"""Chooses the tensor shapes that batches are packed into.

A CUDA graph works on fixed shapes, but batches differ in their number of tokens. So a few shapes
are fitted to a sample of batches, and each step uses the smallest one that holds its batch.
"""

from typing import NamedTuple

import numpy as np

SAMPLES = 2_000  # random batches that the shapes are fitted to
USUAL_SHAPES = 8
TOKEN_QUANTILES, WIDTH_QUANTILE = (0.05, 0.999), 0.99
# The share of packed tokens that should be real and not padding: 90%, plus a margin for sampling
# error.
WANTED_SHARE = 0.905
# With fewer parameters than this in a stack, a kernel finishes before the next one is launched, so
# padding costs no time.
SMALLEST_STACK = 15_000_000


class Shape(NamedTuple):
    """The size of a packed batch. Each field has one entry for each `Stream`."""

    tokens: tuple[int, ...]  # the capacity for one seed's batch, with its rows laid end to end
    widths: tuple[int, ...]  # the capacity for one padded row, in attention


class Shapes:
    """The shapes for a dataset, from smallest to largest.

    Those in `usual` differ only in `tokens`. `all` adds a last one that holds any batch, and is
    rarely needed.
    """

    def __init__(self, lengths: list[np.ndarray], batch_size: int, seeds: int) -> None:
        self._lengths = lengths  # the length of every example, for each stream
        generator = np.random.default_rng(0)
        self.sample = generator.integers(
            len(lengths[0]), size=(seeds, SAMPLES, batch_size), dtype=np.int32
        )
        tokens, widths = self._needs(self.sample)
        least, most = np.quantile(tokens, TOKEN_QUANTILES, axis=0)
        capacities = np.unique(np.ceil(np.linspace(least, most, USUAL_SHAPES)).astype(int), axis=0)
        usual = np.quantile(widths, WIDTH_QUANTILE, axis=0, method="higher")
        self.usual = [Shape(tuple(rung.tolist()), tuple(usual.tolist())) for rung in capacities]
        longest = tuple(int(each.max()) for each in lengths)
        self.all = [*self.usual, Shape(tuple(batch_size * n for n in longest), longest)]

    def choose(self, batches: np.ndarray) -> np.ndarray:
        """Returns the index of the smallest shape that holds each step of [seeds, steps, rows]."""
        needs = np.stack(self._needs(batches), 1)  # [steps, 2, streams]
        return (needs[:, None] <= np.array(self.all)).all((2, 3)).argmax(1)

    def real_share(self, batches: np.ndarray) -> float:
        """Returns the share of these steps' packed tokens that are real, and not padding."""
        capacity = np.array([sum(shape.tokens) for shape in self.all])[self.choose(batches)].sum()
        return sum(int(each[batches].sum()) for each in self._lengths) / (len(batches) * capacity)

    def _needs(self, batches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the token count and row width that each step needs, both [steps, streams]."""
        chosen = np.stack([each[batches] for each in self._lengths], -1)
        return chosen.sum(2).max(0), chosen.max((0, 2))


def stack_size(lengths: list[np.ndarray], batch_size: int, seeds: int, parameters: int) -> int:
    """Returns how many seeds go into one stack.

    Every seed in a stack is padded to the one whose batch has the most tokens, so a larger stack
    wastes more. A group of large models is therefore split into equal stacks, of the largest size
    that keeps the padding small.
    """
    sizes = [n for n in range(seeds, 0, -1) if seeds % n == 0 and n * parameters >= SMALLEST_STACK]
    for size in sizes[:-1]:
        shapes = Shapes(lengths, batch_size, size)
        if shapes.real_share(shapes.sample) >= WANTED_SHARE:
            return size
    return min(sizes, default=seeds)
