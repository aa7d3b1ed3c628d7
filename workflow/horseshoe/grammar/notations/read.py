"""Reading a grammar's text: its comments and directives, and which notation its rules are in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.notations import hiero, native, nltk, weighted
from horseshoe.grammar.notations.draft import (
    MAX_RULES,
    NOTATIONS,
    Bare,
    Draft,
    Line,
    build_rules,
    collect,
    join_open_lines,
)
from horseshoe.grammar.notations.native import Features, declare_feature
from horseshoe.grammar.rules import Grammar

MAX_LINE_LENGTH = 1_000_000  # characters

NATIVE = "horseshoe's notation"
_FEATURE_STRUCTURE = re.compile(r"[\w/-]+\[(?:\w+ *=|[-+][A-Za-z])")


@dataclass
class Directives:
    """The declarations on the lines that start with `%`."""

    start: Line | None = None  # the %start line, with only the symbol as its text
    features: Features = field(default_factory=dict)
    # tokens that are words, though they look like symbols
    words: set[str] = field(default_factory=set)
    unused: set[str] = field(default_factory=set)  # symbols that are unreachable on purpose


class GrammarFile(NamedTuple):
    """A grammar that has not been validated yet, with the details of how it was written."""

    grammar: Grammar
    notation: str
    drafts: list[Draft]
    directives: Directives
    warnings: list[str]  # about parts of the file that were ignored
    unknown_weights: list[str]  # errors that prevent sampling, but not parsing

    def bare_words(self) -> Iterator[tuple[Bare, Draft]]:
        """Yield each token that is a word only because no rule defines it, with its draft."""
        settled = self.grammar.by_left.keys() | self.directives.words
        for draft in self.drafts:
            for token in draft.source + draft.target:
                if isinstance(token, Bare) and token.text not in settled:
                    yield token, draft


def read_rules(text: str, name: str) -> GrammarFile:
    """Read a grammar in any supported notation. `name` is what messages call the file.

    This raises on syntax errors only. `load_grammar` also validates the result.
    """
    lines, directives = _rule_lines(text, name)
    start, features = directives.start, directives.features
    if not lines:
        raise HorseshoeError(f"{name}: holds no rules. Write one a line, as in `S -> a S b | c`.")
    if line := next((line for line in lines if _FEATURE_STRUCTURE.match(line.text)), None):
        raise line.error(
            "NLTK's feature grammars are not read. Declare `%feature number = sg pl`, and write "
            "`Noun_$number` for `Noun[NUM=?n]`."
        )
    warnings: list[str] = []
    unknown_weights: list[str] = []
    if hiero.is_hiero(lines[0]):
        notation, rules = "Hiero's notation", hiero.read_hiero(lines, unknown_weights)
    elif weighted.is_weighted(lines[0]):
        notation, rules = "the weighted .gr notation", weighted.read_weighted(lines, warnings)
    elif not features and nltk.is_nltk(lines):
        notation, rules = "NLTK's notation", nltk.read_nltk(join_open_lines(lines), warnings)
    else:
        notation, rules = NATIVE, native.read_native(join_open_lines(lines), features)
    if features and notation != NATIVE:
        raise lines[0].error(f"%feature needs {NATIVE}. Write the rules as `Left -> right`.")
    if not (drafts := collect(rules)):
        raise HorseshoeError(f"{name}: every rule has probability 0. Give one a larger one.")
    grammar = Grammar(start.text if start else drafts[0].left, build_rules(drafts), name)
    if start and start.text not in grammar.by_left:
        raise start.error(f"the start symbol {start.text} has no rules. Name one that has.")
    return GrammarFile(grammar, notation, drafts, directives, warnings, unknown_weights)


def _rule_lines(text: str, name: str) -> tuple[list[Line], Directives]:
    """Split the text into the lines that hold rules and the directives, and drop the comments."""
    lines: list[Line] = []
    directives = Directives()
    for number, written in enumerate(text.split("\n"), 1):
        if not (content := written.strip()) or content.startswith("#"):
            continue
        line = Line(name, number, content)
        if len(content) > MAX_LINE_LENGTH:
            raise line.error(f"passes the limit of {MAX_LINE_LENGTH:,} characters. Split it.")
        if content.startswith("%"):
            _read_directive(line, directives)
        elif len(lines) == MAX_RULES:
            raise line.error(f"passes the limit of {MAX_RULES:,} rules. Use fewer.")
        else:
            lines.append(line)
    return lines, directives


def _read_directive(line: Line, directives: Directives) -> None:
    kind, *values = line.text[1:].split("#")[0].split() or [""]
    if kind == "feature":
        declare_feature(directives.features, line._replace(text=" ".join(values)))
    elif kind == "words":
        directives.words.update(values)
    elif kind == "unused":
        directives.unused.update(values)
    elif kind != "start" or len(values) != 1:
        raise line.error(
            "the only directives are `%start Symbol`, `%feature name = values`, `%words` and "
            f"`%unused`. Start a comment with #. {NOTATIONS}"
        )
    elif directives.start:
        raise line.error(
            f"line {directives.start.number} has already set %start. Keep one of them."
        )
    else:
        directives.start = line._replace(text=values[0].strip("[]"))
