"""Drawing rows from a task's templates, and filtering them by the rivals' answers.

A `TaskTemplate` is a derivation tree with a slot for each word. A *filling* chooses a lexical rule
for every slot, and so gives one row. A *pool* is a set of templates with their sampling weights.
`draw_rows` draws distinct rows from a pool, and keeps those that pass a filter: `ambiguous` for
training and validation, or `disambiguating` for the OOD set.
"""

import math
from collections.abc import Callable, Iterator, Sequence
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

MAX_LISTED = 2_000_000  # the most rows that a pool may have if it is to be enumerated
# Enumerating a pool is no slower than sampling it if it has at most this many rows for each row
# that is wanted, plus this many more.
LISTED_PER_ROW, LISTED_ANYWAY = 20, 10_000
TRIAL_DRAWS = 2_000  # draws that estimate what fraction of a pool passes a filter
TEMPLATE_TRIAL_DRAWS = 64  # draws that test whether any row of a template passes a filter
MAX_FRUITLESS_DRAWS = 200_000  # a pool counts as exhausted after this many draws without a new row

Pool = dict["TaskTemplate", float]  # each template's sampling weight
# A filter returns the row with its rivals' answers filled in, or None to reject it.
Filter = Callable[[Task, Row], Row | None]


class Lexicon:
    """The lexical rules of one symbol, as arrays that are indexed by the rule's number.

    `sides` holds their sources and their targets as text, with a space after each word.
    """

    def __init__(self, grammar: Grammar, symbol: str) -> None:
        rules = lexical_rules(grammar, symbol)
        weights = np.array([rule.weight for rule in rules])
        self.probabilities = weights / weights.sum()
        self.sides = [
            np.array([_with_spaces(side) for side in sides], dtype=object)
            for sides in ([rule.source for rule in rules], [rule.target for rule in rules])
        ]
        self.target_lengths = np.array([len(rule.target) for rule in rules])


class TaskTemplate:
    """A template with what the task says about it: its labels, and which token is scored.

    `capacity` is its number of distinct fillings. `before_scored` holds the parts of the target
    before the scored token, or is None if the template's rows are not scored.
    """

    def __init__(self, task: Task, template: Template) -> None:
        self.frame = frame = Frame.of(template)
        self.lexicons = [_lexicon(task, slot.path[-1]) for slot in frame.slots]
        self.capacity = math.prod(len(lexicon.probabilities) for lexicon in self.lexicons)
        entry, marker = (
            task.entry_of(frame),
            self._find_marker(task, template) if task.marker else "",
        )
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
            is_scored = [on_path(task.description.score, part.path) for part in frame.target]
            if not any(is_scored):
                raise HorseshoeError(
                    f"{task.name}: score: no word of the target lies under "
                    f"'{task.description.score}' in {self.name}. Widen the pattern."
                )
            self.before_scored = frame.target[: is_scored.index(True)]

    def draw(self, count: int, generator: np.random.Generator) -> np.ndarray:
        """Return `count` random fillings, as rule numbers with shape [count, slots]."""
        uniforms = generator.random((len(self.lexicons), count))
        columns = [
            lexicon.probabilities.cumsum()[:-1].searchsorted(column, side="right")
            for lexicon, column in zip(self.lexicons, uniforms, strict=True)
        ]
        return np.array(columns, np.int64).reshape(len(columns), count).T

    def every_filling(self) -> tuple[np.ndarray, np.ndarray]:
        """Return all the fillings, with shape [capacity, slots], and the probability of each."""
        sizes = [len(lexicon.probabilities) for lexicon in self.lexicons]
        columns = np.indices(sizes).reshape(len(sizes), self.capacity)
        probabilities = np.ones(self.capacity)
        for lexicon, column in zip(self.lexicons, columns, strict=True):
            probabilities *= lexicon.probabilities[column]
        return columns.T, probabilities

    def rows(self, fillings: np.ndarray) -> Iterator[Row]:
        """Yield the row that each filling gives, without the rivals' answers."""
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
        for source, target, position in zip(sides[0], sides[1], scored.tolist(), strict=True):
            yield Row(source, target, *labels, position)

    def row(self, filling: Sequence[int]) -> Row:
        """Return the row of a single filling. This avoids the array overhead of `rows`."""

        def text(parts: list[Slot | Word], side: int) -> str:
            return "".join(
                [
                    self.lexicons[part.number].sides[side][filling[part.number]]
                    if isinstance(part, Slot)
                    else part.text + " "
                    for part in parts
                ]
            )

        scored = UNSCORED if self.before_scored is None else text(self.before_scored, 1).count(" ")
        source, target = text(self.frame.source, 0)[:-1], text(self.frame.target, 1)[:-1]
        return Row(source, target, *self.cell.labels, self.name, scored)

    def _find_marker(self, task: Task, template: Template) -> str:
        """Return the last word of the source, which must be the same for every filling."""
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


