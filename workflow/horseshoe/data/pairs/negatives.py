"""Pairs that a grammar is likely to reject. Only the parser can say that it does."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from horseshoe.grammar.recognise import Recogniser
from horseshoe.grammar.rules import Pair, Sentence

MAX_SWAPS = 24  # tried on one positive; at length 100, five in six swaps in G are grammatical


def random_strings(models: Sequence[Pair], generator: np.random.Generator) -> Iterator[Pair]:
    """Endless pairs of independent words, with each side's frequencies and lengths in `models`."""
    sides = list(zip(*models, strict=True))
    counts = [Counter(chain.from_iterable(side)) for side in sides]

    def scrambled(side: Sequence[Sentence], count: Counter[str]) -> list[Sentence]:
        words = np.array(list(count.elements()), object)
        drawn = iter(generator.choice(words, len(words)).tolist())
        return [tuple(islice(drawn, len(sentence))) for sentence in side]

    while True:
        yield from zip(*map(scrambled, sides, counts), strict=True)


def near_misses(
    positives: Sequence[Pair], accepts: Recogniser, generator: np.random.Generator
) -> list[Pair | None]:
    """For each positive, a swap of two adjacent target words that the grammar rejects, if found."""
    untried = []
    for _, target in positives:
        places = [at for at in range(len(target) - 1) if target[at] != target[at + 1]]
        generator.shuffle(places)
        untried.append(places[:MAX_SWAPS])
    found: list[Pair | None] = [None] * len(positives)
    while rows := [row for row, places in enumerate(untried) if places and not found[row]]:
        swaps = [_swap(positives[row], untried[row].pop()) for row in rows]
        for row, swap, accepted in zip(rows, swaps, accepts(swaps), strict=True):
            if not accepted:
                found[row] = swap
    return found


def _swap(pair: Pair, at: int) -> Pair:
    source, target = pair
    return source, (*target[:at], target[at + 1], target[at], *target[at + 2 :])
