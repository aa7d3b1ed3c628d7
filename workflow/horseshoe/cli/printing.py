"""Terminal output that several commands share: tables, and the package's log messages."""

import logging
import sys
from collections.abc import Sequence

import typer
from rich.console import Console
from rich.table import Column, Table

_CONSOLE_WIDTH = 10_000  # never cut a table to fit the terminal, since a program may be reading it


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a table whose first column is aligned left, and whose others are aligned right."""
    first, *others = header
    table = Table(
        first, *(Column(name, justify="right") for name in others), box=None, pad_edge=False
    )
    for row in rows:
        table.add_row(*map(str, row))
    Console(width=_CONSOLE_WIDTH, markup=False, emoji=False, highlight=False).print(table)


class _StderrHandler(logging.Handler):
    """Prints a message as it is, with a prefix only if it is a warning."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def show_log_messages(context: typer.Context) -> None:
    """Print the package's INFO messages and warnings to standard error until the command ends.

    The INFO messages say which format each file was read as. The workflow and the Python API show
    only warnings.
    """
    logger, handler = logging.getLogger("horseshoe"), _StderrHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    context.call_on_close(lambda: logger.setLevel(logging.NOTSET))
    context.call_on_close(lambda: logger.removeHandler(handler))
