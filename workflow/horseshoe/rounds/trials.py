"""The runs that try one setting, and their score.

Each trial is a study of its own, defined in a config file that is written for the round. Its runs
are ordinary ones, so a finished run is found again by its settings.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from horseshoe.analysis.columns import SCORINGS, column_named
from horseshoe.analysis.settings import Study
from horseshoe.analysis.statistics.selection import needs_learning
from horseshoe.analysis.study import analyse
from horseshoe.analysis.tables import study_of
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.files import write_text
from horseshoe.plan.conditions import SECTIONS, Resolved, overrides_for
from horseshoe.plan.config import Definition, Overrides, merge
from horseshoe.plan.identity.hashes import digest
from horseshoe.plan.identity.settings import scoring_of
from horseshoe.plan.jobs import Jobs
from horseshoe.plan.paths import RESULTS, STUDIES
from horseshoe.plan.plan import Plan
from horseshoe.plan.tuning import Tuning
from horseshoe.rounds.workflow import NOT_MADE, Workflow
from horseshoe.settings import with_numbers
from horseshoe.stages.start import recorded_failures
from horseshoe.training import runs

# By default a run is hopeless if, at half of its steps, it is below this share of the validation
# accuracy at which it would count as having learned.
HOPELESS = 0.6
# A run scores 1 if it learns. Learning sooner, or else coming nearer, only breaks ties.
TIE_BREAK = 1e-4
INHERITED = {*SECTIONS, "pretrain", "kind", "source", "focus", "learned_above", "stability_from"}


@dataclass
class Trial:
    """One setting, tried on the whole study or on one of its conditions."""

    number: int
    setting: dict[str, Any]  # a value for each key of the space
    conditions: list[Resolved]
    refusal: str = ""  # why the setting cannot be run
    seed_seconds: float = 0  # the planned cost of one seed in all its conditions
    runs: pd.DataFrame = field(default_factory=pd.DataFrame)  # with `score` and `learned_at`

    @property
    def score(self) -> float:
        return float(self.runs.score.mean())


class Trials:
    """Runs and scores trials of one study."""

    def __init__(
        self, study: str, definition: Definition, tuning: Tuning, workflow: Workflow
    ) -> None:
        self.study, self.definition, self.tuning, self.workflow = (
            study,
            definition,
            tuning,
            workflow,
        )
        self.folder = RESULTS / study / ".tuning"

    def check(self, trial: Trial) -> None:
        """Fills in the trial's cost, or why it cannot be run."""
        try:
            plan = self._plan(self._config([trial], [0]))
        except HorseshoeError as error:
            trial.refusal = str(error)
            return
        (study,) = plan.studies.values()
        costs = [plan.experiment_of(run.folder).cost for run in [*study.earlier, *study.runs]]
        trial.seed_seconds = sum(cost.cpu_seconds + cost.scoring_seconds for cost in costs)

    def run(self, trials: list[Trial], seeds: list[int], may_fail: bool = False) -> None:
        """Gives each trial the runs of exactly these seeds.

        With `may_fail`, a trial whose job fails gets a refusal, and the others go on.
        """
        if not trials:
            return
        config, failure = self._config(trials, seeds), None
        if waiting := sorted(Jobs(self._plan(config)).to_score):
            path = self.folder / f"{digest(config)}.yaml"
            write_text(path, yaml.safe_dump(config, sort_keys=False))
            targets = [f"{folder}/{runs.PREDICTIONS}" for folder in waiting]
            try:
                self.workflow.run(list(config["define"]), [*targets, "--keep-going"], path)
            except HorseshoeError as error:
                if not may_fail or not recorded_failures():  # it was stopped, and no job failed
                    raise
                failure = error
            finally:  # `horseshoe status` lists the trials only while they run
                for name in config["define"]:
                    Path(STUDIES, f"{name}.json").unlink(missing_ok=True)
        plan = self._plan(config)
        unscored = Jobs(plan).to_score
        if unscored and not failure:
            raise HorseshoeError(NOT_MADE)
        for trial, study in zip(trials, plan.studies.values(), strict=True):
            if unscored.isdisjoint(run.folder for run in study.runs):
                trial.runs = self._scored_runs(study)
            else:
                trial.refusal = "one of its jobs failed. Its log is in results/logs."

    def _plan(self, config: Overrides) -> Plan:
        values = merge(self.workflow.values(list(config["define"])), config)
        return Plan(values, self.workflow.line.place)

    def _config(self, trials: list[Trial], seeds: list[int]) -> Overrides:
        studies = {}
        for trial in trials:
            first = trial.conditions[0]
            own = self.definition.model_dump(
                include=INHERITED | {"conditions", "grid"}, exclude_unset=True
            )
            if self.tuning.each:
                own["grid"] = {key: [value] for key, value in first.condition.point.items()}
                own["conditions"] = [
                    c for c in own.get("conditions", []) if c["name"] == first.condition.base
                ]
            hopeless = self.tuning.give_up_below
            if hopeless is None:
                least = SCORINGS[scoring_of(first.recipe)].threshold(self.definition.learned_above)
                hopeless = round(HOPELESS * least, 3)
            fixed: Overrides = {
                "training.give_up_below": hopeless or None,
                "training.keep_steps": [],
            }
            # A lone condition may be named after its study, which is now the trial.
            names = [each.condition.name for each in trial.conditions]
            own["overrides"] = {
                name if len(names) > 1 else "*": overrides_for(self.definition, name)
                | trial.setting
                | fixed
                for name in names
            }
            studies[f"{self.study[:60]} trial {trial.number}"] = own | {"seeds": seeds}
        return with_numbers({"define": studies})

    def _scored_runs(self, study: Study) -> pd.DataFrame:
        """Returns a row for each run. It reads no set but validation unless the user names one."""
        tables, tuning = analyse(study), self.tuning
        keys, every = ["condition", "seed"], tables["runs"]
        rows = every[every.eval_set == "validation"].set_index(keys)
        validation = tables["curves"].query("eval_set == 'validation'")
        least = SCORINGS[study.score].threshold(study.learned_above)
        first = (
            validation[validation.accuracy >= least]
            .groupby(keys)
            .step.min()
            .reindex(rows.index)
            .astype(float)
            .fillna(rows.last_step.astype(float))
        )
        learned_at = first.where(rows.learned)
        scored = pd.DataFrame({"learned": rows.learned, "learned_at": learned_at})
        scored["gave_up"] = rows.get("gave_up_at", pd.Series(index=rows.index)).notna()
        if tuning.measure is None:
            best = validation.groupby(keys).accuracy.max().reindex(rows.index).fillna(0)
            soonest = 1 - TIE_BREAK * np.log1p(learned_at) / 25
            return scored.assign(score=soonest.fillna(TIE_BREAK * best))
        eval_set = tuning.eval_set or study_of(tables).focus
        if eval_set not in set(every.eval_set):
            raise HorseshoeError(f"tune.eval_set: no evaluation set is called '{eval_set}'.")
        if tuning.measure not in every and every.final_accuracy.notna().any():
            hint = suggest(tuning.measure, every.select_dtypes(["number", "bool"]).columns)
            raise HorseshoeError(
                f"tune.measure: this study's runs have no '{tuning.measure}'. {hint}"
            )
        values = every[every.eval_set == eval_set].set_index(keys).reindex(columns=[tuning.measure])
        measured, column = (
            values[tuning.measure].reindex(rows.index).astype(float),
            column_named(tuning.measure),
        )
        assert column is not None
        if needs_learning(tuning.measure, eval_set, study.score):
            measured = measured.where(rows.learned)
        # A run without a value counts as the worst that a run can be.
        sign, worst = (1, column.low) if tuning.goal == "highest" else (-1, column.high)
        return scored.assign(
            measure=measured, eval_set=eval_set, score=sign * measured.fillna(worst)
        )
