"""The few fixed shapes that a step's tokens are packed into, so that each can be captured."""

from typing import NamedTuple

import numpy as np

SAMPLES = 2_000  # random batches that the shapes are fitted to
USUAL_SHAPES = 8
TOKEN_QUANTILES, WIDTH_QUANTILE = (0.05, 0.999), 0.99
WANTED_SHARE = 0.905  # of real tokens: nine in ten, with room for the sample's error
# Kernels for fewer weights than this end before the next is launched, so padding is free.
SMALLEST_STACK = 15_000_000


class Shape(NamedTuple):
    """Each field has a number for each stream."""

    tokens: tuple[int, ...]  # room for one seed's batch, laid end to end
    widths: tuple[int, ...]  # room for one row, in attention


class Shapes:
    """The usual shapes differ only in `tokens`. The last one holds any batch, and is rare."""

    def __init__(self, lengths: list[np.ndarray], batch_size: int, seeds: int) -> None:
        self._lengths = lengths  # by stream
        generator = np.random.default_rng(0)
        self.sample = generator.integers(
            len(lengths[0]), size=(seeds, SAMPLES, batch_size), dtype=np.int32
        )
        tokens, widths = self._needs(self.sample)
        least, most = np.quantile(tokens, TOKEN_QUANTILES, axis=0)
        rungs = np.unique(np.ceil(np.linspace(least, most, USUAL_SHAPES)).astype(int), axis=0)
        usual = np.quantile(widths, WIDTH_QUANTILE, axis=0, method="higher")
        self.usual = [Shape(tuple(rung.tolist()), tuple(usual.tolist())) for rung in rungs]
        longest = tuple(int(each.max()) for each in lengths)
        self.all = [*self.usual, Shape(tuple(batch_size * n for n in longest), longest)]

    def choose(self, batches: np.ndarray) -> np.ndarray:
        """For each step of [seeds, steps, rows], the number of the first shape that holds it."""
        needs = np.stack(self._needs(batches), 1)  # [steps, 2, streams]
        return (needs[:, None] <= np.array(self.all)).all((2, 3)).argmax(1)

    def real_share(self, batches: np.ndarray) -> float:
        """Of the tokens that these steps put through the matrix products."""
        room = np.array([sum(shape.tokens) for shape in self.all])[self.choose(batches)].sum()
        return sum(int(each[batches].sum()) for each in self._lengths) / (len(batches) * room)

    def _needs(self, batches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tokens and the width, each [steps, streams]."""
        chosen = np.stack([each[batches] for each in self._lengths], -1)
        return chosen.sum(2).max(0), chosen.max((0, 2))


def stack_size(lengths: list[np.ndarray], batch_size: int, seeds: int, parameters: int) -> int:
    """How many seeds share each product. All of them are padded to the one with most tokens, so
    a group of large models is cut into equal stacks: the largest that keep the padding small."""
    sizes = [n for n in range(seeds, 0, -1) if seeds % n == 0 and n * parameters >= SMALLEST_STACK]
    for size in sizes[:-1]:
        shapes = Shapes(lengths, batch_size, size)
        if shapes.real_share(shapes.sample) >= WANTED_SHARE:
            return size
    return min(sizes, default=seeds)
