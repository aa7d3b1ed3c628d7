"""The plain engine: an `nn.Module` and `torch.optim`, for one seed after another.

It is the reference against which the fast engines are tested. `Learner.step` is the training step.
"""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from horseshoe.engines.engine import Block
from horseshoe.engines.plain.optimizers import OUTLINE, make_optimizers, pack, take_step, unpack
from horseshoe.engines.settings import OptimizerSettings
from horseshoe.engines.state import WEIGHTS, State, named_weights
from horseshoe.errors import HorseshoeError
from horseshoe.models.examples import UNLABELLED, Examples
from horseshoe.models.layers import set_dropout_key
from horseshoe.models.modules import (
    ModulePredictor,
    build_module,
    load_weights,
    name_in_file,
    seed_generators,
    weights_of,
)
from horseshoe.models.settings import Architecture
from horseshoe.models.weights import by_name, flatten, initial_weights
from horseshoe.user_code import load, user_errors

if TYPE_CHECKING:
    import pandas as pd

MOMENTS = ("exp_avg", "exp_avg_sq")  # torch's names for Adam's first and second moments


def fresh_state(architecture: Architecture, generator: np.random.Generator) -> State:
    """Returns a new run's state, which has weights and no optimiser state yet.

    A Transformer gets the same weights as on the fast engines. Any other module initialises itself,
    after the global generators have been seeded from `generator`.
    """
    if architecture.settings.is_transformer:
        weights = by_name(architecture, initial_weights(architecture, generator))
    else:
        seed_generators(int(generator.integers(2**32)))
        weights = weights_of(build_module(architecture))
    return {WEIGHTS + name: weight for name, weight in weights.items()}


class PlainEngine:
    """An `Engine` that continues from `states`, which have already taken `step` steps."""

    name = "plain"

    def __init__(
        self,
        architecture: Architecture,
        settings: OptimizerSettings,
        examples: Examples,
        states: list[State],
        device: str,
        step: int = 0,
        rows: "pd.DataFrame | None" = None,
    ) -> None:
        """`rows` are those of the examples, which `training.extra_loss` is given."""
        self._rows = rows
        if device != "cpu":
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.use_deterministic_algorithms(True, warn_only=True)
        self._settings, self._examples = settings, examples
        self._learners = [Learner(architecture, settings, state, device, step) for state in states]

    def advance(self, block: Block) -> np.ndarray:
        reports, learning_rates = [], block.factors[:, 0].tolist()
        _allow_tf32(self._settings.precision == "tf32")
        for learner, batches, keys in zip(self._learners, block.batches, block.keys, strict=True):
            steps = zip(batches, keys.view(np.uint32).tolist(), learning_rates, strict=True)
            taken = [
                learner.step(self._examples.take(rows), key, learning_rate, self._frame(rows))
                for rows, key, learning_rate in steps
            ]
            reports.append(torch.stack(taken))
        _allow_tf32(False)  # evaluation keeps full precision
        return torch.stack(reports).double().cpu().numpy()

    def _frame(self, rows: np.ndarray) -> "pd.DataFrame | None":
        return None if self._rows is None else self._rows.iloc[rows].reset_index(drop=True)

    def state(self, member: int) -> State:
        return self._learners[member].state()

    def model(self, member: int) -> ModulePredictor:
        return self._learners[member].model


