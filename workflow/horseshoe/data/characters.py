"""Text as a sequence of characters, for `data.tokens: characters`.

Datasets store tokens with spaces between them, so a space in the text becomes the token `␣`.
"""

from unicodedata import normalize

SPACE = "␣"


def split_characters(text: str) -> tuple[str, ...]:
    """A run of white space is one token, and none stands at either end."""
    return tuple(SPACE.join(normalize("NFC", text).split()))


def join_characters(tokens: str) -> str:
    """The text that these stored tokens spell."""
    return tokens.replace(" ", "").replace(SPACE, " ")
