"""A weights file. It holds all that it takes to use the model, but never any code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from horseshoe import migrations
from horseshoe.errors import HorseshoeError
from horseshoe.files import atomic, check_format
from horseshoe.models.settings import Architecture
from horseshoe.models.weights import layout
from horseshoe.training import runs
from horseshoe.training.checksum import checksum, outline
from horseshoe.training.settings import RunSettings

FORMAT = 3


@dataclass(frozen=True)
class StoredModel:
    objective: str
    architecture: Architecture
    vocabulary: list[str]
    separated: bool  # a separator follows the source
    code: list[str]  # hashes of the files of a user's class
    weights: dict[str, np.ndarray]
    has_checksum: bool = True


def weights_path(folder: Path, step: int | None = None) -> Path:
    """A run's final weights, or those kept at a step."""
    return folder / ("weights.safetensors" if step is None else f"weights-{step}.safetensors")


def kept_steps(folder: Path) -> list[int]:
    return list(runs.stored_steps(folder, "weights"))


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
    about["checksum"] = _checksum(model.weights, about)
    with atomic(path) as scratch:
        scratch.write_bytes(save(model.weights, {"horseshoe": json.dumps(about)}))


def read_weights(path: Path) -> StoredModel:
    try:
        with safe_open(path, "numpy") as file:
            text, names = (file.metadata() or {}).get("horseshoe"), file.keys()
            if text is not None:
                return _model(
                    path, json.loads(text), {name: file.get_tensor(name) for name in names}
                )
    except (SafetensorError, KeyError, TypeError, ValueError):
        if path.suffix == ".safetensors":
            raise damaged(path, "is damaged") from None
    except OSError:
        if path.name == runs.WEIGHTS and runs.is_finished(path.parent):
            raise damaged(path, "cannot be read") from None
    raise HorseshoeError(
        f"{path}: not a horseshoe run or its weights. See the `folder` column of runs.csv."
    )


def damaged(path: Path, fault: str) -> HorseshoeError:
    hint = "Restore it from a copy"
    if runs.is_finished(path.parent):
        hint += "" if path.name == runs.WEIGHTS else ", delete it to go without this step"
        hint += f", or delete {path.parent} and run again to retrain it"
    return HorseshoeError(f"{path}: {fault}. {hint}.")


def _model(path: Path, about: dict[str, Any], weights: dict[str, np.ndarray]) -> StoredModel:
    check_format(path, about["format"], FORMAT)
    expected = _checksum(weights, {key: about[key] for key in about if key != "checksum"})
    about = migrations.weights_metadata(about)
    stated = about.pop("checksum")
    has_checksum = stated is not None
    if has_checksum and stated != expected:
        raise damaged(path, "is damaged, since its checksum does not match")
    del about["format"]
    tokens, longest = about.pop("vocabulary"), about.pop("longest")
    separated, code = about.pop("separated"), about.pop("code")
    settings = RunSettings.model_validate(about)
    architecture = settings.architecture(len(tokens), longest)
    if settings.model.type == "transformer":
        spans = layout(architecture).items()
        weights = {name: weights[name].reshape(span.shape) for name, span in spans}
    objective = settings.training.objective
    return StoredModel(objective, architecture, tokens, separated, code, weights, has_checksum)


def _checksum(weights: dict[str, np.ndarray], about: dict[str, Any]) -> str:
    return checksum(weights, json.dumps(about) + outline(weights))
