"""Free sampling: each rule is chosen with the probability that its weight gives it."""

import random
from collections.abc import Iterator
from itertools import accumulate

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Link, Pair, Rule, Sentence, Side

MAX_FAILURES = 1_000  # derivations in a row that outgrow the length limit
MAX_REWRITES = 20 * MAX_LENGTH  # rules in one derivation


def sample_freely(grammar: Grammar, seed: int) -> Iterator[Pair]:
    """Endless pairs. A derivation that outgrows `MAX_LENGTH` words a side is drawn again."""
    generator = random.Random(seed)
    choices = {
        left: (rules, list(accumulate(rule.weight for rule in rules)))
        for left, rules in grammar.by_left.items()
    }
    failures = 0
    while failures < MAX_FAILURES:
        derivation = _derive(grammar, choices, generator)
        pair = derivation and _spell(derivation)
        failures = 0 if pair else failures + 1
        if pair:
            yield pair
    raise HorseshoeError(
        f"{grammar.name}: {MAX_FAILURES} derivations in a row did not end within {MAX_LENGTH} "
        "words. Give the recursive rules less weight, or sample at an exact length."
    )


def _derive(
    grammar: Grammar, choices: dict[str, tuple[list[Rule], list[float]]], generator: random.Random
) -> list[Rule] | None:
    """The rules of a leftmost derivation, or None once it cannot end within the limits."""
    shortest = grammar.shortest
    derivation: list[Rule] = []
    pending = [grammar.start]
    length = shortest.get(grammar.start, MAX_LENGTH + 1)
    while pending:
        if length > MAX_LENGTH or len(derivation) > MAX_REWRITES:
            return None
        rules, weights = choices[pending.pop()]
        rule = generator.choices(rules, cum_weights=weights)[0]
        length += len(rule.source) - shortest[rule.left]
        length += sum(shortest.get(child, 2 * MAX_LENGTH) - 1 for child in rule.children)
        derivation.append(rule)
        pending += reversed(rule.children)
    return derivation


def _spell(derivation: list[Rule]) -> Pair | None:
    done: list[Pair] = []
    for rule in reversed(derivation):
        children = [done.pop() for _ in rule.children]
        done.append((_fill(rule.source, children, 0), _fill(rule.target, children, 1)))
    return done[0] if max(map(len, done[0])) <= MAX_LENGTH else None


def _fill(side: Side, children: list[Pair], which: int) -> Sentence:
    words: list[str] = []
    for item in side:
        words += children[item.slot][which] if isinstance(item, Link) else (item,)
    return tuple(words)
