"""The decorator that compiles inner loops with numba. Importing this module is slow."""

from collections.abc import Callable
from typing import Any

import numba

from horseshoe.cache import cpu_kind


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return `function` compiled to machine code, which is cached on disk where possible."""
    # numba names a cache file after the function. Unlike nodes must not write to the same one.
    function.__qualname__ += f"_{cpu_kind()}"
    try:
        return numba.njit(cache=True)(function)
    except RuntimeError:
        # Neither the install nor the user's cache folder can be written: compile every time.
        return numba.njit(function)
