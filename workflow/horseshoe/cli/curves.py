"""The horseshoe of someone else's curves."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def curves(
    file: Annotated[Path, typer.Argument(help="Long or wide CSV, Parquet, or a W&B export.")],
    metric: Annotated[str, typer.Option(help="The accuracy to read.")],
    out: Annotated[Path, typer.Option(help="The folder to write.")],
    stable_below: Annotated[
        float | None, typer.Option(min=0, help="The most total variation of a stable run.")
    ] = None,
) -> None:
    """Write runs.parquet and the figures from curves that were logged elsewhere."""
    import pandas as pd

    from horseshoe.analysis.foreign import analyse_curves
    from horseshoe.analysis.imported import read_curves
    from horseshoe.analysis.settings import Condition
    from horseshoe.analysis.tables import write_tables
    from horseshoe.errors import HorseshoeError
    from horseshoe.figures.study import draw_figures
    from horseshoe.figures.style import Sheet

    points, assumptions = read_curves(file, metric)
    tables = analyse_curves(points, stable_below)
    written = [out / name for name in ("curves.parquet", "runs.parquet", "runs.csv")]
    if any(path.exists() and path.samefile(file) for path in written):
        raise HorseshoeError(f"{file}: would be overwritten. Give --out another folder.")
    write_tables(out, tables)
    runs, name = tables["runs"], tables["runs"].eval_set.iloc[0]
    # Figures know runs by condition and seed.
    drawn = {n: t.assign(condition=name, seed=t.run, learned=True) for n, t in tables.items()}
    pooled = ["Runs were evaluated at different steps, so total variations do not compare."]
    drawn["notes"] = pd.DataFrame(
        {"note": pooled * (points.groupby("run").step.agg(tuple).nunique() > 1)}
    )
    sheet = Sheet(drawn, [Condition(name=name, base=name, point={}, highlighted=True)], name)
    draw_figures(sheet, ["horseshoe", "curves", "examples"], out / "figures")
    print(
        *assumptions,
        f"{len(runs)} runs, median total variation {runs.total_variation.median():.5f}, median "
        f"final accuracy {runs.final_accuracy.median():.5f}, {runs.committed.sum()} committed.",
        f"Figure: {out / 'figures' / 'horseshoe.png'}",
        sep="\n",
    )
