"""The object `jobs`, which the rules and a user's Snakefile ask about the plan.

It uses Snakemake as any Snakefile may: through input functions, params and resources.
"""

import atexit
import gc
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable
from functools import cached_property
from inspect import signature
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from horseshoe.analysis.settings import TABLES, Study
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.plan.identity.hashes import PACKAGE
from horseshoe.plan.jobs import Jobs, drawn_files, tables_file
from horseshoe.plan.notices import notices
from horseshoe.plan.paths import DATASETS, PLAN, RESULTS, RUNS, STYLE
from horseshoe.plan.plan import Plan
from horseshoe.plan.saved import VARIABLE, SavedPlan
from horseshoe.stages.start import record_start
from horseshoe.stages.workflow.config import read_workflow_config
from horseshoe.stages.workflow.console import Console
from horseshoe.stages.workflow.files import CLOCK, prepare_files
from horseshoe.stages.workflow.resources import Requests
from horseshoe.stages.workflow.site import read_site
from horseshoe.stages.workflow.slurm import stop_plugin_from_hanging
from horseshoe.training import runs

# No rule makes this file. So a job that needs it is impossible, and Snakemake leaves that job's
# outputs alone if they exist, and refuses to make them if not.
UNPLANNED = str(PLAN / "not-in-this-config")
ANCIENT_CLOCK = ancient(CLOCK)
# Snakemake's graph holds millions of small objects. At Python's default threshold, looking for
# garbage among them takes a third of the time to build it.
GARBAGE_THRESHOLD = 1_000_000

InputFunction = Callable[[Any], list[str]]


def input_function(
    method: Callable[["Pipeline", Any], list[str]],
) -> cached_property[InputFunction]:
    """A job on a cluster's node needs no inputs, and a job that the plan lacks is impossible."""

    def bind(self: "Pipeline") -> InputFunction:
        def inputs(wildcards: Any) -> list[str]:
            try:
                return method(self, wildcards) if self.is_planner else []
            except KeyError:
                return [UNPLANNED]

        return _with_signature(inputs)

    return cached_property(bind)


def _with_signature(function: Any) -> Any:
    """Snakemake inspects a function's signature twice for each job, which is slow unless stored."""
    function.__signature__ = signature(function)
    return function


