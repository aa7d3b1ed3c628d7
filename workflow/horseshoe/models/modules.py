"""Builds any model as an `nn.Module`, copies weights in and out of it, and runs it on examples."""

import random
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from horseshoe import user_code
from horseshoe.errors import HorseshoeError
from horseshoe.models.examples import Examples
from horseshoe.models.hub_module import HubModule
from horseshoe.models.predictor import Predictor
from horseshoe.models.recurrent import Recurrent
from horseshoe.models.settings import Architecture
from horseshoe.models.transformer import Transformer, stored_name


def build_module(architecture: Architecture, root: Path = Path()) -> nn.Module:
    """Returns a new module, whose weights are drawn from PyTorch's global generator.

    If the model is a user's class, the path of its file is taken to be relative to `root`.
    """
    settings = architecture.settings
    if settings.is_built_in:
        return (Transformer if settings.is_transformer else Recurrent)(architecture)
    if settings.hub_name:
        return HubModule(settings)
    make = user_code.load(settings.type, root)
    with user_code.user_errors(settings.type, "fails as Name(vocabulary_size, **model.options)"):
        module = make(architecture.vocabulary_size, **settings.options)
    if not isinstance(module, nn.Module) or not any(p.requires_grad for p in module.parameters()):
        raise HorseshoeError(
            f"{settings.type} must give a torch.nn.Module with parameters to train. "
            "Derive it from nn.Module."
        )
    return module


def seed_generators(seed: int, device: str = "cpu") -> None:
    """Seeds every global generator that a user's code may draw from."""
    random.seed(seed)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if device != "cpu":
        torch.cuda.manual_seed(seed)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds the global generators within a block, and restores their states afterwards.

    This lets a notebook load a model without disturbing its own random numbers.
    """
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            seed_generators(seed)
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def weights_of(module: nn.Module) -> dict[str, np.ndarray]:
    """Returns a copy of the module's parameters and buffers, named as in a weights file."""
    tensors = module.state_dict().items()
    return {name_in_file(module, name): tensor.cpu().numpy().copy() for name, tensor in tensors}


def load_weights(module: nn.Module, weights: dict[str, np.ndarray]) -> nn.Module:
    """Loads `weights` into the module and returns it. Float64 weights make it a float64 module."""
    if any(weight.dtype == np.float64 for weight in weights.values()):
        module.double()
    names = module.state_dict()
    if type(module) is Transformer:
        shapes = {stored_name(name): tuple(tensor.shape) for name, tensor in names.items()}
        if odd := shapes.items() ^ {(name, weight.shape) for name, weight in weights.items()}:
            raise HorseshoeError(
                f"models/transformer.py and the layout in models/weights.py disagree on the weight "
                f"{min(odd)[0]}. Edit both, or make the model a class of your own (model.type)."
            )
    module.load_state_dict(
        {name: torch.tensor(weights[name_in_file(module, name)]) for name in names}
    )
    return module


def name_in_file(module: nn.Module, name: str) -> str:
    """Returns the name in a weights file of an entry of the module's `state_dict`."""
    return stored_name(name) if type(module) is Transformer else name


class ModulePredictor(Predictor):
    """Runs an `nn.Module`. It serves every type of model, and respects hooks on the module."""

    def __init__(self, architecture: Architecture, module: nn.Module) -> None:
        super().__init__(architecture)
        self.module = module

    @property
    def device(self) -> str:
        return str(next(self.module.parameters()).device)

    def forward(self, examples: Examples) -> Tensor:
        """Returns the logits as a tensor, [rows, labels, vocabulary].

        Unlike `logits`, this records gradients and leaves the module's training mode as it is.
        """
        return self.at_labels(self.at_every_position(examples), examples)

    def at_every_position(self, examples: Examples) -> Tensor:
        """Returns the module's own output, [rows, positions, vocabulary]."""
        arrays = {"prefixes": examples.prefixes}
        if examples.source:
            arrays |= {"source": examples.source.values, "lengths": examples.source.lengths}
        elif self.architecture.stacks == "encoder":
            arrays["lengths"] = examples.tokens.lengths
        more = {name: self.tensor(array) for name, array in arrays.items() if array is not None}
        return self.module(self.tensor(examples.tokens.values), **more)

    def at_labels(self, logits: Tensor, examples: Examples) -> Tensor:
        """Returns the part of the module's output that the examples have labels for."""
        if examples.last_only:
            last = self.tensor(examples.tokens.lengths) - 1
            return logits[torch.arange(len(last), device=last.device), last, None]
        return logits

    def logits(self, examples: Examples) -> np.ndarray:
        self.module.eval()
        if self.device != "cpu":
            # By default, cuDNN's recurrent layers would round their inputs to TF32.
            torch.backends.cudnn.allow_tf32 = False
        with torch.no_grad(), self.user_errors("fails"):
            return self.forward(examples).cpu().numpy()

    def user_errors(self, what: str) -> AbstractContextManager[None]:
        """Turns an exception in a user's class into a `HorseshoeError`.

        An exception in a built-in model is a bug in horseshoe, so it keeps its traceback.
        """
        settings = self.architecture.settings
        return nullcontext() if settings.is_built_in else user_code.user_errors(settings.type, what)

    def tensor(self, integers: np.ndarray) -> Tensor:
        """Returns the array as an int64 tensor on the module's device."""
        return torch.tensor(integers, dtype=torch.int64, device=self.device)
