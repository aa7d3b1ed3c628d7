"""Draws figures by name."""

from pathlib import Path

from horseshoe.figures import curves, outcomes, pairs, training_data
from horseshoe.figures.style import Sheet, panels, save, set_style

DRAWERS = {
    draw.__name__: draw
    for draw in (
        outcomes.horseshoe,
        outcomes.total_variation,
        outcomes.accuracy,
        outcomes.accuracy_by_set,
        curves.curves,
        curves.examples,
        curves.dynamics,
        curves.learning,
        training_data.breakdown,
        training_data.diversity,
        training_data.distance,
        pairs.translation_by_length,
        pairs.edits_by_length,
        pairs.lengths,
        pairs.acceptance,
        pairs.acceptance_by_length,
        pairs.scaling,
    )
}


def draw_figures(sheet: Sheet, names: list[str], folder: Path) -> None:
    set_style()
    for name in names:
        if sheet.names and sheet.tables["runs"].final_accuracy.notna().any():
            figure = DRAWERS[name](sheet)
        else:
            figure, (axis,) = panels()
            axis.set_axis_off()
            axis.text(0.5, 0.5, "No run to show has a final accuracy.", ha="center")
        save(figure, sheet, folder / name)
