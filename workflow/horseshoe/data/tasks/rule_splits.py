"""Sampling the splits of a task with rivals.

The right rule and its rivals agree on all training and validation rows, and differ on the OOD rows.

Each cell (a marker and a kind of sentence) is drawn from its own random stream, which is seeded by
the cell's name. So two recipes that ask for the same rows of a cell get the same rows, and the
conditions of a study differ only where their recipes do.
"""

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
    can_pass,
    disambiguating,
    draw_rows,
    passing_fraction,
    task_pool,
)
from horseshoe.data.tasks.mix import apply_shares, apportion, count_rows, stated_mix
from horseshoe.data.tasks.task import Cell, Task
from horseshoe.errors import HorseshoeError

DOSE_BLOCK = 1_000  # disambiguating rows drawn at a time

Stream = tuple[object, ...]  # the name of a random stream


def stream_generator(recipe: DataSettings, *stream: object) -> np.random.Generator:
    """Return a generator that is seeded by the recipe's seed and the `repr` of `stream`."""
    return np.random.default_rng([recipe.seed or 0, zlib.crc32(repr(stream).encode())])


class _Request(NamedTuple):
    """How many training and validation rows to draw for a cell, and from which templates."""

    cell: Cell
    pool: Pool
    variants: Mapping[str, float]
    train: int
    validation: int


