"""Draws a study's figures by name, each as PNG and PDF with its data and its caption."""

from html import escape
from pathlib import Path
from typing import Any

import matplotlib as mpl
import matplotlib.style

from horseshoe.analysis.settings import TABLES
from horseshoe.analysis.tables import Tables, read_tables, study_of, write_csv
from horseshoe.errors import HorseshoeError
from horseshoe.figures import (
    forks,
    horseshoes,
    outcomes,
    pairs,
    probes,
    questions,
    training,
    training_data,
)
from horseshoe.figures.page import write_summary
from horseshoe.figures.plot import Plot
from horseshoe.files import atomic, write_text

FIGURES = {
    draw.__name__: draw
    for draw in (
        *(horseshoes.horseshoe, horseshoes.horseshoe_by_set, horseshoes.horseshoe_by_condition),
        *(outcomes.total_variation, outcomes.answers, outcomes.accuracy, outcomes.accuracy_by_set),
        questions.outputs,
        *(training.curves, training.examples, training.dynamics, training.learning),
        *(training_data.breakdown, training_data.diversity, training_data.distance),
        *(pairs.translation_by_length, pairs.edits_by_length, pairs.lengths),
        *(pairs.acceptance, pairs.acceptance_by_length, pairs.scaling),
        *(forks.fork_curves, forks.between_parents, forks.branches),
        *(probes.attention, probes.heads, probes.interpolation, probes.own_probes),
    )
}
# Told apart with any common colour blindness; most are Okabe and Ito's.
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
    "pdf.fonttype": 42,  # TrueType, which stays text
}


def draw_study(folder: Path, style: Path | None = None) -> None:
    """All the figures of the study whose tables are in `folder`, and its summary page."""
    tables = read_tables(folder, TABLES)
    draw_figures(tables, study_of(tables).figures, folder / "figures", style)
    write_summary(folder)


def draw_figure(
    folder: Path, name: str, style: Path | None = None, into: Path | None = None
) -> None:
    """Draws one figure of the study in `folder`, and saves it in `into` (default: `figures/`)."""
    over_training = FIGURES[name].__module__ == training.__name__ or name == "fork_curves"
    needed = [table for table in TABLES if not table.endswith("curves") or over_training]
    draw_figures(read_tables(folder, needed), [name], into or folder / "figures", style)


def draw_figures(tables: Tables, names: list[str], folder: Path, style: Path | None = None) -> None:
    """`style` is a `matplotlibrc`, which is laid over ours."""
    notes = tables["notes"].note if "notes" in tables else []
    with mpl.style.context(["default", STYLE, _read_style(style)]):
        for name in names:
            plot = _draw(name, tables)
            if any(note.startswith("PARTIAL") for note in notes):  # lest it pass for the result
                heading = f"PARTIAL\n{plot.figure.get_suptitle()}".strip()
                plot.figure.suptitle(heading, color="firebrick", weight="bold")
            _save(plot, folder, name)


def _draw(name: str, tables: Tables) -> Plot:
    plot = Plot(tables, None)
    if plot.runs.final_accuracy[plot.runs.condition.isin(plot.factors.places)].notna().any():
        return FIGURES[name](tables)
    return plot.blank("No run to show has a final accuracy.")


def _read_style(path: Path | None) -> Any:
    try:
        return {} if path is None else mpl.rc_params_from_file(path, True, False)
    except (ValueError, OSError) as error:
        raise HorseshoeError(f"{path}: {error}. Mend or remove that line.") from None


def _save(plot: Plot, folder: Path, name: str) -> None:
    plot.figure.get_layout_engine().execute(plot.figure)
    plot.figure.set_layout_engine(None)  # or each format would lay it out again
    for suffix, metadata in {"png": {}, "pdf": {"CreationDate": None}}.items():
        with atomic(folder / f"{name}.{suffix}") as scratch:
            plot.figure.savefig(scratch, format=suffix, metadata=metadata)
    write_csv(folder / f"{name}.csv", plot.data)
    write_text(folder / f"{name}.txt", plot.caption + "\n")
    # Snakemake's report would read the plain caption as markup.
    write_text(folder / f"{name}.html", f"<p>{escape(plot.caption)}</p>\n")
