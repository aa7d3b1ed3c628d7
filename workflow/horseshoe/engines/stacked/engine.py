"""The `Engine` that trains stacks of seeds in PyTorch, fused and captured where it can."""

import os
import platform
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from horseshoe.cache import cache_folder
from horseshoe.engines.engine import Block
from horseshoe.engines.graph import check_examples, table_for
from horseshoe.engines.settings import StepSettings
from horseshoe.engines.stacked import capture, self_check
from horseshoe.engines.stacked.eager import eager_update
from horseshoe.engines.stacked.packing import DeviceExamples
from horseshoe.engines.stacked.shapes import Shapes, stack_size
from horseshoe.engines.stacked.stack import QUEUE, SeedStack, Training
from horseshoe.models.examples import Examples
from horseshoe.models.predictor import Predictor
from horseshoe.models.settings import Architecture
from horseshoe.models.weights import parameter_count

if TYPE_CHECKING:
    from horseshoe.engines.stacked.predictor import SharedLogits


class Mode(NamedTuple):
    """How a step is run: with or without the fused kernels, and with or without CUDA graphs."""

    fused: bool
    captured: bool

    def __str__(self) -> str:
        return f"{'fused' if self.fused else 'eager'}, {'' if self.captured else 'un'}captured"


EAGER = Mode(fused=False, captured=False)
FASTEST_FIRST = [Mode(True, True), Mode(False, True), Mode(True, False)]


