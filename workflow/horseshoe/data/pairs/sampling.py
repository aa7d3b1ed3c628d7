"""Filling splits with distinct, checked pairs, one length at a time.

A source belongs to the first split that keeps a row of it. The splits fill side by side, so that
they share the few sources of a short length in proportion to their quotas.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np

from horseshoe.grammar.lengths import LengthSampler
from horseshoe.grammar.parser import Recogniser, recogniser
from horseshoe.grammar.rules import Grammar, Pair, Sentence

MODEL_PAIRS = 1_000  # positives from which random strings take their token frequencies
RARE = 1_000  # a length has run dry when under one draw in this many gives a new row


MAX_SWAPS = 24  # tried on one positive; at length 100, five in six swaps in G are grammatical


@dataclass(frozen=True)
class Request:
    """A split to generate. `negatives` is as in `PairSettings`."""

    name: str
    positives: int
    lengths: tuple[int, int]
    negatives: str


@dataclass(eq=False)
class Share:
    """The rows of one split at one length. Near misses stand at their positives' places."""

    request: Request
    quota: int = 0  # of each class
    positives: list[Pair] = field(default_factory=list)
    negatives: list[Pair] = field(default_factory=list)
    dry: bool = False

    def rows(self, label: bool) -> list[Pair]:
        return self.positives if label else self.negatives


class Filler:
    def __init__(self, grammar: Grammar, anti: Grammar | None, longest: int, seed: int) -> None:
        self._accepts = recogniser(grammar)
        self._sampler = LengthSampler(grammar, longest)
        self._anti = LengthSampler(anti, longest) if anti else None
        self._generator = np.random.default_rng([seed, 0])
        self._owners: dict[Sentence, str] = {}
        self._kept: set[Pair] = set()

    def reserve(self, sources: Iterable[Sentence], split: str) -> None:
        """Keep these sources out of every other split."""
        self._owners.update(dict.fromkeys(sources, split))

    def fill(self, requests: list[Request]) -> dict[Request, list[Share]]:
        """Meet each request as far as the grammar allows, with equal quotas over its lengths."""
        shares = {r: {n: Share(r) for n in self._sampler.lengths(*r.lengths)} for r in requests}
        missing = {request: request.positives for request in requests}
        # What a length cannot supply goes to the longer ones. What the longest cannot supply goes
        # to a further pass, over the lengths that have not run dry.
        while True:
            left = {r: [n for n, s in shares[r].items() if not s.dry] for r in requests}
            left = {request: lengths for request, lengths in left.items() if missing[request]}
            if not any(left.values()):
                return {request: list(found.values()) for request, found in shares.items()}
            for length in sorted(set().union(*left.values())):
                active = [shares[r][length] for r, lengths in left.items() if length in lengths]
                for share in active:
                    to_go = sum(n >= length for n in left[share.request])
                    # Rounding at random spreads a few rows over many lengths without favour.
                    extra = (missing[share.request] + int(self._generator.integers(to_go))) // to_go
                    share.quota += extra
                    missing[share.request] -= extra
                self._fill_length(length, active)
                for share in active:
                    if shortfall := share.quota - len(share.positives):
                        share.dry = True
                        missing[share.request] += shortfall

    def _fill_length(self, length: int, shares: list[Share]) -> None:
        wanted = {share: share.quota - len(share.positives) for share in shares}
        if not any(wanted.values()):
            return
        self._collect(length, wanted, True, *self._draws(self._sampler, length, wanted))

        wanted = {
            share: len(share.positives) - len(share.negatives)
            for share in shares
            if share.request.negatives != "none"
        }
        if not any(wanted.values()):
            return
        if self._anti is None:
            models = self._sampler.sample(length, MODEL_PAIRS, self._generator)
            self._collect(length, wanted, False, random_strings(models, self._generator), True)
        elif self._anti.log_derivations(length) > -np.inf:
            self._collect(length, wanted, False, *self._draws(self._anti, length, wanted))
        for share in wanted:
            del share.positives[len(share.negatives) :]

    def _draws(
        self, sampler: LengthSampler, length: int, wanted: dict[Share, int]
    ) -> tuple[Iterator[Pair], bool]:
        """Pairs in the order that sampling finds them, and whether they are endless."""
        if sampler.log_derivations(length) > np.log(10 * sum(wanted.values()) + 2_000):
            return sampler.stream(length, self._generator), True
        # Sampling would take long to find the rarest of so few pairs, and could never tell that
        # it had. Sorting them with Gumbel noise is the same as drawing without replacement.
        chances = sampler.distribution(length)
        keys = np.array(list(chances.values())) + self._generator.gumbel(size=len(chances))
        pairs = list(chances)
        return (pairs[row] for row in np.argsort(-keys).tolist()), False

    def _collect(
        self,
        length: int,
        wanted: dict[Share, int],
        label: bool,
        draws: Iterator[Pair],
        endless: bool,
    ) -> None:
        """Add up to `wanted[share]` rows of one class to each share."""
        missing = {share: count for share, count in wanted.items() if count}
        offered = dict.fromkeys(missing, 0)
        promised: dict[Sentence, Share] = {}  # sources on offer, which may yet be turned down
        patience = int(np.clip(1_000_000 // length**2, 256, 20_000))  # long draws are costly
        drawn = gained = 0
        while missing and (batch := list(islice(draws, max(64, sum(missing.values()))))):
            by_name = {share.request.name: share for share in missing}
            offers: dict[Share, list[Pair]] = defaultdict(list)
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
            for share, pairs in offers.items():
                while pairs and missing[share]:
                    trial, pairs = pairs[: missing[share]], pairs[missing[share] :]
                    added = self._keep(share, trial, label)
                    missing[share] -= added
                    gained += added
            missing = {share: count for share, count in missing.items() if count}
            drawn += len(batch)
            if endless and drawn >= patience:
                if gained * RARE < drawn:
                    return
                drawn = gained = 0

    def _keep(self, share: Share, pairs: list[Pair], label: bool) -> int:
        """Add those of `pairs` that the parser confirms, and say how many they were."""
        verdicts = self._accepts(pairs)
        if label and not all(verdicts):
            raise RuntimeError(f"the parser rejects a sampled pair: {pairs[verdicts.index(False)]}")
        pairs = [pair for pair, verdict in zip(pairs, verdicts, strict=True) if verdict == label]
        if share.request.negatives == "near-miss":
            misses = near_misses(pairs, self._accepts, self._generator)
            candidates, pairs = pairs, []
            for pair, miss in zip(candidates, misses, strict=True):
                if miss and miss not in self._kept:
                    pairs.append(pair)
                    share.negatives.append(miss)
                    self._kept.add(miss)
        share.rows(label).extend(pairs)
        self._kept.update(pairs)
        self.reserve((source for source, _ in pairs), share.request.name)
        return len(pairs)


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
