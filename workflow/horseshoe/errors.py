"""The one error that users see."""

from collections.abc import Iterable
from difflib import get_close_matches


class HorseshoeError(Exception):
    """A fault that the user can mend. Its message names the place and the cure."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, or lists them if none is near."""
    known = sorted(choices)
    nearest = get_close_matches(word, known, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(known)}."
