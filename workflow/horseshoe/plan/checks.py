"""Finds settings that would be ignored, or would count a run twice, before any job starts."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from typing import Any

from horseshoe import user_code
from horseshoe.analysis.settings import Condition
from horseshoe.data.pairs.settings import PairSettings
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.files import read_bytes
from horseshoe.models.settings import Architecture
from horseshoe.models.transfer import check_fit
from horseshoe.plan.conditions import SECTIONS, Resolved
from horseshoe.plan.config import OVERRULED_BY, Config, Definition, Sections
from horseshoe.plan.costs import step_count
from horseshoe.plan.forks import check_branches
from horseshoe.plan.identity.folders import Folders
from horseshoe.plan.identity.settings import Recipe, run_hash, scoring_of, weights_hash
from horseshoe.plan.paths import RUNS
from horseshoe.plan.specs import DatasetSpec
from horseshoe.plan.survey import is_generated
from horseshoe.training.settings import OPTION_OF, TAKE_EPS, RunSettings
from horseshoe.training.weights_file import named_file, read_weights

DEFAULTS = Sections()
# These keys can restate their default, as `feed_forward: 256` does at width 64. That needs no
# warning.
RESTATED = {"model.feed_forward", "model.inner_dropout", "training.optimizer"}


def check_study(definition: Definition, conditions: list[Resolved]) -> None:
    """Raises HorseshoeError if the study cannot be run as it is defined."""
    unused = "pairs" if definition.source == "data" else "data"
    if keys := sorted(key for key in _given(definition) if key.startswith(f"{unused}.")):
        raise HorseshoeError(
            f"{keys[0]} would be ignored, since this study's source is `{definition.source}`. "
            "A task takes any `training.objective`, without `kind`; `pairs` goes with "
            "`kind: translator` or `kind: acceptor`."
        )
    if definition.source == "pairs":
        found = {
            (scoring_of(e.recipe), e.settings.training.objective == "classify") for e in conditions
        }
        if found not in ({("valid", False)}, {("label", True)}):
            raise HorseshoeError(
                "pairs.negatives: a translator needs `none`, and an acceptor needs `random`, "
                "`near-miss` or an anti-grammar."
            )
    for each in conditions:
        stages: list[Any] = [each.pretrain] if each.pretrain else []
        stages += [each, *each.branches] if definition.forks else []
        if any(stage.settings.training.give_up_below for stage in stages):
            raise HorseshoeError(
                "training.give_up_below could stop a run that others start from. Set it to null "
                "with `forks`, and under `pretrain`."
            )
        if definition.forks:
            check_branches(each, definition.forks.steps)
        training, model = each.settings.training, each.settings.model
        try:
            each.settings.check_dataset(scoring_of(each.recipe))
            if each.pretrain:
                each.pretrain.settings.check_dataset(scoring_of(each.pretrain.recipe))
        except ValueError as error:
            raise HorseshoeError(f"condition '{each.condition.name}': {error}") from None
        _check_start(each)
        if training.tensorboard and not find_spec("tensorboard"):
            raise HorseshoeError("training.tensorboard: run `pip install tensorboard` first.")
        streams = [training.order_seed, each.recipe.seed]
        streams += [] if model.hub_name else [training.weights_seed]
        if model.dropout or model.inner_dropout or not model.is_built_in:
            streams.append(training.dropout_seed)
        if None not in streams and len(each.seeds) > 1:
            raise HorseshoeError(
                f"condition '{each.condition.name}' fixes the data, the weights, the order and any "
                f"dropout, so its {len(each.seeds)} seeds are one run. Free one, or set `seeds: 1`."
            )
    _check_sets(definition, conditions)
    _check_distinct(conditions)


def _check_start(each: Resolved) -> None:
    """Refuses weights or an earlier stage that this condition's model cannot start from."""
    model, wanted = each.settings.model, each.settings.architecture(1, 1)
    if model.hub_name and (isinstance(each.recipe, PairSettings) or each.recipe.tokens != "words"):
        raise HorseshoeError(
            f"{model.type} has its own tokenizer, so it needs a task or files in words. Remove "
            "`data.tokens` or `kind`."
        )
    if each.pretrain:
        check_fit(each.pretrain.settings.architecture(1, 1), wanted, "pretrain")
    if model.weights:
        check_fit(
            _stored_architecture(model.weights, weights_hash(model.weights)), wanted, model.weights
        )


