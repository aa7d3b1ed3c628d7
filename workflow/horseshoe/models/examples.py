"""The vocabulary, and batches of sentences as padded arrays of token ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from horseshoe.errors import HorseshoeError, suggest

UNLABELLED = -1  # the label of a position that does not count in the loss


class Vocabulary:
    """Maps tokens to their ids and back. A token's id is its index in `tokens`."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        self.index_of = {token: index for index, token in enumerate(self.tokens)}
        if len(self.index_of) < len(self.tokens):
            clash = next(token for token in self.tokens if self.tokens.count(token) > 1)
            raise HorseshoeError(f"The word '{clash}' is one of the model's own tokens. Rename it.")

    def encode(self, text: str) -> list[int]:
        """Returns the id of each token in `text`, whose tokens are separated by spaces."""
        try:
            return [self.index_of[word] for word in text.split()]
        except KeyError as error:
            word = error.args[0]
            raise HorseshoeError(
                f"'{word}' is not in the model's vocabulary. {suggest(word, self.tokens)}"
            ) from None

    def knows(self, text: str) -> bool:
        """Returns whether `encode` accepts the text."""
        return all(word in self.index_of for word in text.split())

    def decode(self, ids: Sequence[int]) -> str:
        """Returns the tokens with these ids, joined by spaces."""
        return " ".join(self.tokens[index] for index in ids)


@dataclass(frozen=True)
class Padded:
    """Rows of different lengths, padded on the right to form one array."""

    values: np.ndarray  # [rows, longest], int32
    lengths: np.ndarray  # [rows], int32

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]], padding: int = 0) -> "Padded":
        """Pads lists of token ids to the length of the longest."""
        lengths = np.fromiter(map(len, rows), np.int32, len(rows))
        values = np.full((len(rows), lengths.max(initial=1)), padding, np.int32)
        real = np.arange(values.shape[1]) < lengths[:, None]
        values[real] = np.fromiter(chain.from_iterable(rows), np.int32)
        return cls(values, lengths)

    def take(self, rows: np.ndarray) -> "Padded":
        """Returns the rows with these indices, without the columns that none of them uses."""
        lengths = self.lengths[rows]
        return Padded(self.values[rows, : lengths.max()], lengths)


@dataclass(frozen=True)
class Examples:
    """A batch of model inputs with their labels.

    There is either a label for each position, or (with `last_only`) one label for each row, which
    the model predicts at the row's last token.
    """

    tokens: Padded
    labels: Padded  # the same shape as `tokens`, or [rows, 1] with `last_only`
    last_only: bool = False
    source: Padded | None = None  # the input of an encoder-decoder's encoder
    # [rows], int32: the length of each row's prefix, within which attention is bidirectional
    prefixes: np.ndarray | None = None

    @classmethod
    def next_token(cls, rows: Sequence[list[int]], source: Padded | None = None) -> "Examples":
        """Returns examples in which each position's label is the token after it."""
        whole = Padded.of(rows, UNLABELLED)
        lengths = whole.lengths - 1
        tokens = Padded(np.maximum(whole.values[:, :-1], 0), lengths)
        return cls(tokens, Padded(whole.values[:, 1:].copy(), lengths), False, source)

    @classmethod
    def last_token(cls, rows: Sequence[list[int]]) -> "Examples":
        """Returns examples in which each row's last token is removed and becomes its only label."""
        labels = Padded.of([row[-1:] for row in rows])
        return cls(Padded.of([row[:-1] for row in rows]), labels, True)

    def label_last(self, counts: Sequence[int]) -> "Examples":
        """Returns a copy in which row `i` keeps only its last `counts[i]` labels."""
        values, lengths = self.labels.values, self.labels.lengths
        early = np.arange(values.shape[1]) < (lengths - np.asarray(counts))[:, None]
        return replace(self, labels=Padded(np.where(early, np.int32(UNLABELLED), values), lengths))

    def __len__(self) -> int:
        return len(self.tokens.lengths)

    def take(self, rows: np.ndarray) -> "Examples":
        """Returns the examples with these indices."""
        source = self.source and self.source.take(rows)
        prefixes = None if self.prefixes is None else self.prefixes[rows]
        tokens, labels = self.tokens.take(rows), self.labels.take(rows)
        return Examples(tokens, labels, self.last_only, source, prefixes)
