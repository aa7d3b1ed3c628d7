"""Draws a study's figures by name in the house style, and saves each with its data and caption."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.style

from horseshoe.analysis.figure_registry import FIGURES
from horseshoe.analysis.settings import TABLES
from horseshoe.analysis.tables import Tables, read_tables, study_of, write_csv
from horseshoe.errors import HorseshoeError
from horseshoe.figures import forks, horseshoes, outcomes, pairs, probes, training, training_data
from horseshoe.figures.page import caption_html, write_summary
from horseshoe.figures.plot import Plot
from horseshoe.files import atomic, write_text

# The modules are imported by statement, and not by their names in the registry, because the planner
# follows import statements to find the code whose change redraws the figures.
MODULES = {
    module.__name__.rpartition(".")[2]: module
    for module in (forks, horseshoes, outcomes, pairs, probes, training, training_data)
}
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


def figure_function(name: str) -> Callable[..., Plot]:
    """Returns the function that draws the figure of this name."""
    return getattr(MODULES[FIGURES[name].module], name)


def draw_study(folder: Path, style: Path | None = None) -> None:
    """Draws every figure of the study whose tables are in `folder`, and writes its summary page."""
    tables = read_tables(folder, TABLES, cached=True)
    draw_figures(tables, study_of(tables).figures, folder / "figures", style)
    write_summary(folder)


def draw_figure(
    folder: Path, name: str, style: Path | None = None, into: Path | None = None
) -> None:
    """Draws one figure of the study in `folder`, and saves it in `into` (default: `figures/`).

    Calling this for one figure after another reads each table only once.
    """
    needed = [each for each in TABLES if FIGURES[name].reads_curves or not each.endswith("curves")]
    draw_figures(
        read_tables(folder, needed, cached=True), [name], into or folder / "figures", style
    )


def draw_figures(tables: Tables, names: list[str], folder: Path, style: Path | None = None) -> None:
    """Draws the named figures and saves them in `folder`.

    `style` is a user's `matplotlibrc`, whose settings override those of `STYLE`.
    """
    notes = tables["notes"].note if "notes" in tables else []
    is_partial = any(note.startswith("PARTIAL") for note in notes)
    with mpl.style.context(["default", STYLE, _read_style(style)]):
        for name in names:
            with _garbage_collection_paused():
                plot = _draw(name, tables)
                if is_partial:  # so that nobody takes the figure for the final result
                    heading = f"PARTIAL\n{plot.figure.get_suptitle()}".strip()
                    plot.figure.suptitle(heading, color="firebrick", weight="bold")
                _save(plot, folder, name)


def _draw(name: str, tables: Tables) -> Plot:
    """Draws a figure, or a blank one that says why if every run to be shown has diverged."""
    plot = Plot(tables, None)
    if plot.runs.final_accuracy[plot.runs.condition.isin(plot.factors.level_of)].notna().any():
        return figure_function(name)(tables)
    return plot.blank("No run to show has a final accuracy.")


def _read_style(path: Path | None) -> Any:
    """Returns the settings in a `matplotlibrc`, and refuses a line that is not valid."""
    if path is None:
        return {}
    try:
        return mpl.rc_params_from_file(path, fail_on_error=True, use_default_template=False)
    except (ValueError, OSError) as error:
        raise HorseshoeError(f"{path}: {error}. Fix or remove that line.") from None


def _save(plot: Plot, folder: Path, name: str) -> None:
    """Writes a figure as PNG and PDF, its data as CSV, and its caption as text and HTML."""
    # Lay the figure out once. Otherwise matplotlib would do it again for each format.
    plot.figure.get_layout_engine().execute(plot.figure)
    plot.figure.set_layout_engine(None)
    # Without a creation date, the same figure always gives the same PDF.
    for suffix, metadata in {"png": {}, "pdf": {"CreationDate": None}}.items():
        with atomic(folder / f"{name}.{suffix}") as scratch:
            plot.figure.savefig(scratch, format=suffix, metadata=metadata)
    write_csv(folder / f"{name}.csv", plot.data)
    write_text(folder / f"{name}.txt", plot.caption + "\n")
    write_text(folder / f"{name}.html", caption_html(plot.caption))


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Drawing a figure and embedding its font make many small objects. Each collection that this
    sets off also scans all that pandas and matplotlib have loaded, which is slow."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
