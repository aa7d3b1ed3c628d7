"""Horseshoe's own notation, `Left -> source // target [weight] | ...`.

The same reader takes plain BNF and rules copied from a paper, with their typeset arrows, subscripts
and line numbers. Text that could be misread, such as EBNF's operators, is an error.

*Features* abbreviate agreement. After `%feature number = sg pl`, the rule `S -> Noun_$number
Verb_$number` stands for two rules, one for each value. `$number2` is a second, independent variable
over the same values.
"""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise, product

from horseshoe.errors import suggest
from horseshoe.grammar.notations.draft import (
    ARROW,
    BNF_SYMBOL,
    MAX_RULES,
    NOTATIONS,
    NUMBER,
    Bare,
    Draft,
    Line,
    Symbol,
    Token,
    read_weight,
)

Alternative = list[re.Match[str]]  # the tokens between two bars

ROUNDED_PROBABILITIES = 0.02  # how far from 1 the sum of rounded probabilities may lie
QUOTES = [('"', '"'), ("'", "'"), ("\u201c", "\u201d"), ("\u2018", "\u2019")]
EMPTY = {"\u03b5", "\u03f5", "\U0001d716", "\U0001d700", "<eps>", "\\epsilon", "\\varepsilon"}

_NAME = r"(?:(?!//)[^\s|{}\[\]])++"
# A quotation holds one word, so that the apostrophes of `'s | dogs'` are not taken for one.
_QUOTED = "|".join(rf"{opens}[^\s{opens}{closes}]*+{closes}" for opens, closes in QUOTES)
_TOKEN = re.compile(
    rf"""
      (?P<comment>\#.*)
    | (?P<quoted>{_QUOTED})(?=[\s|\[]|//|$)
    | (?P<bar>\|)
    | (?P<slashes>//)
    | (?P<weight>\[(?:\s*+{NUMBER.pattern}\s*+|[^\s\[\]|]++)\])
    | (?P<link>(?P<name>{_QUOTED}|{_NAME})\{{\s*(?P<label>[0-9]{{1,6}})\s*\}})
    | (?P<bare>[^\s|](?:(?!//|\[[-+.\d])[^\s|])*+)
    """,
    re.VERBOSE,
)
_LEFT = re.compile(rf"(?:(?P<number>\(?\d{{1,9}}[.):]?)\s+)?(?P<left>(?![\"']){_NAME})")
_QUOTED_LEFT = re.compile(rf"({_QUOTED})\s*(?:{ARROW.pattern})")
# BNF needs no spaces around a symbol. Other marks beside one may be EBNF's, and are not split off.
_BNF_PIECE = re.compile(rf"{BNF_SYMBOL.pattern}(?:\{{[0-9]+\}}|[\u2080-\u2089]+)?|{_QUOTED}|\w++")
_RUN_OF_TEXT = re.compile(r"//|(?:(?!//|\[[-+.\d])[^\s|])+")
_PROBABILITY = re.compile(r"[01]?\.[0-9]+|[01]")
_SUBSCRIPTS = "".join(map(chr, range(0x2080, 0x208A)))

Features = dict[str, list[str]]  # the values of each feature
Binding = dict[str, str]  # the value of each variable, such as {"$number": "sg"}

# A feature's name has no digits or underscores, so `Det_$case_$number2` needs no brackets.
_FEATURE_NAME = r"[^\W\d_]+"
_VARIABLE = re.compile(rf"\$(?P<feature>{_FEATURE_NAME})\d*")
_VALUE = r"[\w'\u2019+-]+"
_DECLARATION = re.compile(rf"\$?({_FEATURE_NAME})\s*[=:]((?:[\s,|]*+(?>{_VALUE}))+)[\s,]*")


def read_native(lines: list[Line], features: Features) -> Iterator[Draft]:
    """Yield a draft for each alternative of each rule, and for each value of its variables."""
    written = _split_at_arrows(lines)
    bracketed = {left for _, left, _ in written if BNF_SYMBOL.fullmatch(left)}
    rules: list[tuple[Line, str, list[Alternative], Binding]] = []
    for line, left, right in written:
        options = _alternatives(_add_bnf_spaces(right, bracketed) if bracketed else right)
        _refuse_groups(line, options)
        for binding in bindings([left], features, {}, line):
            if len(rules) == MAX_RULES:
                raise line.error(f"passes the limit of {MAX_RULES:,} rules. Use fewer.")
            rules.append((line, substitute(left, binding), options, binding))
    symbols = {left for _, left, _, _ in rules}
    _refuse_bare_probabilities([(line, left, options) for line, left, options, _ in rules])
    _refuse_ebnf_operators([(line, options) for line, _, options, _ in rules])
    for line, left, options, bound in rules:
        for option in options:
            unquoted = (token[0] for token in option if token.lastgroup != "quoted")
            for binding in bindings(unquoted, features, bound, line):
                yield _read_alternative(line, left, option, symbols, binding)


