"""Does a grammar pair this source with this target? The grammar's form chooses the algorithm."""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Link, Pair, Rule, Sentence

MAX_EDGES = 300_000  # in one sentence's forest
MAX_MATCHES = 3_000_000  # steps of matching one target
MAX_DERIVATIONS = 1_000  # of one sentence, where they are listed

Recogniser = Callable[[Sequence[Pair]], list[bool]]

Node = tuple[str, int, int]  # a symbol over source words [start, end)
Edge = tuple[Rule | None, tuple[Node, ...]]  # no rule: a single word, found in the lexicon
Forest = dict[Node, list[Edge]]
Item = tuple[int, int, int]  # rule number, dot, origin
WordClass = tuple[frozenset[str], str | None]  # its symbols, and itself if a longer rule spells it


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


class Tree(NamedTuple):
    """One derivation of a source. A tree without a rule is the source's word at `start`."""

    symbol: str
    start: int
    rule: Rule | None
    children: tuple["Tree", ...]


class Parser:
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
        spelt = {item for rule in self._rules for item in rule.source}
        self._word_classes: list[WordClass] = [(frozenset(), None)]  # class 0: unknown words
        self._class_of: dict[str, int] = defaultdict(int)
        numbers: dict[WordClass, int] = {}
        for word in grammar.words:
            word_class = (frozenset(symbols[word]), word if word in spelt else None)
            self._class_of[word] = numbers.setdefault(word_class, len(numbers) + 1)
        self._word_classes += numbers
        self._forest = lru_cache(maxsize=64)(self._parse)
        self._trees = lru_cache(maxsize=50_000)(self._list_trees)
        self._frames = lru_cache(maxsize=50_000)(self._list_frames)
        # Walks over a forest are as deep as the sentence is long, a few frames a level.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 40 * MAX_LENGTH))

    def accepts(self, source: Sentence, target: Sentence) -> bool:
        forest = self._forest(self._signature(source))
        ends: dict[tuple[Node, int], set[int]] = {}
        budget = MAX_MATCHES

        def match(node: Node, start: int) -> set[int]:
            """Where in the target a translation of `node` can end, begun at `start`."""
            nonlocal budget
            if (node, start) not in ends:
                found = ends[node, start] = set()
                for rule, children in forest[node]:
                    sides = [rule.target] if rule else self.lexicon[node[0], source[node[1]]]
                    for side in sides:
                        places = {start}
                        for item in side:
                            budget -= len(places)
                            if isinstance(item, Link):
                                places = {
                                    e for at in places for e in match(children[item.slot], at)
                                }
                            else:
                                places = {at + 1 for at in places if target[at : at + 1] == (item,)}
                        found |= places
                if budget < 0:
                    raise self._too_ambiguous(len(source))
            return ends[node, start]

        try:
            return bool(forest) and len(target) in match((self.grammar.start, 0, len(source)), 0)
        except RecursionError:
            raise self._too_deep() from None

    def trees(self, source: Sentence) -> list[Tree]:
        """Every derivation of `source`."""
        return self._trees(self._signature(source))

    def translate(self, source: Sentence) -> list[Sentence]:
        """Every target that the grammar pairs with `source`, in a fixed order."""
        targets: dict[Sentence, None] = {}
        for frame in self._frames(self._signature(source)):
            options = [
                self.lexicon[part.symbol, source[part.start]] if isinstance(part, Tree) else part
                for part in frame
            ]
            for choice in product(*options):
                targets[sum(choice, ())] = None
                if len(targets) > MAX_DERIVATIONS:
                    raise self._too_ambiguous(len(source))
        return list(targets)

    def _signature(self, source: Sentence) -> tuple[int, ...]:
        if len(source) > MAX_LENGTH:
            raise HorseshoeError(f"a sentence has {len(source)} words; the limit is {MAX_LENGTH}.")
        return tuple(map(self._class_of.__getitem__, source))

    def _list_frames(self, signature: tuple[int, ...]) -> list[list[Tree | list[Sentence]]]:
        return [
            [part if isinstance(part, Tree) else [(part,)] for part in target_parts(tree)]
            for tree in self._trees(signature)
        ]

    def _list_trees(self, signature: tuple[int, ...]) -> list[Tree]:
        forest = self._forest(signature)
        known: dict[Node, list[Tree]] = {}

        def expand(node: Node) -> list[Tree]:
            if node not in known:
                trees = known[node] = []
                for rule, children in forest[node]:
                    for subtrees in product(*[expand(child) for child in children]):
                        trees.append(Tree(node[0], node[1], rule, subtrees))
                        if len(trees) > MAX_DERIVATIONS:
                            raise self._too_ambiguous(len(signature))
            return known[node]

        try:
            return expand((self.grammar.start, 0, len(signature))) if forest else []
        except RecursionError:
            raise self._too_deep() from None

    def _parse(self, signature: tuple[int, ...]) -> Forest:
        """The derivations of the whole source, packed; empty if there are none."""
        chart, complete = self._earley([self._word_classes[number] for number in signature])
        forest: Forest = {}
        budget = MAX_EDGES

        def splits(item: Item, end: int) -> Iterator[tuple[Node, ...]]:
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
        """The items ending at each place, with where their last part began; and finished nodes."""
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

        def predict(symbol: str, place: int) -> None:
            waiting[place][symbol] = []
            agendas[place] += [(number, 0, place) for number in self._expansions[symbol]]

        def finish(node: Node, item: Item | None) -> None:
            if node not in complete:
                complete[node] = []
                for parent in waiting[node[1]][node[0]]:
                    advance(parent, node[1], node[2])
            complete[node].append(item)

        predict(self.grammar.start, 0)
        for place, agenda in enumerate(agendas):
            symbols, word = words[place] if place < len(words) else (frozenset(), None)
            for item in agenda:  # grows as it is read
                if budget < 0:
                    raise self._too_ambiguous(len(words))
                rule = self._rules[item[0]]
                if item[1] == len(rule.source):
                    finish((rule.left, item[2], place), item)
                elif isinstance(wanted := rule.source[item[1]], Link):
                    if wanted.symbol not in waiting[place]:
                        predict(wanted.symbol, place)
                    waiting[place][wanted.symbol].append(item)
                    if (wanted.symbol, place, place) in complete:
                        advance(item, place, place)
                elif wanted == word:
                    advance(item, place, place + 1)
            for symbol in waiting[place]:
                if symbol in symbols:
                    finish((symbol, place, place + 1), None)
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
    """The target from left to right: fixed words, and leaves that the lexicon translates."""
    if tree.rule is None:
        yield tree
        return
    for item in tree.rule.target:
        if isinstance(item, Link):
            yield from target_parts(tree.children[item.slot])
        else:
            yield item
