"""Checks that a fused or captured step computes what the eager step does.

A fault in a compiler or driver would otherwise give wrong results in silence. So before training,
the engine takes one trial step in each shape, both eagerly and in the faster mode, and compares.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from horseshoe.engines.engine import Block
from horseshoe.engines.stacked.shapes import Shapes
from horseshoe.engines.stacked.stack import SeedStack
from horseshoe.models.examples import Examples, Padded

# Adam would magnify a rounding error in a near-zero gradient into a full-sized update. Trials add
# this much to its second moment and use a small learning rate, so that two correct implementations
# stay close.
SQUARE_FLOOR, LEARNING_RATE = 1e-4, 1e-4
# The error allowed in a tensor, relative to how far the trial moved it. Rounding flips a few ReLUs,
# which changes the gradients by about the square root of what it changes the loss. The loss is
# therefore held to the square of these tolerances.
TOLERANCES = {"float64": 1e-5, "float32": 2e-2, "tf32": 0.1, "bf16": 0.25}
TRIAL_ROWS = 8


def trial_block(shapes: Shapes) -> Block:
    """Returns one step for each shape. Step n has one of the largest sampled batches that fit shape
    n.
    """
    chosen = shapes.choose(shapes.sample)
    steps = [np.where(chosen <= number, chosen, -1).argmax() for number in range(len(shapes.all))]
    batches = shapes.sample[:, steps]
    keys = np.random.default_rng(0).integers(2**31, size=batches.shape[:2], dtype=np.int32)
    return Block(batches, keys, np.tile([LEARNING_RATE, 1.5, 0.75], (len(steps), 1)))


def raise_squares(stacks: list[SeedStack]) -> None:
    """Adds `SQUARE_FLOOR` to Adam's second moments."""
    for stack in stacks:
        stack.state.squares.flat.add_(SQUARE_FLOOR)


def tensors_of(stacks: list[SeedStack]) -> list[tuple[str, Tensor]]:
    """Returns every weight and moment with its name, each [seeds in a stack, ...]."""
    return [
        (f"{part} of {name}", tensor)
        for stack in stacks
        for part, tensors in stack.state._asdict().items()
        for name, tensor in tensors.named.items()
    ]


class Expected(NamedTuple):
    """The results of the trial in eager mode."""

    report: Tensor  # [steps, seeds, 2]
    tensors: list[Tensor]  # the state after the trial, in the order of `tensors_of`
    moves: list[Tensor]  # for each tensor and seed, the norm of the change during the trial

    def mismatch(self, stacks: list[SeedStack], report: Tensor, precision: str) -> str | None:
        """Returns how another mode's results differ from these, or None if they agree.

        Seeds that have diverged are not compared.
        """
        tolerance = TOLERANCES[precision]
        allowed = self.report.abs() * self.report.new_tensor([tolerance**2, tolerance])
        rounding = len(report) * torch.finfo(report.dtype).eps
        if _exceeds((report - self.report).abs(), allowed + rounding):
            return "differs from the eager one in its loss or gradient norm"
        for (name, found), wanted, move in zip(
            tensors_of(stacks), self.tensors, self.moves, strict=True
        ):
            allowed = tolerance * move + rounding * _norms(wanted)
            if _exceeds(_norms(found - wanted), allowed):
                return f"differs from the eager one in the {name}"
        return None


def expect(stacks: list[SeedStack], take_trial: Callable[[], Tensor]) -> Expected:
    """Runs the trial, and records its results for comparison."""
    copies = [tensor.clone() for _, tensor in tensors_of(stacks)]
    report, moves = take_trial(), []
    for copy, (_, tensor) in zip(copies, tensors_of(stacks), strict=True):
        moves.append(_norms(tensor - copy))
        copy.copy_(tensor)
    return Expected(report, copies, moves)


def trial_rows(examples: Examples) -> Examples:
    """Returns a few of the examples, in the form in which a scored token is evaluated."""
    some = examples.take(np.arange(min(len(examples), TRIAL_ROWS)))
    return replace(some, labels=Padded.of([[0]] * len(some)), last_only=True)


def logits_mismatch(found: np.ndarray, wanted: np.ndarray) -> str | None:
    """Returns how a stack's shared logits differ from a seed's own, or None if they agree."""
    allowed = TOLERANCES[wanted.dtype.name] ** 2 * (1 + np.abs(wanted).max())
    if _exceeds(torch.tensor(np.abs(found - wanted)), torch.tensor(allowed)):
        return "differs from the eager one in evaluation"
    return None


def _norms(tensor: Tensor) -> Tensor:
    return tensor.flatten(1).norm(dim=1)


def _exceeds(error: Tensor, allowed: Tensor) -> bool:
    # A NaN error counts as too large.
    return bool((~(error <= allowed) & allowed.isfinite()).any())
