"""All that a config asks for: its grammars, datasets, runs and studies."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from horseshoe.analysis.settings import Condition, Run, Study, default_figures, default_focus
from horseshoe.data.mix import check_recipe
from horseshoe.data.task_settings import DataSettings
from horseshoe.errors import HorseshoeError
from horseshoe.plan import checks
from horseshoe.plan.conditions import Resolved, define, resolve
from horseshoe.plan.config import Config, Definition
from horseshoe.plan.specs import (
    DATASETS,
    RUNS,
    STUDIES,
    DatasetSpec,
    ExperimentSpec,
    GrammarSpec,
    write_if_changed,
)
from horseshoe.settings import validate
from horseshoe.training import runs
from horseshoe.training.settings import OPERATIONAL
from horseshoe.upgrades.folders import ALIAS, Folders
from horseshoe.upgrades.identity import (
    Recipe,
    forget_files,
    run_hashes,
    scoring_of,
    task_named,
    test_key,
)


class Plan:
    def __init__(self, values: dict[str, Any], where: str = "config") -> None:
        forget_files()
        GrammarSpec.of.cache_clear()
        self.config = config = validate(Config, values, where)
        self.grammars: dict[str, GrammarSpec] = {}  # these four are by name
        self.datasets: dict[str, DatasetSpec] = {}
        self.experiments: dict[str, ExperimentSpec] = {}
        self.studies: dict[str, Study] = {}
        self.records: dict[str, dict[str, Any]] = {}  # of finished runs, by folder
        self.outdated: dict[str, str] = {}  # runs to train that other code finished: conditions
        self.warnings = dict.fromkeys(checks.config_warnings(config))
        self._by_recipe: dict[str, DatasetSpec] = {}
        self._dataset_folders, self._run_folders = Folders(DATASETS), Folders(RUNS)
        names = [*config.studies, *config.define]  # a fault in an unused study is still a fault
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
        """A finished run names its own, which another machine may have called otherwise."""
        return self.records.get(folder, {}).get("dataset", self.experiment_of(folder).dataset.name)

    def write_specs(self) -> None:
        for spec in [*self.grammars.values(), *self.datasets.values(), *self.experiments.values()]:
            spec.write()
        for name, dataset in self.datasets.items():
            if dataset.hashes[0] not in name:
                write_if_changed(DATASETS / name / ALIAS, dataset.hashes[0])
        for study in self.studies.values():
            write_if_changed(STUDIES / f"{study.name}.json", study.model_dump_json())

    def _study(self, name: str, definition: Definition, conditions: list[Resolved]) -> Study:
        checks.check_study(definition, conditions)
        found = checks.study_warnings(definition, conditions)
        self.warnings |= dict.fromkeys(f"study '{name}': {text}" for text in found)
        measure = scoring_of(conditions[0].recipe)
        planned = [run for each in conditions for run in self._runs(each)]
        study = Study(
            name=name,
            score=measure,
            focus=definition.focus or default_focus(measure),
            stable_below=self.config.stable_below,
            figures=list(dict.fromkeys([*default_figures(measure), *definition.figures])),
            conditions=[each.condition for each in conditions],
            runs=planned,
            rivals=_rival_names(conditions),
            **{
                key: getattr(definition, key) for key in ("question", "claims", "labels", "sources")
            },
        )
        study.check_claims()
        return study

    def _runs(self, resolved: Resolved) -> list[Run]:
        recipe, condition = resolved.recipe, resolved.condition.name
        planned, names = [], None
        for seed in resolved.seeds:
            if names is None or recipe.seed is None:
                seeded = recipe.model_copy(update={"seed": seed}) if recipe.seed is None else recipe
                spec = ExperimentSpec(
                    dataset=self._dataset(seeded, resolved.condition),
                    settings=resolved.settings,
                    resources=self.config.resources,
                    user_code=resolved.settings.user_code(),
                )
                hashes = run_hashes(spec.settings, recipe, spec.dataset.hashes)
                names = self._run_folders.named(hashes, spec.results_hash(), condition)
                others = [n for n in self._run_folders.any_results(hashes) if n not in names]
                files = getattr(recipe, "tests", {})
                scoring = spec.results("score").name
                keys = {name: test_key(file, scoring) for name, file in files.items()}
                spec = spec.model_copy(update={"tests": {keys[n]: files[n] for n in files}})
            folder = self._finished(names, seed)
            earlier = None if folder else self._finished(others, seed)
            if earlier and self.config.keep_finished_runs:
                folder = earlier
            folder = folder or runs.seed_folder(RUNS / names[0], seed)
            if earlier and folder != earlier:
                self.outdated[str(folder)] = condition
            self._share(spec, folder, condition)
            tests = {
                name: str(folder / runs.TESTS / f"{key}.parquet") for name, key in keys.items()
            }
            planned.append(
                Run(
                    condition=condition,
                    seed=seed,
                    folder=str(folder),
                    earlier_code=folder == earlier,
                    tests=tests,
                    test_files=files,
                )
            )
        return planned

    def _finished(self, experiments: list[str], seed: int) -> Path | None:
        """The latest finished run of this seed in any of these folders."""
        finished = {}
        for folder in (runs.seed_folder(RUNS / name, seed) for name in experiments):
            if str(folder) not in self.records and folder.is_dir():
                runs.restore(folder)
                if runs.is_finished(folder):
                    self.records[str(folder)] = {}
                    with suppress(HorseshoeError):  # the tables and `status` name a damaged one
                        self.records[str(folder)] = runs.read_record(folder)
            if str(folder) in self.records:
                finished[folder] = self.records[str(folder)].get("finished_at", "")
        return max(finished, key=finished.__getitem__, default=None)

    def _share(self, spec: ExperimentSpec, folder: Path, condition: str) -> None:
        """Files the spec under the run's experiment, which another study may use too."""
        name = folder.parent.name
        first = self.experiments.get(name) or spec.model_copy(update={"name": name})
        ours, theirs = spec.settings.training, first.settings.training
        if ours is not theirs or spec.tests != first.tests:
            for key in sorted(OPERATIONAL - {"keep_steps"}):
                if getattr(ours, key) != getattr(theirs, key):
                    text = f"studies share '{condition}', and differ in training.{key}."
                    self.warnings[f"{text} The first, {getattr(theirs, key)}, is used."] = None
            steps = sorted({*ours.keep_steps, *theirs.keep_steps})
            training = theirs.model_copy(update={"keep_steps": steps})
            settings = first.settings.model_copy(update={"training": training})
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
                check_recipe(task_named(spec.data.task, spec.data.edition), spec.data)
            hashes = self._dataset_folders.with_aliases(spec.hashes)
            readable = condition.name if spec.data else condition.base
            name = self._dataset_folders.named(hashes, spec.results.name, readable)[0]
            self._by_recipe[key] = spec.model_copy(update={"name": name, "hashes": hashes})
            self.grammars |= {grammar.name: grammar for grammar in spec.grammars}
        return self._by_recipe[key]


def _rival_names(conditions: list[Resolved]) -> list[str] | None:
    """None unless every condition has a task, since files name theirs in their columns."""
    names: list[str] = []
    for recipe in (each.recipe for each in conditions):
        if not isinstance(recipe, DataSettings) or recipe.task is None:
            return None
        names += task_named(recipe.task, recipe.edition).rivals
    return list(dict.fromkeys(names))
