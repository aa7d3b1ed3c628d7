"""All that a config asks for: its grammars, datasets, runs and studies.

A study has conditions, and a run is one condition with one seed. An experiment is the folder of all
the runs that differ only in their seed. Studies that have a condition in common share its runs.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from horseshoe.analysis.figure_registry import figure_name, own_figures
from horseshoe.analysis.report.labels import check_labels
from horseshoe.analysis.settings import (
    Condition,
    Continuation,
    Run,
    Study,
    default_figures,
    default_focus,
    fork_and_probe_figures,
)
from horseshoe.data.settings import DataSettings
from horseshoe.data.tasks.mix import check_recipe
from horseshoe.errors import HorseshoeError
from horseshoe.plan import checks
from horseshoe.plan.conditions import Resolved, define, resolve
from horseshoe.plan.config import Config, Definition, Forks
from horseshoe.plan.costs import Cost
from horseshoe.plan.designs import design_file, find_settling, with_reached_seeds
from horseshoe.plan.forks import branch_recipe, check_focus
from horseshoe.plan.identity.folders import Folders
from horseshoe.plan.identity.hashes import digest
from horseshoe.plan.identity.settings import run_hash, scoring_of, test_key, weights_hash
from horseshoe.plan.paths import DATASETS, RUNS
from horseshoe.plan.probes import with_probes
from horseshoe.plan.specs import DatasetSpec, ExperimentSpec, GrammarSpec, hashes_of
from horseshoe.plan.survey import Recipe, forget_files, is_generated, survey, task_named
from horseshoe.settings import validate
from horseshoe.training import runs
from horseshoe.training.option_files import (
    OptionFiles,
    file_digest,
    known_outputs,
    was_trained_with,
)
from horseshoe.training.settings import OPERATIONAL, Fork, RunSettings

# The keys that a study takes over from its definition unchanged.
COPIED_KEYS = ("question", "claims", "labels", "sources", "probes", "learned_above", "log_steps")


class Experiment(NamedTuple):
    """An experiment's spec, and the folders in which its seeds may lie."""

    spec: ExperimentSpec
    names: list[str]  # the folders that today's code would give, with the one for new seeds first
    outdated: list[str]  # folders with the same settings, made by code that gives other results
    tests: dict[str, str]  # for each set in `data.tests`, the name of its predictions' file


