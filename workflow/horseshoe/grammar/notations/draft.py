"""Rules as a notation wrote them, and what every notation shares: weights, links and limits."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.rules import Link, Rule, Side

MAX_RULES = 100_000
MAX_RULE_LENGTH = 100  # words and symbols on one side

# Typesetting turns the hyphen into dashes and minus signs.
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
    file: str
    number: int
    text: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.number}"

    def error(self, message: str) -> HorseshoeError:
        return HorseshoeError(f"{self.place}: {message}")


def join_open_lines(lines: list[Line]) -> list[Line]:
    """A line without an arrow continues a rule that ends with a bar or with its arrow."""
    joined: list[Line] = []
    for line in lines:
        above = _COMMENT.sub("", joined[-1].text).rstrip() if joined else ""
        if above.endswith("|") or _LAST_ARROW.search(above[-20:]):
            if line.text.startswith("|"):
                raise joined[-1].error(
                    "could end with an empty alternative, or only go on in the next line. Write "
                    "\u03b5 for an empty one, or else remove the | that starts the next line."
                )
            if not ARROW.search(_COMMENT.sub("", line.text)):
                if above.endswith("|"):
                    joined[-1] = joined[-1]._replace(text=above[:-1])
                    line = line._replace(text=f"| {line.text}")
                else:
                    line = joined.pop()._replace(text=f"{above} {line.text}")
        joined.append(line)
    return joined


class Symbol(NamedTuple):
    """A nonterminal. Without a label, it is linked by its name and order of occurrence."""

    name: str
    label: str | None = None


class Bare(NamedTuple):
    """A token that is a symbol if it has rules, and otherwise a word."""

    text: str
    written: str | None = None  # as it stood before its variables were given values


Token = str | Symbol | Bare


class Draft(NamedTuple):
    line: Line
    left: str
    source: list[Token]
    target: list[Token]
    weight: float = 1.0


def read_weight(text: str, line: Line) -> float:
    """A positive number, also with a decimal comma or as a fraction."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise line.error(
            f"the comma in the weight {text} could mark decimals or thousands. Write "
            f"{text.replace(',', '.')} or {text.replace(',', '')}."
        )
    weight = math.nan
    if NUMBER.fullmatch(text):
        above, _, below = text.replace(",", ".").partition("/")
        weight = float(above) / (float(below or 1) or math.nan)
    if not 0 < weight < math.inf:
        raise line.error(
            f"the weight '{text:.40}' is not a positive, finite number. Give one such as 2 or "
            "0.5, or remove the rule."
        )
    return weight


def collect(drafts: Iterable[Draft]) -> list[Draft]:
    """All of `drafts`, stopping at the first that passes a limit."""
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
    """Rules in order of first appearance. A repeated rule adds its weight to the first."""
    symbols = {draft.left for draft in drafts}
    rules: dict[tuple[str, Side, Side], Rule] = {}
    totals: dict[str, float] = {}
    for draft in drafts:
        rule = _link(draft, symbols)
        totals[rule.left] = totals.get(rule.left, 0) + rule.weight
        if totals[rule.left] == math.inf:
            raise draft.line.error(f"the weights of {rule.left} overflow. Scale them down.")
        key = (rule.left, rule.source, rule.target)
        first = rules.get(key)
        rules[key] = replace(first, weight=first.weight + rule.weight) if first else rule
    return tuple(rules.values())


def _link(draft: Draft, symbols: set[str]) -> Rule:
    source, target = (_label(side, symbols) for side in (draft.source, draft.target))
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


def _label(side: list[Token], symbols: set[str]) -> list[str | Symbol]:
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
