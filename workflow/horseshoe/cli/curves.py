"""The horseshoe of curves that were logged elsewhere."""

import os
from pathlib import Path
from typing import Annotated

import typer

from horseshoe.errors import HorseshoeError

app = typer.Typer()


@app.command()
def curves(
    files: Annotated[
        list[Path],
        typer.Argument(help="CSV, Parquet or JSON logs, or TensorBoard's files or folders."),
    ],
    metric: Annotated[str, typer.Option(help="The accuracy to read.")],
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    stable_below: Annotated[
        float | None, typer.Option(min=0, help="The most total variation of a stable run.")
    ] = None,
    step_column: Annotated[str | None, typer.Option(help="The column that holds the step.")] = None,
    run_column: Annotated[
        list[str] | None, typer.Option(help="A column that names each row's run. Repeatable.")
    ] = None,
    runs: Annotated[
        list[str] | None,
        typer.Option(help="The columns that are one run each, as in 'seed*'. Repeatable."),
    ] = None,
    scale: Annotated[str | None, typer.Option(help="fraction or percent.")] = None,
) -> None:
    """Write runs.parquet and the figures from curves that were logged elsewhere."""
    # Arrow's own allocator keeps what it has freed, which can double the memory of a large log.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from horseshoe.analysis.imported import Options, read_curves
    from horseshoe.analysis.imported.measuring import analyse_curves, tables_to_draw
    from horseshoe.analysis.tables import write_tables

    if scale not in (None, "fraction", "percent"):
        raise HorseshoeError(f"--scale is fraction or percent, not '{scale}'.")
    options = Options(metric, step_column, tuple(run_column or ()), tuple(runs or ()), scale)
    points, notes = read_curves(files, options)
    print(*notes, sep="\n")
    for path in (out / name for name in ("curves.parquet", "runs.parquet", "runs.csv")):
        if path.exists() and any(map(path.samefile, files)):
            raise HorseshoeError(f"{path}: would be overwritten. Give --out another folder.")
    tables = analyse_curves(points, stable_below)
    write_tables(out, tables)
    measured = tables["runs"]
    tables = tables_to_draw(measured, points)
    del points  # before the plotting libraries load

    from horseshoe.figures.study import draw_figures

    draw_figures(tables, ["horseshoe", "curves", "examples"], out / "figures")
    print(
        f"{len(measured)} runs, median total variation {measured.total_variation.median():.5f}, "
        f"median final accuracy {measured.final_accuracy.median():.5f}, "
        f"{measured.committed.sum()} committed.",
        f"Figure: {out / 'figures' / 'horseshoe.png'}",
        sep="\n",
    )
