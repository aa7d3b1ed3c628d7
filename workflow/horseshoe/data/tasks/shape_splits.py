"""Sampling the splits of a task without rivals (`unseen_shapes: true`), such as `dyck`.

A sentence's *shape* is its sequence of word classes, such as "open open close close". Validation
sentences have a shape that occurs in training, and OOD sentences have one that does not. Sentences
are sampled one at a time and no templates are listed, so the grammar may be recursive.
"""

import random
import zlib
from bisect import bisect
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from itertools import accumulate

from horseshoe.data.rows import UNSCORED, Row
from horseshoe.data.settings import DataSettings
from horseshoe.data.tasks.task import Task
from horseshoe.grammar.rules import MAX_LENGTH, Link

# the grammar counts as exhausted after this many draws without a new row
MAX_FRUITLESS_DRAWS = 50_000
# sampling stops after applying this many rules without ending a sentence
MAX_WASTED_RULES = 2_000_000
REWRITES_PER_WORD = 20  # a derivation that takes more is abandoned


def shape_row(task: Task, words: list[str], positions: list[int]) -> Row:
    """Return a sentence as a row, with its shape as the template.

    A hash of the sentence picks which of `positions` is scored, so the choice is the same whether
    the sentence was sampled or read from a file.
    """
    sentence, classes = " ".join(words), task.word_classes
    scored = positions[zlib.crc32(sentence.encode()) % len(positions)] if positions else UNSCORED
    shape = " ".join([classes.get(word, word) for word in words])
    return Row("", sentence, "", "all", "all", f"(Sentence {shape})", scored)


def scored_symbols(task: Task) -> set[str]:
    """Return the symbols that match the task's `score` pattern."""
    return {name for name in task.grammar.by_left if fnmatchcase(name, task.description.score)}


class ShapeSplits:
    """Samples the splits that are not in `from_files`. No sentence is ever drawn twice."""

    def __init__(self, task: Task, recipe: DataSettings, from_files: dict[str, list[Row]]) -> None:
        self.task = task
        self.recipe = recipe
        self.from_files = from_files
        self.warnings: list[str] = []
        self.seen = {row.target for rows in from_files.values() for row in rows}

    def splits(self) -> dict[str, list[Row]]:
        """Return the sampled splits by name, unshuffled."""
        recipe, splits = self.recipe, {}
        if "train" not in self.from_files:
            held_out = {row.template for row in self.from_files.get("ood", [])}
            splits["train"] = self._draw(
                "train", recipe.train_rows, lambda row: row.template not in held_out
            )
        trained = {row.template for row in (self.from_files | splits)["train"]}
        if "validation" not in self.from_files:
            splits["validation"] = self._draw(
                "validation",
                recipe.validation_rows,
                lambda row: row.scored != UNSCORED and row.template in trained,
            )
        if "ood" not in self.from_files:
            splits["ood"] = self._draw(
                "ood",
                recipe.ood_rows,
                lambda row: row.scored != UNSCORED and row.template not in trained,
            )
        return splits

    def _draw(self, split: str, count: int, keep: Callable[[Row], bool]) -> list[Row]:
        """Return `count` new rows that `keep` accepts, or fewer and a warning if they run out."""
        rows: list[Row] = []
        fruitless_draws = 0
        for words, positions in sample_sentences(self.task, f"{self.recipe.seed or 0} {split}"):
            row = shape_row(self.task, words, positions)
            fruitless_draws += 1
            if row.target not in self.seen and keep(row):
                self.seen.add(row.target)
                rows.append(row)
                fruitless_draws = 0
            if len(rows) == count or fruitless_draws == MAX_FRUITLESS_DRAWS:
                break
        if len(rows) < count:
            self.warnings.append(
                f"{count:,} {split} rows were asked for, but sampling found only {len(rows):,} "
                "distinct ones. The dataset has those."
            )
        return rows


def sample_sentences(task: Task, seed: str) -> Iterator[tuple[list[str], list[int]]]:
    """Yield random sentences, each with the positions at which it could be scored.

    The iterator stops only if derivations keep failing to end within the length limit.
    """
    grammar, description = task.grammar, task.description
    limit = min(description.max_length or MAX_LENGTH, MAX_LENGTH)
    scored, distance = scored_symbols(task), description.min_distance or 0
    # For each symbol: its rules' targets, reversed for the stack, and their cumulative
    # probabilities.
    expansions = {
        left: (
            [rule.target[::-1] for rule in rules],
            list(accumulate(map(grammar.probability, rules)))[:-1],
        )
        for left, rules in grammar.by_left.items()
    }
    uniform, wasted_rules = random.Random(seed).random, 0
    while wasted_rules < MAX_WASTED_RULES:
        words: list[str] = []
        positions = []
        # Each item comes with the position at which its parent phrase begins.
        pending: list[tuple[str | Link, int]] = [(Link(grammar.start, 0), 0)]
        rewrites = 0
        while pending and len(words) <= limit and rewrites <= REWRITES_PER_WORD * limit:
            item, phrase_start = pending.pop()
            if isinstance(item, str):
                words.append(item)
                continue
            here = len(words)
            targets, bounds = expansions[item.symbol]
            target = targets[bisect(bounds, uniform())]
            if item.symbol in scored and target and here - phrase_start >= distance:
                positions.append(here)
            pending += [(part, here) for part in target]
            rewrites += 1
        if pending or not 0 < len(words) <= limit:
            wasted_rules += rewrites
        else:
            wasted_rules = 0
            yield words, positions
