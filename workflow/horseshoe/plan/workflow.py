"""What the Snakemake rules ask of the plan."""

import re
import shlex
import shutil
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from horseshoe import workflow_file
from horseshoe.analysis.settings import Study
from horseshoe.errors import HorseshoeError
from horseshoe.plan.costs import request_memory, request_minutes
from horseshoe.plan.fingerprints import PACKAGE
from horseshoe.plan.orders import FAILURES, RESULTS, ExperimentOrder, seeds_in
from horseshoe.plan.plan import Plan
from horseshoe.settings import read_yaml


class Jobs:
    """On a cluster's node there is no plan: the one job there reads its order."""

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._workflow = workflow
        self.plan = None
        if workflow.is_main_process:
            where = " + ".join(dict.fromkeys(Path(path).name for path in workflow.configfiles))
            try:
                for path in workflow.configfiles:
                    read_yaml(Path(path))  # Snakemake lets a repeated key through
                self.plan = Plan(config, where or "config")
            except HorseshoeError as error:
                sys.exit(f"horseshoe: {error}")
            for warning in self.plan.warnings():
                print(f"Warning: {warning}", file=sys.stderr)
            # A marker can outlive its runs, if they were deleted after an interrupted workflow.
            for job in self.plan.jobs():
                job.marker.unlink(missing_ok=True)

    @cached_property
    def command(self) -> str:
        methods = self._workflow.deployment_settings.deployment_method
        python = "python" if any(method.name == "CONDA" for method in methods) else sys.executable
        command = shlex.join([python, "-P", str(PACKAGE / "launch.py")])
        return command.replace("{", "{{").replace("}", "}}")

    @property
    def studies(self) -> list[Study]:
        return list(self.plan.studies.values()) if self.plan else []

    def markers(self, study: Study) -> list[str]:
        return [str(job.marker) for job in self.plan.jobs(study.name)] if self.plan else []

    def datasets(self, study: Study) -> list[str]:
        assert self.plan is not None
        names = {Path(run.folder).parent.name for run in study.runs if not run.earlier_code}
        return sorted({str(self.plan.experiments[name].dataset.description) for name in names})

    def stamp(self, study: Study, stage: str) -> str:
        assert self.plan is not None
        return str(self.plan.stamp(study.name, stage))

    def rule_name(self, study: Study, stage: str) -> str:
        plain = re.sub(r"[^A-Za-z0-9-]", lambda match: f"_{ord(match[0]):x}_", study.name)
        return f"{stage}_{plain}"

    def tables(self, study: Study) -> list[str]:
        names = ["curves.parquet", "runs.parquet", "runs.csv", "claims.csv", "summary.txt"]
        return [str(RESULTS / study.name / name) for name in names]

    def figures(self, study: Study, suffix: str) -> dict[str, str]:
        return {n: str(RESULTS / study.name / "figures" / f"{n}.{suffix}") for n in study.figures}

    @property
    def targets(self) -> list[str]:
        paths = []
        for study in self.studies:
            paths += self.markers(study)
            paths += [
                *self.tables(study),
                self.stamp(study, "tables"),
                self.stamp(study, "figures"),
            ]
            paths += [*self.figures(study, "png").values(), *self.figures(study, "pdf").values()]
        return paths

    def is_current(self, study: Study) -> bool:
        paths = [self.stamp(study, "tables"), *self.tables(study)]
        return not self.markers(study) and all(Path(path).exists() for path in paths)

    def dataset(self, wildcards: Any) -> str:
        return str(self._order(wildcards).dataset.description)

    def environment(self, wildcards: Any) -> str:
        device = self._order(wildcards).settings.training.device
        # On a cluster, `auto` means the GPU that the profile asks for.
        local = self._workflow.is_main_process and not self._workflow.non_local_exec
        name = "cpu" if device == "cpu" or (device == "auto" and local) else "cuda"
        return str(Path(workflow_file()).parents[2] / "envs" / f"{name}.yaml")

    def gpus(self, wildcards: Any) -> int:
        return int(self._order(wildcards).settings.training.device == "cuda")

    def minutes(self, wildcards: Any, attempt: int) -> int:
        order = self._order(wildcards)
        on_cpu = order.settings.training.device == "cpu"
        seconds = order.cost.cpu_seconds if on_cpu else order.cost.gpu_seconds
        return request_minutes(seconds * len(seeds_in(wildcards.seeds)), attempt, order.resources)

    def memory(self, wildcards: Any, attempt: int) -> int:
        each = self._order(wildcards).cost.memory_mb
        return request_memory(each * len(seeds_in(wildcards.seeds)), attempt)

    def start(self) -> None:
        if self.plan:
            self.plan.write_orders()
            shutil.rmtree(FAILURES, ignore_errors=True)

    def succeed(self) -> None:
        for study in self.studies:
            folder = RESULTS / study.name
            if Path(self.stamp(study, "figures")).exists():
                summary = (folder / "summary.txt").read_text(encoding="utf-8")
                print(f"\n{summary}Figure: {folder / 'figures' / 'horseshoe.png'}")

    def fail(self) -> None:
        print(
            "\nSome jobs failed. `horseshoe status` names them and their logs, `horseshoe partial` "
            "draws what has finished, and running snakemake again resumes the rest.",
            file=sys.stderr,
        )

    def _order(self, wildcards: Any) -> ExperimentOrder:
        name = wildcards.experiment
        known = self.plan.experiments if self.plan else {}
        return known.get(name) or ExperimentOrder.read(name)
