"""Display names for conditions, grid keys, evaluation sets and rules.

Each function returns the entry of the study's `labels` if there is one, and otherwise makes a name.
A *factor* is a grid key, and a *level* is one of its values.
"""

import re
from collections.abc import Collection, Iterable
from typing import Any

from horseshoe.analysis.settings import Condition, Study
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.user_code import is_reference

FACTORS = {  # grid keys whose last word alone would make a poor label
    "data.diversity": "Templates in training",
    "data.disambiguating": "Disambiguating rows",
    "data.train_rows": "Training rows",
    "data.seed": "Data seed",
    "model.type": "Architecture",
}
READINGS = {  # the built-in probes' readings whose names alone would say too little
    "norm": "Weight norm",
    "tree_f1": "Bracketing F1",
    "barrier": "Loss barrier (nats)",
    "strongest_head": "Attention to the {rule} rule's word",
    "margin": "Attention margin over the {rule} rule",
    "follows": "Answers that follow the {rule} rule",
    "subnetwork_follows": "Subnetwork's answers that follow the {rule} rule",
    "subnetwork_accuracy": "Accuracy of the {rule} rule's subnetwork",
    "subnetwork_heads": "Heads in the {rule} rule's subnetwork",
}
ARCHITECTURES = {"gpt2": "GPT-2", "gru": "GRU", "lstm": "LSTM", "transformer": "Transformer"}


def factor_label(study: Study, key: str) -> str:
    """Names a grid key: `data.shares.decl/right-branching` gives "Right-branching share"."""
    name = re.split(r"[./]", key)[-1].replace("_", " ")
    default = capitalised(name) + (" share" if _is_share(key) else "")
    return study.labels.get(key) or FACTORS.get(key, default)


def level_label(study: Study, key: str, value: Any) -> str:
    """Names one value of a grid key: 10000 gives "10,000", and a share of 5 gives "5%"."""
    if value is None:
        text = "all" if key == "data.diversity" else "none"
    elif isinstance(value, list):
        text = " + ".join(map(str, value)) or "none"
    elif isinstance(value, dict):
        text = ", ".join(f"{name} {each}" for name, each in value.items()) or "none"
    elif isinstance(value, bool | str):
        text = ARCHITECTURES.get(str(value), str(value))
    else:
        text = f"{value:,}" + ("%" if _is_share(key) else "")
    return study.labels.get(_level_key(key, value), text)


def base_label(study: Study, base: str) -> str:
    """Names a condition without its grid values."""
    return study.labels.get(base) or base.replace("_", ", ")


def condition_label(study: Study, condition: Condition, between: str = ", ") -> str:
    """Names a condition with its grid values, as in "Layers: 2, Data seed: 1"."""
    named = condition.base != study.name or not condition.point
    parts = [base_label(study, condition.base)] if named else []
    parts += [
        f"{factor_label(study, key)}: {level_label(study, key, value)}"
        for key, value in condition.point.items()
    ]
    return study.labels.get(condition.name) or between.join(parts)


def set_label(study: Study, eval_set: str) -> str:
    """Names an evaluation set: `ood-object-type` gives "OOD object-type"."""
    default = re.sub(r"^ood(-|$)", "OOD ", eval_set).replace("_", " ").strip()
    return study.labels.get(eval_set, default)


def numeric_labels(sets: Iterable[str]) -> dict[str, dict[str, float]]:
    """Finds the evaluation sets whose names differ only in a final number.

    `ood-length-10` and `ood-length-9` give `{"ood-length": {"ood-length-9": 9, "ood-length-10":
    10}}`, in numeric order.
    """
    found: dict[str, dict[str, float]] = {}
    for name in sets:
        if match := re.fullmatch(r"(.+?)-(-?\d+(?:\.\d+)?)", name):
            found.setdefault(match[1], {})[name] = float(match[2])
    return {
        label: dict(sorted(values.items(), key=lambda item: item[1]))
        for label, values in found.items()
        if len(values) > 1
    }


def in_numeric_order(sets: Iterable[str]) -> list[str]:
    """Returns the sets in their order, except that those of a numeric label are sorted by it."""
    names = list(dict.fromkeys(sets))
    family = {name: values for values in numeric_labels(names).values() for name in values}
    return list(dict.fromkeys(each for name in names for each in family.get(name, [name])))


def accuracy_label(study: Study, eval_set: str) -> str:
    """Names the accuracy on a set at the start of an axis label or a sentence."""
    name = "training" if eval_set == "train" else set_label(study, eval_set)
    return f"{study.labels.get(eval_set) or capitalised(name)} accuracy"


def capitalised(text: str) -> str:
    """Makes the first letter a capital, and leaves the others as they are."""
    return text[:1].upper() + text[1:]


def rule_label(study: Study, rule: str) -> str:
    """Names a rule, which is `hierarchical` or a rival."""
    return study.labels.get(rule, rule)


def reading_label(study: Study, probe: str, measure: str, rule: str) -> str:
    """Names what a probe read: `tree_score` gives "Tree score". A user's names keep their words."""
    if measure in READINGS and not is_reference(probe):
        return READINGS[measure].format(rule=rule_label(study, rule))
    return capitalised(measure.replace("_", " "))


def variation_meaning(study: Study) -> str:
    """Returns the sentence that defines total variation in a caption."""
    start = study.stability_from
    window = f", from {start:.0%} of training on" if start else ""
    return (
        f"Total variation is the mean change in accuracy from one evaluation to the next{window}."
    )


def check_labels(study: Study, keys: Iterable[str], sets: Collection[str]) -> None:
    """Refuses a key of `labels` that names nothing in the study, and none of `sets`."""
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
    """Refuses a label for a part of an OOD set that turns out not to exist.

    `check_labels` cannot do this, because it runs before the datasets are built.
    """
    names = {name for each in study.conditions for name in (each.name, each.base)}
    names |= {*sets, *(study.rivals or []), *(fork.branch for fork in study.forks)}
    for key in study.labels:
        if key.startswith("ood-") and key not in names:
            raise HorseshoeError(
                f"study '{study.name}': labels: no evaluation set is called '{key}'. "
                + suggest(key, sets)
            )


def _level_key(key: str, value: Any) -> str:
    """Returns the key under which `labels` names a level, such as `data.diversity=null`."""
    written = "null" if value is None else str(value).lower() if isinstance(value, bool) else value
    return f"{key}={written}"


def _is_share(key: str) -> bool:
    return key.startswith("data.shares.")
