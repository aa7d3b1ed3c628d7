"""The engine for GPUs, and for CPUs without a compiler: all seeds at once, on a leading axis.

A step reads everything from the device, its own number included, and returns nothing. So it
can be compiled whole, captured as a CUDA graph, and replayed without waiting for the host.
"""

import math

import numpy as np
import torch
from torch import Tensor

from horseshoe.fast.graph import Transformer, position_table
from horseshoe.fast.model import Model
from horseshoe.fast.stacked.capture import CapturedStep, Step
from horseshoe.fast.stacked.operations import (
    Context,
    Tokens,
    TorchOperations,
    by_name,
    mean_loss,
    site_keys,
)
from horseshoe.models.examples import Examples
from horseshoe.models.settings import Architecture
from horseshoe.training.schedule import Block
from horseshoe.training.settings import TrainingSettings

QUEUE = 2_000  # steps sent to the device at a time
SHAPES = 4  # on a GPU, a batch is padded to the next quarter of the longest row


class TorchEngine:
    def __init__(
        self,
        architecture: Architecture,
        settings: TrainingSettings,
        examples: Examples,
        states: list[np.ndarray],
        device: torch.device,
    ) -> None:
        self._settings = settings
        self._examples = examples
        self._device = device
        self._dtype = getattr(torch, settings.dtype)
        table = torch.from_numpy(position_table(architecture)).to(device, self._dtype)
        self._context = Context(architecture, table, bfloat16=settings.precision == "bf16")
        # Each weight is a tensor of its own, which lets the compiler update it in place.
        named = [by_name(architecture, torch.from_numpy(state)) for state in states]
        self._weights, self._means, self._squares = (
            {
                name: torch.stack([each[name][part] for each in named]).to(device)
                for name in named[0]
            }
            for part in range(3)
        )
        self._inputs = [padded for padded in (examples.tokens, examples.source) if padded]
        self._tokens = [(self._send(p.values), self._send(p.lengths)) for p in self._inputs]
        self._labels = self._send(examples.labels.values)
        self._queue: list[Tensor] = []  # rows, keys and factors, each [QUEUE, ...]
        self._report = torch.zeros(QUEUE, len(states), 2, dtype=self._dtype, device=device)
        self._cursor = torch.zeros(1, dtype=torch.int64, device=device)
        self._run: Step = self.step
        if device.type == "cuda":
            self._run = CapturedStep(self.step, repr((architecture, len(states), len(examples))))

    @property
    def name(self) -> str:
        return f"torch, {self._run.mode}" if isinstance(self._run, CapturedStep) else "torch"

    def advance(self, block: Block) -> np.ndarray:
        reports = []
        torch.backends.cuda.matmul.allow_tf32 = self._settings.precision == "tf32"
        for start in range(0, len(block.factors), QUEUE):
            part = slice(start, start + QUEUE)
            shapes = self.enqueue(
                Block(block.batches[:, part], block.keys[:, part], block.factors[part])
            )
            for widths in shapes:
                self._run(widths)
            reports.append(self._report[: len(shapes)].clone())
        torch.backends.cuda.matmul.allow_tf32 = False  # evaluation keeps full precision
        return torch.cat(reports).transpose(0, 1).double().cpu().numpy()

    def enqueue(self, block: Block) -> list[tuple[int, ...]]:
        """Sends the block to the device. Returns each step's padded width, for each stream."""
        parts = [
            self._send(block.batches.swapaxes(0, 1)),
            site_keys(self._context.architecture, self._send(block.keys.T)),
            self._send(block.factors.astype(self._settings.dtype)),
        ]
        self._queue = self._queue or [part.new_zeros(QUEUE, *part.shape[1:]) for part in parts]
        for queued, part in zip(self._queue, parts, strict=True):
            queued[: len(part)] = part
        self._cursor.zero_()
        needed = np.stack([p.lengths[block.batches].max((0, 2)) for p in self._inputs], 1)
        if self._device.type != "cpu":
            longest = np.array([padded.values.shape[1] for padded in self._inputs])
            parts_needed = np.ceil(needed * SHAPES / longest).max(1, keepdims=True)
            needed = np.ceil(parts_needed * longest / SHAPES).astype(int)
        return [tuple(widths) for widths in needed.tolist()]

    def step(self, widths: tuple[int, ...]) -> None:
        settings = self._settings
        rows, keys, factors = (queued.index_select(0, self._cursor)[0] for queued in self._queue)
        inputs = [
            Tokens(values[:, :width][rows], lengths[rows])
            for (values, lengths), width in zip(self._tokens, widths, strict=True)
        ]
        labels = self._labels[:, : widths[0]][rows]  # [seeds, rows, positions]
        context = Context(
            self._context.architecture, self._context.table, keys, self._context.bfloat16
        )

        def total_loss(weights: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
            ops = TorchOperations(context, weights, inputs)
            logits = Transformer(ops, context.architecture, True).logits(self._examples.last_only)
            losses = mean_loss(logits.values, labels, settings.label_smoothing)
            return losses.sum(), losses  # seeds share no weights, so each gets its own gradient

        gradients, losses = torch.func.grad(total_loss, has_aux=True)(self._weights)
        squares = [gradient.flatten(1).square().sum(1) for gradient in gradients.values()]
        norms = torch.stack(squares).sum(0).sqrt()  # [seeds]
        clipping = ((settings.clip or math.inf) / (norms + 1e-6)).clamp(max=1)
        rate, first_correction, second_correction = factors.unbind()
        for name, weight in self._weights.items():
            gradient = gradients[name] * clipping.view(-1, *[1] * (weight.dim() - 1))
            mean = self._means[name].lerp_(gradient, 1 - settings.beta1)
            square = self._squares[name].lerp_(gradient.square(), 1 - settings.beta2)
            if settings.weight_decay:
                weight.mul_(1 - rate * settings.weight_decay)
            spread = square.sqrt() * second_correction + settings.epsilon
            weight.sub_(rate * first_correction * mean / spread)
        self._report.index_copy_(0, self._cursor, torch.stack([losses, norms], 1)[None])
        self._cursor.add_(1)

    def state(self, member: int) -> np.ndarray:
        parts = (self._weights, self._means, self._squares)
        return np.stack([_flatten(part, member).cpu().numpy() for part in parts])

    def model(self, member: int) -> Model:
        return Model(self._context.architecture, _flatten(self._weights, member))

    def _send(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self._device)


def _flatten(named: dict[str, Tensor], member: int) -> Tensor:
    return torch.cat([tensor[member].flatten() for tensor in named.values()])
