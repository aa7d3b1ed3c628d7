"""A seed's progress, and its checkpoints. The last two are kept, in case one is damaged."""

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
from horseshoe.training.checksum import checksum, outline

FORMAT = 2


@dataclass
class Progress:
    """All of a run but its `State`. With that, it is enough to go on to the same bits."""

    seed: int
    group: list[int]
    step: int = 0
    curves: list[dict[str, Any]] = field(default_factory=list)
    recent: list[list[float]] = field(default_factory=list)  # loss and norm since the last point
    chosen_step: int | None = None
    diverged_at: int | None = None
    seconds: dict[str, float] = field(default_factory=lambda: {"training": 0, "evaluation": 0})
    computed: list[dict[str, Any]] = field(default_factory=list)  # where each part was computed
    replay_differs: bool = False  # a fork's parent was replayed, and did not repeat itself
    chosen: State | None = None  # the weights alone, at `chosen_step`


def write_checkpoint(path: Path, progress: Progress, state: State) -> None:
    arrays = _arrays("state", state) | _arrays("chosen", progress.chosen)
    record = json.dumps(vars(progress) | {"chosen": None})
    metadata = {"format": str(FORMAT), "progress": record, "checksum": checksum(arrays, record)}
    metadata["outline"] = checksum({}, outline(arrays))
    with atomic(path) as scratch:
        scratch.write_bytes(save(arrays, metadata))


def read_checkpoint(path: Path) -> tuple[Progress, State] | None:
    """None if it is damaged, in which case it is set aside."""
    try:
        with safe_open(path, "numpy") as file:
            metadata, names = file.metadata(), file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        check_format(path, int(metadata["format"]), FORMAT)
        same_outline = metadata.get("outline") in (None, checksum({}, outline(arrays)))
        if same_outline and metadata["checksum"] == checksum(arrays, metadata["progress"]):
            record = migrations.checkpoint_progress(json.loads(metadata["progress"]))
            record["chosen"] = None if record["chosen_step"] is None else _state("chosen", arrays)
            return Progress(**record), _state("state", arrays)
    except (SafetensorError, KeyError, TypeError, ValueError):
        pass
    except OSError as error:
        raise HorseshoeError(
            f"{path}: cannot be read ({error}). Mend its permissions, or delete it."
        ) from None
    print(f"Warning: {path} is damaged, so training goes back before it.", file=sys.stderr)
    path.replace(path.with_suffix(".damaged"))
    return None


def checkpoint_steps(folder: Path) -> list[int]:
    """Latest first."""
    return sorted(runs.stored_steps(folder, "checkpoint"), reverse=True)


def remove_checkpoints(folder: Path, but: list[int]) -> None:
    paths = [p for step, p in runs.stored_steps(folder, "checkpoint").items() if step not in but]
    for path in paths + runs.files_named(folder, rf"checkpoint-\d+\.damaged|{runs.SCRATCH}"):
        path.unlink()


def _arrays(name: str, state: State | None) -> dict[str, np.ndarray]:
    if isinstance(state, dict):
        return {f"{name}/{key}": array for key, array in state.items()}
    return {} if state is None else {name: state}


def _state(name: str, arrays: dict[str, np.ndarray]) -> State:
    if name in arrays:
        return arrays[name]
    prefix = f"{name}/"
    return {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}


def checkpoint_path(folder: Path, step: int) -> Path:
    return folder / f"checkpoint-{step}.safetensors"
