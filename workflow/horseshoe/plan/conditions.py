"""From a study's definition to its conditions, each with all of its settings."""

import re
from collections import Counter
from fnmatch import fnmatchcase
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

from horseshoe.analysis.settings import Condition, matches
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.models.hub import pinned
from horseshoe.plan.config import (
    OVERRULED_BY,
    Config,
    Definition,
    NamedVariation,
    Overrides,
    Pretrain,
    Sections,
    Variation,
    merge,
)
from horseshoe.plan.identity.settings import Recipe
from horseshoe.settings import read_yaml, validate, with_numbers
from horseshoe.training.settings import KINDS, RunSettings
from horseshoe.user_code import is_reference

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
    pretrain: Branch | None = None  # the earlier stage


def builtin_studies() -> list[str]:
    return sorted(path.stem for path in BUILTIN.glob("*.yaml"))


def define(config: Config, name: str, where: str) -> Definition:
    """A study's full definition: any built-in one, with the config's changes and `kind`
    expanded."""
    if name not in config.define and name not in builtin_studies():
        known = {*builtin_studies(), *config.define}
        raise HorseshoeError(
            f"{where}: studies: there is no study '{name}'. {suggest(name, known)}"
        )
    values, where = _values(config, [name], where), f"{where}: define.{name}"
    definition = validate(Definition, values, where)
    if shorthand := KINDS[definition.kind]:
        definition = validate(Definition, merge(shorthand | {"source": "pairs"}, values), where)
    if not all(map(is_reference, definition.figures)) and definition.source == "pairs":
        raise HorseshoeError(f"{where}.figures: these need a task, and the source is `pairs`.")
    return definition


def _values(config: Config, chain: list[str], where: str) -> Overrides:
    """The last study of `chain`, laid over the one that it is like. Each is like the next.

    A built-in name means the built-in study, without the config's changes to it.
    """
    name = chain[-1]
    changes, builtin = config.define.get(name, {}), builtin_studies()
    like, place = changes.get("like"), f"{where}: define.{name}.like"
    if like is not None and like not in (known := [*builtin, *config.define]):
        raise HorseshoeError(f"{place}: no study is called '{like}'. {suggest(str(like), known)}")
    if like is not None and like not in builtin:
        if like in chain:
            circle = ", which is like ".join([*chain, like])
            raise HorseshoeError(f"{place}: goes in a circle: {circle}. Remove one `like`.")
        base = _values(config, [*chain, like], where)
    else:
        path = BUILTIN / f"{like or name}.yaml"
        base = read_yaml(path) if path.exists() and not _is_own(name, changes) else {}
    values = lay_over(base, changes)
    # Merging two grids or two mixes would give one that neither file describes.
    if "grid" in changes:
        values["grid"] = changes["grid"]
    if isinstance(changes.get("data"), dict) and "shares" in changes["data"]:
        values["data"] = values["data"] | {"shares": changes["data"]["shares"]}
    return values


def resolve(config: Config, name: str, definition: Definition, where: str) -> list[Resolved]:
    """Crosses the study's named conditions with its grid, and fills in each one's settings."""
    where = f"{where}: study '{name}'"
    base = lay_over(config.model_dump(include=SECTIONS), _changes(definition))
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
        laid = lay_over(lay_over(base, _changes(entry)), changes)
        for key, value in overrides_for(definition, label).items():
            laid = lay_over(laid, nest(key, value))
        pretrain = laid.pop("pretrain", None)
        branches = []
        for each in definition.forks.branches if definition.forks else []:
            changed = lay_over(laid, each.model_dump(include=SECTIONS))
            at = f"{place}, branch '{each.name}'"
            branches.append(Branch(each.name, *_checked(changed, definition.source, at)))
        recipe, settings = _checked(laid, definition.source, place)
        earlier = None
        if pretrain is not None:
            stage = _earlier_stage(base, laid, pretrain, f"{place}: pretrain")
            earlier = Branch("pretrain", *_checked(stage, "data", f"{place}: pretrain"))
        seeds = seeds or config.seeds
        resolved.append(Resolved(condition, recipe, settings, seeds, branches, earlier))
    label, count = Counter(each.condition.name for each in resolved).most_common(1)[0]
    if count > 1:
        raise HorseshoeError(f"{where}: two conditions are called '{label}'. Rename or remove one.")
    for pattern in definition.overrides:
        if not any(matches(each.condition.name, pattern) for each in resolved):
            hint = suggest(pattern, [each.condition.name for each in resolved])
            raise HorseshoeError(f"{where}: overrides: no condition is called '{pattern}'. {hint}")
    if not any(each.condition.highlighted for each in resolved):
        raise HorseshoeError(f"{where}: highlight: matches no condition, such as '{label}'.")
    return resolved


def overrides_for(definition: Definition, condition: str) -> Overrides:
    """A condition's `overrides`. Those under its exact name win over those under a pattern."""
    patterns = [each for each in definition.overrides if matches(condition, each)]
    ordered = sorted(patterns, key=lambda pattern: pattern == condition)
    return {key: value for each in ordered for key, value in definition.overrides[each].items()}


def _changes(variation: Variation) -> Overrides:
    """The sections of a study or a condition. `pretrain: null` takes an earlier stage away."""
    return variation.model_dump(include=SECTIONS | ({"pretrain"} & variation.model_fields_set))


def _earlier_stage(study: Overrides, condition: Overrides, pretrain: Any, where: str) -> Overrides:
    """The sections of `pretrain`. Only its model is the condition's, so conditions that differ in
    data or training share it."""
    changes = validate(Pretrain, pretrain, where).model_dump()
    sections = {key: study[key] for key in SECTIONS} | {"model": condition["model"]}
    sections["training"] = sections["training"] | {"keep_steps": []}
    data = changes["data"]
    if data.keys() & {"task", "generator"}:
        sections["data"] = {k: v for k, v in study["data"].items() if k.endswith(("_rows", "seed"))}
    elif "train" in (data.get("files") or {}):
        sections["data"] = study["data"] | {"shares": {}, "diversity": None, "drop": []}
    return lay_over(sections, changes)


def lay_over(base: Overrides, changes: Overrides) -> Overrides:
    """Merges, and lets a later key win over an earlier alternative to it: `steps` over `epochs`,
    `batch_size` over `batch_tokens`, and `data.task` and `data.generator` over each other."""
    data = changes["data"] if isinstance(changes.get("data"), dict) else {}
    if data.get("task") or data.get("generator"):
        earlier = base["data"] if isinstance(base.get("data"), dict) else {}
        same = earlier.get("generator") and earlier["generator"] == data.get("generator")
        replaced = {"task", "generator"} | (
            set() if same or not earlier.get("generator") else {"options"}
        )
        base = base | {"data": {key: v for key, v in earlier.items() if key not in replaced}}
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
    try:
        run["model"] = pinned(sections.model)
    except HorseshoeError as error:
        raise HorseshoeError(f"{where}: model.type: {error}") from None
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
