"""Showing what the readers took each file to be."""

import logging
import sys


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


_HANDLER = _ToStandardError()


def show_notes() -> None:
    """Without this call, as in the workflow and the Python API, only warnings are shown."""
    logger = logging.getLogger("horseshoe")
    logger.setLevel(logging.INFO)
    logger.addHandler(_HANDLER)