@cache
def _stored_architecture(path: str, _content: str) -> Architecture:
    return read_weights(named_file(path)).architecture


def split_names(conditions: list[Resolved]) -> set[str]:
    splits = {"train", "validation", "ood", "test", "near-miss"}
    for recipe in (each.recipe for each in conditions):
        splits |= {*recipe.files, *getattr(recipe, "tests", ())}
    return splits


def _check_sets(definition: Definition, conditions: list[Resolved]) -> None:
    """Refuses a focus or a claim that names no evaluation set.

    A set is a split or `SPLIT-LABEL`, and only the split can be checked before the dataset exists.
    """
    splits = split_names(conditions)
    if any(is_generated(each.recipe) for each in conditions):
        return  # Only the built dataset shows a generator's splits, and the tables check them.
    for name in filter(None, [definition.focus, *(claim.eval_set for claim in definition.claims)]):
        if not any(name == split or name.startswith(f"{split}-") for split in splits):
            raise HorseshoeError(f"no evaluation set is called '{name}'. {suggest(name, splits)}")


def _check_distinct(conditions: list[Resolved]) -> None:
    """Refuses two conditions that differ only in keys without effect."""
    owners: dict[str, Condition] = {}
    datasets: dict[str, str] = {}
    for condition, recipe, settings, *_, pretrain in conditions:
        no_effect = ineffective(recipe, settings)
        recipe = _without(
            recipe, "pairs" if isinstance(recipe, PairSettings) else "data", no_effect
        )
        settings = settings.model_copy(update={k: _without(v, k, no_effect) for k, v in settings})
        if (key := recipe.model_dump_json()) not in datasets:
            datasets[key] = DatasetSpec.of(recipe).settings_hash
        owner = owners.setdefault(
            run_hash(settings, recipe, datasets[key]) + repr(pretrain), condition
        )
        if owner is not condition:
            varied = [key for key in no_effect if condition.point.get(key) != owner.point.get(key)]
            causes = "".join(f" {key} has no effect: {no_effect[key]}." for key in varied)
            raise HorseshoeError(
                f"the conditions '{owner.name}' and '{condition.name}' compute the same thing, so "
                f"each run would count twice.{causes} Remove one."
            )


def _without(block: Any, section: str, keys: dict[str, str]) -> Any:
    """A copy of one section of the settings, with these dotted keys reset to their defaults."""
    defaults = getattr(DEFAULTS, section)
    return block.model_copy(update={k: v for k, v in defaults if f"{section}.{k}" in keys})


def ineffective(recipe: Recipe, settings: RunSettings) -> dict[str, str]:
    """The dotted keys that change nothing in this combination, each with the reason."""
    source = "pairs" if isinstance(recipe, PairSettings) else "data"
    unused = recipe.unused - {"tests"}
    reasons = {f"{source}.{key}": "no rows are generated by it" for key in unused}
    translated = isinstance(recipe, PairSettings) and scoring_of(recipe) == "valid"
    return reasons | settings.ineffective(searched=translated)


def study_warnings(
    config: Config, definition: Definition, conditions: list[Resolved]
) -> Iterator[str]:
    for key, other in OVERRULED_BY.items():
        if (
            getattr(config.training, other)
            and key in definition.training
            and not definition.training.get(other)
        ):
            yield f"its training.{key} wins over the config's {other}, unless it sets that too."
    ignored = _ignored_by_study(definition, conditions)
    yield from (f"{key} has no effect: {reason}." for key, reason in ignored.items())
    for each in conditions:
        _check_unreached(each, {*ignored, *_ignored_by_config(config)})
    for each in conditions:
        training, steps = each.settings.training, step_count(each.settings, each.recipe)
        length = f"the run's {'about ' if training.epochs else ''}{steps:,} steps"
        if training.warmup_steps >= steps:
            yield (
                f"training.warmup_steps ({training.warmup_steps:,}) is not below {length}, so the "
                "learning rate will never reach its peak."
            )
        listed = training.keep_steps if isinstance(training.keep_steps, list) else []
        if (last := max(listed, default=0)) > steps:
            yield f"training.keep_steps has {last:,}, which lies beyond {length}."


