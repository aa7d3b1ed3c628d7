"""An exact O(n^4) recogniser for binary grammars.

In a binary grammar, every rule has either two symbols, or one word on each side. A symbol therefore
spans as many target words as source words. So an entry of the CKY chart needs only a width, a
source start and a target start, and one split point serves both sides.

Each entry is one bit, and 64 entries are packed into a uint64. There are two kernels:

- `_across_pairs` packs the same entry of 64 different pairs. It suits many short pairs.
- `_across_starts` packs 64 target starts of one pair, which keeps a long pair's chart in cache.

Both process several *lanes* (independent groups of pairs) at once. Lanes are adjacent in memory, so
the compiler turns the innermost loop into vector instructions.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.compiled import compiled
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Link, Pair, Sentence

SHORT = 80  # `_across_pairs` is the faster kernel up to this sentence length
FEW = 32  # with fewer pairs than this, most of that kernel's bits would be unused
CHART_WORDS = 1 << 19  # lanes are added until the chart has this many uint64s (4 MB)


class BinaryRecogniser:
    """Decides which pairs a grammar derives. The grammar must pass `parser.is_binary`."""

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
        """Return whether the grammar derives each pair. The pairs may have any mix of lengths."""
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
        """Return sentences of equal length as token ids, with shape [sentences, length]."""
        codes = map(self._codes.__getitem__, chain.from_iterable(sentences))
        size = len(sentences) * len(sentences[0])
        return np.fromiter(codes, np.int32, size).reshape(len(sentences), -1)

    def accepts_encoded(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return a boolean for each pair, given two arrays of the same shape from `encode`."""
        count, length = sources.shape
        spans = np.arange(length, 0, -1)  # the number of start positions, for each span width
        if length <= SHORT and count >= FEW:
            kernel, words, max_lanes = _across_pairs, spans * spans, -(-count // 64)
        else:
            # One extra uint64 stays zero, so that shifts can read past the last start.
            kernel, words, max_lanes = _across_starts, spans * (-(-spans // 64) + 1), count
        lanes = min(max_lanes, max(1, CHART_WORDS // (self.symbols * int(words.sum()))), 16)
        # The chart has one block for each span width and symbol. `blocks[width]` is the size of
        # such a block, and `offsets[width]` is where the first of them begins.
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
    """Run CKY with one bit for each pair, and return whether each pair is accepted.

    A block of the chart has shape [source start, target start, lane]. Each lane holds 64 pairs.
    """
    count, length = sources.shape
    verdicts = np.zeros(count, np.bool_)
    # A bit is set for each pair that has this token at this position.
    in_source = np.empty((vocabulary, length, lanes), np.uint64)
    in_target = np.empty((vocabulary, length, lanes), np.uint64)
    for batch_start in range(0, count, 64 * lanes):
        batch = min(64 * lanes, count - batch_start)
        chart[:] = 0
        in_source[:] = 0
        in_target[:] = 0
        for pair in range(batch):
            bit = np.uint64(1) << np.uint64(pair & 63)
            for position in range(length):
                in_source[sources[batch_start + pair, position], position, pair >> 6] |= bit
                in_target[targets[batch_start + pair, position], position, pair >> 6] |= bit
        for left, source_word, target_word in lexical:
            out = left * blocks[1]
            for start in range(length):
                for position in range(length):
                    for lane in range(lanes):
                        chart[out + lane] |= (
                            in_source[source_word, start, lane]
                            & in_target[target_word, position, lane]
                        )
                    out += lanes

        for width in range(2, length + 1):
            starts = length - width + 1
            for first_width in range(1, width):
                second_width = width - first_width
                first_stride = (starts + second_width) * lanes
                second_stride = (starts + first_width) * lanes
                for rule in range(len(binary)):
                    out = offsets[width] + binary[rule, 0] * blocks[width]
                    first_child = offsets[first_width] + binary[rule, 1] * blocks[first_width]
                    second_child = (
                        offsets[second_width]
                        + binary[rule, 2] * blocks[second_width]
                        + first_width * second_stride
                    )
                    # Whichever child is second in the target starts after the other.
                    if binary[rule, 3]:
                        first_child += second_width * lanes
                    else:
                        second_child += first_width * lanes
                    for _ in range(starts):
                        # Unsigned indices cannot wrap around, which lets the loop be vectorised.
                        for index in range(starts * lanes):
                            chart[np.uint64(out + index)] |= (
                                chart[np.uint64(first_child + index)]
                                & chart[np.uint64(second_child + index)]
                            )
                        out += starts * lanes
                        first_child += first_stride
                        second_child += second_stride

        for pair in range(batch):
            word = chart[offsets[length] + (pair >> 6)]
            verdicts[batch_start + pair] = (word >> np.uint64(pair & 63)) & np.uint64(1)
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
    """Run CKY with one bit for each target start, and return whether each pair is accepted.

    A block of the chart has shape [target start // 64, source start, lane]. Each lane is one pair.
    """
    count, length = sources.shape
    verdicts = np.zeros(count, np.bool_)
    # For each token, a bit mask of its positions in the target.
    in_target = np.empty((vocabulary, (length + 63) >> 6), np.uint64)
    for batch_start in range(0, count, lanes):
        batch = min(lanes, count - batch_start)
        chart[:] = 0
        for lane in range(batch):
            in_target[:] = 0
            for position in range(length):
                bit = np.uint64(1) << np.uint64(position & 63)
                in_target[targets[batch_start + lane, position], position >> 6] |= bit
            for left, source_word, target_word in lexical:
                for start in range(length):
                    if sources[batch_start + lane, start] == source_word:
                        for word in range(in_target.shape[1]):
                            out = left * blocks[1] + (word * length + start) * lanes + lane
                            chart[out] |= in_target[target_word, word]

        for width in range(2, length + 1):
            starts = length - width + 1
            for first_width in range(1, width):
                second_width = width - first_width
                first_stride = (starts + second_width) * lanes
                second_stride = (starts + first_width) * lanes
                for rule in range(len(binary)):
                    out = offsets[width] + binary[rule, 0] * blocks[width]
                    first_child = offsets[first_width] + binary[rule, 1] * blocks[first_width]
                    second_child = (
                        offsets[second_width]
                        + binary[rule, 2] * blocks[second_width]
                        + first_width * lanes
                    )
                    # The child that is later in the target is shifted back by the other's width.
                    if binary[rule, 3]:
                        early, early_stride, shift = second_child, second_stride, second_width
                        late, late_stride = first_child, first_stride
                    else:
                        early, early_stride, shift = first_child, first_stride, first_width
                        late, late_stride = second_child, second_stride
                    late += (shift >> 6) * late_stride
                    down = np.uint64(shift & 63)
                    # Shifting by 64 is undefined, so the left shift is done as 1 and then `up`.
                    up = np.uint64(63) - down
                    for _ in range((starts + 63) >> 6):
                        for index in range(starts * lanes):
                            low = chart[np.uint64(late + index)] >> down
                            high = (
                                chart[np.uint64(late + late_stride + index)] << np.uint64(1) << up
                            )
                            chart[np.uint64(out + index)] |= chart[np.uint64(early + index)] & (
                                low | high
                            )
                        out += starts * lanes
                        early += early_stride
                        late += late_stride

        for lane in range(batch):
            verdicts[batch_start + lane] = chart[offsets[length] + lane] & np.uint64(1)
    return verdicts
