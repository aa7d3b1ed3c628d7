"""`seq2seq`: an encoder reads the source, and a decoder writes the target."""

from typing import ClassVar

from horseshoe.models.examples import Examples, Padded
from horseshoe.models.objectives.objective import Encoded, Objective, Sentences
from horseshoe.models.predictor import Predictor


class Seq2Seq(Objective):
    joins: ClassVar = False

    def examples(self, rows: Encoded) -> Examples:
        return self.lay_out(rows.sources, rows.targets)

    def lay_out(self, sources: Sentences, targets: Sentences) -> Examples:
        framed = [[self.start, *target, self.end] for target in targets]
        return Examples.next_token(framed, self._padded(sources))

    def write(self, model: Predictor, sources: Sentences, beams: int, longest: int) -> Sentences:
        if cached_search := getattr(model, "beam_search", None):
            room = self.room(model, [], longest)
            return cached_search(self._padded(sources), self.start, self.end, beams, room)
        return super().write(model, sources, beams, longest)

    def _padded(self, sources: Sentences) -> Padded:
        return Padded.of([[*source, self.end] for source in sources])
