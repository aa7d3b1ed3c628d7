"""What all objectives share. The defaults suit a decoder that reads a source and then a target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

from horseshoe.models.examples import Examples, Padded, Vocabulary
from horseshoe.models.objectives.search import beam_search
from horseshoe.models.predictor import Predictor, last_logits

Sentences = Sequence[list[int]]


class Encoded(NamedTuple):
    """A dataset's rows as token numbers."""

    sources: Sentences
    targets: Sentences
    scored: Sequence[int]  # the place of each target's scored token, or -1


class Objective:
    special: ClassVar = ["<start>", "<end>"]  # the model's own tokens
    joins: ClassVar = True  # source and target lie in one sequence

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.start = vocabulary.number[self.special[0]]
        self.end = vocabulary.number[self.special[-1]]

    def examples(self, rows: Encoded) -> Examples:
        """What the model trains on."""
        raise NotImplementedError

    def lay_out(self, sources: Sentences, targets: Sentences) -> Examples:
        """The model's inputs, with the next token as each position's label."""
        pairs = zip(sources, targets, strict=True)
        return Examples.next_token([[self.start, *s, *t, self.end] for s, t in pairs])

    def on_targets(self, sources: Sentences, targets: Sentences) -> Examples:
        """Labelled only on the target and its end."""
        return self.lay_out(sources, targets).label_last([len(target) + 1 for target in targets])

    def ask(self, sources: Sentences, written: Sentences, answers: Sequence[int]) -> Examples:
        """Asks for the one token that follows what is `written` of each target."""
        labels = Padded(np.array(answers, np.int32)[:, None], np.ones(len(answers), np.int32))
        return replace(self.lay_out(sources, written), labels=labels, last_only=True)

    def questions(self, rows: Encoded) -> Examples:
        """Asks for each scored token, given the right words before it."""
        pairs = list(zip(rows.targets, rows.scored, strict=True))
        return self.ask(rows.sources, [t[:at] for t, at in pairs], [t[at] for t, at in pairs])

    def next_logits(self, model: Predictor, sources: Sentences, written: Sentences) -> np.ndarray:
        """[rows, vocabulary]"""
        return last_logits(model, self.ask(sources, written, [self.end] * len(sources)))

    def room(self, model: Predictor, source: list[int], longest: int) -> int:
        """The most tokens that the model can write: `longest`, unless its positions run out."""
        if (limit := model.architecture.position_limit) is None:
            return longest
        return max(0, min(longest, limit - 1 - (len(source) if self.joins else 0)))

    def write(self, model: Predictor, sources: Sentences, beams: int, longest: int) -> Sentences:
        """The model's target for each source. One beam is greedy decoding."""

        def next_logits(rows: list[int], written: Sentences) -> np.ndarray:
            return self.next_logits(model, [sources[row] for row in rows], written)

        rooms = [self.room(model, source, longest) for source in sources]
        return beam_search(
            next_logits, rooms, self.start, self.end, beams, len(self.vocabulary.tokens)
        )
