"""What a person sees while the workflow runs: a live display on a terminal, else a few lines.

The logger plugin drives all of this. Under a profile without `logger: horseshoe`, Snakemake shows
the progress itself, and the Snakefile's hooks print only the first line and the closing report.
"""

import subprocess
import threading
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import rich.console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from horseshoe.analysis.settings import Run, Study
from horseshoe.plan.paths import RESULTS
from horseshoe.plan.saved import SavedPlan
from horseshoe.plan.specs import ExperimentSpec
from horseshoe.plan.status import Status, duration, status_of
from horseshoe.stages import outdated
from horseshoe.stages.start import failure_file, record_failure, recorded_failures
from horseshoe.stages.workflow.files import CLOCK

PLAIN_LINES = 5  # how many lines of progress a whole workflow prints, if not on a terminal
MOST_NOTES = 20  # how many failures and warnings are printed; `horseshoe status` has the rest
IDLE_FACTOR = 50  # the display waits this many times as long as it took to look at the runs
LEAST_DONE = 0.02  # before this share of the training, the pace is mostly the jobs' start-up
DRIVER_SECONDS = 5


def time_left(seconds: float, done: float) -> str:
    """The end of a progress line, when the share `done` of the training took `seconds`."""
    return f", about {duration(seconds * (1 - done) / done)} left" if LEAST_DONE <= done < 1 else ""


