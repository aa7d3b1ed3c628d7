"""The command that writes a dataset as text."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def export(
    dataset: Annotated[Path, typer.Argument(help="A folder that holds dataset.json.")],
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
    file_format: Annotated[str, typer.Option("--format", help="tsv, jsonl or src-tgt.")] = "tsv",
) -> None:
    """Write every split of a dataset as text files, and print their paths."""
    from horseshoe.data.export import export_dataset

    for path in export_dataset(dataset, file_format, out):
        print(path)
