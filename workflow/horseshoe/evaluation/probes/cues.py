"""Finds each rule's *cue* in a row: the token that the rule moves, or agrees with.

In "the yak near my newts smiles", the hierarchical rule's cue for "smiles" is "yak", and the linear
rule's is "newts".
"""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from horseshoe.data.tasks.labelling import Labeller
from horseshoe.data.tasks.task import load_task
from horseshoe.evaluation.probes.probed import RIGHT_RULE, ProbedRun
from horseshoe.grammar.parser import Parser, Tree
from horseshoe.grammar.rules import Link, Sentence


class Cue(NamedTuple):
    """A cue's index in the source, and in the part of the target before the scored token.

    Either is None if the cue does not appear there.
    """

    source: int | None = None
    target: int | None = None


NO_CUE = Cue()
Lineage = tuple[Tree, ...]  # the nodes from a derivation's root down to a word


class CueFinder:
    """Finds cues in the parse trees of each rule's grammar.

    A dataset that does not come from a task has no grammars. There, the cue is the answer itself,
    if the input contains it exactly once.
    """

    def __init__(self, run: ProbedRun) -> None:
        self.run, recipe = run, run.description["recipe"]
        self.parsers: dict[str, Parser] = {}
        if recipe.get("task"):
            task = load_task(recipe["task"])
            labeller = Labeller(task)
            self.parsers = {RIGHT_RULE: labeller.parser}
            self.parsers |= {name: Parser(rival) for name, rival in task.rivals.items()}
            self.sources_of = labeller.target_parser.translate
            self.is_monolingual = all(rule.source == rule.target for rule in task.grammar.rules)

    def cues(self, rows: pd.DataFrame) -> dict[str, list[Cue]]:
        """Returns, for each rule, the cue of each row."""
        cues: dict[str, list[Cue]] = {}
        answers = self.run.answers(rows)
        for number, (source, target, scored) in enumerate(
            zip(rows.source, rows.target, rows.scored, strict=True)
        ):
            given, wanted = tuple(source.split()), tuple(target.split())
            parsed = given or self._unseen_source(wanted)
            for rule, words in answers.items():
                if not words[number]:
                    cue = NO_CUE
                elif self.parsers:
                    cue = _derived(self.parsers[rule], parsed, scored, words[number], bool(given))
                else:
                    cue = _sole_occurrence(given, wanted[:scored], words[number])
                cues.setdefault(rule, []).append(cue)
        return cues

    def _unseen_source(self, sentence: Sentence) -> Sentence:
        """Returns a source that the grammar translates into this sentence, for a row without one.

        It is needed only for parsing. The model never sees it.
        """
        if not self.parsers or self.is_monolingual:
            return sentence
        return next(iter(self.sources_of(sentence)), ())


def _sole_occurrence(source: Sentence, written: Sentence, answer: str) -> Cue:
    """Returns the position of `answer` if the source contains it exactly once, or else `NO_CUE`.

    For a row without a source, the target's earlier tokens are searched instead.
    """
    if (source or written).count(answer) != 1:
        return NO_CUE
    return Cue(source=source.index(answer)) if source else Cue(target=written.index(answer))


def _derived(parser: Parser, source: Sentence, scored: int, answer: str, shown: bool) -> Cue:
    """Returns the cue according to the first parse of `source` that yields `answer`.

    `shown` says whether the model sees the source. If the rule only copies the answer from it, the
    copied token is the cue. If the rule chooses the answer's form, the cue is the earlier token
    that it agrees with or, if there is none, the source token that it translates.
    """
    for tree in parser.trees(source):
        target = list(_target(parser, source, (tree,)))
        if scored >= len(target) or answer not in target[scored][0]:
            continue
        lineage = target[scored][1]
        leaf = lineage[-1]
        rules = parser.grammar.by_left[leaf.symbol]
        if not shown or any(rule.source != rule.target for rule in rules if not rule.children):
            for place, (_, other) in enumerate(target[:scored]):
                if _agree(lineage, other):
                    return Cue(other[-1].start if shown else None, place)
        return Cue(source=leaf.start) if shown and leaf.rule is None else NO_CUE
    return NO_CUE


def _target(
    parser: Parser, source: Sentence, lineage: Lineage
) -> Iterator[tuple[set[str], Lineage]]:
    """Yields, for each target position, the tokens that can stand there and their lineage."""
    node = lineage[-1]
    if node.rule is None:
        for words in zip(*parser.lexicon[node.symbol, source[node.start]], strict=False):
            yield set(words), lineage
        return
    for item in node.rule.target:
        if isinstance(item, Link):
            yield from _target(parser, source, (*lineage, node.children[item.slot]))
        else:
            yield {item}, lineage


def _agree(first: Lineage, second: Lineage) -> bool:
    """Returns whether two tokens agree, judging by the symbols on the path between them.

    All of those symbols, except the lowest common ancestor, must share a feature suffix, as
    Noun_sg, Subject_sg, Predicate_sg and Verb_sg do.
    """
    shared = sum(a is b for a, b in zip(first, second, strict=False))
    between = [first[-1], second[-1], *first[shared:], *second[shared:]]
    return bool(set.intersection(*(set(node.symbol.split("_")[1:]) for node in between)))
