"""What each job asks for: a device, CPUs, time, memory and a conda environment.

Snakemake passes each function the arguments that it names. A cluster's node calls them again, with
only the saved plan to go on, and must get the same device and CPUs.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from horseshoe import workflow_file
from horseshoe.plan.costs import GPU_START_SECONDS, Cost, request_memory, request_minutes
from horseshoe.plan.jobs import Jobs
from horseshoe.plan.paths import RUNS
from horseshoe.plan.saved import REPLAY_GROUP, SavedPlan
from horseshoe.plan.specs import ExperimentSpec
from horseshoe.stages.workflow.site import Site, asks_for_gpu

ENVIRONMENTS = Path(workflow_file()).parents[2] / "envs"
Function = Callable[..., Any]


class Requests:
    """`jobs.requests` in the rules. `jobs` is None on a node."""

    def __init__(self, saved: SavedPlan, jobs: Jobs | None, uses_conda: bool) -> None:
        self._saved, self._jobs, self._uses_conda = saved, jobs, uses_conda
        self._site, self._gpu_experiments = Site(**saved.site), set(saved.gpu_experiments)
        self._spec, self._to_replay = cache(self._find_spec), set(saved.to_replay)

    def at_site(self, rule: str, **own: Function) -> dict[str, Any]:
        """All the resources of a rule: its `own`, and then those that the profiles give it."""
        site = self._site
        resources: dict[str, Any] = {name: site.defaults[name] for name in site.dropped_defaults}
        resources |= own
        if rule != "dataset":
            for_gpu = dict(site.for_gpu_jobs.get(rule, {}))
            offer = for_gpu | site.for_all_jobs.get(rule, {})
            asks_otherwise = "gpu" not in offer and asks_for_gpu(offer) and "gpu_model" not in offer
            for_gpu.setdefault("gpu", 0 if asks_otherwise else 1)  # SLURM must not be asked twice
            for name, value in for_gpu.items():
                for_cpu = 0 if name == "gpu" else resources.get(name, site.defaults.get(name))
                resources[name] = self._by_device(rule, value, for_cpu)
        return resources | site.for_all_jobs.get(rule, {})

    def training_threads(self, wildcards: Any) -> int:
        if self._on_gpu("train", wildcards) or not self._seeds_to_train(wildcards):
            return 1
        return self._spec(wildcards.experiment).settings.cores

    def training_minutes(self, wildcards: Any, attempt: int) -> int:
        spec, costs = self._spec(wildcards.experiment), self._training_costs(wildcards)
        if self._on_gpu("train", wildcards):
            seconds = GPU_START_SECONDS + sum(cost.gpu_seconds for cost in costs)
        else:
            seconds = sum(cost.cpu_seconds for cost in costs)  # as if further threads gave nothing
        return request_minutes(seconds, attempt, spec.resources)

    def training_memory(self, wildcards: Any, attempt: int) -> int:
        megabytes = sum(cost.memory_mb for cost in self._training_costs(wildcards))
        return request_memory(megabytes, attempt)

    def scoring_minutes(self, wildcards: Any, attempt: int) -> int:
        spec = self._spec(wildcards.experiment)
        seconds = spec.cost.scoring_seconds + spec.probing_seconds(int(wildcards.seed))
        return request_minutes(seconds, attempt, spec.resources)

    def scoring_memory(self, wildcards: Any, attempt: int) -> int:
        return request_memory(0, attempt)

    def environment(self, rule: str) -> str | Function:
        """The conda file of `train` or `score`. Snakemake would call a function for every job even
        without conda, so there is one only when it is needed."""

        def choose(wildcards: Any) -> str:
            if rule == "train":
                needs_cuda = wildcards.experiment in self._gpu_experiments
            else:  # Local scoring takes a GPU if the run was told to train on one.
                is_told = self._device(wildcards) == "cuda" and self._site.executor == "local"
                needs_cuda = is_told or self._on_gpu(rule, wildcards)
            return str(ENVIRONMENTS / ("cuda.yaml" if needs_cuda else "cpu.yaml"))

        return choose if self._uses_conda else str(ENVIRONMENTS / "cpu.yaml")

    def _by_device(self, rule: str, for_gpu: Any, for_cpu: Any) -> Function:
        def choose(wildcards: Any, attempt: int) -> Any:
            if self._on_gpu(rule, wildcards):
                return for_gpu
            return for_cpu(wildcards, attempt) if callable(for_cpu) else for_cpu

        return choose

    def _on_gpu(self, rule: str, wildcards: Any) -> bool:
        """A training job whose seeds are all finished has nothing to do, and gets no GPU."""
        if rule == "score":
            return self._saved.scores_on_gpu and self._device(wildcards) != "cpu"
        takes_gpu = wildcards.experiment in self._gpu_experiments
        return takes_gpu and bool(self._seeds_to_train(wildcards))

    def _seeds_to_train(self, wildcards: Any) -> list[str]:
        """The folders of the group's unfinished runs, or of those that it replays."""
        group = self._saved.groups.get(wildcards.experiment, {}).get(wildcards.seeds, {"seeds": []})
        folders = (f"{RUNS}/{wildcards.experiment}/seed-{seed}" for seed in group["seeds"])
        is_replay = wildcards.seeds.startswith(REPLAY_GROUP)
        waiting = self._to_replay if is_replay else self._saved.to_train
        return [folder for folder in folders if folder in waiting]

    def _training_costs(self, wildcards: Any) -> list[Cost]:
        """The cost of each seed, and of any replay of a fork's parent."""
        folders = self._seeds_to_train(wildcards)
        if self._jobs is None:
            return [self._spec(wildcards.experiment).cost] * len(folders)
        return [cost for f in folders for cost in self._jobs.plan.costs_of(self._jobs.runs[f])]

    def _device(self, wildcards: Any) -> str:
        return self._spec(wildcards.experiment).settings.training.device

    def _find_spec(self, name: str) -> ExperimentSpec:
        if self._jobs:
            return self._jobs.plan.experiments[name]
        return ExperimentSpec.model_validate(self._saved.experiments[name])
