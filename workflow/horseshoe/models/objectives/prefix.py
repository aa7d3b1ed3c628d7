"""`prefix`: attend both ways over the source, with the loss on the target alone."""

from dataclasses import replace

import numpy as np

from horseshoe.models.examples import Examples
from horseshoe.models.objectives.objective import Sentences
from horseshoe.models.objectives.target_only import TargetOnly


class Prefix(TargetOnly):
    def lay_out(self, sources: Sentences, targets: Sentences) -> Examples:
        with_start = np.array([1 + len(source) for source in sources], np.int32)
        return replace(super().lay_out(sources, targets), prefixes=with_start)
