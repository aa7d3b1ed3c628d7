"""An objective turns rows into tokens and labels, and says where an answer is read off.

To add one, write a file with a subclass of `Objective`, and register it here. This module
imports nothing heavy, so that the planner can read it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from horseshoe.models.objectives.objective import Objective


class Registration(NamedTuple):
    module: str  # within the package
    name: str  # of its class
    source: Literal["causal", "both-ways", "encoder"] = "causal"  # how the model reads the source
    writes: bool = True  # a whole target, and not only the answer


OBJECTIVES = {
    "language-model": Registration("models.objectives.language_model", "LanguageModel"),
    "target-only": Registration("models.objectives.target_only", "TargetOnly"),
    "prefix": Registration("models.objectives.prefix", "Prefix", source="both-ways"),
    "seq2seq": Registration("models.objectives.seq2seq", "Seq2Seq", source="encoder"),
    "classify": Registration("models.objectives.classify", "Classify", writes=False),
}


def objective_type(name: str) -> "type[Objective]":
    entry = OBJECTIVES[name]
    return getattr(import_module(f"horseshoe.{entry.module}"), entry.name)
