"""Lets a run begin where a shorter one with the same settings ended.

Under a schedule that ignores the run's length, the shorter run is the beginning of the longer one.
Its final state then serves as the longer run's first checkpoint.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

from horseshoe.files import atomic
from horseshoe.training import runs
from horseshoe.training.checkpoint import checkpoint_path, checkpoint_steps
from horseshoe.training.settings import TrainingSettings
from horseshoe.training.weights_file import weights_path


def take_over(
    shorter: Path, folder: Path, settings: TrainingSettings, state_steps: Sequence[int]
) -> None:
    """Copies the final state of `shorter` into `folder` as a checkpoint, with what it kept.

    It does nothing if `folder` has come further, or if `shorter` did not keep a wanted step.
    """
    for step, final in runs.stored_steps(shorter, runs.FINAL_STATE).items():
        kept = [weights_path(shorter, each) for each in settings.kept_steps(step - 1)]
        kept += [runs.state_path(shorter, each) for each in state_steps if each < step]
        is_behind = max(checkpoint_steps(folder), default=0) < step
        if is_behind and all(map(Path.exists, kept)) and not (folder / runs.RETRAIN).exists():
            copies = {path: folder / path.name for path in kept}
            for source, target in (copies | {final: checkpoint_path(folder, step)}).items():
                with atomic(target) as scratch:
                    shutil.copyfile(source, scratch)
