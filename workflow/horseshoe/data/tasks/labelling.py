"""Labelling a user's rows by parsing them with a task's grammar."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from horseshoe.data.audit import listing
from horseshoe.data.rows import UNSCORED, Row
from horseshoe.data.tasks.drawing import Form, rival_answers
from horseshoe.data.tasks.shape_splits import scored_symbols, shape_row
from horseshoe.data.tasks.task import Task
from horseshoe.errors import HorseshoeError
from horseshoe.grammar.parser import Parser, Tree
from horseshoe.grammar.rules import Grammar, Link, Rule, Sentence, Side
from horseshoe.grammar.templates import Template, lexical_rules
from horseshoe.readers.pairs import FileRow, read_pairs


def read_task_file(task: Task, path: Path) -> list[FileRow]:
    rows = read_pairs(path, sentences=not task.marker)
    if not task.marker and (pair := next((row for row in rows if row.source), None)):
        raise HorseshoeError(
            f"{path}:{pair.line}: is a pair, but a row of '{task.name}' is one sentence. "
            "Write one sentence a line."
        )
    return rows


def label_file(task: Task, path: Path, found: Sequence[FileRow] | None = None) -> list[Row]:
    """The file's rows, all of which the grammar must accept. `found` saves reading it again."""
    labeller, rows, rejected = Labeller(task), [], []
    for each in read_task_file(task, path) if found is None else found:
        if row := labeller.label(each.source, each.target):
            rows.append(row)
        else:
            rejected.append(each.line)
    if rejected:
        raise HorseshoeError(
            f"{path}:{rejected[0]}: the grammar '{task.grammar.name}' rejects {len(rejected)} of "
            f"this file's rows (lines {listing(rejected)}). Fix or remove them, extend the "
            "grammar, or give the file under data.tests."
        )
    return rows


def with_rivals(task: Task, row: Row) -> Row:
    if row.scored == UNSCORED:
        return row
    return row._replace(rivals=tuple("".join(words[:1]) for words in rival_answers(task, row)))


class Labeller:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.parser = Parser(task.grammar)
        self.target_parser = Parser(_inverse(task.grammar))
        self.scored_symbols = scored_symbols(task)
        self.forms: dict[int, tuple[Form, Tree, list[Tree]]] = {}
        self.options = cache(self._options)

    def label(self, source: Sentence, target: Sentence) -> Row | None:
        """By the first derivation that gives this row; None if there is none."""
        if self.task.description.unseen_shapes:
            trees = self.target_parser.trees(target)
            return shape_row(self.task, list(target), self._places(trees[0], 0)) if trees else None
        sources = [source] if self.task.marker else self.target_parser.translate(target)
        return next(filter(None, (self._label_pair(each, target) for each in sources)), None)

    def _label_pair(self, source: Sentence, target: Sentence) -> Row | None:
        for tree in self.parser.trees(source):
            # The parser hands out the same tree for every sentence of a template. The entry holds
            # the tree itself, so that its id is never reused.
            if id(tree) not in self.forms:
                self.forms[id(tree)] = Form(self.task, Template.of(tree)), tree, _leaves(tree)
            form, _, leaves = self.forms[id(tree)]
            options = [
                self.options(leaf.symbol, leaf.rule.source if leaf.rule else (source[leaf.start],))
                for leaf in leaves
            ]
            for row in form.rows(np.array(list(product(*options)))):
                if row.target == " ".join(target):
                    return with_rivals(self.task, row)
        return None

    def _options(self, symbol: str, words: Sentence) -> list[int]:
        rules = lexical_rules(self.task.grammar, symbol)
        return [number for number, rule in enumerate(rules) if rule.source == words]

    def _places(self, tree: Tree, phrase_start: int) -> list[int]:
        """Where a sentence could be scored, as `sample_sentences` has it."""
        far = tree.start - phrase_start >= (self.task.description.min_distance or 0)
        has_words = tree.rule is None or tree.rule.source
        own = [tree.start] if far and has_words and tree.symbol in self.scored_symbols else []
        return own + [at for child in tree.children for at in self._places(child, tree.start)]


def _leaves(tree: Tree) -> list[Tree]:
    return [leaf for child in tree.children for leaf in _leaves(child)] or [tree]


def _inverse(grammar: Grammar) -> Grammar:
    """The grammar that translates targets into sources."""

    def renumber(side: Side, slots: list[int]) -> Side:
        return tuple(
            Link(x.symbol, slots.index(x.slot)) if isinstance(x, Link) else x for x in side
        )

    rules = []
    for rule in grammar.rules:
        slots = [item.slot for item in rule.target if isinstance(item, Link)]
        rules.append(Rule(rule.left, renumber(rule.target, slots), renumber(rule.source, slots)))
    return Grammar(grammar.start, tuple(rules), grammar.name)
