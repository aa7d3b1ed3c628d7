"""The entry point of the `horseshoe` command, and the overview that `horseshoe --help` prints."""

import io
import os
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from horseshoe.cli import bench, data, grammars, project, record, rounds, studies
from horseshoe.errors import HorseshoeError

# The sections of `horseshoe --help`. Each maps its commands to example arguments.
EXAMPLES = {
    "Start a project (then run `snakemake --cores 8` in it)": {
        "init": "lab",
        "estimate": "--configfile workflow/presets/laptop.yaml",
    },
    "Monitor and maintain a study": {
        "status": "--watch",
        "partial": "",
        "clean": "",
        "retrain": "composition",
        "record": "--check",
    },
    "Spend compute where it decides something": {
        "tune": "depth --budget 4",
        "settle": "composition --max-seeds 32",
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


class CommandsWithExamples(TyperGroup):
    """Lists the commands in sections, each with an example and the first line of its help."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for section, examples in EXAMPLES.items():
            with formatter.section(section):
                for name, arguments in examples.items():
                    formatter.write_text(f"horseshoe {name} {arguments}")
                    with formatter.indentation():
                        formatter.write_text((self.commands[name].help or "").partition("\n\n")[0])


app = typer.Typer(
    cls=CommandsWithExamples,
    help="Which rule does a Transformer learn from a grammar, how often, and how stably?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (project, studies, rounds, record, grammars, data, bench):
    app.add_typer(module.app)


def main() -> None:
    """Run the command, and print a `HorseshoeError` as a message without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Escape the characters that the terminal's encoding lacks, instead of crashing on them.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except HorseshoeError as error:
        sys.exit(f"horseshoe: {error}")
    except BrokenPipeError:
        # The output was piped to a program, such as `head`, that has stopped reading. Redirect
        # the rest, or Python would report the same error when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