class Plan:
    def __init__(self, values: dict[str, Any], where: str = "config") -> None:
        """`values` is the config, and `where` is what error messages call it."""
        forget_files()
        file_digest.cache_clear()
        GrammarSpec.of.cache_clear()
        self.config = config = validate(Config, values, where)
        self.grammars: dict[str, GrammarSpec] = {}  # these four are by name
        self.datasets: dict[str, DatasetSpec] = {}
        self.experiments: dict[str, ExperimentSpec] = {}
        self.studies: dict[str, Study] = {}
        self.records: dict[str, dict[str, Any]] = {}  # each finished run's run.json, by folder
        # The condition of each run that other code finished and that must be trained again, by
        # folder.
        self.outdated: dict[str, str] = {}
        # The fork whose job replays a parent, by the parent's folder.
        self.replayers: dict[str, Continuation] = {}
        self.warnings = dict.fromkeys(checks.config_warnings(config))
        self._by_recipe: dict[str, DatasetSpec] = {}
        self._dataset_folders, self._run_folders = Folders(DATASETS), Folders(RUNS)
        self._outputs = known_outputs(RUNS)  # options that name what users' code writes
        names = [*config.studies, *config.define]  # unused definitions are checked too
        definitions = {name: define(config, name, where) for name in dict.fromkeys(names)}
        for name in config.studies:
            conditions = resolve(config, name, definitions[name], where)
            try:
                self.studies[name] = self._study(name, definitions[name], conditions)
            except HorseshoeError as error:
                raise HorseshoeError(f"{where}: study '{name}': {error}") from None

    def experiment_of(self, folder: str) -> ExperimentSpec:
        return self.experiments[folder.split("/")[-2]]

    def dataset_of(self, folder: str) -> str:
        """The name of a run's dataset.

        A finished run has it in its record, since another machine may have given the same dataset
        another readable name.
        """
        return self.records.get(folder, {}).get("dataset", self.experiment_of(folder).dataset.name)

    def costs_of(self, run: Run) -> list[Cost]:
        """The run's own cost, and that of replaying its parent if its job is the one to do so."""
        spec = self.experiment_of(run.folder)
        costs = [spec.cost]
        if run.seed in spec.shorter:
            done = max(runs.stored_steps(Path(spec.shorter[run.seed]), runs.FINAL_STATE), default=0)
            costs = [spec.cost.of_steps(max(0, 1 - done / spec.steps))]
        if (
            isinstance(run, Continuation)
            and self.needs_replay(run)
            and self.replayers[run.parent].folder == run.folder
        ):
            parent = self.experiment_of(run.parent)
            replay = parent.cost.of_steps(max(parent.state_steps) / parent.steps)
            costs.append(replay._replace(scoring_seconds=0, memory_mb=0))
        return costs

    def _study(self, name: str, definition: Definition, conditions: list[Resolved]) -> Study:
        """Plans all the runs and forks of one study, and checks its claims and labels."""
        if settling := find_settling(name, conditions):
            conditions = with_reached_seeds(settling, conditions)
            if not {seed for each in conditions for seed in each.seeds} <= {*settling.design.seeds}:
                text = (
                    f"its claims use only the seeds of the sequential design in {design_file(name)}"
                )
                self.warnings[f"study '{name}': {text}."] = None
        checks.check_study(definition, conditions)
        found = checks.study_warnings(self.config, definition, conditions)
        self.warnings |= dict.fromkeys(f"study '{name}': {text}" for text in found)
        parents: list[Run] = []
        forks: list[Continuation] = []
        earlier: dict[str, Run] = {}
        for each in conditions:
            # With `data.seed: null` each seed has its own dataset, and so its own experiment.
            shares_data = all(
                stage.recipe.seed is not None for stage in (each, each.pretrain) if stage
            )
            for seeds in [each.seeds] if shares_data else zip(each.seeds):
                first = self._earlier_stage(each, seeds)
                earlier |= {run.folder: run for run in first}
                planned = self._runs(each.recipe, each.settings, each.condition, seeds, first)
                parents += planned
                if definition.forks:
                    forks += self._forks(definition.forks, each, planned)
        if definition.forks and definition.focus:
            for each in conditions:
                check_focus(each, definition.focus)
        scoring, changed = scoring_of(conditions[0].recipe), any(fork.changed for fork in forks)
        figures = [*default_figures(scoring), *map(figure_name, definition.figures)]
        kept = any(run.kept_steps for run in parents)
        figures += fork_and_probe_figures(bool(forks), changed, definition.probes, kept)
        if definition.forks and definition.forks.copies == 1:
            figures.remove("between_parents")  # it needs several copies to compare
        start = definition.stability_from
        study = Study(
            name=name,
            score=scoring,
            focus=definition.focus or default_focus(scoring),
            stable_below=self.config.stable_below,
            stability_from=self.config.stability_from if start is None else start,
            figures=list(dict.fromkeys(figures)),
            own_figures=own_figures(definition.figures),
            conditions=[each.condition for each in conditions],
            runs=self._add_probes(definition.probes, parents),
            forks=self._add_probes(definition.probes, forks),
            design=settling.design if settling else None,
            earlier=list(earlier.values()),
            rivals=_rival_names(conditions),
            **{key: getattr(definition, key) for key in COPIED_KEYS},
        )
        for fork in study.forks:
            self._note_replay(fork)
        study.check_claims()
        # A built-in study's claims and labels may name conditions that the config has replaced.
        own = self.config.define.get(name, {})
        if "claims" in own:
            study.check_conditions_named()
        if not any(is_generated(each.recipe) for each in conditions):  # else its names are unknown
            check_labels(study, own.get("labels", {}), checks.split_names(conditions))
        return study

    def _earlier_stage(self, each: Resolved, seeds: Sequence[int]) -> list[Run]:
        """The runs of a condition's `pretrain`, if it has one."""
        if each.pretrain is None:
            return []
        condition = each.condition.model_copy(update={"name": "pretrain", "base": "pretrain"})
        return self._runs(each.pretrain.recipe, each.pretrain.settings, condition, seeds, [])

    def _runs(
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

    def _forks(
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

    def _add_probes(self, names: list[str], planned: list[Any]) -> list[Any]:
        """Adds the probes to their experiments' specs, and returns the runs with their paths."""
        found = with_probes(names, planned)
        for run, probes in (each for each in found if each[1]):
            listed = self.experiment_of(run.folder).probes.setdefault(run.seed, [])
            listed += [probe for probe in probes if probe not in listed]
        return [run for run, _ in found]

    def _note_replay(self, fork: Continuation) -> None:
        """Chooses which fork replays a parent: the earliest of those that need the replay."""
        if self.needs_replay(fork):
            candidates = (fork, self.replayers.get(fork.parent, fork))
            self.replayers[fork.parent] = min(
                candidates, key=lambda each: (each.fork_step, each.folder)
            )

    def needs_replay(self, fork: Continuation) -> bool:
        """Whether the parent finished without keeping the state that this fork starts from."""
        waiting = fork.parent in self.records and fork.folder not in self.records
        return waiting and not runs.state_path(Path(fork.parent), fork.fork_step).exists()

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


def _rival_names(conditions: list[Resolved]) -> list[str] | None:
    """The names of the conditions' rival rules.

    It is None for a grammar's pairs, which have no rivals, for a generator, which has yet to run,
    and for kept runs whose dataset can no longer be read.
    """
    names: list[str] = []
    for recipe in (each.recipe for each in conditions):
        if not isinstance(recipe, DataSettings) or survey(recipe).refusal or is_generated(recipe):
            return None
        names += task_named(recipe.task).rivals if recipe.task else survey(recipe).rivals
    return list(dict.fromkeys(names))
