"""Parsing and translating with any synchronous grammar.

`accepts` and `recogniser` decide whether a grammar derives a pair. They use the fast recogniser in
`binary.py` where the grammar allows it, and otherwise `Parser`.

`Parser` handles rules with any number of symbols and words. It parses the source into a packed
forest with Earley's algorithm, and then matches the target against that forest. Words that the
grammar treats alike, such as all singular nouns, form a *word class*. The forest depends only on
the sentence's *signature*, its sequence of word classes, so one cached parse serves many sentences.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Link, Pair, Rule, Sentence

MAX_EDGES = 300_000  # the most edges in one sentence's forest
MAX_MATCHES = 3_000_000  # the most steps in parsing one source, or in matching one target
MAX_DERIVATIONS = 1_000  # the most trees or translations that are listed for one sentence

Recogniser = Callable[[Sequence[Pair]], list[bool]]

Node = tuple[str, int, int]  # a symbol over source words [start, end)
Edge = tuple[Rule | None, tuple[Node, ...]]  # a rule and its children; (None, ()) for one word
Forest = dict[Node, list[Edge]]
Item = tuple[int, int, int]  # an Earley item: rule number, position of the dot, start position
# The symbols that rewrite to a word, and the word itself if a longer rule also contains it.
WordClass = tuple[frozenset[str], str | None]


def accepts(grammar: Grammar, pairs: Sequence[Pair]) -> list[bool]:
    """Return whether the grammar derives each pair."""
    return recogniser(grammar)(pairs)


def recogniser(grammar: Grammar) -> Recogniser:
    """Return `accepts` as a function of the pairs alone, with the grammar prepared only once."""
    if is_binary(grammar):
        from horseshoe.grammar.binary import BinaryRecogniser  # numba is slow to import

        return BinaryRecogniser(grammar).accepts
    return Parser(grammar).accepts_all


def is_binary(grammar: Grammar) -> bool:
    """Return whether every rule has either two symbols and no words, or one word on each side."""
    shapes = {(len(rule.children), len(rule.source), len(rule.target)) for rule in grammar.rules}
    return shapes <= {(2, 2, 2), (0, 1, 1)}


class Tree(NamedTuple):
    """A parse tree of a source, or a subtree that begins at position `start`.

    If `rule` is None, the tree is a leaf that covers the single word at `start`. The word is not
    stored, so that sentences with the same signature can share their trees.
    """

    symbol: str
    start: int
    rule: Rule | None
    children: tuple["Tree", ...]


class Parser:
    """A parser for any grammar. `lexicon[symbol, word]` lists the targets of one source word."""

    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.lexicon: dict[tuple[str, str], list[Sentence]] = defaultdict(list)
        self._rules: list[Rule] = []
        self._expansions: dict[str, list[int]] = defaultdict(list)
        symbols: dict[str, set[str]] = defaultdict(set)
        for rule in grammar.rules:
            if len(rule.source) == 1 and isinstance(word := rule.source[0], str):
                self.lexicon[rule.left, word].append(tuple(map(str, rule.target)))
                symbols[word].add(rule.left)
            else:
                self._expansions[rule.left].append(len(self._rules))
                self._rules.append(rule)
        in_phrasal_rules = {item for rule in self._rules for item in rule.source}
        self._word_classes: list[WordClass] = [(frozenset(), None)]  # class 0: unknown words
        self._class_of: dict[str, int] = defaultdict(int)
        numbers: dict[WordClass, int] = {}
        for word in grammar.words:
            word_class = (frozenset(symbols[word]), word if word in in_phrasal_rules else None)
            self._class_of[word] = numbers.setdefault(word_class, len(numbers) + 1)
        self._word_classes += numbers
        self._forest = lru_cache(maxsize=64)(self._parse)
        self._trees = lru_cache(maxsize=50_000)(self._list_trees)
        self._target_layouts = lru_cache(maxsize=50_000)(self._list_target_layouts)
        # Walking a forest can recurse as deep as the sentence is long, a few frames for each level.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 40 * MAX_LENGTH))

    def accepts(self, source: Sentence, target: Sentence) -> bool:
        """Return whether the grammar derives this pair."""
        forest = self._forest(self._signature(source))
        ends: dict[tuple[Node, int], set[int]] = {}
        budget = MAX_MATCHES

        def match(node: Node, start: int) -> set[int]:
            """Return where in the target a translation of `node` that begins at `start` can end."""
            nonlocal budget
            if (node, start) not in ends:
                found = ends[node, start] = set()
                for rule, children in forest[node]:
                    sides = [rule.target] if rule else self.lexicon[node[0], source[node[1]]]
                    for side in sides:
                        positions = {start}
                        for item in side:
                            budget -= len(positions)
                            if isinstance(item, Link):
                                positions = {
                                    e
                                    for position in positions
                                    for e in match(children[item.slot], position)
                                }
                            else:
                                positions = {
                                    position + 1
                                    for position in positions
                                    if target[position : position + 1] == (item,)
                                }
                        found |= positions
                if budget < 0:
                    raise self._too_ambiguous(len(source))
            return ends[node, start]

        try:
            return bool(forest) and len(target) in match((self.grammar.start, 0, len(source)), 0)
        except RecursionError:
            raise self._too_deep() from None

    def accepts_all(self, pairs: Sequence[Pair]) -> list[bool]:
        """Return whether the grammar derives each pair."""
        # Only a few forests are cached, so take the sources with the same signature together.
        order = sorted(range(len(pairs)), key=lambda row: self._signature(pairs[row][0]))
        verdicts = [False] * len(pairs)
        for row in order:
            verdicts[row] = self.accepts(*pairs[row])
        return verdicts

    def trees(self, source: Sentence) -> list[Tree]:
        """Return every parse tree of `source`. The list is cached, so do not modify it."""
        return self._trees(self._signature(source))

    def translate(self, source: Sentence) -> list[Sentence]:
        """Return every target that the grammar pairs with `source`, in a fixed order."""
        targets: dict[Sentence, None] = {}
        for layout in self._target_layouts(self._signature(source)):
            options = [
                self.lexicon[part.symbol, source[part.start]] if isinstance(part, Tree) else part
                for part in layout
            ]
            for choice in product(*options):
                targets[sum(choice, ())] = None
                if len(targets) > MAX_DERIVATIONS:
                    raise self._too_ambiguous(len(source))
        return list(targets)

    def _signature(self, source: Sentence) -> tuple[int, ...]:
        """Return the number of each word's class."""
        if len(source) > MAX_LENGTH:
            raise HorseshoeError(f"a sentence has {len(source)} words; the limit is {MAX_LENGTH}.")
        return tuple(map(self._class_of.__getitem__, source))

    def _list_target_layouts(self, signature: tuple[int, ...]) -> list[list[Tree | list[Sentence]]]:
        """Return the target of each tree as a list of parts.

        A part is a leaf, which is translated through the lexicon, or a list with one fixed word.
        """
        return [
            [part if isinstance(part, Tree) else [(part,)] for part in target_parts(tree)]
            for tree in self._trees(signature)
        ]

    def _list_trees(self, signature: tuple[int, ...]) -> list[Tree]:
        """Unpack the forest into a list of trees."""
        forest = self._forest(signature)
        cache: dict[Node, list[Tree]] = {}

        def expand(node: Node) -> list[Tree]:
            if node not in cache:
                trees = cache[node] = []
                for rule, children in forest[node]:
                    for subtrees in product(*[expand(child) for child in children]):
                        trees.append(Tree(node[0], node[1], rule, subtrees))
                        if len(trees) > MAX_DERIVATIONS:
                            raise self._too_ambiguous(len(signature))
            return cache[node]

        try:
            return expand((self.grammar.start, 0, len(signature))) if forest else []
        except RecursionError:
            raise self._too_deep() from None

    def _parse(self, signature: tuple[int, ...]) -> Forest:
        """Return the packed forest of the whole source, which is empty if it has no parse."""
        chart, complete = self._earley([self._word_classes[number] for number in signature])
        forest: Forest = {}
        budget = MAX_EDGES

        def splits(item: Item, end: int) -> Iterator[tuple[Node, ...]]:
            """Yield each sequence of child nodes that can lie before the item's dot."""
            number, dot, origin = item
            if dot == 0:
                yield ()
                return
            last = self._rules[number].source[dot - 1]
            for middle in chart[end][item]:
                child = ((last.symbol, middle, end),) if isinstance(last, Link) else ()
                for before in splits((number, dot - 1, origin), middle):
                    yield before + child

        root = (self.grammar.start, 0, len(signature))
        pending = [root] if root in complete else []
        while pending:
            node = pending.pop()
            if node in forest:
                continue
            edges = forest[node] = []
            for item in complete[node]:
                for children in splits(item, node[2]) if item else [()]:
                    edges.append((self._rules[item[0]] if item else None, children))
                    pending += children
                    budget -= 1
                    if budget < 0:
                        raise self._too_ambiguous(len(signature))
        return forest

    def _earley(
        self, words: list[WordClass]
    ) -> tuple[list[dict[Item, set[int]]], dict[Node, list[Item | None]]]:
        """Run Earley's algorithm, and return the chart and the completed nodes.

        `chart[end][item]` holds the positions at which the item's last matched part began.
        `complete[node]` holds the items that derive the node, with None for a single word.
        """
        chart: list[dict[Item, set[int]]] = [{} for _ in range(len(words) + 1)]
        agendas: list[list[Item]] = [[] for _ in chart]
        waiting: list[dict[str, list[Item]]] = [{} for _ in chart]
        complete: dict[Node, list[Item | None]] = {}
        budget = MAX_MATCHES

        def advance(item: Item, middle: int, end: int) -> None:
            nonlocal budget
            budget -= 1
            moved = (item[0], item[1] + 1, item[2])
            if moved not in chart[end]:
                chart[end][moved] = set()
                agendas[end].append(moved)
            chart[end][moved].add(middle)

        def predict(symbol: str, position: int) -> None:
            waiting[position][symbol] = []
            agendas[position] += [(number, 0, position) for number in self._expansions[symbol]]

        def finish(node: Node, item: Item | None) -> None:
            if node not in complete:
                complete[node] = []
                for parent in waiting[node[1]][node[0]]:
                    advance(parent, node[1], node[2])
            complete[node].append(item)

        predict(self.grammar.start, 0)
        for position, agenda in enumerate(agendas):
            symbols, word = words[position] if position < len(words) else (frozenset(), None)
            for item in agenda:  # the loop appends to this list
                if budget < 0:
                    raise self._too_ambiguous(len(words))
                rule = self._rules[item[0]]
                if item[1] == len(rule.source):
                    finish((rule.left, item[2], position), item)
                elif isinstance(wanted := rule.source[item[1]], Link):
                    if wanted.symbol not in waiting[position]:
                        predict(wanted.symbol, position)
                    waiting[position][wanted.symbol].append(item)
                    if (wanted.symbol, position, position) in complete:
                        advance(item, position, position)
                elif wanted == word:
                    advance(item, position, position + 1)
            for symbol in waiting[position]:
                if symbol in symbols:
                    finish((symbol, position, position + 1), None)
        return chart, complete

    def _too_deep(self) -> HorseshoeError:
        return HorseshoeError(
            f"{self.grammar.name}: a sentence nests too deeply to be parsed. Use shorter "
            "sentences, or merge the rules that only rename a symbol."
        )

    def _too_ambiguous(self, length: int) -> HorseshoeError:
        return HorseshoeError(
            f"{self.grammar.name}: a sentence of {length} words has too many analyses for the "
            "general parser. Use shorter sentences or a less ambiguous grammar."
        )


def target_parts(tree: Tree) -> Iterator[Tree | str]:
    """Yield the tree's target from left to right, as fixed words and untranslated leaves."""
    if tree.rule is None:
        yield tree
        return
    for item in tree.rule.target:
        if isinstance(item, Link):
            yield from target_parts(tree.children[item.slot])
        else:
            yield item
