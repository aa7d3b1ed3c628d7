"""Does a grammar pair this source with this target? The grammar's form chooses the algorithm."""

from collections.abc import Sequence

from horseshoe.grammar.parser import Parser
from horseshoe.grammar.rules import Grammar, Pair


def accepts(grammar: Grammar, pairs: Sequence[Pair]) -> list[bool]:
    """One verdict for each pair."""
    parser = Parser(grammar)
    return [parser.accepts(source, target) for source, target in pairs]
