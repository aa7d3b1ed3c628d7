"""The plain engine: an `nn.Module` and `torch.optim`, for one seed after another.

It is the reference against which the fast engines are tested. `Learner.step` is the training step.
"""

import os

import numpy as np
import torch
from torch import Tensor, nn

from horseshoe.engines.engine import Block
from horseshoe.engines.plain.optimizers import OUTLINE, make_optimizers, pack, take_step, unpack
from horseshoe.engines.settings import OptimizerSettings
from horseshoe.engines.state import WEIGHTS, State, named_weights
from horseshoe.models.examples import UNLABELLED, Examples
from horseshoe.models.layers import set_dropout_key
from horseshoe.models.modules import (
    ModulePredictor,
    build_module,
    load_weights,
    seed_generators,
    weights_of,
)
from horseshoe.models.settings import Architecture
from horseshoe.models.transformer import stored_name
from horseshoe.models.user_code import user_errors
from horseshoe.models.weights import by_name, flatten, initial_weights

MOMENTS = ("exp_avg", "exp_avg_sq")  # torch's names for Adam's first and second moments


def fresh_state(architecture: Architecture, generator: np.random.Generator) -> State:
    """Returns a new run's state, which has weights and no optimiser state yet.

    A Transformer gets the same weights as on the fast engines. Any other module initialises itself,
    after the global generators have been seeded from `generator`.
    """
    if architecture.settings.type == "transformer":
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
    ) -> None:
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
                learner.step(self._examples.take(rows), key, learning_rate)
                for rows, key, learning_rate in steps
            ]
            reports.append(torch.stack(taken))
        _allow_tf32(False)  # evaluation keeps full precision
        return torch.stack(reports).double().cpu().numpy()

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
        self.model = ModulePredictor(architecture, self.module)
        self.settings, self.device = settings, device
        self.parameters = [p for p in self.module.parameters() if p.requires_grad]
        self.optimizers = make_optimizers(self.module, settings)
        # Whether the state is one [3, parameters] array, which the fast engines can read too.
        self.is_flat = isinstance(state, np.ndarray)
        if isinstance(state, np.ndarray):
            self._load_moments(state, step)
        elif OUTLINE in state:
            unpack(self.optimizers, state, device)
        else:
            # Fail now, and not at the first checkpoint, if their state cannot be saved.
            pack(self.optimizers)

    def step(self, batch: Examples, key: int, learning_rate: float) -> Tensor:
        """Takes one training step, and returns its loss and its gradient norm before clipping."""
        self.module.train()
        report = self._backward(batch, key)
        if self.settings.weight_decay:
            for parameter in self.parameters:
                parameter.data.mul_(1 - learning_rate * self.settings.weight_decay)
        with user_errors(self.settings.optimizer, "fails in a step"):
            for optimizer in self.optimizers:
                take_step(optimizer, learning_rate, lambda: self._backward(batch, key)[0])
        return report

    def _backward(self, batch: Examples, key: int) -> Tensor:
        """Computes and clips the gradients. Returns the loss and the norm before clipping."""
        settings = self.settings
        seed_generators(key, self.device)
        set_dropout_key(self.module, key)
        self.module.zero_grad()
        labels = self.model.tensor(batch.labels.values).flatten()
        with self.model.user_errors("fails in a step"):
            with torch.autocast(
                self.device.partition(":")[0], torch.bfloat16, settings.precision == "bf16"
            ):
                logits = self.model.forward(batch)
            total = nn.functional.cross_entropy(
                logits.flatten(0, 1).to(getattr(torch, settings.dtype)),
                labels,
                ignore_index=UNLABELLED,
                reduction="sum",
                label_smoothing=settings.label_smoothing,
            )
            loss = total / (labels != UNLABELLED).sum().clamp(min=1)
            loss.backward()
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        norm = nn.utils.get_total_norm(gradients)
        if settings.clip:
            nn.utils.clip_grads_with_norm_(self.parameters, settings.clip, norm)
        return torch.stack([loss.detach(), norm])

    def state(self) -> State:
        """Returns a copy of the weights and the optimisers' state, in the form that was loaded."""
        weights = weights_of(self.module)
        if not self.is_flat:
            return {WEIGHTS + name: w for name, w in weights.items()} | pack(self.optimizers)
        optimizer_state = self.optimizers[0].state
        named = [
            (stored_name(name), optimizer_state[p]) for name, p in self.module.named_parameters()
        ]
        moments = [{name: kept[key].cpu().numpy() for name, kept in named} for key in MOMENTS]
        return np.stack([flatten(self.model.architecture, part) for part in (weights, *moments)])

    def _load_moments(self, state: np.ndarray, step: int) -> None:
        """Gives `torch.optim.Adam` the moments in a [3, parameters] state, and the step count."""
        moments = by_name(self.model.architecture, state[1:])
        for name, parameter in self.module.named_parameters():
            both = (torch.tensor(part, device=self.device) for part in moments[stored_name(name)])
            optimizer_state = dict(zip(MOMENTS, both, strict=True))
            self.optimizers[0].state[parameter] = {
                "step": torch.tensor(float(step)),
                **optimizer_state,
            }


def _allow_tf32(allowed: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allowed
