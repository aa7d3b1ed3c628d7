"""Gives a new run the weights of a stored model, whose vocabulary and longest row may differ."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from horseshoe.errors import HorseshoeError
from horseshoe.models.settings import Architecture, ModelSettings
from horseshoe.models.weights import layout

# These settings may differ between the two models, since the weights mean the same under any.
FREE = {"dropout", "inner_dropout", "init", "weights"}


class Model(NamedTuple):
    architecture: Architecture
    vocabulary: list[str]
    weights: dict[str, np.ndarray]


def check_fit(stored: Architecture, wanted: Architecture, path: str) -> None:
    """Raises `HorseshoeError` unless the stored weights are those of the wanted kind of model."""
    if stored.stacks != wanted.stacks:
        kinds = {"decoder": "a decoder", "encoder": "an encoder", "both": "an encoder-decoder"}
        raise HorseshoeError(
            f"{path}: is {kinds[stored.stacks]}, and this run needs {kinds[wanted.stacks]}. Change "
            "training.objective or model.causal."
        )
    theirs, ours = _fixed_settings(stored.settings), _fixed_settings(wanted.settings)
    if keys := [key for key in ours if key in theirs and ours[key] != theirs[key]]:
        needed = ", ".join(f"{key}: {theirs[key]}" for key in keys)
        raise HorseshoeError(
            f"{path}: is another model than this run's. Set `model: {{{needed}}}`."
        )


def _fixed_settings(settings: ModelSettings) -> dict[str, object]:
    unused = settings.ineffective().keys() - {"feed_forward"}
    values = settings.model_dump(exclude=FREE | unused)
    if settings.type == "transformer":
        return values | {"feed_forward": settings.hidden_width}
    return {key: value for key, value in values.items() if key != "feed_forward"}


def transferred(stored: Model, fresh: Model) -> dict[str, np.ndarray]:
    """Returns the stored weights, laid out for the fresh model.

    Each shared token keeps its vectors, wherever it now stands in the vocabulary, and so does each
    shared position. New tokens and positions keep the fresh model's values.
    """
    old_ids = {token: index for index, token in enumerate(stored.vocabulary)}
    shared = [(n, old_ids[token]) for n, token in enumerate(fresh.vocabulary) if token in old_ids]
    size, weights = len(fresh.vocabulary), {}
    larger = {name: weight.shape for name, weight in fresh.weights.items()}
    if stored.vocabulary != fresh.vocabulary:
        larger = _shapes(replace(fresh.architecture, vocabulary_size=size + 1))
    if stored.weights.keys() != fresh.weights.keys():
        raise _unlike(min(stored.weights.keys() ^ fresh.weights.keys()))
    for name, new in fresh.weights.items():
        old, places = stored.weights[name], []
        for axis, (length, old_length) in enumerate(zip(new.shape, old.shape, strict=True)):
            if larger[name][axis] != length:  # the axis grows with the vocabulary
                if (length, old_length) != (size, len(stored.vocabulary)):
                    raise _unlike(name)
                places.append(np.array(shared).T)
            elif length == old_length or fresh.architecture.position_limit:
                places.append(np.tile(np.arange(min(length, old_length)), (2, 1)))
            else:
                raise _unlike(name)
        weights[name] = new.copy()
        weights[name][np.ix_(*(to for to, _ in places))] = old[np.ix_(*(at for _, at in places))]
    return weights


def _shapes(architecture: Architecture) -> dict[str, tuple[int, ...]]:
    if architecture.settings.is_built_in:
        return {name: span.shape for name, span in layout(architecture).items()}
    from horseshoe.models.modules import build_module, weights_of  # imports torch

    return {name: weight.shape for name, weight in weights_of(build_module(architecture)).items()}


def _unlike(weight: str) -> HorseshoeError:
    return HorseshoeError(
        f"The weight '{weight}' cannot be taken over from the earlier model, since it is missing "
        "or its shape is not one entry for each token. Give both models the same vocabulary."
    )
