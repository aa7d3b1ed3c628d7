"""Words of a grammar that were probably meant as something else."""

from collections.abc import Iterator

from rapidfuzz.distance import OSA
from rapidfuzz.process import extractOne

from horseshoe.grammar.notation import NATIVE, NotationReading
from horseshoe.grammar.notations.draft import NUMBER, Bare, Draft, Symbol
from horseshoe.grammar.rules import Grammar

MAX_COMPARISONS = 20_000_000  # of a word's spelling with a symbol's


def doubtful_words(reading: NotationReading) -> list[str]:
    # Only our notation can quote a word, and so mark it as meant.
    cure = " If it is a word, put it in quotes." if reading.notation == NATIVE else ""
    return [doubt + cure for doubt in (*_like_symbols(reading), *_like_weights(reading))]


def _like_symbols(reading: NotationReading) -> Iterator[str]:
    """Bare words that are spelt nearly as a symbol, or capitalised as one and standing by one."""
    grammar = reading.grammar
    symbols = list(grammar.by_left)
    by_case = {symbol.casefold(): symbol for symbol in symbols}
    capitalised = all(symbol[0].isupper() for symbol in symbols)
    # A source ends with its task marker, such as PAST, which may well resemble a symbol.
    seen = set(grammar.markers)
    budget = MAX_COMPARISONS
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
        if nearest or (capitalised and word[0].isupper() and (among_symbols or expanded)):
            seen.add(word)
            cure = f"Did you mean {nearest}?" if nearest else "If it is a symbol, give it rules."
            yield (
                f"{grammar.name}:{draft.line.number}: {word} looks like a symbol, but is "
                f"undefined, so it is read as a word. {cure}"
            )


def _has_symbols(draft: Draft, grammar: Grammar) -> bool:
    return any(
        isinstance(token, Symbol) or (not isinstance(token, str) and token.text in grammar.by_left)
        for token in draft.source
    )


def _like_weights(reading: NotationReading) -> Iterator[str]:
    """A number at the end of every rule, and nowhere else."""
    places = [
        [isinstance(token, Bare) and bool(NUMBER.fullmatch(token.text)) for token in draft.target]
        for draft in reading.drafts
    ]
    if len(places) > 1 and all(len(row) > 1 and row[-1] and sum(row) == 1 for row in places):
        yield (
            f"{reading.grammar.name}:{reading.drafts[0].line.number}: every rule ends with a "
            "number, which is read as a word and not as its weight."
        )
