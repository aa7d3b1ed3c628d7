"""Corrections to Snakemake's SLURM plugin, which can wait for ever and refuses some GPUs' names."""

import asyncio
import math
import os
import subprocess
from collections.abc import AsyncIterator, Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from snakemake.iocontainers import ResourceList

FORGOTTEN = "FORGOTTEN"  # our word for a job that ended over MinJobAge seconds ago
ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT", FORGOTTEN),
}
OTHER_CLUSTER = ("cluster", "clusters", "slurm_cluster")  # resources; `squeue` lists only this one
HYPHEN = "_hyphen_"
QUERY_SECONDS = 60


def correct_plugin() -> None:
    import snakemake_executor_plugin_slurm as plugin

    # Checks must come often enough to see each job's end before SLURM forgets it.
    longest_pause = (plugin.get_min_job_age() or math.inf) / 2
    check = partial(_check_jobs, plugin.Executor.check_active_jobs, longest_pause)
    plugin.Executor.check_active_jobs = lambda executor, jobs: check(executor, jobs)
    plugin.query_job_status = partial(_query_or_nothing, plugin.query_job_status)
    plugin.set_gres_string = partial(_gpu_flags, plugin.set_gres_string)


async def _check_jobs(
    check: Callable[..., AsyncIterator[Any]], longest_pause: float, executor: Any, jobs: list[Any]
) -> AsyncIterator[Any]:
    """Yields the jobs that are still queued or running, and reports the rest.

    The plugin waits for a job that SLURM has forgotten, or has stopped and will not requeue. One
    that is being requeued may look ended for a moment, so a job must look ended twice running.
    """
    waiting = [job async for job in check(executor, jobs)]
    pause = executor.next_seconds_between_status_checks
    executor.next_seconds_between_status_checks = min(pause, longest_pause)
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


def _gpu_flags(flags_for: Callable[[Any], str], job: Any) -> str:
    """SLURM allows hyphens in a GPU's type, as in `a100-80gb`. The plugin checks all the rest."""
    resources = dict(job.resources.items())
    for name in resources.keys() & {"gpu_model", "gres"}:
        resources[name] = str(resources[name]).replace("-", HYPHEN)
    stand_in = SimpleNamespace(resources=ResourceList(fromdict=resources))
    return flags_for(stand_in).replace(HYPHEN, "-")
