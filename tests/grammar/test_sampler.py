from itertools import islice

import pytest

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.notations.read import read_rules
from horseshoe.grammar.rules import COUNTLESS, MAX_LENGTH
from horseshoe.grammar.sampler import sample_freely


def draw(text, count, seed=0):
    return list(islice(sample_freely(read_rules(text, "g").grammar, seed), count))


def test_weights_set_the_frequencies_and_seeds_the_order():
    pairs = draw("S -> a [3] | b", 4000)
    assert pairs.count((("a",), ("a",))) == pytest.approx(3000, abs=100)
    assert pairs == draw("S -> a [3] | b", 4000) != draw("S -> a [3] | b", 4000, seed=1)


def test_dead_ends_and_long_targets_are_drawn_again():
    assert set(draw("S -> a | Loop\nLoop -> b Loop", 20)) == {(("a",), ("a",))}
    pairs = draw(f"S -> a S // {'x ' * 90} S [9] | a", 50)
    assert max(len(target) for _, target in pairs) == 451 <= MAX_LENGTH


def test_sampling_that_never_ends_is_refused():
    with pytest.raises(HorseshoeError, match="did not end"):
        draw(f"S -> S {'a ' * 99} [1e30] | a", 1)


def test_sampling_stops_once_the_effort_is_spent():
    assert len(list(sample_freely(read_rules("S -> a", "g").grammar, 0, effort=9))) == 10


def test_shortest_lengths():
    text = "S -> A A b | a a a a\nA -> a | B\nB -> b B | ε\nLoop -> a Loop"
    assert read_rules(text, "g").grammar.shortest == {"S": 1, "A": 0, "B": 0}


def test_shortest_lengths_of_a_long_doubling_chain():
    text = "".join(f"A{n} -> A{n + 1} A{n + 1}\n" for n in range(5000)) + "A5000 -> a"
    shortest = read_rules(text, "g").grammar.shortest
    assert (shortest["A4990"], shortest["A0"]) == (1024, COUNTLESS)
