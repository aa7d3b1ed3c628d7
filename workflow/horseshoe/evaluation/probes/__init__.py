"""Probes look inside a finished run's weights. Each writes one small table beside them.

To add one, write a module with a function `probe`, and register it here. This module imports
nothing heavy, so that the planner can read it.
"""

from horseshoe.errors import HorseshoeError, suggest
from horseshoe.models import user_code

PROBES = {  # each one's module, within the package
    "attention": "evaluation.probes.attention",
    "heads": "evaluation.probes.heads",
    "interpolation": "evaluation.probes.interpolation",
}
PAIRED = {"interpolation"}  # these need a second run
DIVERGED = "a run diverged"  # why a probe is declined, as its table says it


def probe_code(name: str) -> list[str]:
    """Hashes of the files of a user's probe. A built-in one has none."""
    if user_code.is_reference(name):
        return list(user_code.digests(name).values())
    if name not in PROBES:
        raise HorseshoeError(
            f"'{name}' is neither a built-in probe nor file.py:name. {suggest(name, PROBES)}"
        )
    return []
