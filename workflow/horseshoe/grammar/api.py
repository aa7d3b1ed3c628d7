"""A grammar as the Python API hands it out: sentences are plain text."""

from functools import cached_property
from itertools import islice
from pathlib import Path

from horseshoe.grammar import load
from horseshoe.grammar.lengths import sample_at_length
from horseshoe.grammar.parser import Parser, recogniser
from horseshoe.grammar.rules import Grammar
from horseshoe.grammar.sampler import sample_freely


class GrammarHandle:
    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._accepts = recogniser(grammar)

    @cached_property
    def _parser(self) -> Parser:
        return Parser(self._grammar)

    def sample(self, count: int, length: int | None = None, seed: int = 0) -> list[tuple[str, str]]:
        """`count` pairs of source and target; with `length`, of that many source words."""
        grammar = self._grammar
        pairs = (
            sample_freely(grammar, seed)
            if length is None
            else sample_at_length(grammar, length, seed)
        )
        return [(" ".join(source), " ".join(target)) for source, target in islice(pairs, count)]

    def accepts(self, source: str, target: str) -> bool:
        return self._accepts([(tuple(source.split()), tuple(target.split()))])[0]

    def translate(self, source: str) -> list[str]:
        """Every target that the grammar pairs with `source`."""
        return [" ".join(target) for target in self._parser.translate(tuple(source.split()))]


def load_grammar(name: str | Path) -> GrammarHandle:
    """A grammar from a path or a built-in name."""
    return GrammarHandle(load.load_grammar(name))
