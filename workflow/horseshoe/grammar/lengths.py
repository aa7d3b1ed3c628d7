"""Sampling pairs whose source has an exact length.

The pairs follow the grammar's own distribution, conditioned on that length. No draw is rejected for
having the wrong length. Instead, `inside_weights` first computes the probability that each symbol
derives a source of each length. `draw_pairs` then expands a derivation from the top down, and uses
those probabilities to choose each rule and to divide the length among its children.

`LengthSampler` is the interface, and the rest of the file is its numba kernels. All weights are
logarithms, since the probability of a 500-word sentence underflows a float.
"""

import sys
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.compiled import compiled
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Link, Pair, Sentence

BATCH = 1_024  # pairs drawn in one call of the compiled code

MAX_NODES = 20 * MAX_LENGTH  # the most nodes in one derivation
MAX_FAILURES = 1_000  # sampling gives up after this many oversized derivations in a row


def sample_at_length(grammar: Grammar, length: int, seed: int) -> Iterator[Pair]:
    """Return an endless iterator of pairs whose source has `length` words."""
    return LengthSampler(grammar, length).stream(length, np.random.default_rng(seed))


class LengthSampler:
    """Samples or enumerates the pairs of any grammar, for source lengths up to `longest`."""

    def __init__(self, grammar: Grammar, longest: int = MAX_LENGTH) -> None:
        if not 0 <= longest <= MAX_LENGTH:
            raise HorseshoeError(f"a length must be from 0 to {MAX_LENGTH} words, not {longest}.")
        self.grammar = grammar
        self.longest = longest
        self._words = np.array(grammar.words, object)
        self._tables, self._weights = tabulate(grammar)
        self._inside, self._suffix = inside_weights(self._tables, self._weights, longest)

    def lengths(self, shortest: int, longest: int) -> list[int]:
        """Return the source lengths from `shortest` to `longest` that the grammar can produce.

        If there are none, this raises an error that names the nearest possible lengths.
        """
        if longest > self.longest:
            raise ValueError(f"this sampler was prepared for up to {self.longest} words")
        found = [n for n in range(shortest, longest + 1) if self._inside[0, n] > -np.inf]
        if found:
            return found
        inside, _ = inside_weights(self._tables, self._weights, MAX_LENGTH)
        possible = np.flatnonzero(inside[0] > -np.inf)
        nearest = [*possible[possible < shortest][-1:], *possible[possible > longest][:1]]
        wanted = f"{shortest}" if shortest == longest else f"{shortest} to {longest}"
        hint = (
            f"The nearest it can give: {' and '.join(map(str, nearest))}."
            if nearest
            else f"It gives none within {MAX_LENGTH} words: add rules that end its recursion."
        )
        raise HorseshoeError(f"{self.grammar.name}: no source has length {wanted}. {hint}")

    def sample(self, length: int, count: int, generator: np.random.Generator) -> list[Pair]:
        """Return `count` independent draws. A pair whose target is too long is drawn again."""
        self.lengths(length, length)
        pairs: list[Pair] = []
        while size := min(BATCH, count - len(pairs)):
            codes, ends = draw_pairs(
                self._tables, self._weights, self._inside, self._suffix, length, size, generator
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
        """Yield draws like those of `sample`, without end."""
        while True:
            yield from self.sample(length, 128, generator)

    def log_derivations(self, length: int) -> float:
        """Return the log of the number of derivations of this length, or -inf if there are none.

        That number bounds the cost of `distribution`.
        """
        return float(self._log_counts[length])

    def distribution(self, length: int) -> dict[Pair, float]:
        """Return every pair of this source length, with its log probability under `sample`."""
        self.lengths(length, length)
        first_rule, source_words, first_slot, child, first_item, items = (
            column.tolist() for column in self._tables
        )
        cache: dict[tuple[int, int], dict[Pair, float]] = {}

        def build_side(group: int, children: tuple[Pair, ...]) -> Sentence:
            words: Sentence = ()
            for item in items[first_item[group] : first_item[group + 1]]:
                words += children[-1 - item][group % 2] if item < 0 else (self._words[item],)
            return words

        def fill(slot: int, rest: int) -> Iterator[tuple[tuple[Pair, ...], float]]:
            """Yield each way for the children from `slot` on to derive `rest` source words."""
            if child[slot] < 0:
                yield (), 0.0
                return
            part_weights = self._inside[child[slot], : rest + 1] + self._suffix[slot + 1, rest::-1]
            for part_length in np.flatnonzero(part_weights > -np.inf).tolist():
                for others, weight in fill(slot + 1, rest - part_length):
                    for pair, own_weight in pairs_of(child[slot], part_length).items():
                        yield (pair, *others), own_weight + weight

        def pairs_of(symbol: int, size: int) -> dict[Pair, float]:
            if (symbol, size) in cache:
                return cache[symbol, size]
            found = cache[symbol, size] = {}
            for rule in range(first_rule[symbol], first_rule[symbol + 1]):
                rest = size - source_words[rule]
                if rest < 0 or self._suffix[first_slot[rule], rest] == -np.inf:
                    continue
                for children, weight in fill(first_slot[rule], rest):
                    pair = (build_side(2 * rule, children), build_side(2 * rule + 1, children))
                    weight += self._weights[rule]
                    if len(pair[1]) <= MAX_LENGTH:
                        found[pair] = np.logaddexp(found[pair], weight) if pair in found else weight
            return found

        # The recursion can be as deep as the sentence is long, with a few frames for each level.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 40 * MAX_LENGTH))
        weights = pairs_of(0, length)
        total = np.logaddexp.reduce(list(weights.values()))
        return {pair: float(weight - total) for pair, weight in weights.items()}

    @cached_property
    def _log_counts(self) -> np.ndarray:
        return inside_weights(self._tables, np.zeros_like(self._weights), self.longest)[0][0]


class Tables(NamedTuple):
    """A grammar as flat integer arrays, which numba can read. Symbol 0 is the start symbol.

    Each `first_` array holds offsets, as in a CSR matrix. For example, the rules of symbol `s` are
    `range(first_rule[s], first_rule[s + 1])`.
    """

    first_rule: np.ndarray  # [symbols + 1]
    source_words: np.ndarray  # [rules]: the number of words on the rule's source side
    first_slot: np.ndarray  # [rules + 1]: a rule has a slot for each child, then a closing one
    child: np.ndarray  # [slots]: its symbol, or -1 in a closing slot
    first_item: np.ndarray  # [2 * rules + 1]: each rule's source side, then its target side
    items: np.ndarray  # an index into `grammar.words`, or -1 - slot for a symbol


def tabulate(grammar: Grammar) -> tuple[Tables, np.ndarray]:
    """Return the grammar as `Tables`, and the log probability of each rule in their order."""
    named = [symbol for rule in grammar.rules for symbol in (rule.left, *rule.children)]
    symbols = {symbol: n for n, symbol in enumerate(dict.fromkeys([grammar.start, *named]))}
    words = {word: n for n, word in enumerate(grammar.words)}
    groups = [[r for r in grammar.by_left.get(symbol, []) if r.weight > 0] for symbol in symbols]
    rules = [rule for group in groups for rule in group]
    sides = [side for rule in rules for side in (rule.source, rule.target)]
    columns = (
        np.cumsum([0, *map(len, groups)]),
        [len(rule.source) - len(rule.children) for rule in rules],
        np.cumsum([0, *(len(rule.children) + 1 for rule in rules)]),
        [number for rule in rules for number in (*(symbols[c] for c in rule.children), -1)],
        np.cumsum([0, *map(len, sides)]),
        [-1 - item.slot if isinstance(item, Link) else words[item] for s in sides for item in s],
    )
    # Normalise in log space, since the ratio of two extreme weights may round to zero.
    log_weights = [np.log([rule.weight for rule in group]) for group in groups if group]
    log_probabilities = np.array(
        [w for group in log_weights for w in group - np.logaddexp.reduce(group)]
    )
    return Tables(*(np.array(column, np.int64) for column in columns)), log_probabilities


@compiled
def inside_weights(
    tables: Tables, weights: np.ndarray, longest: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return two tables of log weights, `inside` and `suffix`.

    `inside[symbol, n]` is the total weight of the symbol's derivations with n source words.
    `suffix[slot, n]` is the same for a rule's children from that slot on, taken together. The
    shapes are [symbols, longest + 1] and [slots, longest + 1].
    """
    first_rule, source_words, first_slot, child, _, _ = tables
    symbols = len(first_rule) - 1
    inside = np.full((symbols, longest + 1), -np.inf)
    suffix = np.full((len(child), longest + 1), -np.inf)
    for slot in first_slot[1:]:
        suffix[slot - 1, 0] = 0.0
    for length in range(longest + 1):
        # A child can be as long as its parent (`A -> B`), so one pass over the symbols may not be
        # enough. Validation rules out cycles of such rules, so repeated passes converge.
        for _sweep in range(symbols + 1):
            settled = True
            for symbol in range(symbols - 1, -1, -1):
                total = -np.inf
                for rule in range(first_rule[symbol], first_rule[symbol + 1]):
                    for slot in range(first_slot[rule + 1] - 2, first_slot[rule] - 1, -1):
                        suffix[slot, length] = _convolve(
                            inside[child[slot]], suffix[slot + 1], length
                        )
                    if source_words[rule] <= length:
                        children = suffix[first_slot[rule], length - source_words[rule]]
                        total = np.logaddexp(total, weights[rule] + children)
                settled &= total == inside[symbol, length]
                inside[symbol, length] = total
            if settled:
                break
    return inside, suffix


@compiled
def _convolve(first: np.ndarray, second: np.ndarray, length: int) -> float:
    """Return log(sum(exp(first[k] + second[length - k]))) over k from 0 to `length`."""
    peak = -np.inf
    for part_length in range(length + 1):
        peak = max(peak, first[part_length] + second[length - part_length])
    if peak == -np.inf:
        return peak
    total = 0.0
    for part_length in range(length + 1):
        total += np.exp(first[part_length] + second[length - part_length] - peak)
    return peak + np.log(total)


@compiled
def draw_pairs(
    tables: Tables,
    weights: np.ndarray,
    inside: np.ndarray,
    suffix: np.ndarray,
    length: int,
    count: int,
    generator: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw `count` pairs, and return their concatenated token ids and the sentence boundaries.

    The sentences alternate between source and target. A derivation that exceeds the size limits is
    drawn again. After `MAX_FAILURES` of those in a row, fewer pairs are returned.
    """
    words = np.empty(count * (length + MAX_LENGTH), np.int32)
    ends = np.zeros(2 * count + 1, np.int64)
    nodes = np.empty((MAX_NODES, 4), np.int64)
    stack = np.empty((MAX_NODES, 2), np.int64)
    done = failures = 0
    while done < count and failures < MAX_FAILURES:
        failures += 1
        if _derive(tables, weights, inside, suffix, length, generator, nodes):
            ends[2 * done + 1] = _write_side(tables, nodes, 0, stack, words, ends[2 * done])
            ends[2 * done + 2] = _write_side(tables, nodes, 1, stack, words, ends[2 * done + 1])
            if ends[2 * done + 2] >= 0:
                done += 1
                failures = 0
    return words[: ends[2 * done]], ends[: 2 * done + 1]


@compiled
def _derive(
    tables: Tables,
    weights: np.ndarray,
    inside: np.ndarray,
    suffix: np.ndarray,
    length: int,
    generator: np.random.Generator,
    nodes: np.ndarray,
) -> bool:
    """Draw one derivation into `nodes`, breadth first. Return False if it does not fit.

    Each row of `nodes` is (symbol, source length, rule, index of the first child).
    """
    first_rule, source_words, first_slot, child, _, _ = tables
    nodes[0, 0], nodes[0, 1] = 0, length
    node, size = 0, 1
    while node < size:
        symbol, rest = nodes[node, 0], nodes[node, 1]
        # Both choices below subtract each option's probability from a uniform draw until it is
        # negative. If rounding keeps it positive, the last possible option is taken.
        uniform, rule = generator.random(), -1
        for option in range(first_rule[symbol], first_rule[symbol + 1]):
            if source_words[option] <= rest:
                weight = weights[option] + suffix[first_slot[option], rest - source_words[option]]
                if weight > -np.inf:
                    rule = option
                    uniform -= np.exp(weight - inside[symbol, rest])
                    if uniform < 0:
                        break
        nodes[node, 2], nodes[node, 3] = rule, size
        rest -= source_words[rule]
        for slot in range(first_slot[rule], first_slot[rule + 1] - 1):
            part_length = rest
            if child[slot + 1] >= 0:
                uniform = generator.random()
                for step in range(rest + 1):
                    # Try lengths from both ends inwards, since uneven splits are the likely ones.
                    option = rest - step // 2 if step % 2 else step // 2
                    weight = inside[child[slot], option] + suffix[slot + 1, rest - option]
                    if weight > -np.inf:
                        part_length = option
                        uniform -= np.exp(weight - suffix[slot, rest])
                        if uniform < 0:
                            break
            if size == len(nodes):
                return False
            nodes[size, 0], nodes[size, 1] = child[slot], part_length
            size += 1
            rest -= part_length
        node += 1
    return True


@compiled
def _write_side(
    tables: Tables, nodes: np.ndarray, side: int, stack: np.ndarray, words: np.ndarray, start: int
) -> int:
    """Write a derivation's source (side 0) or target (side 1) into `words`, from index `start`.

    Returns the index after its last word, or -1 if the sentence is too long.
    """
    _, _, _, _, first_item, items = tables
    stack[0, 0], stack[0, 1] = 0, 0  # a node, and how many of its items have been written
    depth, end = 0, start
    while depth >= 0:
        node = stack[depth, 0]
        group = 2 * nodes[node, 2] + side
        index = first_item[group] + stack[depth, 1]
        stack[depth, 1] += 1
        if index == first_item[group + 1]:
            depth -= 1
        elif items[index] < 0:
            depth += 1
            stack[depth, 0], stack[depth, 1] = nodes[node, 3] - 1 - items[index], 0
        elif end - start == MAX_LENGTH:
            return -1
        else:
            words[end] = items[index]
            end += 1
    return end
