"""The exact O(n^4) recogniser for binary grammars with one-to-one terminals.

In such a grammar a symbol spans as many target words as source words. A chart entry therefore
needs only a width, a source start and a target start, and one split point serves both sides.
Each entry is a bit. Short pairs put 64 pairs in a machine word, and long pairs put 64 target
starts there, which keeps the chart in the cache. Either way the inner loop runs over adjacent
words, which the compiler turns into vector instructions.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.compiled import compiled
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Link, Pair, Sentence

SHORT = 80  # the longest pairs for which bits across pairs are quicker
FEW = 32  # fewer pairs than this leave most of those bits idle
CHART_WORDS = 1 << 19  # lanes are added while the chart stays within 4 MB of cache


class BinaryRecogniser:
    """For grammars that pass `recognise.is_binary`."""

    def __init__(self, grammar: Grammar) -> None:
        self.name = grammar.name
        symbols = {grammar.start: 0}
        self._codes = defaultdict(int, {word: n for n, word in enumerate(grammar.words, 1)})
        self._vocabulary = len(grammar.words) + 1  # code 0 is any unknown word
        binary, lexical = set(), set()
        for rule in grammar.rules:
            numbers = [symbols.setdefault(s, len(symbols)) for s in (rule.left, *rule.children)]
            if isinstance(first := rule.target[0], Link):
                binary.add((*numbers, first.slot))
            else:
                lexical.add((*numbers, self._codes[str(rule.source[0])], self._codes[first]))
        self.symbols = len(symbols)  # the start symbol is number 0
        # [rules, 4]: left, first child, second child, and 1 if the target inverts the children
        self.binary = np.array(sorted(binary), np.int64).reshape(-1, 4)
        # [rules, 3]: left, source word, target word
        self.lexical = np.array(sorted(lexical), np.int64).reshape(-1, 3)

    def accepts(self, pairs: Sequence[Pair]) -> list[bool]:
        """One verdict for each pair."""
        rows_by_length = defaultdict(list)
        for row, (source, target) in enumerate(pairs):
            length = len(source)
            if length > MAX_LENGTH:
                raise HorseshoeError(f"a sentence has {length} words; the limit is {MAX_LENGTH}.")
            if length and length == len(target):
                rows_by_length[length].append(row)
        verdicts = np.zeros(len(pairs), bool)
        for rows in rows_by_length.values():
            sources = self.encode([pairs[row][0] for row in rows])
            targets = self.encode([pairs[row][1] for row in rows])
            verdicts[rows] = self.accepts_encoded(sources, targets)
        return verdicts.tolist()

    def encode(self, sentences: Sequence[Sentence]) -> np.ndarray:
        """Sentences of one length as word codes: [sentences, length]."""
        codes = map(self._codes.__getitem__, chain.from_iterable(sentences))
        size = len(sentences) * len(sentences[0])
        return np.fromiter(codes, np.int32, size).reshape(len(sentences), -1)

    def accepts_encoded(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Verdicts for two arrays of the same shape from `encode`."""
        count, length = sources.shape
        spans = np.arange(length, 0, -1)  # how many starts each width has
        if length <= SHORT and count >= FEW:
            kernel, words, most_lanes = _across_pairs, spans * spans, -(-count // 64)
        else:
            # The spare word stays zero, for shifts to read past the last start.
            kernel, words, most_lanes = _across_starts, spans * (-(-spans // 64) + 1), count
        lanes = min(most_lanes, max(1, CHART_WORDS // (self.symbols * int(words.sum()))), 16)
        # A block holds one symbol at one width; these two are indexed by width.
        blocks = np.concatenate([[0], words * lanes])
        offsets = (np.cumsum(blocks) - blocks) * self.symbols
        try:
            chart = np.empty(self.symbols * blocks.sum(), np.uint64)
        except MemoryError:
            raise HorseshoeError(
                f"{self.name}: the chart of {self.symbols} symbols over {length} words does not "
                "fit in memory. Use shorter sentences or a smaller grammar."
            ) from None
        rules = (self.binary, self.lexical, self._vocabulary)
        return kernel(sources, targets, *rules, chart, offsets, blocks, lanes)


@compiled
def _across_pairs(
    sources: np.ndarray,
    targets: np.ndarray,
    binary: np.ndarray,
    lexical: np.ndarray,
    vocabulary: int,
    chart: np.ndarray,
    offsets: np.ndarray,
    blocks: np.ndarray,
    lanes: int,
) -> np.ndarray:
    """A block is [source start, target start, lane], and a lane's bits are 64 pairs."""
    count, length = sources.shape
    verdicts = np.zeros(count, np.bool_)
    in_source = np.empty((vocabulary, length, lanes), np.uint64)  # the pairs with this word here
    in_target = np.empty((vocabulary, length, lanes), np.uint64)
    for first in range(0, count, 64 * lanes):
        batch = min(64 * lanes, count - first)
        chart[:] = 0
        in_source[:] = 0
        in_target[:] = 0
        for pair in range(batch):
            bit = np.uint64(1) << np.uint64(pair & 63)
            for place in range(length):
                in_source[sources[first + pair, place], place, pair >> 6] |= bit
                in_target[targets[first + pair, place], place, pair >> 6] |= bit
        for left, source_word, target_word in lexical:
            out = left * blocks[1]
            for start in range(length):
                for place in range(length):
                    for lane in range(lanes):
                        chart[out + lane] |= (
                            in_source[source_word, start, lane]
                            & in_target[target_word, place, lane]
                        )
                    out += lanes

        for width in range(2, length + 1):
            starts = length - width + 1
            for head in range(1, width):  # the first child's width
                tail = width - head
                head_row, tail_row = (starts + tail) * lanes, (starts + head) * lanes
                for rule in range(len(binary)):
                    out = offsets[width] + binary[rule, 0] * blocks[width]
                    one = offsets[head] + binary[rule, 1] * blocks[head]
                    two = offsets[tail] + binary[rule, 2] * blocks[tail] + head * tail_row
                    # Whichever child is second in the target starts after the other.
                    if binary[rule, 3]:
                        one += tail * lanes
                    else:
                        two += head * lanes
                    for _ in range(starts):
                        # Unsigned indices cannot wrap around, which lets the loop be vectorised.
                        for at in range(starts * lanes):
                            chart[np.uint64(out + at)] |= (
                                chart[np.uint64(one + at)] & chart[np.uint64(two + at)]
                            )
                        out += starts * lanes
                        one += head_row
                        two += tail_row

        for pair in range(batch):
            word = chart[offsets[length] + (pair >> 6)]
            verdicts[first + pair] = (word >> np.uint64(pair & 63)) & np.uint64(1)
    return verdicts


@compiled
def _across_starts(
    sources: np.ndarray,
    targets: np.ndarray,
    binary: np.ndarray,
    lexical: np.ndarray,
    vocabulary: int,
    chart: np.ndarray,
    offsets: np.ndarray,
    blocks: np.ndarray,
    lanes: int,
) -> np.ndarray:
    """A block is [word, source start, lane]; a lane is one pair, and bits are target starts."""
    count, length = sources.shape
    verdicts = np.zeros(count, np.bool_)
    in_target = np.empty((vocabulary, (length + 63) >> 6), np.uint64)  # where each word stands
    for first in range(0, count, lanes):
        batch = min(lanes, count - first)
        chart[:] = 0
        for lane in range(batch):
            in_target[:] = 0
            for place in range(length):
                bit = np.uint64(1) << np.uint64(place & 63)
                in_target[targets[first + lane, place], place >> 6] |= bit
            for left, source_word, target_word in lexical:
                for start in range(length):
                    if sources[first + lane, start] == source_word:
                        for word in range(in_target.shape[1]):
                            out = left * blocks[1] + (word * length + start) * lanes + lane
                            chart[out] |= in_target[target_word, word]

        for width in range(2, length + 1):
            starts = length - width + 1
            for head in range(1, width):  # the first child's width
                tail = width - head
                head_row, tail_row = (starts + tail) * lanes, (starts + head) * lanes
                for rule in range(len(binary)):
                    out = offsets[width] + binary[rule, 0] * blocks[width]
                    one = offsets[head] + binary[rule, 1] * blocks[head]
                    two = offsets[tail] + binary[rule, 2] * blocks[tail] + head * lanes
                    # The child that is later in the target is shifted back by the other's width.
                    if binary[rule, 3]:
                        early, early_row, late, late_row, shift = two, tail_row, one, head_row, tail
                    else:
                        early, early_row, late, late_row, shift = one, head_row, two, tail_row, head
                    late += (shift >> 6) * late_row
                    down = np.uint64(shift & 63)
                    up = np.uint64(63) - down  # and one more below, since 64 is no valid shift
                    for _ in range((starts + 63) >> 6):
                        for at in range(starts * lanes):
                            low = chart[np.uint64(late + at)] >> down
                            high = chart[np.uint64(late + late_row + at)] << np.uint64(1) << up
                            chart[np.uint64(out + at)] |= chart[np.uint64(early + at)] & (
                                low | high
                            )
                        out += starts * lanes
                        early += early_row
                        late += late_row

        for lane in range(batch):
            verdicts[first + lane] = chart[offsets[length] + lane] & np.uint64(1)
    return verdicts
