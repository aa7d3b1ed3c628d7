"""The probability that a freely sampled derivation ends."""

from collections import defaultdict
from graphlib import TopologicalSorter
from math import prod

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from horseshoe.grammar.faults import reachable
from horseshoe.grammar.rules import Grammar

MAX_RECURSIVE_SYMBOLS = 1_000  # that all derive one another; each step solves a dense system
MAX_NEWTON_STEPS = 60
# Where derivations only just end, rounding leaves an error near the root of machine precision.
CERTAIN = 1 - 1e-6

Terms = dict[tuple[int, ...], float]  # a symbol's rules: their probability, by their children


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