def _with_spaces(side: Side) -> str:
    return "".join(f"{word} " for word in side)


@cache
def task_pool(task: Task) -> Pool:
    """Return all the task's templates, each with its probability under the grammar.

    The result is cached, so do not modify it.
    """
    templates = list_templates(task.grammar, task.description.max_length)
    return {TaskTemplate(task, template): probability for template, probability in templates}


def ambiguous(task: Task, row: Row) -> Row | None:
    """The filter that keeps a row if every rival gives exactly its target, or it is not scored."""
    if row.scored == UNSCORED:
        return row
    target = tuple(row.target.split())
    if row.scored >= len(target) or any(
        each != [target] for each in task.rival_targets(row.source)
    ):
        return None
    return row._replace(rivals=(target[row.scored],) * len(task.rivals))


def disambiguating(task: Task, row: Row) -> Row | None:
    """The filter that keeps a row if some rival parses it and gets the scored token wrong."""
    wanted = row.answer
    answers = rival_answers(task, row) if wanted else []
    if not any(words and wanted not in words for words in answers):
        return None
    return row._replace(rivals=tuple(wanted if wanted in w else "".join(w[:1]) for w in answers))


def rival_answers(task: Task, row: Row) -> list[list[str]]:
    """Return, for each rival, the token at the scored position of each target that it gives."""
    position = slice(row.scored, row.scored + 1)
    return [
        ["".join(target[position]) for target in each] for each in task.rival_targets(row.source)
    ]


def sample_rows(pool: Pool, count: int, generator: np.random.Generator) -> list[Row]:
    """Return `count` independent draws from the pool, unfiltered and possibly with repeats."""
    weights = np.array(list(pool.values()))
    counts = generator.multinomial(count, weights / weights.sum())
    drawn = (
        template.rows(template.draw(n, generator))
        for template, n in zip(pool, counts, strict=True)
        if n
    )
    rows = [row for part in drawn for row in part]
    return [rows[number] for number in generator.permutation(count).tolist()]


def passing_fraction(task: Task, pool: Pool, keep: Filter) -> float:
    """Estimate the fraction of the pool's draws that the filter `keep` accepts."""
    rows = sample_rows(pool, TRIAL_DRAWS, np.random.default_rng(0))
    return sum(keep(task, row) is not None for row in rows) / TRIAL_DRAWS


def can_pass(task: Task, template: TaskTemplate, keep: Filter) -> bool:
    """Return whether the filter `keep` accepts any of a small sample of the template's rows."""
    rows = sample_rows({template: 1}, TEMPLATE_TRIAL_DRAWS, np.random.default_rng(0))
    return any(keep(task, row) for row in rows)


def draw_rows(
    task: Task, pool: Pool, keep: Filter, count: int, seen: set[str], generator: np.random.Generator
) -> list[Row]:
    """Return up to `count` distinct rows that pass the filter; fewer if the pool runs out.

    Rows whose source is in `seen` are skipped, and the new sources are added to `seen`.
    """
    rejected: set[tuple[str, str]] = set()
    capacity = sum(template.capacity for template in pool)
    worth_listing = capacity <= min(MAX_LISTED, LISTED_PER_ROW * count + LISTED_ANYWAY)

    def new_rows(rows: Iterator[Row] | list[Row]) -> Iterator[Row]:
        for row in rows:
            if row.source in seen or (row.source, row.target) in rejected:
                continue
            if kept := keep(task, row):
                seen.add(row.source)
                yield kept
            elif capacity <= MAX_LISTED:
                rejected.add((row.source, row.target))

    rows: list[Row] = []
    fruitless_draws = 0
    while pool and len(rows) < count and fruitless_draws < MAX_FRUITLESS_DRAWS:
        wanted = count - len(rows)
        draws = max(wanted + wanted // 8, 64, fruitless_draws)
        found = list(islice(new_rows(sample_rows(pool, draws, generator)), wanted))
        rows += found
        fruitless_draws = 0 if found else fruitless_draws + draws
        if len(found) < min(wanted, draws // 4) and worth_listing:
            # The pool is nearly exhausted. Enumerating it is faster, and finds every last row.
            rows += islice(new_rows(_in_drawn_order(pool, generator)), count - len(rows))
            break
    return rows


def _in_drawn_order(pool: Pool, generator: np.random.Generator) -> Iterator[Row]:
    """Yield every row of the pool once, in the order in which sampling would first find them.

    Sorting by exponential arrival times is equivalent to weighted sampling without replacement.
    """
    rows: list[Row] = []
    arrival_times = []
    for template, weight in pool.items():
        fillings, probabilities = template.every_filling()
        rows += template.rows(fillings)
        arrival_times.append(generator.exponential(1 / (weight * probabilities)))
    return (rows[number] for number in np.concatenate(arrival_times).argsort())
