"""Which rule does a Transformer learn from a grammar, how often across seeds, and how stably?

The names in `__all__` are the public API. They load on first use, so importing this is cheap.
"""

from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.3.0"

_HOMES = {
    "HorseshoeError": "errors",
    "load_grammar": "grammar.api",
    "load_model": "evaluation.trained",
    "load_tables": "analysis.tables",
    "total_variation": "analysis.measures.stability",
    "outcome": "analysis.measures.outcomes",
    "commit_step": "analysis.measures.outcomes",
    "tree_distance": "analysis.measures.distance",
}
__all__ = ["workflow_file", *_HOMES]


def workflow_file() -> str:
    """The path of the rules, for a Snakefile to include."""
    package = Path(__file__).parent
    root = package / "project" if (package / "project").is_dir() else package.parents[1]
    return str(root / "workflow" / "rules" / "all.smk")


def __getattr__(name: str) -> Any:
    if name == "figures":
        return import_module("horseshoe.figures")
    if name not in _HOMES:
        raise AttributeError(f"module 'horseshoe' has no attribute '{name}'")
    return getattr(import_module(f"horseshoe.{_HOMES[name]}"), name)
