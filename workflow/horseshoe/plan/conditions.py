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
from horseshoe.plan.config import (
    OVERRULED_BY,
    Config,
    Definition,
    NamedVariation,
    Overrides,
    Sections,
    merge,
)
from horseshoe.plan.identity.settings import Recipe
from horseshoe.settings import read_yaml, validate, with_numbers
from horseshoe.training.settings import KINDS, RunSettings

BUILTIN = Path(__file__).parent / "studies"
# Under these names, `define` always changes the built-in study and never starts a new one.
PAPER_STUDIES = {
    *("original", "ablation", "composition", "diversity", "memorisation", "question-subtypes"),
    *("tense-composition", "tense-subtypes", "past-copying", "translation", "acceptor"),
}
MOST_CONDITIONS = 20_000
SECTIONS = set(Sections.model_fields)


class Branch(NamedTuple):
    name: str
    recipe: Recipe
    settings: RunSettings


class Resolved(NamedTuple):
    """A condition with all of its settings filled in."""

    condition: Condition
    recipe: Recipe
    settings: RunSettings
    seeds: list[int]
    branches: list[Branch]


def builtin_studies() -> list[str]:
    return sorted(path.stem for path in BUILTIN.glob("*.yaml"))


def define(config: Config, name: str, where: str) -> Definition:
    """A study's full definition: any built-in one, with the config's changes and `kind`
    expanded."""
    changes, builtin = config.define.get(name, {}), builtin_studies()
    if name not in config.define and name not in builtin:
        known = {*builtin, *config.define}
        raise HorseshoeError(
            f"{where}: studies: there is no study '{name}'. {suggest(name, known)}"
        )
    where, like = f"{where}: define.{name}", changes.get("like")
    if like is not None and like not in builtin:
        raise HorseshoeError(
            f"{where}.like: no built-in study is called '{like}'. {suggest(str(like), builtin)}"
        )
    own_data = changes["data"] if isinstance(changes.get("data"), dict) else {}
    path = BUILTIN / f"{like or name}.yaml"
    base = read_yaml(path) if path.exists() and not _is_own(name, changes) else {}
    values = lay_over(base, changes)
    # Merging two grids or two mixes would give one that neither file describes.
    if "grid" in changes:
        values["grid"] = changes["grid"]
    if "shares" in own_data:
        values["data"] = values["data"] | {"shares": own_data["shares"]}
    definition = validate(Definition, values, where)
    if shorthand := KINDS[definition.kind]:
        definition = validate(Definition, merge(shorthand | {"source": "pairs"}, values), where)
    if definition.figures and definition.source == "pairs":
        raise HorseshoeError(f"{where}.figures: these need a task, and the source is `pairs`.")
    return definition


def resolve(config: Config, name: str, definition: Definition, where: str) -> list[Resolved]:
    """Crosses the study's named conditions with its grid, and fills in each one's settings."""
    where = f"{where}: study '{name}'"
    base = lay_over(config.model_dump(include=SECTIONS), definition.model_dump(include=SECTIONS))
    entries = definition.conditions or [NamedVariation(name=name)]
    if len(entries) * prod(map(len, definition.grid.values())) > MOST_CONDITIONS:
        raise HorseshoeError(f"{where}: has over {MOST_CONDITIONS:,} conditions. Thin its grid.")
    resolved = []
    for entry, values in product(entries, product(*definition.grid.values())):
        point = dict(zip(definition.grid, values, strict=True))
        changes: Overrides = {}
        for key, value in point.items():
            changes = merge(changes, nest(key, value))
        parts = [entry.name] if definition.conditions or not point else []
        label = "_".join([*parts, *(_label(key, value) for key, value in point.items())])
        highlighted = any(fnmatchcase(label, pattern) for pattern in definition.highlight)
        seeds = (definition.highlight_seeds if highlighted else None) or definition.seeds
        condition = Condition(
            name=label, base=entry.name, point=with_numbers(point), highlighted=highlighted
        )
        place = f"{where}, condition '{label}'"
        laid = lay_over(lay_over(base, entry.model_dump(include=SECTIONS)), changes)
        branches = []
        for each in definition.forks.branches if definition.forks else []:
            changed = lay_over(laid, each.model_dump(include=SECTIONS))
            at = f"{place}, branch '{each.name}'"
            branches.append(Branch(each.name, *_checked(changed, definition.source, at)))
        recipe, settings = _checked(laid, definition.source, place)
        resolved.append(Resolved(condition, recipe, settings, seeds or config.seeds, branches))
    label, count = Counter(each.condition.name for each in resolved).most_common(1)[0]
    if count > 1:
        raise HorseshoeError(f"{where}: two conditions are called '{label}'. Rename or remove one.")
    if not any(each.condition.highlighted for each in resolved):
        raise HorseshoeError(f"{where}: highlight: matches no condition, such as '{label}'.")
    return resolved


def lay_over(base: Overrides, changes: Overrides) -> Overrides:
    """Merges, and lets a later `steps` or `batch_size` win over an earlier alternative to it."""
    given = changes["training"] if isinstance(changes.get("training"), dict) else {}
    cleared = {other: None for key, other in OVERRULED_BY.items() if key in given}
    return merge(merge(base, {"training": cleared}) if cleared else base, changes)


def nest(key: str, value: Any) -> Overrides:
    """Turns `a.b` and a value into `{a: {b: value}}`.

    Under `data`, the third part of a key is a name, which may itself hold dots.
    """
    for part in reversed(key.split(".", 2 if key.startswith("data.") else -1)):
        value = {part: value}
    return value


def _checked(values: Overrides, source: str, where: str) -> tuple[Recipe, RunSettings]:
    sections = validate(Sections, values, where)
    run = {key: getattr(sections, key) for key in RunSettings.model_fields}
    return getattr(sections, source), validate(RunSettings, run, where)


def _is_own(name: str, changes: Overrides) -> bool:
    """Whether the config defines a new study under this name, even if a built-in one has it too."""
    if "like" in changes:
        return changes["like"] is None and name not in PAPER_STUDIES
    return "question" in changes and name not in PAPER_STUDIES


def _label(key: str, value: Any) -> str:
    """`data.shares.decl/right-branching: 10` is called `right-branching-10`."""
    name = re.split(r"[./]", key)[-1]
    if value is None:
        value = "all" if name == "diversity" else "none"
    return f"{name}-{'+'.join(map(str, value)) if isinstance(value, list) else value}"
