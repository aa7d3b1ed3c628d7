"""Graders, which decide whether a model's answers are correct.

The dataset's `score` selects the grader from `GRADERS`, whatever the objective and the model. A
grader tokenizes some scored rows once, and can then grade any number of models on them. Training
curves, final predictions and probes all use the same graders.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from horseshoe.data.store import recorded_grammar
from horseshoe.grammar.parser import accepts
from horseshoe.models.objectives.tokenizer import VERDICTS, Tokenizer
from horseshoe.models.predictor import Predictor
from horseshoe.models.search import log_softmax


class Grades(NamedTuple):
    """A model's results. Each array has one entry for each row."""

    correct: np.ndarray
    loss: np.ndarray  # summed over the row's labels
    answers: np.ndarray | None = None  # the token that the model chose, or its whole output
    # The id of the top token in the whole vocabulary, at the scored position.
    best: np.ndarray | None = None


class Grader:
    """The base class of the graders. `description` is the dataset's metadata."""

    whole: ClassVar = False  # whether the whole target is graded, or only its scored token
    slack: ClassVar = 0  # by how many tokens an output may exceed the longest target
    # If set, a run keeps the weights that did best on this split, and not its last ones.
    best_weights_split: ClassVar[str | None] = None

    def __init__(
        self, rows: pd.DataFrame, tokenizer: Tokenizer, description: dict[str, Any], beams: int
    ) -> None:
        self.rows, self.description, self.beams = rows, description, beams
        self.tokenizer, self.objective = tokenizer, tokenizer.objective
        self.words = np.array(
            tokenizer.vocabulary.tokens, object if tokenizer.has_subwords else str
        )
        self.encoded = tokenizer.encode(rows)
        if self.whole:
            self.examples = self.objective.target_examples(
                self.encoded.sources, self.encoded.targets
            )
            self.labels = np.array([len(target) + 1 for target in self.encoded.targets])
        else:
            self.examples = self.objective.scored_token_examples(self.encoded)
            self.labels = np.ones(len(rows), int)

    @staticmethod
    def curves(description: dict[str, Any]) -> list[str]:
        """Returns the names of the splits that are evaluated during training."""
        return (
            ["validation", *description["ood"]] if description["ood"] else ["train", "validation"]
        )

    def grade(self, model: Predictor) -> Grades:
        """Runs the model on the rows, and returns its results."""
        raise NotImplementedError

    @property
    def gold(self) -> np.ndarray:
        """The id of each row's correct token, for graders that score one token."""
        return self.examples.labels.values[:, 0]


class ScoredToken(Grader):
    """`first-word`: given the correct tokens before it, the model must rank the scored token
    highest among the dataset's choices.
    """

    def choices(self) -> list[str]:
        return self.description["choices"]

    def grade(self, model: Predictor) -> Grades:
        allowed = self.tokenizer.vocabulary.encode(" ".join(self.choices()))
        scores = model.score(self.examples, allowed)
        return Grades(
            scores.chosen == self.gold, scores.loss, self.words[scores.chosen], scores.best
        )


class Label(ScoredToken):
    """`label`: of `[Y]` and `[n]`, the model must prefer the pair's label."""

    @staticmethod
    def curves(description: dict[str, Any]) -> list[str]:
        return ["train", "validation", "test"]

    def choices(self) -> list[str]:
        return VERDICTS


class MinimalPair(Grader):
    """`minimal-pair`: the correct token must get a higher logit than the row's foil, which is its
    wrong alternative. A tie counts as wrong.
    """

    def grade(self, model: Predictor) -> Grades:
        foils = np.array(self.tokenizer.vocabulary.encode(" ".join(self.rows.foil)))
        correct, loss, best = (np.zeros(len(foils), dtype) for dtype in (bool, float, int))
        for rows, part in model.batched_logits(self.examples):
            logits, places, gold = part[:, 0].astype(float), np.arange(len(rows)), self.gold[rows]
            correct[rows] = logits[places, gold] > logits[places, foils[rows]]
            loss[rows] = -log_softmax(logits)[places, gold]
            best[rows] = logits.argmax(-1)
        return Grades(correct, loss, self.words[np.where(correct, self.gold, foils)], best)


class ExactMatch(Grader):
    """`exact`: greedy decoding must produce the target.

    It does so exactly when each token of the target is the top one given those before it, so one
    teacher-forced pass is enough.
    """

    whole: ClassVar = True

    def grade(self, model: Predictor) -> Grades:
        scores = model.score(self.examples)
        return Grades(scores.exact, scores.loss)


class Valid(Grader):
    """`valid`: the grammar must accept the source paired with the best output of a beam search."""

    whole: ClassVar = True
    slack: ClassVar = 10
    best_weights_split: ClassVar = "validation"

    @staticmethod
    def curves(description: dict[str, Any]) -> list[str]:
        return ["validation"]

    def grade(self, model: Predictor) -> Grades:
        longest = int(self.labels.max()) + self.slack
        found = self.objective.generate(model, self.encoded.sources, self.beams, longest)
        outputs = [self.tokenizer.vocabulary.decode(output) for output in found]
        pairs = [
            (tuple(source.split()), tuple(output.split()))
            for source, output in zip(self.rows.source, outputs, strict=True)
        ]
        valid = np.array(accepts(recorded_grammar(self.description["grammar"]), pairs))
        return Grades(valid, model.score(self.examples).loss, np.array(outputs, object))


GRADERS: dict[str, type[Grader]] = {
    "first-word": ScoredToken,
    "minimal-pair": MinimalPair,
    "exact": ExactMatch,
    "valid": Valid,
    "label": Label,
}
