"""`target-only`: read as a language model does, with the loss on the target alone."""

from horseshoe.models.examples import Examples
from horseshoe.models.objectives.objective import Encoded, Objective


class TargetOnly(Objective):
    def examples(self, rows: Encoded) -> Examples:
        return self.on_targets(rows.sources, rows.targets)
