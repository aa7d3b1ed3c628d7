"""`seq2seq`: an encoder reads the source, and a decoder generates the target."""

from typing import ClassVar

from horseshoe.models.examples import Examples, Padded
from horseshoe.models.objectives.objective import Encoded, Objective, Sentences
from horseshoe.models.predictor import Predictor
from horseshoe.models.search import Decoder


class Seq2Seq(Objective):
    single_sequence: ClassVar = False

    def examples(self, rows: Encoded) -> Examples:
        return self.next_token_examples(rows.sources, rows.targets)

    def next_token_examples(self, sources: Sentences, targets: Sentences) -> Examples:
        framed = [[self.start, *target, self.end] for target in targets]
        return Examples.next_token(framed, self._padded(sources))

    def decoder(self, model: Predictor, sources: Sentences, positions: int) -> Decoder:
        """Uses the model's key-value cache, if it has one."""
        cached = model.cached_decoder(self._padded(sources), positions)
        return cached or super().decoder(model, sources, positions)

    def _padded(self, sources: Sentences) -> Padded:
        """Returns the encoder's input: each source, followed by the end token."""
        return Padded.of([[*source, self.end] for source in sources])
