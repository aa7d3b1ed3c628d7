"""What a person sees while the workflow runs: a live display on a terminal, else a few lines."""

import logging
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import rich.console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from horseshoe.analysis.settings import Run
from horseshoe.cli.monitor.status import Status, duration, status_of
from horseshoe.errors import HorseshoeError
from horseshoe.files import write_text
from horseshoe.plan.plan import Plan
from horseshoe.plan.specs import FAILURES, RESULTS
from horseshoe.stages import outdated

PLAIN_LINES = 5  # of progress, in a whole workflow
MOST_NOTES = 20  # failures and warnings; `horseshoe status` has the rest
# Our jobs' failures are told in our own words, and two of our rules find their files already there.
EXPECTED = ("launch.py", "rule collect_seed were not", "rule further_file were not")
IDLE_FACTOR = 50  # the display waits this many times as long as it took to look at the runs
LEAST_DONE = 0.02  # of the training; before that, the pace is mostly the jobs' start-up


def time_left(seconds: float, done: float) -> str:
    """The end of a progress line, when the share `done` of the training took `seconds`."""
    return f", about {duration(seconds * (1 - done) / done)} left" if LEAST_DONE <= done < 1 else ""


class Console:
    def __init__(self, plan: Plan, training: set[str], jobs: list[Any], quiet: bool) -> None:
        """`training` holds the folders of the runs to train. `quiet` hides Snakemake's lines."""
        self._plan = plan
        self._runs = {
            name: [r for r in study.every_run if r.folder in training or r.folder in plan.records]
            for name, study in plan.studies.items()
        }
        self._waiting = len(training - plan.records.keys())
        self._jobs = {job.jobid: job for job in jobs}
        self._finished: list[Any] = []
        self._notes: set[str] = set()
        self._quiet = quiet
        self._screen = rich.console.Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._live = (
            Live(console=self._screen, auto_refresh=False)
            if quiet and self._screen.is_terminal
            else None
        )
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def start(self) -> None:
        logger = logging.getLogger("snakemake.logging")
        logger.addFilter(self._listen)
        for handler in logger.handlers:
            if self._quiet and handler.name == "DefaultStreamHandler":
                handler.addFilter(self._is_shown)
        self._say(f"Runs to train: {self._waiting:,}. Each job's log is under {RESULTS / 'logs'}.")
        if self._live:
            self._live.start()
        self._thread.start()

    def stop(self, succeeded: bool) -> None:
        self._stopped.set()
        self._thread.join()
        if self._live:
            self._live.update(self._table(""), refresh=True)
            self._live.stop()
        made = {
            job.wildcards.get("study") for job in self._finished if job.name.endswith("_of_study")
        }
        for folder in (RESULTS / name for name in self._plan.studies if name in made):
            print(f"\n{(folder / 'summary.txt').read_text(encoding='utf-8')}", end="")
            if (picture := folder / "figures" / "horseshoe.png").exists():
                print(f"Figure: {picture} (the others lie beside it)")
        if not succeeded:
            self._say(
                "\nSome jobs failed. `horseshoe status` names them and their logs, `horseshoe "
                "partial` draws what has finished, and running snakemake again resumes the rest."
            )
            for name in self._plan.studies:
                for folder in outdated.folders(RESULTS / name)[-1:]:
                    self._say(f"The earlier tables and figures of {name} are in {folder}.")

    def _watch(self) -> None:
        began, lines, pause = time.monotonic(), 0, 0.0
        every_run = [run for runs in self._runs.values() for run in runs]
        work = self._look(every_run).work_left
        while not self._stopped.wait(pause):
            now, whole = time.monotonic(), self._look(every_run)
            # Going by the pace so far needs no knowledge of the cores, the queue or their speed.
            done = 1 - whole.work_left / work if work else 1
            if not done and not whole.counts["under way"]:
                began = now  # The wait for the data, or in a queue, is no part of that pace.
            left = time_left(now - began, done)
            if self._live:
                self._live.update(self._table(left), refresh=True)
            elif left and done * PLAIN_LINES >= lines:
                lines = int(done * PLAIN_LINES) + 1
                finished, total = whole.counts["done"], whole.counts.total()
                self._say(f"{finished:,} of {total:,} runs done, {done:.0%} of the training{left}")
            pause = max(1.0, IDLE_FACTOR * (time.monotonic() - now))

    def _look(self, runs: list[Run]) -> Status:
        return status_of(runs, self._plan.experiments.__getitem__)

    def _table(self, left: str) -> rich.console.Group:
        table = Table.grid(padding=(0, 2))
        for name in filter(self._runs.get, self._runs):
            counts = self._look(self._runs[name]).counts
            total = counts.total()
            words = [f"{counts['done']:,} of {total:,} runs done"]
            words += [
                f"{counts[state]:,} {state}" for state in ("under way", "failed") if counts[state]
            ]
            table.add_row(Text(name), ProgressBar(total, counts["done"], 24), ", ".join(words))
        return rich.console.Group(
            table, f"{len(self._finished):,} of {len(self._jobs):,} jobs done{left}"
        )

    def _listen(self, record: logging.LogRecord) -> bool:
        """Passes on each job's failure, and the warnings in its log."""
        event = getattr(record, "event", None)
        job = self._jobs.get(getattr(record, "job_id", getattr(record, "jobid", None)))
        if job is None or event not in ("job_finished", "job_error"):
            return True
        logs = [Path(path) for path in job.log if Path(path).is_file()]
        lines = [line for log in logs for line in log.read_text(errors="replace").splitlines()]
        if event == "job_finished":
            self._finished.append(job)
            for line in (line for line in lines if line.startswith("Warning")):
                self._note(line)
            return True
        starts = [n for n, line in enumerate(lines) if line.startswith("horseshoe: ")]
        reason = " ".join(lines[starts[-1] if starts else -1 :]).removeprefix("horseshoe: ")
        failure = f"{' '.join([job.name, *job.wildcards])}: {reason or 'it was stopped'}"
        failure += f" (log: {logs[0]})" if logs else ""
        self._note(f"Failed: {failure}")
        if job.name != "train":  # whose failures `status` finds with its runs
            with suppress(HorseshoeError):
                write_text(FAILURES / f"{job.jobid}.txt", failure)
        return True

    def _is_shown(self, record: logging.LogRecord) -> bool:
        """Snakemake's own log file keeps all that this hides."""
        message = record.getMessage()
        shown = record.levelno > logging.INFO and not any(text in message for text in EXPECTED)
        if shown and self._live and not self._stopped.is_set():
            self._say(message)
            return False
        return shown

    def _note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.add(text)
            if len(self._notes) <= MOST_NOTES:
                self._say(text)
            elif len(self._notes) == MOST_NOTES + 1:
                self._say("Further warnings are in the logs, and failures in `horseshoe status`.")

    def _say(self, text: str) -> None:
        self._screen.print(text, soft_wrap=True)
