"""Reads and writes weights files, in the safetensors format.

Besides the weights, a file holds the settings and vocabulary that are needed to use the model, and
a checksum. It never holds code.
"""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from horseshoe import migrations
from horseshoe.errors import HorseshoeError
from horseshoe.files import atomic, check_format
from horseshoe.models.objectives.tokenizer import Tokenizer
from horseshoe.models.settings import Architecture
from horseshoe.models.weights import layout
from horseshoe.training import runs
from horseshoe.training.settings import RunSettings

FORMAT = 3


@dataclass(frozen=True)
class StoredModel:
    """The contents of a weights file."""

    objective: str
    architecture: Architecture
    vocabulary: list[str]
    separated: bool  # whether <SEP> is appended to each source
    code: list[str]  # the hashes of a user's model file and of its local imports
    weights: dict[str, np.ndarray]
    has_checksum: bool = True

    def tokenizer(self) -> Tokenizer:
        return Tokenizer(
            self.objective, self.vocabulary, self.separated, self.architecture.settings
        )


def weights_path(folder: Path, step: int | None = None) -> Path:
    """Returns the path of a run's final weights, or of those kept at `step`."""
    return folder / ("weights.safetensors" if step is None else f"weights-{step}.safetensors")


def named_file(path: str) -> Path:
    """Returns the weights file that a user means by a path, which may be that of a run's folder."""
    return weights_path(Path(path)) if Path(path).is_dir() else Path(path)


def kept_steps(folder: Path) -> list[int]:
    """Returns the steps whose weights the run's folder holds, in ascending order."""
    return list(runs.stored_steps(folder, "weights"))


def write_weights(path: Path, model: StoredModel) -> None:
    metadata = {
        "format": FORMAT,
        "model": model.architecture.settings.model_dump(mode="json"),
        "training": {"objective": model.objective},
        "longest": model.architecture.longest,
        "vocabulary": model.vocabulary,
        "separated": model.separated,
        "code": model.code,
    }
    metadata["checksum"] = _checksum(model.weights, metadata)
    with atomic(path) as scratch:
        scratch.write_bytes(save(model.weights, {"horseshoe": json.dumps(metadata)}))


def read_weights(path: Path) -> StoredModel:
    """Returns a weights file's contents. Raises `HorseshoeError` if it is missing or damaged."""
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
    """Returns the error for an unusable weights file, with advice on how to recover."""
    hint = "Restore it from a copy"
    if runs.is_finished(path.parent):
        hint += "" if path.name == runs.WEIGHTS else ", delete it to go without this step"
        hint += f", or delete {path.parent} and run again to retrain it"
    return HorseshoeError(f"{path}: {fault}. {hint}.")


def _model(path: Path, metadata: dict[str, Any], weights: dict[str, np.ndarray]) -> StoredModel:
    """Verifies a file's format and checksum, and builds the model from its metadata."""
    check_format(path, metadata["format"], FORMAT)
    expected = _checksum(weights, {key: metadata[key] for key in metadata if key != "checksum"})
    metadata = migrations.weights_metadata(metadata)
    stated = metadata.pop("checksum")
    has_checksum = stated is not None
    if has_checksum and stated != expected:
        raise damaged(path, "is damaged, since its checksum does not match")
    del metadata["format"]
    tokens, longest = metadata.pop("vocabulary"), metadata.pop("longest")
    separated, code = metadata.pop("separated"), metadata.pop("code")
    settings = RunSettings.model_validate(metadata)
    architecture = settings.architecture(len(tokens), longest)
    if settings.model.is_transformer:
        spans = layout(architecture).items()
        weights = {name: weights[name].reshape(span.shape) for name, span in spans}
    objective = settings.training.objective
    return StoredModel(objective, architecture, tokens, separated, code, weights, has_checksum)


def _checksum(weights: dict[str, np.ndarray], metadata: dict[str, Any]) -> str:
    return checksum(weights, json.dumps(metadata) + describe_arrays(weights))


def checksum(arrays: dict[str, np.ndarray], text: str) -> str:
    """Returns the CRC-32 of `text` and of the arrays' values. Checkpoints use it too."""
    total = zlib.crc32(text.encode())
    for name in sorted(arrays):
        total = zlib.crc32(np.ascontiguousarray(arrays[name]).data, total)
    return str(total)


def describe_arrays(arrays: dict[str, np.ndarray]) -> str:
    """Returns the arrays' names, dtypes and shapes as text, so that a checksum can cover them."""
    return json.dumps(sorted((name, a.dtype.name, a.shape) for name, a in arrays.items()))
