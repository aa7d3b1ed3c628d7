"""What can be wrong with a grammar whose every rule is well formed. Nothing here recurses."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Rule

MAX_NESTING = 100  # symbols within one another over the same source words
MAX_EMPTY_RULES = 1_000  # in one derivation without source words


def fatal_faults(grammar: Grammar) -> list[str]:
    """The faults that the sampler and the parsers assume away."""
    return [*_undefined(grammar), *_start_faults(grammar), *_nesting_faults(grammar)]


def reachable(grammar: Grammar) -> set[str]:
    reached, pending = {grammar.start}, [grammar.start]
    while pending:
        rules = grammar.by_left.get(pending.pop(), [])
        fresh = {child for rule in rules for child in rule.children if child not in reached}
        reached |= fresh
        pending += fresh
    return reached


def _place(grammar: Grammar, rule: Rule) -> str:
    return f"{grammar.name}:{rule.line}"


def _undefined(grammar: Grammar) -> Iterator[str]:
    seen = set(grammar.by_left)
    for rule in grammar.rules:
        for child in rule.children:
            if child not in seen:
                seen.add(child)
                yield (
                    f"{_place(grammar, rule)}: {child} is undefined: it is used as a symbol, but "
                    "has no rules. Add one, mend its spelling, or write it as a word."
                )


def _start_faults(grammar: Grammar) -> Iterator[str]:
    place = _place(grammar, grammar.by_left[grammar.start][0])
    if grammar.start not in grammar.shortest:
        yield (
            f"{place}: the start symbol {grammar.start} is unproductive: none of its derivations "
            "ends, so the grammar has no sentences. Give it a rule that leads to words alone."
        )
    elif grammar.shortest[grammar.start] > MAX_LENGTH:
        yield (
            f"{place}: every sentence is longer than the limit of {MAX_LENGTH} words. "
            "Add shorter rules."
        )


def _nesting_faults(grammar: Grammar) -> Iterator[str]:
    steps = _wordless_steps(grammar)
    try:
        order = list(TopologicalSorter(steps).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        shown = cycle if len(cycle) <= 8 else [*cycle[:6], "...", cycle[-1]]
        yield (
            f"{_place(grammar, steps[cycle[0]][cycle[1]])}: {cycle[0]} derives itself without "
            f"consuming a source word, in the cycle {' -> '.join(shown)}, so a sentence would "
            "have endless analyses. Remove one of these rules, or give it a source word."
        )
        return
    depth: dict[str, int] = {}
    size: dict[str, int] = {}  # of each symbol's largest derivation without source words
    for symbol in order:
        rules = grammar.by_left.get(symbol, [])
        depth[symbol] = 1 + max((depth[child] for child in steps.get(symbol, ())), default=0)
        empty = [rule for rule in rules if not _needed(grammar, rule)]
        size[symbol] = 1 + max((sum(map(size.__getitem__, r.children)) for r in empty), default=0)
        if depth[symbol] > MAX_NESTING:
            excess = f"nests over {MAX_NESTING} symbols deep"
        elif size[symbol] > MAX_EMPTY_RULES:
            excess = f"applies over {MAX_EMPTY_RULES:,} rules"
        else:
            continue
        yield (
            f"{_place(grammar, rules[0])}: {symbol} {excess} without consuming a source word, "
            "which is the limit. Merge some of the rules below it."
        )
        return


def _wordless_steps(grammar: Grammar) -> dict[str, dict[str, Rule]]:
    """For each symbol, the children that can cover all of its source words, and by which rule."""
    steps: dict[str, dict[str, Rule]] = {symbol: {} for symbol in grammar.by_left}
    for rule in grammar.rules:
        needed = _needed(grammar, rule)
        if len(needed) <= 1 and len(rule.children) == len(rule.source):
            for child in needed or rule.children:
                steps[rule.left].setdefault(child, rule)
    return steps


def _needed(grammar: Grammar, rule: Rule) -> list[str]:
    """The words and symbols of a source side that cannot be empty."""
    words = [item for item in rule.source if isinstance(item, str)]
    return words + [child for child in rule.children if grammar.shortest.get(child) != 0]
