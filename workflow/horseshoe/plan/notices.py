"""Warnings, before any job starts, about finished runs that this plan will not use."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from horseshoe.data.pairs.settings import PairSettings
from horseshoe.data.settings import DataSettings
from horseshoe.errors import HorseshoeError
from horseshoe.plan.identity.hashes import digest
from horseshoe.plan.paths import RUNS
from horseshoe.plan.plan import Plan
from horseshoe.plan.specs import ExperimentSpec
from horseshoe.training import runs
from horseshoe.training.option_files import IF_WRITTEN, read_note
from horseshoe.training.settings import OPERATIONAL, RunSettings

CONDITIONS_SHOWN = 6
UNUSED = "stay on disk but no longer count, so new ones will be trained"
UNRECORDED = (
    "the code has been edited. If the edit is not meant to change results, run `horseshoe record`, "
    "which checks that"
)


def notices(plan: Plan) -> Iterator[str]:
    """Yields a warning for each reason why runs that a user may count on are trained again."""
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
    yield from _changed_inputs(plan, planned, unused)


def _changed_inputs(plan: Plan, planned: dict[str, str], unused: set[str]) -> Iterator[str]:
    """Warns of finished runs that have the settings of a run to be trained, but another hash.

    One of the user's own files must have changed.
    """
    waiting = {
        folder: spec
        for folder in planned.keys() - plan.records.keys() - plan.outdated.keys()
        if not (spec := plan.experiment_of(folder)).fork
        and not spec.pretrained
        and _has_own_inputs(spec)
    }
    earlier = {}
    for folder in sorted(unused) if waiting else []:
        with suppress(HorseshoeError, KeyError, ValueError):  # unfinished, or damaged
            record = runs.read_record(Path(folder))
            if "fork" not in record:
                earlier[_settings_hash(record["seed"], record["recipe"], record["settings"])] = (
                    folder
                )
    causes = defaultdict(list)
    for folder, spec in sorted(waiting.items()):
        recipe, settings = (
            each.model_dump(mode="json") for each in (spec.dataset.recipe, spec.settings)
        )
        seed = int(folder.rpartition("-")[2])
        if found := earlier.get(_settings_hash(seed, recipe, settings)):
            causes[_cause(Path(found), spec)].append(planned[folder])
    for cause, conditions in causes.items():
        yield f"{_runs_of(conditions)} {UNUSED}: {cause}."


def _has_own_inputs(spec: ExperimentSpec) -> bool:
    options = spec.settings.model.options or spec.settings.training.optimizer_options
    generator = spec.dataset.data and spec.dataset.data.generator
    return bool(spec.dataset.recipe.files or generator or spec.user_code or options)


def _settings_hash(seed: int, recipe: dict[str, Any], settings: dict[str, Any]) -> str:
    """A hash that is equal for runs with the same settings, whatever their files held."""
    data = DataSettings() if "task" in recipe else PairSettings()
    values: dict[str, Any] = data.model_dump(mode="json") | recipe | {"tests": {}}
    whole = RunSettings(**settings).model_dump(mode="json", exclude={"training": OPERATIONAL})
    return digest(seed, values, whole)


def _cause(run: Path, spec: ExperimentSpec) -> str:
    """Says which file has changed between a finished run and the spec."""
    record, recipe = runs.read_record(run), spec.dataset.recipe
    if record["dataset"].split("-")[-2] != spec.dataset.settings_hash:
        inputs = [*recipe.files.values(), *(["a grammar"] if spec.dataset.grammars else [])]
        inputs += filter(None, [getattr(recipe, "generator", None)])
        return f"{' or '.join(inputs)} has changed, or this release reads it differently"
    then, now = read_note(run.parent).digests, spec.option_files.digests
    changed = sorted(key for key in then | now if then.get(key) != now.get(key))
    if not changed:
        return "your own code has changed"
    hint = "Restoring it brings them back"
    if not then:
        hint = f"If only its time has changed, run `touch -r {run / runs.RECORD} FILE`"
    return f"the file of {', '.join(changed)} has changed or is missing. {hint}. {IF_WRITTEN}"


def _conditions(plan: Plan) -> dict[str, str]:
    """The name of each run's condition, by the run's folder."""
    return {
        run.folder: run.condition
        for study in plan.studies.values()
        for run in [*study.earlier, *study.every_run]
    }


def _runs_of(conditions: list[str]) -> str:
    names = list(dict.fromkeys(conditions))
    more = f" and {len(names) - CONDITIONS_SHOWN} more" if len(names) > CONDITIONS_SHOWN else ""
    return f"{len(conditions):,} earlier runs ({', '.join(names[:CONDITIONS_SHOWN])}{more})"
