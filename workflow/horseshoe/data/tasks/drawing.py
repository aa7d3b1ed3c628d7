"""A task's templates, ready to be filled with words, and the rows that they give."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice

import numpy as np

from horseshoe.data.rows import UNSCORED, Row
from horseshoe.data.tasks.task import Cell, Task
from horseshoe.errors import HorseshoeError
from horseshoe.grammar.rules import Grammar, Side
from horseshoe.grammar.templates import (
    Frame,
    Slot,
    Template,
    Word,
    lexical_rules,
    list_templates,
    on_path,
)

MAX_LISTED = 2_000_000  # fillings that may be gone through one by one
LISTED_PER_ROW, LISTED_ANYWAY = 20, 10_000  # fillings that cost no more to list than to draw
PROBES = 2_000  # draws that estimate how much of a pool passes a filter
MAX_BARREN = 200_000  # draws since the last new row, before a larger pool counts as spent

Pool = dict["Form", float]  # each form's weight
Filter = Callable[[Task, Row], Row | None]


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


def task_pool(task: Task) -> Pool:
    templates = list_templates(task.grammar, task.description.max_length)
    return {Form(task, template): probability for template, probability in templates}


def ambiguous(task: Task, row: Row) -> Row | None:
    """Keeps a row on which every rival gives the same target. Other markers need no filter."""
    if row.scored == UNSCORED:
        return row
    target = tuple(row.target.split())
    if row.scored >= len(target) or any(
        each != [target] for each in task.rival_targets(row.source)
    ):
        return None
    return row._replace(rivals=(target[row.scored],) * len(task.rivals))


def disambiguating(task: Task, row: Row) -> Row | None:
    """Keeps a row on which some rival gives a target, with another word at the scored place."""
    wanted = row.answer
    answers = rival_answers(task, row) if wanted else []
    if not any(words and wanted not in words for words in answers):
        return None
    return row._replace(rivals=tuple(wanted if wanted in w else "".join(w[:1]) for w in answers))


def rival_answers(task: Task, row: Row) -> list[list[str]]:
    """For each rival, the word at the scored place of each target that it gives."""
    place = slice(row.scored, row.scored + 1)
    return [["".join(target[place]) for target in each] for each in task.rival_targets(row.source)]


def sample_rows(pool: Pool, count: int, generator: np.random.Generator) -> list[Row]:
    """Independent draws, repeats and all."""
    weights = np.array(list(pool.values()))
    counts = generator.multinomial(count, weights / weights.sum())
    drawn = (form.rows(form.draw(n, generator)) for form, n in zip(pool, counts, strict=True) if n)
    rows = [row for part in drawn for row in part]
    return [rows[number] for number in generator.permutation(count).tolist()]


def passing_share(task: Task, pool: Pool, keep: Filter, probes: int = PROBES) -> float:
    rows = sample_rows(pool, probes, np.random.default_rng(0))
    return sum(keep(task, row) is not None for row in rows) / probes


def draw_rows(
    task: Task, pool: Pool, keep: Filter, count: int, seen: set[str], generator: np.random.Generator
) -> list[Row]:
    """Up to `count` rows that pass the filter, with sources not in `seen`, which gains them."""
    rejected: set[tuple[str, str]] = set()
    capacity = sum(form.capacity for form in pool)
    worth_listing = capacity <= min(MAX_LISTED, LISTED_PER_ROW * count + LISTED_ANYWAY)

    def fresh(rows: Iterator[Row] | list[Row]) -> Iterator[Row]:
        for row in rows:
            if row.source in seen or (row.source, row.target) in rejected:
                continue
            if kept := keep(task, row):
                seen.add(row.source)
                yield kept
            elif capacity <= MAX_LISTED:
                rejected.add((row.source, row.target))

    rows: list[Row] = []
    barren = 0
    while pool and len(rows) < count and barren < MAX_BARREN:
        wanted = count - len(rows)
        draws = max(wanted + wanted // 8, 64, barren)
        found = list(islice(fresh(sample_rows(pool, draws, generator)), wanted))
        rows += found
        barren = 0 if found else barren + draws
        if len(found) < min(wanted, draws // 4) and worth_listing:
            # Nearly spent: going through what is left is quicker, and finds the very last row.
            rows += islice(fresh(_in_drawn_order(pool, generator)), count - len(rows))
            break
    return rows


def _in_drawn_order(pool: Pool, generator: np.random.Generator) -> Iterator[Row]:
    """Every row once, in the order in which independent draws would first give them."""
    rows: list[Row] = []
    waits = []
    for form, weight in pool.items():
        fillings, chances = form.every_filling()
        rows += form.rows(fillings)
        waits.append(generator.exponential(1 / (weight * chances)))
    return (rows[number] for number in np.concatenate(waits).argsort())
