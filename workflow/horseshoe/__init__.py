"""Which rule does a Transformer learn from a grammar, how often across seeds, and how stably?

The names in `__all__` are the public API. They load on first use, so importing this is cheap.
"""

from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.3.0"

_MODULES = {  # where each public name is defined
    "HorseshoeError": "errors",
    "load_grammar": "grammar.api",
    "load_model": "evaluation.trained",
    "load_predictions": "analysis.predictions",
    "load_tables": "analysis.tables",
    "total_variation": "analysis.measures.stability",
    "outcome": "analysis.measures.outcomes",
    "commit_step": "analysis.measures.outcomes",
    "tree_distance": "analysis.measures.distance",
}
__all__ = ["workflow_file", *_MODULES]


def workflow_file() -> str:
    """Returns the path of Horseshoe's Snakemake rules, for a Snakefile to include.

    Returns
    -------
    str
        The path of `all.smk`, in the installed package or in the checkout.

    Examples
    --------
    In a Snakefile::

        from horseshoe import workflow_file

        configfile: "config.yaml"

        include: workflow_file()

        rule all:
            input: jobs.targets
    """
    package = Path(__file__).parent
    # A wheel has the rules inside the package, and a checkout has them beside it.
    root = package / "project" if (package / "project").is_dir() else package.parents[1]
    return str(root / "workflow" / "rules" / "all.smk")


def __getattr__(name: str) -> Any:
    """Imports a public name when it is first used."""
    if name == "figures":
        return import_module("horseshoe.figures")
    if name not in _MODULES:
        raise AttributeError(f"module 'horseshoe' has no attribute '{name}'")
    return getattr(import_module(f"horseshoe.{_MODULES[name]}"), name)
