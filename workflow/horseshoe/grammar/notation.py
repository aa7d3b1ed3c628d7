"""From text to a grammar, in whichever notation the text is written."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.faults import fatal_faults
from horseshoe.grammar.notations import hiero, native, nltk, weighted
from horseshoe.grammar.notations.draft import MAX_RULES, Bare, Draft, Line, build_rules, collect
from horseshoe.grammar.notations.features import Features, declare
from horseshoe.grammar.rules import Grammar

MAX_LINE_LENGTH = 1_000_000  # characters
MAX_FAULTS_SHOWN = 10

NATIVE = "horseshoe's notation"
_FEATURE_STRUCTURE = re.compile(r"[\w/-]+\[(?:\w+ *=|[-+][A-Za-z])")


class NotationReading(NamedTuple):
    """A grammar as it was written, which may have faults that bar its use."""

    grammar: Grammar
    notation: str
    drafts: list[Draft]
    warnings: list[str]  # what was left out or assumed

    def bare_words(self) -> Iterator[tuple[Bare, Draft]]:
        """The tokens that are words only because no rule defines them."""
        for draft in self.drafts:
            for token in draft.source + draft.target:
                if isinstance(token, Bare) and token.text not in self.grammar.by_left:
                    yield token, draft


def read_notation(text: str, name: str) -> Grammar:
    """The grammar in `text`, fit for sampling and parsing; `name` is what messages call it."""
    return read_checked(text, name).grammar


def read_checked(text: str, name: str) -> NotationReading:
    reading = read_unchecked(text, name)
    if faults := fatal_faults(reading.grammar):
        raise HorseshoeError("\n".join(first_faults(faults)))
    return reading


def first_faults(faults: list[str]) -> list[str]:
    if len(faults) > MAX_FAULTS_SHOWN:
        return [*faults[:MAX_FAULTS_SHOWN], "`horseshoe check` lists the other faults."]
    return faults


def read_unchecked(text: str, name: str) -> NotationReading:
    """Refuses only what cannot be read as rules."""
    lines, start, features = _rule_lines(text, name)
    if not lines:
        raise HorseshoeError(f"{name}: holds no rules. Write one a line, as in `S -> a S b | c`.")
    if line := next((line for line in lines if _FEATURE_STRUCTURE.match(line.text)), None):
        raise line.fault(
            "NLTK's feature grammars are not read. Declare `%feature number = sg pl`, and write "
            "`Noun_$number` for `Noun[NUM=?n]`."
        )
    warnings: list[str] = []
    if hiero.is_hiero(lines[0]):
        notation, rules = "Hiero's notation", hiero.read_hiero(lines, warnings)
    elif weighted.is_weighted(lines[0]):
        notation, rules = "the weighted .gr notation", weighted.read_weighted(lines, warnings)
    elif not features and nltk.is_nltk(lines):
        notation, rules = "NLTK's notation", nltk.read_nltk(lines, warnings)
    else:
        notation, rules = NATIVE, native.read_native(lines, features)
    if features and notation != NATIVE:
        raise lines[0].fault(f"%feature needs {NATIVE}. Write the rules as `Left -> right`.")
    if not (drafts := collect(rules)):
        raise HorseshoeError(f"{name}: every rule has probability 0. Give one a larger one.")
    grammar = Grammar(start.text if start else drafts[0].left, build_rules(drafts), name)
    if start and start.text not in grammar.by_left:
        raise start.fault(f"the start symbol {start.text} has no rules. Name one that has.")
    return NotationReading(grammar, notation, drafts, warnings)


def _rule_lines(text: str, name: str) -> tuple[list[Line], Line | None, Features]:
    """The lines that hold rules, the symbol that `%start` names, and the features."""
    lines: list[Line] = []
    start = None
    features: Features = {}
    for number, written in enumerate(text.split("\n"), 1):
        if not (content := written.strip()) or content.startswith("#"):
            continue
        line = Line(name, number, content)
        if len(content) > MAX_LINE_LENGTH:
            raise line.fault(f"passes the limit of {MAX_LINE_LENGTH:,} characters. Split it.")
        if content.startswith("%"):
            parts = content[1:].split("#")[0].split()
            if parts[:1] == ["feature"]:
                declare(features, line._replace(text=" ".join(parts[1:])))
                continue
            if len(parts) != 2 or parts[0] != "start":
                raise line.fault(
                    "the only directives are `%start Symbol` and `%feature name = values`. Start "
                    "a comment with #."
                )
            if start:
                raise line.fault(f"line {start.number} has already set %start. Keep one of them.")
            start = line._replace(text=parts[1].strip("[]"))
        elif len(lines) == MAX_RULES:
            raise line.fault(f"passes the limit of {MAX_RULES:,} rules. Use fewer.")
        else:
            lines.append(line)
    return lines, start, features
