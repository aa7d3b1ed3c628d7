"""Builds an optimiser from `torch.optim` or a user's file, and converts its state to arrays."""

import inspect
import json
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from horseshoe import user_code
from horseshoe.engines.settings import ADAMS, OptimizerSettings
from horseshoe.errors import HorseshoeError

PREFIX = "optimizer/"
# This array holds the `state_dict`s as JSON, in which the name of an array stands for each tensor.
OUTLINE = f"{PREFIX}outline"


def make_optimizers(module: nn.Module, settings: OptimizerSettings) -> list[Optimizer]:
    """Returns the optimisers for the module's parameters.

    There is only one, except for Muon. It accepts only matrices, so an Adam trains the rest.
    """
    name, learning_rate = settings.optimizer, settings.learning_rate
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    options = _options(settings)
    with user_code.user_errors(name, "cannot be made from training.optimizer_options"):
        make = user_code.load(name) if user_code.is_reference(name) else getattr(torch.optim, name)
        if name == "Muon" and (others := [p for p in parameters if p.ndim != 2]):
            matrices = [parameter for parameter in parameters if parameter.ndim == 2]
            optimizers = [
                make(matrices, lr=learning_rate, **options),
                torch.optim.Adam(others, lr=learning_rate),
            ]
        else:
            optimizers = [make(parameters, lr=learning_rate, **options)]
    if not isinstance(optimizers[0], Optimizer):
        raise HorseshoeError(f"{name} must give a torch.optim.Optimizer. Derive it from that.")
    for optimizer in optimizers:
        # A group keeps its ratio to the scheduled learning rate.
        for group in optimizer.param_groups:
            group["rate_factor"] = group["lr"] / learning_rate
    return optimizers


def _options(settings: OptimizerSettings) -> dict[str, Any]:
    """Returns the optimiser's keyword arguments, apart from the learning rate."""
    defaults: dict[str, Any] = {}
    if settings.optimizer in ADAMS:
        defaults |= {"betas": (settings.beta1, settings.beta2), "eps": settings.epsilon}
    # The default decay of these two would add to `training.weight_decay`.
    if settings.optimizer in ("AdamW", "Muon"):
        defaults["weight_decay"] = 0.0
    return defaults | settings.optimizer_options


def take_step(optimizer: Optimizer, learning_rate: float, closure: Callable[[], Tensor]) -> None:
    """Updates the parameters from gradients that have already been computed.

    `closure` computes the loss and the gradients again, for optimisers such as L-BFGS that need it.
    """
    for group in optimizer.param_groups:
        group["lr"] = learning_rate * group["rate_factor"]
        if isinstance(optimizer, torch.optim.SparseAdam):
            for parameter in group["params"]:
                parameter.grad = None if parameter.grad is None else parameter.grad.to_sparse()
    if _needs_closure(type(optimizer).step):
        optimizer.step(closure)  # type: ignore[arg-type]
    else:
        optimizer.step()


@cache
def _needs_closure(step: Callable[..., Any]) -> bool:
    """Returns whether an optimiser's `step` method requires a closure."""
    closure = inspect.signature(step).parameters.get("closure")
    return closure is not None and closure.default is closure.empty


def pack(optimizers: list[Optimizer]) -> dict[str, np.ndarray]:
    """Returns the optimisers' `state_dict`s as named arrays, so that no pickle is needed."""
    arrays: dict[str, np.ndarray] = {}

    def outline(value: Any) -> Any:
        if isinstance(value, Tensor):
            name = f"{PREFIX}{len(arrays)}"
            arrays[name] = value.detach().cpu().numpy().copy()
            return {"tensor": name}
        if isinstance(value, dict):
            return {"dict": [[outline(key), outline(item)] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            return {"tuple" if isinstance(value, tuple) else "list": [outline(v) for v in value]}
        if value is None or isinstance(value, int | float | str):
            return value
        raise HorseshoeError(
            f"training.optimizer keeps a {type(value).__name__} in its state_dict, which a "
            "checkpoint cannot hold. Keep to tensors, numbers, text, lists and dicts."
        )

    text = json.dumps([outline(optimizer.state_dict()) for optimizer in optimizers])
    return arrays | {OUTLINE: np.frombuffer(text.encode(), np.uint8)}


def unpack(
    optimizers: list[Optimizer], arrays: dict[str, np.ndarray], settings: OptimizerSettings
) -> None:
    """Restores the optimisers' state from the arrays that `pack` returned.

    The options stay those of `settings`, since a fork's branch may have changed them.
    """

    def rebuild(node: dict[str, Any]) -> Any:
        ((kind, content),) = node.items()
        if kind == "tensor":
            return torch.tensor(arrays[content])
        return {"dict": dict, "list": list, "tuple": tuple}[kind](content)

    states = json.loads(arrays[OUTLINE].tobytes(), object_hook=rebuild)
    for optimizer, saved in zip(optimizers, states, strict=True):
        for fresh, group in zip(optimizer.param_groups, saved["param_groups"], strict=False):
            group.update({key: fresh[key] for key in _options(settings) if key in fresh})
        optimizer.load_state_dict(saved)
        parameters = (p for group in optimizer.param_groups for p in group["params"])
        for number, parameter in enumerate(parameters):
            if number in saved["state"]:
                loaded = optimizer.state[parameter]
                optimizer.state[parameter] = _placed_like(saved["state"][number], loaded)


def _placed_like(saved: Any, loaded: Any) -> Any:
    """Returns the saved state on the devices that `load_state_dict` chose.

    That method also casts each tensor to its parameter's dtype, after which a resumed run would
    differ from an unbroken one.
    """
    if isinstance(saved, Tensor):
        return saved.to(loaded.device)
    if isinstance(saved, dict):
        return {key: _placed_like(item, loaded[key]) for key, item in saved.items()}
    if isinstance(saved, list | tuple):
        return type(saved)(map(_placed_like, saved, loaded))
    return saved
