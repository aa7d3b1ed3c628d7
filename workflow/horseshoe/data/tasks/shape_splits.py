"""The splits of a task without rivals, whose OOD sentences have shapes that training lacks.

A shape is a sentence's sequence of word classes. Sentences are sampled from the grammar one by
one, so the number of shapes does not matter.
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

MAX_BARREN = 50_000  # draws since the last useful sentence, before the grammar counts as spent
MAX_WASTE = 2_000_000  # rules applied since the last sentence that ended
REWRITES_PER_WORD = 20  # a derivation that takes more is abandoned


def shape_row(task: Task, words: list[str], places: list[int]) -> Row:
    """`places` are where the sentence could be scored. Its own hash picks one of them."""
    sentence, classes = " ".join(words), task.word_classes
    scored = places[zlib.crc32(sentence.encode()) % len(places)] if places else UNSCORED
    shape = " ".join([classes.get(word, word) for word in words])
    return Row("", sentence, "", "all", "all", f"(Sentence {shape})", scored)


def scored_symbols(task: Task) -> set[str]:
    return {name for name in task.grammar.by_left if fnmatchcase(name, task.description.score)}


class ShapeSplits:
    def __init__(self, task: Task, recipe: DataSettings, given: dict[str, list[Row]]) -> None:
        self.task = task
        self.recipe = recipe
        self.given = given
        self.warnings: list[str] = []
        self.seen = {row.target for rows in given.values() for row in rows}

    def splits(self) -> dict[str, list[Row]]:
        """The splits that no file stands in for, unshuffled."""
        recipe, splits = self.recipe, {}
        if "train" not in self.given:
            held_out = {row.template for row in self.given.get("ood", [])}
            splits["train"] = self._draw(
                "train", recipe.train_rows, lambda row: row.template not in held_out
            )
        trained = {row.template for row in (self.given | splits)["train"]}
        if "validation" not in self.given:
            splits["validation"] = self._draw(
                "validation",
                recipe.validation_rows,
                lambda row: row.scored != UNSCORED and row.template in trained,
            )
        if "ood" not in self.given:
            splits["ood"] = self._draw(
                "ood",
                recipe.ood_rows,
                lambda row: row.scored != UNSCORED and row.template not in trained,
            )
        return splits

    def _draw(self, split: str, count: int, keep: Callable[[Row], bool]) -> list[Row]:
        rows: list[Row] = []
        barren = 0
        for words, places in sample_sentences(self.task, f"{self.recipe.seed or 0} {split}"):
            row = shape_row(self.task, words, places)
            barren += 1
            if row.target not in self.seen and keep(row):
                self.seen.add(row.target)
                rows.append(row)
                barren = 0
            if len(rows) == count or barren == MAX_BARREN:
                break
        if len(rows) < count:
            self.warnings.append(
                f"{count:,} {split} rows were asked for, but sampling found only {len(rows):,} "
                "distinct ones. The dataset has those."
            )
        return rows


def sample_sentences(task: Task, seed: str) -> Iterator[tuple[list[str], list[int]]]:
    """Sentences by the grammar's weights, each with the places at which it could be scored. They
    stop only if derivations no longer end within the length limit."""
    grammar, description = task.grammar, task.description
    limit = min(description.max_length or MAX_LENGTH, MAX_LENGTH)
    scored, distance = scored_symbols(task), description.min_distance or 0
    # For each symbol: its targets backwards, ready for the stack, and the bounds between them.
    expansions = {
        left: (
            [rule.target[::-1] for rule in rules],
            list(accumulate(map(grammar.probability, rules)))[:-1],
        )
        for left, rules in grammar.by_left.items()
    }
    chance, waste = random.Random(seed).random, 0
    while waste < MAX_WASTE:
        words: list[str] = []
        places = []
        # Each item comes with the place at which the phrase that holds it begins.
        pending: list[tuple[str | Link, int]] = [(Link(grammar.start, 0), 0)]
        rewrites = 0
        while pending and len(words) <= limit and rewrites <= REWRITES_PER_WORD * limit:
            item, phrase_start = pending.pop()
            if isinstance(item, str):
                words.append(item)
                continue
            here = len(words)
            targets, bounds = expansions[item.symbol]
            target = targets[bisect(bounds, chance())]
            if item.symbol in scored and target and here - phrase_start >= distance:
                places.append(here)
            pending += [(part, here) for part in target]
            rewrites += 1
        if pending or not 0 < len(words) <= limit:
            waste += rewrites
        else:
            waste = 0
            yield words, places
