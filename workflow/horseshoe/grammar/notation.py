"""From text to a grammar, in whichever notation the text is written."""

from collections.abc import Iterator
from typing import NamedTuple

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.faults import fatal_faults
from horseshoe.grammar.notations import hiero, native, nltk, weighted
from horseshoe.grammar.notations.draft import MAX_RULES, Bare, Draft, Line, build_rules, collect
from horseshoe.grammar.rules import Grammar

MAX_LINE_LENGTH = 1_000_000  # characters
MAX_FAULTS_SHOWN = 10

NATIVE = "horseshoe's notation"


class Reading(NamedTuple):
    """A grammar as it was written, which may have faults that bar its use."""

    grammar: Grammar
    notation: str
    drafts: list[Draft]

    def bare_words(self) -> Iterator[tuple[str, Draft]]:
        """The tokens that are words only because no rule defines them."""
        for draft in self.drafts:
            for token in draft.source + draft.target:
                if isinstance(token, Bare) and token.text not in self.grammar.by_left:
                    yield token.text, draft


def read_notation(text: str, name: str) -> Grammar:
    """The grammar in `text`, fit for sampling and parsing; `name` is what messages call it."""
    grammar = read_unchecked(text, name).grammar
    if faults := fatal_faults(grammar):
        if len(faults) > MAX_FAULTS_SHOWN:
            faults[MAX_FAULTS_SHOWN:] = ["`horseshoe check` lists the other faults."]
        raise HorseshoeError("\n".join(faults))
    return grammar


def read_unchecked(text: str, name: str) -> Reading:
    """Refuses only what cannot be read as rules."""
    lines, start = _rule_lines(text, name)
    if not lines:
        raise HorseshoeError(f"{name}: holds no rules. Write one a line, as in `S -> a S b | c`.")
    if hiero.is_hiero(lines[0]):
        notation, reader = "Hiero's notation", hiero.read_hiero
    elif weighted.is_weighted(lines[0]):
        notation, reader = "the weighted .gr notation", weighted.read_weighted
    elif nltk.is_nltk(lines):
        notation, reader = "NLTK's notation", nltk.read_nltk
    else:
        notation, reader = NATIVE, native.read_native
    drafts = collect(reader(lines))
    grammar = Grammar(start.text if start else drafts[0].left, build_rules(drafts), name)
    if start and start.text not in grammar.by_left:
        raise start.fault(f"the start symbol {start.text} has no rules. Name one that has.")
    return Reading(grammar, notation, drafts)


def _rule_lines(text: str, name: str) -> tuple[list[Line], Line | None]:
    """The lines that hold rules, and the symbol that a `%start` line names."""
    lines: list[Line] = []
    start = None
    for number, written in enumerate(text.split("\n"), 1):
        if not (content := written.strip()) or content.startswith("#"):
            continue
        line = Line(name, number, content)
        if len(content) > MAX_LINE_LENGTH:
            raise line.fault(f"passes the limit of {MAX_LINE_LENGTH:,} characters. Split it.")
        if content.startswith("%"):
            parts = content[1:].split("#")[0].split()
            if len(parts) != 2 or parts[0] != "start":
                raise line.fault("the only directive is `%start Symbol`. Start a comment with #.")
            if start:
                raise line.fault(f"line {start.number} has already set %start. Keep one of them.")
            start = line._replace(text=parts[1].strip("[]"))
        elif len(lines) == MAX_RULES:
            raise line.fault(f"passes the limit of {MAX_RULES:,} rules. Use fewer.")
        else:
            lines.append(line)
    return lines, start
