"""Words for conditions, grid keys and evaluation sets. A study's own `labels` come first."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from horseshoe.analysis.settings import Condition, Study
from horseshoe.errors import HorseshoeError, suggest

FACTORS = {
    "data.diversity": "Templates in training",
    "data.disambiguating": "Disambiguating rows",
    "data.train_rows": "Training rows",
    "data.seed": "Data seed",
    "model.type": "Architecture",
}
LEVELS = {"gru": "GRU", "lstm": "LSTM", "transformer": "Transformer"}


def factor_label(study: Study, key: str) -> str:
    """`data.shares.decl/right-branching` is "Right-branching share"."""
    name = re.split(r"[./]", key)[-1].replace("_", " ")
    default = name[:1].upper() + name[1:] + (" share" if _is_share(key) else "")
    return study.labels.get(key) or FACTORS.get(key, default)


def level_label(study: Study, key: str, value: Any) -> str:
    if value is None:
        text = "all" if key == "data.diversity" else "none"
    elif isinstance(value, list):
        text = " + ".join(map(str, value)) or "none"
    elif isinstance(value, dict):
        text = ", ".join(f"{name} {each}" for name, each in value.items()) or "none"
    elif isinstance(value, bool | str):
        text = LEVELS.get(str(value), str(value))
    else:
        text = f"{value:,}" + ("%" if _is_share(key) else "")
    return study.labels.get(_level_key(key, value), text)


def base_label(study: Study, base: str) -> str:
    return study.labels.get(base) or base.replace("_", ", ")


def condition_label(study: Study, condition: Condition) -> str:
    named = condition.base != study.name or not condition.point
    parts = [base_label(study, condition.base)] if named else []
    parts += [
        f"{factor_label(study, key)}: {level_label(study, key, value)}"
        for key, value in condition.point.items()
    ]
    return study.labels.get(condition.name) or ", ".join(parts)


def set_label(study: Study, eval_set: str) -> str:
    """`ood-object-type` is "OOD object-type"."""
    default = re.sub(r"^ood(-|$)", "OOD ", eval_set).replace("_", " ").strip()
    return study.labels.get(eval_set, default)


def rule_label(study: Study, rule: str) -> str:
    """`rule` is `hierarchical`, or a rival's name."""
    return study.labels.get(rule, rule)


def check_labels(study: Study, keys: Iterable[str], sets: Collection[str]) -> None:
    """Refuses a key of `labels` that names nothing in the study or among these sets."""
    known = {"hierarchical", *sets, *(study.rivals or []), *(fork.branch for fork in study.forks)}
    for each in study.conditions:
        levels = (_level_key(key, value) for key, value in each.point.items())
        known |= {each.name, each.base, *each.point, *levels}
    for key in keys:
        # Only a built dataset knows the names of a set's parts, such as `ood-object-type`.
        if key not in known and not any(key.startswith(f"{name}-") for name in sets):
            raise HorseshoeError(
                f"labels: '{key}' is no condition, grid key, KEY=VALUE, set, branch or rule of "
                f"this study. {suggest(key, known)}"
            )


def check_set_labels(study: Study, sets: Collection[str]) -> None:
    """Refuses a label for a part of an OOD set, once the runs show that there is no such part."""
    names = {name for each in study.conditions for name in (each.name, each.base)}
    names |= {*sets, *(study.rivals or []), *(fork.branch for fork in study.forks)}
    for key in study.labels:
        if key.startswith("ood-") and key not in names:
            raise HorseshoeError(
                f"study '{study.name}': labels: no evaluation set is called '{key}'. "
                + suggest(key, sets)
            )


def _level_key(key: str, value: Any) -> str:
    written = "null" if value is None else str(value).lower() if isinstance(value, bool) else value
    return f"{key}={written}"


def _is_share(key: str) -> bool:
    return key.startswith("data.shares.")
