"""The report that `horseshoe check GRAMMAR` prints.

It gives the grammar's size, its errors and likely typos, the probability that a derivation ends,
the range of sentence lengths, and some sample pairs.
"""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import chain, islice
from math import prod
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import numpy as np

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.load import grammar_text
from horseshoe.grammar.notations.read import read_rules
from horseshoe.grammar.rules import COUNTLESS, MAX_LENGTH, Grammar
from horseshoe.grammar.sampler import sample_freely
from horseshoe.grammar.validation import fatal_errors, find_likely_mistakes, reachable

SAMPLES = 1_000
SAMPLES_SHOWN = 5
WORDS_SHOWN = 40  # longer pairs are shown only if there are no others
MAX_EFFORT = 1_000_000  # sampling stops early once it has applied this many rules

MAX_RECURSIVE_SYMBOLS = 1_000  # in one recursive group; each Newton step is cubic in this
MAX_NEWTON_STEPS = 60
# Probabilities above this are rounded to 1. In a critical grammar such as `S -> S S | a`, Newton's
# method only gets within about the square root of machine precision.
CERTAIN = 1 - 1e-6

# The rules of one symbol, as {the numbers of a rule's children: the rule's probability}.
Terms = dict[tuple[int, ...], float]


class Report(NamedTuple):
    """The lines that describe a grammar, and a message for each problem that was found."""

    description: list[str]
    faults: list[str]


def check_grammar(name: str | Path, folder: Path = Path()) -> Report:
    """Return the report on a grammar, even one that `load_grammar` would reject as invalid.

    This raises only if the file cannot be found, or cannot be read as rules at all.
    """
    grammar_file = read_rules(*grammar_text(name, folder))
    grammar = grammar_file.grammar
    fatal = fatal_errors(grammar)
    mistakes = find_likely_mistakes(grammar_file)
    faults = fatal + mistakes.errors + grammar_file.unknown_weights + mistakes.unreachable
    description = [
        f"{grammar.name}, read in {grammar_file.notation}",
        f"Rules: {len(grammar.rules):,}. Symbols: {len(grammar.by_left):,}. "
        f"Words: {len(grammar.words):,}. Start symbol: {grammar.start}.",
    ]
    description += [f"Warning: {warning}" for warning in grammar_file.warnings + mistakes.warnings]
    description.append(_describe_ending(grammar))
    if not fatal:
        description.append(_describe_lengths(grammar))
        try:
            description += _describe_samples(grammar)
        except HorseshoeError as error:
            faults.append(str(error))
    return Report(description, faults)


def _describe_ending(grammar: Grammar) -> str:
    probability = ending_probability(grammar)
    if probability is None:
        return "Whether derivations end is unknown: the recursion is too large or uneven."
    if probability == 1:
        return "Derivations end with probability 1."
    if grammar.start not in grammar.shortest:
        return "Derivations never end."
    shown = f"{probability:.6f}".rstrip("0") if probability > 0.99 else f"{probability:.2g}"
    return (
        f"Derivations end with probability {shown}. Free sampling draws the others again, which "
        "favours short sentences; sample at exact lengths to get long ones."
    )


def _describe_lengths(grammar: Grammar) -> str:
    shortest, longest = grammar.shortest[grammar.start], _longest_source(grammar)
    if longest is None:
        return f"Source lengths: {shortest} or more, without bound."
    if longest > MAX_LENGTH:
        return f"Source lengths: from {shortest} to beyond the limit of {MAX_LENGTH}."
    return f"Source lengths: from {shortest} to {longest}."


def _longest_source(grammar: Grammar) -> int | None:
    """Return the length of the longest source, or None if recursion makes it unbounded."""
    rules = [rule for rule in grammar.rules if grammar.shortest.keys() >= set(rule.children)]
    useful = Grammar(grammar.start, tuple(rules))
    uses = {
        symbol: {child for rule in useful.by_left[symbol] for child in rule.children}
        for symbol in reachable(useful)
    }
    longest: dict[str, int] = {}
    try:
        for symbol in TopologicalSorter(uses).static_order():
            lengths = (
                len(rule.source) + sum(longest[child] - 1 for child in rule.children)
                for rule in useful.by_left[symbol]
            )
            longest[symbol] = min(max(lengths), COUNTLESS)
    except CycleError:
        return None
    return longest[grammar.start]


