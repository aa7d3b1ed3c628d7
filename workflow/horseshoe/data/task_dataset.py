"""A language model's dataset: ambiguous training and validation rows, and an OOD set."""

import zlib
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from horseshoe.data.drawing import (
    Filter,
    Pool,
    ambiguous,
    disambiguating,
    draw_rows,
    sample_rows,
    task_pool,
)
from horseshoe.data.forms import Row
from horseshoe.data.labelling import label_file
from horseshoe.data.mix import apply_shares, apportion, check_recipe, count_rows, stated_mix
from horseshoe.data.store import write_dataset
from horseshoe.data.task import Cell, Task, load_task
from horseshoe.data.task_settings import DataSettings
from horseshoe.errors import HorseshoeError

PROBES = 2_000  # draws from a cell that estimate how much of it passes a filter


def build(recipe: DataSettings, folder: Path) -> None:
    task = load_task(recipe.task, recipe.edition)
    check_recipe(task, recipe)
    builder = _Builder(task, recipe)
    splits = builder.splits()
    for name, rows in splits.items():
        if not any(name == "train" or row.scored >= 0 for row in rows):
            raise HorseshoeError(
                f"{task.name}: the {name} set would have no '{task.description.marker}' rows. "
                f"Look at data.shares and data.drop, and run `horseshoe check --task {task.name}`."
            )
    answers = {
        r.target.split()[r.scored] for rows in splits.values() for r in rows if r.scored >= 0
    }
    if task.choices and (left_out := sorted(answers - set(task.choices))):
        raise HorseshoeError(
            f"{task.name}: among: '{left_out[0]}' is a right answer, but none of these symbols "
            "gives it. Add its symbol, or remove `among`."
        )
    varied = task.description.constructions[0].name
    facts = {
        "recipe": recipe.model_dump(mode="json"),
        "vocabulary": task.grammar.words,
        "score": "first-word",
        "choices": task.choices,
        "ood": ["ood"],
        "rivals": {"linear": "rival"},
        "labels": ["construction", "subtype"],
        "varied_construction": varied,
        "diversity": len({row.template for row in splits["train"] if row.construction == varied}),
        "warnings": builder.warnings,
    }
    frames = {name: pd.DataFrame(rows, columns=Row._fields) for name, rows in splits.items()}
    write_dataset(folder, frames, facts)


class _Request(NamedTuple):
    cell: Cell
    pool: Pool
    train: int
    validation: int


