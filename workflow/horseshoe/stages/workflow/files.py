"""Makes the files on disk tell Snakemake the truth, before it builds its graph.

Snakemake runs a job if an output is missing or an input is newer than the outputs. A copy scrambles
the times, and a change to the config or the code moves none of them. So each call first brings
the files into line with the plan. It writes only hidden files, and otherwise changes only times.
"""

import math
import os
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from graphlib import TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from horseshoe.data.store import DESCRIPTION
from horseshoe.files import write_json, write_text
from horseshoe.plan.jobs import Jobs, drawn_files, tables_file
from horseshoe.plan.paths import DATASETS, GRAMMARS, PLAN, RESULTS
from horseshoe.training import runs

# Rewritten at every call, and so newer than any output. It is an input of every job whose outputs
# have fixed names, and is marked `ancient` for those that are up to date.
CLOCK = str(PLAN / "now")
TABLE_FILES = [
    *("curves.parquet", "summary.txt"),
    *(f"{name}.{kind}" for name in ("runs", "conditions", "claims") for kind in ("parquet", "csv")),
]


class Job(NamedTuple):
    """The files of one of the rules' jobs."""

    inputs: list[str]
    outputs: list[str]
    is_current: bool


def prepare_files(jobs: Jobs) -> None:
    for folder in jobs.plan.records:
        runs.store(Path(folder))
    _update_group_files(jobs)
    # Snakemake ignores a newer input whose checksum is unchanged, so the content must be new too.
    write_text(Path(CLOCK), uuid.uuid4().hex)
    _correct_times(list(_every_job(jobs)))


def _update_group_files(jobs: Jobs) -> None:
    """A group's file must exist exactly if all of its runs are finished."""
    for group in jobs.groups.values():
        if not group.finished:
            Path(group.file).unlink(missing_ok=True)
            continue
        if not Path(group.file).exists():
            write_json(Path(group.file), group.inputs)
        for note in (Path(run.folder, runs.GROUP_NOTE) for run in group.runs):
            if not note.exists():
                write_text(note, group.name)


def _correct_times(jobs: list[Job]) -> None:
    """Backdates any input that is newer than a result which is known to be up to date.

    Nothing is ever made newer, so a user's own rules do not run again on our account. Marking such
    inputs `ancient` would not do: Snakemake overlooks a stale job that lies behind one.
    """
    now = os.stat(CLOCK).st_mtime_ns  # noqa: PTH116
    maker = {path: number for number, job in enumerate(jobs) for path in job.outputs}
    earlier_jobs = {n: {maker[p] for p in job.inputs if p in maker} for n, job in enumerate(jobs)}
    latest_allowed: dict[str, float] = defaultdict(lambda: now - 1_000_000)
    for number in reversed(list(TopologicalSorter(earlier_jobs).static_order())):
        job = jobs[number]
        oldest_output = min(_backdate(path, latest_allowed[path]) for path in job.outputs)
        for path in job.inputs if job.is_current else []:
            latest_allowed[path] = min(latest_allowed[path], oldest_output)


def _backdate(path: str, latest: float) -> float:
    """Returns the file's time in nanoseconds, which is now at most `latest`."""
    with suppress(OSError):  # It may be missing, or another user's. Its job then merely runs again.
        modified = os.stat(path).st_mtime_ns  # noqa: PTH116
        if modified <= latest:
            return modified
        os.utime(path, ns=(time.time_ns(), math.floor(latest)))
    return latest


def _every_job(jobs: Jobs) -> Iterator[Job]:
    """The same inputs and outputs that the rules declare, as far as their times matter."""
    plan = jobs.plan
    for name in plan.grammars:
        yield Job([], [f"{GRAMMARS}/{name}.scfg"], True)
    for name, spec in plan.datasets.items():
        files = ("train.parquet", "validation.parquet", DESCRIPTION)
        outputs = [*(f"{DATASETS}/{name}/{file}" for file in files), f"{PLAN}/built/{name}"]
        yield Job([str(grammar.path) for grammar in spec.grammars], outputs, True)
    for group in jobs.groups.values():
        if group.finished:
            yield Job(group.inputs, [group.file], True)
    for folder in jobs.runs:
        if not os.path.isdir(folder):  # noqa: PTH112
            continue
        trained = [f"{folder}/{name}" for name in (*runs.TRAINED, runs.GROUP_NOTE)]
        yield Job([jobs.group_of[folder].file], trained, folder not in jobs.to_train)
        inputs = [trained[0], *jobs.scoring_inputs(folder)]
        outputs = [f"{folder}/{runs.PREDICTIONS}", f"{folder}/.{runs.PREDICTIONS}.stamp"]
        yield Job(inputs, outputs, folder not in jobs.to_score)
    for name, study in plan.studies.items():
        tables, started = tables_file(name), f"{PLAN}/started/{name}"
        yield Job([], [started], True)
        inputs = [started, *{jobs.dataset_file(run.folder) for run in study.every_run}]
        for run in study.every_run:
            inputs += [f"{run.folder}/{runs.CURVES}", f"{run.folder}/{runs.PREDICTIONS}"]
        outputs = [f"{RESULTS}/{name}/{file}" for file in TABLE_FILES]
        yield Job(inputs, outputs, tables not in jobs.stale)
        *pictures, page = drawn_files(study)
        for picture in pictures:
            outputs = [picture.removesuffix("png") + kind for kind in ("png", "pdf", "csv")]
            yield Job([tables], outputs, picture not in jobs.stale)
        yield Job([tables, *pictures], [page], page not in jobs.stale)
