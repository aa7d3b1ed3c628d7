"""A run's curves as TensorBoard events, written while it trains."""

import math
from pathlib import Path
from typing import Any

from horseshoe.files import write_text
from horseshoe.training import runs

OF_A_SET = ("accuracy", "eval_loss")
OF_A_STEP = ("loss", "learning_rate", "gradient_norm")


class Events:
    def __init__(self, folder: Path) -> None:
        from tensorboard.summary import Writer  # an optional extra

        # A resumed run writes all its points again, so none is there twice.
        for path in runs.event_files(folder):
            path.unlink()
        events = folder / runs.EVENTS
        others = set(events.glob("*"))
        self._writer = Writer(str(events))
        ours = (path.name for path in set(events.glob("*")) - others)
        write_text(events / runs.EVENT_NAMES, "\n".join(ours))
        self._written = 0

    def catch_up(self, curves: list[dict[str, Any]]) -> None:
        scalars: dict[tuple[str, int], float] = {}
        for point in curves[self._written :]:
            step = point["step"]
            scalars |= {(f"{key}/{point['eval_set']}", step): point[key] for key in OF_A_SET}
            scalars |= {(f"training/{key}", step): point[key] for key in OF_A_STEP}
        for (tag, step), value in scalars.items():
            if not math.isnan(value):
                self._writer.add_scalar(tag, value, step)
        self._written = len(curves)
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
