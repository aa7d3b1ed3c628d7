"""The commands that move data out of and into horseshoe: `export` and `curves`."""

import os
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from horseshoe.errors import HorseshoeError

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()


@app.command()
def export(
    dataset: Annotated[Path, typer.Argument(help="A dataset's folder, which holds dataset.json.")],
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
    file_format: Annotated[
        str, typer.Option("--format", help="The file format: tsv, jsonl or src-tgt.")
    ] = "tsv",
) -> None:
    """Write every split of a dataset as text files, and print their paths."""
    from horseshoe.data.export import export_dataset

    for path in export_dataset(dataset, file_format, out):
        print(path)


def _parse_share(text: str) -> float:
    """Return the value of a decimal or a fraction, such as `0.25` or `1/6`, that is below 1."""
    with suppress(ValueError, ZeroDivisionError):
        if 0 <= (share := Fraction(text)) < 1:
            return float(share)
    raise typer.BadParameter("give a share from 0 to under 1, such as 0.25 or 1/6.")


@app.command()
def curves(
    files: Annotated[
        list[Path],
        typer.Argument(help="CSV, Parquet or JSON logs, or TensorBoard's files or folders."),
    ],
    metric: Annotated[str, typer.Option(help="The name of the accuracy to analyse.")],
    out: Annotated[Path, typer.Option(help="The folder to write the tables and figures to.")],
    validation: Annotated[
        str | None,
        typer.Option(help="The name of a second accuracy, which shows if a run learned the task."),
    ] = None,
    learned_above: Annotated[
        float,
        typer.Option(
            min=0,
            max=1,
            help="A run has learned the task if its final validation accuracy is at least this.",
        ),
    ] = 0.99,
    stable_below: Annotated[
        float | None,
        typer.Option(
            min=0,
            help="A run is stable if its total variation is at most this. By default, the third "
            "of the runs with the lowest total variation are stable.",
        ),
    ] = None,
    stability_from: Annotated[
        float,
        typer.Option(
            parser=_parse_share,
            metavar="SHARE",
            help="Leave this first share of training out of total variation. 0 keeps all of it.",
        ),
    ] = "1/6",  # type: ignore[assignment]
    step_column: Annotated[
        str | None, typer.Option(help="The column that holds the training step.")
    ] = None,
    run_column: Annotated[
        list[str] | None,
        typer.Option(help="A column that says which run each row belongs to. Repeatable."),
    ] = None,
    runs: Annotated[
        list[str] | None,
        typer.Option(help="A pattern, such as 'seed*', for columns of one run each. Repeatable."),
    ] = None,
    scale: Annotated[
        str | None,
        typer.Option(help="The scale of the accuracies: fraction (0 to 1) or percent (0 to 100)."),
    ] = None,
    log_steps: Annotated[
        bool, typer.Option("--log-steps", help="Put training steps on a log axis.")
    ] = False,
) -> None:
    """Make tables, figures and a summary page from accuracy curves that another program logged.

    It writes each run's final accuracy and total variation to runs.parquet. Total variation is
    the average change in accuracy from one evaluation to the next.
    """
    # Arrow's own allocator holds on to freed memory, which can double what a large log needs.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from horseshoe.analysis.logged_curves import (
        analyse_curves,
        learned_runs,
        tables_for_page,
        tables_to_draw,
    )
    from horseshoe.analysis.tables import write_tables
    from horseshoe.readers.logs import Options, read_curves

    if scale not in (None, "fraction", "percent"):
        raise HorseshoeError(f"--scale must be fraction or percent, not '{scale}'.")
    options = Options(metric, step_column, tuple(run_column or ()), tuple(runs or ()), scale)
    points, notes = read_curves(files, options)
    print(*notes, sep="\n")
    for path in (out / name for name in ("curves.parquet", "runs.parquet", "runs.csv")):
        if path.exists() and any(map(path.samefile, files)):
            raise HorseshoeError(f"{path}: would be overwritten. Give --out another folder.")
    learned = validation_points = None
    if validation:
        validation_points, _ = read_curves(files, options._replace(metric=validation))
        learned = learned_runs(points, validation_points, learned_above)
    tables = analyse_curves(points, stable_below, stability_from, learned, log_steps)
    measured = tables["runs"]
    write_tables(out, {"runs": measured, "curves": points})
    for note in tables["notes"].note:
        print(note)
    on_page, tables = tables_for_page(tables, validation_points), tables_to_draw(tables)
    del points, validation_points  # free their memory before the plotting libraries are imported

    from horseshoe.figures.page import write_curves_page
    from horseshoe.figures.study import draw_figures

    draw_figures(tables, ["horseshoe", "curves", "examples"], out / "figures")
    write_curves_page(on_page, out)
    print(_summary(measured), f"Figure: {out / 'figures' / 'horseshoe.png'}", sep="\n")
    print(f"Page: {out / 'summary.html'}")


def _summary(runs: "pd.DataFrame") -> str:
    """Return one sentence with the medians of the `runs` table, and how many runs committed."""
    from horseshoe.analysis.report.summary import figure_text

    runs = runs.assign(learned=runs.get("learned", True))  # assumed, without --validation
    variation, accuracy = (
        figure_text(runs, "median", measure, "first-word", 5) or "unknown"
        for measure in ("total_variation", "final_accuracy")
    )
    return (
        f"{len(runs)} runs, median total variation {variation}, "
        f"median final accuracy {accuracy}, {runs.committed.sum()} committed."
    )
