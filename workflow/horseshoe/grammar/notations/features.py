"""Features: after `%feature number = sg pl`, a rule with `$number` stands for one rule a value."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import product

from horseshoe.errors import suggest
from horseshoe.grammar.notations.draft import MAX_RULES, Line

Features = dict[str, list[str]]  # values, by the feature's name
Binding = dict[str, str]  # a value, by the variable as it is written

# A name has no digits or underscores, so that `Det_$case_$number2` needs no brackets.
_NAME = r"[^\W\d_]+"
_VARIABLE = re.compile(rf"\$(?P<feature>{_NAME})\d*")
_VALUE = r"[\w'\u2019+-]+"
_DECLARATION = re.compile(rf"\$?({_NAME})\s*[=:]((?:[\s,|]*+(?>{_VALUE}))+)[\s,]*")


def declare(features: Features, line: Line) -> None:
    """Add the feature that `line`, the text after `%feature`, declares."""
    declared = _DECLARATION.fullmatch(line.text)
    if not declared:
        raise line.fault(
            "expected a name of letters and then plain values, as in `%feature number = sg pl`."
        )
    name, values = declared[1], re.findall(_VALUE, declared[2])
    if name in features:
        raise line.fault(f"the feature {name} is declared twice. Keep one declaration.")
    if len(set(values)) < len(values):
        raise line.fault(f"the feature {name} has a value twice. Give each once.")
    features[name] = values


def bindings(
    texts: Iterable[str], features: Features, bound: Binding, line: Line
) -> Iterator[Binding]:
    """Every way to extend `bound` to the variables in `texts`. The first varies slowest."""
    free = {}
    # In a grammar without features, a dollar sign is a letter like any other.
    for variable in _VARIABLE.finditer(" ".join(texts) if features else ""):
        if variable["feature"] not in features:
            raise line.fault(
                f"{variable[0]} names no feature. {suggest(variable['feature'], features)} If it "
                "is part of a word, put the word in quotes."
            )
        if variable[0] not in bound:
            free[variable[0]] = features[variable["feature"]]
    if (copies := math.prod(map(len, free.values()))) > MAX_RULES:
        raise line.fault(
            f"the variables of this rule make {copies:,} rules; the limit is {MAX_RULES:,}. Move "
            "those that need not agree into rules of their own."
        )
    for values in product(*free.values()):
        yield bound | dict(zip(free, values, strict=True))


def substitute(text: str, binding: Binding) -> str:
    return _VARIABLE.sub(lambda variable: binding[variable[0]], text) if binding else text
