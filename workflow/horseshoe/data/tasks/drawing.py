"""Drawing distinct rows from templates, filtered by what the rivals make of them."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from horseshoe.data.rows import UNSCORED, Row
from horseshoe.data.tasks.forms import Form
from horseshoe.data.tasks.task import Task
from horseshoe.grammar.templates import list_templates

MAX_LISTED = 2_000_000  # fillings that may be gone through one by one
LISTED_PER_ROW, LISTED_ANYWAY = 20, 10_000  # fillings that cost no more to list than to draw
PROBES = 2_000  # draws that estimate how much of a pool passes a filter
MAX_BARREN = 200_000  # draws since the last new row, before a larger pool counts as spent

Pool = dict[Form, float]  # each form's weight
Filter = Callable[[Task, Row], Row | None]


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