class _Builder:
    """Each cell has a random stream of its own, so recipes that agree on a cell share its rows."""

    def __init__(self, task: Task, recipe: DataSettings) -> None:
        self.task = task
        self.recipe = recipe
        self.warnings: list[str] = []
        self.given = {name: label_file(task, Path(path)) for name, path in recipe.files.items()}
        self.seen = {row.source for rows in self.given.values() for row in rows}
        self.pool = task_pool(task) if len(self.given) < 3 else {}
        self.ood_pool = {
            form: weight
            for form, weight in self.pool.items()
            if form.cell.marker == task.description.marker
            and not any(map(form.frame.matches, task.description.ood_without))
        }

    def splits(self) -> dict[str, list[Row]]:
        splits = self._ambiguous_splits() | {"ood": self._ood_rows()} | self.given
        dropped = [path.split("/") for path in self.recipe.drop]
        splits["train"] = [
            row
            for row in splits["train"]
            if not any(set(path) <= set(row[2:5]) for path in dropped)
        ]
        self._check_given(splits)
        return {
            name: [rows[n] for n in self._generator("order", name).permutation(len(rows)).tolist()]
            for name, rows in splits.items()
        }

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
            if cell.marker == self.task.description.marker
            and not any(cell.has(path.split("/")) for path in recipe.drop)
        }
        train = {} if "train" in self.given else count_rows(mix, recipe.train_rows)
        held = {} if "validation" in self.given else count_rows(scored, recipe.validation_rows)
        requests = [
            _Request(cell, _of_cell(self.pool, cell), train.get(cell, 0), held.get(cell, 0))
            for cell in train | held
        ]
        if recipe.diversity:
            requests = self._limit_diversity(requests, recipe.diversity)
        for cell, pool, for_training, held_out in requests:
            # Drawn together and then split, so that both have the same share of scarce templates.
            stream = (cell, *(form.name for form in pool))
            rows = self._draw(stream, pool, ambiguous, for_training + held_out)
            order = self._generator("split", *stream).permutation(len(rows)).tolist()
            cut = len(rows) * held_out // (for_training + held_out)
            splits["validation"] += [rows[n] for n in order[:cut]]
            splits["train"] += [rows[n] for n in order[cut:]]
        return splits

    def _ood_rows(self) -> list[Row]:
        if "ood" in self.given:
            return []
        mix = stated_mix(self.task)[1] or self._natural_mix(self.ood_pool, disambiguating)
        return [
            row
            for cell, count in count_rows(mix, self.recipe.ood_rows).items()
            for row in self._draw(
                (cell, "ood"), _of_cell(self.ood_pool, cell), disambiguating, count
            )
        ]

    def _limit_diversity(self, requests: list[_Request], diversity: int) -> list[_Request]:
        """Moves the first construction's rows onto its first templates, in a fixed order."""
        name = self.task.description.constructions[0].name
        varied = [request for request in requests if request.cell.construction == name]
        weights = {
            form: count * weight / sum(pool.values())
            for _, pool, count, _ in varied
            for form, weight in pool.items()
            if count and self._passes({form: 1}, ambiguous, 64)
        }
        in_ood = {f.name for f in self.ood_pool if self._passes({f: 1}, disambiguating, 64)}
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
        scored = {f: w for f, w in weights.items() if f.cell.marker == self.task.description.marker}
        held = apportion(scored, held_out)
        limited = [
            _Request(form.cell, {form: 1.0}, 1 + extra[form], held.get(form, 0)) for form in weights
        ]
        return [request for request in requests if request not in varied] + limited

    def _natural_mix(self, pool: Pool, keep: Filter) -> dict[Cell, float]:
        """Each cell's probability under the grammar, times the share of it that passes."""
        pools = {cell: _of_cell(pool, cell) for cell in dict.fromkeys(form.cell for form in pool)}
        mix = {cell: sum(p.values()) * self._passes(p, keep, PROBES) for cell, p in pools.items()}
        return {cell: weight for cell, weight in mix.items() if weight}

    def _passes(self, pool: Pool, keep: Filter, probes: int) -> float:
        rows = sample_rows(pool, probes, np.random.default_rng(0))
        return sum(keep(self.task, row) is not None for row in rows) / probes

    def _draw(self, stream: tuple[object, ...], pool: Pool, keep: Filter, count: int) -> list[Row]:
        rows = draw_rows(self.task, pool, keep, count, self.seen, self._generator(*stream))
        if len(rows) < count:
            self.warnings.append(
                f"{count:,} {keep.__name__} {stream[0]} rows were asked for, but the grammar "
                f"gives only {len(rows):,} distinct ones. The dataset has those."
            )
        return rows

    def _check_given(self, splits: dict[str, list[Row]]) -> None:
        trained = {row.source for row in splits["train"]}
        for name, path in self.recipe.files.items():
            keep = disambiguating if name == "ood" else ambiguous
            faults = Counter(
                fault
                for row in splits[name]
                for fault, found in (
                    ("are also in training", name != "train" and row.source in trained),
                    (f"are not {keep.__name__}", row.scored >= 0 and not keep(self.task, row)),
                )
                if found
            )
            self.warnings += [f"{path}: {n:,} rows {fault}." for fault, n in faults.items()]

    def _generator(self, *stream: object) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed or 0, zlib.crc32(repr(stream).encode())])


def _of_cell(pool: Pool, cell: Cell) -> Pool:
    return {form: weight for form, weight in pool.items() if form.cell == cell}
