"""Sampling pairs of any length: each rule is chosen with probability proportional to its weight.

Messages call this *free* sampling, in contrast to the sampling at an exact length in `lengths.py`.
"""

import math
import random
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.rules import (
    COUNTLESS,
    MAX_LENGTH,
    Grammar,
    Link,
    Pair,
    Rule,
    Sentence,
    Side,
)

MAX_FAILURES = 1_000  # sampling gives up after this many oversized derivations in a row
MAX_REWRITES = 20 * MAX_LENGTH  # the most rules in one derivation
MAX_WASTE = 1_000_000  # or once those failed derivations have applied this many rules

# For one symbol: its rules, each with its `_added_length`, and their cumulative weights.
Choices = tuple[list[tuple[Rule, int]], list[float]]


def sample_freely(grammar: Grammar, seed: int, effort: float = math.inf) -> Iterator[Pair]:
    """Yield pairs without end. A pair with over `MAX_LENGTH` words on a side is drawn again.

    If `effort` is given, the iterator stops once more than that many rules have been applied.
    """
    generator = random.Random(seed)
    choices = {
        left: (
            [(rule, _added_length(grammar, rule)) for rule in rules],
            list(accumulate(rule.weight for rule in rules)),
        )
        for left, rules in grammar.by_left.items()
    }
    failures = wasted_rules = 0
    while failures < MAX_FAILURES and wasted_rules < MAX_WASTE:
        derivation, ended = _derive(grammar, choices, generator)
        effort -= len(derivation)
        if ended and (pair := _build_pair(derivation)):
            failures = wasted_rules = 0
            yield pair
            if effort < 0:
                return
        else:
            failures += 1
            wasted_rules += len(derivation)
    raise HorseshoeError(
        f"{grammar.name}: {failures:,} derivations in a row did not end within {MAX_LENGTH} "
        "words. Give the recursive rules less weight, or sample at an exact length."
    )


def _added_length(grammar: Grammar, rule: Rule) -> int:
    """Return how much longer the shortest possible source becomes when this rule is chosen.

    The sum of these lets `_derive` abandon an overlong derivation before it has written any words.
    """
    shortest = grammar.shortest
    children = sum(shortest.get(child, COUNTLESS) - 1 for child in rule.children)
    return len(rule.source) + children - shortest.get(rule.left, 0)


def _derive(
    grammar: Grammar, choices: dict[str, Choices], generator: random.Random
) -> tuple[list[Rule], bool]:
    """Sample a leftmost derivation. Return its rules, and whether it ended within the limits."""
    derivation: list[Rule] = []
    pending = [grammar.start]
    length = grammar.shortest.get(grammar.start, COUNTLESS)
    while pending:
        if length > MAX_LENGTH or len(derivation) > MAX_REWRITES:
            return derivation, False
        options, weights = choices[pending.pop()]
        # The same draw as `generator.choices`, without its overhead.
        chosen = bisect(weights, generator.random() * weights[-1], 0, len(options) - 1)
        rule, added_length = options[chosen]
        length += added_length
        derivation.append(rule)
        pending += reversed(rule.children)
    return derivation, True


def _build_pair(derivation: list[Rule]) -> Pair | None:
    """Return the pair that a leftmost derivation produces, or None if it is too long."""
    done: list[Pair] = []
    for rule in reversed(derivation):
        children = [done.pop() for _ in rule.children]
        source, target = (
            _build_side(rule.source, children, 0),
            _build_side(rule.target, children, 1),
        )
        if len(source) > MAX_LENGTH or len(target) > MAX_LENGTH:
            return None
        done.append((source, target))
    return done[0]


def _build_side(side: Side, children: list[Pair], side_index: int) -> Sentence:
    words: list[str] = []
    for item in side:
        words += children[item.slot][side_index] if isinstance(item, Link) else (item,)
    return tuple(words)
