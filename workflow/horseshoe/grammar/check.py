"""A grammar described for its author: its size, its faults, its lengths and some of its pairs."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from math import prod
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.load import grammar_text
from horseshoe.grammar.notations.read import read_rules
from horseshoe.grammar.rules import COUNTLESS, MAX_LENGTH, Grammar
from horseshoe.grammar.sampler import sample_freely
from horseshoe.grammar.validation import fatal_errors, find_likely_mistakes, reachable

SAMPLES = 1_000
SAMPLES_SHOWN = 5
WORDS_SHOWN = 40  # longer pairs are shown only if there are no others
MAX_EFFORT = 1_000_000  # rules applied in sampling; fewer samples are taken where they are costly


MAX_RECURSIVE_SYMBOLS = 1_000  # that all derive one another; each step solves a dense system
MAX_NEWTON_STEPS = 60
# Where derivations only just end, rounding leaves an error near the root of machine precision.
CERTAIN = 1 - 1e-6

Terms = dict[tuple[int, ...], float]  # a symbol's rules: their probability, by their children


class Report(NamedTuple):
    description: list[str]
    faults: list[str]


def check_grammar(name: str | Path, folder: Path = Path()) -> Report:
    """Describe a grammar, also one that `load_grammar` refuses for its symbols or cycles."""
    reading = read_rules(*grammar_text(name, folder))
    grammar = reading.grammar
    fatal = fatal_errors(grammar)
    doubts = find_likely_mistakes(reading)
    faults = fatal + doubts.faults + reading.unknown_weights + doubts.unreachable
    description = [
        f"{grammar.name}, read in {reading.notation}",
        f"Rules: {len(grammar.rules):,}. Symbols: {len(grammar.by_left):,}. "
        f"Words: {len(grammar.words):,}. Start symbol: {grammar.start}.",
    ]
    description += [f"Warning: {warning}" for warning in reading.warnings + doubts.tags]
    description.append(_ending(grammar))
    if not fatal:
        description.append(_length_range(grammar))
        try:
            description += _samples(grammar)
        except HorseshoeError as error:
            faults.append(str(error))
    return Report(description, faults)


def _ending(grammar: Grammar) -> str:
    chance = ending_probability(grammar)
    if chance is None:
        return "Whether derivations end is unknown: the recursion is too large or uneven."
    if chance == 1:
        return "Derivations end with probability 1."
    if grammar.start not in grammar.shortest:
        return "Derivations never end."
    shown = f"{chance:.6f}".rstrip("0") if chance > 0.99 else f"{chance:.2g}"
    return (
        f"Derivations end with probability {shown}. Free sampling draws the others again, which "
        "favours short sentences; sample at exact lengths to get long ones."
    )


def _length_range(grammar: Grammar) -> str:
    shortest, longest = grammar.shortest[grammar.start], _longest(grammar)
    if longest is None:
        return f"Source lengths: {shortest} or more, without bound."
    if longest > MAX_LENGTH:
        return f"Source lengths: from {shortest} to beyond the limit of {MAX_LENGTH}."
    return f"Source lengths: from {shortest} to {longest}."


def _longest(grammar: Grammar) -> int | None:
    """The most words in a source; None under recursion, which always adds some."""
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


def _samples(grammar: Grammar) -> list[str]:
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
    """None if too many symbols are mutually recursive, or weights too uneven, to work it out.

    A symbol's chance is the sum, over its rules, of the rule's probability times the product of
    its children's chances. The answer is the least solution of these equations.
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
    chances = [0.0] * len(symbols)
    for group in _recursive_groups(equations):
        if len(group) > MAX_RECURSIVE_SYMBOLS:
            return None
        _solve(group, equations, chances)
    return chances[numbers[grammar.start]] or None  # zero can only be rounding by now


def _recursive_groups(equations: list[Terms]) -> list[list[int]]:
    """Sets of mutually recursive symbols, each after those that it depends on."""
    edges = {(left, c) for left, terms in enumerate(equations) for term in terms for c in term}
    ends = np.array(sorted(edges), dtype=np.int32).reshape(-1, 2).T
    graph = coo_array((np.ones(len(edges)), tuple(ends)), shape=(len(equations),) * 2)
    labels = connected_components(graph, connection="strong")[1].tolist()
    groups = defaultdict(list)
    for symbol, label in enumerate(labels):
        groups[label].append(symbol)
    order: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(groups, ()))
    for left, child in edges:
        if labels[left] != labels[child]:
            order.add(labels[left], labels[child])
    return [groups[label] for label in order.static_order()]


def _solve(group: list[int], equations: list[Terms], chances: list[float]) -> None:
    """Newton's method, which rises from zero to the least solution where iteration would crawl."""
    places = {symbol: place for place, symbol in enumerate(group)}
    for _ in range(MAX_NEWTON_STEPS):
        residual = -np.array([chances[symbol] for symbol in group])
        slopes = np.eye(len(group))
        for symbol, place in places.items():
            for children, probability in equations[symbol].items():
                factors = [chances[child] for child in children]
                residual[place] += probability * prod(factors)
                for at, child in enumerate(children):
                    if child in places:
                        others = prod(factors[:at]) * prod(factors[at + 1 :])
                        slopes[place, places[child]] -= probability * others
        if residual.max() < 1e-15:
            break
        try:
            step = np.linalg.solve(slopes, residual)
        except np.linalg.LinAlgError:
            break
        for symbol, place in places.items():
            chances[symbol] = min(1.0, chances[symbol] + max(0.0, float(step[place])))
    for symbol in group:
        if chances[symbol] > CERTAIN:
            chances[symbol] = 1.0
