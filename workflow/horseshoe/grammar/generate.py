"""Random binary grammars like the built-in `G14`, for `horseshoe generate`.

Every rule has either two symbols (a binary rule), or one word on each side (a terminal rule).
"""

import random
from collections.abc import Callable
from typing import NamedTuple

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.rules import Grammar, Link, Rule

MAX_RULES = 100_000  # of each kind


class Size(NamedTuple):
    """The size of a random grammar. The defaults are the size of `G14`."""

    symbols: int = 6
    binary_rules: int = 14
    terminal_rules: int = 10
    source_words: int = 5
    target_words: int = 6


def random_grammar(size: Size, seed: int) -> Grammar:
    """Return a grammar of exactly this size, in which every symbol is reachable and productive.

    As in `G14`, the start symbol `S` has no terminal rule and may occur on a right side.
    """
    _check_size(size)
    generator = random.Random(seed)
    symbols = ["S", *(f"N{n}" for n in range(1, size.symbols))]
    others = symbols[1:]
    sources = [f"s{n}" for n in range(1, size.source_words + 1)]
    targets = [f"t{n}" for n in range(1, size.target_words + 1)]
    pick = generator.choice

    def binary_rule(left: str, first: str, second: str) -> Rule:
        if generator.random() < 0.5:
            first, second = second, first
        links = (Link(first, 0), Link(second, 1))
        return Rule(left, links, pick([links, links[::-1]]))

    def fill_up(needed: list[Rule], count: int, draw: Callable[[], Rule]) -> list[Rule]:
        """Return `needed` and further distinct rules from `draw`, `count` in all."""
        rules = dict.fromkeys(needed)
        while len(rules) < count:
            rules[draw()] = None
        rank = {symbol: n for n, symbol in enumerate(symbols)}
        return sorted(rules, key=lambda rule: rank[rule.left])

    # The `spanning` rules make each symbol a child of an earlier one, so all are reachable. The
    # `covering` rules use every word, and give every symbol but S a terminal rule. The first rule
    # of S has only those symbols as children, so all symbols are productive.
    spanning = [
        binary_rule(pick(symbols[:n]), symbols[n], pick(others)) for n in range(1, len(symbols))
    ]
    columns = [generator.sample(column, len(column)) for column in (others, sources, targets)]
    covering = []
    for n in range(max(map(len, columns))):
        left, source, target = (c[n] if n < len(c) else pick(c) for c in columns)
        covering.append(Rule(left, (source,), (target,)))
    rules = fill_up(
        spanning,
        size.binary_rules,
        lambda: binary_rule(pick(symbols), pick(symbols), pick(symbols)),
    ) + fill_up(
        covering,
        size.terminal_rules,
        lambda: Rule(pick(others), (pick(sources),), (pick(targets),)),
    )
    return Grammar("S", tuple(rules), f"random grammar {seed}")


def _check_size(size: Size) -> None:
    """Raise if no grammar of this size exists, or if it would be too large."""
    if size.symbols < 2 or min(size.source_words, size.target_words) < 1:
        raise HorseshoeError("a random grammar needs at least 2 symbols and one word a side.")
    others = size.symbols - 1
    limits = {
        "binary": (size.binary_rules, others, 2 * size.symbols**3),
        "terminal": (
            size.terminal_rules,
            max(others, size.source_words, size.target_words),
            others * size.source_words * size.target_words,
        ),
    }
    for kind, (count, fewest, most) in limits.items():
        if fewest > MAX_RULES:
            raise HorseshoeError(f"a random grammar has at most {MAX_RULES:,} symbols or words.")
        if not fewest <= count <= min(most, MAX_RULES):
            raise HorseshoeError(
                f"{size.symbols} symbols with {size.source_words} source and {size.target_words} "
                f"target words take {fewest:,} to {min(most, MAX_RULES):,} distinct {kind} rules, "
                f"not {count:,}. Change the number of {kind} rules, or of symbols or words."
            )
