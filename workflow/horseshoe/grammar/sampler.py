"""Free sampling: each rule is chosen with the probability that its weight gives it."""

import math
import random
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

MAX_FAILURES = 1_000  # derivations in a row that outgrow the limits
MAX_REWRITES = 20 * MAX_LENGTH  # rules in one derivation
MAX_WASTE = 1_000_000  # rules applied in those failures

# A symbol's rules, each with the words it adds to the shortest source; and cumulative weights.
Choices = tuple[list[tuple[Rule, int]], list[float]]


def sample_freely(grammar: Grammar, seed: int, effort: float = math.inf) -> Iterator[Pair]:
    """Endless pairs. A derivation that outgrows `MAX_LENGTH` words a side is drawn again.

    Given an `effort`, the pairs stop with the first that takes the rules applied past it.
    """
    generator = random.Random(seed)
    choices = {
        left: (
            [(rule, _growth(grammar, rule)) for rule in rules],
            list(accumulate(rule.weight for rule in rules)),
        )
        for left, rules in grammar.by_left.items()
    }
    failures = waste = 0
    while failures < MAX_FAILURES and waste < MAX_WASTE:
        derivation, ended = _derive(grammar, choices, generator)
        effort -= len(derivation)
        if ended and (pair := _spell(derivation)):
            failures = waste = 0
            yield pair
            if effort < 0:
                return
        else:
            failures += 1
            waste += len(derivation)
    raise HorseshoeError(
        f"{grammar.name}: {failures:,} derivations in a row did not end within {MAX_LENGTH} "
        "words. Give the recursive rules less weight, or sample at an exact length."
    )


def _growth(grammar: Grammar, rule: Rule) -> int:
    shortest = grammar.shortest
    children = sum(shortest.get(child, COUNTLESS) - 1 for child in rule.children)
    return len(rule.source) + children - shortest.get(rule.left, 0)


def _derive(
    grammar: Grammar, choices: dict[str, Choices], generator: random.Random
) -> tuple[list[Rule], bool]:
    """The rules of a leftmost derivation, and whether it ended within the limits."""
    derivation: list[Rule] = []
    pending = [grammar.start]
    length = grammar.shortest.get(grammar.start, COUNTLESS)
    while pending:
        if length > MAX_LENGTH or len(derivation) > MAX_REWRITES:
            return derivation, False
        options, weights = choices[pending.pop()]
        rule, growth = generator.choices(options, cum_weights=weights)[0]
        length += growth
        derivation.append(rule)
        pending += reversed(rule.children)
    return derivation, True


def _spell(derivation: list[Rule]) -> Pair | None:
    done: list[Pair] = []
    for rule in reversed(derivation):
        children = [done.pop() for _ in rule.children]
        source, target = _fill(rule.source, children, 0), _fill(rule.target, children, 1)
        if len(source) > MAX_LENGTH or len(target) > MAX_LENGTH:
            return None
        done.append((source, target))
    return done[0]


def _fill(side: Side, children: list[Pair], which: int) -> Sentence:
    words: list[str] = []
    for item in side:
        words += children[item.slot][which] if isinstance(item, Link) else (item,)
    return tuple(words)
