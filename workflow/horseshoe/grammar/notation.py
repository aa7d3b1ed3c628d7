"""Horseshoe's own notation: `Left -> source // target [weight] | ...`."""

import re

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.rules import Grammar, Link, Rule, Side

_LINKED = re.compile(r"(.+)\{(\d+)\}")


def read_notation(text: str, name: str) -> Grammar:
    lines = [(n, line.split("#")[0].split()) for n, line in enumerate(text.split("\n"), 1)]
    lines = [(n, tokens) for n, tokens in lines if tokens]
    symbols = {tokens[0] for _, tokens in lines}
    rules = []
    for number, tokens in lines:
        if tokens[1:2] != ["->"]:
            raise HorseshoeError(f"{name}:{number}: expected `Left -> source // target`.")
        for option in " ".join(tokens[2:]).split(" | "):
            items, weight = option.split(), 1.0
            if items[-1].startswith("["):
                weight = float(items.pop()[1:-1])
            source, slashes, target = " ".join(items).partition("//")
            slots: dict[str, int] = {}
            sides = [
                _side(side, symbols, slots) for side in (source, target if slashes else source)
            ]
            rules.append(Rule(tokens[0], sides[0], sides[1], weight, number))
    return Grammar(rules[0].left, tuple(rules), name)


def _side(text: str, symbols: set[str], slots: dict[str, int]) -> Side:
    items: list[str | Link] = []
    seen: list[str] = []
    for token in text.split():
        if linked := _LINKED.fullmatch(token):
            items.append(Link(linked[1], slots.setdefault(linked[2], len(slots))))
        elif token in symbols:
            seen.append(token)
            items.append(Link(token, slots.setdefault(f"{token} {seen.count(token)}", len(slots))))
        else:
            items.append(token)
    return tuple(items)
