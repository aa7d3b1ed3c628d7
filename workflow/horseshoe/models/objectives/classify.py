"""`classify`: read the source of a scored row, and give the answer at its last token."""

from typing import ClassVar

from horseshoe.models.examples import Examples
from horseshoe.models.objectives.objective import Encoded, Objective, Sentences


class Classify(Objective):
    special: ClassVar = ["<CLS>"]
    joins: ClassVar = False

    def examples(self, rows: Encoded) -> Examples:
        scored = [row for row in zip(*rows, strict=True) if row[-1] >= 0]
        return Examples.last_token([[self.start, *s, target[at]] for s, target, at in scored])

    def lay_out(self, sources: Sentences, targets: Sentences) -> Examples:
        """No word of the target is ever read."""
        return Examples.next_token([[self.start, *source, self.end] for source in sources])
