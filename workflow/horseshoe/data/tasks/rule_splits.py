"""The splits of a task with rivals: the rules agree in training, and differ out of distribution."""

import zlib
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from horseshoe.data.rows import Row
from horseshoe.data.settings import SPLITS, DataSettings
from horseshoe.data.tasks.drawing import (
    Filter,
    Pool,
    ambiguous,
    disambiguating,
    draw_rows,
    passing_share,
    task_pool,
)
from horseshoe.data.tasks.mix import apply_shares, apportion, count_rows, stated_mix
from horseshoe.data.tasks.task import Cell, Task
from horseshoe.errors import HorseshoeError

TEMPLATE_PROBES = 64  # draws that tell whether any row of a template passes a filter
DOSE_BLOCK = 1_000  # disambiguating rows drawn at a time

Stream = tuple[object, ...]  # names a random stream


def stream_generator(recipe: DataSettings, *stream: object) -> np.random.Generator:
    return np.random.default_rng([recipe.seed or 0, zlib.crc32(repr(stream).encode())])


class _Request(NamedTuple):
    cell: Cell
    pool: Pool
    variants: Mapping[str, float]
    train: int
    validation: int


class RuleSplits:
    """Each cell has a random stream of its own, so recipes that agree on a cell share its rows."""

    def __init__(self, task: Task, recipe: DataSettings, given: dict[str, list[Row]]) -> None:
        self.task = task
        self.recipe = recipe
        self.given = given
        self.entries = task.description.constructions
        self.warnings: list[str] = []
        self.seen = {row.source for rows in given.values() for row in rows}
        generates = recipe.disambiguating or not given.keys() >= set(SPLITS)
        self.pool = task_pool(task) if generates else {}
        self.ood_pool = {
            form: weight
            for form, weight in self.pool.items()
            if form.cell.marker == task.marker
            and not any(map(form.frame.matches, task.description.ood_without))
        }

    def splits(self) -> dict[str, list[Row]]:
        """The splits that no file stands in for, unshuffled."""
        splits = self._ambiguous_splits()
        if "ood" not in self.given:
            splits["ood"] = self._disambiguating(self.recipe.ood_rows, ("ood",), self.warnings)
        return {name: rows for name, rows in splits.items() if name not in self.given}

    def dose(self) -> list[Row]:
        """The disambiguating training rows. They are drawn last, so that the other rows do not
        depend on them, and in blocks of one size, so that a small dose begins every larger one."""
        wanted = self.recipe.disambiguating
        rows: list[Row] = []
        while len(rows) < wanted:
            stream = ("dose", len(rows))
            block = self._disambiguating(DOSE_BLOCK, stream, warnings=[])
            if not block:
                raise HorseshoeError(
                    f"data.disambiguating: {wanted:,} rows were asked for, but the grammar gives "
                    f"only {len(rows):,} outside the held-out sets. Ask for fewer, or lower "
                    "data.ood_rows."
                )
            rows += [block[n] for n in self._generator(*stream).permutation(len(block))]
        return rows[:wanted]

    def _ambiguous_splits(self) -> dict[str, list[Row]]:
        recipe = self.recipe
        splits: dict[str, list[Row]] = {"train": [], "validation": []}
        if splits.keys() <= self.given.keys():
            return splits
        mix = stated_mix(self.task)[0] or self._natural_mix(self.pool, ambiguous)
        mix = apply_shares(mix, recipe.shares)
        scored = {
            cell: weight
            for cell, weight in mix.items()
            if cell.marker == self.task.marker
            and not any(cell.has(path.split("/")) for path in recipe.drop)
        }
        train = {} if "train" in self.given else count_rows(mix, recipe.train_rows)
        held = {} if "validation" in self.given else count_rows(scored, recipe.validation_rows)
        requests = [
            _Request(
                cell,
                _of_cell(self.pool, cell),
                self.entries[cell.entry].train_variants,
                train.get(cell, 0),
                held.get(cell, 0),
            )
            for cell in train | held
        ]
        if recipe.diversity:
            requests = self._limit_diversity(requests, recipe.diversity)
        for cell, pool, variants, for_training, held_out in requests:
            # Drawn together and then split, so that both have the same share of scarce templates.
            stream, count = (cell, *(form.name for form in pool)), for_training + held_out
            rows = self._draw(stream, pool, variants, ambiguous, count, self.warnings)
            order = self._generator("split", *stream).permutation(len(rows)).tolist()
            cut = len(rows) * held_out // count
            splits["validation"] += [rows[n] for n in order[:cut]]
            splits["train"] += [rows[n] for n in order[cut:]]
        return splits

    def _disambiguating(self, total: int, stream: Stream, warnings: list[str]) -> list[Row]:
        mix = stated_mix(self.task)[1] or self._natural_mix(self.ood_pool, disambiguating)
        rows = []
        for cell, count in count_rows(mix, total).items():
            pool, variants = _of_cell(self.ood_pool, cell), self.entries[cell.entry].ood_variants
            rows += self._draw((cell, *stream), pool, variants, disambiguating, count, warnings)
        return rows

    def _limit_diversity(self, requests: list[_Request], diversity: int) -> list[_Request]:
        """Moves the first construction's rows onto its first templates, in a fixed order."""
        name = self.entries[0].name
        varied = [request for request in requests if request.cell.construction == name]
        weights = {
            form: rows
            for request in varied
            for form, rows in _expected_rows(request).items()
            if rows and passing_share(self.task, {form: 1}, ambiguous, TEMPLATE_PROBES)
        }
        in_ood = {
            form.name
            for form in self.ood_pool
            if passing_share(self.task, {form: 1}, disambiguating, TEMPLATE_PROBES)
        }
        names = sorted({form.name for form in self.pool if form.cell.construction == name})
        shuffled = [names[n] for n in self._generator("templates").permutation(len(names))]
        available = {form.name for form in weights}
        order = [template for template in shuffled if template in available]
        # Starting from an OOD template makes a tree distance of 0 occur.
        first = [template for template in order if template in in_ood][:1]
        chosen = list(dict.fromkeys(first + order))[:diversity]
        weights = {form: weight for form, weight in weights.items() if form.name in chosen}
        rows, held_out = sum(r.train for r in varied), sum(r.validation for r in varied)
        if len(chosen) < diversity or rows < len(weights):
            raise HorseshoeError(
                f"data.diversity: {diversity} templates were asked for, but this mix has {rows} "
                f"{name} rows and {len(order)} such templates. "
                f"Ask for {min(rows, len(order))} or fewer."
            )
        extra = apportion(weights, rows - len(weights))
        scored = {f: w for f, w in weights.items() if f.cell.marker == self.task.marker}
        held = apportion(scored, held_out)
        limited = [
            _Request(form.cell, {form: 1.0}, {}, 1 + extra[form], held.get(form, 0))
            for form in weights
        ]
        return [request for request in requests if request not in varied] + limited

    def _natural_mix(self, pool: Pool, keep: Filter) -> dict[Cell, float]:
        """Each cell's probability under the grammar, times the share of it that passes."""
        pools = {cell: _of_cell(pool, cell) for cell in dict.fromkeys(form.cell for form in pool)}
        mix = {c: sum(p.values()) * passing_share(self.task, p, keep) for c, p in pools.items()}
        return {cell: weight for cell, weight in mix.items() if weight}

    def _draw(
        self,
        stream: Stream,
        pool: Pool,
        variants: Mapping[str, float],
        keep: Filter,
        count: int,
        warnings: list[str],
    ) -> list[Row]:
        """One cell's rows. Where a variant runs out, the others make up for it."""
        kind, rows, spent = f"{keep.__name__} {stream[0]}", [], []
        if not variants:
            rows = draw_rows(self.task, pool, keep, count, self.seen, self._generator(*stream))
        left = {name: share for name, share in sorted(variants.items()) if share}
        drawn: Counter[str] = Counter()
        while left and len(rows) < count:
            for name, wanted in apportion(left, count - len(rows)).items():
                forms = {form: weight for form, weight in pool.items() if form.variant == name}
                generator = self._generator(*stream, name, drawn[name])
                found = draw_rows(self.task, forms, keep, wanted, self.seen, generator)
                rows += found
                drawn[name] += len(found)
                if len(found) < wanted:
                    del left[name]
                    spent.append(name)
        if len(rows) < count:
            warnings.append(
                f"{count:,} {kind} rows were asked for, but the grammar gives only "
                f"{len(rows):,} distinct ones. The dataset has those."
            )
        else:
            warnings += [
                f"The grammar gives only {drawn[name]:,} distinct {kind} rows of the variant "
                f"'{name}', which is {drawn[name] / count:.1%} of them and not "
                f"{variants[name] / sum(variants.values()):.1%}. The other variants fill the gap."
                for name in spent
            ]
        return rows

    def _generator(self, *stream: object) -> np.random.Generator:
        return stream_generator(self.recipe, *stream)


def _of_cell(pool: Pool, cell: Cell) -> Pool:
    return {form: weight for form, weight in pool.items() if form.cell == cell}


def _expected_rows(request: _Request) -> Pool:
    """How the request's training rows would spread over its templates."""
    pool = request.pool
    if request.variants:
        totals: dict[str | None, float] = dict.fromkeys((form.variant for form in pool), 0.0)
        for form, weight in pool.items():
            totals[form.variant] += weight
        pool = {
            form: request.variants.get(form.variant or "", 0) * weight / totals[form.variant]
            for form, weight in pool.items()
        }
    whole = sum(pool.values()) or 1
    return {form: request.train * weight / whole for form, weight in pool.items()}
