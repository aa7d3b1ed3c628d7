"""NLTK's CFG and PCFG notation, in which words are quoted and all other tokens are symbols."""

import re
from collections.abc import Iterator

from horseshoe.grammar.notations.draft import (
    ARROW,
    NOTATIONS,
    Draft,
    Line,
    Symbol,
    Token,
    read_weight,
)

_NAME = r"[\w/](?:(?!-?->)[\w/^<>-])*+"
_LEFT = re.compile(rf"(?P<left>{_NAME})\s*+(?:{ARROW.pattern})|\|")
_ZERO = re.compile(r"0+\.?0*|\.0+")
_TOKEN = re.compile(
    rf"""(?P<comment>\#.*)|(?P<words>"[^"]*+"|'[^']*+')|(?P<bar>\|)|(?P<weight>\[[^][]*+\])"""
    rf"|(?P<symbol>{_NAME})|(?P<other>\S+)"
)


def is_nltk(lines: list[Line]) -> bool:
    """Return whether the rules are in this notation.

    Horseshoe's notation has the same arrows, so the test is whether most words are quoted.
    """
    if lines[0].text.startswith("<"):
        return False  # BNF
    quoted: set[str] = set()
    bare: set[str] = set()
    for line in lines:
        head = _LEFT.match(line.text)
        for token in _TOKEN.finditer(line.text, head.end() if head else 0):
            if token.lastgroup == "words":
                if line.text[token.start() - 1].isalnum() or token[0][1:].startswith("s "):
                    return False  # apostrophes, as in `don't | doesn't`
                quoted.add(token[0])
            elif token.lastgroup in ("symbol", "other"):
                if token[0].startswith(("//", "{")):
                    return False
                bare.add(token[0])
    bare -= {head["left"] for line in lines if (head := _LEFT.match(line.text))}
    unquoted = [token for token in bare if not token[0].isupper() and token != "\\"]
    return len(quoted) > len(unquoted)


def read_nltk(lines: list[Line], warnings: list[str]) -> Iterator[Draft]:
    """Yield the rules. One with probability 0 is skipped, and noted in `warnings`."""
    for draft in _drafts(lines):
        if draft.weight:
            yield draft
        else:
            warnings.append(f"{draft.line.location}: a rule of probability 0 was left out.")


def _drafts(lines: list[Line]) -> Iterator[Draft]:
    left = ""
    for line in _join_continued_lines(lines):
        head = _LEFT.match(line.text)
        if not head or not (left := head["left"] or left):
            raise line.error(f"expected a rule such as `NP -> Det 'word' | Name`. {NOTATIONS}")
        right: list[Token] = []
        weight = None
        for token in _TOKEN.finditer(line.text, head.end()):
            if token.lastgroup == "comment":
                break
            if token.lastgroup == "bar":
                yield Draft(line, left, right, right, 1.0 if weight is None else weight)
                right, weight = [], None
            elif token.lastgroup == "other" or weight is not None:
                raise line.error(
                    f"`{token[0]:.40}` is out of place in NLTK's notation. Put each word between "
                    "matching quotes, and a probability last, as in `N -> 'dog' [0.5]`. "
                    + NOTATIONS
                )
            elif token.lastgroup == "weight":
                number = token[0][1:-1].strip()
                weight = 0.0 if _ZERO.fullmatch(number) else read_weight(number, line)
            elif token.lastgroup == "words":
                right += token[0][1:-1].split()
            elif token[0] != "\u03b5":
                right.append(Symbol(token[0]))
        yield Draft(line, left, right, right, 1.0 if weight is None else weight)


def _join_continued_lines(lines: list[Line]) -> Iterator[Line]:
    """Join each line that ends with a backslash to the next one."""
    parts: list[Line] = []
    for line in lines:
        parts.append(line)
        if not line.text.endswith("\\") or line is lines[-1]:
            yield parts[0]._replace(text=" ".join(part.text.removesuffix("\\") for part in parts))
            parts = []
