"""The exception that horseshoe raises for bad input, and a helper for its messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class HorseshoeError(Exception):
    """An error that the user can fix, such as a misspelt setting or a damaged file.

    The message says where the problem is, what it is and how to fix it. The `horseshoe` command
    prints the message without a traceback.

    Examples
    --------
    >>> import horseshoe
    >>> try:
    ...     horseshoe.load_grammar("questoin")
    ... except horseshoe.HorseshoeError as error:
    ...     print("Did you mean 'question'?" in str(error))
    True
    """


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a hint for a misspelt `word`: the closest of `choices`, or all if none is close."""
    known = sorted(choices)
    closest = get_close_matches(word, known, n=1)
    return f"Did you mean '{closest[0]}'?" if closest else f"Choose from: {', '.join(known)}."
