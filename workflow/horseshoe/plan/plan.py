"""All that a config asks for: its grammars, datasets, runs and studies.

A study has conditions, and a run is one condition with one seed. Studies that have a condition in
common share its runs, whose folders `experiments.py` chooses.
"""

from pathlib import Path
from typing import Any

from horseshoe.analysis.figure_registry import figure_name, own_figures
from horseshoe.analysis.report.labels import check_labels
from horseshoe.analysis.settings import (
    Continuation,
    Run,
    Study,
    default_figures,
    default_focus,
    fork_and_probe_figures,
)
from horseshoe.data.settings import DataSettings
from horseshoe.errors import HorseshoeError
from horseshoe.plan import checks
from horseshoe.plan.conditions import Resolved, define, resolve
from horseshoe.plan.config import Config, Definition
from horseshoe.plan.costs import Cost
from horseshoe.plan.designs import design_file, find_settling, with_reached_seeds
from horseshoe.plan.experiments import Experiments
from horseshoe.plan.forks import check_focus
from horseshoe.plan.identity.settings import scoring_of
from horseshoe.plan.probes import with_probes
from horseshoe.plan.specs import GrammarSpec
from horseshoe.plan.survey import forget_files, is_generated, survey, task_named
from horseshoe.settings import validate
from horseshoe.training import runs
from horseshoe.training.option_files import (
    file_digest,
)

# The keys that a study takes over from its definition unchanged.
COPIED_KEYS = ("question", "claims", "labels", "sources", "probes", "learned_above", "log_steps")


class Plan(Experiments):
    """The studies, and all the experiments that they need."""

    def __init__(self, values: dict[str, Any], where: str = "config") -> None:
        """`values` is the config, and `where` is what error messages call it."""
        forget_files()
        file_digest.cache_clear()
        GrammarSpec.of.cache_clear()
        config = validate(Config, values, where)
        super().__init__(config)
        self.studies: dict[str, Study] = {}
        # The fork whose job replays a parent, by the parent's folder.
        self.replayers: dict[str, Continuation] = {}
        self.warnings |= dict.fromkeys(checks.config_warnings(config))
        names = [*config.studies, *config.define]  # unused definitions are checked too
        definitions = {name: define(config, name, where) for name in dict.fromkeys(names)}
        for name in config.studies:
            conditions = resolve(config, name, definitions[name], where)
            try:
                self.studies[name] = self._study(name, definitions[name], conditions)
            except HorseshoeError as error:
                raise HorseshoeError(f"{where}: study '{name}': {error}") from None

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
                first = self.add_earlier_stage(each, seeds)
                earlier |= {run.folder: run for run in first}
                planned = self.add_runs(each.recipe, each.settings, each.condition, seeds, first)
                parents += planned
                if definition.forks:
                    forks += self.add_forks(definition.forks, each, planned)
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