class Pipeline:
    """Snakemake's main process makes the plan and saves it. On a node, the Snakefile is read again,
    and loads that plan instead of the config."""

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self.is_planner: bool = workflow.is_main_process
        self._console: Console | None = None
        methods = {method.name for method in workflow.deployment_settings.deployment_method}
        self._python = "python" if methods & {"CONDA", "APPTAINER"} else sys.executable
        try:
            if self.is_planner:
                self._saved = self._plan(workflow, config)
            else:
                self._saved = SavedPlan.read(os.environ[VARIABLE])
        except HorseshoeError as error:
            sys.exit(f"horseshoe: {error}")
        self.requests = Requests(
            self._saved, self._jobs if self.is_planner else None, uses_conda="CONDA" in methods
        )

    def _plan(self, workflow: Any, config: dict[str, Any]) -> SavedPlan:
        gc.set_threshold(GARBAGE_THRESHOLD)
        atexit.register(gc.freeze)
        line, values, edited = read_workflow_config(workflow, config)
        plan, site = Plan(values, line.place), read_site(Path(workflow.workdir_init))
        self._jobs = jobs = Jobs(plan)
        saved = jobs.to_save(
            command_line=line.as_json(edited),
            site=site.model_dump(),
            gpu_experiments=site.gpu_experiments(plan.experiments),
            scores_on_gpu=site.offers_gpu("score"),
        )
        for warning in [*plan.warnings, *notices(plan), *site.warnings(jobs)]:
            print(f"Warning: {warning}", file=sys.stderr)
        saved.write()
        os.environ[VARIABLE] = saved.name
        prepare_files(jobs)
        if site.executor == "slurm":
            stop_plugin_from_hanging()
        return saved

    # For a user's Snakefile.

    @property
    def targets(self) -> list[str]:
        """Every study's tables, figures and summary page."""
        paths = []
        for name, study in self.studies.items():
            tables = ("runs.parquet", "runs.csv", "curves.parquet", "claims.csv")
            paths += [f"{RESULTS}/{name}/{file}" for file in tables] + drawn_files(study)
            paths += [f"{RESULTS}/{name}/figures/{figure}.pdf" for figure in study.figures]
        return paths if self.is_planner else []

    def runs(self, study: str) -> list[str]:
        """The folders of a study's runs, such as `results/runs/NAME/seed-0`. Forks are left out."""
        if study not in self.studies:
            sys.exit(
                f"horseshoe: jobs.runs: unknown study '{study}'. {suggest(study, self.studies)}"
            )
        return [run.folder for run in self.studies[study].runs]

    @cached_property
    def studies(self) -> dict[str, Study]:
        if self.is_planner:
            return self._jobs.plan.studies
        return {name: Study.model_validate(each) for name, each in self._saved.studies.items()}

    # The rules' inputs.

    @input_function
    def grammars_of_dataset(self, wildcards: Any) -> list[str]:
        spec = self._jobs.plan.datasets[wildcards.dataset]
        if not spec.name.endswith(spec.results.name):
            return [UNPLANNED]  # Earlier code made it, and today's could not make it again.
        return [str(grammar.path) for grammar in spec.grammars]

    @input_function
    def dataset_and_parents(self, wildcards: Any) -> list[str]:
        return self._jobs.groups[wildcards.experiment, wildcards.seeds].inputs

    @input_function
    def group_of_run(self, wildcards: Any) -> list[str]:
        return [self._jobs.group_of[_run_folder(wildcards)].file]

    @input_function
    def dataset_and_partners(self, wildcards: Any) -> list[str]:
        return self._jobs.scoring_inputs(_run_folder(wildcards))

    @input_function
    def results_of_runs(self, wildcards: Any) -> list[str]:
        folders = [run.folder for run in self.studies[wildcards.study].every_run]
        files = [f"{f}/{name}" for f in folders for name in (runs.CURVES, runs.PREDICTIONS)]
        return [*files, *dict.fromkeys(map(self._jobs.dataset_file, folders))]

    @input_function
    def file_written_with(self, wildcards: Any) -> list[str]:
        """A declared output of the job that also writes this further file."""
        path = RESULTS / wildcards.further
        if path.is_relative_to(DATASETS):
            return [str(path.with_name("dataset.json"))]
        if not path.is_relative_to(RUNS):
            return [str(path.with_name("summary.txt"))]
        if path.suffix == ".parquet":
            return [str(path.parents[1] / runs.PREDICTIONS)]
        return [str(path.with_name(runs.RECORD))]

    @property
    def style(self) -> list[str]:
        """The project's `matplotlibrc`, if it has one. Its content counts, and not its time."""
        return [ancient(str(STYLE))] if STYLE.exists() else []

    # Each of these gives an input that is newer than the job's outputs if they are stale.

    @input_function
    def if_untrained(self, wildcards: Any) -> list[str]:
        return _clock(_run_folder(wildcards) in self._jobs.to_train)

    @input_function
    def if_unscored(self, wildcards: Any) -> list[str]:
        return _clock(_run_folder(wildcards) in self._jobs.to_score)

    @input_function
    def if_tables_are_stale(self, wildcards: Any) -> list[str]:
        return _clock(tables_file(wildcards.study) in self._jobs.stale)

    @input_function
    def if_figures_are_stale(self, wildcards: Any) -> list[str]:
        *pictures, _ = drawn_files(self.studies[wildcards.study])
        return _clock(not self._jobs.stale.isdisjoint(pictures))

    @input_function
    def pictures(self, wildcards: Any) -> list[str]:
        return drawn_files(self.studies[wildcards.study])[:-1]

    @input_function
    def if_page_is_stale(self, wildcards: Any) -> list[str]:
        return _clock(f"{RESULTS}/{wildcards.study}/summary.html" in self._jobs.stale)

    # The rest of what the rules need.

    @cached_property
    def patterns(self) -> dict[str, str]:
        """Constraints on wildcards, which leave all other files to a user's own rules."""
        splits = {"ood", "test", "near-miss", "near-miss-short"}
        for spec in self._saved.datasets.values():
            splits.update((spec["data"] or spec["pairs"])["files"])
        studies = self._saved.studies
        figures = {figure for study in studies.values() for figure in study["figures"]}
        study = _any_of(studies)
        further = [
            rf"datasets/[^/]+/{_any_of(splits)}\.parquet",
            r"runs/[^/]+/seed-\d+/(?:weights|state)-\d+\.safetensors",
            r"runs/[^/]+/seed-\d+/(?:tests|probes)/[^/]+\.parquet",
            rf"{study}/(?:{_any_of(TABLES)}\.(?:parquet|csv)|(?:conditions|claims)\.tex)",
        ]
        return {"study": study, "figure": _any_of(figures), "further": "|".join(further)}

    @cached_property
    def launcher(self) -> Callable[[Any, Any], str]:
        """A param that gives the command which runs a stage of this plan.

        Snakemake does not compare a param that depends on `output` with its last value. So neither
        another plan nor a moved Python makes a job run again.
        """
        words = [self._python, "-P", str(PACKAGE / "launch.py"), "--plan", self._saved.name]
        command = shlex.join(words)
        return _with_signature(lambda wildcards, output: command)

    def on_start(self) -> None:
        """Lets `horseshoe status` see a plan whose jobs are all still queued."""
        record_start(self._saved)
        has_plugin = os.environ.get("HORSESHOE_CONSOLE") == str(os.getpid())
        if not has_plugin:
            self._console = Console(self._saved)
            self._console.greet()

    def on_end(self, succeeded: bool) -> None:
        if self._console:
            self._console.report(succeeded)


def _run_folder(wildcards: Any) -> str:
    return f"{RUNS}/{wildcards.experiment}/seed-{wildcards.seed}"


def _clock(is_stale: bool) -> list[str]:
    return [CLOCK if is_stale else ANCIENT_CLOCK]


def _any_of(names: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(names)))})"
