"""`language-model`: predict every token of the source and of the target."""

from horseshoe.models.examples import Examples
from horseshoe.models.objectives.objective import Encoded, Objective


class LanguageModel(Objective):
    def examples(self, rows: Encoded) -> Examples:
        return self.next_token_examples(rows.sources, rows.targets)
