"""The entry point. Each command imports what it needs when called, so that start-up is quick."""

import io
import os
import sys

import typer

from horseshoe.cli import bench, curves, export, grammars, project, record, sample, studies
from horseshoe.errors import HorseshoeError

app = typer.Typer(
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