class StackedEngine:
    """Divides a group of seeds into equal stacks, and trains them side by side."""

    def __init__(
        self,
        architecture: Architecture,
        settings: StepSettings,
        examples: Examples,
        states: list[np.ndarray],
        device: str,
        batch_size: int,
        *,
        modes: Sequence[Mode] | None = None,
        size: int | None = None,
    ) -> None:
        """Checks and benchmarks may pass the `modes` to try and the `size` of a stack. A training
        job leaves both to the engine.
        """
        self._precision = settings.precision
        self._device = torch.device(device)
        lengths = [padded.lengths for padded in (examples.tokens, examples.source) if padded]
        parameters = parameter_count(architecture)
        self.size = size or stack_size(lengths, batch_size, len(states), parameters)
        self.shapes = Shapes(lengths, batch_size, self.size)
        positions = table_for(architecture, check_examples(architecture, examples))
        table = torch.tensor(positions, dtype=getattr(torch, settings.dtype), device=device)
        sent = DeviceExamples(examples, self._device)
        self._training = Training(architecture, settings, table, sent)
        count = len(states) // self.size
        self._stacks = [SeedStack(self._training, self.size, batch_size) for _ in range(count)]
        self._shared_logits: dict[int, SharedLogits] = {}  # by stack, until the next step
        self._load(states)
        self.mode = EAGER
        self.failures: list[str] = []  # why each faster mode was rejected
        self._launches = self._prepare(EAGER)
        if modes is None and self._device.type == "cuda":
            modes = FASTEST_FIRST
        if modes:
            self._choose_mode(modes, states, self_check.trial_rows(examples))

    @property
    def name(self) -> str:
        if self._device.type == "cpu" and self.mode == EAGER and not self.failures:
            return "torch"
        return f"torch, {self.mode}" + "".join(f" ({failure})" for failure in self.failures)

    def advance(self, block: Block) -> np.ndarray:
        reports = []
        for start in range(0, len(block.factors), QUEUE):
            part = slice(start, start + QUEUE)
            batches, keys = (self._by_stack(x[:, part]) for x in (block.batches, block.keys))
            blocks = [Block(*both, block.factors[part]) for both in zip(batches, keys, strict=True)]
            shapes = np.stack([self.shapes.choose(each) for each in batches], 1)
            reports.append(self._run(blocks, shapes))
        return torch.cat(reports).transpose(0, 1).double().cpu().numpy()

    def state(self, member: int) -> np.ndarray:
        stack, place = divmod(member, self.size)
        return np.stack([part.of(place).cpu().numpy() for part in self._stacks[stack].state])

    def model(self, member: int) -> Predictor:
        stack, place = divmod(member, self.size)
        weights = self._stacks[stack].state.weights
        if not self.mode.fused:
            return weights.predictor(place)
        from horseshoe.engines.stacked.predictor import SharedLogits, StackPredictor

        shared = SharedLogits(self._training.architecture, weights)
        return StackPredictor(self._shared_logits.setdefault(stack, shared), place)

    def _run(self, blocks: list[Block], shapes: np.ndarray) -> torch.Tensor:
        """Runs one block on each stack. Returns the losses and gradient norms: [steps, seeds, 2].

        `shapes` is [steps, stacks], and holds the index of the shape that each step uses.
        """
        for stack, block in zip(self._stacks, blocks, strict=True):
            stack.enqueue(block)
        self._shared_logits.clear()
        with self._stepping():
            for numbers in shapes.tolist():
                for launches, number in zip(self._launches, numbers, strict=True):
                    launches[number]()
        return torch.cat([stack.report[: len(shapes)] for stack in self._stacks], 1)

    @contextmanager
    def _stepping(self) -> Iterator[None]:
        """Applies the training precision within a block, and waits for the device before and after.

        The waits are needed because each stack runs on a stream of its own.
        """
        self._synchronize()
        torch.backends.cuda.matmul.allow_tf32 = self._precision == "tf32"
        try:
            yield
        finally:
            torch.backends.cuda.matmul.allow_tf32 = False  # evaluation keeps full precision
        self._synchronize()

    def _choose_mode(self, modes: Sequence[Mode], states: list[np.ndarray], rows: Examples) -> None:
        """Selects the first mode whose trial steps match the eager ones, then reloads `states`."""
        trial = self_check.trial_block(self.shapes)
        blocks = [trial] * len(self._stacks)
        shapes = np.tile(np.arange(len(self.shapes.all))[:, None], len(self._stacks))

        def restart() -> None:
            self._load(states)
            self_check.raise_squares(self._stacks)

        restart()
        expected = self_check.expect(self._stacks, lambda: self._run(blocks, shapes))
        for mode in modes:
            try:
                for stack in self._stacks:
                    stack.enqueue(trial)  # capturing takes steps of its own
                with self._stepping():
                    self.mode, self._launches = mode, self._prepare(mode)
                restart()
                fault = expected.mismatch(self._stacks, self._run(blocks, shapes), self._precision)
                if mode.fused and not fault:
                    models = self.model(0), self._stacks[0].state.weights.predictor(0)
                    fault = self_check.logits_mismatch(*(each.logits(rows) for each in models))
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # compilers and drivers raise many kinds
                reason = str(error).strip().partition("\n")[0] or type(error).__name__
                fault = f"failed: {reason}"
            if fault is None:
                break
            self.mode, self._launches = EAGER, self._prepare(EAGER)
            self.failures.append(f"the {mode} step {fault}")
            needs = " The fused step needs Triton, gcc and Python.h on this node." * mode.fused
            print(f"Warning: {self.failures[-1]}. A slower path is taken.{needs}", file=sys.stderr)
        self._load(states)

    def _prepare(self, mode: Mode) -> list[list[capture.Launch]]:
        """Returns, for each stack, a function that takes a step in each shape."""
        make_update = eager_update
        if mode.fused:
            # Machines that write to one cache on a network file system get stale handles.
            own_cache = cache_folder() / "triton" / platform.node()
            os.environ.setdefault("TRITON_CACHE_DIR", str(own_cache))
            from horseshoe.engines.stacked.fused.step import fused_update as make_update
        launches = []
        for stack in self._stacks:
            update = make_update(self._training, stack.state)
            steps: list[capture.Launch] = [partial(stack.step, update, s) for s in self.shapes.all]
            launches.append(capture.capture(steps) if mode.captured else steps)
        return launches

    def _load(self, states: list[np.ndarray]) -> None:
        """Copies each seed's state to the device."""
        self._synchronize()
        self._shared_logits.clear()
        for member, state in enumerate(states):
            self._stacks[member // self.size].load(member % self.size, state)

    def _by_stack(self, array: np.ndarray) -> list[np.ndarray]:
        """Splits an array whose first axis is the seeds into one array for each stack."""
        return np.split(array, len(self._stacks))

    def _synchronize(self) -> None:
        if self._device.type == "cuda":
            torch.cuda.synchronize(self._device)
