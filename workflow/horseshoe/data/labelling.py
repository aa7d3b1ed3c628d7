"""A user's file of pairs as labelled rows of a task."""

from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from horseshoe.data.forms import Form, Row
from horseshoe.data.pair_files import read_pairs
from horseshoe.data.task import Task
from horseshoe.errors import HorseshoeError
from horseshoe.grammar.parser import Parser, Tree
from horseshoe.grammar.rules import Sentence
from horseshoe.grammar.templates import Template, lexical_rules


def label_file(task: Task, path: Path) -> list[Row]:
    labeller, rows, rejected = _Labeller(task), [], []
    for line, source, target in read_pairs(path):
        if row := labeller.label(source, target):
            rows.append(row)
        else:
            rejected.append(line)
    if rejected:
        lines = ", ".join(map(str, rejected[:20])) + (", ..." if len(rejected) > 20 else "")
        raise HorseshoeError(
            f"{path}:{rejected[0]}: the grammar '{task.grammar.name}' rejects {len(rejected)} of "
            f"this file's pairs (lines {lines}). Mend or remove them, or extend the grammar."
        )
    return rows


class _Labeller:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.parser = Parser(task.grammar)
        self.forms: dict[int, tuple[Form, list[Tree]]] = {}
        self.options = cache(self._options)

    def label(self, source: Sentence, target: Sentence) -> Row | None:
        """By the first derivation that gives this pair."""
        for tree in self.parser.trees(source):
            form, leaves = self._form(tree)
            options = [
                self.options(leaf.symbol, leaf.rule.source if leaf.rule else (source[leaf.start],))
                for leaf in leaves
            ]
            for row in form.rows(np.array(list(product(*options)))):
                if row.target == " ".join(target):
                    answers = self.task.rival_targets(row.source) if row.scored >= 0 else []
                    word = answers[0][row.scored : row.scored + 1] if answers else ()
                    return row._replace(rival="".join(word))
        return None

    def _form(self, tree: Tree) -> tuple[Form, list[Tree]]:
        # The parser hands out the same tree for every sentence of a template. The entry holds
        # the tree itself, so that its id is never reused.
        if id(tree) not in self.forms:
            self.forms[id(tree)] = Form(self.task, Template.of(tree)), [tree, *_leaves(tree)]
        form, held = self.forms[id(tree)]
        return form, held[1:]

    def _options(self, symbol: str, words: Sentence) -> list[int]:
        rules = lexical_rules(self.task.grammar, symbol)
        return [number for number, rule in enumerate(rules) if rule.source == words]


def _leaves(tree: Tree) -> list[Tree]:
    return [leaf for child in tree.children for leaf in _leaves(child)] or [tree]
