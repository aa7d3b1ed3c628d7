"""Templates: derivation trees without their words."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import count
from typing import NamedTuple

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.parser import Tree
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Link, Rule

MAX_TEMPLATES = 20_000


class Template(NamedTuple):
    """Without a rule, a template is a slot, which any lexical rule of its symbol can fill."""

    symbol: str
    rule: Rule | None = None
    children: tuple["Template", ...] = ()

    @classmethod
    def of(cls, tree: Tree) -> "Template":
        if not tree.children:
            return cls(tree.symbol)
        return cls(tree.symbol, tree.rule, tuple(map(cls.of, tree.children)))

    def bracketed(self, without: str = "") -> str:
        """The source side, as `(Subject Det Noun)`, less the fixed word `without`."""
        if self.rule is None:
            return _escape(self.symbol)
        parts = [
            self.children[item.slot].bracketed(without) if isinstance(item, Link) else _escape(item)
            for item in self.rule.source
            if item != without
        ]
        return f"({' '.join([_escape(self.symbol), *parts])})"


class Slot(NamedTuple):
    number: int  # counted along the source
    path: tuple[str, ...]  # the symbols from the root down to the slot's own


class Word(NamedTuple):
    text: str
    path: tuple[str, ...]


class Frame(NamedTuple):
    """A template's two sides, laid flat."""

    source: list[Slot | Word]
    target: list[Slot | Word]

    @classmethod
    def of(cls, template: Template) -> "Frame":
        numbers = count()

        def flatten(node: Template, above: tuple[str, ...]) -> Frame:
            path = (*above, node.symbol)
            if node.rule is None:
                slot = Slot(next(numbers), path)
                return Frame([slot], [slot])
            children = [flatten(child, path) for child in node.children]
            frame = Frame([], [])
            for side, items in enumerate((node.rule.source, node.rule.target)):
                for item in items:
                    if isinstance(item, Link):
                        frame[side].extend(children[item.slot][side])
                    else:
                        frame[side].append(Word(item, path))
            return frame

        return flatten(template, ())

    @property
    def slots(self) -> list[Slot]:
        return [part for part in self.source if isinstance(part, Slot)]

    def matches(self, pattern: str) -> bool:
        return any(on_path(pattern, part.path) for part in self.source)


def on_path(pattern: str, path: tuple[str, ...]) -> bool:
    """Whether the pattern's symbols (with * for any text) lie along `path`, in that order."""
    below = iter(path)
    return all(any(fnmatchcase(symbol, wanted) for symbol in below) for wanted in pattern.split())


def lexical_rules(grammar: Grammar, symbol: str) -> list[Rule]:
    return [rule for rule in grammar.by_left[symbol] if not rule.children]


def list_templates(grammar: Grammar, max_length: int | None) -> list[tuple[Template, float]]:
    """Every template whose source can be at most `max_length` words, with its probability."""
    lister = _Lister(grammar)
    found: list[_Found] = []
    for length in range(1, (max_length or MAX_LENGTH) + 1):
        lister.cut_short = False
        try:
            found = lister.expand(grammar.start, length)
        except OverflowError:
            raise HorseshoeError(
                f"{grammar.name}: has over {MAX_TEMPLATES:,} templates of up to {length} words. "
                f"Set `max_length: {length - 1}` or less in the task's description."
            ) from None
        if not lister.cut_short:
            break
        lister.known.clear()
    return [(each.template, each.probability) for each in found]


class _Found(NamedTuple):
    template: Template
    length: int
    probability: float


class _Lister:
    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.known: dict[tuple[str, int], list[_Found]] = {}
        self.cut_short = False  # whether the length limit left anything out

    def expand(self, symbol: str, room: int) -> list[_Found]:
        if (symbol, room) in self.known:
            return self.known[symbol, room]
        grammar, found = self.grammar, []
        if words := lexical_rules(grammar, symbol):
            length = min(len(rule.source) for rule in words)
            self.cut_short |= length > room
            if length <= room:
                found.append(_Found(Template(symbol), length, sum(map(grammar.probability, words))))
        for rule in grammar.by_left[symbol]:
            if not rule.children or not all(child in grammar.shortest for child in rule.children):
                continue
            fixed = len(rule.source) - len(rule.children)
            for parts in self._children(rule.children, room - fixed):
                probability = grammar.probability(rule)
                for part in parts:
                    probability *= part.probability
                template = Template(symbol, rule, tuple(part.template for part in parts))
                found.append(_Found(template, fixed + sum(p.length for p in parts), probability))
                if len(found) > MAX_TEMPLATES:
                    raise OverflowError
        self.known[symbol, room] = found
        return found

    def _children(self, symbols: tuple[str, ...], room: int) -> Iterator[tuple[_Found, ...]]:
        if not symbols:
            yield ()
            return
        needed = [self.grammar.shortest[symbol] for symbol in symbols]
        if sum(needed) > room:
            self.cut_short = True
            return
        for first in self.expand(symbols[0], room - sum(needed[1:])):
            for rest in self._children(symbols[1:], room - first.length):
                yield (first, *rest)


def _escape(text: str) -> str:
    return text.replace("(", "-LRB-").replace(")", "-RRB-")
