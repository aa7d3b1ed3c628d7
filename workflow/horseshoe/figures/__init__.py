"""From a study's tables to its figures and its summary page.

Every figure is a function of this package, called as `figures.NAME(tables, axis=None)`. The names
are listed in `analysis/figure_registry.py`. A function is imported on first use, so that importing
the package does not load matplotlib.

- `study.py` draws figures by name, in the style of `style.py`, and saves them. `own.py` draws a
  user's figure.
- `plot.py` has `Plot`, which every figure draws with, and `marks.py` its calls to seaborn.
  `factors.py` decides which of a study's settings go on an axis, on a palette or in panel titles.
- `horseshoes.py` (with its trend line in `smoother.py`), `outcomes.py`, `training.py`,
  `training_data.py`, `pairs.py`, `forks.py`, `probes.py` and `probes_by_step.py` have the figures
  themselves.
- `page/` writes the HTML summary.
"""

from typing import Any

from horseshoe.analysis.figure_registry import FIGURES

__all__ = sorted(FIGURES)


def __getattr__(name: str) -> Any:
    if name not in FIGURES:
        raise AttributeError(f"module 'horseshoe.figures' has no attribute '{name}'")
    from horseshoe.figures.study import figure_function

    return figure_function(name)