def _alternatives(right: str) -> list[Alternative]:
    """Tokenise the right side of a rule, and split it at the bars."""
    options: list[Alternative] = [[]]
    for token in _TOKEN.finditer(right):
        if token.lastgroup == "bar":
            options.append([])
        elif token.lastgroup != "comment":
            options[-1].append(token)
    return options


def _add_bnf_spaces(right: str, symbols: set[str]) -> str:
    """Put spaces around BNF symbols: `<a><b>` becomes `<a> <b>`, and `a<S>"+"` `a <S> "+"`."""

    def split(text: re.Match[str]) -> str:
        pieces = _BNF_PIECE.findall(text[0])
        has_symbol = not symbols.isdisjoint(BNF_SYMBOL.findall(text[0]))
        return " ".join(pieces) if has_symbol and "".join(pieces) == text[0] else text[0]

    return _RUN_OF_TEXT.sub(split, right)


def _refuse_groups(line: Line, options: list[Alternative]) -> None:
    """Raise on `a ( b | c )`, where the bar would split the whole rule and not just the group."""
    is_open = False
    for option in options:
        bare = "".join(token[0] for token in option if token.lastgroup == "bare")
        depth = bare.count("(") - bare.count(")")
        if depth < 0 and is_open and bare.rfind(")") > 0:
            raise line.error(
                "brackets do not group alternatives. Give the group a symbol and a rule of its "
                "own. If the brackets are words, put them in quotes."
            )
        is_open |= depth > 0 and len(option) > 1


def _refuse_ebnf_operators(rules: list[tuple[Line, list[Alternative]]]) -> None:
    """Raise on an unquoted `*`, `[` or the like, in a BNF grammar that quotes its words."""
    if "::=" not in rules[0][0].text:
        return
    tokens = [(line, token) for line, options in rules for option in options for token in option]
    if any(token.lastgroup == "quoted" for _, token in tokens):
        for line, token in tokens:
            if token[0] in set("()[]{}*+?;"):
                raise line.error(
                    f"`{token[0]}` looks like one of EBNF's operators, which are not read. Write "
                    "the options and repeats as rules. If it is a word, put it in quotes."
                )


def _refuse_bare_probabilities(rules: list[tuple[Line, str, list[Alternative]]]) -> None:
    """Raise if all the rules of a symbol end with decimals that sum to 1, but have no brackets."""
    ends: dict[str, list[tuple[Line, str]]] = {}
    for line, left, options in rules:
        for option in options:
            last = option[-1][0].strip("()<>") if len(option) > 1 else ""
            ends.setdefault(left, []).append((line, last if _PROBABILITY.fullmatch(last) else ""))
    for found in ends.values():
        line, first = found[0]
        total = sum(float(last or "nan") for _, last in found)
        if "." in first and math.isclose(total, 1, abs_tol=ROUNDED_PROBABILITIES):
            raise line.error(
                f"{first} looks like a probability. Put each rule's weight in brackets, as in "
                f"[{first}]. If it is a word, put it in quotes."
            )


def _split_at_arrows(lines: list[Line]) -> list[tuple[Line, str, str]]:
    """Return (line, left side, right side) for each line. A leading `|` repeats the left side."""
    rules: list[tuple[Line, str, str]] = []
    numbered: list[tuple[Line, int]] = []
    for line in lines:
        if line.text.startswith("|") and rules:
            rules.append((line, rules[-1][1], line.text[1:]))
            continue
        if quoted := _QUOTED_LEFT.match(line.text):
            rules.append((line, quoted[1][1:-1], line.text[quoted.end() :]))
            continue
        arrow = ARROW.search(line.text)
        if not arrow:
            raise line.error(
                "no arrow. Write a rule as `Left -> source // target`, start a comment with #, "
                "and start a line that continues a rule with |. " + NOTATIONS
            )
        before = line.text[: arrow.start()].strip()
        head = _LEFT.fullmatch(before)
        if not head and any(NUMBER.fullmatch(part.strip("[]():")) for part in before.split()):
            raise line.error("a weight goes at the end of its rule, as in `S -> NP VP [0.5]`.")
        if not head:
            raise line.error(f"expected one symbol before the arrow, without a link. {NOTATIONS}")
        if head["number"]:
            numbered.append((line, int(head["number"].strip("().:"))))
        rules.append((line, head["left"], line.text[arrow.end() :]))
    # Rules copied from a paper may bring its line numbers along. Three or more consecutive numbers
    # are taken to be those. Anything else could be a misplaced weight.
    counts_up = all(after == before + 1 for (_, before), (_, after) in pairwise(numbered))
    if numbered and (len(numbered) < 3 or not counts_up):
        raise numbered[0][0].error(
            "the number before the rule could be a weight or a line number. Remove it; a weight "
            "goes at the end, as in [2]."
        )
    return rules


