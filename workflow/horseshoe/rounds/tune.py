"""`horseshoe tune`: searches a study's `tune.space` by racing settings over seeds.

Optuna proposes settings in waves, and each gets two seeds. The leading third then get twice as
many, until one is left. That winner is scored again on seeds that played no part in the choice.
"""

import math
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import optuna
import pandas as pd
import yaml

from horseshoe.errors import HorseshoeError
from horseshoe.figures.tuning import draw_tuning
from horseshoe.files import read_json, write_json, write_text
from horseshoe.plan.conditions import Resolved, define, resolve
from horseshoe.plan.config import Config, Overrides
from horseshoe.plan.costs import cpu_speed
from horseshoe.plan.paths import RESULTS
from horseshoe.plan.tuning import Range, Tuning
from horseshoe.rounds.trials import Trial, Trials
from horseshoe.rounds.workflow import Workflow
from horseshoe.settings import validate

FIRST_SEED, FIRST_FRESH_SEED = 1000, 2000
FIRST_SEEDS = 2  # for every setting
WAVES, KEPT_SHARE = 3, 1 / 3
TRIES = 20  # proposals for each trial, before the space counts as used up


@dataclass
class Search:
    """The race for one winner: that of the whole study, or of one condition."""

    conditions: list[Resolved]
    sampler: optuna.Study
    seconds: float  # its share of the budget, in planned seconds
    trials: list[Trial] = field(default_factory=list)
    leaders: list[Trial] = field(default_factory=list)


def tune(study: str, budget: float | None, workflow: Workflow) -> None:
    """Runs the search, and writes its table, figure, report and config. `budget` is core-hours."""
    place = workflow.line.place
    config = validate(Config, workflow.values([study]), place)
    definition = define(config, study, place)
    if (tuning := definition.tune) is None:
        raise HorseshoeError(
            f"study '{study}' has nothing to tune. Under define.{study}, add `tune: {{space: "
            "{training.learning_rate: {low: 1e-4, high: 1e-2, log: true}}, trials: 12}`."
        )
    if both := sorted(tuning.space.keys() & definition.grid.keys()):
        raise HorseshoeError(
            f"study '{study}': {both[0]} is in `grid` and `tune.space`. Remove one."
        )
    conditions = resolve(config, study, definition, place)
    runner = Trials(study, definition, tuning, workflow)
    groups = [[each] for each in conditions] if tuning.each else [conditions]
    hours = _hours_a_second(runner, config)
    cost = 0.0
    for group in groups:
        runner.check(untuned := Trial(0, {}, group))
        if untuned.refusal:
            raise HorseshoeError(untuned.refusal)
        cost += untuned.seed_seconds * _seed_runs(tuning, tuning.trials) * hours
    limit = "" if budget is None else f" Trials are left out to stay within {budget:g}."
    print(f"At the study's present settings, this takes at most {cost:.2g} core-hours.{limit}")
    if workflow.is_dry:
        return
    share = math.inf if budget is None else budget / hours / len(groups)
    searches = [Search(group, _sampler(tuning), share) for group in groups]
    _explore(runner, searches)
    winners = _race(runner, [each for each in searches if _has_a_candidate(tuning, each)])
    confirmed = [replace(winner) for winner in winners]
    runner.run(confirmed, _seeds(tuning.seeds, FIRST_FRESH_SEED))
    _write_results(runner, [trial for search in searches for trial in search.trials], confirmed)


def _hours_a_second(runner: Trials, config: Config) -> float:
    """Converts planned seconds to core-hours. The machine's speed is measured once and kept, so
    that a resumed search fits the same trials into its budget."""
    path, speeds = runner.folder / "speed.json", config.resources
    if "cpu_gflops" in speeds.model_fields_set:
        return 1 / 3600
    gflops = read_json(path)["gflops"] if path.exists() else cpu_speed(speeds)
    if not runner.workflow.is_dry:
        write_json(path, {"gflops": gflops})
    return speeds.cpu_gflops / gflops / 3600


def _seeds(count: int, first: int = FIRST_SEED) -> list[int]:
    return list(range(first, first + count))


def _rungs(tuning: Tuning, trials: int) -> list[tuple[int, int]]:
    """How many settings go on to how many seeds, after the first round."""
    rungs, seeds = [], FIRST_SEEDS
    while trials > 1 and seeds < tuning.seeds:
        trials, seeds = max(2, math.ceil(trials * KEPT_SHARE)), min(2 * seeds, tuning.seeds)
        rungs.append((trials, seeds))
    return rungs


