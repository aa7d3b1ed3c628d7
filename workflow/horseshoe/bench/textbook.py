"""The textbook O(n^6) recogniser for binary grammars, as the baseline of `bench parse`."""

import numpy as np

from horseshoe.grammar.binary import BinaryRecogniser
from horseshoe.grammar.compiled import compiled


def textbook_accepts(
    grammar: BinaryRecogniser, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """Returns the same as `grammar.accepts_encoded`, from a chart of all pairs of spans."""
    rules = (grammar.binary, grammar.lexical, grammar.symbols)
    return np.array([_accepts(*pair, *rules) for pair in zip(sources, targets, strict=True)])


@compiled
def _accepts(
    source: np.ndarray, target: np.ndarray, binary: np.ndarray, lexical: np.ndarray, symbols: int
) -> bool:
    rows, columns = len(source), len(target)
    # [source start, source end, target start, target end, symbol]
    chart = np.zeros((rows, rows + 1, columns, columns + 1, symbols), np.bool_)
    for start in range(rows):
        for begin in range(columns):
            for left, source_word, target_word in lexical:
                if source[start] == source_word and target[begin] == target_word:
                    chart[start, start + 1, begin, begin + 1, left] = True
    for width in range(2, rows + 1):
        for start in range(rows - width + 1):
            end = start + width
            for begin in range(columns):
                for stop in range(begin + 2, columns + 1):
                    for middle in range(start + 1, end):
                        for cut in range(begin + 1, stop):
                            for rule in range(len(binary)):
                                one, two = binary[rule, 1], binary[rule, 2]
                                if binary[rule, 3]:
                                    found = (
                                        chart[start, middle, cut, stop, one]
                                        and chart[middle, end, begin, cut, two]
                                    )
                                else:
                                    found = (
                                        chart[start, middle, begin, cut, one]
                                        and chart[middle, end, cut, stop, two]
                                    )
                                if found:
                                    chart[start, end, begin, stop, binary[rule, 0]] = True
    return chart[0, rows, 0, columns, 0]
