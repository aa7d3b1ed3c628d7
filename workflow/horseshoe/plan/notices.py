"""What a user is told, before any job starts, of finished runs that this plan does not use."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from horseshoe.errors import HorseshoeError
from horseshoe.plan.conditions import FIRST_STUDIES, builtin_studies
from horseshoe.plan.config import merge
from horseshoe.plan.plan import Plan
from horseshoe.plan.specs import RUNS

CONDITIONS_SHOWN = 6
EDITION = (
    "the line `data: {edition: 1}`, which selects the built-in data as first released; today's "
    "data is corrected to match the published files"
)
UNRECORDED = (
    "the code has been edited. If the edit is not meant to change results, run `horseshoe record`, "
    "which checks that"
)


def notices(plan: Plan, values: dict[str, Any]) -> Iterator[str]:
    """`values` is the config that gave the plan."""
    causes = defaultdict(list)
    for folder, condition in plan.outdated.items():
        spec = plan.experiment_of(folder)
        stages = (spec.dataset.results, spec.results("train"))
        reasons = [change.why for results in stages for change in results.changes]
        if not all(results.recorded for results in stages):
            reasons = [UNRECORDED]
        causes["; ".join(reasons) or "other code made them"].append(condition)
    for cause, conditions in causes.items():
        yield (
            f"{_runs_of(conditions)} will be trained again, in new folders: {cause}. To use them "
            "as they are, set `keep_finished_runs: true`."
        )
    planned = _conditions(plan)
    unused = {str(path) for path in RUNS.glob("*/seed-*")} - planned.keys()
    if not unused or planned.keys() <= plan.records.keys():
        return
    # Would the config, read as the first release read it, find runs that this plan does not?
    taken = (
        plan.studies.keys() & plan.config.define.keys() & set(builtin_studies())
    ) - FIRST_STUDIES
    taken -= {name for name in taken if {"like", "question"} & plan.config.define[name].keys()}
    earlier = merge(values, {"define": {name: {"like": None} for name in taken}})
    advice = [f"`like: null` under define.{name}, which is now built in" for name in sorted(taken)]
    readings = [(earlier, advice)] if taken else []
    if "edition" not in values.get("data", {}):
        readings.append((merge(earlier, {"data": {"edition": 1}}), [EDITION, *advice]))
    for other, lines in readings:
        with suppress(HorseshoeError):  # the config may need what only today's tasks have
            if found := [c for folder, c in _conditions(Plan(other)).items() if folder in unused]:
                yield (
                    f"{_runs_of(found)} stay on disk but no longer count, so new ones will be "
                    f"trained. To go on with them, add to the config {'; and '.join(lines)}."
                )
                return


def _conditions(plan: Plan) -> dict[str, str]:
    """By run's folder."""
    return {run.folder: run.condition for study in plan.studies.values() for run in study.every_run}


def _runs_of(conditions: list[str]) -> str:
    names = list(dict.fromkeys(conditions))
    more = f" and {len(names) - CONDITIONS_SHOWN} more" if len(names) > CONDITIONS_SHOWN else ""
    return f"{len(conditions):,} earlier runs ({', '.join(names[:CONDITIONS_SHOWN])}{more})"
