"""A run's curves as TensorBoard events, written while it trains."""

import math
from pathlib import Path
from typing import Any

from horseshoe.files import write_text
from horseshoe.training import runs

PER_SET = ("accuracy", "eval_loss")  # these have a value for each evaluation set
PER_STEP = ("loss", "learning_rate", "gradient_norm")  # these are the same for all sets


class Events:
    """Writes one run's events. It lists its own files, so that a user's are never deleted."""

    def __init__(self, folder: Path) -> None:
        from tensorboard.summary import Writer  # an optional extra

        # A resumed run writes all its points again, so the earlier files are removed.
        for path in runs.event_files(folder):
            path.unlink()
        events = folder / runs.EVENTS
        others = set(events.glob("*"))
        self._writer = Writer(str(events))
        ours = (path.name for path in set(events.glob("*")) - others)
        write_text(events / runs.EVENT_NAMES, "\n".join(ours))
        self._written = 0

    def catch_up(self, curves: list[dict[str, Any]]) -> None:
        """Writes the points of `curves` that have not been written yet."""
        scalars: dict[tuple[str, int], float] = {}
        for point in curves[self._written :]:
            step = point["step"]
            scalars |= {(f"{key}/{point['eval_set']}", step): point[key] for key in PER_SET}
            scalars |= {(f"training/{key}", step): point[key] for key in PER_STEP}
        for (tag, step), value in scalars.items():
            if not math.isnan(value):
                self._writer.add_scalar(tag, value, step)
        self._written = len(curves)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
