"""What a synchronous grammar is."""

import hashlib
import heapq
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

MAX_LENGTH = 500  # words in a sentence
COUNTLESS = 10**9  # where lengths stop being counted, since each rule can double them

Sentence = tuple[str, ...]
Pair = tuple[Sentence, Sentence]


class Link(NamedTuple):
    """A nonterminal in a rule. `slot` counts from 0 along the source side, and pairs the sides."""

    symbol: str
    slot: int


Side = tuple[str | Link, ...]


@dataclass(frozen=True)
class Rule:
    left: str
    source: Side
    target: Side
    weight: float = 1.0
    line: int = field(default=0, compare=False)

    @cached_property
    def children(self) -> tuple[str, ...]:
        """The linked symbols, by slot. A rule without any is lexical."""
        return tuple(item.symbol for item in self.source if isinstance(item, Link))


@dataclass(frozen=True)
class Grammar:
    start: str
    rules: tuple[Rule, ...]
    name: str = field(default="grammar", compare=False)

    @cached_property
    def by_left(self) -> dict[str, list[Rule]]:
        groups = defaultdict(list)
        for rule in self.rules:
            groups[rule.left].append(rule)
        return dict(groups)

    @cached_property
    def words(self) -> list[str]:
        """Every word of either side, sorted."""
        sides = (rule.source + rule.target for rule in self.rules)
        return sorted({item for side in sides for item in side if isinstance(item, str)})

    @cached_property
    def markers(self) -> frozenset[str]:
        """The words, such as `quest`, that end a whole source and are missing from its target."""
        ends = ((rule.source[-1], rule) for rule in self.by_left[self.start] if rule.source)
        return frozenset(
            end for end, rule in ends if isinstance(end, str) and end not in rule.target
        )

    @cached_property
    def shortest(self) -> dict[str, int]:
        """The fewest source words that each productive symbol yields, up to `COUNTLESS`."""
        # Knuth's algorithm: a rule joins the queue once all its children's lengths are final.
        users = defaultdict(list)
        for number, rule in enumerate(self.rules):
            for child in rule.children:
                users[child].append(number)
        unknown = [len(rule.children) for rule in self.rules]
        sums = [len(rule.source) - len(rule.children) for rule in self.rules]
        queue = sorted((len(rule.source), rule.left) for rule in self.rules if not rule.children)
        lengths: dict[str, int] = {}
        while queue:
            length, symbol = heapq.heappop(queue)
            if symbol in lengths:
                continue
            lengths[symbol] = length
            for number in users[symbol]:
                sums[number] += length
                unknown[number] -= 1
                if not unknown[number]:
                    heapq.heappush(queue, (min(sums[number], COUNTLESS), self.rules[number].left))
        return lengths

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the rules alone: comments, layout and the file's name leave it unchanged."""
        rules = [(rule.left, rule.source, rule.target, rule.weight) for rule in self.rules]
        return hashlib.sha256(repr((self.start, rules)).encode()).hexdigest()

    def probability(self, rule: Rule) -> float:
        """The chance that `rule` rewrites its left side."""
        return rule.weight / self._totals[rule.left]

    @cached_property
    def _totals(self) -> dict[str, float]:
        return {left: sum(rule.weight for rule in rules) for left, rules in self.by_left.items()}
