"""`target-only`: the inputs of a language model, with a loss that covers only the target."""

from horseshoe.models.examples import Examples
from horseshoe.models.objectives.objective import Encoded, Objective


class TargetOnly(Objective):
    def examples(self, rows: Encoded) -> Examples:
        return self.target_examples(rows.sources, rows.targets)