class RuleSplits:
    """Samples the splits that are not in `from_files`. No source is ever drawn twice."""

    def __init__(self, task: Task, recipe: DataSettings, from_files: dict[str, list[Row]]) -> None:
        self.task = task
        self.recipe = recipe
        self.from_files = from_files
        self.entries = task.description.constructions
        self.warnings: list[str] = []
        self.seen = {row.source for rows in from_files.values() for row in rows}
        generates = recipe.disambiguating or not from_files.keys() >= set(SPLITS)
        self.pool = task_pool(task) if generates else {}
        self.ood_pool = {
            template: weight
            for template, weight in self.pool.items()
            if template.cell.marker == task.marker
            and not any(map(template.frame.matches, task.description.ood_without))
        }

    def splits(self) -> dict[str, list[Row]]:
        """Return the sampled splits by name, unshuffled."""
        splits = self._ambiguous_splits()
        if "ood" not in self.from_files:
            splits["ood"] = self._disambiguating_rows(self.recipe.ood_rows, ("ood",), self.warnings)
        return {name: rows for name, rows in splits.items() if name not in self.from_files}

    def dose(self) -> list[Row]:
        """Return the extra training rows that `data.disambiguating` asks for.

        Call this after `splits`, so that the other rows do not depend on their number. They are
        drawn in blocks of a fixed size, so that a smaller dose is a prefix of a larger one.
        """
        wanted = self.recipe.disambiguating
        rows: list[Row] = []
        while len(rows) < wanted:
            stream = ("dose", len(rows))
            block = self._disambiguating_rows(DOSE_BLOCK, stream, warnings=[])
            if not block:
                raise HorseshoeError(
                    f"data.disambiguating: {wanted:,} rows were asked for, but the grammar gives "
                    f"only {len(rows):,} outside the held-out sets. Ask for fewer, or lower "
                    "data.ood_rows."
                )
            rows += [block[n] for n in self._generator(*stream).permutation(len(block))]
        return rows[:wanted]

    def _ambiguous_splits(self) -> dict[str, list[Row]]:
        """Return the training and validation rows."""
        recipe = self.recipe
        splits: dict[str, list[Row]] = {"train": [], "validation": []}
        if splits.keys() <= self.from_files.keys():
            return splits
        mix = stated_mix(self.task)[0] or self._grammar_mix(self.pool, ambiguous)
        mix = apply_shares(mix, recipe.shares)
        scored = {
            cell: weight
            for cell, weight in mix.items()
            if cell.marker == self.task.marker
            and not any(cell.has(path.split("/")) for path in recipe.drop)
        }
        train = {} if "train" in self.from_files else count_rows(mix, recipe.train_rows)
        validation_counts = (
            {} if "validation" in self.from_files else count_rows(scored, recipe.validation_rows)
        )
        requests = [
            _Request(
                cell,
                _cell_pool(self.pool, cell),
                self.entries[cell.entry].train_variants,
                train.get(cell, 0),
                validation_counts.get(cell, 0),
            )
            for cell in train | validation_counts
        ]
        if recipe.diversity:
            requests = self._limit_diversity(requests, recipe.diversity)
        for cell, pool, variants, for_training, held_out in requests:
            # Draw both splits at once and then divide them, so that they share scarce templates
            # evenly.
            stream, count = (cell, *(template.name for template in pool)), for_training + held_out
            rows = self._draw(stream, pool, variants, ambiguous, count, self.warnings)
            order = self._generator("split", *stream).permutation(len(rows)).tolist()
            cut = len(rows) * held_out // count
            splits["validation"] += [rows[n] for n in order[:cut]]
            splits["train"] += [rows[n] for n in order[cut:]]
        return splits

    def _disambiguating_rows(self, total: int, stream: Stream, warnings: list[str]) -> list[Row]:
        """Return up to `total` rows on which a rival is wrong, in the OOD mix's proportions."""
        mix = stated_mix(self.task)[1] or self._grammar_mix(self.ood_pool, disambiguating)
        rows = []
        for cell, count in count_rows(mix, total).items():
            pool, variants = _cell_pool(self.ood_pool, cell), self.entries[cell.entry].ood_variants
            rows += self._draw((cell, *stream), pool, variants, disambiguating, count, warnings)
        return rows

    def _limit_diversity(self, requests: list[_Request], diversity: int) -> list[_Request]:
        """Return the requests with the first construction limited to `diversity` templates.

        The templates are taken in an order that depends only on the seed, so a smaller set is a
        subset of a larger one. Each gets at least one row, and the construction keeps its total.
        """
        name = self.entries[0].name
        varied = [request for request in requests if request.cell.construction == name]
        weights = {
            template: rows
            for request in varied
            for template, rows in _expected_rows(request).items()
            if rows and can_pass(self.task, template, ambiguous)
        }
        in_ood = {
            template.name
            for template in self.ood_pool
            if can_pass(self.task, template, disambiguating)
        }
        names = sorted(
            {template.name for template in self.pool if template.cell.construction == name}
        )
        shuffled = [names[n] for n in self._generator("templates").permutation(len(names))]
        available = {template.name for template in weights}
        order = [template for template in shuffled if template in available]
        # Start with a template that the OOD set has too, so that some OOD rows are at tree distance
        # 0.
        first = [template for template in order if template in in_ood][:1]
        chosen = list(dict.fromkeys(first + order))[:diversity]
        weights = {
            template: weight for template, weight in weights.items() if template.name in chosen
        }
        rows, held_out = sum(r.train for r in varied), sum(r.validation for r in varied)
        if len(chosen) < diversity or rows < len(weights):
            raise HorseshoeError(
                f"data.diversity: {diversity} templates were asked for, but this mix has {rows} "
                f"{name} rows and {len(order)} such templates. "
                f"Ask for {min(rows, len(order))} or fewer."
            )
        extra = apportion(weights, rows - len(weights))
        scored = {f: w for f, w in weights.items() if f.cell.marker == self.task.marker}
        validation_counts = apportion(scored, held_out)
        limited = [
            _Request(
                template.cell,
                {template: 1.0},
                {},
                1 + extra[template],
                validation_counts.get(template, 0),
            )
            for template in weights
        ]
        return [request for request in requests if request not in varied] + limited

    def _grammar_mix(self, pool: Pool, keep: Filter) -> dict[Cell, float]:
        """Return the mix for a task that states no counts.

        A cell's weight is its probability under the grammar, times the fraction that `keep`
        accepts.
        """
        pools = {
            cell: _cell_pool(pool, cell)
            for cell in dict.fromkeys(template.cell for template in pool)
        }
        mix = {c: sum(p.values()) * passing_fraction(self.task, p, keep) for c, p in pools.items()}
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
        """Return `count` rows of one cell, divided among its variants, and warn of any shortfall.

        If a variant runs out of distinct rows, the other variants make up the difference.
        """
        kind, rows, exhausted = f"{keep.__name__} {stream[0]}", [], []
        if not variants:
            rows = draw_rows(self.task, pool, keep, count, self.seen, self._generator(*stream))
        remaining = {name: share for name, share in sorted(variants.items()) if share}
        drawn: Counter[str] = Counter()
        while remaining and len(rows) < count:
            for name, wanted in apportion(remaining, count - len(rows)).items():
                templates = {
                    template: weight
                    for template, weight in pool.items()
                    if template.variant == name
                }
                generator = self._generator(*stream, name, drawn[name])
                found = draw_rows(self.task, templates, keep, wanted, self.seen, generator)
                rows += found
                drawn[name] += len(found)
                if len(found) < wanted:
                    del remaining[name]
                    exhausted.append(name)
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
                for name in exhausted
            ]
        return rows

    def _generator(self, *stream: object) -> np.random.Generator:
        return stream_generator(self.recipe, *stream)


def _cell_pool(pool: Pool, cell: Cell) -> Pool:
    return {template: weight for template, weight in pool.items() if template.cell == cell}


def _expected_rows(request: _Request) -> Pool:
    """Return the expected number of the request's training rows for each of its templates."""
    pool = request.pool
    if request.variants:
        totals: dict[str | None, float] = dict.fromkeys(
            (template.variant for template in pool), 0.0
        )
        for template, weight in pool.items():
            totals[template.variant] += weight
        pool = {
            template: request.variants.get(template.variant or "", 0)
            * weight
            / totals[template.variant]
            for template, weight in pool.items()
        }
    whole = sum(pool.values()) or 1
    return {template: request.train * weight / whole for template, weight in pool.items()}
