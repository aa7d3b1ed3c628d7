"""Tables for the terminal."""

from collections.abc import Sequence

from rich.console import Console
from rich.table import Column, Table

WIDE = 10_000  # a table is never cut to fit, since a program may be reading it


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """The first column is a name, and the others are numbers."""
    first, *others = header
    table = Table(
        first, *(Column(name, justify="right") for name in others), box=None, pad_edge=False
    )
    for row in rows:
        table.add_row(*map(str, row))
    Console(width=WIDE, markup=False, emoji=False, highlight=False).print(table)
