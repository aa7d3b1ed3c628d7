import pytest

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.check import check_grammar
from horseshoe.grammar.notations.read import read_rules
from horseshoe.grammar.parser import Parser
from horseshoe.grammar.validation import fatal_errors

NUMBER = "%feature n = sg, pl  # number\n"
NOUNS = "\nN_sg -> yak | owl\nN_pl -> yaks"


def read(text):
    """Return the grammar in `text`, and raise if it could not be sampled or parsed with."""
    grammar = read_rules(text, "g").grammar
    if errors := fatal_errors(grammar):
        raise HorseshoeError("\n".join(errors))
    return grammar


def test_a_rule_with_variables_equals_its_copies():
    short = "S -> NP_$n{1} v$n // NP_$n{1}\nNP_$n -> N_$n [3] | N_$n by N_$n2"
    copies = """
        S -> NP_sg vsg // NP_sg | NP_pl vpl // NP_pl
        NP_sg -> N_sg [3] | N_sg by N_sg | N_sg by N_pl
        NP_pl -> N_pl [3] | N_pl by N_sg | N_pl by N_pl"""
    assert read(NUMBER + short + NOUNS) == read(copies + NOUNS)


def test_two_features_in_one_name():
    grammar = read(NUMBER + "%feature case = nom acc\nS -> D_nom_$n\nD_$case_$n -> $case-$n")
    assert list(grammar.by_left) == ["S", "D_nom_sg", "D_nom_pl", "D_acc_sg", "D_acc_pl"]
    assert grammar.by_left["D_acc_sg"][0].source == ("acc-sg",)


def test_symbols_keep_their_partners_when_two_variables_are_equal():
    parser = Parser(read(NUMBER + "S -> N_$n saw N_$n2 // N_$n2 by N_$n" + NOUNS))
    assert parser.translate(("yak", "saw", "owl")) == [("owl", "by", "yak")]
    assert parser.translate(("yak", "saw", "yaks")) == [("yaks", "by", "yak")]


def test_a_dollar_sign_is_literal_in_quotes_and_in_grammars_without_features():
    assert read("S -> $n US$").words == ["$n", "US$"]
    assert read(NUMBER + 'S -> "$n" $ $5').words == ["$", "$5", "$n"]


def test_a_value_without_rules_is_a_fault(tmp_path):
    (tmp_path / "g").write_text("%feature n = sg pl dual\nS -> N_$n" + NOUNS)
    (fault,) = check_grammar("g", tmp_path).faults
    assert "g:2: N_dual looks like a symbol" in fault


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("%feature number = sg\nS -> N_$numbr", r"g:2: \$numbr names no feature. Did you mean"),
        ("%feature n\nS -> a", "g:1: expected a name"),
        ("%feature n2 = a\nS -> a", "g:1: expected a name"),
        ("%feature n = a a\nS -> a", "a value twice"),
        (NUMBER * 2 + "S -> a", "g:2: the feature n is declared twice"),
        (NUMBER + "1 S N_$n", "needs horseshoe's notation"),
        (NUMBER + "S -> " + " ".join(f"$n{k}" for k in range(20)), "make 1,048,576 rules"),
    ],
    ids=lambda text: text[:40],
)
def test_invalid_input_is_explained(text, message):
    with pytest.raises(HorseshoeError, match=message):
        read(text)
