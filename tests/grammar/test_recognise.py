"""Both parsers against brute-force enumeration, and against each other."""

import random
import subprocess
import sys
from collections import defaultdict
from itertools import product

import numba
import numpy as np
import pytest

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.binary import FEW, SHORT, BinaryRecogniser
from horseshoe.grammar.compiled import compiled
from horseshoe.grammar.generate import Size, random_grammar
from horseshoe.grammar.lengths import LengthSampler
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.notations.read import read_rules
from horseshoe.grammar.parser import Parser, accepts, is_binary
from horseshoe.grammar.rules import MAX_LENGTH, Grammar, Link, Rule

COUNTS = {
    "G": [6, 50, 486, 5092],
    "G_variant": [6, 48, 443, 4259],
    "G6": [6, 48, 387, 4286],
    "G14": [0, 20, 311, 3137],
}


def language(grammar, longest):
    """Every pair with at most `longest` source words, by rewriting until nothing is new."""
    found = defaultdict(lambda: defaultdict(set))  # symbol -> source length -> pairs

    def spell(side, children, which):
        parts = (children[item.slot][which] if isinstance(item, Link) else (item,) for item in side)
        return sum(parts, ())

    grew = True
    while grew:
        grew = False
        for rule in grammar.rules:
            own = len(rule.source) - len(rule.children)
            for sizes in product(*[list(found[child]) for child in rule.children]):
                if own + sum(sizes) <= longest:
                    options = [found[c][n] for c, n in zip(rule.children, sizes, strict=True)]
                    pairs = {
                        (spell(rule.source, children, 0), spell(rule.target, children, 1))
                        for children in product(*options)
                    }
                    grew |= not pairs <= found[rule.left][own + sum(sizes)]
                    found[rule.left][own + sum(sizes)] |= pairs
    return set().union(*found[grammar.start].values())


def every_pair(grammar, length):
    lexical = [rule for rule in grammar.rules if not rule.children]
    sources = sorted({rule.source[0] for rule in lexical})
    targets = sorted({rule.target[0] for rule in lexical})
    return list(product(product(sources, repeat=length), product(targets, repeat=length)))


def accepted(pairs, verdicts):
    return {pair for pair, verdict in zip(pairs, verdicts, strict=True) if verdict}


def swapped(pair, generator):
    target = list(pair[1])
    one, other = (generator.randrange(len(target)) for _ in range(2))
    target[one], target[other] = target[other], target[one]
    return pair[0], tuple(target)


def wild_grammar(generator):
    """Ranks up to 4, several words a side, empty sides, and recursion in any place."""
    symbols = ["S", "A", "B", "C"]
    rules = []
    for number, left in enumerate(symbols):
        for rank in (0, generator.choice([0, 1]), generator.randint(1, 4)):
            children = generator.choices(symbols, k=rank)
            # A rule that reads no word leads only to later symbols, so that there is no cycle.
            onward = all(symbols.index(child) > number for child in children)
            words = generator.choices("ab", k=generator.randint(0 if onward else 1, 2))
            source = [Link(child, slot) for slot, child in enumerate(children)]
            target = source + generator.choices("xy", k=generator.randint(0, 2))
            generator.shuffle(target)
            for word in words:
                source.insert(generator.randint(0, len(source)), word)
            rules.append(Rule(left, tuple(source), tuple(target)))
    return Grammar("S", tuple(dict.fromkeys(rules)))


@pytest.mark.parametrize("name", COUNTS)
def test_builtin_grammars_have_the_published_rules(name, published):
    theirs = load_grammar(published / "scfg" / f"{name}.scfg")
    ours = load_grammar(name)
    assert (ours.start, set(ours.rules)) == (theirs.start, set(theirs.rules))


@pytest.mark.parametrize("name", COUNTS)
def test_both_parsers_accept_exactly_the_enumerated_pairs(name):
    grammar = load_grammar(name)
    positives = language(grammar, 5)
    assert [sum(len(source) == n for source, _ in positives) for n in (2, 3, 4, 5)] == COUNTS[name]
    parser = Parser(grammar)
    short = [pair for length in (1, 2, 3) for pair in every_pair(grammar, length)]
    assert accepted(short, [parser.accepts(*pair) for pair in short]) == positives & set(short)
    generator = random.Random(0)
    pairs = short + sorted(positives) + [swapped(pair, generator) for pair in sorted(positives)]
    assert accepted(pairs, accepts(grammar, pairs)) == positives


def test_the_fast_path_counts_the_pairs_of_g_among_all_strings():
    recogniser = BinaryRecogniser(load_grammar("G"))
    sources, targets = (recogniser.encode(list(product(w, repeat=5))) for w in ("abcd", "efgh"))
    verdicts = recogniser.accepts_encoded(np.repeat(sources, 4**5, 0), np.tile(targets, (4**5, 1)))
    assert verdicts.sum() == COUNTS["G"][-1]


@pytest.mark.parametrize("seed", range(12))
def test_the_fast_path_matches_enumeration_on_random_grammars(seed):
    symbols = [2, 4, 9, 80][seed % 4]
    grammar = random_grammar(Size(symbols, 3 * symbols, symbols + 1, 2, 2), seed)
    pairs = [pair for length in range(1, 5) for pair in every_pair(grammar, length)]
    expected = language(grammar, 4)
    assert accepted(pairs, accepts(grammar, pairs)) == expected
    # One pair at a time takes the other kernel.
    recogniser = BinaryRecogniser(grammar)
    assert accepted(pairs, [recogniser.accepts([pair])[0] for pair in pairs]) == expected


