"""The base class of the objectives.

Its defaults suit a decoder that reads a source and then a target as one sequence. A subclass must
define `examples`, and overrides `next_token_examples` if it arranges its inputs differently.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

from horseshoe.models.examples import Examples, Padded, Vocabulary
from horseshoe.models.predictor import Predictor
from horseshoe.models.search import Decoder, beam_search, sources_per_search

Sentences = Sequence[list[int]]  # each sentence is a list of token ids


class Encoded(NamedTuple):
    """A dataset's rows as token ids."""

    sources: Sentences
    targets: Sentences
    scored: Sequence[int]  # the index of each target's scored token, or -1 if it has none


class Objective:
    """Arranges sources and targets as a model's inputs, for training, scoring and decoding."""

    special_tokens: ClassVar = [
        "<start>",
        "<end>",
    ]  # tokens that are added to the dataset's vocabulary
    single_sequence: ClassVar = True  # whether the source and the target form one sequence

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.start = vocabulary.index_of[self.special_tokens[0]]
        self.end = vocabulary.index_of[self.special_tokens[-1]]

    def examples(self, rows: Encoded) -> Examples:
        """Returns the examples that the model trains on."""
        raise NotImplementedError

    def next_token_examples(self, sources: Sentences, targets: Sentences) -> Examples:
        """Returns the model's inputs, with the next token as the label of every position."""
        pairs = zip(sources, targets, strict=True)
        return Examples.next_token([[self.start, *s, *t, self.end] for s, t in pairs])

    def target_examples(self, sources: Sentences, targets: Sentences) -> Examples:
        """Returns the same inputs, with labels only for the target and its end token."""
        return self.next_token_examples(sources, targets).label_last(
            [len(target) + 1 for target in targets]
        )

    def query_examples(
        self, sources: Sentences, generated: Sentences, answers: Sequence[int]
    ) -> Examples:
        """Returns examples with one label each: the token that follows a partial target.

        `generated` holds the part of each target that the model is shown, and `answers` the labels.
        """
        labels = Padded(np.array(answers, np.int32)[:, None], np.ones(len(answers), np.int32))
        return replace(self.next_token_examples(sources, generated), labels=labels, last_only=True)

    def scored_token_examples(self, rows: Encoded) -> Examples:
        """Returns examples that ask for each row's scored token, given the correct tokens before
        it.
        """
        pairs = list(zip(rows.targets, rows.scored, strict=True))
        return self.query_examples(
            rows.sources, [t[:at] for t, at in pairs], [t[at] for t, at in pairs]
        )

    def next_logits(self, model: Predictor, sources: Sentences, generated: Sentences) -> np.ndarray:
        """Returns the logits of the token that follows each partial target: [rows, vocabulary]."""
        return model.last_logits(self.query_examples(sources, generated, [self.end] * len(sources)))

    def max_output_length(self, model: Predictor, source: list[int], max_length: int) -> int:
        """Returns `max_length`, or less if the model would run out of learned positions first."""
        if (limit := model.architecture.position_limit) is None:
            return max_length
        return max(0, min(max_length, limit - 1 - (len(source) if self.single_sequence else 0)))

    def generate(
        self, model: Predictor, sources: Sentences, beams: int, max_length: int
    ) -> Sentences:
        """Returns the model's output for each source, without its start and end tokens.

        One beam is greedy decoding. An output is cut off after `max_length` tokens.
        """
        limits = np.array(
            [self.max_output_length(model, source, max_length) for source in sources], int
        )
        lengths = np.array([len(source) for source in sources], int)
        positions = 1 + int(max(lengths.max(initial=0), limits.max(initial=0)))
        size = sources_per_search(model.architecture, model.device, beams, positions)
        order = np.argsort(lengths, kind="stable")  # sources of like length need little padding
        outputs: dict[int, list[int]] = {}
        for first in range(0, len(order), size):
            rows = order[first : first + size].tolist()
            decoder = self.decoder(model, [sources[row] for row in rows], positions)
            found = beam_search(decoder, limits[rows], self.start, self.end, beams)
            outputs.update(zip(rows, found, strict=True))
        return [outputs[row] for row in range(len(sources))]

    def decoder(self, model: Predictor, sources: Sentences, positions: int) -> Decoder:
        """Returns the step function of a beam search over these sources.

        Neither a source nor an output will need more than `positions` positions.
        """
        return _UncachedDecoder(self, model, sources)


class _UncachedDecoder:
    """A `Decoder` for any model. At every step, it runs the model on each whole hypothesis."""

    def __init__(self, objective: Objective, model: Predictor, sources: Sentences) -> None:
        self.objective, self.model = objective, model
        self.sources = sources  # one for each hypothesis

    def next_logits(self, tokens: np.ndarray) -> np.ndarray:
        return self.objective.next_logits(self.model, self.sources, tokens[:, 1:].tolist())

    def reorder(self, parents: np.ndarray, unfinished: np.ndarray) -> None:
        self.sources = [self.sources[parent] for parent in parents.tolist()]
