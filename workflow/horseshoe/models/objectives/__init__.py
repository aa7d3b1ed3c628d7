"""Training objectives. Each turns a dataset's rows into inputs and labels, and says at which
position the model gives its answer.

To add one, write a file with a subclass of `Objective`, and register it in `OBJECTIVES`. This
module imports nothing heavy, so that the planner can read it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from horseshoe.models.objectives.objective import Objective


class Registration(NamedTuple):
    """Where an objective is defined, and what must be known about it without importing it."""

    module: str  # the module's path within the package
    name: str  # the name of the class
    source: Literal["causal", "both-ways", "encoder"] = "causal"  # how the model reads the source
    generates: bool = True  # whether the model generates a whole target, or only answers one token


OBJECTIVES = {
    "language-model": Registration("models.objectives.language_model", "LanguageModel"),
    "target-only": Registration("models.objectives.target_only", "TargetOnly"),
    "prefix": Registration("models.objectives.prefix", "Prefix", source="both-ways"),
    "seq2seq": Registration("models.objectives.seq2seq", "Seq2Seq", source="encoder"),
    "classify": Registration("models.objectives.classify", "Classify", generates=False),
}


def objective_type(name: str) -> "type[Objective]":
    """Imports and returns the class of the objective with this name."""
    entry = OBJECTIVES[name]
    return getattr(import_module(f"horseshoe.{entry.module}"), entry.name)
