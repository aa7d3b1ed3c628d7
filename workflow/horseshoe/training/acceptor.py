"""The acceptor: an encoder that reads a pair and answers whether the grammar licenses it."""

from typing import ClassVar

import pandas as pd

from horseshoe.fast.model import Model
from horseshoe.models.examples import Examples
from horseshoe.training.objective import Measure, Objective


class AcceptorObjective(Objective):
    # The answers come first, so that an answer's number is its truth.
    special: ClassVar = ["[n]", "[Y]", "<CLS>", "<SEP>", "<LABEL>"]

    def examples(self, rows: pd.DataFrame) -> Examples:
        answers = rows.label.map({False: "[n]", True: "[Y]"})
        texts = "<CLS> " + rows.source + " <SEP> " + rows.target + " <LABEL> " + answers
        return Examples.last_token([self.vocabulary.encode(text) for text in texts])

    def prepare(self, train: pd.DataFrame) -> None:
        splits = {"train": train} | {name: self.held_out[name] for name in ("validation", "test")}
        self.samples = {name: self.examples(self.watched(r, name)) for name, r in splits.items()}

    def evaluate(self, model: Model) -> dict[str, Measure]:
        measures = {}
        for name, examples in self.samples.items():
            scores = model.score(examples, [0, 1])
            correct = scores.chosen == examples.labels.values[:, 0]
            measures[name] = Measure(correct.mean(), scores.loss.mean())
        return measures

    def predict(self, model: Model, split: str) -> pd.DataFrame:
        rows = self.held_out[split]
        accepted = model.score(self.examples(rows), [0, 1]).chosen == 1
        return pd.DataFrame(
            {"row": rows.index, "accepted": accepted, "correct": accepted == rows.label}
        )
