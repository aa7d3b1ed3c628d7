"""The scalars in TensorBoard's event files."""

from pathlib import Path

from horseshoe.errors import HorseshoeError
from horseshoe.readers.tables import Table, from_records

EVENTS = "TensorBoard's events"


def read_events(path: Path) -> Table:
    """A row a scalar, in the order of time. As in TensorBoard, each folder of events is a run."""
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
    scalars.sort(key=lambda scalar: scalar[0])
    rows = (
        {"run": run, "tag": tag, "step": step, "value": value}
        for _, (run, tag, step), value in scalars
    )
    return from_records(str(path), EVENTS, dict(enumerate(rows, 1)))
