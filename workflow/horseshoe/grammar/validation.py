"""Finding what is wrong with a grammar whose rules could all be read.

`fatal_errors` finds what would break the samplers and parsers: undefined symbols, a start symbol
that derives nothing, and cycles that consume no word.

`find_likely_mistakes` finds grammars that are valid but probably not what their author meant. In
most notations, any token without rules is a word. So the typo in `S -> Nuon Verb` would silently
put "Nuon" into the training data. Each message says how to confirm that the text was intended.

Nothing here is recursive, so a very deep grammar cannot overflow the stack.
"""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract, extractOne

from horseshoe.grammar.notations.draft import BNF_SYMBOL, NUMBER, Bare, Draft, Symbol
from horseshoe.grammar.notations.read import NATIVE, GrammarFile
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Rule

MAX_NESTING = 100  # the longest chain of symbols that cover the same source words
MAX_EMPTY_RULES = 1_000  # the most rules in a derivation of an empty source

MAX_COMPARISONS = 20_000_000  # the search for typos stops after comparing this many pairs of names
# Some published .gr grammars use tags such as N1 and AUX2 as words. If at least this many
# capitalised words resemble no symbol, they are taken to be such tags and not typos.
MIN_TAGS = 10

_NUMBER_OR_FEATURE = re.compile(r"\d+$|(?<=[_-])[^\W_]+$")


def fatal_errors(grammar: Grammar) -> list[str]:
    """Return a message for each problem that would break the samplers or the parsers."""
    return [*_undefined_symbols(grammar), *_start_errors(grammar), *_nesting_errors(grammar)]


def reachable(grammar: Grammar) -> set[str]:
    """Return the symbols that the start symbol can lead to, including itself."""
    reached, pending = {grammar.start}, [grammar.start]
    while pending:
        rules = grammar.by_left.get(pending.pop(), [])
        fresh = {child for rule in rules for child in rule.children if child not in reached}
        reached |= fresh
        pending += fresh
    return reached


def _location(grammar: Grammar, rule: Rule) -> str:
    return f"{grammar.name}:{rule.line}"


def _undefined_symbols(grammar: Grammar) -> Iterator[str]:
    seen = set(grammar.by_left)
    for rule in grammar.rules:
        for child in rule.children:
            if child not in seen:
                seen.add(child)
                yield (
                    f"{_location(grammar, rule)}: {child} is undefined: it is used as a symbol, "
                    "but has no rules. Add one, fix its spelling, or write it as a word."
                )


def _start_errors(grammar: Grammar) -> Iterator[str]:
    location = _location(grammar, grammar.by_left[grammar.start][0])
    if grammar.start not in grammar.shortest:
        yield (
            f"{location}: the start symbol {grammar.start} is unproductive: none of its "
            "derivations ends, so the grammar has no sentences. Give it a rule that leads to "
            "words alone."
        )
    elif grammar.shortest[grammar.start] > MAX_LENGTH:
        yield (
            f"{location}: every sentence is longer than the limit of {MAX_LENGTH} words. "
            "Add shorter rules."
        )


