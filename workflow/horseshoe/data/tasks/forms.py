"""A task's templates, ready to be filled with words, and the rows that they give."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from horseshoe.data.rows import UNSCORED, Row
from horseshoe.data.tasks.task import Cell, Task
from horseshoe.errors import HorseshoeError
from horseshoe.grammar.rules import Grammar, Side
from horseshoe.grammar.templates import Frame, Slot, Template, Word, lexical_rules, on_path


class Lexicon:
    """The lexical rules of one symbol, as arrays."""

    def __init__(self, grammar: Grammar, symbol: str) -> None:
        rules = lexical_rules(grammar, symbol)
        weights = np.array([rule.weight for rule in rules])
        self.chances = weights / weights.sum()
        self.sides = [
            np.array([_spaced(side) for side in sides], dtype=object)
            for sides in ([rule.source for rule in rules], [rule.target for rule in rules])
        ]
        self.target_lengths = np.array([len(rule.target) for rule in rules])


class Form:
    """One template. A filling is a row of numbers: the lexical rule chosen for each slot."""

    def __init__(self, task: Task, template: Template) -> None:
        self.frame = frame = Frame.of(template)
        self.lexicons = [_lexicon(task, slot.path[-1]) for slot in frame.slots]
        self.capacity = math.prod(len(lexicon.chances) for lexicon in self.lexicons)
        entry, marker = task.entry_of(frame), self._marker(task, template) if task.marker else ""
        self.name = template.bracketed(without=marker)
        if entry is None:
            raise HorseshoeError(
                f"{task.name}: constructions: none matches {self.name}. "
                "End the list with an entry that has no `match`."
            )
        self.cell: Cell = task.cell(marker, entry)
        self.variant = task.variant_of(frame)
        self.before_scored: list[Slot | Word] | None = None
        if marker == task.marker:
            under = [on_path(task.description.score, part.path) for part in frame.target]
            if not any(under):
                raise HorseshoeError(
                    f"{task.name}: score: no word of the target lies under "
                    f"'{task.description.score}' in {self.name}. Widen the pattern."
                )
            self.before_scored = frame.target[: under.index(True)]

    def draw(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """[count, slots]"""
        chances = generator.random((len(self.lexicons), count))
        columns = [
            lexicon.chances.cumsum()[:-1].searchsorted(column, side="right")
            for lexicon, column in zip(self.lexicons, chances, strict=True)
        ]
        return np.array(columns, np.int64).reshape(len(columns), count).T

    def every_filling(self) -> tuple[np.ndarray, np.ndarray]:
        """All fillings, [capacity, slots], and the chance of each."""
        sizes = [len(lexicon.chances) for lexicon in self.lexicons]
        columns = np.indices(sizes).reshape(len(sizes), self.capacity)
        chances = np.ones(self.capacity)
        for lexicon, column in zip(self.lexicons, columns, strict=True):
            chances *= lexicon.chances[column]
        return columns.T, chances

    def rows(self, fillings: np.ndarray) -> Iterator[Row]:
        sides = []
        for side, parts in enumerate(self.frame):
            columns = [
                self.lexicons[part.number].sides[side][fillings[:, part.number]].tolist()
                if isinstance(part, Slot)
                else [part.text + " "] * len(fillings)
                for part in parts
            ]
            sides.append(["".join(words)[:-1] for words in zip(*columns, strict=True)])
        scored = np.full(len(fillings), UNSCORED if self.before_scored is None else 0)
        for part in self.before_scored or ():
            if isinstance(part, Slot):
                scored += self.lexicons[part.number].target_lengths[fillings[:, part.number]]
            else:
                scored += 1
        labels = (*self.cell.labels, self.name)
        for source, target, place in zip(sides[0], sides[1], scored.tolist(), strict=True):
            yield Row(source, target, *labels, place)

    def _marker(self, task: Task, template: Template) -> str:
        last = self.frame.source[-1]
        if isinstance(last, Word):
            return last.text
        endings = {"".join(text.split()[-1:]) for text in self.lexicons[-1].sides[0]}
        if len(endings) > 1:
            raise HorseshoeError(
                f"{task.grammar.name}: {template.bracketed()} does not end in one fixed word. "
                f"End each source with a task marker, such as '{task.marker}'."
            )
        return endings.pop()


@cache
def _lexicon(task: Task, symbol: str) -> Lexicon:
    return Lexicon(task.grammar, symbol)


def _spaced(side: Side) -> str:
    return "".join(f"{word} " for word in side)
