"""Runs a user's model on random tokens, so that a mistake in it shows before training starts."""

import numpy as np
import torch
from torch import Tensor, nn

from horseshoe.errors import HorseshoeError
from horseshoe.models.modules import build_module, seed_generators
from horseshoe.models.settings import Architecture
from horseshoe.user_code import user_errors

ROWS = 3
CUTS = 8  # at how many positions causality is tested, by changing every later token
NOISE = 0.05  # added to the weights, since a layer that starts at zero would hide a leak
TOLERANCE = 1e-4  # the change that is allowed in a logit, relative to the largest logit


@torch.no_grad()
def vet_module(architecture: Architecture, positions: int) -> int:
    """Checks a user's model, and returns its number of parameters.

    Raises `HorseshoeError` if its output has the wrong shape, or if the logits at a position depend
    on later tokens. Such a model could copy its answers from its input.
    """
    name, size = architecture.settings.type, architecture.vocabulary_size
    seed_generators(0)
    module = build_module(architecture)
    for parameter in module.parameters():
        parameter.add_(NOISE * torch.randn_like(parameter))
    # The two axes get different sizes, so that a model that swaps them is caught.
    tokens = torch.randint(size, (ROWS, positions + (positions == ROWS)))
    others = (tokens + torch.randint(1, size, tokens.shape)) % size
    cuts = sorted({int(cut) for cut in np.linspace(1, tokens.shape[1] - 1, CUTS)})
    for training in (False, True):  # batch norm, for one, leaks only in training
        module.train(training)
        whole = _logits(architecture, module, tokens)
        for cut in cuts:
            trials = [torch.cat([tokens[:, :cut], others[:, cut:]], 1)]
            if not training:  # dropout's masks would change with the shape
                trials.append(tokens[:, :cut])
            for trial in trials:
                change = _logits(architecture, module, trial)[:, :cut] - whole[:, :cut]
                if change.abs().max() > TOLERANCE * whole[whole.isfinite()].abs().max():
                    raise HorseshoeError(
                        f"{name} sees later tokens: its logits up to position {cut - 1} change "
                        "with what follows, so it could read its answers off. Make it causal, "
                        "with a mask on attention or with padding on the left of a convolution."
                    )
    return sum(parameter.numel() for parameter in module.parameters())


def _logits(architecture: Architecture, module: nn.Module, tokens: Tensor) -> Tensor:
    """Returns the module's logits, after checking their type and shape."""
    name, wanted = architecture.settings.type, [*tokens.shape, architecture.vocabulary_size]
    seed_generators(0)
    with user_errors(name, f"fails on tokens of shape {list(tokens.shape)}"):
        logits = module(tokens)
    if not isinstance(logits, Tensor) or list(logits.shape) != wanted:
        found = (
            f"shape {list(logits.shape)}" if isinstance(logits, Tensor) else type(logits).__name__
        )
        raise HorseshoeError(
            f"{name} returns {found} for tokens of shape {list(tokens.shape)}. It must return "
            f"logits of shape [rows, positions, vocabulary], here {wanted}."
        )
    if not logits.isfinite().any():
        raise HorseshoeError(f"{name} returns NaN before any training. Look at its masks.")
    return logits
