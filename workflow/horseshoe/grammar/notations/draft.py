"""What the readers of all notations share.

A reader turns `Line`s into `Draft`s, which are rules as they were written. A draft may not know yet
whether a token is a word or a symbol, since that depends on the rest of the file. `build_rules`
decides that, pairs each source symbol with its partner in the target, and returns the `Rule`s.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.rules import Link, Rule, Side

MAX_RULES = 100_000
MAX_RULE_LENGTH = 100  # the most words and symbols on one side of a rule

# Rules copied from a paper may have a dash or a minus sign in place of the arrow's hyphen.
ARROW = re.compile(
    r"[-\u2013\u2014\u2212]{1,2}[>\u2192]|=>|::=|[\u2192\u21d2\u21a6\u27f6\u27f9\u2794\u279d]"
    r"|\\(?:long)?rightarrow\b|\\to\b"
)
NOTATIONS = (
    "The notations that are read are horseshoe's, plain BNF, NLTK's CFG and PCFG, weighted .gr and "
    "Hiero's. Lark, ANTLR, EBNF and IRTG grammars must be rewritten in one of them."
)
BNF_SYMBOL = re.compile(r"<[^\s<>]+>")
NUMBER = re.compile(r"[-+]?(?:\d++(?:[.,]\d*+)?|[.,]\d++)(?:[eE][-+]?\d++)?(?:/\d++)?")
_COMMENT = re.compile(r"(?<![^\s|])#.*")
_LAST_ARROW = re.compile(rf"(?:{ARROW.pattern})$")


class Line(NamedTuple):
    """One line of a grammar file, with its location for error messages."""

    file: str
    number: int
    text: str

    @property
    def location(self) -> str:
        return f"{self.file}:{self.number}"

    def error(self, message: str) -> HorseshoeError:
        return HorseshoeError(f"{self.location}: {message}")


def join_open_lines(lines: list[Line]) -> list[Line]:
    """Return the lines with continuations marked or joined.

    A line without an arrow continues the previous rule if that ends with `|` or with its arrow.
    """
    joined: list[Line] = []
    for line in lines:
        previous = _COMMENT.sub("", joined[-1].text).rstrip() if joined else ""
        if previous.endswith("|") or _LAST_ARROW.search(previous[-20:]):
            if line.text.startswith("|"):
                raise joined[-1].error(
                    "could end with an empty alternative, or only go on in the next line. Write "
                    "\u03b5 for an empty one, or else remove the | that starts the next line."
                )
            if not ARROW.search(_COMMENT.sub("", line.text)):
                if previous.endswith("|"):
                    joined[-1] = joined[-1]._replace(text=previous[:-1])
                    line = line._replace(text=f"| {line.text}")
                else:
                    line = joined.pop()._replace(text=f"{previous} {line.text}")
        joined.append(line)
    return joined


class Symbol(NamedTuple):
    """A token that is known to be a nonterminal. `label` is its link number, as in `Noun{1}`.

    Without a label, the nth occurrence of a name in the source pairs with the nth in the target.
    """

    name: str
    label: str | None = None


class Bare(NamedTuple):
    """An unquoted token, which is a symbol if it has rules and otherwise a word."""

    text: str
    written: str | None = None  # its text before feature variables were substituted, if it had any


Token = str | Symbol | Bare


class Draft(NamedTuple):
    """A rule as it was written. A plain string among its tokens is known to be a word."""

    line: Line
    left: str
    source: list[Token]
    target: list[Token]
    weight: float = 1.0


def read_weight(text: str, line: Line) -> float:
    """Return a rule's weight, which must be positive. `0.5`, `0,5` and `1/2` are all accepted."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise line.error(
            f"the comma in the weight {text} could mark decimals or thousands. Write "
            f"{text.replace(',', '.')} or {text.replace(',', '')}."
        )
    weight = math.nan
    if NUMBER.fullmatch(text):
        numerator, _, denominator = text.replace(",", ".").partition("/")
        weight = float(numerator) / (float(denominator or 1) or math.nan)
    if not 0 < weight < math.inf:
        raise line.error(
            f"the weight '{text:.40}' is not a positive, finite number. Give one such as 2 or "
            "0.5, or remove the rule."
        )
    return weight


def collect(drafts: Iterable[Draft]) -> list[Draft]:
    """Return the drafts as a list, and raise as soon as there are too many or one is too long."""
    kept: list[Draft] = []
    for draft in drafts:
        if len(kept) == MAX_RULES:
            raise draft.line.error(f"passes the limit of {MAX_RULES:,} rules. Use fewer.")
        if (length := max(len(draft.source), len(draft.target))) > MAX_RULE_LENGTH:
            raise draft.line.error(
                f"a side has {length} words and symbols; the limit is {MAX_RULE_LENGTH}. "
                "Split it into shorter rules."
            )
        kept.append(draft)
    return kept


def build_rules(drafts: list[Draft]) -> tuple[Rule, ...]:
    """Return the rules in order of first appearance. The weights of repeated rules are added."""
    symbols = {draft.left for draft in drafts}
    rules: dict[tuple[str, Side, Side], Rule] = {}
    totals: dict[str, float] = {}
    for draft in drafts:
        rule = _link_sides(draft, symbols)
        totals[rule.left] = totals.get(rule.left, 0) + rule.weight
        if totals[rule.left] == math.inf:
            raise draft.line.error(f"the weights of {rule.left} overflow. Scale them down.")
        key = (rule.left, rule.source, rule.target)
        first = rules.get(key)
        rules[key] = replace(first, weight=first.weight + rule.weight) if first else rule
    return tuple(rules.values())


def _link_sides(draft: Draft, symbols: set[str]) -> Rule:
    """Return the draft as a `Rule`. Each symbol must have one partner on the other side."""
    source, target = (_label_symbols(side, symbols) for side in (draft.source, draft.target))
    links = [[item for item in side if isinstance(item, Symbol)] for side in (source, target)]
    for found, side in zip(links, ("source", "target"), strict=True):
        if len({link.label for link in found}) < len(found):
            label = Counter(link.label for link in found).most_common(1)[0][0]
            raise draft.line.error(
                f"link {label} is used twice in the {side}. Give each symbol its own number."
            )
    for link in links[0] + links[1]:
        if link not in links[0] or link not in links[1]:
            shown = f"{link.name}{{{link.label}}}" if str(link.label).isdigit() else link.name
            raise draft.line.error(
                f"{shown} has no partner in the {'target' if link in links[0] else 'source'}. "
                "Each symbol must appear on both sides, with the same name and link number."
            )
    slots = {link: Link(link.name, slot) for slot, link in enumerate(links[0])}
    sides = [
        tuple(slots[item] if isinstance(item, Symbol) else item for item in side)
        for side in (source, target)
    ]
    return Rule(draft.left, sides[0], sides[1], draft.weight, draft.line.number)


def _label_symbols(side: list[Token], symbols: set[str]) -> list[str | Symbol]:
    """Return the side with each bare token resolved to a word or a symbol, and each symbol
    labelled.
    """
    items: list[str | Symbol] = []
    seen: dict[str, int] = {}
    for token in side:
        written = None
        if isinstance(token, Bare):
            written = token.written
            token = Symbol(token.text) if token.text in symbols else token.text
        if isinstance(token, Symbol) and token.label is None:
            # `NP_$number` and `NP_$number2` keep their own partners when their values are equal.
            key = written or token.name
            seen[key] = seen.get(key, 0) + 1
            token = Symbol(token.name, f"{key} {seen[key]}")
        items.append(token)
    return items
