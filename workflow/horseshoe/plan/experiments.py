"""Gives each planned run its folder, which is that of a finished run if there is one.

An experiment is the folder of all the runs that differ only in their seed.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from horseshoe.analysis.settings import (
    Condition,
    Continuation,
    Run,
)
from horseshoe.data.settings import DataSettings
from horseshoe.data.tasks.mix import check_recipe
from horseshoe.errors import HorseshoeError
from horseshoe.plan.conditions import Resolved
from horseshoe.plan.config import Config, Forks
from horseshoe.plan.forks import branch_recipe
from horseshoe.plan.identity.folders import Folders
from horseshoe.plan.identity.hashes import digest
from horseshoe.plan.identity.settings import run_hash, test_key, weights_hash
from horseshoe.plan.paths import DATASETS, RUNS
from horseshoe.plan.specs import DatasetSpec, ExperimentSpec, GrammarSpec, hashes_of
from horseshoe.plan.survey import Recipe, survey, task_named
from horseshoe.training import runs
from horseshoe.training.option_files import (
    OptionFiles,
    known_outputs,
    was_trained_with,
)
from horseshoe.training.settings import OPERATIONAL, Fork, RunSettings


class Experiment(NamedTuple):
    """An experiment's spec, and the folders in which its seeds may lie."""

    spec: ExperimentSpec
    names: list[str]  # the folders that today's code would give, with the one for new seeds first
    outdated: list[str]  # folders with the same settings, made by code that gives other results
    tests: dict[str, str]  # for each set in `data.tests`, the name of its predictions' file


