"""`prefix`: attention over the source is bidirectional, and the loss covers only the target."""

from dataclasses import replace

import numpy as np

from horseshoe.models.examples import Examples
from horseshoe.models.objectives.objective import Sentences
from horseshoe.models.objectives.target_only import TargetOnly


class Prefix(TargetOnly):
    def next_token_examples(self, sources: Sentences, targets: Sentences) -> Examples:
        with_start = np.array([1 + len(source) for source in sources], np.int32)
        return replace(super().next_token_examples(sources, targets), prefixes=with_start)
