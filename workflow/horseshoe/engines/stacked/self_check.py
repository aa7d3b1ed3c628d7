"""A step of each shape, taken by a compiled or captured path and compared with the eager one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from horseshoe.engines.stacked.shapes import Shapes
from horseshoe.engines.stacked.stack import SeedStack
from horseshoe.engines.steps import Block

# Adam turns the rounding of a gradient near zero into a whole step. Trials raise its second moment
# by this much and take a small rate, so that two right paths stay close.
SQUARE_FLOOR, RATE = 1e-4, 1e-4
# The error allowed in a tensor, as a share of how far the trial moved it. Rounding flips a few
# ReLUs, which moves gradients by the root of what it moves the loss; the loss gets the square.
TOLERANCES = {"float64": 1e-5, "float32": 2e-2, "tf32": 0.1, "bf16": 0.25}


def trial_block(shapes: Shapes) -> Block:
    """Step n has a batch that fills shape n as far as any of the sample does."""
    chosen = shapes.choose(shapes.sample)
    steps = [np.where(chosen <= number, chosen, -1).argmax() for number in range(len(shapes.all))]
    batches = shapes.sample[:, steps]
    keys = np.random.default_rng(0).integers(2**31, size=batches.shape[:2], dtype=np.int32)
    return Block(batches, keys, np.tile([RATE, 1.5, 0.75], (len(steps), 1)))


def raise_squares(stacks: list[SeedStack]) -> None:
    for stack in stacks:
        for square in stack.state.squares.values():
            square.add_(SQUARE_FLOOR)


def tensors_of(stacks: list[SeedStack]) -> list[tuple[str, Tensor]]:
    """Each is [seeds of a stack, numbers]."""
    return [
        (f"{part} of {name}", tensor.flatten(1))
        for stack in stacks
        for part, tensors in stack.state._asdict().items()
        for name, tensor in tensors.items()
    ]


class Expected(NamedTuple):
    """What the eager step made of the trial."""

    report: Tensor  # [steps, seeds, 2]
    tensors: list[Tensor]  # as `tensors_of`
    moves: list[Tensor]  # how far each seed's part of each tensor moved

    def mismatch(self, stacks: list[SeedStack], report: Tensor, precision: str) -> str | None:
        """Seeds that have diverged are left out."""
        tolerance = TOLERANCES[precision]
        allowed = self.report.abs() * self.report.new_tensor([tolerance**2, tolerance])
        rounding = len(report) * torch.finfo(report.dtype).eps
        if _exceeds((report - self.report).abs(), allowed + rounding):
            return "differs from the eager one in its loss or gradient norm"
        for (name, found), wanted, move in zip(
            tensors_of(stacks), self.tensors, self.moves, strict=True
        ):
            allowed = tolerance * move + rounding * wanted.norm(dim=1)
            if _exceeds((found - wanted).norm(dim=1), allowed):
                return f"differs from the eager one in the {name}"
        return None


def expect(stacks: list[SeedStack], take_trial: Callable[[], Tensor]) -> Expected:
    copies = [tensor.clone() for _, tensor in tensors_of(stacks)]
    report, moves = take_trial(), []
    for copy, (_, tensor) in zip(copies, tensors_of(stacks), strict=True):
        moves.append((tensor - copy).norm(dim=1))
        copy.copy_(tensor)
    return Expected(report, copies, moves)


def _exceeds(error: Tensor, allowed: Tensor) -> bool:
    return bool((~(error <= allowed) & allowed.isfinite()).any())  # a NaN error exceeds
