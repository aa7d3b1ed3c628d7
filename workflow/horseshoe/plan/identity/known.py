"""The table that says which results each known source gives.

A folder is named after results and not after source, so a change that computes the same keeps it.
Source that is not in the table stands for results of its own.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from horseshoe.models.objectives import OBJECTIVES
from horseshoe.plan.identity.hashes import digest, source_hash
from horseshoe.settings import Settings, read_yaml, validate

TABLE = Path(__file__).with_name("known.yaml")
MODULES = {  # a stage's source is these modules and all that they import
    "dataset/data": ["data.dataset"],
    "dataset/pairs": ["data.pairs.dataset"],
    **{f"train/{name}": ["training.job", each.module] for name, each in OBJECTIVES.items()},
    "fork": ["training.forks"],
    "score": ["evaluation.predictions", *(each.module for each in OBJECTIVES.values())],
}


class Change(Settings):
    """A release that changed some results on purpose."""

    stage: str  # one of `MODULES`, or its first word
    why: str
    # The values of dotted keys that it applies to; all runs if empty.
    where: dict[str, list[Any]] = Field(default_factory=dict)
    number: int  # goes into folders' names, so that `why` can be reworded

    def affects(self, stage: str, settings: dict[str, Any]) -> bool:
        return self.stage in (stage, stage.partition("/")[0]) and all(
            _look_up(settings, key) in values for key, values in self.where.items()
        )


class Known(Settings):
    sources: dict[str, dict[str, str]]  # for each stage, from source hash to results
    changes: list[Change] = Field(default_factory=list)


class Results(NamedTuple):
    name: str
    recorded: bool  # whether the present source is in the table
    changes: list[Change]  # the deliberate changes that apply


@cache
def known() -> Known:
    return validate(Known, read_yaml(TABLE), str(TABLE))


def results_of(stage: str, settings: dict[str, Any]) -> Results:
    """Names what today's code gives at `stage`. `settings` has a config's sections as its keys."""
    source = source_hash(*MODULES[stage])
    recorded = known().sources.get(stage, {}).get(source)
    changes = [change for change in known().changes if change.affects(stage, settings)]
    name = recorded or source
    if changes:
        name = digest(name, [change.number for change in changes], length=6)
    return Results(name, recorded is not None, changes)


def _look_up(settings: Any, key: str) -> Any:
    for part in key.split("."):
        settings = (
            settings.get(part) if isinstance(settings, dict) else getattr(settings, part, None)
        )
    return settings
