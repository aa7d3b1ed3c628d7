"""Probes measure the internals of a run's model, at each kept step and at the end. Each
writes one small table.

    run.py            runs a built-in probe or a user's function, and stores the table
    probed.py         `ProbedRun`, which a probe is given, and `Reading`, which it returns
    attention.py      attention to the token that each rule depends on, found by `cues.py`
    heads.py          head ablation, and a search for subnetworks
    interpolation.py  the loss along the line between two runs' weights
    norms.py          the norms of the weights
    tree_projection.py  how tree-like the model is, and the trees that it implies

To add one, write a module with a function `probe`, and register it in `PROBES`. This module imports
nothing heavy, so that the planner can read it.
"""

from horseshoe import user_code
from horseshoe.errors import HorseshoeError, suggest

PROBES = {  # the path of each probe's module within the package
    "attention": "evaluation.probes.attention",
    "heads": "evaluation.probes.heads",
    "interpolation": "evaluation.probes.interpolation",
    "norms": "evaluation.probes.norms",
    "tree-projection": "evaluation.probes.tree_projection",
}
PAIRED = {"interpolation"}  # the probes that compare two runs
DIVERGED = "a run diverged"  # the note in the table of a run that cannot be probed


def probe_code(name: str) -> list[str]:
    """Returns the hashes of the files of a user's probe, or an empty list for a built-in one."""
    if user_code.is_reference(name):
        return list(user_code.digests(name).values())
    if name not in PROBES:
        raise HorseshoeError(
            f"'{name}' is neither a built-in probe nor file.py:name. {suggest(name, PROBES)}"
        )
    return []
