"""A grammar described for its author: its size, its faults, its lengths and some of its pairs."""

from graphlib import CycleError, TopologicalSorter
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.doubts import find_doubts
from horseshoe.grammar.ending import ending_probability
from horseshoe.grammar.faults import fatal_faults, reachable
from horseshoe.grammar.load import grammar_text
from horseshoe.grammar.notation import read_unchecked
from horseshoe.grammar.rules import COUNTLESS, MAX_LENGTH, Grammar
from horseshoe.grammar.sampler import sample_freely

SAMPLES = 1_000
SAMPLES_SHOWN = 5
WORDS_SHOWN = 40  # longer pairs are shown only if there are no others
MAX_EFFORT = 1_000_000  # rules applied in sampling; fewer samples are taken where they are costly


class Report(NamedTuple):
    description: list[str]
    faults: list[str]


def check_grammar(name: str | Path, folder: Path = Path()) -> Report:
    """Describe a grammar, also one that `load_grammar` refuses for its symbols or cycles."""
    reading = read_unchecked(*grammar_text(name, folder))
    grammar = reading.grammar
    fatal = fatal_faults(grammar)
    doubts = find_doubts(reading)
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