def _read_alternative(
    line: Line, left: str, tokens: Alternative, symbols: set[str], binding: Binding
) -> Draft:
    """Return one alternative as a draft. Without `//`, its target is the same as its source."""
    weight = 1.0
    if tokens and tokens[-1].lastgroup == "weight" and not tokens[-1][0][1:-1].isupper():
        weight = read_weight(tokens[-1][0][1:-1].strip(), line)
        tokens = tokens[:-1]
    if tokens and tokens[0][0][0] in "\u27e8\u3008" and any("," in token[0] for token in tokens):
        raise line.error("write the two sides as `source // target`, without angle brackets.")
    sides: list[list[Token]] = [[]]
    for token in tokens:
        if token.lastgroup == "slashes":
            sides.append([])
        elif token[0] not in EMPTY and (item := _read_token(token, symbols, binding, line)):
            sides[-1].append(item)
    if len(sides) > 2:
        raise line.error("more than one // in a rule. Separate alternatives with |.")
    return Draft(line, left, sides[0], sides[-1], weight)


def _read_token(token: re.Match[str], symbols: set[str], binding: Binding, line: Line) -> Token:
    """Return a token as a word, a linked symbol or a bare token, and raise if it is malformed."""
    if token.lastgroup == "quoted":
        return token[0][1:-1]
    text = substitute(token[0], binding)
    bare = Bare(text, token[0] if text != token[0] else None)
    if token.lastgroup == "link":
        name = substitute(token["name"], binding)  # LaTeX writes A_{1}
        name = name[1:-1] if re.fullmatch(_QUOTED, name) else name
        return Symbol(name if name in symbols else name.removesuffix("_"), str(int(token["label"])))
    if text in symbols:
        return bare
    if (name := text.rstrip(_SUBSCRIPTS)) in symbols:
        return Symbol(name, "".join(str(_SUBSCRIPTS.index(digit)) for digit in text[len(name) :]))
    if token.lastgroup == "weight" or re.search(r"\[[-+.\d]|\d\]", text):
        problem = "looks like a weight, which is one number in brackets at the end of a rule"
    elif ARROW.search(text):
        problem = "looks like a second arrow; each rule needs a line of its own"
    elif len(text) > 1 and re.search("[{}]", text):
        problem = "looks like a broken link; a link is a symbol and a number, as in Noun{1}"
    elif len(text) > 1 and '"' in (text[0], text[-1]):
        problem = "has an unmatched quote; quote each word on its own"
    else:
        return bare
    raise line.error(f"`{text:.40}` {problem}. If it is a word, put it in quotes.")


def declare_feature(features: Features, line: Line) -> None:
    """Add a feature to `features`. `line` holds the text that follows `%feature`."""
    declared = _DECLARATION.fullmatch(line.text)
    if not declared:
        raise line.error(
            "expected a name of letters and then plain values, as in `%feature number = sg pl`."
        )
    name, values = declared[1], re.findall(_VALUE, declared[2])
    if name in features:
        raise line.error(f"the feature {name} is declared twice. Keep one declaration.")
    if len(set(values)) < len(values):
        raise line.error(f"the feature {name} has a value twice. Give each once.")
    features[name] = values


def bindings(
    texts: Iterable[str], features: Features, bound: Binding, line: Line
) -> Iterator[Binding]:
    """Yield every way to extend `bound` with values for the other variables in `texts`."""
    free = {}
    # In a grammar without features, a dollar sign is an ordinary character.
    for variable in _VARIABLE.finditer(" ".join(texts) if features else ""):
        if variable["feature"] not in features:
            raise line.error(
                f"{variable[0]} names no feature. {suggest(variable['feature'], features)} If it "
                "is part of a word, put the word in quotes."
            )
        if variable[0] not in bound:
            free[variable[0]] = features[variable["feature"]]
    if (copies := math.prod(map(len, free.values()))) > MAX_RULES:
        raise line.error(
            f"the variables of this rule make {copies:,} rules; the limit is {MAX_RULES:,}. Move "
            "those that need not agree into rules of their own."
        )
    for values in product(*free.values()):
        yield bound | dict(zip(free, values, strict=True))


def substitute(text: str, binding: Binding) -> str:
    """Return `text` with each variable replaced by its value."""
    return _VARIABLE.sub(lambda variable: binding[variable[0]], text) if binding else text
