"""The language model: trained on whole pairs, and scored on one token of the target."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from horseshoe.data.parts import ood_parts
from horseshoe.fast.model import Model
from horseshoe.models.examples import UNLABELLED, Examples, Padded
from horseshoe.training.objective import Measure, Objective


class LanguageObjective(Objective):
    special: ClassVar = ["<start>", "<end>"]

    def examples(self, rows: pd.DataFrame) -> Examples:
        texts = "<start> " + rows.source + " " + rows.target + " <end>"
        return Examples.next_token([self.vocabulary.encode(text) for text in texts])

    def prepare(self, train: pd.DataFrame) -> None:
        self.allowed = [self.vocabulary.number[word] for word in self.description["choices"]]
        self.held_out = {name: rows[rows.scored >= 0] for name, rows in self.held_out.items()}
        watched = {name: self.watched(rows, name) for name, rows in self.held_out.items()}
        self.questions = {name: self._questions(rows) for name, rows in watched.items()}
        parts = ood_parts(self.held_out["ood"])
        shown = {name: among[: len(watched["ood"])] for name, among in parts.items()}
        self.parts = {
            "validation": {"validation": np.ones(len(watched["validation"]), bool)},
            "ood": {name: among for name, among in shown.items() if among.any()},
        }

    def evaluate(self, model: Model) -> dict[str, Measure]:
        measures = {}
        for split, questions in self.questions.items():
            scores = model.score(questions, self.allowed)
            correct = scores.chosen == questions.labels.values[:, 0]
            for name, among in self.parts[split].items():
                measures[name] = Measure(correct[among].mean(), scores.loss[among].mean())
        return measures

    def predict(self, model: Model, split: str) -> pd.DataFrame:
        rows = self.held_out[split]
        questions = self._questions(rows)
        scores, gold = model.score(questions, self.allowed), questions.labels.values[:, 0]
        answers = np.array(self.vocabulary.tokens)[scores.chosen]
        exact = scores.best == gold  # no other row can be exactly right
        if exact.any():
            exact[exact.copy()] = self._writes_target(model, rows[exact])
        return pd.DataFrame(
            {
                "row": rows.index,
                "answer": answers,
                "correct": scores.chosen == gold,
                "linear": answers == rows.rival.to_numpy(),
                "correct_in_vocabulary": scores.best == gold,
                "exact_match": exact,
            }
        )

    def _writes_target(self, model: Model, rows: pd.DataFrame) -> np.ndarray:
        """Greedy decoding writes the whole target exactly when each of its tokens is the best one
        given those before it, so one pass over the gold pair settles it."""
        whole = self.examples(rows)
        labels, source_lengths = whole.labels, rows.source.str.count(" ").to_numpy() + 1
        in_source = np.arange(labels.values.shape[1]) < source_lengths[:, None]
        of_target = Padded(np.where(in_source, UNLABELLED, labels.values), labels.lengths)
        return model.score(replace(whole, labels=of_target)).exact

    def _questions(self, rows: pd.DataFrame) -> Examples:
        """Each row up to its scored token, which is the label."""
        encode = self.vocabulary.encode
        return Examples.last_token(
            [
                encode(f"<start> {source}") + encode(target)[: scored + 1]
                for source, target, scored in zip(
                    rows.source, rows.target, rows.scored, strict=True
                )
            ]
        )