def _seed_runs(tuning: Tuning, trials: int) -> int:
    """The seeds that a search of this many trials trains, summed over its settings."""
    total, before = FIRST_SEEDS * trials + tuning.seeds, FIRST_SEEDS
    for kept, seeds in _rungs(tuning, trials):
        total, before = total + kept * (seeds - before), seeds
    return total


def _sampler(tuning: Tuning) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    first_wave = math.ceil(tuning.trials / WAVES)
    sampler = optuna.samplers.TPESampler(seed=0, n_startup_trials=first_wave, constant_liar=True)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    sizes = [len(each) if isinstance(each, list) else math.inf for each in tuning.space.values()]
    if math.prod(sizes) <= tuning.trials:  # every setting fits
        for choices in product(*(range(int(size)) for size in sizes)):
            study.enqueue_trial(dict(zip(tuning.space, choices, strict=True)))
    return study


def _suggest(proposal: optuna.Trial, key: str, values: list[Any] | Range) -> Any:
    if isinstance(values, list):  # by index, since a value may be a list or a block
        return values[proposal.suggest_categorical(key, range(len(values)))]
    if isinstance(values.low, int) and isinstance(values.high, int) and not _takes_any_number(key):
        return proposal.suggest_int(key, values.low, values.high, log=values.log)
    drawn = proposal.suggest_float(key, values.low, values.high, log=values.log)
    return min(max(float(f"{drawn:.3g}"), values.low), values.high)


def _takes_any_number(key: str) -> bool:
    """Whether this is a built-in key such as `model.dropout`, for which 0 to 1 is no two values."""
    section, _, name = key.partition(".")
    fields = getattr(
        getattr(Config.model_fields.get(section), "annotation", None), "model_fields", {}
    )
    return key.startswith("data.shares.") or (
        name in fields and "float" in str(fields[name].annotation)
    )


def _explore(runner: Trials, searches: list[Search]) -> None:
    """Gives every proposed setting its first seeds, in waves so that the sampler can learn."""
    tuning = runner.tuning
    for wave in range(1, WAVES + 1):
        proposed = []
        for search in searches:
            for _ in range(TRIES * tuning.trials):
                if sum(not t.refusal for t in search.trials) >= math.ceil(
                    tuning.trials * wave / WAVES
                ):
                    break
                proposal = search.sampler.ask()
                setting = {k: _suggest(proposal, k, values) for k, values in tuning.space.items()}
                trial = Trial(sum(len(s.trials) for s in searches), setting, search.conditions)
                if _admit(runner, search, trial):
                    proposed.append((search, proposal, trial))
                else:
                    search.sampler.tell(proposal, state=optuna.trial.TrialState.FAIL)
                    if len(search.trials) > TRIES * tuning.trials / 4:
                        break
        runner.run([trial for *_, trial in proposed], _seeds(FIRST_SEEDS), may_fail=True)
        for search, proposal, trial in proposed:
            if trial.refusal:
                search.sampler.tell(proposal, state=optuna.trial.TrialState.FAIL)
            else:
                search.sampler.tell(proposal, trial.score)


def _admit(runner: Trials, search: Search, trial: Trial) -> bool:
    """Adds a new trial to the search, and returns whether it can be run within the budget."""
    if any(trial.setting == other.setting for other in search.trials):
        return False
    runner.check(trial)
    costs = [each.seed_seconds for each in [*search.trials, trial] if not each.refusal]
    if not trial.refusal:
        # Any of them may go on to win, so the later rounds are counted at the dearest.
        later = _seed_runs(runner.tuning, len(costs)) - FIRST_SEEDS * len(costs)
        if FIRST_SEEDS * sum(costs) + later * max(costs) > search.seconds:
            trial.refusal = "it does not fit in the budget. Raise --budget."
    search.trials.append(trial)
    return not trial.refusal


def _has_a_candidate(tuning: Tuning, search: Search) -> bool:
    """Whether a race could choose anything. Raises if no setting could even be run."""
    tried = [trial for trial in search.trials if not trial.refusal]
    if not tried:
        raise HorseshoeError(f"tune: no setting can be run: {search.trials[0].refusal}")
    return bool(tuning.measure) or any(trial.runs.learned.any() for trial in tried)


def _race(runner: Trials, searches: list[Search]) -> list[Trial]:
    """Gives the leading settings more seeds, and returns each search's winner."""
    schedules = []
    for search in searches:
        search.leaders = [trial for trial in search.trials if not trial.refusal]
        schedules.append({n: kept for kept, n in _rungs(runner.tuning, len(search.leaders))})
    for seeds in sorted({count for schedule in schedules for count in schedule}):
        racing = [(s, each[seeds]) for s, each in zip(searches, schedules, strict=True) if each]
        for search, kept in racing:
            search.leaders = sorted(search.leaders, key=lambda trial: -trial.score)[:kept]
        runner.run([trial for search, _ in racing for trial in search.leaders], _seeds(seeds))
    return [max(search.leaders, key=lambda trial: trial.score) for search in searches]


