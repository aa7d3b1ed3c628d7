"""From a study's definition to its conditions, each with all of its settings."""

import re
from collections import Counter
from fnmatch import fnmatchcase
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from horseshoe.analysis.settings import Condition
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.plan.config import Config, Definition, NamedVariation, Overrides, Sections, merge
from horseshoe.settings import read_yaml, validate

BUILTIN = Path(__file__).parent / "studies"
MOST_CONDITIONS = 20_000


class Resolved(NamedTuple):
    condition: Condition
    sections: Sections
    seeds: list[int]


def builtin_studies() -> list[str]:
    return sorted(path.stem for path in BUILTIN.glob("*.yaml"))


def define(config: Config, name: str, where: str) -> Definition:
    """The built-in study, if there is one, with the config's changes."""
    changes, builtin = config.define.get(name, {}), builtin_studies()
    if name not in config.define and name not in builtin:
        known = [*builtin, *config.define]
        raise HorseshoeError(
            f"{where}: studies: there is no study '{name}'. {suggest(name, known)}"
        )
    like = changes.get("like")
    if like is not None and like not in builtin:
        raise HorseshoeError(
            f"{where}: define.{name}.like: no built-in study is called '{like}'. "
            + suggest(str(like), builtin)
        )
    base = read_yaml(BUILTIN / f"{like or name}.yaml") if like or name in builtin else {}
    values = merge(base, changes)
    # A grid and a mix are each one thought, so a new one replaces the old.
    if "grid" in changes:
        values["grid"] = changes["grid"]
    if isinstance(changes.get("data"), dict) and "shares" in changes["data"]:
        values["data"] = values["data"] | {"shares": changes["data"]["shares"]}
    definition = validate(Definition, values, f"{where}: define.{name}")
    if definition.figures and definition.kind != "language":
        raise HorseshoeError(f"{where}: define.{name}.figures: these are for language models only.")
    return definition


def resolve(config: Config, name: str, definition: Definition, where: str) -> list[Resolved]:
    where, sections = f"{where}: study '{name}'", set(Sections.model_fields)
    base = merge(config.model_dump(include=sections), definition.model_dump(include=sections))
    entries = definition.conditions or [NamedVariation(name=name)]
    if len(entries) * prod(map(len, definition.grid.values())) > MOST_CONDITIONS:
        raise HorseshoeError(f"{where}: has over {MOST_CONDITIONS:,} conditions. Thin its grid.")
    resolved = []
    for entry, values in product(entries, product(*definition.grid.values())):
        settings = merge(base, entry.model_dump(include=sections))
        point = dict(zip(definition.grid, values, strict=True))
        for key, value in point.items():
            settings = merge(settings, _nest(key, value))
        parts = [entry.name] if definition.conditions or not point else []
        label = "_".join([*parts, *(_label(key, value) for key, value in point.items())])
        highlighted = any(fnmatchcase(label, pattern) for pattern in definition.highlight)
        seeds = (definition.highlight_seeds if highlighted else None) or definition.seeds
        condition = Condition(name=label, base=entry.name, point=point, highlighted=highlighted)
        checked = validate(Sections, settings, f"{where}, condition '{label}'")
        resolved.append(Resolved(condition, checked, seeds or config.seeds))
    label, count = Counter(each.condition.name for each in resolved).most_common(1)[0]
    if count > 1:
        raise HorseshoeError(f"{where}: two conditions are called '{label}'. Rename or remove one.")
    if not any(each.condition.highlighted for each in resolved):
        raise HorseshoeError(f"{where}: highlight: matches no condition, such as '{label}'.")
    return resolved


def _nest(key: str, value: Any) -> Overrides:
    for part in reversed(key.split(".", 2)):
        value = {part: value}
    return value


def _label(key: str, value: Any) -> str:
    """`data.shares.decl/right-branching: 10` is called `right-branching-10`."""
    name = re.split(r"[./]", key)[-1]
    if value is None:
        value = "all" if name == "diversity" else "none"
    return f"{name}-{'+'.join(map(str, value)) if isinstance(value, list) else value}"
