"""The object `jobs`, which the rules and a user's Snakefile ask about the plan."""

import re
import shlex
import sys
from collections.abc import Callable
from functools import cached_property
from inspect import signature
from itertools import product
from pathlib import Path
from string import Formatter
from typing import Any

from horseshoe.analysis.settings import TABLES, Study
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.plan.command_line import record_start
from horseshoe.plan.identity.hashes import PACKAGE
from horseshoe.plan.notices import notices
from horseshoe.plan.plan import Plan
from horseshoe.plan.specs import DATASETS, PLAN, RESULTS, RUNS, started_studies
from horseshoe.plan.stamps import STYLE
from horseshoe.stages.workflow.config import read_workflow_config
from horseshoe.stages.workflow.resources import Requests
from horseshoe.stages.workflow.session import Session

# No rule makes this. So a file outside the plan is left alone if it exists, and refused if not.
UNPLANNED = str(PLAN / "not-in-this-config")


class Pipeline:
    """Only Snakemake's main process has a plan. A job on a cluster's node reads its spec."""

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._session = None
        if workflow.is_main_process:
            try:
                self._session = _start_session(workflow, config)
            except HorseshoeError as error:
                sys.exit(f"horseshoe: {error}")
        self.resources = Requests(workflow, self._session)

    @cached_property
    def studies(self) -> dict[str, Study]:
        return self._session.plan.studies if self._session else started_studies()

    @property
    def targets(self) -> list[str]:
        if not self._session:
            return []
        paths = [grammar.path for grammar in self._session.plan.grammars.values()]
        for name, study in self.studies.items():
            files = ["runs.parquet", "runs.csv", "curves.parquet", "claims.csv", "summary.html"]
            files += [
                f"figures/{figure}.{kind}" for figure in study.figures for kind in ("png", "pdf")
            ]
            paths += [RESULTS / name / file for file in files]
        return list(map(str, paths))

    def runs(self, study: str) -> list[str]:
        """The folders of a study's runs, for a user's own rule."""
        if self._session and study not in self.studies:
            sys.exit(
                f"horseshoe: jobs.runs: unknown study '{study}'. {suggest(study, self.studies)}"
            )
        return [run.folder for run in self.studies[study].runs] if study in self.studies else []

    def inputs(self, rule: str, *patterns: str) -> Callable[[Any], list[str]]:
        """An input function. Besides wildcards, a pattern may name what the plan links a job to."""
        fields = {p: [part[1] for part in Formatter().parse(p) if part[1]] for p in patterns}

        def files(wildcards: Any) -> list[str]:
            if not self._session:
                return []
            try:
                links, finished = self._session.graph.links(rule, wildcards)
            except KeyError:
                return [UNPLANNED]
            paths = [
                pattern.format_map(dict(zip(names, values, strict=True)))
                for pattern, names in fields.items()
                for values in product(*(links[n] if n in links else [wildcards[n]] for n in names))
            ]
            # A finished job need not run again because an input of it was deleted.
            return [path for path in paths if not finished or Path(path).exists()]

        files.__signature__ = signature(files)  # type: ignore[attr-defined]  # asked for each job
        return files

    @property
    def style(self) -> list[str]:
        return [str(STYLE)] if STYLE.exists() else []

    @cached_property
    def patterns(self) -> dict[str, str]:
        """Constraints on wildcards, which leave all other files to a user's own rules."""
        datasets = self._session.plan.datasets.values() if self._session else []
        splits = {name for each in datasets for name in each.recipe.files}
        splits |= {"ood", "test", "near-miss", "near-miss-short"}
        figures = {figure for study in self.studies.values() for figure in study.figures}
        study = _any_of(self.studies)
        further = [
            rf"datasets/[^/]+/{_any_of(splits)}\.parquet",
            r"runs/[^/]+/seed-\d+/(?:(?:weights|state)-\d+\.safetensors|(?:tests|probes)/[^/]+\.parquet)",
            rf"{study}/(?:{_any_of(TABLES)}\.(?:parquet|csv)|(?:conditions|claims)\.tex)",
        ]
        return {"study": study, "figure": _any_of(figures), "further": "|".join(further)}

    def written_with(self, wildcards: Any) -> Path:
        """A declared output of the job that also writes this further file."""
        path = RESULTS / wildcards.further
        if path.is_relative_to(DATASETS):
            return path.with_name("dataset.json")
        if not path.is_relative_to(RUNS):
            return path.with_name("summary.txt")
        return (
            path.with_name("run.json")
            if path.suffix != ".parquet"
            else path.parents[1] / "predictions.parquet"
        )

    def command(self, arguments: str) -> str:
        """The shell line that calls a function of stages.py, with all its output in the log."""
        python = "python" if self.resources.uses_conda else sys.executable
        command = shlex.join([python, "-P", str(PACKAGE / "launch.py")])
        return f"{command.replace('{', '{{').replace('}', '}}')} {arguments} >{{log:q}} 2>&1"


def _start_session(workflow: Any, config: dict[str, Any]) -> Session:
    line, values, edited = read_workflow_config(workflow, config)
    plan = Plan(values, line.place)
    for warning in [*plan.warnings, *notices(plan)]:
        print(f"Warning: {warning}", file=sys.stderr)
    session = Session(workflow, plan)
    session.before_jobs.append(lambda _: record_start(line, plan, edited))
    return session


def _any_of(names: Any) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(names)))})"