class Experiments:
    """The experiments that have been planned so far, with their datasets and grammars."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.grammars: dict[str, GrammarSpec] = {}  # these three are by name
        self.datasets: dict[str, DatasetSpec] = {}
        self.experiments: dict[str, ExperimentSpec] = {}
        self.records: dict[str, dict[str, Any]] = {}  # each finished run's run.json, by folder
        # The condition of each run that other code finished and that must be trained again, by
        # folder.
        self.outdated: dict[str, str] = {}
        self.warnings: dict[str, None] = {}  # in order, and each only once
        self._by_recipe: dict[str, DatasetSpec] = {}
        self._dataset_folders, self._run_folders = Folders(DATASETS), Folders(RUNS)
        self._outputs = known_outputs(RUNS)  # options that name what users' code writes

    def experiment_of(self, folder: str) -> ExperimentSpec:
        return self.experiments[folder.split("/")[-2]]

    def dataset_of(self, folder: str) -> str:
        """The name of a run's dataset.

        A finished run has it in its record, since another machine may have given the same dataset
        another readable name.
        """
        return self.records.get(folder, {}).get("dataset", self.experiment_of(folder).dataset.name)

    def add_earlier_stage(self, each: Resolved, seeds: Sequence[int]) -> list[Run]:
        """The runs of a condition's `pretrain`, if it has one."""
        if each.pretrain is None:
            return []
        condition = each.condition.model_copy(update={"name": "pretrain", "base": "pretrain"})
        return self.add_runs(each.pretrain.recipe, each.pretrain.settings, condition, seeds, [])

    def add_runs(
        self,
        recipe: Recipe,
        settings: RunSettings,
        condition: Condition,
        seeds: Sequence[int],
        earlier: list[Run],
    ) -> list[Run]:
        """The runs of one experiment. Each starts from the run of `earlier` that has its seed."""
        pretrained = {run.seed: run.folder for run in earlier}
        experiment = self._experiment(recipe, settings, condition, seeds[0], pretrained=pretrained)
        planned = [
            Run(
                **self._find_folder(experiment, condition, seed),
                pretrained=pretrained.get(seed, ""),
            )
            for seed in seeds
        ]
        if settings.training.can_be_continued:
            for run in (run for run in planned if run.folder not in self.records):
                if shorter := self._shorter_run(experiment.spec, recipe, run.seed):
                    self.experiment_of(run.folder).shorter[run.seed] = str(shorter)
        return planned

    def _shorter_run(self, spec: ExperimentSpec, recipe: Recipe, seed: int) -> Path | None:
        """The longest finished run that differs from this one only in having fewer steps."""
        training, key = (
            spec.settings.training,
            "epochs" if spec.settings.training.epochs else "steps",
        )
        lengths = range(1, training.epochs) if training.epochs else self._final_steps
        for length in sorted((n for n in lengths if n < getattr(training, key)), reverse=True):
            shorter = spec.model_copy(
                update={"settings": spec.settings.with_training(**{key: length})}
            )
            for name in self._run_folders.any_results(self._hashes(shorter, recipe)):
                folder = runs.seed_folder(RUNS / name, seed)
                is_usable = name.endswith(spec.results_hash()) and runs.is_finished(folder)
                if is_usable and runs.stored_steps(folder, runs.FINAL_STATE):
                    return folder
        return None

    @cached_property
    def _final_steps(self) -> set[int]:
        """The lengths of the stored runs that can be continued."""
        paths = RUNS.glob(f"*/seed-*/{runs.FINAL_STATE}-*.safetensors")
        return {int(step) for path in paths if (step := path.stem.rpartition("-")[2]).isdecimal()}

    def _experiment(
        self,
        recipe: Recipe,
        settings: RunSettings,
        condition: Condition,
        seed: int,
        fork: Fork | None = None,
        parent_recipe: Recipe | None = None,
        pretrained: dict[int, str] | None = None,
    ) -> Experiment:
        """The experiment that `seed` of this condition belongs to, or a fork of that seed."""
        seeded = recipe.model_copy(update={"seed": seed}) if recipe.seed is None else recipe
        seeded = branch_recipe(seeded, parent_recipe) if parent_recipe else seeded
        spec = ExperimentSpec(
            dataset=self._dataset(seeded, condition),
            settings=settings,
            resources=self.config.resources,
            user_code=settings.user_code(),
            option_files=OptionFiles.of(settings, self._outputs),
            fork=fork,
            pretrained=pretrained or {},
            weights_hash=weights_hash(settings.model.weights) if settings.model.weights else "",
        )
        hashes, readable = self._hashes(spec, recipe), condition.name
        if fork:
            readable = f"fork-{fork.step}-copy-{fork.copy_number}-{readable}"
        names = self._run_folders.named(hashes, spec.results_hash(), readable)
        outdated = [name for name in self._run_folders.any_results(hashes) if name not in names]
        files = recipe.tests if isinstance(recipe, DataSettings) else {}
        keys = {name: test_key(file, spec.results("score").name) for name, file in files.items()}
        spec.tests.update({keys[name]: file for name, file in files.items()})
        return Experiment(spec, names, outdated, keys)

    def _hashes(self, spec: ExperimentSpec, recipe: Recipe) -> list[str]:
        """The hashes of settings that the experiment's folder may have, that for new ones first."""
        own = run_hash(spec.settings, recipe, spec.dataset.settings_hash)
        if spec.fork:
            own = digest(
                hashes_of(spec.fork.parents)[0], spec.fork.step, spec.fork.copy_number, own
            )
        elif spec.pretrained:
            own = digest("pretrain", hashes_of(spec.pretrained)[0], own)
        return self._with_option_files([own], spec)

    def _with_option_files(self, hashes: list[str], spec: ExperimentSpec) -> list[str]:
        """Adds the content of any files that the options name to the experiment's hash.

        The hash without them stays as an alternative if stored runs have it and were trained with
        these files.
        """
        files, folders = spec.option_files, self._run_folders
        if not files.digests:
            return hashes
        kept = [
            each
            for each in hashes
            if (names := folders.any_results([each]))
            and all(was_trained_with(RUNS / name, files, spec.settings) for name in names)
        ]
        return [digest(hashes[0], files.digests), *kept]

    def _find_folder(
        self, experiment: Experiment, condition: Condition, seed: int
    ) -> dict[str, Any]:
        """Chooses the seed's folder, which is that of a finished run if there is one.

        Returns the fields of its `Run`.
        """
        folder = self._finished(experiment.names, seed)
        earlier = None if folder else self._finished(experiment.outdated, seed)
        if earlier and self.config.keep_finished_runs:
            folder = earlier
        elif refusal := survey(experiment.spec.dataset.recipe).refusal:
            kept = " To use the finished runs as they are, set `keep_finished_runs: true`."
            raise HorseshoeError(refusal + kept * bool(earlier))
        folder = folder or runs.seed_folder(RUNS / experiment.names[0], seed)
        if earlier and folder != earlier:
            self.outdated[str(folder)] = condition.name
        self._register(experiment.spec, folder, condition.name)
        tests = experiment.tests.items()
        kept = experiment.spec.settings.training.model_dump(include={"keep_steps"})["keep_steps"]
        return {
            "condition": condition.name,
            "seed": seed,
            "folder": str(folder),
            "earlier_code": folder == earlier,
            "kept_steps": json.dumps(kept) if kept else "",
            "tests": {name: str(folder / runs.TESTS / f"{key}.parquet") for name, key in tests},
            "test_files": {name: experiment.spec.tests[key] for name, key in tests},
        }

    def add_forks(
        self, forks: Forks, resolved: Resolved, parents: list[Run]
    ) -> Iterator[Continuation]:
        """Yields every copy of these parents.

        The copies for one step, branch and copy number form an experiment, so they are grouped,
        resumed and scored like any other runs.
        """
        condition, branch_of = resolved.condition, dict[str, str]()
        for name in dict.fromkeys(self.experiment_of(run.folder).name for run in parents):
            spec = self.experiments[name]
            members = [run for run in parents if self.experiment_of(run.folder) is spec]
            spec.state_steps[:] = sorted({*spec.state_steps, *forks.steps})
            for step, branch, copy in product(forks.steps, resolved.branches, range(forks.copies)):
                fork = Fork(
                    step=step,
                    copy_number=copy,
                    parents={run.seed: run.folder for run in members},
                    parent_settings=spec.settings,
                    parent_dataset=str(DATASETS / self.dataset_of(members[0].folder)),
                    parent_pretrained=spec.pretrained,
                    steps=spec.state_steps,
                )
                experiment = self._experiment(
                    branch.recipe,
                    branch.settings,
                    condition,
                    members[0].seed,
                    fork,
                    spec.dataset.recipe,
                )
                if (twin := branch_of.setdefault(experiment.names[0], branch.name)) != branch.name:
                    raise HorseshoeError(
                        f"forks: the branches '{twin}' and '{branch.name}' compute the same thing. "
                        "Remove one."
                    )
                for run in members:
                    yield Continuation(
                        **self._find_folder(experiment, condition, run.seed),
                        fork_step=step,
                        branch=branch.name,
                        copy_number=copy,
                        parent=run.folder,
                        changed=(branch.recipe, branch.settings)
                        != (resolved.recipe, resolved.settings),
                    )

    def _finished(self, experiments: list[str], seed: int) -> Path | None:
        """The latest finished run of this seed in any of these folders."""
        finished = {}
        for folder in (runs.seed_folder(RUNS / name, seed) for name in experiments):
            if str(folder) not in self.records and folder.is_dir():
                runs.publish(folder)
                if runs.is_finished(folder):
                    self.records[str(folder)] = {}
                    with suppress(HorseshoeError):  # the tables and `status` name a damaged one
                        self.records[str(folder)] = runs.read_record(folder)
            if str(folder) in self.records:
                finished[folder] = self.records[str(folder)].get("finished_at", "")
        return max(finished, key=finished.__getitem__, default=None)

    def _register(self, spec: ExperimentSpec, folder: Path, condition: str) -> None:
        """Adds the run's experiment and dataset to the plan.

        If another study already has the experiment, their kept steps and test files are combined.
        """
        name = folder.parent.name
        own = {"name": name, "probes": {}, "state_steps": [], "shorter": {}}
        first = self.experiments.get(name) or spec.model_copy(update=own)
        if first.fork and spec.fork:
            first.fork.parents.update(spec.fork.parents)
            first.fork.parent_pretrained.update(spec.fork.parent_pretrained)
        first.pretrained.update(spec.pretrained)
        ours, theirs = spec.settings.training, first.settings.training
        if ours != theirs or spec.tests != first.tests:
            for key in sorted(OPERATIONAL - {"keep_steps"}):
                if getattr(ours, key) != getattr(theirs, key):
                    text = f"studies share '{condition}', and differ in training.{key}."
                    self.warnings[f"{text} The first, {getattr(theirs, key)}, is used."] = None
            last = 2 * spec.steps if ours.epochs else spec.steps  # epochs' steps are an estimate
            steps: Any = sorted({*ours.kept_steps(last), *theirs.kept_steps(last)})
            if ours.keep_steps == theirs.keep_steps or not (ours.keep_steps and theirs.keep_steps):
                steps = ours.keep_steps or theirs.keep_steps
            settings = first.settings.with_training(keep_steps=steps)
            first = first.model_copy(
                update={"settings": settings, "tests": first.tests | spec.tests}
            )
        self.experiments[name] = first
        if (dataset := self.dataset_of(str(folder))) not in self.datasets:
            self.datasets[dataset] = spec.dataset.model_copy(update={"name": dataset})

    def _dataset(self, recipe: Recipe, condition: Condition) -> DatasetSpec:
        key = recipe.model_dump_json()
        if key not in self._by_recipe:
            spec = DatasetSpec.of(recipe)
            if spec.data and spec.data.task:
                check_recipe(task_named(spec.data.task), spec.data)
            readable = condition.name if spec.data else condition.base
            name = self._dataset_folders.named([spec.settings_hash], spec.results.name, readable)[0]
            self._by_recipe[key] = spec.model_copy(update={"name": name})
            self.grammars |= {grammar.name: grammar for grammar in spec.grammars}
        return self._by_recipe[key]
