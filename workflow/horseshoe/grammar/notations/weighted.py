"""Weighted `.gr` files: a weight, a left side and a right side, separated by any whitespace."""

from collections.abc import Iterator
from itertools import takewhile

from horseshoe.grammar.notations.draft import ARROW, NUMBER, Bare, Draft, Line, Token, read_weight


def is_weighted(line: Line) -> bool:
    weight, *rest = line.text.split(maxsplit=3)[:3]
    numeric = NUMBER.fullmatch(weight) or line.file.lower().endswith(".gr")
    return bool(numeric) and not any(map(ARROW.search, [weight, *rest]))


def read_weighted(lines: list[Line]) -> Iterator[Draft]:
    for line in lines:
        tokens = list(takewhile(lambda token: not token.startswith("#"), line.text.split()))
        if len(tokens) < 2 or any(map(ARROW.fullmatch, tokens[1:3])):
            raise line.fault("expected a weight, a left side and a right side, as in `1 S NP VP`.")
        right: list[Token] = [Bare(token) for token in tokens[2:]]
        yield Draft(line, tokens[1], right, right, read_weight(tokens[0], line))
