"""Sampling distinct positives and negatives for several splits at once.

Each split's rows are spread evenly over its source lengths, and the parser checks every label. No
source occurs in two splits: it belongs to the first split that keeps a row with it. A short length
may have only a few sources, so the splits are filled together, one length at a time, and share
those sources in proportion to their sizes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np

from horseshoe.grammar.lengths import LengthSampler
from horseshoe.grammar.parser import Recogniser, recogniser
from horseshoe.grammar.rules import Grammar, Pair, Sentence

REFERENCE_PAIRS = 1_000  # the number of positives whose token frequencies random strings imitate
MAX_DRAWS_PER_ROW = 1_000  # a length is exhausted once a new row takes more draws than this

# The most swaps tried on one positive. Many can be needed: at length 100, five in six swaps in the
# grammar G are still grammatical.
MAX_SWAPS = 24


@dataclass(frozen=True)
class Request:
    """A split to sample. `lengths` is inclusive, and `negatives` is as in `PairSettings`."""

    name: str
    positives: int
    lengths: tuple[int, int]
    negatives: str


@dataclass(eq=False)
class Bucket:
    """The rows of one split at one source length.

    With near misses, `negatives[i]` is the near miss of `positives[i]`.
    """

    request: Request
    quota: int = 0  # the number of rows wanted in each class
    positives: list[Pair] = field(default_factory=list)
    negatives: list[Pair] = field(default_factory=list)
    exhausted: bool = False

    def rows(self, label: bool) -> list[Pair]:
        return self.positives if label else self.negatives


class SplitSampler:
    """Samples the splits of one dataset. `anti` is the anti-grammar, if there is one."""

    def __init__(self, grammar: Grammar, anti: Grammar | None, longest: int, seed: int) -> None:
        self._accepts = recogniser(grammar)
        self._sampler = LengthSampler(grammar, longest)
        self._anti = LengthSampler(anti, longest) if anti else None
        self._generator = np.random.default_rng([seed, 0])
        self._owners: dict[Sentence, str] = {}
        self._kept: set[Pair] = set()

    def reserve(self, sources: Iterable[Sentence], split: str) -> None:
        """Assign these sources to `split`, which keeps them out of every other split."""
        self._owners.update(dict.fromkeys(sources, split))

    def fill(self, requests: list[Request]) -> dict[Request, list[Bucket]]:
        """Return each request's buckets, filled as far as the grammar allows."""
        buckets = {r: {n: Bucket(r) for n in self._sampler.lengths(*r.lengths)} for r in requests}
        missing = {request: request.positives for request in requests}
        # Lengths are filled from short to long, and each passes its shortfall to the longer ones.
        # If rows are still missing at the end, another pass goes over the unexhausted lengths.
        while True:
            open_lengths = {
                request: [n for n, bucket in buckets[request].items() if not bucket.exhausted]
                for request in requests
                if missing[request]
            }
            if not any(open_lengths.values()):
                return {request: list(found.values()) for request, found in buckets.items()}
            for length in sorted(set().union(*open_lengths.values())):
                active = [
                    buckets[r][length] for r, lengths in open_lengths.items() if length in lengths
                ]
                for bucket in active:
                    lengths_left = sum(n >= length for n in open_lengths[bucket.request])
                    # Round at random, so that a few rows are spread over many lengths without bias.
                    rounding = int(self._generator.integers(lengths_left))
                    extra = (missing[bucket.request] + rounding) // lengths_left
                    bucket.quota += extra
                    missing[bucket.request] -= extra
                self._fill_length(length, active)
                for bucket in active:
                    if shortfall := bucket.quota - len(bucket.positives):
                        bucket.exhausted = True
                        missing[bucket.request] += shortfall

    def _fill_length(self, length: int, buckets: list[Bucket]) -> None:
        """Fill the buckets of one length with positives, and then with as many negatives.

        Positives for which no negative is found are dropped, so that the classes stay balanced.
        """
        wanted = {bucket: bucket.quota - len(bucket.positives) for bucket in buckets}
        if not any(wanted.values()):
            return
        self._collect(length, wanted, True, *self._draws(self._sampler, length, wanted))

        wanted = {
            bucket: len(bucket.positives) - len(bucket.negatives)
            for bucket in buckets
            if bucket.request.negatives != "none"
        }
        if not any(wanted.values()):
            return
        if self._anti is None:
            reference_pairs = self._sampler.sample(length, REFERENCE_PAIRS, self._generator)
            draws = random_strings(reference_pairs, self._generator)
            self._collect(length, wanted, label=False, draws=draws, endless=True)
        elif self._anti.log_derivations(length) > -np.inf:
            self._collect(length, wanted, False, *self._draws(self._anti, length, wanted))
        for bucket in wanted:
            del bucket.positives[len(bucket.negatives) :]

    def _draws(
        self, sampler: LengthSampler, length: int, wanted: dict[Bucket, int]
    ) -> tuple[Iterator[Pair], bool]:
        """Return an iterator of random pairs of this length, and whether it is endless."""
        if sampler.log_derivations(length) > np.log(10 * sum(wanted.values()) + 2_000):
            return sampler.stream(length, self._generator), True
        # There are so few pairs that sampling would be slow to find the rarest, and could never
        # tell that it had them all. So list them and sort by log probability plus Gumbel noise,
        # which is equivalent to sampling without replacement.
        log_probabilities = sampler.distribution(length)
        keys = np.array(list(log_probabilities.values())) + self._generator.gumbel(
            size=len(log_probabilities)
        )
        pairs = list(log_probabilities)
        return (pairs[row] for row in np.argsort(-keys).tolist()), False

    def _collect(
        self,
        length: int,
        wanted: dict[Bucket, int],
        label: bool,
        draws: Iterator[Pair],
        endless: bool,
    ) -> None:
        """Add up to `wanted[bucket]` rows of the class `label` to each bucket, taken from `draws`.

        A new source is offered to the bucket that has had the smallest fraction of its wanted rows.
        """
        missing = {bucket: count for bucket, count in wanted.items() if count}
        offered = dict.fromkeys(missing, 0)
        # sources that have been offered to a bucket, but not yet kept
        promised: dict[Sentence, Bucket] = {}
        # Test for exhaustion sooner at long lengths, where each draw costs more.
        check_every = int(np.clip(1_000_000 // length**2, 256, 20_000))
        drawn = gained = 0
        while missing and (batch := list(islice(draws, max(64, sum(missing.values()))))):
            by_name = {bucket.request.name: bucket for bucket in missing}
            offers: dict[Bucket, list[Pair]] = defaultdict(list)
            for pair in dict.fromkeys(batch):
                if pair in self._kept:
                    continue
                if pair[0] in self._owners:
                    taker = by_name.get(self._owners[pair[0]])
                elif (taker := promised.get(pair[0])) not in missing:
                    taker = promised[pair[0]] = min(missing, key=lambda s: offered[s] / wanted[s])
                if taker:
                    offers[taker].append(pair)
                    offered[taker] += 1
            for bucket, pairs in offers.items():
                while pairs and missing[bucket]:
                    trial, pairs = pairs[: missing[bucket]], pairs[missing[bucket] :]
                    added = self._keep(bucket, trial, label)
                    missing[bucket] -= added
                    gained += added
            missing = {bucket: count for bucket, count in missing.items() if count}
            drawn += len(batch)
            if endless and drawn >= check_every:
                if gained * MAX_DRAWS_PER_ROW < drawn:
                    return
                drawn = gained = 0

    def _keep(self, bucket: Bucket, pairs: list[Pair], label: bool) -> int:
        """Add the pairs that the parser confirms to have this label, and return their number."""
        verdicts = self._accepts(pairs)
        if label and not all(verdicts):
            raise RuntimeError(f"the parser rejects a sampled pair: {pairs[verdicts.index(False)]}")
        pairs = [pair for pair, verdict in zip(pairs, verdicts, strict=True) if verdict == label]
        if bucket.request.negatives == "near-miss":
            misses = near_misses(pairs, self._accepts, self._generator)
            candidates, pairs = pairs, []
            for pair, miss in zip(candidates, misses, strict=True):
                if miss and miss not in self._kept:
                    pairs.append(pair)
                    bucket.negatives.append(miss)
                    self._kept.add(miss)
        bucket.rows(label).extend(pairs)
        self._kept.update(pairs)
        self.reserve((source for source, _ in pairs), bucket.request.name)
        return len(pairs)


def random_strings(
    reference_pairs: Sequence[Pair], generator: np.random.Generator
) -> Iterator[Pair]:
    """Yield endless pairs of independent random tokens, which the grammar will usually reject.

    Each side has the same token frequencies and sentence lengths as in `reference_pairs`.
    """
    sides = list(zip(*reference_pairs, strict=True))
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
    """Return for each positive a rejected pair with two adjacent target words swapped, or None."""
    untried = []
    for _, target in positives:
        positions = [
            position
            for position in range(len(target) - 1)
            if target[position] != target[position + 1]
        ]
        generator.shuffle(positions)
        untried.append(positions[:MAX_SWAPS])
    found: list[Pair | None] = [None] * len(positives)
    while rows := [row for row, positions in enumerate(untried) if positions and not found[row]]:
        swaps = [_swap(positives[row], untried[row].pop()) for row in rows]
        for row, swap, accepted in zip(rows, swaps, accepts(swaps), strict=True):
            if not accepted:
                found[row] = swap
    return found


def _swap(pair: Pair, position: int) -> Pair:
    source, target = pair
    return source, (
        *target[:position],
        target[position + 1],
        target[position],
        *target[position + 2 :],
    )
