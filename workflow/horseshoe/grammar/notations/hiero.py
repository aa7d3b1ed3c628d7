"""Hiero's rules: `[X] ||| [X,1] de [X,2] ||| [X,2] of [X,1] ||| features`."""

import logging
import re
from collections.abc import Iterator

from horseshoe.grammar.notations.draft import NUMBER, Draft, Line, Symbol, Token, read_weight

_SYMBOL = re.compile(r"\[(?P<name>[^\s\[\],]+|,)(?:,(?P<label>[0-9]{1,6}))?\]")
_WEIGHT = re.compile(rf"(?:(?i:weight|prob|p)=)?(?P<number>{NUMBER.pattern}|nan|inf)")


def is_hiero(line: Line) -> bool:
    return bool(re.match(r"[^\s>|]*+\s*+\|\|\|", line.text)) or line.text.count(" ||| ") > 1


def read_hiero(lines: list[Line]) -> Iterator[Draft]:
    """One number is a weight. Other features mean nothing without a decoder's own weights."""
    table = [[field.strip() for field in line.text.split("|||")] + [""] for line in lines]
    features = [fields[3] if len(fields) > 3 else "" for fields in table]
    weighted = all(_WEIGHT.fullmatch(feature) for feature in features if feature)
    if not weighted:
        logging.getLogger(__name__).warning(
            "%s: the features are not one weight a rule, so every rule has weight 1.", lines[0].file
        )
    for line, fields, feature in zip(lines, table, features, strict=True):
        left = _SYMBOL.fullmatch(fields[0])
        if len(fields) < 4 or not left or left["label"]:
            raise line.fault("expected a rule such as `[X] ||| [X,1] le ||| the [X,1] ||| 0.5`.")
        source = _side(fields[1], {}, line)
        names = {item.label: item.name for item in source if isinstance(item, Symbol)}
        number = _WEIGHT.fullmatch(feature) if weighted else None
        weight = read_weight(number["number"], line) if number else 1.0
        yield Draft(line, left["name"], source, _side(fields[2], names, line), weight)


def _side(text: str, names: dict[str | None, str], line: Line) -> list[Token]:
    """`names` gives the source's symbols by link, since a target may write `[1]` for `[X,1]`."""
    items: list[Token] = []
    for token in text.split():
        if symbol := _SYMBOL.fullmatch(token):
            name, label = symbol["name"], symbol["label"]
            items.append(Symbol(names[name], name) if name in names else Symbol(name, label))
        elif re.match(r"\[\w|.*\d\]$", token):
            raise line.fault(f"`{token:.40}` is a broken symbol. Write it as [X,1], in one piece.")
        elif token != "<eps>":
            items.append(token)
    return items
