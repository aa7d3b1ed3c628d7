"""Writing a grammar as text in horseshoe's notation."""

import re

from horseshoe.grammar.notations.native import QUOTES
from horseshoe.grammar.rules import Grammar, Link

_PLAIN_SYMBOL = re.compile(r"\w[\w'-]*")
_PLAIN_WORD = re.compile(r"[a-z][\w'-]*|[.,?!]")


def notation(grammar: Grammar) -> str:
    """Return the grammar as text with one rule a line, which reads back as the same grammar."""

    def format_item(item: str | Link) -> str:
        if isinstance(item, Link):
            return f"{_symbol(item.symbol)}{{{item.slot + 1}}}"
        return item if _PLAIN_WORD.fullmatch(item) and item not in grammar.by_left else _quote(item)

    lines = [] if grammar.start == grammar.rules[0].left else [f"%start {grammar.start}"]
    for rule in grammar.rules:
        weight = [] if rule.weight == 1 else [f"[{rule.weight!r}]"]
        sides = [*map(format_item, rule.source), "//", *map(format_item, rule.target)]
        lines.append(" ".join([_symbol(rule.left), "->", *sides, *weight]))
    return "".join(f"{line}\n" for line in lines)


def _symbol(name: str) -> str:
    return name if _PLAIN_SYMBOL.fullmatch(name) else _quote(name)


def _quote(word: str) -> str:
    """Return `word` between a kind of quotation marks that it does not itself contain."""
    opens, closes = next((pair for pair in QUOTES if set(pair).isdisjoint(word)), QUOTES[0])
    return opens + word + closes
