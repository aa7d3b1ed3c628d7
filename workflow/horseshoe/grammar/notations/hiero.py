"""Hiero's notation: `[X] ||| [X,1] de [X,2] ||| [X,2] of [X,1] ||| features`."""

import re
from collections.abc import Iterator
from itertools import count

from horseshoe.grammar.notations.draft import NUMBER, Draft, Line, Symbol, Token, read_weight

_SYMBOL = re.compile(r"\[(?P<name>[^\s\[\],]+|,)(?:,(?P<label>[0-9]{1,6}))?\]")
_NUMBERED = re.compile(r"[\[,][0-9]+\]")
_NOT_POSITIVE = re.compile(r"-.*|\+?[0.,]+(?:[eE].*)?")
_WEIGHT = re.compile(rf"(?:(?i:weight|prob|p)=)?(?P<number>{NUMBER.pattern}|nan|inf)")


def is_hiero(line: Line) -> bool:
    """Return whether a file's first rule is in this notation."""
    return bool(re.match(r"[^\s>|]*+\s*+\|\|\|", line.text)) or line.text.count(" ||| ") > 1


def read_hiero(lines: list[Line], unknown_weights: list[str]) -> Iterator[Draft]:
    """Yield the rules, with the fourth field as the weight if that is always one positive number.

    Anything else in that field is a machine-translation decoder's scores, which are not sampling
    weights. All rules then get weight 1, and if the scores differ, `unknown_weights` gains an
    error.
    """
    table = [[field.strip() for field in line.text.split("|||")] + [""] for line in lines]
    features = [fields[3] if len(fields) > 3 else "" for fields in table]
    scored = (
        line for line, each in zip(lines, features, strict=True) if each and not _is_weight(each)
    )
    first_scored = next(scored, None)
    weighted = first_scored is None
    if first_scored and len(set(features)) > 1:
        unknown_weights.append(
            f"{first_scored.location}: has a decoder's scores, which do not say how often to draw "
            "each rule. Give each rule one positive number as its weight, or for equal weights "
            "delete every rule's numbers."
        )
    symbols = {fields[0] for fields in table}
    for line, fields, feature in zip(lines, table, features, strict=True):
        left = _SYMBOL.fullmatch(fields[0])
        if len(fields) < 4 or not left or left["label"]:
            raise line.error("expected a rule such as `[X] ||| [X,1] le ||| the [X,1] ||| 0.5`.")
        for token in f"{fields[1]} {fields[2]}".split():
            inner = _SYMBOL.search(token)
            if inner and inner[0] != token and (inner["label"] or inner[0] in symbols):
                raise line.error(
                    f"`{token:.40}` holds the symbol {inner[0]}. Put spaces around it."
                )
        source = _read_side(fields[1], {}, line)
        if _NUMBERED.search(fields[2]) and not _NUMBERED.search(fields[1]):
            source = _number_symbols(source)
        names = {item.label: item.name for item in source if isinstance(item, Symbol)}
        number = _WEIGHT.fullmatch(feature) if weighted else None
        weight = read_weight(number["number"], line) if number else 1.0
        yield Draft(line, left["name"], source, _read_side(fields[2], names, line), weight)


def _is_weight(feature: str) -> bool:
    number = _WEIGHT.fullmatch(feature)
    return number is not None and not _NOT_POSITIVE.fullmatch(number["number"])


def _number_symbols(side: list[Token]) -> list[Token]:
    """Number the symbols from the left, for a rule in which only the target has link numbers."""
    numbers = count(1)
    return [
        Symbol(item.name, str(next(numbers))) if isinstance(item, Symbol) else item for item in side
    ]


def _read_side(text: str, names: dict[str | None, str], line: Line) -> list[Token]:
    """Return the tokens of one side of a rule.

    `names` maps link numbers to the source's symbols, since a target may write `[1]` for `[X,1]`.
    """
    items: list[Token] = []
    for token in text.split():
        if symbol := _SYMBOL.fullmatch(token):
            name, label = symbol["name"], symbol["label"]
            items.append(Symbol(names[name], name) if name in names else Symbol(name, label))
        elif re.match(r"\[\w|.*\d\]$", token):
            raise line.error(f"`{token:.40}` is a broken symbol. Write it as [X,1], in one piece.")
        elif token != "<eps>":
            items.append(token)
    return items
