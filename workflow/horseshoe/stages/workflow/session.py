"""One call of Snakemake, from its graph to its last word.

Snakemake's rerun triggers cannot be set rule by rule. They would retrain finished runs when a copy
scrambled files' times or a job's group changed, and miss changes once `.snakemake/` is gone. So
they are switched off for our rules alone, and the graph says which of our files are stale.
`ancient` will not do: a stale job behind an ancient input of a job that runs is never looked at.
"""

import atexit
import gc
import math
import shutil
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from snakemake.jobs import Job
from snakemake.output_index import OutputIndex
from snakemake.settings.enums import Quietness

from horseshoe.cli.monitor.console import Console
from horseshoe.files import write_text
from horseshoe.plan.plan import Plan
from horseshoe.plan.specs import FAILURES, GROUP, RESULTS
from horseshoe.stages import outdated
from horseshoe.stages.workflow.graph import Graph, run_folder
from horseshoe.training import runs

OUR_RULES = {
    *("grammar", "dataset", "train", "collect_seed", "score"),
    *("tables_of_study", "figures_of_study", "summary_page"),
}
TRIGGERS = ("code_changed", "input_changed", "params_changed", "software_stack_changed")
MANY_RUNS = 500
OLDEST_OUTPUT, MATCH_PRODUCERS = Job.output_mintime, OutputIndex.match_producers


class Session:
    graph: Graph

    def __init__(self, workflow: Any, plan: Plan) -> None:
        self.plan = plan
        self.before_jobs: list[Callable[[list[Any]], None]] = []  # each is given the jobs to run
        self._workflow = workflow
        workflow._prepare_dag = partial(self._prepare, workflow._prepare_dag)

    def _prepare(self, prepare_dag: Callable[..., None], **options: Any) -> None:
        """Runs once the Snakefile and the command line are read, and before the graph is built."""
        # The graph is no garbage, and looking for some in it would take a third of the time.
        gc.disable()
        atexit.register(gc.freeze)
        prepare_dag(**options)
        workflow, dag = self._workflow, self._workflow.dag
        self._forced_files = set(map(str, dag.forcefiles))
        retrained = {str(p.parent) for p in map(Path, self._forced_files) if p.name in runs.TRAINED}
        self.graph = Graph(self.plan, retrained.__contains__)
        self._forced_files |= {f"{folder}/{runs.RECORD}" for folder in self.graph.orphans}
        dag.forcefiles.update(self._forced_files)
        dag.forcefiles.update(path for path in self.graph.stale if Path(path).exists())
        for name in TRIGGERS:
            trigger = getattr(workflow.persistence, name)
            setattr(workflow.persistence, name, partial(_for_other_rules, trigger))
        Job.output_mintime = property(_oldest_output)
        OutputIndex.match_producers = lambda index, path: self._producers(index, path)
        if {rule.name for rule in workflow.rules if rule.output} == OUR_RULES | {"further_file"}:
            dag.check_directory_outputs = lambda: None  # it is slow, and ours never nest
        # These wrap the hooks, since a Snakefile's own `onstart` would replace ours.
        workflow._onstart = partial(self._start, workflow._onstart)
        workflow._onsuccess = partial(self._end, workflow._onsuccess, True)
        workflow._onerror = partial(self._end, workflow._onerror, False)
        self._quiet = Quietness.RULES in (workflow.output_settings.quiet or ())
        if workflow.execution_settings and workflow.execution_settings.no_hooks:
            sys.exit("horseshoe: --no-hooks would leave finished runs unprotected. Leave it out.")
        if self._quiet and workflow.output_settings.dryrun and len(self.graph.runs) > MANY_RUNS:
            # Snakemake then stops after its table, and does not format each job only to hide it.
            workflow.output_settings.quiet = {Quietness.RULES, Quietness.PROGRESS}

    def _producers(self, index: Any, path: str) -> set[Any]:
        """`train` and `collect_seed` declare the same files, and a run's group decides which."""
        folder, _, name = path.rpartition("/")
        if name in runs.TRAINED and (group := self.graph.group_of.get(folder)):
            rule = self._workflow.get_rule("train" if folder == group[0] else "collect_seed")
            return {rule} if rule in self._workflow.dag.rules else set()
        return MATCH_PRODUCERS(index, path)

    def _start(self, users_hook: Callable[[Any], None], log: Any) -> None:
        gc.freeze()
        gc.enable()
        _keep_one_timer(self._workflow.scheduler)
        plan, dag = self.plan, self._workflow.dag
        shutil.rmtree(FAILURES, ignore_errors=True)
        plan.write_specs()
        jobs = list(dag.needrun_jobs())
        forced = (
            job
            for job in jobs
            if job.rule in dag.forcerules or self._forced_files & set(job.output)
        )
        again = set(dag.bfs(dag.depending, *forced))
        self._touched: dict[str, bool] = {}  # runs' folders, and whether each is trained anew
        for job in (job for job in jobs if job.name == "collect_seed"):
            self._touched[run_folder(job.wildcards)] = False
        for job in (job for job in jobs if job.name == "train"):
            group = self.graph.group_of[run_folder(job.wildcards)]
            self._touched |= {
                folder: job in again or folder in self.graph.orphans for folder in group
            }
            Path(group[0], GROUP).unlink(missing_ok=True)
            if len(group) > 1:
                seeds = (str(self.graph.runs[folder][0].seed) for folder in group)
                write_text(Path(group[0], GROUP), " ".join(seeds))
        after_training = dag.bfs(dag.depending, *(job for job in jobs if job.name == "train"))
        for job in (job for job in again.union(after_training) if job.name == "score"):
            for path in runs.findings(Path(run_folder(job.wildcards)), runs.PROBES):
                path.unlink()
        for folder, retrain in self._touched.items():
            runs.protect(Path(folder), retrain)
        remade = {job.wildcards.study for job in jobs if job.name == "tables_of_study"}
        for name, study in plan.studies.items():
            stale = f"{RESULTS / name}/runs.parquet" in self.graph.stale
            outdated.set_aside(study, stale, name in remade)
        for prepare in self.before_jobs:
            prepare(jobs)
        self._console = Console(plan, set(self._touched), jobs, self._quiet)
        users_hook(log)
        self._console.start()

    def _end(self, users_hook: Callable[[Any], None], succeeded: bool, log: Any) -> None:
        for folder in map(Path, self._touched):
            runs.release(folder)
            (folder / GROUP).unlink(missing_ok=True)
        for name in self.plan.studies:
            outdated.discard_if_replaced(RESULTS / name)
        self._console.stop(succeeded)
        users_hook(log)


def _keep_one_timer(scheduler: Any) -> None:
    """Snakemake sets a timer at every wake, so each finished job would add a thread for good."""
    waiting = threading.Lock()

    def wake() -> None:
        waiting.release()
        scheduler._open_jobs.release()

    def wake_after(seconds: float) -> None:
        if waiting.acquire(blocking=False):
            timer = threading.Timer(seconds, wake)
            timer.daemon = True
            timer.start()

    scheduler._schedule_reevalutation = wake_after  # Snakemake's spelling


def _for_other_rules(trigger: Callable[..., Any], job: Any, file: Any = None) -> Any:
    return () if job.name in OUR_RULES else trigger(job, file=file)


async def _oldest_output(job: Any) -> float | None:
    """No input is newer than our outputs."""
    return math.inf if job.name in OUR_RULES else await OLDEST_OUTPUT.fget(job)
