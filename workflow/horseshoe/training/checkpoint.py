"""Checkpoints: a seed's `Progress` and `State` in one safetensors file.

A job keeps the last two, in case one is damaged. The states from which forks start have the same
format.
"""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from horseshoe import migrations
from horseshoe.engines.state import State
from horseshoe.errors import HorseshoeError
from horseshoe.files import atomic, check_format
from horseshoe.training import runs
from horseshoe.training.weights_file import checksum, describe_arrays

FORMAT = 2


@dataclass
class Progress:
    """Everything about a run in training except its weights and optimiser state.

    Together with those, it lets a run resume and end with bit-identical results.
    """

    seed: int
    group: list[int]  # the seeds that are trained together with this one
    step: int = 0
    curves: list[dict[str, Any]] = field(default_factory=list)
    # The loss and gradient norm of each step since the last evaluation.
    recent: list[list[float]] = field(default_factory=list)
    chosen_step: int | None = None  # the best step so far, if the run keeps its best weights
    diverged_at: int | None = None  # the first step whose loss or gradient was not finite
    seconds: dict[str, float] = field(default_factory=lambda: {"training": 0, "evaluation": 0})
    # The engine and machine of each stretch of training. Every resumption adds one.
    computed: list[dict[str, Any]] = field(default_factory=list)
    replay_differs: bool = False  # a fork's parent was trained again, and gave different losses
    chosen: State | None = None  # the weights at `chosen_step`, without the optimiser's state


def write_checkpoint(path: Path, progress: Progress, state: State) -> None:
    """Writes a checkpoint atomically, with checksums of its contents."""
    arrays = _arrays("state", state) | _arrays("chosen", progress.chosen)
    record = json.dumps(vars(progress) | {"chosen": None})
    metadata = {"format": str(FORMAT), "progress": record, "checksum": checksum(arrays, record)}
    metadata["outline"] = checksum({}, describe_arrays(arrays))
    with atomic(path) as scratch:
        scratch.write_bytes(save(arrays, metadata))


def read_checkpoint(path: Path) -> tuple[Progress, State] | None:
    """Returns a checkpoint's contents. If it is damaged, renames it and returns None."""
    try:
        with safe_open(path, "numpy") as file:
            metadata, names = file.metadata(), file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        check_format(path, int(metadata["format"]), FORMAT)
        same_outline = metadata.get("outline") in (None, checksum({}, describe_arrays(arrays)))
        if same_outline and metadata["checksum"] == checksum(arrays, metadata["progress"]):
            record = migrations.checkpoint_progress(json.loads(metadata["progress"]))
            record["chosen"] = None if record["chosen_step"] is None else _state("chosen", arrays)
            return Progress(**record), _state("state", arrays)
    except (SafetensorError, KeyError, TypeError, ValueError):
        pass
    except OSError as error:
        raise HorseshoeError(
            f"{path}: cannot be read ({error}). Fix its permissions, or delete it."
        ) from None
    print(f"Warning: {path} is damaged, so training goes back before it.", file=sys.stderr)
    path.replace(path.with_suffix(".damaged"))
    return None


def checkpoint_steps(folder: Path) -> list[int]:
    """Returns the steps at which the folder has a checkpoint, the latest first."""
    return sorted(runs.stored_steps(folder, "checkpoint"), reverse=True)


def remove_checkpoints(folder: Path, but: list[int]) -> None:
    """Deletes the checkpoints except those of the steps `but`, and any damaged or partial files."""
    paths = [p for step, p in runs.stored_steps(folder, "checkpoint").items() if step not in but]
    for path in paths + runs.files_named(folder, rf"checkpoint-\d+\.damaged|{runs.SCRATCH}"):
        path.unlink()


def _arrays(name: str, state: State | None) -> dict[str, np.ndarray]:
    """Returns a state's arrays under the names that they have in a checkpoint."""
    if isinstance(state, dict):
        return {f"{name}/{key}": array for key, array in state.items()}
    return {} if state is None else {name: state}


def _state(name: str, arrays: dict[str, np.ndarray]) -> State:
    """Returns the state that `_arrays` stored under `name`."""
    if name in arrays:
        return arrays[name]
    prefix = f"{name}/"
    return {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}


def checkpoint_path(folder: Path, step: int) -> Path:
    return folder / f"checkpoint-{step}.safetensors"
