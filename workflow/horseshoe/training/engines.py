"""Chooses and builds the engine for a run.

The plain and stacked engines are imported only when they are chosen, because they need torch.
"""

import sys

import numpy as np

from horseshoe.engines.engine import Engine
from horseshoe.engines.native.build import NoKernelsError
from horseshoe.engines.native.engine import NativeEngine
from horseshoe.engines.state import WEIGHTS as WEIGHTS_PREFIX
from horseshoe.engines.state import State, named_weights
from horseshoe.errors import HorseshoeError
from horseshoe.models.transfer import Model, check_fit, transferred
from horseshoe.models.weights import flatten, layout
from horseshoe.training.data import TrainingData
from horseshoe.training.schedule import WEIGHTS
from horseshoe.training.settings import ONLY_KERNELS, RunSettings
from horseshoe.training.weights_file import named_file, read_weights


def initial_state(data: TrainingData, seed: int, weights: str | None = None) -> State:
    """Returns the state from which a seed starts training, with a fresh optimiser.

    `weights` is the path of a stored model to start from.
    """
    state = _random_state(data, seed)
    if weights is None:
        return state
    stored, architecture = read_weights(named_file(weights)), data.architecture
    check_fit(stored.architecture, architecture, weights)
    if not all(np.isfinite(w).all() for w in stored.weights.values() if w.dtype.kind == "f"):
        print(f"Warning: {weights} has diverged, so a run from it does too.", file=sys.stderr)
    named = transferred(
        Model(stored.architecture, stored.vocabulary, stored.weights),
        Model(architecture, data.vocabulary.tokens, named_weights(architecture, state)),
    )
    if isinstance(state, dict):
        return {WEIGHTS_PREFIX + name: weight for name, weight in named.items()}
    state[0] = flatten(architecture, named)
    return state


def _random_state(data: TrainingData, seed: int) -> State:
    architecture, is_flat = data.architecture, not data.settings.why_never_fast()
    if is_flat and architecture.settings.is_transformer:
        return data.schedule.initial_state(architecture, seed)
    from horseshoe.engines.plain.engine import fresh_state

    state = fresh_state(architecture, data.schedule.generator(seed, WEIGHTS))
    if not is_flat:
        return state
    named, spans = named_weights(architecture, state), layout(architecture)
    if {n: w.shape for n, w in named.items()} != {n: span.shape for n, span in spans.items()}:
        if data.settings.why_plain():
            return state
        raise HorseshoeError(
            "models/recurrent.py has been edited, and has other weights than the C++ kernels. "
            "Set `training.backend: plain` to train that model."
        )
    weights = flatten(architecture, named)
    return np.pad(weights[None], [(0, 2), (0, 0)]).astype(data.settings.training.dtype)


def make_engine(data: TrainingData, states: list[State], device: str, step: int = 0) -> Engine:
    """Returns the fastest engine that can continue from these states, one for each seed.

    `step` is the number of steps that the states have already taken.
    """
    settings = data.settings.training
    shared = (data.architecture, settings, data.train)
    arrays = [state for state in states if isinstance(state, np.ndarray)]
    can_be_fast = not data.settings.why_plain() and len(arrays) == len(states)
    if can_be_fast and device == "cpu" and data.settings.uses_kernels:
        try:
            return NativeEngine(*shared, arrays)
        except NoKernelsError as reason:
            print(
                f"Warning: {reason}, so training uses plain PyTorch and is several times slower. "
                "Install g++ or clang++, or name one in CXX.",
                file=sys.stderr,
            )
    if can_be_fast and data.settings.model.is_transformer:
        from horseshoe.engines.stacked.engine import StackedEngine

        return StackedEngine(*shared, arrays, device, data.schedule.batch_size)
    from horseshoe.engines.plain.engine import PlainEngine

    return PlainEngine(*shared, states, device, step, data.train_rows)


def why_chosen(settings: RunSettings, engine: Engine, device: str, state: State) -> str:
    """Returns the reason why `make_engine` chose this engine for a state, for the job's log."""
    if reason := settings.why_plain():
        return reason
    if isinstance(state, dict):
        return "it wrote the state from which this run continues"
    if engine.name == "plain":
        return ONLY_KERNELS
    if engine.name.startswith("native"):
        return "the compiled kernels take this model under Adam"
    if device != "cpu":
        return "it takes a Transformer under Adam, with all seeds at once"
    if settings.training.backend == "torch":
        return "training.backend asks for it"
    if settings.training.precision == "bf16":
        return "the compiled kernels have no bf16"
    return "the compiled kernels cannot be used here"
