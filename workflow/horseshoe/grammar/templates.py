"""Templates, which are derivation trees without their words.

"the yak swims" and "my newt sleeps" share the template `(S (Subject Det Noun) Verb)`. A task lists
its grammar's templates once, labels each with its construction, and then makes rows by filling in
words. A `Frame` is a template flattened into a source and a target, ready to be filled.
"""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.parser import Tree
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Link, Rule

MAX_TEMPLATES = 20_000


class Template(NamedTuple):
    """A tree of rules. A node whose `rule` is None is a slot for any lexical rule of its symbol."""

    symbol: str
    rule: Rule | None = None
    children: tuple["Template", ...] = ()

    @classmethod
    def of(cls, tree: Tree) -> "Template":
        """Return the template of a parse tree."""
        if not tree.children:
            return cls(tree.symbol)
        return cls(tree.symbol, tree.rule, tuple(map(cls.of, tree.children)))

    def bracketed(self, without: str = "") -> str:
        """Return the source side as text, such as `(Subject Det Noun)`.

        The fixed word `without` is omitted. Callers use this to leave out the task marker.
        """
        if self.rule is None:
            return _escape(self.symbol)
        parts = [
            self.children[item.slot].bracketed(without) if isinstance(item, Link) else _escape(item)
            for item in self.rule.source
            if item != without
        ]
        return f"({' '.join([_escape(self.symbol), *parts])})"


class Slot(NamedTuple):
    """A position in a frame that is filled by a lexical rule."""

    number: int  # its index among the slots, in source order
    path: tuple[str, ...]  # the symbols from the root down to the slot's own


class Word(NamedTuple):
    """A fixed word in a frame, with the symbols from the root down to the rule that contains it."""

    text: str
    path: tuple[str, ...]


class Frame(NamedTuple):
    """A template's source and target, each as a flat list of slots and fixed words."""

    source: list[Slot | Word]
    target: list[Slot | Word]

    @classmethod
    def of(cls, template: Template) -> "Frame":
        source: list[Slot | Word] = []
        numbers = count()

        def flatten(node: Template, above: tuple[str, ...]) -> list[Slot | Word]:
            """Append the node's source to `source`, and return its target."""
            path = (*above, node.symbol)
            if node.rule is None:
                source.append(Slot(next(numbers), path))
                return source[-1:]
            child_targets = []
            for item in node.rule.source:
                if isinstance(item, Link):
                    child_targets.append(flatten(node.children[item.slot], path))
                else:
                    source.append(Word(item, path))
            target: list[Slot | Word] = []
            for item in node.rule.target:
                target += child_targets[item.slot] if isinstance(item, Link) else [Word(item, path)]
            return target

        return cls(source, flatten(template, ()))

    @property
    def slots(self) -> list[Slot]:
        return [part for part in self.source if isinstance(part, Slot)]

    def matches(self, pattern: str) -> bool:
        """Return whether the path to any part of the source matches `pattern`; see `on_path`."""
        return any(on_path(pattern, part.path) for part in self.source)


@lru_cache(maxsize=100_000)
def on_path(pattern: str, path: tuple[str, ...]) -> bool:
    """Return whether the symbols of `pattern` occur in `path` in that order, with gaps allowed.

    `*` matches any text. So `Subject_* Gapped` matches `("S", "Subject_sg", "Clause", "Gapped")`.
    The result is cached, since hundreds of templates share a few dozen paths.
    """
    below = iter(path)
    return all(any(fnmatchcase(symbol, wanted) for symbol in below) for wanted in pattern.split())


def lexical_rules(grammar: Grammar, symbol: str) -> list[Rule]:
    """Return the rules of `symbol` that contain only words."""
    return [rule for rule in grammar.by_left[symbol] if not rule.children]


def list_templates(grammar: Grammar, max_length: int | None) -> list[tuple[Template, float]]:
    """Return each template that fits a source of `max_length` words, with its probability.

    The length limit is raised one word at a time, so that if there are too many templates, the
    error can name the largest `max_length` that works.
    """
    lister = _TemplateLister(grammar)
    found: list[_SizedTemplate] = []
    for length in range(1, (max_length or MAX_LENGTH) + 1):
        lister.hit_limit = False
        try:
            found = lister.expand(grammar.start, length)
        except OverflowError:
            raise HorseshoeError(
                f"{grammar.name}: has over {MAX_TEMPLATES:,} templates of up to {length} words. "
                f"Set `max_length: {length - 1}` or less in the task's description."
            ) from None
        if not lister.hit_limit:
            break
        lister.cache.clear()
    return [(each.template, each.probability) for each in found]


class _SizedTemplate(NamedTuple):
    """A template, the length of its shortest source, and its probability."""

    template: Template
    length: int
    probability: float


class _TemplateLister:
    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.cache: dict[tuple[str, int], list[_SizedTemplate]] = {}
        self.hit_limit = False  # whether the length limit left anything out

    def expand(self, symbol: str, max_words: int) -> list[_SizedTemplate]:
        """Return the templates of `symbol` that fit in `max_words` source words.

        Raises OverflowError if there are more than `MAX_TEMPLATES`.
        """
        if (symbol, max_words) in self.cache:
            return self.cache[symbol, max_words]
        grammar, found = self.grammar, []
        if words := lexical_rules(grammar, symbol):
            length = min(len(rule.source) for rule in words)
            self.hit_limit |= length > max_words
            if length <= max_words:
                found.append(
                    _SizedTemplate(Template(symbol), length, sum(map(grammar.probability, words)))
                )
        for rule in grammar.by_left[symbol]:
            if not rule.children or not all(child in grammar.shortest for child in rule.children):
                continue
            fixed = len(rule.source) - len(rule.children)
            for parts in self._children(rule.children, max_words - fixed):
                probability = grammar.probability(rule)
                for part in parts:
                    probability *= part.probability
                template = Template(symbol, rule, tuple(part.template for part in parts))
                found.append(
                    _SizedTemplate(template, fixed + sum(p.length for p in parts), probability)
                )
                if len(found) > MAX_TEMPLATES:
                    raise OverflowError
        self.cache[symbol, max_words] = found
        return found

    def _children(
        self, symbols: tuple[str, ...], max_words: int
    ) -> Iterator[tuple[_SizedTemplate, ...]]:
        """Yield each choice of one template for each symbol that fits in `max_words` in all."""
        if not symbols:
            yield ()
            return
        needed = [self.grammar.shortest[symbol] for symbol in symbols]
        if sum(needed) > max_words:
            self.hit_limit = True
            return
        for first in self.expand(symbols[0], max_words - sum(needed[1:])):
            for rest in self._children(symbols[1:], max_words - first.length):
                yield (first, *rest)


def _escape(text: str) -> str:
    """Replace parentheses as the Penn Treebank does, so that they are not read as structure."""
    return text.replace("(", "-LRB-").replace(")", "-RRB-")