def _nesting_errors(grammar: Grammar) -> Iterator[str]:
    """Yield an error if rules that consume no source word form a cycle, or nest too deeply."""
    steps = _unit_steps(grammar)
    try:
        order = list(TopologicalSorter(steps).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        shown = cycle if len(cycle) <= 8 else [*cycle[:6], "...", cycle[-1]]
        yield (
            f"{_location(grammar, steps[cycle[0]][cycle[1]])}: {cycle[0]} derives itself without "
            f"consuming a source word, in the cycle {' -> '.join(shown)}, so a sentence would "
            "have endless analyses. Remove one of these rules, or give it a source word."
        )
        return
    depth: dict[str, int] = {}
    size: dict[str, int] = {}  # the number of rules in each symbol's largest empty derivation
    for symbol in order:
        rules = grammar.by_left.get(symbol, [])
        depth[symbol] = 1 + max((depth[child] for child in steps.get(symbol, ())), default=0)
        empty = [rule for rule in rules if not _nonempty_items(grammar, rule)]
        size[symbol] = 1 + max((sum(map(size.__getitem__, r.children)) for r in empty), default=0)
        if depth[symbol] > MAX_NESTING:
            excess = f"nests over {MAX_NESTING} symbols deep"
        elif size[symbol] > MAX_EMPTY_RULES:
            excess = f"applies over {MAX_EMPTY_RULES:,} rules"
        else:
            continue
        yield (
            f"{_location(grammar, rules[0])}: {symbol} {excess} without consuming a source word, "
            "which is the limit. Merge some of the rules below it."
        )
        return


def _unit_steps(grammar: Grammar) -> dict[str, dict[str, Rule]]:
    """Return {symbol: {child: rule}} for the rules in which one child can cover the whole source.

    Examples are `A -> B`, and `A -> B C` where C can be empty.
    """
    steps: dict[str, dict[str, Rule]] = {symbol: {} for symbol in grammar.by_left}
    for rule in grammar.rules:
        needed = _nonempty_items(grammar, rule)
        if len(needed) <= 1 and len(rule.children) == len(rule.source):
            for child in needed or rule.children:
                steps[rule.left].setdefault(child, rule)
    return steps


def _nonempty_items(grammar: Grammar, rule: Rule) -> list[str]:
    """Return the words and symbols on the rule's source side that cannot be empty."""
    words = [item for item in rule.source if isinstance(item, str)]
    return words + [child for child in rule.children if grammar.shortest.get(child) != 0]


class LikelyMistakes(NamedTuple):
    """Messages about a valid grammar, by severity."""

    errors: list[str]  # the grammar is rejected until these are fixed or confirmed
    warnings: list[str]  # words that look like symbols, but are too many to be typos
    unreachable: list[str]  # unreachable symbols that show no sign of a typo


def find_likely_mistakes(grammar_file: GrammarFile) -> LikelyMistakes:
    """Return messages about the words and symbols that were probably not meant as written."""
    joined = dict(_words_containing_symbols(grammar_file))
    misspelt, capitalised = _words_resembling_symbols(grammar_file, set(joined))
    are_tags = grammar_file.notation != NATIVE and len(capitalised) >= MIN_TAGS
    typos, unreachable = _unused_symbols(grammar_file)
    errors = [*joined.values(), *misspelt, *([] if are_tags else capitalised)]
    errors += [*_numbers_resembling_weights(grammar_file), *typos]
    return LikelyMistakes(errors, capitalised if are_tags else [], unreachable)


def _literal_word_hint(grammar_file: GrammarFile, word: str) -> str:
    """Return a sentence on how to mark `word` as a word. Only horseshoe's notation can quote it."""
    fix = "put it in quotes" if grammar_file.notation == NATIVE else f"add the line `%words {word}`"
    return f"If it is a word, {fix}."


def _words_containing_symbols(grammar_file: GrammarFile) -> Iterator[tuple[str, str]]:
    """Yield (word, message) for each unquoted word such as `aSb`, `NPVP`, `(S)` or `<item>*`."""
    grammar = grammar_file.grammar
    first_uses: dict[str, Draft] = {}
    for token, draft in grammar_file.bare_words():
        first_uses.setdefault(token.text, draft)
    # Textbooks omit the spaces, as in `S -> Sa | b`. But if other rules do have spaces, a word such
    # as `Sam` is more likely a name.
    has_spaces = any(len(draft.source) > 1 for draft in grammar_file.drafts)
    letters = {word for word in grammar.words if len(word) == 1} if has_spaces else None
    longest = max(map(len, grammar.by_left))
    for word, draft in first_uses.items():
        # An apostrophe or a hyphen does not make a symbol of the `s` in `dog's`.
        pieces = BNF_SYMBOL.findall(word) + re.findall(r"[\w'\u2019-]+", word)
        pieces += [piece for piece in re.findall(r"\w+", word) if not piece.islower()]
        embedded = (
            p if p in grammar.by_left else _embedded_symbol(p, grammar, letters, longest)
            for p in pieces
        )
        if symbol := next(filter(None, embedded), None):
            message = (
                f"{draft.line.location}: `{word:.40}` holds the symbol {symbol}. Put spaces around "
                "each symbol, and write options and repeats as rules. "
                f"{_literal_word_hint(grammar_file, word)}"
            )
            yield word, message


def _embedded_symbol(
    text: str, grammar: Grammar, letters: set[str] | None, longest: int
) -> str | None:
    """Return the first symbol in `text`, if it looks like symbols and words run together.

    `letters` holds the grammar's one-letter words, or is None if no rule has spaces. `longest` is
    the length of the longest symbol name.
    """
    symbols, others, position = [], [], 0
    while position < len(text):
        if text[position].isupper():
            starts = (
                text[position:end]
                for end in range(min(position + longest, len(text)), position, -1)
            )
            if not (symbol := next((each for each in starts if each in grammar.by_left), None)):
                return None
            symbols.append(symbol)
            position += len(symbol)
        else:
            end = next((i for i in range(position, len(text)) if text[i].isupper()), len(text))
            others.append(text[position:end])
            position = end
    if not symbols:
        return None
    if letters is None:
        return symbols[0]
    if len(symbols) == 1 and text.startswith(symbols[0]):  # as in `Sa`, but also in `Sam`
        is_glued = letters.issuperset(others[0])
    else:  # as in `aSb` and `theNoun`, but not in `iPhone`
        is_glued = max(map(len, others), default=0) < 4 or min(map(len, symbols)) > 1
    return symbols[0] if is_glued else None


def _words_resembling_symbols(
    grammar_file: GrammarFile, seen: set[str]
) -> tuple[list[str], list[str]]:
    """Return two lists of messages about unquoted words, skipping the words in `seen`.

    The first is for words that are spelt almost like a symbol. The second is for words that are
    only written in the style of the symbols: capitalised, or in angle brackets.
    """
    grammar = grammar_file.grammar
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
    # In a list of words such as `noun -> cat | pet`, `pet` is not a typo for the symbol `det`.
    reached = reachable(grammar)
    word_lists = {
        left
        for left, rules in grammar.by_left.items()
        if len(rules) > 1 and not any(rule.children for rule in rules)
    }
    budget = MAX_COMPARISONS
    misspelt: list[str] = []
    styled: list[str] = []
    for token, draft in grammar_file.bare_words():
        word, expanded = token.text, token.written is not None
        if word in seen:
            continue
        among_symbols = _has_symbols(draft, grammar)
        nearest = by_case.get(word.casefold()) if among_symbols and len(word) > 1 else None
        if not nearest and len(word) > 2 and budget > 0 and (word[0].isupper() or not capitalised):
            budget -= len(symbols)
            match = extractOne(word, symbols, scorer=OSA.distance, score_cutoff=1 + len(word) // 8)
            nearest = match[0] if match and (among_symbols or match[0] != draft.left) else None
        if nearest in reached and draft.left in word_lists and word.islower():
            nearest = None
        has_style = capitalised and word[0].isupper() and (among_symbols or expanded)
        if nearest or has_style or (bracketed and BNF_SYMBOL.fullmatch(word)):
            seen.add(word)
            fix = f"Did you mean {nearest}?" if nearest else "If it is a symbol, give it rules."
            (misspelt if nearest else styled).append(
                f"{draft.line.location}: {word} looks like a symbol, but has no rules. {fix} "
                + _literal_word_hint(grammar_file, word)
            )
    return misspelt, styled


def _has_symbols(draft: Draft, grammar: Grammar) -> bool:
    return any(
        isinstance(token, Symbol) or (not isinstance(token, str) and token.text in grammar.by_left)
        for token in draft.source
    )


def _numbers_resembling_weights(grammar_file: GrammarFile) -> Iterator[str]:
    """Yield an error if every rule ends with a number, and numbers occur nowhere else."""
    declared_words = grammar_file.directives.words
    numbers = [
        [
            t.text
            if isinstance(t, Bare) and NUMBER.fullmatch(t.text) and t.text not in declared_words
            else ""
            for t in draft.target
        ]
        for draft in grammar_file.drafts
    ]
    if numbers[1:] and all(row[1:] and row[-1] and not any(row[:-1]) for row in numbers):
        first = numbers[0][-1]
        fix = f"in brackets, as in [{first}]" if grammar_file.notation == NATIVE else "first"
        yield (
            f"{grammar_file.drafts[0].line.location}: every rule ends with a number, which could "
            f"be a word or a weight. Put a weight {fix}. {_literal_word_hint(grammar_file, first)}"
        )


def _unused_symbols(grammar_file: GrammarFile) -> tuple[list[str], list[str]]:
    """Return messages about symbols that occur in no sentence: (likely typos, harmless ones)."""
    grammar, directives = grammar_file.grammar, grammar_file.directives
    reached = reachable(grammar)
    above_start = set() if directives.start else _ancestors(grammar.start, grammar)
    # A rule with features expands into copies, and it is normal for some of them to be unused.
    used_lines = {rule.line for rule in grammar.rules if rule.left in reached}
    # A word that is a rule's whole right side, as in `Noun -> verb`, is not a misspelt symbol.
    words = (t.text for t, d in grammar_file.bare_words() if d.left in reached and d.source[1:])
    names = sorted(reached.union(words))
    budget = MAX_COMPARISONS
    typos, harmless = [], []
    for symbol, rules in grammar.by_left.items():
        location = f"{grammar.name}:{rules[0].line}"
        if symbol in reached:
            if symbol not in grammar.shortest and symbol != grammar.start:
                typos.append(
                    f"{location}: {symbol} is unproductive: none of its derivations ends, so no "
                    "rule that has it is ever used. Give it a rule that leads to words alone."
                )
            continue
        if symbol in directives.unused:
            continue
        message = f"{location}: {symbol} is unreachable from the start symbol {grammar.start}"
        budget -= len(names)
        if symbol in above_start:
            typos.append(
                f"{message}, but leads to it. Add the line `%start Symbol` to name the start."
            )
        elif (
            budget > 0
            and rules[0].line not in used_lines
            and (similar := _similar_name(symbol, names))
        ):
            typos.append(
                f"{message}, and is spelt nearly as {similar}. Fix the spelling, or add the line "
                f"`%unused {symbol}`."
            )
        else:
            harmless.append(
                f"{message}. Use it in a rule, choose another start with %start, or add the line "
                f"`%unused {symbol}`."
            )
    return typos, harmless


def _ancestors(symbol: str, grammar: Grammar) -> set[str]:
    """Return the symbols that can lead to `symbol`, including itself."""
    parents: dict[str, set[str]] = {}
    for rule in grammar.rules:
        for child in rule.children:
            parents.setdefault(child, set()).add(rule.left)
    found, pending = {symbol}, [symbol]
    while pending:
        fresh = parents.get(pending.pop(), set()) - found
        found |= fresh
        pending += fresh
    return found


def _similar_name(symbol: str, names: list[str]) -> str | None:
    """Return one of `names` that `symbol` may be a misspelling of, or None.

    Names that differ only in a suffix, such as `NP_S` and `NP_P` or `V1` and `V2`, do not count.
    """
    max_distance = 1 if len(symbol) > 2 else 0
    near = extract(
        symbol, names, scorer=OSA.distance, processor=str.casefold, score_cutoff=max_distance
    )
    stem = _NUMBER_OR_FEATURE.sub("", symbol)
    for name, distance, _ in near:
        if len(name) > 1 and (not distance or _NUMBER_OR_FEATURE.sub("", name) != stem):
            return name
    return None
