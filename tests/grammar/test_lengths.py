from collections import Counter
from itertools import islice, product

import numpy as np
import pytest
from scipy.stats import chisquare

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.lengths import LengthSampler, sample_at_length
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.notations.read import read_rules
from horseshoe.grammar.parser import accepts
from horseshoe.grammar.rules import MAX_LENGTH, Link

UNEVEN = """
S -> A{1} B{2} A{3} // A{3} x A{1} B{2} [3] | S{1} a b // S{1} | B
A -> a // x y [0.2] | b A{1} // A{1} | // z
B -> b // y | A{1} c // A{1} w [2]
"""


def grammar_of(name):
    return read_rules(name, "toy").grammar if "->" in name else load_grammar(name)


def exact(grammar, symbol, length):
    """The chance of each pair with `length` source words, summed over every derivation."""
    chances = Counter()
    for rule in grammar.by_left[symbol]:
        rest = length - len(rule.source) + len(rule.children)
        options = [range(grammar.shortest[child], rest + 1) for child in rule.children]
        for sizes in (sizes for sizes in product(*options) if sum(sizes) == rest):
            parts = [
                exact(grammar, *part).items() for part in zip(rule.children, sizes, strict=True)
            ]
            for choice in product(*parts):
                pair = tuple(
                    sum((choice[i.slot][0][n] if isinstance(i, Link) else (i,) for i in side), ())
                    for n, side in enumerate((rule.source, rule.target))
                )
                chances[pair] += grammar.probability(rule) * np.prod([p for _, p in choice])
    return chances


@pytest.mark.parametrize(("name", "length"), [("G", 4), ("G14", 4), ("G6", 3), (UNEVEN, 4)])
def test_draws_follow_the_exact_distribution(name, length):
    grammar = grammar_of(name)
    weights = exact(grammar, grammar.start, length)
    chances = {pair: weight / weights.total() for pair, weight in weights.items()}
    sampler = LengthSampler(grammar, length)
    listed = {pair: np.exp(log) for pair, log in sampler.distribution(length).items()}
    assert listed == pytest.approx(chances)
    draws = Counter(sampler.sample(length, 60_000, np.random.default_rng(0)))
    assert set(draws) <= set(chances)
    expected = [60_000 * chance for chance in chances.values()]
    assert chisquare([draws[pair] for pair in chances], expected).pvalue > 0.001


def test_derivations_are_counted():
    sampler = LengthSampler(grammar_of("S -> S S | a"), 6)
    counts = [np.exp(sampler.log_derivations(length)) for length in range(7)]
    assert counts == pytest.approx([0, 1, 1, 2, 5, 14, 42])


def test_tiny_weights_do_not_underflow_at_the_longest_length():
    grammar = grammar_of("S -> a S [1e-30] | b S [3e-30] | c")
    sources = [source for source, _ in islice(sample_at_length(grammar, MAX_LENGTH, 0), 100)]
    assert {len(source) for source in sources} == {MAX_LENGTH}
    assert np.mean(np.array(sources) == "b") == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize(("name", "length"), [("G14", 200), ("question", 13), ("tense", 9)])
def test_draws_have_the_length_and_parse(name, length):
    pairs = list(islice(sample_at_length(load_grammar(name), length, 0), 5))
    assert {len(source) for source, _ in pairs} == {length}
    assert all(accepts(load_grammar(name), pairs))


def test_the_same_seed_gives_the_same_result_and_another_does_not():
    one, same, other = (
        list(islice(sample_at_length(load_grammar("G"), 9, seed), 5)) for seed in (1, 1, 2)
    )
    assert one == same != other


@pytest.mark.parametrize(
    ("name", "length", "message"),
    [
        ("G14", 2, "no source has length 2. The nearest it can give: 3[.]"),
        ("S -> a a | a a a S", 6, "nearest it can give: 5 and 8"),
        ("S -> a | a b", 9, "nearest it can give: 2[.]"),
        ("G", MAX_LENGTH + 1, f"from 0 to {MAX_LENGTH}"),
        ("S -> a S{1} // x x x S{1} | a // x", 200, f"targets of over {MAX_LENGTH} words"),
    ],
)
def test_an_impossible_length_is_explained(name, length, message):
    with pytest.raises(HorseshoeError, match=message):
        next(sample_at_length(grammar_of(name), length, 0))
