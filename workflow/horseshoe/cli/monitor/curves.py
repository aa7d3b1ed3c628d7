"""Each condition's curves so far, as lines of text."""

import json
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from horseshoe.analysis.settings import Run, Study
from horseshoe.data.parquet import read_parquet
from horseshoe.errors import HorseshoeError
from horseshoe.training import runs

LEVELS = "▁▂▃▄▅▆▇█"  # from an accuracy of 0 to one of 1
WIDTH = 40  # characters for a whole run
SEEDS_SHOWN = 8  # of a condition; those under way come first


def curve_rows(study: Study) -> list[list[str]]:
    """A condition, a seed, its curve on the study's focus set, and its latest accuracy."""
    shown = {condition.name for condition in study.conditions if condition.highlighted}
    begun: dict[str, list[Run]] = defaultdict(list)
    for run in study.runs:
        if run.condition in shown and any(
            Path(run.folder, n).exists() for n in (runs.HEARTBEAT, runs.RECORD)
        ):
            begun[run.condition].append(run)
    rows = []
    for condition, members in begun.items():
        members.sort(key=lambda run: runs.is_finished(Path(run.folder)))
        for run in members[:SEEDS_SHOWN]:
            accuracies, share = _so_far(Path(run.folder), study.focus)
            if accuracies:
                line = _line(accuracies, max(1, round(WIDTH * share))).ljust(WIDTH, "·")
                rows.append([condition, str(run.seed), line, f"{accuracies[-1]:.0%}"])
    return rows


def _so_far(folder: Path, eval_set: str) -> tuple[list[float], float]:
    """The accuracies, and the share of the run that they cover."""
    with suppress(HorseshoeError, OSError, ValueError, KeyError):  # `status` names what is damaged
        if runs.is_finished(folder):
            curves = read_parquet(folder / runs.CURVES, "", ["eval_set", "accuracy"])
            return list(curves.accuracy[curves.eval_set == eval_set]), 1
        news = json.loads((folder / runs.HEARTBEAT).read_bytes())
        return news["accuracies"][eval_set], news["step"] / news["steps"]
    return [], 0


def _line(accuracies: list[float], width: int) -> str:
    """Each character is the last evaluation of its steps."""
    places = ((column + 1) * (len(accuracies) - 1) // width for column in range(width))
    return "".join(LEVELS[min(int(accuracies[n] * len(LEVELS)), len(LEVELS) - 1)] for n in places)
