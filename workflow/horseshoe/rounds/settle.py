"""`horseshoe settle`: adds seeds to the conditions whose claims are open, look by look."""

import json

import pandas as pd

from horseshoe.analysis.settings import Study, matches
from horseshoe.analysis.statistics.sequential import needs_every_condition
from horseshoe.analysis.tables import load_tables
from horseshoe.errors import HorseshoeError
from horseshoe.plan.conditions import Resolved, define, resolve
from horseshoe.plan.config import Config
from horseshoe.plan.costs import cpu_speed
from horseshoe.plan.designs import (
    Settling,
    condition_key,
    design_file,
    find_settling,
    new_design,
    write_settling,
)
from horseshoe.plan.jobs import Jobs, tables_file
from horseshoe.plan.paths import RESULTS
from horseshoe.plan.plan import Plan
from horseshoe.rounds.workflow import NOT_MADE, Workflow
from horseshoe.settings import validate


def settle(study: str, max_seeds: int, workflow: Workflow) -> None:
    """Runs the looks that are still needed, and then makes the study's figures."""
    values, place = workflow.values([study]), workflow.line.place
    config = validate(Config, values, place)
    conditions = resolve(config, study, define(config, study, place), place)
    plan = Plan(values, place)
    if not plan.studies[study].claims:
        raise HorseshoeError(f"study '{study}' has no claims to settle. Add some under `claims`.")
    settling = _settling(study, conditions, max_seeds)
    design, keys = (
        settling.design,
        {each.condition.name: condition_key(each) for each in conditions},
    )
    print(f"Looks at {', '.join(map(str, design.looks))} seeds. {_cost(plan, study, max_seeds)}")
    if workflow.is_dry:
        return
    open_conditions = _claimed_conditions(plan.studies[study])
    for look, count in enumerate(design.looks, 1):
        reached = dict.fromkeys(keys.values(), 0) | settling.reached
        reached |= {keys[name]: max(count, reached[keys[name]]) for name in open_conditions}
        settling = settling.model_copy(update={"reached": reached})
        write_settling(study, settling)
        if tables_file(study) in Jobs(Plan(values, place)).stale:
            workflow.run([study], [tables_file(study)])
            if tables_file(study) in Jobs(Plan(values, place)).stale:
                raise HorseshoeError(NOT_MADE)
        claims = load_tables(RESULTS / study)["claims"]
        waiting = claims[_is_open(claims, look)]
        open_conditions = {name for listed in waiting.conditions for name in json.loads(listed)}
        decided = (claims.verdict.ne("inconclusive") & claims.look.le(look)).sum()
        print(f"Look {look}, at {count} seeds: {decided} of {len(claims)} claims are decided.")
        if not open_conditions:
            break
    workflow.run([study])


def _claimed_conditions(study: Study) -> set[str]:
    """The conditions that some claim rests on."""
    if any(needs_every_condition(study, claim) for claim in study.claims):
        return {each.name for each in study.conditions}
    patterns = [pattern for claim in study.claims for pattern in claim.of + claim.minus]
    shown = (each.name for each in study.conditions if each.highlighted)
    return {name for name in shown if any(matches(name, pattern) for pattern in patterns)}


def _is_open(claims: pd.DataFrame, look: int) -> pd.Series:
    """Which claims go on after this look. One that was withheld twice is given up."""
    undecided = claims.verdict.eq("inconclusive") & (claims.runs.gt(0) | claims.look.le(1))
    return undecided | claims.look.gt(look)


def _settling(study: str, conditions: list[Resolved], max_seeds: int) -> Settling:
    """The study's design as it was stored, or else a new one."""
    if stored := find_settling(study, conditions):
        if (most := stored.design.looks[-1]) != max_seeds:
            raise HorseshoeError(
                f"study '{study}' was begun with --max-seeds {most}, and other looks would no "
                f"longer be fixed in advance. Give {most}. To begin again, give the study `seeds` "
                f"that are not in {design_file(study)}."
            )
        return stored
    seeds = max((each.seeds for each in conditions if each.condition.highlighted), key=len)
    if max_seeds < len(seeds):
        raise HorseshoeError(
            f"--max-seeds {max_seeds} is below the {len(seeds)} seeds of study '{study}', which "
            "are its first look. Raise it, or lower `seeds`."
        )
    return Settling(design=new_design(seeds, max_seeds))


def _cost(plan: Plan, study: str, max_seeds: int) -> str:
    """Says what the further runs would cost if no claim were decided before the last look."""
    described, seconds = plan.studies[study], 0.0
    for condition in _claimed_conditions(described):
        own = [run for run in described.every_run if run.condition == condition]
        costs = [plan.experiment_of(run.folder).cost.cpu_seconds for run in own]
        done = sum(cost for run, cost in zip(own, costs, strict=True) if run.folder in plan.records)
        seconds += sum(costs) * max_seeds / len({run.seed for run in own}) - done
    speeds = plan.config.resources
    hours = max(seconds, 0) * speeds.cpu_gflops / cpu_speed(speeds) / 3600
    return f"If no claim is decided before the last, that takes about {hours:.2g} core-hours."
