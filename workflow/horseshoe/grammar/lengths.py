"""Sampling at an exact source length: a grammar's own distribution, given that length."""

import sys
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.inside import draw_pairs, inside_weights, tabulate
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Pair, Sentence

BATCH = 1_024  # pairs drawn in one call of the compiled code


def sample_at_length(grammar: Grammar, length: int, seed: int) -> Iterator[Pair]:
    """Endless pairs whose source has `length` words."""
    return LengthSampler(grammar, length).stream(length, np.random.default_rng(seed))


class LengthSampler:
    """Draws and lists the pairs of any grammar, at source lengths up to `longest`."""

    def __init__(self, grammar: Grammar, longest: int = MAX_LENGTH) -> None:
        if not 0 <= longest <= MAX_LENGTH:
            raise HorseshoeError(f"a length must be from 0 to {MAX_LENGTH} words, not {longest}.")
        self.grammar = grammar
        self.longest = longest
        self._words = np.array(grammar.words, object)
        self._tables, self._weights = tabulate(grammar)
        self._inside, self._onward = inside_weights(self._tables, self._weights, longest)

    def lengths(self, shortest: int, longest: int) -> list[int]:
        """The lengths in this range that the grammar gives. It is an error if there are none."""
        if longest > self.longest:
            raise ValueError(f"this sampler was prepared for up to {self.longest} words")
        found = [n for n in range(shortest, longest + 1) if self._inside[0, n] > -np.inf]
        if found:
            return found
        inside, _ = inside_weights(self._tables, self._weights, MAX_LENGTH)
        possible = np.flatnonzero(inside[0] > -np.inf)
        nearest = [*possible[possible < shortest][-1:], *possible[possible > longest][:1]]
        wanted = f"{shortest}" if shortest == longest else f"{shortest} to {longest}"
        cure = (
            f"The nearest it can give: {' and '.join(map(str, nearest))}."
            if nearest
            else f"It gives none within {MAX_LENGTH} words: add rules that end its recursion."
        )
        raise HorseshoeError(f"{self.grammar.name}: no source has length {wanted}. {cure}")

    def sample(self, length: int, count: int, generator: np.random.Generator) -> list[Pair]:
        """`count` independent draws. A target over `MAX_LENGTH` words is drawn again."""
        self.lengths(length, length)
        pairs: list[Pair] = []
        while size := min(BATCH, count - len(pairs)):
            codes, ends = draw_pairs(
                self._tables, self._weights, self._inside, self._onward, length, size, generator
            )
            if len(ends) <= 2 * size:
                raise HorseshoeError(
                    f"{self.grammar.name}: sources of {length} words keep giving targets of over "
                    f"{MAX_LENGTH} words, or derivations too large to hold. Use a shorter length."
                )
            words = tuple(self._words[codes].tolist())
            sentences = [words[start:end] for start, end in pairwise(ends.tolist())]
            pairs += zip(sentences[::2], sentences[1::2], strict=True)
        return pairs

    def stream(self, length: int, generator: np.random.Generator) -> Iterator[Pair]:
        """Endless draws, as in `sample`."""
        while True:
            yield from self.sample(length, 128, generator)

    def log_derivations(self, length: int) -> float:
        """The logarithm of the number of derivations, which bounds the cost of `distribution`."""
        return float(self._log_counts[length])

    def distribution(self, length: int) -> dict[Pair, float]:
        """Every pair of this length, with the logarithm of its chance in `sample`."""
        self.lengths(length, length)
        first_rule, source_words, first_slot, child, first_item, items = (
            column.tolist() for column in self._tables
        )
        known: dict[tuple[int, int], dict[Pair, float]] = {}

        def spell(group: int, children: tuple[Pair, ...]) -> Sentence:
            words: Sentence = ()
            for item in items[first_item[group] : first_item[group + 1]]:
                words += children[-1 - item][group % 2] if item < 0 else (self._words[item],)
            return words

        def fill(slot: int, rest: int) -> Iterator[tuple[tuple[Pair, ...], float]]:
            """The ways for the children from `slot` on to yield `rest` words."""
            if child[slot] < 0:
                yield (), 0.0
                return
            shares = self._inside[child[slot], : rest + 1] + self._onward[slot + 1, rest::-1]
            for share in np.flatnonzero(shares > -np.inf).tolist():
                for others, weight in fill(slot + 1, rest - share):
                    for pair, own_weight in pairs_of(child[slot], share).items():
                        yield (pair, *others), own_weight + weight

        def pairs_of(symbol: int, size: int) -> dict[Pair, float]:
            if (symbol, size) in known:
                return known[symbol, size]
            found = known[symbol, size] = {}
            for rule in range(first_rule[symbol], first_rule[symbol + 1]):
                rest = size - source_words[rule]
                if rest < 0 or self._onward[first_slot[rule], rest] == -np.inf:
                    continue
                for children, weight in fill(first_slot[rule], rest):
                    pair = (spell(2 * rule, children), spell(2 * rule + 1, children))
                    weight += self._weights[rule]
                    if len(pair[1]) <= MAX_LENGTH:
                        found[pair] = np.logaddexp(found[pair], weight) if pair in found else weight
            return found

        # The walk is as deep as the sentence is long, a few frames a level.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 40 * MAX_LENGTH))
        weights = pairs_of(0, length)
        total = np.logaddexp.reduce(list(weights.values()))
        return {pair: float(weight - total) for pair, weight in weights.items()}

    @cached_property
    def _log_counts(self) -> np.ndarray:
        return inside_weights(self._tables, np.zeros_like(self._weights), self.longest)[0][0]
