"""Labelling a user's own rows by parsing them with a task's grammar.

The parse gives a row all that a sampled row has: its marker, construction and template, the
position of its scored token, and the rivals' answers.
"""

from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path

from horseshoe.data.audit import listing
from horseshoe.data.rows import UNSCORED, Row
from horseshoe.data.tasks.drawing import TaskTemplate, rival_answers
from horseshoe.data.tasks.shape_splits import scored_symbols, shape_row
from horseshoe.data.tasks.task import Task
from horseshoe.errors import HorseshoeError
from horseshoe.grammar.parser import Parser, Tree
from horseshoe.grammar.rules import Grammar, Link, Rule, Sentence, Side
from horseshoe.grammar.templates import Template, lexical_rules
from horseshoe.readers.pairs import FileRow, read_pairs


def read_task_file(task: Task, path: Path) -> list[FileRow]:
    """Return a file's rows: pairs if the task has a marker, and otherwise single sentences."""
    rows = read_pairs(path, sentences=not task.marker)
    if not task.marker and (pair := next((row for row in rows if row.source), None)):
        raise HorseshoeError(
            f"{path}:{pair.line}: is a pair, but a row of '{task.name}' is one sentence. "
            "Write one sentence a line."
        )
    return rows


def label_file(task: Task, path: Path, file_rows: Sequence[FileRow] | None = None) -> list[Row]:
    """Return the file's rows with their labels, and raise if the grammar rejects any.

    Pass `file_rows` if the file has already been read.
    """
    labeller, rows, rejected = Labeller(task), [], []
    for each in read_task_file(task, path) if file_rows is None else file_rows:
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
    """Return the row with each rival's answer filled in, which is empty if it has no parse."""
    if row.scored == UNSCORED:
        return row
    return row._replace(rivals=tuple("".join(words[:1]) for words in rival_answers(task, row)))


class Labeller:
    """Labels rows for one task. `parser` parses sources, and `target_parser` parses targets."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.parser = Parser(task.grammar)
        self.target_parser = Parser(_inverse(task.grammar))
        self.scored_symbols = scored_symbols(task)
        self.templates: dict[int, tuple[TaskTemplate, Tree, list[Tree]]] = {}
        self.options = cache(self._matching_rules)

    def label(self, source: Sentence, target: Sentence) -> Row | None:
        """Return the row as labelled by its first derivation, or None if the grammar rejects it."""
        if self.task.description.unseen_shapes:
            trees = self.target_parser.trees(target)
            return (
                shape_row(self.task, list(target), self._scorable_positions(trees[0], 0))
                if trees
                else None
            )
        sources = [source] if self.task.marker else self.target_parser.translate(target)
        return next(filter(None, (self._label_pair(each, target) for each in sources)), None)

    def _label_pair(self, source: Sentence, target: Sentence) -> Row | None:
        for tree in self.parser.trees(source):
            # The parser returns the same tree object for all sentences of a template, so its id is
            # a cheap cache key. The entry keeps the tree alive, so that the id is never reused.
            if id(tree) not in self.templates:
                self.templates[id(tree)] = (
                    TaskTemplate(self.task, Template.of(tree)),
                    tree,
                    _leaves(tree),
                )
            template, _, leaves = self.templates[id(tree)]
            options = [
                self.options(leaf.symbol, leaf.rule.source if leaf.rule else (source[leaf.start],))
                for leaf in leaves
            ]
            for row in map(template.row, product(*options)):
                if row.target == " ".join(target):
                    return with_rivals(self.task, row)
        return None

    def _matching_rules(self, symbol: str, words: Sentence) -> list[int]:
        """Return the numbers of the symbol's lexical rules whose source is `words`."""
        rules = lexical_rules(self.task.grammar, symbol)
        return [number for number, rule in enumerate(rules) if rule.source == words]

    def _scorable_positions(self, tree: Tree, phrase_start: int) -> list[int]:
        """Return the positions that could be scored, by the same test as `sample_sentences`."""
        far = tree.start - phrase_start >= (self.task.description.min_distance or 0)
        has_words = tree.rule is None or tree.rule.source
        own = [tree.start] if far and has_words and tree.symbol in self.scored_symbols else []
        return own + [
            position
            for child in tree.children
            for position in self._scorable_positions(child, tree.start)
        ]


def _leaves(tree: Tree) -> list[Tree]:
    return [leaf for child in tree.children for leaf in _leaves(child)] or [tree]


def _inverse(grammar: Grammar) -> Grammar:
    """Return the grammar with its sides swapped, which translates targets into sources."""

    def renumber(side: Side, slots: list[int]) -> Side:
        return tuple(
            Link(x.symbol, slots.index(x.slot)) if isinstance(x, Link) else x for x in side
        )

    rules = []
    for rule in grammar.rules:
        slots = [item.slot for item in rule.target if isinstance(item, Link)]
        rules.append(Rule(rule.left, renumber(rule.target, slots), renumber(rule.source, slots)))
    return Grammar(grammar.start, tuple(rules), grammar.name)
