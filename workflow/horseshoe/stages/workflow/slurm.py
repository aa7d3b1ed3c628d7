"""The only patch in horseshoe: it stops Snakemake's SLURM plugin from waiting for ever.

The plugin keeps waiting for a job that SLURM has forgotten, or has stopped and will not requeue,
and it loses track of all its jobs when one query fails. The patch replaces two of its functions,
and only in the versions that it was tested on. Any other version is left as it comes.
"""

import asyncio
import math
import os
import subprocess
from collections.abc import AsyncIterator, Callable
from functools import cache, partial
from importlib.metadata import version
from typing import Any

TESTED_VERSIONS = {"2.8.0"}
FORGOTTEN = "FORGOTTEN"  # our word for a job that ended over MinJobAge seconds ago
ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT", FORGOTTEN),
}
OTHER_CLUSTER = ("cluster", "clusters", "slurm_cluster")  # resources; `squeue` lists only this one
QUERY_SECONDS = 60


def stop_plugin_from_hanging() -> None:
    if version("snakemake-executor-plugin-slurm") not in TESTED_VERSIONS:
        return
    import snakemake_executor_plugin_slurm as plugin

    # Checks must come often enough to see each job's end before SLURM forgets it.
    longest_pause = cache(lambda: (plugin.get_min_job_age() or math.inf) / 2)
    check = partial(_check_jobs, plugin.Executor.check_active_jobs, longest_pause)
    plugin.Executor.check_active_jobs = lambda executor, jobs: check(executor, jobs)
    plugin.query_job_status = partial(_query_or_nothing, plugin.query_job_status)


async def _check_jobs(
    check: Callable[..., AsyncIterator[Any]],
    longest_pause: Callable[[], float],
    executor: Any,
    jobs: list[Any],
) -> AsyncIterator[Any]:
    """Yields the jobs that are still queued or running, and reports the rest.

    The plugin waits for a job that SLURM has forgotten, or has stopped and will not requeue. One
    that is being requeued may look ended for a moment, so a job must look ended twice running.
    """
    waiting = [job async for job in check(executor, jobs)]
    pause = executor.next_seconds_between_status_checks
    executor.next_seconds_between_status_checks = min(pause, longest_pause())
    states = await asyncio.to_thread(_queue, executor.run_uuid) if waiting else None
    for job in waiting:
        state = None
        if states is not None and not any(map(job.job.resources.get, OTHER_CLUSTER)):
            state = states.get(job.external_jobid, FORGOTTEN)
        before, job.aux["last_state"] = job.aux.get("last_state"), state
        if state not in ENDED or before not in ENDED:
            yield job
        elif state == "COMPLETED":
            executor.report_job_success(job)
        else:
            # A forgotten job may have succeeded, but its files may also be half written.
            message = f"SLURM job {job.external_jobid} has ended ({state}) and was not requeued. "
            executor.report_job_error(job, msg=message, aux_logs=[str(job.aux["slurm_logfile"])])


def _queue(name: str) -> dict[str, str] | None:
    """The state of each job that SLURM knows by this name, or None if it does not answer."""
    # A job that a hidden partition or a user's default filter left out would be submitted twice.
    command = ["squeue", "--all", "--array", "--states=all", "--noheader", "--format=%i|%T"]
    variables = {key: value for key, value in os.environ.items() if not key.startswith("SQUEUE_")}
    try:
        listing = subprocess.check_output(
            [*command, f"--name={name}"],
            env=variables,
            text=True,
            stderr=subprocess.DEVNULL,
            timeout=QUERY_SECONDS,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    rows = (line.partition("|") for line in listing.split())
    return {number: state for number, _, state in rows}


async def _query_or_nothing(query: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """When its query fails, the plugin loses track of every job. With no news, it keeps them."""
    states, seconds = await query(*arguments)
    return states or {}, seconds or 0.0
