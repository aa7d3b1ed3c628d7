"""A training job: takes its runs' locks, resumes them, and sees them to the end."""

import math
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout

from horseshoe.errors import HorseshoeError
from horseshoe.fast.native.engine import Engine
from horseshoe.files import write_json
from horseshoe.models.trained import write_weights
from horseshoe.training import runs
from horseshoe.training.checkpoint import (
    Progress,
    checkpoint_steps,
    read_checkpoint,
    remove_checkpoints,
    write_checkpoint,
)
from horseshoe.training.devices import claim_device, describe_machine, make_engine
from horseshoe.training.loop import train
from horseshoe.training.objective import Objective
from horseshoe.training.outputs import finish_run
from horseshoe.training.schedule import Schedule
from horseshoe.training.settings import RunSettings

REPORT_SECONDS = 30
LOCK_SECONDS = 2  # `horseshoe status` holds a lock for an instant


@dataclass
class Job:
    objective_type: type[Objective]
    settings: RunSettings
    dataset: Path
    experiment: Path  # holds a folder for each seed
    seeds: list[int]
    granted_gpus: int = 0
    log: str = ""

    def run(self) -> None:
        with ExitStack() as held:
            for seed in self.seeds:
                held.enter_context(self._lock(seed))
            try:
                self._report(self.seeds, {})
                device = held.enter_context(claim_device(self.settings.training, self.granted_gpus))
                objective = self.objective_type(self.dataset, self.settings)
                for seeds in self._groups():
                    self._train(objective, seeds, device)
            except (torch.OutOfMemoryError, MemoryError) as error:
                where = "the GPU's" if isinstance(error, torch.OutOfMemoryError) else "this job's"
                cure = f"training.seeds_per_job (now {len(self.seeds)})"
                if len(self.seeds) == 1:
                    cure = "the model's size or the batch size"
                message = f"The group does not fit in {where} memory. Lower {cure}."
                self._report_failure(message)
                raise HorseshoeError(message) from None
            except Exception as error:
                self._report_failure(str(error))
                raise

    def _groups(self) -> list[list[int]]:
        """Seeds go on with those that they were saved with; the rest start together."""
        saved_with: dict[int, tuple[int, ...]] = {}
        waiting = [seed for seed in self.seeds if not runs.is_finished(self._folder(seed))]
        for seed in waiting:
            folder = self._folder(seed)
            found = (read_checkpoint(folder, step) for step in checkpoint_steps(folder))
            if latest := next(filter(None, found), None):
                saved_with[seed] = tuple(latest[0].group)
                for other in latest[0].group:
                    saved_with.setdefault(other, saved_with[seed])
        groups = defaultdict(list)
        for seed in waiting:
            groups[saved_with.get(seed)].append(seed)
        return list(groups.values())

    def _restore(
        self, objective: Objective, schedule: Schedule, seeds: list[int]
    ) -> list[tuple[Progress, np.ndarray]]:
        """The group at the last step at which all of it was saved."""
        folders = [self._folder(seed) for seed in seeds]
        shared = set.intersection(*(set(checkpoint_steps(folder)) for folder in folders))
        for step in sorted(shared, reverse=True):
            saved = [found for folder in folders if (found := read_checkpoint(folder, step))]
            if len(saved) == len(seeds):
                self._say(seeds, f"resuming from step {step:,}")
                return saved
        architecture = objective.architecture
        return [(Progress(s, seeds), schedule.initial_state(architecture, s)) for s in seeds]

    def _train(self, objective: Objective, seeds: list[int], device: torch.device) -> None:
        settings = self.settings.training
        schedule = Schedule(settings, objective.train)
        restored = self._restore(objective, schedule, seeds)
        group = [progress for progress, _ in restored]
        engine = make_engine(objective, [state for _, state in restored], device)
        del restored  # a GPU engine has made its own copy
        first_step = saved_step = group[0].step
        stretch = {"from_step": first_step, "group": seeds}
        for progress in group:
            progress.group = seeds
            progress.stretches.append(stretch)

        interval = 60 * settings.checkpoint_minutes
        pause = math.inf if device.type == "cuda" else min(interval, 5)
        began = saved_at = time.monotonic()
        reported_at = began - REPORT_SECONDS + 5
        for step in train(engine, objective, schedule, group, pause):
            now = time.monotonic()
            if step in settings.keep_steps:
                for member, seed in enumerate(seeds):
                    path = self._folder(seed) / f"weights-{step}.safetensors"
                    write_weights(path, engine.model(member), objective.vocabulary)
            # A group that has been saved is saved at the end too: a kill between one seed's
            # outputs and the next one's must not leave the second to go on alone.
            ending = step == schedule.steps and len(seeds) > 1
            if step > saved_step and (now - saved_at >= interval or ending):
                stretch |= describe_machine(engine, device)
                self._save(engine, group, keeping=saved_step)
                saved_at, saved_step = time.monotonic(), step
            if step > first_step and now - reported_at >= REPORT_SECONDS:
                whole = (now - began) / (step - first_step) * schedule.steps
                news = {"step": step, "steps": schedule.steps, "run_seconds": whole / len(seeds)}
                self._report(seeds, news)
                left = whole * (1 - step / schedule.steps)
                self._say(seeds, f"step {step:,} of {schedule.steps:,}, {left / 60:.1f} min left")
                reported_at = now
        stretch |= describe_machine(engine, device)
        for member, progress in enumerate(group):
            folder = self._folder(progress.seed)
            finish_run(folder, progress, engine.model(member), objective)
            remove_checkpoints(folder, but=[])
            (folder / runs.HEARTBEAT).unlink(missing_ok=True)
            self._say([progress.seed], _outcome(progress))

    def _save(self, engine: Engine, group: list[Progress], keeping: int) -> None:
        for member, progress in enumerate(group):
            write_checkpoint(self._folder(progress.seed), progress, engine.state(member))
        for progress in group:
            remove_checkpoints(self._folder(progress.seed), but=[keeping, progress.step])

    def _folder(self, seed: int) -> Path:
        return runs.seed_folder(self.experiment, seed)

    def _lock(self, seed: int) -> Any:
        folder = self._folder(seed)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            return FileLock(folder / runs.LOCK).acquire(timeout=LOCK_SECONDS)
        except Timeout:
            raise HorseshoeError(
                f"{folder}: another job is training this run. Wait for it, or cancel it."
            ) from None
        except OSError as error:
            raise HorseshoeError(f"{folder}: cannot be written ({error.strerror}).") from None

    def _report(self, seeds: list[int], news: dict[str, Any]) -> None:
        for folder in map(self._folder, seeds):
            if not runs.is_finished(folder):
                write_json(folder / runs.HEARTBEAT, {"log": self.log, **news})

    def _report_failure(self, message: str) -> None:
        with suppress(HorseshoeError):  # the disk may be what failed
            self._report(self.seeds, {"error": message})

    def _say(self, seeds: list[int], news: str) -> None:
        name = self.experiment.name.rsplit("-", 2)[0]
        which = f"seed {seeds[0]}" if len(seeds) == 1 else f"seeds {', '.join(map(str, seeds))}"
        print(f"{name}, {which}: {news}", file=sys.stderr, flush=True)


def _outcome(progress: Progress) -> str:
    if progress.diverged_at is not None:
        return f"Warning: diverged (NaN) at step {progress.diverged_at:,}; the tables will say so"
    last = [point for point in progress.curves if point["step"] == progress.step][:3]
    return "done; " + ", ".join(f"{point['eval_set']} {point['accuracy']:.1%}" for point in last)