def _describe_samples(grammar: Grammar) -> list[str]:
    """Return lines with the length statistics of sampled pairs, and a few of the pairs."""
    pairs = list(islice(sample_freely(grammar, seed=0, effort=MAX_EFFORT), SAMPLES))
    lines = []
    for side, sentences in zip(("Sources", "Targets"), zip(*pairs, strict=True), strict=True):
        lengths = sorted(map(len, sentences))
        lines.append(
            f"{side} in {len(pairs):,} samples: shortest {lengths[0]}, median "
            f"{median_low(lengths)}, 95th percentile {lengths[len(lengths) * 95 // 100]}, "
            f"longest {lengths[-1]}."
        )
    distinct = sorted(dict.fromkeys(pairs), key=lambda pair: len(pair[0]) > WORDS_SHOWN)
    shown = [f"  {' '.join(source)}\t{' '.join(target)}" for source, target in distinct]
    return [*lines, "Sample pairs:", *shown[:SAMPLES_SHOWN]]


def ending_probability(grammar: Grammar) -> float | None:
    """Return the probability that a derivation ends, when rules are chosen by their weights.

    For each symbol, this is the sum over its rules of the rule's probability times the product of
    its children's ending probabilities. The answer is the least solution of these equations.

    Returns None if too many symbols are mutually recursive, or the weights are too extreme.
    """
    if grammar.start not in grammar.shortest:
        return 0.0
    symbols = sorted(reachable(grammar) & grammar.shortest.keys())
    numbers = {symbol: number for number, symbol in enumerate(symbols)}
    equations: list[Terms] = [defaultdict(float) for _ in symbols]
    for rule in grammar.rules:
        if rule.left in numbers and all(child in numbers for child in rule.children):
            children = tuple(sorted(numbers[child] for child in rule.children))
            equations[numbers[rule.left]][children] += grammar.probability(rule)
    probabilities = [0.0] * len(symbols)
    for group in _recursive_groups(equations):
        if len(group) > MAX_RECURSIVE_SYMBOLS:
            return None
        _solve(group, equations, probabilities)
    # The start symbol is productive, so a result of zero is a rounding error.
    return probabilities[numbers[grammar.start]] or None


def _recursive_groups(equations: list[Terms]) -> list[list[int]]:
    """Return the groups of mutually recursive symbols, each after the groups that it depends on.

    These are the strongly connected components, found by Kosaraju's algorithm. SciPy has it too,
    but importing SciPy takes longer than the whole of the rest of the check.
    """
    parents: list[set[int]] = [set() for _ in equations]
    for symbol, terms in enumerate(equations):
        for child in chain.from_iterable(terms):
            parents[child].add(symbol)

    # A depth-first search from children to parents, which lists the symbols as it leaves them.
    finished, visited = [], set()
    stack = [(symbol, False) for symbol in range(len(equations))]
    while stack:
        symbol, is_leaving = stack.pop()
        if is_leaving:
            finished.append(symbol)
        elif symbol not in visited:
            visited.add(symbol)
            stack += [(symbol, True), *((parent, False) for parent in parents[symbol])]

    # In the reverse of that order, a symbol's group is its descendants that have no group yet.
    groups, ungrouped = [], set(finished)
    for root in reversed(finished):
        if root in ungrouped:
            ungrouped.remove(root)
            group = [root]
            for symbol in group:  # the loop appends to this list
                children = ungrouped.intersection(chain.from_iterable(equations[symbol]))
                ungrouped -= children
                group += children
            groups.append(sorted(group))
    return groups


def _solve(group: list[int], equations: list[Terms], probabilities: list[float]) -> None:
    """Fill in `probabilities` for one group of mutually recursive symbols.

    Newton's method, started at zero, converges to the least solution. Plain fixed-point iteration
    would too, but very slowly for a grammar whose derivations only just end.
    """
    index_of = {symbol: index for index, symbol in enumerate(group)}
    for _ in range(MAX_NEWTON_STEPS):
        residual = -np.array([probabilities[symbol] for symbol in group])
        jacobian = np.eye(len(group))
        for symbol, index in index_of.items():
            for children, probability in equations[symbol].items():
                factors = [probabilities[child] for child in children]
                residual[index] += probability * prod(factors)
                for position, child in enumerate(children):
                    if child in index_of:
                        others = prod(factors[:position]) * prod(factors[position + 1 :])
                        jacobian[index, index_of[child]] -= probability * others
        if residual.max() < 1e-15:
            break
        try:
            step = np.linalg.solve(jacobian, residual)
        except np.linalg.LinAlgError:
            break
        for symbol, index in index_of.items():
            probabilities[symbol] = min(1.0, probabilities[symbol] + max(0.0, float(step[index])))
    for symbol in group:
        if probabilities[symbol] > CERTAIN:
            probabilities[symbol] = 1.0
