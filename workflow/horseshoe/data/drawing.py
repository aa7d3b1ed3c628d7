"""Drawing distinct rows from templates, filtered by what the rival makes of them."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from horseshoe.data.forms import Form, Row
from horseshoe.data.task import Task
from horseshoe.grammar.templates import list_templates

MAX_LISTED = 2_000_000  # fillings that may be gone through one by one
MAX_BARREN = 200_000  # draws since the last new row, before a larger pool counts as spent

Pool = dict[Form, float]  # each form's weight
Filter = Callable[[Task, Row], Row | None]


def task_pool(task: Task) -> Pool:
    templates = list_templates(task.grammar, task.description.max_length)
    return {Form(task, template): probability for template, probability in templates}


def ambiguous(task: Task, row: Row) -> Row | None:
    """Keeps a row on which the rival gives the same target. Other markers need no filter."""
    if row.scored < 0:
        return row
    target = tuple(row.target.split())
    if row.scored >= len(target) or task.rival_targets(row.source) != [target]:
        return None
    return row._replace(rival=target[row.scored])


def disambiguating(task: Task, row: Row) -> Row | None:
    """Keeps a row on which the rival gives a target, with another word at the scored place."""
    place = slice(row.scored, row.scored + 1)
    wanted = tuple(row.target.split()[place])
    answers = [target[place] for target in task.rival_targets(row.source)] if wanted else []
    return row._replace(rival="".join(answers[0])) if answers and wanted not in answers else None


def sample_rows(pool: Pool, count: int, generator: np.random.Generator) -> list[Row]:
    """Independent draws, repeats and all."""
    weights = np.array(list(pool.values()))
    counts = generator.multinomial(count, weights / weights.sum())
    drawn = (form.rows(form.draw(n, generator)) for form, n in zip(pool, counts, strict=True) if n)
    rows = [row for part in drawn for row in part]
    return [rows[number] for number in generator.permutation(count).tolist()]


def draw_rows(
    task: Task, pool: Pool, keep: Filter, count: int, seen: set[str], generator: np.random.Generator
) -> list[Row]:
    """Up to `count` rows that pass the filter, with sources not in `seen`, which gains them."""
    rejected: set[tuple[str, str]] = set()
    capacity = sum(form.capacity for form in pool)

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
        if len(found) < min(wanted, draws // 4) and capacity <= min(
            MAX_LISTED, 20 * count + 10_000
        ):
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
