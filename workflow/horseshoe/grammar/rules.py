"""The types that represent a synchronous grammar.

The rule `S -> Noun{1} sleeps // does Noun{1} sleep` is stored as

    Rule("S", source=(Link("Noun", 0), "sleeps"), target=("does", Link("Noun", 0), "sleep"))

so a plain string is a word (a terminal), and a `Link` is a symbol (a nonterminal).
"""

import hashlib
import heapq
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

MAX_LENGTH = 500  # the most words that a sentence may have
COUNTLESS = 10**9  # Computed lengths are capped here, since they can double with every rule.

Sentence = tuple[str, ...]
Pair = tuple[Sentence, Sentence]


class Link(NamedTuple):
    """A symbol on the right side of a rule.

    `slot` is its index among the symbols of the source side. The link with the same slot on the
    target side is its partner, and the two are expanded together.
    """

    symbol: str
    slot: int


Side = tuple[str | Link, ...]


@dataclass(frozen=True)
class Rule:
    """`left -> source // target [weight]`. `line` is its line number in the grammar's file."""

    left: str
    source: Side
    target: Side
    weight: float = 1.0
    line: int = field(default=0, compare=False)

    @cached_property
    def children(self) -> tuple[str, ...]:
        """The symbols on the right side, in source order. A rule without any is called lexical."""
        return tuple(item.symbol for item in self.source if isinstance(item, Link))


@dataclass(frozen=True)
class Grammar:
    """A start symbol and its rules. `name` is only used in messages."""

    start: str
    rules: tuple[Rule, ...]
    name: str = field(default="grammar", compare=False)

    @cached_property
    def by_left(self) -> dict[str, list[Rule]]:
        """The rules of each symbol, in their original order."""
        groups = defaultdict(list)
        for rule in self.rules:
            groups[rule.left].append(rule)
        return dict(groups)

    @cached_property
    def words(self) -> list[str]:
        """The vocabulary of both sides, sorted."""
        sides = (rule.source + rule.target for rule in self.rules)
        return sorted({item for side in sides for item in side if isinstance(item, str)})

    @cached_property
    def markers(self) -> frozenset[str]:
        """The task markers, such as `quest`.

        A marker is a word that ends the source side of a start rule and is absent from its target.
        """
        ends = ((rule.source[-1], rule) for rule in self.by_left[self.start] if rule.source)
        return frozenset(
            end for end, rule in ends if isinstance(end, str) and end not in rule.target
        )

    @cached_property
    def shortest(self) -> dict[str, int]:
        """The length of the shortest source that each symbol derives, capped at `COUNTLESS`.

        Unproductive symbols, which derive no sentence at all, are absent.
        """
        # Knuth's algorithm: a rule joins the queue once all its children's lengths are final.
        rules_using = defaultdict(list)
        for number, rule in enumerate(self.rules):
            for child in rule.children:
                rules_using[child].append(number)
        children_left = [len(rule.children) for rule in self.rules]
        rule_lengths = [len(rule.source) - len(rule.children) for rule in self.rules]
        queue = sorted((len(rule.source), rule.left) for rule in self.rules if not rule.children)
        lengths: dict[str, int] = {}
        while queue:
            length, symbol = heapq.heappop(queue)
            if symbol in lengths:
                continue
            lengths[symbol] = length
            for number in rules_using[symbol]:
                rule_lengths[number] += length
                children_left[number] -= 1
                if not children_left[number]:
                    heapq.heappush(
                        queue, (min(rule_lengths[number], COUNTLESS), self.rules[number].left)
                    )
        return lengths

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the rules alone: comments, layout and the file's name leave it unchanged."""
        rules = [(rule.left, rule.source, rule.target, rule.weight) for rule in self.rules]
        return hashlib.sha256(repr((self.start, rules)).encode()).hexdigest()

    def probability(self, rule: Rule) -> float:
        """Return the rule's weight as a fraction of the total weight of its symbol's rules."""
        return rule.weight / self._totals[rule.left]

    @cached_property
    def _totals(self) -> dict[str, float]:
        return {left: sum(rule.weight for rule in rules) for left, rules in self.by_left.items()}
