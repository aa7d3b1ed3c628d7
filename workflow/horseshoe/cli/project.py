"""Starting a project outside the checkout."""

from pathlib import Path
from typing import Annotated

import typer

from horseshoe import workflow_file
from horseshoe.errors import HorseshoeError
from horseshoe.files import write_text

app = typer.Typer()
COPIED = ["config.yaml", "profiles/*/*.yaml", "workflow/presets/*.yaml"]
SNAKEFILE = """\
# The rules stay in the installed package, so that they always fit its code.
from horseshoe import workflow_file


configfile: "config.yaml"


include: workflow_file()


rule all:
    input:
        jobs.targets,
"""


@app.command()
def init(folder: Annotated[Path, typer.Argument(help="A new or an existing folder.")]) -> None:
    """Start a project: a Snakefile, a config, the presets and the profiles."""
    root = Path(workflow_file()).parents[2]
    shipped = [path for pattern in COPIED for path in sorted(root.glob(pattern))]
    texts = {path.relative_to(root): path.read_text(encoding="utf-8") for path in shipped}
    texts[Path("Snakefile")] = SNAKEFILE
    if taken := [str(path) for path in texts if (folder / path).exists()]:
        raise HorseshoeError(
            f"{folder}: already has {', '.join(taken)}. Nothing was written; choose another folder."
        )
    for path, text in texts.items():
        write_text(folder / path, text)
    print(f"Started a project in {folder.resolve()}. Go there and run: snakemake --cores 8")