def config_warnings(config: Config) -> Iterator[str]:
    yield from (f"{key} has no effect: {why}." for key, why in _ignored_by_config(config).items())


def _ignored_by_config(config: Config) -> dict[str, str]:
    """The top-level keys that have no effect beside the others, each with the reason."""
    settings = RunSettings.model_construct(
        **{k: getattr(config, k) for k in RunSettings.model_fields}
    )
    return {
        key: reason
        for key, reason in ineffective(config.data, settings).items()
        if key != "evaluation.beams" and _is_ignored(getattr(config, key.partition(".")[0]), key)
    }


def _ignored_by_study(definition: Definition, conditions: list[Resolved]) -> dict[str, str]:
    """The keys that a study sets but that affect none of its conditions, each with the reason."""
    reasons, first = [ineffective(each.recipe, each.settings) for each in conditions], conditions[0]
    return {
        key: reasons[0][key]
        for key in sorted(_given(definition).intersection(*reasons))
        if _is_ignored(getattr(first.settings, key.partition(".")[0], first.recipe), key)
    }


def _check_unreached(each: Resolved, ignored: set[str]) -> None:
    """Refuses a key such as `model.width` if a user's class has an argument of that name.

    The key would not reach the class, which would silently use its own default. Runs that were
    begun that way may go on, since removing the key would change their hash.
    """
    model, training = each.settings.model, each.settings.training
    for key in sorted(ignored & ineffective(each.recipe, each.settings).keys()):
        section, _, name = key.partition(".")
        if section == "model":
            owner, block, given, option = model.type, "options", model.options, name
        elif name in OPTION_OF:
            owner, block = training.optimizer, "optimizer_options"
            given, option = training.optimizer_options, OPTION_OF[name]
        else:
            continue
        if option in given or option not in _arguments(owner):
            continue
        hashes = [run_hash(each.settings, each.recipe, _dataset_hash(each))]
        if not Folders(RUNS).any_results(hashes):
            raise HorseshoeError(
                f"{key} does not reach {owner}, which would take its own default for `{option}`. "
                f"Set {section}.{block}.{option} instead."
            )


def _dataset_hash(each: Resolved) -> str:
    """The hash of the dataset of the condition's first run."""
    seed = each.seeds[0] if each.recipe.seed is None else each.recipe.seed
    return DatasetSpec.of(each.recipe.model_copy(update={"seed": seed})).settings_hash


def _arguments(owner: str) -> set[str]:
    """The names of the arguments of a user's class or function, found without executing it.

    For a built-in optimiser, only `eps` matters.
    """
    if not user_code.is_reference(owner):
        return {"eps"} if owner in TAKE_EPS else set()
    user_code.digests(owner)  # raises if the file is missing or has a syntax error
    defined = ast.parse(read_bytes(user_code.file_of(owner))).body
    found = [node for node in defined if getattr(node, "name", "") == owner.rpartition(":")[2]]
    for node in (node for node in found[:] if isinstance(node, ast.ClassDef)):
        found += [method for method in node.body if getattr(method, "name", "") == "__init__"]
    functions = (node.args for node in found if isinstance(node, ast.FunctionDef))
    return {argument.arg for args in functions for argument in (*args.args, *args.kwonlyargs)}


def _given(definition: Definition) -> set[str]:
    """The dotted keys that a study sets, in any of its layers."""
    branches = definition.forks.branches if definition.forks else []
    parts = (definition, *definition.conditions, *branches)
    layers = [each.model_dump(include=SECTIONS) for each in parts]
    keys = {f"{name}.{key}" for layer in layers for name, block in layer.items() for key in block}
    return keys | {".".join(key.split(".")[:2]) for key in definition.grid}


def _is_ignored(block: Any, key: str) -> bool:
    """Whether a key without effect was changed from its default, so that the user expects one."""
    section, _, name = key.partition(".")
    if key in RESTATED and getattr(block, "type", "transformer") == "transformer":
        return False
    return getattr(block, name) != getattr(getattr(DEFAULTS, section), name)
