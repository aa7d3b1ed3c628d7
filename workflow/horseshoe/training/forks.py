"""Continuing runs from a step, with the optimiser's state and the schedule intact."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from horseshoe.data.parquet import read_parquet
from horseshoe.engines.state import State
from horseshoe.errors import HorseshoeError
from horseshoe.training import runs
from horseshoe.training.checkpoint import (
    Progress,
    checkpoint_steps,
    read_checkpoint,
    remove_checkpoints,
)
from horseshoe.training.data import TrainingData
from horseshoe.training.job import Trainer
from horseshoe.training.settings import Fork
from horseshoe.training.weights_file import read_weights, weights_path


@dataclass(kw_only=True)
class ForkTrainer(Trainer):
    """Trains copies of other runs from a step, after replaying any parent that kept no state."""

    fork: Fork

    def run(self) -> None:
        waiting = sorted(seed for seed in self.seeds if not runs.is_finished(self._folder(seed)))
        parents = {seed: Path(self.fork.parents[seed]) for seed in waiting}
        for folder in parents.values():
            record = runs.read_record(folder)
            if record["diverged_at"] is None and self.fork.step > record["steps"]:
                raise self._too_late(record["steps"])
        with ExitStack() as held:
            for folder in parents.values():  # another fork may be replaying it
                held.enter_context(FileLock(folder / f"{runs.REPLAY}.lock"))
            lacking = {s: f for s, f in parents.items() if not _read_state(f, self.fork.step)}
            if lacking:
                Replayer(
                    self.fork.parent_settings.with_training(threads=self.settings.training.threads),
                    Path(self.fork.parent_dataset),
                    next(iter(lacking.values())).parent,
                    list(lacking),
                    self.granted_gpus,
                    self.log,
                    self.fork.steps,
                    self.fork.parent_pretrained,
                    parents=lacking,
                ).run()
        super().run()

    def _load_data(self) -> TrainingData:
        parent = read_weights(weights_path(Path(self.fork.parents[self.seeds[0]])))
        stream = (self.fork.step, self.fork.copy_number) if self.fork.copy_number else ()
        data = TrainingData(self.dataset, self.settings, parent, stream)
        if self.fork.step >= data.schedule.steps:
            raise self._too_late(data.schedule.steps)
        return data

    def _too_late(self, steps: int) -> HorseshoeError:
        """The error for a fork beyond the run's end.

        The plan cannot always catch this, since it only estimates the steps of a run whose length
        is set in epochs.
        """
        return HorseshoeError(
            f"forks.steps: {self.fork.step:,} leaves nothing to train in a run of {steps:,} steps. "
            "Take an earlier step."
        )

    def _first_step(self) -> int:
        return self.fork.step

    def _start(self, data: TrainingData, seeds: list[int]) -> list[tuple[Progress, State]]:
        group = [_read_state(Path(self.fork.parents[seed]), self.fork.step) for seed in seeds]
        for progress, _ in filter(None, group):
            progress.seconds = dict.fromkeys(progress.seconds, 0)
        return list(filter(None, group))

    def _extra_record(self, progress: Progress) -> dict[str, Any]:
        place = {"step": self.fork.step, "copy": self.fork.copy_number}
        parent = runs.read_record(Path(self.fork.parents[progress.seed]))
        origin = {
            "parent_finished_at": parent["finished_at"],
            "replay_differs": progress.replay_differs,
        }
        return {"fork": place | origin}


@dataclass(kw_only=True)
class Replayer(Trainer):
    """Trains finished runs again as far as their forks need, and adds only the missing states."""

    parents: dict[int, Path]  # by seed
    _missing_steps: list[int] = field(init=False)

    def run(self) -> None:
        folders = self.parents.values()
        self._missing_steps = [
            s for s in self.state_steps if not all(runs.state_path(f, s).exists() for f in folders)
        ]
        # An earlier replay may have gone beyond what is missing now.
        for folder in map(self._folder, self.seeds):
            earlier = [
                step for step in checkpoint_steps(folder) if step <= min(self._missing_steps)
            ]
            remove_checkpoints(folder, but=earlier)
        self.settings = self.settings.with_training(keep_steps=[], tensorboard=False)
        self._use_engine_of(self.parents[self.seeds[0]])
        self._log(
            self.seeds, f"replaying to step {max(self._missing_steps):,}, as no state was kept"
        )
        super().run()
        for seed in self.seeds:
            shutil.rmtree(self._folder(seed), ignore_errors=True)

    def _folder(self, seed: int) -> Path:
        return self.parents[seed] / runs.REPLAY

    def _last_step(self, data: TrainingData) -> int:
        return min(max(self._missing_steps), data.schedule.steps)

    def _start(self, data: TrainingData, seeds: list[int]) -> list[tuple[Progress, State]]:
        """Starts from the latest state that every seed has kept before the first missing one."""
        kept = runs.stored_steps(self.parents[seeds[0]], "state")
        for step in sorted((s for s in kept if s < min(self._missing_steps)), reverse=True):
            group = [found for seed in seeds if (found := _read_state(self.parents[seed], step))]
            if len(group) == len(seeds):
                return group
        return super()._start(data, seeds)

    def _keep_state(self, progress: Progress, state: State, step: int) -> None:
        parent = self.parents[progress.seed]
        if runs.state_path(parent, step).exists():
            return
        losses = read_parquet(parent / runs.CURVES, f"Delete {parent} to retrain it.").eval_loss
        if [row["eval_loss"] for row in progress.curves] != list(losses[: len(progress.curves)]):
            progress.replay_differs = True
            print(
                f"Warning: the replay of {parent} differs from the run itself, as it may on other "
                "hardware. Its forks continue the replay, so the tables give them no gain over it."
            )
        self._write_state(parent, progress, state, step)

    def _keep_final_state(self, progress: Progress, state: State) -> None:
        """The parent has its own."""

    def _finish(self, data: TrainingData, progress: Progress, state: State) -> None:
        """Does nothing, since a replay must never overwrite its parent."""


def _read_state(parent: Path, step: int) -> tuple[Progress, State] | None:
    path = runs.state_path(parent, step)
    return read_checkpoint(path) if path.exists() else None