class Learner:
    """One seed's module and optimisers."""

    def __init__(
        self,
        architecture: Architecture,
        settings: OptimizerSettings,
        state: State,
        device: str,
        step: int,
    ) -> None:
        seed_generators(0)  # a user's class may draw values that are not in its state_dict
        module = load_weights(build_module(architecture), named_weights(architecture, state))
        self.module = module.to(device, getattr(torch, settings.dtype))
        self.model = ModulePredictor(architecture, self.module.eval())
        self.settings, self.device = settings, device
        self.parameters = [p for p in self.module.parameters() if p.requires_grad]
        self.extra_loss: Any = settings.extra_loss and load(settings.extra_loss)
        self.optimizers = make_optimizers(self.module, settings)
        # Whether the state is one [3, parameters] array, which the fast engines can read too.
        self.is_flat = isinstance(state, np.ndarray)
        if isinstance(state, np.ndarray):
            self._load_moments(state, step)
        elif OUTLINE in state:
            unpack(self.optimizers, state, settings)
        else:
            # Fail now, and not at the first checkpoint, if their state cannot be saved.
            pack(self.optimizers)

    def step(self, batch: Examples, key: int, learning_rate: float, rows: Any = None) -> Tensor:
        """Takes one training step, and returns what `_backward` does."""
        if not self.module.training:
            self.module.train()
        report = self._backward(batch, key, rows)

        def whole_loss() -> Tensor:
            return self._backward(batch, key, rows)[::2].sum()

        if self.settings.weight_decay:
            for parameter in self.parameters:
                parameter.data.mul_(1 - learning_rate * self.settings.weight_decay)
        with user_errors(self.settings.optimizer, "fails in a step"):
            for optimizer in self.optimizers:
                take_step(optimizer, learning_rate, whole_loss)
        return report

    def _backward(self, batch: Examples, key: int, rows: Any) -> Tensor:
        """Computes and clips the gradients.

        Returns the main loss, the norm before clipping, and the extra term if there is one.
        """
        settings = self.settings
        seed_generators(key, self.device)
        set_dropout_key(self.module, key)
        for parameter in self.parameters:
            parameter.grad = None
        labels = self.model.tensor(batch.labels.values).flatten()
        with self.model.user_errors("fails in a step"), self._reproducible_attention():
            with torch.autocast(
                self.device.partition(":")[0], torch.bfloat16, settings.precision == "bf16"
            ):
                output = self.model.at_every_position(batch)
            logits = self.model.at_labels(output, batch)
            total = nn.functional.cross_entropy(
                logits.flatten(0, 1).to(getattr(torch, settings.dtype)),
                labels,
                ignore_index=UNLABELLED,
                reduction="sum",
                label_smoothing=settings.label_smoothing,
            )
            loss = total / (labels != UNLABELLED).sum().clamp(min=1)
            extra = [self._extra_term(batch, output, rows)] if self.extra_loss else []
            sum(extra, loss).backward()
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        norm = nn.utils.get_total_norm(gradients)
        if settings.clip:
            nn.utils.clip_grads_with_norm_(self.parameters, settings.clip, norm)
        return torch.stack([loss, norm, *extra]).detach()

    def _extra_term(self, batch: Examples, logits: Tensor, rows: Any) -> Tensor:
        name, tokens = self.settings.extra_loss or "", self.model.tensor(batch.tokens.values)
        with user_errors(name, "fails as name(module, tokens, logits, rows)"):
            term = self.extra_loss(self.module, tokens, logits, rows)
        # A plain 0 stands for no term at this step. Any other number would have no gradient.
        is_scalar = isinstance(term, Tensor) and term.numel() == 1 and term.requires_grad
        if not is_scalar and not (
            isinstance(term, int | float | Tensor) and np.ndim(term) == 0 and term == 0
        ):
            raise HorseshoeError(
                f"{name} gave {term!r:.80}. Return a tensor with one element and a gradient: do "
                "not call `.item()` or `.detach()` on it."
            )
        return (
            torch.as_tensor(term, device=self.device)
            .reshape(())
            .to(getattr(torch, self.settings.dtype))
        )

    def _reproducible_attention(self) -> AbstractContextManager[object]:
        """On a GPU, the backward pass of fused attention sums in no fixed order."""
        return nullcontext() if self.device == "cpu" else sdpa_kernel(SDPBackend.MATH)

    def state(self) -> State:
        """Returns a copy of the weights and the optimisers' state, in the form that was loaded."""
        weights = weights_of(self.module)
        if not self.is_flat:
            return {WEIGHTS + name: w for name, w in weights.items()} | pack(self.optimizers)
        optimizer_state = self.optimizers[0].state
        named = [
            (name_in_file(self.module, name), optimizer_state[p])
            for name, p in self.module.named_parameters()
        ]
        moments = [{name: kept[key].cpu().numpy() for name, kept in named} for key in MOMENTS]
        return np.stack([flatten(self.model.architecture, part) for part in (weights, *moments)])

    def _load_moments(self, state: np.ndarray, step: int) -> None:
        """Gives `torch.optim.Adam` the moments in a [3, parameters] state, and the step count."""
        moments = by_name(self.model.architecture, state[1:])
        for name, parameter in self.module.named_parameters():
            stored = moments[name_in_file(self.module, name)]
            both = (torch.tensor(part, device=self.device) for part in stored)
            optimizer_state = dict(zip(MOMENTS, both, strict=True))
            self.optimizers[0].state[parameter] = {
                "step": torch.tensor(float(step)),
                **optimizer_state,
            }


def _allow_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed
