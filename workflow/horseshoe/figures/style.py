"""The style of the figures that the workflow saves, and how a user's `matplotlibrc` changes it."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.style

from horseshoe.errors import HorseshoeError

# These can be told apart with any common colour blindness. Most are from Okabe and Ito's palette.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#999933", "#666666"]
STYLE: dict[str, Any] = {
    "figure.figsize": (3.4, 2.4),  # one panel, at a journal's column width
    "savefig.dpi": 200,
    "font.size": 8,
    "axes.titlesize": "medium",
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 4.2,
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1,
    "pdf.fonttype": 42,  # embed TrueType fonts, so that text in a PDF stays text
}


def house_style(user_style: Path | None) -> AbstractContextManager[None]:
    """Applies `STYLE`, and over it the settings in a user's `matplotlibrc`."""
    return mpl.style.context(["default", STYLE, _read_style(user_style)])


def _read_style(path: Path | None) -> Any:
    """Returns the settings in a `matplotlibrc`, and refuses a line that is not valid."""
    if path is None:
        return {}
    try:
        return mpl.rc_params_from_file(path, fail_on_error=True, use_default_template=False)
    except (ValueError, OSError) as error:
        raise HorseshoeError(f"{path}: {error}. Fix or remove that line.") from None
