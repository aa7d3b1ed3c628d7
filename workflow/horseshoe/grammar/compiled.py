"""Compiling inner loops with numba."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` as machine code, which is kept on disk for the next process where possible."""
    try:
        return numba.njit(cache=True)(function)
    except RuntimeError:
        # Neither the install nor the user's cache folder can be written: compile every time.
        return numba.njit(function)
