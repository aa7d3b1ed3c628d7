"""Draws a study's figures by name in the house style, and saves each with its data and caption."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from horseshoe.analysis.figure_registry import FIGURES
from horseshoe.analysis.settings import TABLES
from horseshoe.analysis.tables import Tables, read_tables, study_of, write_csv
from horseshoe.figures import (
    forks,
    horseshoes,
    outcomes,
    pairs,
    probes,
    probes_by_step,
    training,
    training_data,
)
from horseshoe.figures.own import own_figure
from horseshoe.figures.page import caption_html, write_summary
from horseshoe.figures.plot import Plot
from horseshoe.figures.style import house_style
from horseshoe.files import atomic, write_text

# The modules are imported by statement, and not by their names in the registry, because the planner
# follows import statements to find the code whose change redraws the figures.
MODULES = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        forks,
        horseshoes,
        outcomes,
        pairs,
        probes,
        probes_by_step,
        training,
        training_data,
    )
}


def figure_function(name: str) -> Callable[..., Plot]:
    """Returns the function that draws the figure of this name."""
    return getattr(MODULES[FIGURES[name].module], name)


def draw_study(folder: Path, style: Path | None = None) -> None:
    """Draws every figure of the study whose tables are in `folder`, and writes its summary page."""
    tables = read_tables(folder, TABLES, cached=True)
    draw_figures(tables, study_of(tables).figures, folder / "figures", style)
    write_summary(folder, style)


def draw_figure(
    folder: Path, name: str, style: Path | None = None, into: Path | None = None
) -> None:
    """Draws one figure of the study in `folder`, and saves it in `into` (default: `figures/`).

    Calling this for one figure after another reads each table only once.
    """
    reads_curves = name not in FIGURES or FIGURES[name].reads_curves
    needed = [each for each in TABLES if reads_curves or not each.endswith("curves")]
    draw_figures(
        read_tables(folder, needed, cached=True), [name], into or folder / "figures", style
    )


def draw_figures(tables: Tables, names: list[str], folder: Path, style: Path | None = None) -> None:
    """Draws the named figures and saves them in `folder`.

    `style` is a user's `matplotlibrc`, whose settings override the built-in ones.
    """
    notes = tables["notes"].note if "notes" in tables else []
    is_partial = any(note.startswith("PARTIAL") for note in notes)
    with house_style(style):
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
        if reference := plot.study.own_figures.get(name):
            return own_figure(reference, tables)
        return figure_function(name)(tables)
    return plot.blank("No run to show has a final accuracy.")


def _save(plot: Plot, folder: Path, name: str) -> None:
    """Writes a figure as PNG and PDF, its data as CSV, and its caption as text and HTML."""
    # Lay the figure out once. Otherwise matplotlib would do it again for each format.
    if layout := plot.figure.get_layout_engine():
        layout.execute(plot.figure)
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
