"""Does a grammar pair this source with this target? The grammar's form chooses the algorithm."""

from collections.abc import Callable, Sequence

from horseshoe.grammar.parser import Parser
from horseshoe.grammar.rules import Grammar, Pair

Recogniser = Callable[[Sequence[Pair]], list[bool]]


def accepts(grammar: Grammar, pairs: Sequence[Pair]) -> list[bool]:
    """One verdict for each pair."""
    return recogniser(grammar)(pairs)


def recogniser(grammar: Grammar) -> Recogniser:
    """`accepts` for one grammar, prepared once for many calls."""
    if is_binary(grammar):
        from horseshoe.grammar.binary import BinaryRecogniser  # numba is slow to import

        return BinaryRecogniser(grammar).accepts
    parser = Parser(grammar)
    return lambda pairs: [parser.accepts(source, target) for source, target in pairs]


def is_binary(grammar: Grammar) -> bool:
    """Whether every rule has either two symbols and no words, or one word a side."""
    shapes = {(len(rule.children), len(rule.source), len(rule.target)) for rule in grammar.rules}
    return shapes <= {(2, 2, 2), (0, 1, 1)}
