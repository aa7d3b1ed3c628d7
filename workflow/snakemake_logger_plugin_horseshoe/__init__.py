"""The logger plugin that `logger: horseshoe` in a profile chooses.

It passes Snakemake's messages on, and shows horseshoe's console while jobs run. With
`quiet: [rules, progress]`, the console takes the place of Snakemake's lines about each job.

Snakemake imports this before it reads the Snakefile, which decides which copy of horseshoe is used.
So horseshoe is imported only when the jobs start.
"""

import logging
import os
import sys
from typing import TYPE_CHECKING, Any

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

if TYPE_CHECKING:
    from horseshoe.stages.workflow.console import Console


class LogHandler(LogHandlerBase):
    writes_to_stream = True
    writes_to_file = False
    has_filter = False
    has_formatter = False
    needs_rulegraph = False

    def __post_init__(self) -> None:
        os.environ["HORSESHOE_CONSOLE"] = str(os.getpid())  # tells the Snakefile's hooks
        self._console: Console | None = None
        self._jobs: dict[int, tuple[str, str]] = {}  # each job's description and log, by number
        self._total = 0
        self._failed = False
        self._quiet = set(map(str, self.common_settings.quiet or ()))

    def handle(self, record: logging.LogRecord) -> bool:
        """Sees every record, also those that `--quiet` then filters out."""
        event = getattr(record, "event", None)
        if not self.common_settings.dryrun:
            self._follow(event, record)
        if event == LogEvent.RUN_INFO and "all" not in self._quiet:  # the table of jobs
            self.emit(record)
            return True
        return bool(super().handle(record))

    def emit(self, record: logging.LogRecord) -> None:
        if self._console is None:
            stream = sys.stdout if self.common_settings.stdout else sys.stderr
            print(self.format(record), file=stream, flush=True)
        elif "rules" not in self._quiet or self._is_news(record, self._console.plan.name):
            self._console.say(self.format(record))

    def close(self) -> None:
        console, self._console = self._console, None
        if console:
            console.report(succeeded=console.jobs_done == console.jobs_total or not self._failed)
        super().close()

    def _follow(self, event: LogEvent | None, record: Any) -> None:
        if event == LogEvent.RUN_INFO:
            self._total = (getattr(record, "stats", None) or {}).get("total", self._total)
        elif event == LogEvent.JOB_STARTED and not self._console:
            self._start()
        elif event == LogEvent.JOB_INFO:
            job = " ".join([record.rule_name, *map(str, record.wildcards.values())])
            self._jobs[record.jobid] = (job, str(record.log[0]) if record.log else "")
        elif self._console and event == LogEvent.PROGRESS:
            self._console.jobs_done, self._console.jobs_total = record.done, record.total
        elif self._console and event == LogEvent.JOB_FINISHED and record.job_id in self._jobs:
            self._console.job_finished(self._jobs[record.job_id][1])
        elif self._console and event == LogEvent.JOB_ERROR and record.jobid in self._jobs:
            self._failed = True
            self._console.job_failed(*self._jobs[record.jobid])

    def _start(self) -> None:
        from horseshoe.plan.saved import VARIABLE, SavedPlan
        from horseshoe.stages.workflow.console import Console

        if VARIABLE in os.environ:  # or else this is some other workflow
            self._console = console = Console(SavedPlan.read(os.environ[VARIABLE]))
            console.jobs_total = self._total
            console.greet()
            console.show_progress(live="rules" in self._quiet)

    @staticmethod
    def _is_news(record: logging.LogRecord, plan: str) -> bool:
        """Whether a record says something that the console does not. Snakemake's own log file keeps
        the rest, such as the command line of a job of ours that failed."""
        message = record.getMessage()
        return (
            record.levelno > logging.INFO and plan not in message and "further_file" not in message
        )
