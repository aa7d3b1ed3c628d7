"""What makes an answer right. The dataset's `score` picks the measure, whatever the objective.

A measure is made once for some scored rows, and then grades any number of models.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from horseshoe.data.store import recorded_grammar
from horseshoe.grammar.parser import accepts
from horseshoe.models.objectives.tokenizer import VERDICTS, Tokenizer
from horseshoe.models.predictor import Predictor, in_parts, log_softmax, score


class Grades(NamedTuple):
    """For each row."""

    correct: np.ndarray
    loss: np.ndarray  # summed over the row's labels
    answers: np.ndarray | None = None  # the model's word, or its whole output
    best: np.ndarray | None = None  # the best token of the whole vocabulary, at the scored place


class Measure:
    whole: ClassVar = False  # the whole target counts, and not one word of it
    slack: ClassVar = 0  # how much longer than the longest target an output may be
    chooses_on: ClassVar[str | None] = None  # a run keeps the weights that did best on this set

    def __init__(
        self, rows: pd.DataFrame, tokenizer: Tokenizer, description: dict[str, Any], beams: int
    ) -> None:
        self.rows, self.description, self.beams = rows, description, beams
        self.tokenizer, self.objective = tokenizer, tokenizer.objective
        self.words = np.array(tokenizer.vocabulary.tokens)
        self.encoded = tokenizer.encode(rows)
        if self.whole:
            self.examples = self.objective.on_targets(self.encoded.sources, self.encoded.targets)
            self.labels = np.array([len(target) + 1 for target in self.encoded.targets])
        else:
            self.examples = self.objective.questions(self.encoded)
            self.labels = np.ones(len(rows), int)

    @staticmethod
    def curves(description: dict[str, Any]) -> list[str]:
        """The splits that are measured along the way."""
        return ["validation", *description["ood"]]

    def grade(self, model: Predictor) -> Grades:
        raise NotImplementedError

    @property
    def gold(self) -> np.ndarray:
        """The right token of each question."""
        return self.examples.labels.values[:, 0]


class ScoredToken(Measure):
    """The best of the dataset's choices, given the right words before it, is the right word."""

    def choices(self) -> list[str]:
        return self.description["choices"]

    def grade(self, model: Predictor) -> Grades:
        allowed = self.tokenizer.vocabulary.encode(" ".join(self.choices()))
        scores = score(model, self.examples, allowed)
        return Grades(
            scores.chosen == self.gold, scores.loss, self.words[scores.chosen], scores.best
        )


class Label(ScoredToken):
    """The better of the two verdicts is the pair's label."""

    @staticmethod
    def curves(description: dict[str, Any]) -> list[str]:
        return ["train", "validation", "test"]

    def choices(self) -> list[str]:
        return VERDICTS


class MinimalPair(Measure):
    """The right word beats its foil. A tie is wrong."""

    def grade(self, model: Predictor) -> Grades:
        foils = np.array(self.tokenizer.vocabulary.encode(" ".join(self.rows.foil)))
        correct, loss, best = (np.zeros(len(foils), dtype) for dtype in (bool, float, int))
        for rows, part in in_parts(model, self.examples):
            logits, places, gold = part[:, 0].astype(float), np.arange(len(rows)), self.gold[rows]
            correct[rows] = logits[places, gold] > logits[places, foils[rows]]
            loss[rows] = -log_softmax(logits)[places, gold]
            best[rows] = logits.argmax(-1)
        return Grades(correct, loss, self.words[np.where(correct, self.gold, foils)], best)


class ExactMatch(Measure):
    """Greedy decoding writes the target. It does so exactly when each token of the target is the
    best one given those before it, so one pass over the right pair settles it."""

    whole: ClassVar = True

    def grade(self, model: Predictor) -> Grades:
        scores = score(model, self.examples)
        return Grades(scores.exact, scores.loss)


class Valid(Measure):
    """The grammar pairs the source with the best output of a beam search."""

    whole: ClassVar = True
    slack: ClassVar = 10
    chooses_on: ClassVar = "validation"

    @staticmethod
    def curves(description: dict[str, Any]) -> list[str]:
        return ["validation"]

    def grade(self, model: Predictor) -> Grades:
        longest = int(self.labels.max()) + self.slack
        found = self.objective.write(model, self.encoded.sources, self.beams, longest)
        outputs = [self.tokenizer.vocabulary.decode(output) for output in found]
        pairs = [
            (tuple(source.split()), tuple(output.split()))
            for source, output in zip(self.rows.source, outputs, strict=True)
        ]
        valid = np.array(accepts(recorded_grammar(self.description["grammar"]), pairs))
        return Grades(valid, score(model, self.examples).loss, np.array(outputs, object))


MEASURES: dict[str, type[Measure]] = {
    "first-word": ScoredToken,
    "minimal-pair": MinimalPair,
    "exact": ExactMatch,
    "valid": Valid,
    "label": Label,
}
