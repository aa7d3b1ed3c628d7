"""Showing what the readers took each file to be."""

import logging
import sys

import typer


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


def show_notes(context: typer.Context) -> None:
    """Until the command ends. In the workflow and the Python API, only warnings are shown."""
    logger, handler = logging.getLogger("horseshoe"), _ToStandardError()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    context.call_on_close(lambda: logger.setLevel(logging.NOTSET))
    context.call_on_close(lambda: logger.removeHandler(handler))
