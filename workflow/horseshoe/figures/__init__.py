"""From tables to figures.

Each figure is a function here, such as `horseshoe(tables, axis=None)`. They load on first use, so
that writing a report needs no matplotlib.
"""

from typing import Any

from horseshoe.analysis.settings import ALL_FIGURES

__all__ = sorted(ALL_FIGURES)


def __getattr__(name: str) -> Any:
    if name not in ALL_FIGURES:
        raise AttributeError(f"module 'horseshoe.figures' has no attribute '{name}'")
    from horseshoe.figures.study import FIGURES

    return FIGURES[name]
