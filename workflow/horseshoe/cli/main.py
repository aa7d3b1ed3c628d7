"""The entry point. Each command imports what it needs when called, so that start-up is quick."""

import io
import os
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from horseshoe.cli import bench, curves, export, grammars, project, record, sample, studies
from horseshoe.errors import HorseshoeError

EXAMPLES = {  # each command's arguments, under the job that it serves
    "Start a project (then run `snakemake --cores 8` in it)": {
        "init": "lab",
        "estimate": "--configfile workflow/presets/laptop.yaml",
    },
    "Look after a study": {
        "status": "--watch",
        "partial": "",
        "clean": "",
        "retrain": "composition",
        "record": "--check",
    },
    "Work with grammars": {
        "check": "--task question",
        "sample": "question -n 5",
        "parse": "question pairs.tsv",
        "generate": "--symbols 6 --seed 1",
    },
    "Move data in and out": {
        "export": "results/datasets/NAME --out text",
        "curves": "log.csv --metric ood --out plots",
    },
    "Measure speed": {"bench": "train --case default"},
}


class Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, examples in EXAMPLES.items():
            with formatter.section(job):
                for name, arguments in examples.items():
                    formatter.write_text(f"horseshoe {name} {arguments}")
                    with formatter.indentation():
                        formatter.write_text((self.commands[name].help or "").partition("\n\n")[0])


app = typer.Typer(
    cls=Commands,
    help="Which rule does a Transformer learn from a grammar, how often, and how stably?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (project, studies, record, sample, grammars, export, curves, bench):
    app.add_typer(commands.app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # users' words may lie outside its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except HorseshoeError as error:
        sys.exit(f"horseshoe: {error}")
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Keep the flush at exit quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
