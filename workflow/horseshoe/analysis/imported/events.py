"""The scalars in TensorBoard's event files."""

import os
from pathlib import Path

import pandas as pd

from horseshoe.errors import HorseshoeError


def is_events(path: Path) -> bool:
    return "tfevents" in path.name or os.path.isdir(path)  # noqa: PTH112 (Path's can raise)


def read_events(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """A row a scalar, and notes. As in TensorBoard, each folder that holds events is a run."""
    files = sorted(path.rglob("*tfevents*")) if path.is_dir() else [path]
    if not (files := [file for file in files if file.is_file()]):
        raise HorseshoeError(f"{path}: holds no TensorBoard event files. Name the files to read.")
    try:
        from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
        from tensorboard.util.tensor_util import make_ndarray
    except ImportError:
        raise HorseshoeError(
            f"{path}: reading TensorBoard's events needs `pip install 'horseshoe[tensorboard]'`."
        ) from None
    rows = []
    for file in files:
        run = "/".join(file.parent.parts[len(path.parts) :]) or ("." if path.is_dir() else "")
        for event in EventFileLoader(str(file)).Load():
            for entry in event.summary.value:
                value = make_ndarray(entry.tensor) if entry.tensor.dtype else None
                if value is not None and value.ndim == 0 and value.dtype.kind in "fiu":
                    # As text, single precision gives 0.3 and not 0.30000001192092896.
                    rows.append((event.wall_time, run, entry.tag, event.step, str(value)))
    scalars = pd.DataFrame(rows, columns=["time", "run", "tag", "step", "value"])
    scalars = scalars.sort_values("time", kind="stable").drop(columns="time")
    if scalars["run"].nunique() == 1:
        scalars["run"] = ""
    latest = scalars.drop_duplicates(["run", "tag", "step"], keep="last")
    repeats = len(scalars) - len(latest)
    note = f"Where a step was logged again, as on a restart, the last value counts: {repeats:,}."
    return latest.set_axis(range(1, len(latest) + 1)), [note] if repeats else []
