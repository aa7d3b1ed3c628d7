"""Graders for a model with its own tokenizer, in which the scored word may be several tokens.

A word competes by its total log probability: the sum over its tokens, each given those before it.
"""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from horseshoe.models.objectives.tokenizer import Tokenizer
from horseshoe.models.predictor import Predictor
from horseshoe.models.search import log_softmax
from horseshoe.training.scores import GRADERS, Grader, Grades

Tokens = tuple[int, ...]


class ScoredWord(Grader):
    """`first-word` and `minimal-pair`. The right word must beat every other, so a tie is wrong."""

    def __init__(
        self, rows: pd.DataFrame, tokenizer: Tokenizer, description: dict[str, Any], beams: int
    ) -> None:
        super().__init__(rows, tokenizer, description, beams)
        self._right = [t.split()[at] for t, at in zip(rows.target, rows.scored, strict=True)]
        self._before = [
            t[:at] for t, at in zip(self.encoded.targets, self.encoded.scored, strict=True)
        ]

    def grade(self, model: Predictor) -> Grades:
        if self.description["score"] == "minimal-pair":
            words = sorted({*self._right, *self.rows.foil})
        else:
            words = sorted(
                {*self._right, *(self.description["choices"] or self.description["vocabulary"])}
            )
        rows, right = np.arange(len(self._right)), np.searchsorted(words, self._right)
        competes = np.ones((len(rows), len(words)), bool)
        if self.description["score"] == "minimal-pair":
            competes = np.array(words) == self.rows.foil.to_numpy(str)[:, None]
        competes[rows, right] = True
        totals, is_greedy = self._log_probabilities(model, words, competes, right)
        own = totals[rows, right]
        totals[rows, right] = -np.inf
        correct = own > totals.max(1)
        answers = np.array(words)[np.where(correct, right, totals.argmax(1))]
        return Grades(correct, -own, answers, np.where(is_greedy, self.gold, -1))

    def _log_probabilities(
        self, model: Predictor, words: list[str], competes: np.ndarray, right: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns each word's total in each row, and whether each right word is the greedy output.

        Words that begin alike share a forward pass. A total only falls with each further token, so
        a word is dropped, at minus infinity, once it is behind a word that is complete.
        """
        spelled = [tuple(self.tokenizer.vocabulary.encode(word)) for word in words]
        by_prefix: dict[Tokens, list[int]] = defaultdict(list)
        for number, tokens in enumerate(spelled):
            for length in range(len(tokens)):
                by_prefix[tokens[:length]].append(number)
        lengths = np.array(list(map(len, spelled)))
        is_right = np.arange(len(words)) == right[:, None]
        totals, is_greedy = np.where(competes, 0.0, -np.inf), np.ones(len(right), bool)
        for prefix in sorted(by_prefix, key=len):
            columns = np.array(by_prefix[prefix])
            leader = totals[:, lengths <= len(prefix)].max(1, initial=-np.inf, keepdims=True)
            alive = competes[:, columns] & (totals[:, columns] >= leader) | is_right[:, columns]
            totals[:, columns] = np.where(alive, totals[:, columns], -np.inf)
            asked = np.flatnonzero(alive.any(1))
            if not len(asked):
                continue
            following = np.array([spelled[number][len(prefix)] for number in columns])
            examples = self.objective.query_examples(
                [self.encoded.sources[row] for row in asked.tolist()],
                [[*self._before[row], *prefix] for row in asked],
                [self.objective.end] * len(asked),
            )
            for batch, logits in model.batched_logits(examples):
                place = np.ix_(asked[batch], columns)
                totals[place] += log_softmax(logits[:, 0].astype(float))[:, following]
                missed = is_right[place] & (following != logits[:, 0].argmax(-1)[:, None])
                is_greedy[asked[batch]] &= ~missed.any(1)
        return totals, is_greedy


def make_grader(
    rows: pd.DataFrame, tokenizer: Tokenizer, description: dict[str, Any], beams: int
) -> Grader:
    """Returns the grader for the dataset's score and this tokenizer."""
    kind = GRADERS[description["score"]]
    if tokenizer.has_subwords and not kind.whole:
        kind = ScoredWord
    return kind(rows, tokenizer, description, beams)
