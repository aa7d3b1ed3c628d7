"""Sentences as padded arrays of token numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from horseshoe.errors import HorseshoeError, suggest

UNLABELLED = -1


class Vocabulary:
    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self.number = {token: number for number, token in enumerate(self.tokens)}
        if len(self.number) < len(self.tokens):
            clash = next(token for token in self.tokens if self.tokens.count(token) > 1)
            raise HorseshoeError(f"The word '{clash}' is one of the model's own tokens. Rename it.")

    def encode(self, text: str) -> list[int]:
        try:
            return [self.number[word] for word in text.split()]
        except KeyError as error:
            word = error.args[0]
            raise HorseshoeError(
                f"'{word}' is not in the model's vocabulary. {suggest(word, self.tokens)}"
            ) from None

    def decode(self, numbers: Sequence[int]) -> str:
        return " ".join(self.tokens[number] for number in numbers)


@dataclass(frozen=True)
class Padded:
    values: np.ndarray  # [rows, longest], int32
    lengths: np.ndarray  # [rows], int32

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]], padding: int = 0) -> "Padded":
        lengths = np.fromiter(map(len, rows), np.int32, len(rows))
        values = np.full((len(rows), lengths.max(initial=1)), padding, np.int32)
        real = np.arange(values.shape[1]) < lengths[:, None]
        values[real] = np.fromiter(chain.from_iterable(rows), np.int32)
        return cls(values, lengths)

    def take(self, rows: np.ndarray) -> "Padded":
        lengths = self.lengths[rows]
        return Padded(self.values[rows, : lengths.max()], lengths)


@dataclass(frozen=True)
class Examples:
    """A model's inputs, and the token that it should predict at each position or at the last."""

    tokens: Padded
    labels: Padded  # as long as `tokens`, or one label a row
    last_only: bool = False
    source: Padded | None = None  # what an encoder-decoder's encoder reads
    prefixes: np.ndarray | None = None  # [rows], int32: so many first tokens all see one another

    @classmethod
    def next_token(cls, rows: Sequence[list[int]], source: Padded | None = None) -> "Examples":
        """Each token but the first is the label of the one before it."""
        whole = Padded.of(rows, UNLABELLED)
        lengths = whole.lengths - 1
        tokens = Padded(np.maximum(whole.values[:, :-1], 0), lengths)
        return cls(tokens, Padded(whole.values[:, 1:].copy(), lengths), False, source)

    @classmethod
    def last_token(cls, rows: Sequence[list[int]]) -> "Examples":
        """The last token of a row is its only label."""
        labels = Padded.of([row[-1:] for row in rows])
        return cls(Padded.of([row[:-1] for row in rows]), labels, True)

    def label_last(self, counts: Sequence[int]) -> "Examples":
        """The same, with only so many labels left at the end of each row."""
        values, lengths = self.labels.values, self.labels.lengths
        early = np.arange(values.shape[1]) < (lengths - np.asarray(counts))[:, None]
        return replace(self, labels=Padded(np.where(early, np.int32(UNLABELLED), values), lengths))

    def __len__(self) -> int:
        return len(self.tokens.lengths)

    def take(self, rows: np.ndarray) -> "Examples":
        source = self.source and self.source.take(rows)
        prefixes = None if self.prefixes is None else self.prefixes[rows]
        tokens, labels = self.tokens.take(rows), self.labels.take(rows)
        return Examples(tokens, labels, self.last_only, source, prefixes)
