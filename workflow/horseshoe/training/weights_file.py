"""A weights file. It holds all that it takes to use the model, but never any code."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from horseshoe.errors import HorseshoeError
from horseshoe.files import atomic, check_format
from horseshoe.models.settings import Architecture
from horseshoe.models.weights import layout
from horseshoe.training.settings import RunSettings

FORMAT = 2


@dataclass(frozen=True)
class StoredModel:
    objective: str
    architecture: Architecture
    vocabulary: list[str]
    separated: bool  # a separator follows the source
    code: list[str]  # hashes of the files of a user's class
    weights: dict[str, np.ndarray]


def weights_path(folder: Path, step: int | None = None) -> Path:
    """A run's final weights, or those kept at a step."""
    return folder / ("weights.safetensors" if step is None else f"weights-{step}.safetensors")


def kept_steps(folder: Path) -> list[int]:
    names = (re.fullmatch(r"weights-(\d+)\.safetensors", path.name) for path in folder.iterdir())
    return sorted(int(name[1]) for name in names if name)


def write_weights(path: Path, model: StoredModel) -> None:
    about = {
        "format": FORMAT,
        "model": model.architecture.settings.model_dump(mode="json"),
        "training": {"objective": model.objective},
        "longest": model.architecture.longest,
        "vocabulary": model.vocabulary,
        "separated": model.separated,
        "code": model.code,
    }
    with atomic(path) as scratch:
        scratch.write_bytes(save(model.weights, {"horseshoe": json.dumps(about)}))


def read_weights(path: Path) -> StoredModel:
    try:
        with safe_open(path, "numpy") as file:
            about, names = json.loads(file.metadata()["horseshoe"]), file.keys()
            check_format(path, about.pop("format"), FORMAT)
            tokens, longest = about.pop("vocabulary"), about.pop("longest")
            separated, code = about.pop("separated", False), about.pop("code", [])
            settings = RunSettings.stored(about)
            architecture = settings.architecture(len(tokens), longest)
            weights = {name: file.get_tensor(name) for name in names}
        if settings.model.type == "transformer":
            spans = layout(architecture).items()
            weights = {name: weights[name].reshape(span.shape) for name, span in spans}
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        raise HorseshoeError(
            f"{path}: not a horseshoe run or its weights. See the `folder` column of runs.csv."
        ) from None
    return StoredModel(settings.training.objective, architecture, tokens, separated, code, weights)
