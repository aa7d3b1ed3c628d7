"""What can be wrong with a grammar whose every rule is well formed. Nothing here recurses."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract, extractOne

from horseshoe.grammar.notations.draft import BNF_SYMBOL, NUMBER, Bare, Draft, Symbol
from horseshoe.grammar.notations.read import NATIVE, GrammarFile
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Rule

MAX_NESTING = 100  # symbols within one another over the same source words
MAX_EMPTY_RULES = 1_000  # in one derivation without source words


MAX_COMPARISONS = 20_000_000  # of one spelling with another
# Some published .gr grammars put tags, such as N1 and AUX2, among their words. So many capitalised
# words, none of them spelt like a symbol, are no slip.
FEWEST_TAGS = 10

_NUMBER_OR_FEATURE = re.compile(r"\d+$|(?<=[_-])[^\W_]+$")


def fatal_errors(grammar: Grammar) -> list[str]:
    """The faults that the sampler and the parsers assume away."""
    return [*_undefined(grammar), *_start_faults(grammar), *_nesting_faults(grammar)]


def reachable(grammar: Grammar) -> set[str]:
    reached, pending = {grammar.start}, [grammar.start]
    while pending:
        rules = grammar.by_left.get(pending.pop(), [])
        fresh = {child for rule in rules for child in rule.children if child not in reached}
        reached |= fresh
        pending += fresh
    return reached


def _place(grammar: Grammar, rule: Rule) -> str:
    return f"{grammar.name}:{rule.line}"


def _undefined(grammar: Grammar) -> Iterator[str]:
    seen = set(grammar.by_left)
    for rule in grammar.rules:
        for child in rule.children:
            if child not in seen:
                seen.add(child)
                yield (
                    f"{_place(grammar, rule)}: {child} is undefined: it is used as a symbol, but "
                    "has no rules. Add one, fix its spelling, or write it as a word."
                )


def _start_faults(grammar: Grammar) -> Iterator[str]:
    place = _place(grammar, grammar.by_left[grammar.start][0])
    if grammar.start not in grammar.shortest:
        yield (
            f"{place}: the start symbol {grammar.start} is unproductive: none of its derivations "
            "ends, so the grammar has no sentences. Give it a rule that leads to words alone."
        )
    elif grammar.shortest[grammar.start] > MAX_LENGTH:
        yield (
            f"{place}: every sentence is longer than the limit of {MAX_LENGTH} words. "
            "Add shorter rules."
        )


def _nesting_faults(grammar: Grammar) -> Iterator[str]:
    steps = _wordless_steps(grammar)
    try:
        order = list(TopologicalSorter(steps).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        shown = cycle if len(cycle) <= 8 else [*cycle[:6], "...", cycle[-1]]
        yield (
            f"{_place(grammar, steps[cycle[0]][cycle[1]])}: {cycle[0]} derives itself without "
            f"consuming a source word, in the cycle {' -> '.join(shown)}, so a sentence would "
            "have endless analyses. Remove one of these rules, or give it a source word."
        )
        return
    depth: dict[str, int] = {}
    size: dict[str, int] = {}  # of each symbol's largest derivation without source words
    for symbol in order:
        rules = grammar.by_left.get(symbol, [])
        depth[symbol] = 1 + max((depth[child] for child in steps.get(symbol, ())), default=0)
        empty = [rule for rule in rules if not _needed(grammar, rule)]
        size[symbol] = 1 + max((sum(map(size.__getitem__, r.children)) for r in empty), default=0)
        if depth[symbol] > MAX_NESTING:
            excess = f"nests over {MAX_NESTING} symbols deep"
        elif size[symbol] > MAX_EMPTY_RULES:
            excess = f"applies over {MAX_EMPTY_RULES:,} rules"
        else:
            continue
        yield (
            f"{_place(grammar, rules[0])}: {symbol} {excess} without consuming a source word, "
            "which is the limit. Merge some of the rules below it."
        )
        return


def _wordless_steps(grammar: Grammar) -> dict[str, dict[str, Rule]]:
    """For each symbol, the children that can cover all of its source words, and by which rule."""
    steps: dict[str, dict[str, Rule]] = {symbol: {} for symbol in grammar.by_left}
    for rule in grammar.rules:
        needed = _needed(grammar, rule)
        if len(needed) <= 1 and len(rule.children) == len(rule.source):
            for child in needed or rule.children:
                steps[rule.left].setdefault(child, rule)
    return steps


def _needed(grammar: Grammar, rule: Rule) -> list[str]:
    """The words and symbols of a source side that cannot be empty."""
    words = [item for item in rule.source if isinstance(item, str)]
    return words + [child for child in rule.children if grammar.shortest.get(child) != 0]


class LikelyMistakes(NamedTuple):
    faults: list[str]  # these bar the grammar's use
    tags: list[str]  # words that look like symbols, but are too many to be slips
    unreachable: list[str]  # symbols that no sentence uses, with no sign of a slip


def find_likely_mistakes(reading: GrammarFile) -> LikelyMistakes:
    joined = dict(_holding_symbols(reading))
    misspelt, capitalised = _like_symbols(reading, set(joined))
    are_tags = reading.notation != NATIVE and len(capitalised) >= FEWEST_TAGS
    slips, unreachable = _idle_symbols(reading)
    faults = [*joined.values(), *misspelt, *([] if are_tags else capitalised)]
    faults += [*_like_weights(reading), *slips]
    return LikelyMistakes(faults, capitalised if are_tags else [], unreachable)


def _if_meant(reading: GrammarFile, word: str) -> str:
    """Only our notation can quote a word."""
    fix = "put it in quotes" if reading.notation == NATIVE else f"add the line `%words {word}`"
    return f"If it is a word, {fix}."


def _holding_symbols(reading: GrammarFile) -> Iterator[tuple[str, str]]:
    """Each bare word such as `aSb`, `NPVP`, `(S)` or `<item>*`, and its message."""
    grammar = reading.grammar
    first_uses: dict[str, Draft] = {}
    for token, draft in reading.bare_words():
        first_uses.setdefault(token.text, draft)
    # Textbooks write `S -> Sa | b`. Among rules that have spaces, `Sam` is a name.
    has_spaces = any(len(draft.source) > 1 for draft in reading.drafts)
    letters = {word for word in grammar.words if len(word) == 1} if has_spaces else None
    longest = max(map(len, grammar.by_left))
    for word, draft in first_uses.items():
        # An apostrophe or a hyphen does not make a symbol of the `s` in `dog's`.
        pieces = BNF_SYMBOL.findall(word) + re.findall(r"[\w'\u2019-]+", word)
        pieces += [piece for piece in re.findall(r"\w+", word) if not piece.islower()]
        held = (p if p in grammar.by_left else _glued(p, grammar, letters, longest) for p in pieces)
        if symbol := next(filter(None, held), None):
            message = (
                f"{draft.line.place}: `{word:.40}` holds the symbol {symbol}. Put spaces around "
                f"each symbol, and write options and repeats as rules. {_if_meant(reading, word)}"
            )
            yield word, message


def _glued(text: str, grammar: Grammar, letters: set[str] | None, longest: int) -> str | None:
    """A symbol in `text`, if that is capitalised symbols and words with no spaces between."""
    symbols, others, at = [], [], 0
    while at < len(text):
        if text[at].isupper():
            starts = (text[at:end] for end in range(min(at + longest, len(text)), at, -1))
            if not (symbol := next((each for each in starts if each in grammar.by_left), None)):
                return None
            symbols.append(symbol)
            at += len(symbol)
        else:
            end = next((i for i in range(at, len(text)) if text[i].isupper()), len(text))
            others.append(text[at:end])
            at = end
    if not symbols:
        return None
    if letters is None:
        return symbols[0]
    if len(symbols) == 1 and text.startswith(symbols[0]):  # as in `Sa`, but also in `Sam`
        is_glued = letters.issuperset(others[0])
    else:  # as in `aSb` and `theNoun`, but not in `iPhone`
        is_glued = max(map(len, others), default=0) < 4 or min(map(len, symbols)) > 1
    return symbols[0] if is_glued else None


def _like_symbols(reading: GrammarFile, seen: set[str]) -> tuple[list[str], list[str]]:
    """Bare words that are spelt nearly as a symbol, and those that only have a symbol's style."""
    grammar = reading.grammar
    symbols = list(grammar.by_left)
    by_case = {symbol.casefold(): symbol for symbol in symbols}
    capitalised = all(symbol[0].isupper() for symbol in symbols)
    bracketed = all(map(BNF_SYMBOL.fullmatch, symbols))
    # A source ends with its task marker, such as PAST, which may well resemble a symbol.
    seen |= {marker for marker in grammar.markers if not bracketed}
    # `Det -> det` shows that `det` is a word.
    seen |= {
        side[0]
        for rule in grammar.rules
        for side in (rule.source, rule.target)
        if len(side) == 1 and isinstance(side[0], str) and side[0] == rule.left.lower()
    }
    # In `noun -> cat | pet`, `pet` is no slip for the symbol `det`.
    reached = reachable(grammar)
    lists = {
        left
        for left, rules in grammar.by_left.items()
        if len(rules) > 1 and not any(rule.children for rule in rules)
    }
    budget = MAX_COMPARISONS
    misspelt: list[str] = []
    styled: list[str] = []
    for token, draft in reading.bare_words():
        word, expanded = token.text, token.written is not None
        if word in seen:
            continue
        among_symbols = _has_symbols(draft, grammar)
        nearest = by_case.get(word.casefold()) if among_symbols and len(word) > 1 else None
        if not nearest and len(word) > 2 and budget > 0 and (word[0].isupper() or not capitalised):
            budget -= len(symbols)
            match = extractOne(word, symbols, scorer=OSA.distance, score_cutoff=1 + len(word) // 8)
            nearest = match[0] if match and (among_symbols or match[0] != draft.left) else None
        if nearest in reached and draft.left in lists and word.islower():
            nearest = None
        has_style = capitalised and word[0].isupper() and (among_symbols or expanded)
        if nearest or has_style or (bracketed and BNF_SYMBOL.fullmatch(word)):
            seen.add(word)
            fix = f"Did you mean {nearest}?" if nearest else "If it is a symbol, give it rules."
            (misspelt if nearest else styled).append(
                f"{draft.line.place}: {word} looks like a symbol, but has no rules. {fix} "
                + _if_meant(reading, word)
            )
    return misspelt, styled


def _has_symbols(draft: Draft, grammar: Grammar) -> bool:
    return any(
        isinstance(token, Symbol) or (not isinstance(token, str) and token.text in grammar.by_left)
        for token in draft.source
    )


def _like_weights(reading: GrammarFile) -> Iterator[str]:
    """A number at the end of every rule, and nowhere else."""
    meant = reading.directives.words
    numbers = [
        [
            t.text
            if isinstance(t, Bare) and NUMBER.fullmatch(t.text) and t.text not in meant
            else ""
            for t in draft.target
        ]
        for draft in reading.drafts
    ]
    if numbers[1:] and all(row[1:] and row[-1] and not any(row[:-1]) for row in numbers):
        first = numbers[0][-1]
        fix = f"in brackets, as in [{first}]" if reading.notation == NATIVE else "first"
        yield (
            f"{reading.drafts[0].line.place}: every rule ends with a number, which could be a word "
            f"or a weight. Put a weight {fix}. {_if_meant(reading, first)}"
        )


def _idle_symbols(reading: GrammarFile) -> tuple[list[str], list[str]]:
    """Symbols that take part in no sentence: those that show a slip, and the others."""
    grammar, directives = reading.grammar, reading.directives
    reached = reachable(grammar)
    above_start = set() if directives.start else _leading_to(grammar.start, grammar)
    # A rule with features also makes copies that nothing needs.
    used_lines = {rule.line for rule in grammar.rules if rule.left in reached}
    # A word that is the whole of a rule, as in `Noun -> verb`, is no slip for a symbol.
    words = (t.text for t, d in reading.bare_words() if d.left in reached and d.source[1:])
    names = sorted(reached.union(words))
    budget = MAX_COMPARISONS
    slips, harmless = [], []
    for symbol, rules in grammar.by_left.items():
        place = f"{grammar.name}:{rules[0].line}"
        if symbol in reached:
            if symbol not in grammar.shortest and symbol != grammar.start:
                slips.append(
                    f"{place}: {symbol} is unproductive: none of its derivations ends, so no rule "
                    "that has it is ever used. Give it a rule that leads to words alone."
                )
            continue
        if symbol in directives.unused:
            continue
        message = f"{place}: {symbol} is unreachable from the start symbol {grammar.start}"
        budget -= len(names)
        if symbol in above_start:
            slips.append(
                f"{message}, but leads to it. Add the line `%start Symbol` to name the start."
            )
        elif budget > 0 and rules[0].line not in used_lines and (twin := _twin(symbol, names)):
            slips.append(
                f"{message}, and is spelt nearly as {twin}. Fix the spelling, or add the line "
                f"`%unused {symbol}`."
            )
        else:
            harmless.append(
                f"{message}. Use it in a rule, choose another start with %start, or add the line "
                f"`%unused {symbol}`."
            )
    return slips, harmless


def _leading_to(symbol: str, grammar: Grammar) -> set[str]:
    users: dict[str, set[str]] = {}
    for rule in grammar.rules:
        for child in rule.children:
            users.setdefault(child, set()).add(rule.left)
    found, pending = {symbol}, [symbol]
    while pending:
        fresh = users.get(pending.pop(), set()) - found
        found |= fresh
        pending += fresh
    return found


def _twin(symbol: str, names: list[str]) -> str | None:
    """A name that `symbol` may be a slip for. `NP_S` is none for `NP_P`, nor `V1` for `V2`."""
    most = 1 if len(symbol) > 2 else 0
    near = extract(symbol, names, scorer=OSA.distance, processor=str.casefold, score_cutoff=most)
    stem = _NUMBER_OR_FEATURE.sub("", symbol)
    for name, distance, _ in near:
        if len(name) > 1 and (not distance or _NUMBER_OR_FEATURE.sub("", name) != stem):
            return name
    return None
