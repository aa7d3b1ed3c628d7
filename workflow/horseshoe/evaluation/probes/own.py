"""A user's own probe: one function in a file, called as `name(model, splits)`."""

from typing import Any

from horseshoe.errors import HorseshoeError
from horseshoe.evaluation.probes.probed import DeclinedError, ProbedRun, Reading
from horseshoe.models import user_code


def run_own(reference: str, run: ProbedRun) -> list[Reading]:
    from horseshoe.evaluation.trained import load_model
    from horseshoe.models.modules import seeded  # these two import torch

    function, model = user_code.load(reference), load_model(run.path)
    with seeded(0), user_code.blame(reference, "fails as name(model, splits)"):
        try:
            result = function(model, run.splits)
        except NotImplementedError as reason:
            result = reason
    if isinstance(result, NotImplementedError):
        raise DeclinedError(str(result) or "it raised NotImplementedError")
    try:
        return [
            Reading(
                str(measure), float(value.item() if hasattr(value, "item") else value), str(name)
            )
            for measure, values in _named(result, reference.rpartition(":")[2])
            for name, value in _named(values, "")
        ]
    except (TypeError, ValueError, RuntimeError):
        raise HorseshoeError(
            f"{reference} gave {result!r:.80}. Return a number, {{measure: number}} or "
            "{measure: {set: number}}."
        ) from None


def _named(values: Any, otherwise: str) -> list[tuple[Any, Any]]:
    """The items of a dict or a Series, or else the one value under that name."""
    return list(values.items()) if hasattr(values, "items") else [(otherwise, values)]