@pytest.mark.parametrize("length", [20, 63, 64, 65, SHORT])
def test_the_two_kernels_agree(length):
    grammar = load_grammar("G14")
    positives = LengthSampler(grammar, length).sample(length, FEW + 8, np.random.default_rng(0))
    generator = random.Random(0)
    pairs = positives + [swapped(pair, generator) for pair in positives]
    together = accepts(grammar, pairs)
    assert all(together[: len(positives)]) and not all(together)
    recogniser = BinaryRecogniser(grammar)
    apart = [v for at in range(0, len(pairs), 7) for v in recogniser.accepts(pairs[at : at + 7])]
    assert apart == together


def test_the_two_parsers_agree_beyond_enumeration():
    grammar = load_grammar("G")
    positives = LengthSampler(grammar, 11).sample(11, 60, np.random.default_rng(0))
    generator = random.Random(0)
    pairs = [swapped(pair, generator) for pair in positives]
    verdicts = accepts(grammar, pairs)
    parser = Parser(grammar)
    assert verdicts == [parser.accepts(*pair) for pair in pairs]
    assert any(verdicts) and not all(verdicts)


@pytest.mark.parametrize("length", [127, 128, 129, 193, MAX_LENGTH])
def test_long_pairs_are_exact_across_machine_words(length):
    # The target is the source cut at one point, with the halves exchanged.
    text = "S -> A{1} A{2} // A{2} A{1}\nA -> A{1} A{2} // A{1} A{2} | a // a | b // b"
    generator = random.Random(length)
    source = tuple(generator.choices("ab", k=length))
    rotations = [source[cut:] + source[:cut] for cut in range(1, length)]
    pairs = [(source, rotations[cut]) for cut in (0, 63, 64, -1)]
    pairs += [(source, source), (source, source[::-1]), swapped(pairs[1], generator)]
    expected = [target in rotations for _, target in pairs]
    assert accepts(read_rules(text, "rotation").grammar, pairs) == expected


@pytest.mark.parametrize("seed", range(60))
def test_the_general_parser_and_the_sampler_match_enumeration_on_random_grammars(seed):
    generator = random.Random(seed)
    grammar = wild_grammar(generator)
    positives = language(grammar, 3)
    chosen = generator.sample(sorted(positives), min(len(positives), 100))
    sources = [source for length in range(4) for source in product("ab", repeat=length)]
    targets = [target for length in range(4) for target in product("xy", repeat=length)]
    targets += [target for _, target in chosen[:20]]
    pairs = [*chosen, *product(sources, targets)]
    parser = Parser(grammar)
    assert accepted(pairs, [parser.accepts(*pair) for pair in pairs]) == positives & set(pairs)

    sampler = LengthSampler(grammar, 3)
    lengths = sampler.lengths(0, 3)
    assert {pair for length in lengths for pair in sampler.distribution(length)} == positives
    assert set(sampler.sample(lengths[-1], 50, np.random.default_rng(seed))) <= positives


def test_the_general_parser_lists_every_translation():
    grammar = load_grammar("G")
    targets = defaultdict(set)
    for source, target in language(grammar, 4):
        targets[source].add(target)
    parser = Parser(grammar)
    assert {source: set(parser.translate(source)) for source in targets} == targets


def test_empty_unequal_and_unknown_pairs_are_rejected_without_affecting_others():
    good = (("a", "b"), ("f", "e"))
    odd = [((), ()), (("a", "b"), ("f",)), (("a", "new"), ("f", "e")), (good[1], good[0])]
    assert accepts(load_grammar("G"), [*odd, good]) == [False] * 4 + [True]
    assert accepts(load_grammar("G"), []) == []


@pytest.mark.parametrize("name", ["G", "question"])
def test_an_overlong_sentence_is_an_error(name):
    sentence = ("a",) * (MAX_LENGTH + 1)
    with pytest.raises(HorseshoeError, match=f"the limit is {MAX_LENGTH}"):
        accepts(load_grammar(name), [(sentence, sentence)])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("A A", True), ("a // x", True), ("A", False), ("A A A", False), ("a // x y", False)],
)
def test_is_binary_requires_two_symbols_or_one_word_on_each_side(rule, expected):
    assert is_binary(read_rules(f"S -> A A | {rule}\nA -> b // y", "form").grammar) == expected


def test_checking_and_parsing_a_task_grammar_import_neither_numba_nor_scipy():
    script = (
        "import sys\n"
        "from horseshoe.grammar import check, load, parser\n"
        "parser.accepts(load.load_grammar('question'), [(('a',), ('b',))])\n"
        "check.check_grammar('question')\n"
        "print('numba' in sys.modules or 'scipy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_compiling_needs_no_cache_folder():
    # Code without a file has nowhere to be cached, like an install and a home that are read-only.
    scope = {}
    exec("def double(number): return 2 * number", scope)
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(scope["double"])
    assert compiled(scope["double"])(21) == 42
