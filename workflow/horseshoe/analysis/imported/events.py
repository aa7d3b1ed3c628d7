"""The scalars in TensorBoard's event files."""

from pathlib import Path

from horseshoe.data.tables import Table, from_records
from horseshoe.errors import HorseshoeError


def read_events(path: Path) -> Table:
    """A row a scalar. As in TensorBoard, each folder that holds events is a run."""
    if not (files := [file for file in (path, *path.rglob("*tfevents*")) if file.is_file()]):
        raise HorseshoeError(f"{path}: holds no TensorBoard event files. Name the files to read.")
    try:
        from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
        from tensorboard.util.tensor_util import make_ndarray
    except ImportError:
        raise HorseshoeError(f"{path}: needs `pip install 'horseshoe[tensorboard]'`.") from None
    scalars, several = [], len({file.parent for file in files}) > 1
    for file in files:
        run = str(file.parent.relative_to(path)) if several else ""
        for event in EventFileLoader(str(file)).Load():
            for entry in event.summary.value:
                if entry.tensor.dtype and (value := make_ndarray(entry.tensor)).ndim == 0:
                    # As text, single precision gives 0.3 and not 0.30000001192092896.
                    scalars.append((event.wall_time, (run, entry.tag, event.step), str(value)))
    latest = {key: value for _, key, value in sorted(scalars, key=lambda scalar: scalar[0])}
    rows = (
        {"run": run, "tag": tag, "step": step, "value": value}
        for (run, tag, step), value in latest.items()
    )
    kind = "TensorBoard's events. Where a step was logged again, the last value counts"
    return from_records(str(path), kind, dict(enumerate(rows, 1)))
