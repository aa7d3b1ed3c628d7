import pytest

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.generate import Size, random_grammar
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.notations.read import read_rules
from horseshoe.grammar.parser import is_binary
from horseshoe.grammar.write import notation


def size_of(grammar):
    lexical = [rule for rule in set(grammar.rules) if not rule.children]
    return Size(
        len(grammar.by_left),
        len(set(grammar.rules)) - len(lexical),
        len(lexical),
        len({rule.source for rule in lexical}),
        len({rule.target for rule in lexical}),
    )


def test_the_default_size_is_that_of_g14():
    assert Size() == size_of(load_grammar("G14"))


@pytest.mark.parametrize(
    "size", [Size(), Size(2, 1, 1, 1, 1), Size(2, 16, 6, 2, 3), Size(30, 29, 29, 3, 20)]
)
def test_grammars_have_their_size_and_no_useless_symbol(size):
    for seed in range(20):
        grammar = random_grammar(size, seed)
        assert size_of(grammar) == size and is_binary(grammar)
        reached = {grammar.start}
        for _ in grammar.by_left:
            reached |= {c for rule in grammar.rules if rule.left in reached for c in rule.children}
        assert reached == set(grammar.shortest) == set(grammar.by_left)
        assert read_rules(notation(grammar), "printed").grammar == grammar


def test_the_same_seed_gives_the_same_result_and_another_does_not():
    assert random_grammar(Size(), 1) == random_grammar(Size(), 1) != random_grammar(Size(), 2)


@pytest.mark.parametrize(
    ("size", "message"),
    [
        (Size(symbols=1), "at least 2 symbols"),
        (Size(binary_rules=4), "5 to 432 distinct binary rules, not 4"),
        (Size(terminal_rules=151), "6 to 150 distinct terminal rules, not 151"),
    ],
)
def test_an_impossible_size_is_explained(size, message):
    with pytest.raises(HorseshoeError, match=message):
        random_grammar(size, 0)
