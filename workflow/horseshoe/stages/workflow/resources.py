"""What training and scoring jobs ask for: a device, CPUs, time, memory and an environment."""

import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from horseshoe import workflow_file
from horseshoe.plan.costs import COMPILER_CPUS, COMPILER_MB, Cost, request_memory, request_minutes
from horseshoe.plan.specs import GROUP, ExperimentSpec, grant_marker
from horseshoe.stages.workflow.graph import run_folder
from horseshoe.stages.workflow.profiles import Profiles
from horseshoe.stages.workflow.session import Session
from horseshoe.stages.workflow.slurm import correct_plugin
from horseshoe.training.devices import takes_gpu

DRIVER_SECONDS = 5


class Requests:
    """`jobs.resources`. A cluster's node has no session, and must come to the same answers."""

    def __init__(self, workflow: Any, session: Session | None) -> None:
        self.profiles = Profiles(workflow)
        self._session = session
        methods = workflow.deployment_settings.deployment_method
        self.uses_conda = any(method.name == "CONDA" for method in methods)
        self.on_cluster = not session or self.profiles.executor not in (None, "local", "dryrun")
        self.train, self.score = TrainingRequest(self, "train"), ScoringRequest(self, "score")
        if session:
            session.before_jobs.append(self._start)

    def spec(self, wildcards: Any) -> ExperimentSpec:
        known = self._session.plan.experiments if self._session else {}
        return known.get(wildcards.experiment) or ExperimentSpec.read(wildcards.experiment)

    def group_size(self, wildcards: Any) -> int:
        if self._session:
            return len(self._session.graph.group_of[run_folder(wildcards)])
        group = Path(run_folder(wildcards), GROUP)
        return len(group.read_text().split()) if group.exists() else 1

    def costs(self, wildcards: Any) -> list[Cost]:
        """Of all that a training job does."""
        if not self._session:
            return [self.spec(wildcards).cost] * self.group_size(wildcards)
        graph = self._session.graph
        group = graph.group_of[run_folder(wildcards)]
        return [cost for folder in group for cost in graph.plan.costs_of(graph.runs[folder][0])]

    def _start(self, jobs: list[Any]) -> None:
        if self.profiles.executor == "slurm":
            correct_plugin()
        training = {job.wildcards.experiment: job.wildcards for job in jobs if job.name == "train"}
        for name, wildcards in training.items():
            grant_marker(name).unlink(missing_ok=True)
            if self.train.is_granted(wildcards):
                grant_marker(name).touch()
        could_move = any(
            self.spec(each).settings.training.device == "auto" and not self.train.on_gpu(each)
            for each in training.values()
        )
        if could_move and not self.on_cluster and (cards := _local_gpus()):
            print(
                "Training on the CPU. To use this machine's GPU, add: "
                f"--config 'training={{device: cuda}}' --resources gpu={cards}",
                file=sys.stderr,
            )


class RuleRequest(ABC):
    """Of one rule. Snakemake passes each method the arguments that it names."""

    def __init__(self, requests: Requests, rule: str) -> None:
        self._requests, self._spec = requests, requests.spec
        self._asked = requests.profiles.gpu_request(rule)
        requests.profiles.keep_gpus_for(rule, self.on_gpu)

    def is_granted(self, wildcards: Any) -> bool:
        """Whether a profile or the command line offers the job a GPU."""
        asked = self._asked(wildcards)
        return bool(asked.get("gpu", asked.get("gpu_model") or self._has_gres(wildcards)))

    @abstractmethod
    def on_gpu(self, wildcards: Any) -> int:
        """1 or 0. All else follows from this, and the job itself is told it."""

    def gpus(self, wildcards: Any) -> int:
        """SLURM must not be asked both by `gres` and by `gpu`."""
        return 0 if self._has_gres(wildcards) else self.on_gpu(wildcards)

    @property
    def environment(self) -> str | Callable[[Any], str]:
        """Snakemake would ask a function for every job, even with conda switched off."""
        return self._environment if self._requests.uses_conda else _environment_file("cpu")

    def _environment(self, wildcards: Any) -> str:
        # Local scoring takes a card if the run was trained on one.
        here = not self._requests.on_cluster
        cuda = here and self._spec(wildcards).settings.training.device == "cuda"
        return _environment_file("cuda" if cuda or self.on_gpu(wildcards) else "cpu")

    def _has_gres(self, wildcards: Any) -> bool:
        return "gpu" in str(self._asked(wildcards).get("gres"))


class TrainingRequest(RuleRequest):
    def on_gpu(self, wildcards: Any) -> int:
        return int(takes_gpu(self._spec(wildcards).settings.training, self.is_granted(wildcards)))

    def threads(self, wildcards: Any) -> int:
        """A local job compiles on all cores anyway, and must not keep others from their cards."""
        return COMPILER_CPUS if self._requests.on_cluster and self._compiles(wildcards) else 1

    def minutes(self, wildcards: Any, attempt: int) -> int:
        spec, costs = self._spec(wildcards), self._requests.costs(wildcards)
        if self.on_gpu(wildcards):
            start = spec.cost.gpu_start_seconds(self._requests.group_size(wildcards))
            seconds = start + sum(cost.gpu_seconds for cost in costs)
        else:
            seconds = sum(cost.cpu_seconds for cost in costs)
        return request_minutes(seconds, attempt, spec.resources)

    def memory(self, wildcards: Any, attempt: int) -> int:
        seeds = sum(cost.memory_mb for cost in self._requests.costs(wildcards))
        return request_memory(seeds + (COMPILER_MB if self._compiles(wildcards) else 0), attempt)

    def _compiles(self, wildcards: Any) -> bool:
        cost, seeds = self._spec(wildcards).cost, self._requests.group_size(wildcards)
        return bool(self.on_gpu(wildcards) and cost.compile_seconds(seeds))


class ScoringRequest(RuleRequest):
    def on_gpu(self, wildcards: Any) -> int:
        device = self._spec(wildcards).settings.training.device
        return int(device != "cpu" and self.is_granted(wildcards))

    def minutes(self, wildcards: Any, attempt: int) -> int:
        spec = self._spec(wildcards)
        return request_minutes(spec.cost.scoring_seconds, attempt, spec.resources)

    def memory(self, wildcards: Any, attempt: int) -> int:
        return request_memory(0, attempt)


@cache
def _environment_file(name: str) -> str:
    return str(Path(workflow_file()).parents[2] / "envs" / f"{name}.yaml")


def _local_gpus() -> int:
    """Asks the driver, since importing torch takes seconds."""
    try:
        listing = subprocess.check_output(
            ["nvidia-smi", "-L"], text=True, stderr=subprocess.DEVNULL, timeout=DRIVER_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return 0
    return sum(line.startswith("GPU ") for line in listing.splitlines())
