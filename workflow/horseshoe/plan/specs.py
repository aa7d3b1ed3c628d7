"""The specs of grammars, datasets and experiments: all that a job needs in order to make one."""

from functools import cache, cached_property
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from horseshoe import migrations
from horseshoe.analysis.settings import Study
from horseshoe.data.pairs.settings import PairSettings
from horseshoe.data.settings import BranchData, DataSettings
from horseshoe.files import read_json
from horseshoe.grammar.generate import Size, random_grammar
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.rules import Grammar
from horseshoe.plan.config import RandomGrammar, Resources
from horseshoe.plan.costs import Cost, probe_passes, run_cost, step_count
from horseshoe.plan.identity.folders import slug
from horseshoe.plan.identity.hashes import digest
from horseshoe.plan.identity.known import Results, results_of
from horseshoe.plan.identity.settings import dataset_hash
from horseshoe.plan.paths import GRAMMARS, STUDIES, experiment_file
from horseshoe.plan.probes import Probe
from horseshoe.plan.survey import Recipe, survey, task_named
from horseshoe.settings import Settings
from horseshoe.training.option_files import OptionFiles
from horseshoe.training.settings import OPTION_OF, Fork, RunSettings


class Spec(Settings):
    name: str = ""


class GrammarSpec(Spec):
    origin: str | RandomGrammar  # a path, a built-in name, or how to draw it
    fingerprint: str = ""

    @staticmethod
    @cache
    def of(origin: str | RandomGrammar) -> "GrammarSpec":
        grammar = GrammarSpec(origin=origin).load()
        name = f"{slug(Path(grammar.name).stem)}-{grammar.fingerprint[:10]}"
        return GrammarSpec(name=name, origin=origin, fingerprint=grammar.fingerprint)

    @property
    def path(self) -> Path:
        return GRAMMARS / f"{self.name}.scfg"

    def load(self) -> Grammar:
        if isinstance(self.origin, str):
            return load_grammar(self.origin)
        options = self.origin.generate.model_dump()
        seed = options.pop("seed")
        return random_grammar(Size(**options), seed)


class DatasetSpec(Spec):
    data: BranchData | DataSettings | None = None
    pairs: PairSettings | None = None
    grammars: list[GrammarSpec]
    settings_hash: str
    # What the survey found in its rows. An entry under `changes` in known.yaml can match on this.
    found: Literal["leak", "parent-leak", "refusal"] | None = None
    parent_hash: str = ""  # the hash of the dataset of a fork's parent, if `found` is `parent-leak`

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        if isinstance(recipe, DataSettings):
            task = task_named(recipe.task) if recipe.task else None
            grammars = [GrammarSpec.of(each.name) for each in task.grammars] if task else []
            spec = cls(data=recipe, grammars=grammars, settings_hash=dataset_hash(recipe, []))
        else:
            grammars, values = list(map(GrammarSpec.of, recipe.grammars())), recipe.model_dump()
            for key, each in zip(("grammar", "negatives"), grammars, strict=False):
                values[key] = each.origin if isinstance(each.origin, str) else str(each.path)
            pairs = PairSettings(**values)
            hashed = dataset_hash(pairs, [grammar.fingerprint for grammar in grammars])
            spec = cls(pairs=pairs, grammars=grammars, settings_hash=hashed)
        rows = survey(recipe)
        if rows.refusal:
            return spec.model_copy(update={"found": "refusal"})
        if isinstance(recipe, BranchData) and rows.parent_left_out:
            parent = dataset_hash(recipe.parent, [])
            return spec.model_copy(update={"found": "parent-leak", "parent_hash": parent})
        return spec.model_copy(update={"found": "leak" if rows.left_out else None})

    @property
    def recipe(self) -> Recipe:
        recipe = self.data or self.pairs
        assert recipe is not None
        return recipe

    @property
    def results(self) -> Results:
        """What today's code gives for this recipe. Its name ends the name of the folder."""
        source = "data" if self.data else "pairs"
        results = results_of(f"dataset/{source}", {source: self.recipe, "found": self.found})
        if self.parent_hash:
            return results._replace(name=digest(results.name, self.parent_hash, length=6))
        return results


