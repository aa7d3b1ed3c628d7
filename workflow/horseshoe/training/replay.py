"""Gives finished runs the kept steps that were asked for later, by training them once more.

The replay works in a hidden folder of the run. Its weights are handed over only if it ends on the
same bits as the run did. Otherwise they would be those of another run.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from horseshoe.data.parquet import read_parquet
from horseshoe.engines.state import State, named_weights
from horseshoe.files import write_text
from horseshoe.training import runs
from horseshoe.training.checkpoint import Progress, checkpoint_steps, remove_checkpoints
from horseshoe.training.data import TrainingData
from horseshoe.training.forks import ForkTrainer
from horseshoe.training.job import Trainer
from horseshoe.training.weights_file import read_weights, weights_path


@dataclass
class StepReplayer(Trainer):
    """Replays the finished runs of `seeds`, which were trained as one group."""

    def run(self) -> None:
        self.settings = self.settings.with_training(tensorboard=False)
        self._use_engine_of(self._folder(self.seeds[0]).parent)
        self._log(self.seeds, "replaying, to keep the weights of further steps")
        super().run()
        for seed in self.seeds:
            shutil.rmtree(self._folder(seed), ignore_errors=True)

    def _folder(self, seed: int) -> Path:
        return runs.seed_folder(self.experiment, seed) / runs.STEP_REPLAY

    def _restore(self, data: TrainingData, seeds: list[int]) -> list[tuple[Progress, State]]:
        """An earlier replay can be resumed only if it kept all the steps that are wanted now."""
        for folder in map(self._folder, seeds):
            reached = max(checkpoint_steps(folder), default=-1)
            passed = [
                s for s in self.settings.training.kept_steps(reached) if s >= self._first_step()
            ]
            if not all(weights_path(folder, step).exists() for step in passed):
                remove_checkpoints(folder, but=[])
        return super()._restore(data, seeds)

    def _keep_final_state(self, progress: Progress, state: State) -> None:
        """The run has its own."""

    def _is_pointless(self, group: list[Progress]) -> bool:
        return not any(map(self._has_the_same_losses, group))

    def _has_the_same_losses(self, progress: Progress) -> bool:
        run = self._folder(progress.seed).parent
        stored = read_parquet(run / runs.CURVES, f"Delete {run} to retrain it.", ["eval_loss"])
        losses = [row["eval_loss"] for row in progress.curves]
        return losses == stored.eval_loss.tolist()[: len(losses)]

    def _finish(self, data: TrainingData, progress: Progress, state: State) -> None:
        folder = self._folder(progress.seed)
        run, final = folder.parent, state if progress.chosen is None else progress.chosen
        ours, theirs = (
            named_weights(data.architecture, final),
            read_weights(weights_path(run)).weights,
        )
        if not all(np.array_equal(weight, ours[name]) for name, weight in theirs.items()):
            write_text(run / runs.REPLAY_DIFFERS, "")
            print(f"Warning: {runs.replay_warning(run)}")
            return
        # What was read from the kept steps lacks the new ones.
        for path in [*runs.findings(run, runs.TESTS), *runs.findings(run, runs.PROBES)]:
            path.unlink()
        for path in runs.stored_steps(folder, "weights").values():
            path.replace(run / path.name)
        self._log([progress.seed], "the replay ended on the same bits")


@dataclass(kw_only=True)
class ForkStepReplayer(StepReplayer, ForkTrainer):
    """The same for a fork's copies, which start from their parents' states."""
