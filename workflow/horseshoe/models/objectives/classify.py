"""`classify`: the model reads the source, and predicts the scored token at its last position."""

from typing import ClassVar

from horseshoe.models.examples import Examples
from horseshoe.models.objectives.objective import Encoded, Objective, Sentences


class Classify(Objective):
    special_tokens: ClassVar = ["<CLS>"]
    single_sequence: ClassVar = False

    def examples(self, rows: Encoded) -> Examples:
        """Only scored rows are used, since the others have no answer to learn."""
        scored = [row for row in zip(*rows, strict=True) if row[-1] >= 0]
        return Examples.last_token([[self.start, *s, target[at]] for s, target, at in scored])

    def next_token_examples(self, sources: Sentences, targets: Sentences) -> Examples:
        """Ignores the targets, since a classifier never reads them."""
        return Examples.next_token([[self.start, *source, self.end] for source in sources])