class ExperimentSpec(Spec):
    """One condition's settings, which all its seeds share."""

    dataset: DatasetSpec
    settings: RunSettings
    resources: Resources
    user_code: dict[str, str]
    option_files: OptionFiles = OptionFiles()
    tests: dict[str, str] = Field(default_factory=dict)  # files, by their predictions' names
    probes: dict[int, list[Probe]] = Field(default_factory=dict)  # by seed
    state_steps: list[int] = Field(default_factory=list)  # the steps at which its runs are forked
    fork: Fork | None = None  # where its runs begin, if they are forks themselves
    pretrained: dict[int, str] = Field(default_factory=dict)  # as in `Trainer`
    shorter: dict[int, str] = Field(default_factory=dict)
    weights_hash: str = ""  # of the file that `model.weights` names

    @property
    def steps(self) -> int:
        return step_count(self.settings, self.dataset.recipe)

    @cached_property
    def cost(self) -> Cost:
        cost = run_cost(self.settings, self.dataset.recipe, self.resources)
        return cost.of_steps(1 - self.fork.step / self.steps) if self.fork else cost

    def probing_seconds(self, seed: int) -> float:
        """The CPU time of the seed's probes, which are read at each kept step and at the end."""
        passes = sum(probe_passes(p.name, self.settings.model) for p in self.probes.get(seed, []))
        readings = len({*self.settings.training.kept_steps(self.steps), self.steps})
        return passes * readings * self.cost.pass_seconds

    def results(self, stage: str) -> Results:
        """What today's code gives for these settings at a stage: `train`, `fork` or `score`."""
        values = vars(self.settings) | vars(self.dataset)
        values["optimizer_changes"] = stage == "fork" and self._changes_a_plain_optimizer()
        objective = self.settings.training.objective
        return results_of(f"train/{objective}" if stage == "train" else stage, values)

    def _changes_a_plain_optimizer(self) -> bool:
        """Whether this fork gives other options to an optimiser whose state has its own copy."""
        assert self.fork is not None
        keys = {"optimizer_options", *OPTION_OF}
        parent, own = (
            each.training.model_dump(include=keys)
            for each in (self.fork.parent_settings, self.settings)
        )
        was_fast = self.settings.model.is_transformer and not self.settings.why_never_fast()
        was_plain = not was_fast or parent["optimizer_options"]
        return parent != own and bool(was_plain)

    def expect_option_files(self) -> None:
        """Stops a job if a file that the options name is no longer as it was planned."""
        self.option_files.expect_unchanged(self.settings)

    def results_hash(self) -> str:
        """The hash that ends the folder's name. It covers the code of every stage so far."""
        parts = [self.dataset.name.rpartition("-")[2], self.results("train").name]
        if self.pretrained:
            parts.append(hashes_of(self.pretrained)[1])
        if self.fork:
            parts += [hashes_of(self.fork.parents)[1], self.results("fork").name]
        return digest(*parts, length=6)


def hashes_of(folders: dict[int, str]) -> list[str]:
    """The hash of settings and the hash of results that the folders of these seeds share."""
    return Path(next(iter(folders.values()))).parent.name.split("-")[-2:]


def started_studies() -> dict[str, Study]:
    """Every study as it was last started, by name."""
    found = (
        migrations.started_study(read_json(path)) for path in sorted(STUDIES.glob("[!.]*.json"))
    )
    return {each["name"]: Study.model_validate(each) for each in found if each}


def started_experiment(name: str) -> ExperimentSpec:
    stored = read_json(experiment_file(name))
    return ExperimentSpec.model_validate(migrations.started_experiment(stored))
