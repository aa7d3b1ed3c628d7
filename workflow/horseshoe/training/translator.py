"""The translator: an encoder-decoder, whose output is right when the grammar accepts it."""

from typing import ClassVar

import numpy as np
import pandas as pd

from horseshoe.data.store import read_grammar
from horseshoe.fast.model import Model
from horseshoe.fast.stacked.beam import beam_search
from horseshoe.grammar.recognise import accepts
from horseshoe.models.examples import Examples, Padded
from horseshoe.training.objective import Measure, Objective

START, END = 0, 1
SLACK = 10  # an output may be this much longer than the split's longest target


class TranslatorObjective(Objective):
    special: ClassVar = ["<start>", "<end>"]
    chooses_on = "validation"

    def positions(self, rows: pd.DataFrame) -> int:
        return super().positions(rows) + SLACK

    def examples(self, rows: pd.DataFrame) -> Examples:
        encode = self.vocabulary.encode
        sources = Padded.of([[*encode(source), END] for source in rows.source])
        return Examples.next_token([[START, *encode(t), END] for t in rows.target], sources)

    def prepare(self, train: pd.DataFrame) -> None:
        self.grammar = read_grammar(self.dataset)

    def evaluate(self, model: Model) -> dict[str, Measure]:
        rows = self.watched(self.held_out["validation"], "validation")
        examples = self.examples(rows)
        loss = model.score(examples).loss.sum() / examples.labels.lengths.sum()
        return {"validation": Measure(self._translate(model, rows).correct.mean(), loss)}

    def predict(self, model: Model, split: str) -> pd.DataFrame:
        return self._translate(model, self.held_out[split])

    def _translate(self, model: Model, rows: pd.DataFrame) -> pd.DataFrame:
        examples = self.examples(rows)
        assert examples.source is not None
        longest = int(examples.tokens.lengths.max()) + SLACK
        beams = self.settings.evaluation.beams
        found = beam_search(model, examples.source, START, END, beams, longest)
        outputs = [self.vocabulary.decode(output) for output in found]
        pairs = [
            (tuple(source.split()), tuple(output.split()))
            for source, output in zip(rows.source, outputs, strict=True)
        ]
        valid = np.array(accepts(self.grammar, pairs))
        return pd.DataFrame({"row": rows.index, "output": outputs, "correct": valid})