def _write_results(runner: Trials, trials: list[Trial], confirmed: list[Trial]) -> None:
    tuning, folder = runner.tuning, RESULTS / runner.study
    winners = {trial.number for trial in confirmed}
    table = pd.DataFrame(
        _row(tuning, trial, stage) | {"winner": trial.number in winners}
        for stage, listed in (("search", trials), ("confirmation", confirmed))
        for trial in listed
    )
    write_text(folder / "tuning.csv", table.to_csv(index=False))
    logarithmic = {k: isinstance(v, Range) and v.log for k, v in tuning.space.items()}
    draw_tuning(table, logarithmic, tuning.measure, folder / "tuning.png")
    names = {trial.conditions[0].condition.name for trial in trials}
    unlearned = sorted(names - {trial.conditions[0].condition.name for trial in confirmed})
    failure = (
        f"No run learned the task{' in ' + ', '.join(unlearned) if tuning.each else ''}, so there "
        f"is no winner. See {folder / 'tuning.csv'}, and widen the space or raise training.steps."
    )
    if not confirmed:
        (folder / "tuned.yaml").unlink(missing_ok=True)
        raise HorseshoeError(failure)
    report = "\n".join(_report(tuning, confirmed) + [failure] * bool(unlearned))
    commented = "".join(f"# {line}\n" for line in report.splitlines())
    config = {"define": {runner.study: _winning_changes(runner, confirmed)}}
    write_text(folder / "tuned.yaml", commented + yaml.safe_dump(config, sort_keys=False))
    print(
        f"{report}\nTo use it, add {folder / 'tuned.yaml'} after your other files in --configfile."
    )


def _row(tuning: Tuning, trial: Trial, stage: str) -> dict[str, Any]:
    condition = trial.conditions[0].condition.name if tuning.each else "*"
    row = {"condition": condition, "trial": trial.number, "stage": stage, **trial.setting}
    if trial.refusal:
        return row | {"seeds": 0, "runs": 0, "note": trial.refusal}
    runs, seeds = trial.runs, trial.runs.index.get_level_values("seed")
    row |= {"first_seed": seeds.min(), "seeds": seeds.nunique(), "runs": len(runs)}
    row |= {"learned": runs.learned.mean(), "steps_to_learn": runs.learned_at.mean()}
    row |= {"stopped_early": runs.gave_up.sum()}
    if tuning.measure:
        row |= {"eval_set": runs.eval_set.iloc[0], "value": _mean_measure(tuning, trial)}
    return row | {"note": ""}


def _mean_measure(tuning: Tuning, trial: Trial) -> float:
    return trial.score if tuning.goal == "highest" else -trial.score


def _report(tuning: Tuning, confirmed: list[Trial]) -> list[str]:
    lines = []
    for trial in confirmed:
        runs, name = trial.runs, f" for {trial.conditions[0].condition.name}" * tuning.each
        setting = ", ".join(f"{key} = {value}" for key, value in trial.setting.items())
        found = f"{runs.learned.sum()} of {len(runs)} runs learned the task"
        if runs.learned.any():
            found += f", after {runs.learned_at.mean():,.0f} steps on average"
        if tuning.measure:
            found += f", and the mean {tuning.measure} was {_mean_measure(tuning, trial):.3g}"
        lines.append(f"The winner{name} is {setting}.")
        lines.append(f"On {tuning.seeds} seeds that played no part in the choice, {found}.")
    eval_set = confirmed[0].runs.eval_set.iloc[0] if tuning.measure else "validation"
    if eval_set in ("train", "validation"):
        return [*lines, "The search saw no out-of-distribution (OOD) result."]
    return [
        *lines,
        f"The search saw out-of-distribution (OOD) results: {tuning.measure} on {eval_set}. Such "
        "results at this setting are therefore tuned, and no evidence of what a model prefers.",
    ]


def _winning_changes(runner: Trials, winners: list[Trial]) -> Overrides:
    """Sets each winner as its trial did: over all else, and not for any earlier stage."""
    if not runner.tuning.each and not runner.definition.overrides:
        return {"overrides": {"*": winners[0].setting}}
    return {"overrides": {c.condition.name: w.setting for w in winners for c in w.conditions}}