class Console:
    def __init__(self, plan: SavedPlan) -> None:
        self.plan = plan
        self.jobs_done = self.jobs_total = 0
        self._began = Path(CLOCK).stat().st_mtime  # by the clock of the file system
        self._specs: dict[str, ExperimentSpec] = {}
        self._notes: set[str] = set()
        self._screen = rich.console.Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._live: Live | None = None
        self._stopped = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def say(self, text: str) -> None:
        self._screen.print(text, soft_wrap=True)

    def greet(self) -> None:
        """Says how much there is to train, and points out if it is about to do without a GPU."""
        waiting = self.plan.to_train
        self.say(f"Runs to train: {len(waiting):,}. Each job's log is under {RESULTS / 'logs'}.")
        experiments = {Path(folder).parent.name for folder in waiting}
        on_cpu = experiments.difference(self.plan.gpu_experiments)
        could_move = any(self._spec(name).settings.training.device == "auto" for name in on_cpu)
        if could_move and self.plan.site["executor"] != "local":
            self.say("Training on CPUs, since the profile asks for no GPU.")
        elif could_move and (gpus := _local_gpus()):
            self.say(
                "Training on the CPU. To use this machine's GPU, add: "
                f"--config 'training={{device: cuda}}' --resources gpu={gpus}"
            )

    def show_progress(self, live: bool) -> None:
        """Shows the progress until `report` is called. A `live` display needs a terminal."""
        if live and self._screen.is_terminal:
            self._live = Live(console=self._screen, auto_refresh=False)
            self._live.start()
        self._watcher.start()

    def job_finished(self, log: str) -> None:
        for line in _lines(log):
            if line.startswith("Warning"):
                self._note(line)

    def job_failed(self, job: str, log: str) -> None:
        """A job records its own failure, unless it was killed or is a user's own."""
        if log and failure_file(log).exists():
            self._note(f"Failed: {failure_file(log).read_text(encoding='utf-8')}")
            return
        failure = f"{job}: {''.join(_lines(log)[-1:]) or 'it was stopped'}"
        failure += f" (log: {log})" if log else ""
        self._note(f"Failed: {failure}")
        if log:
            record_failure(log, failure)

    def report(self, succeeded: bool) -> None:
        """Prints the summary of each study that was updated, and what to do about failures."""
        if self._watcher.is_alive():
            self._stopped.set()
            self._watcher.join()
        if self._live:
            self._live.update(self._table(""), refresh=True)
            self._live.stop()
        for folder in self._updated_studies():
            print(f"\n{(folder / 'summary.txt').read_text(encoding='utf-8')}", end="")
            if (picture := folder / "figures" / "horseshoe.png").exists():
                print(f"Figure: {picture} (the others lie beside it)")
        if succeeded:
            return
        for failure in recorded_failures():
            self._note(f"Failed: {failure}")
        self.say(
            "\nSome jobs failed. `horseshoe status` names them and their logs, `horseshoe "
            "partial` draws what has finished, and running snakemake again resumes the rest."
        )
        for name in self.plan.studies:
            for folder in outdated.folders(RESULTS / name)[-1:]:
                self.say(f"The earlier tables and figures of {name} are in {folder}.")

    def _updated_studies(self) -> Iterator[Path]:
        for folder in (RESULTS / name for name in self.plan.studies):
            paths = [folder / "summary.txt", folder / "figures" / "horseshoe.png"]
            if paths[0].exists() and any(
                path.exists() and path.stat().st_mtime > self._began for path in paths
            ):
                yield folder

    @cached_property
    def _runs(self) -> dict[str, list[Run]]:
        return {name: Study(**study).every_run for name, study in self.plan.studies.items()}

    def _spec(self, name: str) -> ExperimentSpec:
        if name not in self._specs:
            self._specs[name] = ExperimentSpec.model_validate(self.plan.experiments[name])
        return self._specs[name]

    def _status(self, runs: list[Run]) -> Status:
        return status_of(runs, self._spec)

    def _watch(self) -> None:
        began, lines, pause = time.monotonic(), 0, 0.0
        every_run = [run for runs in self._runs.values() for run in runs]
        work = self._status(every_run).work_left
        while not self._stopped.wait(pause):
            now, status = time.monotonic(), self._status(every_run)
            # Going by the pace so far needs no knowledge of the cores, the queue or their speed.
            done = 1 - status.work_left / work if work else 1
            if not done and not status.counts["under way"]:
                began = now  # The wait for the data, or in a queue, is no part of that pace.
            left = time_left(now - began, done)
            if self._live:
                self._live.update(self._table(left), refresh=True)
            elif left and done * PLAIN_LINES >= lines:
                lines = int(done * PLAIN_LINES) + 1
                finished, total = status.counts["done"], status.counts.total()
                self.say(f"{finished:,} of {total:,} runs done, {done:.0%} of the training{left}")
            pause = max(1.0, IDLE_FACTOR * (time.monotonic() - now))

    def _table(self, left: str) -> rich.console.Group:
        table = Table.grid(padding=(0, 2))
        for name, runs in self._runs.items():
            counts = self._status(runs).counts
            words = [f"{counts['done']:,} of {counts.total():,} runs done"]
            words += [
                f"{counts[state]:,} {state}" for state in ("under way", "failed") if counts[state]
            ]
            table.add_row(
                Text(name), ProgressBar(counts.total(), counts["done"], 24), ", ".join(words)
            )
        return rich.console.Group(
            table, f"{self.jobs_done:,} of {self.jobs_total:,} jobs done{left}"
        )

    def _note(self, text: str) -> None:
        """Prints each text once, up to a limit."""
        if text not in self._notes:
            self._notes.add(text)
            if len(self._notes) <= MOST_NOTES:
                self.say(text)
            elif len(self._notes) == MOST_NOTES + 1:
                self.say("Further warnings are in the logs, and failures in `horseshoe status`.")


def _lines(log: str) -> list[str]:
    return Path(log).read_text(errors="replace").splitlines() if Path(log).is_file() else []


def _local_gpus() -> int:
    """Asks the driver how many GPUs there are, since importing torch would take seconds."""
    try:
        listing = subprocess.check_output(
            ["nvidia-smi", "-L"], text=True, stderr=subprocess.DEVNULL, timeout=DRIVER_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return 0
    return sum(line.startswith("GPU ") for line in listing.splitlines())
