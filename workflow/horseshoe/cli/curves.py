"""The horseshoe of curves that were logged elsewhere."""

import os
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Annotated

import typer

from horseshoe.errors import HorseshoeError

app = typer.Typer()


def _share(text: str) -> float:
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
    metric: Annotated[str, typer.Option(help="The accuracy to read.")],
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    validation: Annotated[
        str | None, typer.Option(help="The accuracy that shows whether a run learned the task.")
    ] = None,
    learned_above: Annotated[
        float, typer.Option(min=0, max=1, help="The final value of it from which a run has.")
    ] = 0.99,
    stable_below: Annotated[
        float | None, typer.Option(min=0, help="The most total variation of a stable run.")
    ] = None,
    stability_from: Annotated[
        float,
        typer.Option(
            parser=_share, metavar="SHARE", help="The start of training that total variation skips."
        ),
    ] = "1/6",  # type: ignore[assignment]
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
    from horseshoe.analysis.logged_curves import analyse_curves, learned_runs, tables_to_draw
    from horseshoe.analysis.report.summary import figure_text
    from horseshoe.analysis.tables import write_tables
    from horseshoe.readers.logs import Options, read_curves

    if scale not in (None, "fraction", "percent"):
        raise HorseshoeError(f"--scale is fraction or percent, not '{scale}'.")
    options = Options(metric, step_column, tuple(run_column or ()), tuple(runs or ()), scale)
    points, notes = read_curves(files, options)
    print(*notes, sep="\n")
    for path in (out / name for name in ("curves.parquet", "runs.parquet", "runs.csv")):
        if path.exists() and any(map(path.samefile, files)):
            raise HorseshoeError(f"{path}: would be overwritten. Give --out another folder.")
    learned = None
    if validation:
        checks, _ = read_curves(files, options._replace(metric=validation))
        learned = learned_runs(points, checks, learned_above)
    tables = analyse_curves(points, stable_below, stability_from, learned)
    measured = tables["runs"]
    write_tables(out, {"runs": measured, "curves": points})
    for note in tables["notes"].note:
        print(note)
    tables = tables_to_draw(tables)
    del points  # before the plotting libraries load

    from horseshoe.figures.study import draw_figures

    draw_figures(tables, ["horseshoe", "curves", "examples"], out / "figures")
    judged = measured.assign(learned=measured.get("learned", True))
    variation, accuracy = (
        figure_text(judged, "median", measure, "first-word", 5) or "unknown"
        for measure in ("total_variation", "final_accuracy")
    )
    print(
        f"{len(measured)} runs, median total variation {variation}, "
        f"median final accuracy {accuracy}, "
        f"{measured.committed.sum()} committed.",
        f"Figure: {out / 'figures' / 'horseshoe.png'}",
        sep="\n",
    )
