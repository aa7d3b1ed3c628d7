"""A training job: it locks its runs, resumes them from any checkpoints, and trains them to the end.

`Trainer._train` has the list of what happens between steps. `forks.py` overrides where a run starts
and where it ends.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from horseshoe.engines.engine import Engine
from horseshoe.engines.state import State
from horseshoe.errors import HorseshoeError
from horseshoe.files import write_json
from horseshoe.training import runs
from horseshoe.training.checkpoint import (
    Progress,
    checkpoint_path,
    checkpoint_steps,
    read_checkpoint,
    remove_checkpoints,
    write_checkpoint,
)
from horseshoe.training.data import TrainingData
from horseshoe.training.devices import claim_device, describe_machine
from horseshoe.training.engines import initial_state, make_engine, why_chosen
from horseshoe.training.events import Events
from horseshoe.training.extension import take_over
from horseshoe.training.loop import gave_up_at, train
from horseshoe.training.outputs import finish_run, store_weights
from horseshoe.training.settings import RunSettings
from horseshoe.training.weights_file import weights_path

REPORT_SECONDS = 30
PAUSE_SECONDS = 5  # the loop yields about this often, so that the job can save or report
LOCK_SECONDS = 2  # `horseshoe status` holds a lock for an instant


@dataclass
class Trainer:
    """Trains each unfinished seed into its folder."""

    settings: RunSettings
    dataset: Path
    experiment: Path  # holds a folder for each seed
    seeds: list[int]
    granted_gpus: int = 0
    log: str = ""
    state_steps: Sequence[int] = ()  # where forks will start
    # The folder of each seed's earlier stage, from whose weights it starts.
    pretrained: dict[int, str] = field(default_factory=dict)
    # For each seed, a finished run with the same settings but fewer steps, which it can continue.
    shorter: dict[int, str] = field(default_factory=dict)
    publishes: bool = True  # False in the workflow, where a later rule links the visible files

    def run(self) -> None:
        with ExitStack() as held:
            for seed in self.seeds:
                held.enter_context(self._lock(seed))
            try:
                self._report(self.seeds, {})
                data = self._load_data()
                for seed in self.shorter.keys() & self.seeds:
                    places = Path(self.shorter[seed]), self._folder(seed)
                    take_over(*places, self.settings.training, self.state_steps)
                device = held.enter_context(claim_device(self.settings.training, self.granted_gpus))
                for seeds in self._groups():
                    self._train(data, seeds, device)
                # An earlier job may have been killed just after it had finished a run.
                for folder in filter(runs.is_finished, map(self._folder, self.seeds)):
                    self._tidy(folder)
            except Exception as error:
                message = self._out_of_memory(error)
                self._report_failure(message or str(error))
                if message:
                    raise HorseshoeError(message) from None
                raise

    def _out_of_memory(self, error: Exception) -> str | None:
        """A helpful message if this error means that memory ran out."""
        on_gpu = type(error).__name__ == "OutOfMemoryError"  # torch's, which may not be imported
        if not on_gpu and not isinstance(error, MemoryError):
            return None
        hint = f"training.seeds_per_job (now {len(self.seeds)})"
        if len(self.seeds) == 1:
            hint = "the model's size or the batch size"
        where = "the GPU's" if on_gpu else "this job's"
        return f"The group does not fit in {where} memory. Lower {hint}."

    def _groups(self) -> list[list[int]]:
        """Splits the unfinished seeds into the groups that train together.

        A seed with a checkpoint stays in the group that it was saved with, and the rest form one
        new group.
        """
        saved_with: dict[int, tuple[int, ...]] = {}
        waiting = [seed for seed in self.seeds if not runs.is_finished(self._folder(seed))]
        for seed in waiting:
            folder = self._folder(seed)
            found = (
                read_checkpoint(checkpoint_path(folder, step)) for step in checkpoint_steps(folder)
            )
            if latest := next(filter(None, found), None):
                saved_with[seed] = tuple(latest[0].group)
                # A shorter run's other seeds may have nothing to continue from, and start apart.
                for other in [] if seed in self.shorter else latest[0].group:
                    saved_with.setdefault(other, saved_with[seed])
        groups = defaultdict(list)
        for seed in waiting:
            groups[saved_with.get(seed)].append(seed)
        return list(groups.values())

    def _restore(self, data: TrainingData, seeds: list[int]) -> list[tuple[Progress, State]]:
        """Loads the last step at which every seed of the group has a checkpoint, or else starts
        anew."""
        folders = [self._folder(seed) for seed in seeds]
        shared = set.intersection(*(set(checkpoint_steps(folder)) for folder in folders))
        for step in sorted(shared, reverse=True):
            saved = [
                found
                for folder in folders
                if (found := read_checkpoint(checkpoint_path(folder, step)))
            ]
            if len(saved) == len(seeds):
                self._log(seeds, f"resuming from step {step:,}")
                return saved
        return self._start(data, seeds)

    def _load_data(self) -> TrainingData:
        return TrainingData(self.dataset, self.settings)

    def _use_engine_of(self, run: Path) -> None:
        """Makes a replay take the engine that trained the run, since each rounds in its own way."""
        engine = runs.read_record(run)["computed"][-1]["backend"].partition(",")[0]
        changes = (
            {"backend": "auto", "device": "cpu"} if engine == "native" else {"backend": engine}
        )
        self.settings = self.settings.with_training(**changes)

    def _first_step(self) -> int:
        return 0

    def _last_step(self, data: TrainingData) -> int:
        return data.schedule.steps

    def _start(self, data: TrainingData, seeds: list[int]) -> list[tuple[Progress, State]]:
        weights = self.pretrained or dict.fromkeys(seeds, self.settings.model.weights)
        return [(Progress(seed, seeds), initial_state(data, seed, weights[seed])) for seed in seeds]

    def _train(self, data: TrainingData, seeds: list[int], device: str) -> None:
        settings, last_step = self.settings.training, self._last_step(data)
        restored = self._restore(data, seeds)
        group = [progress for progress, _ in restored]
        first_step = saved_step = group[0].step
        engine = make_engine(data, [state for _, state in restored], device, first_step)
        reason = why_chosen(self.settings, engine, device, restored[0][1])
        del restored  # a GPU engine has made its own copy
        self._log(seeds, f"the {engine.name} engine on {device}: {reason}")
        computed = {"from_step": first_step, "group": seeds}
        for progress in group:
            progress.group = seeds
            progress.computed.append(computed)

        interval = 60 * settings.checkpoint_minutes
        began = saved_at = time.monotonic()
        reported_at = began - REPORT_SECONDS + PAUSE_SECONDS
        events = [Events(self._folder(seed)) for seed in seeds if settings.tensorboard]
        kept_steps = settings.kept_steps(data.schedule.steps)
        stops = [*kept_steps, *self.state_steps]

        def at_end() -> None:
            computed.update(describe_machine(engine.name, device))
            for member, progress in enumerate(group if settings.can_be_continued else []):
                self._keep_final_state(progress, engine.state(member))

        for step in train(engine, data, group, stops, min(interval, PAUSE_SECONDS), at_end):
            now = time.monotonic()
            for writer, progress in zip(events, group, strict=False):
                writer.catch_up(progress.curves)
            if step in kept_steps:
                for member, seed in enumerate(seeds):
                    path = weights_path(self._folder(seed), step)
                    store_weights(path, engine.state(member), data)
            if step in self.state_steps:
                computed |= describe_machine(engine.name, device)
                for member, progress in enumerate(group):
                    self._keep_state(progress, engine.state(member), step)
            # Save a group at its last step too. If the job is killed between two seeds' outputs,
            # the second must not have to train alone, which would change its rounding.
            ending = step == last_step and len(seeds) > 1
            if step > saved_step and (now - saved_at >= interval or ending):
                computed |= describe_machine(engine.name, device)
                self._save(engine, group, keeping=saved_step)
                saved_at, saved_step = time.monotonic(), step
            if step > first_step and now - reported_at >= REPORT_SECONDS:
                self._report_pace(group, last_step, (now - began) / (step - first_step))
                reported_at = now
                if self._is_pointless(group):
                    break
            if step == last_step:
                break
        for writer in events:
            writer.close()
        computed |= describe_machine(engine.name, device)
        for member, progress in enumerate(group):
            for unreached in (each for each in self.state_steps if each > progress.step):
                if progress.diverged_at is not None:  # its forks then end at once, as diverged
                    self._keep_state(progress, engine.state(member), unreached)
            self._finish(data, progress, engine.state(member))

    def _keep_state(self, progress: Progress, state: State, step: int) -> None:
        self._write_state(self._folder(progress.seed), progress, state, step)

    def _keep_final_state(self, progress: Progress, state: State) -> None:
        """Keeps what a longer run needs in order to continue this one."""
        name = f"{runs.FINAL_STATE}-{progress.step}.safetensors"
        write_checkpoint(self._folder(progress.seed) / name, progress, state)

    def _is_pointless(self, group: list[Progress]) -> bool:
        """Whether the rest of the training can be skipped."""
        return False

    def _write_state(self, folder: Path, progress: Progress, state: State, step: int) -> None:
        write_checkpoint(runs.state_path(folder, step), replace(progress, step=step), state)

    def _finish(self, data: TrainingData, progress: Progress, state: State) -> None:
        folder = self._folder(progress.seed)
        if (folder / runs.RETRAIN).exists() or (folder / runs.PREDICTIONS).exists():
            kept_steps = self.settings.training.kept_steps(progress.step)
            written = {"weights": kept_steps, "state": self.state_steps}
            for kind, steps in written.items():
                for step, path in runs.stored_steps(folder, kind).items():
                    if step not in steps:
                        path.unlink()  # it is of the run that this one replaces
        finish_run(folder, progress, state, data, self._extra_record(progress))
        self._tidy(folder)
        stopped = gave_up_at(progress, data)
        self._log(
            [progress.seed], f"gave up at step {stopped:,}" if stopped else _outcome(progress)
        )

    def _tidy(self, folder: Path) -> None:
        """Removes what a finished run needed only in training, and links its visible files."""
        remove_checkpoints(folder, but=[])
        (folder / runs.HEARTBEAT).unlink(missing_ok=True)
        if self.publishes:
            runs.publish(folder)

    def _extra_record(self, progress: Progress) -> dict[str, Any]:
        """Further entries for the run's record."""
        earlier = self.pretrained.get(progress.seed)
        if earlier is None:
            return {}
        record = runs.read_record(Path(earlier))
        return {"pretrain": {"folder": earlier} | {k: record[k] for k in ("recipe", "settings")}}

    def _save(self, engine: Engine, group: list[Progress], keeping: int) -> None:
        for member, progress in enumerate(group):
            path = checkpoint_path(self._folder(progress.seed), progress.step)
            write_checkpoint(path, progress, engine.state(member))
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

    def _report(self, seeds: list[int], status: dict[str, Any]) -> None:
        """Writes each unfinished seed's progress.json, which `horseshoe status` reads."""
        for folder in map(self._folder, seeds):
            if not runs.is_finished(folder):
                write_json(folder / runs.HEARTBEAT, {"log": self.log, **status})

    def _report_pace(self, group: list[Progress], last: int, step_seconds: float) -> None:
        first, step, seeds = self._first_step(), group[0].step, group[0].group
        seconds = step_seconds * (last - first) / len(seeds)
        status = {"step": step - first, "steps": last - first, "run_seconds": seconds}
        for progress in group:
            accuracies = defaultdict(list)
            for point in progress.curves:
                accuracies[point["eval_set"]].append(round(point["accuracy"], 3))
            self._report([progress.seed], status | {"accuracies": accuracies})
        left = step_seconds * (last - step) / 60
        self._log(seeds, f"step {step:,} of {last:,}, {left:.1f} min left")

    def _report_failure(self, message: str) -> None:
        with suppress(HorseshoeError):  # the disk may be what failed
            self._report(self.seeds, {"error": message})

    def _log(self, seeds: list[int], message: str) -> None:
        name = self.experiment.name.rsplit("-", 2)[0]
        which = f"seed {seeds[0]}" if len(seeds) == 1 else f"seeds {', '.join(map(str, seeds))}"
        print(f"{name}, {which}: {message}", file=sys.stderr, flush=True)


def _outcome(progress: Progress) -> str:
    if progress.diverged_at is not None:
        return f"Warning: diverged (NaN) at step {progress.diverged_at:,}; the tables will say so"
    last = [point for point in progress.curves if point["step"] == progress.step][:3]
    return "done; " + ", ".join(f"{point['eval_set']} {point['accuracy']:.1%}" for point in last)
