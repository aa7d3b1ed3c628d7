"""The baselines that an acceptor is compared with."""

import random
from itertools import islice, permutations

import pandas as pd
import pytest

from horseshoe.analysis.measures.shortcuts import count_check, shortcut_predictions
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.notations.read import read_rules
from horseshoe.grammar.sampler import sample_freely


def table(pairs, labels=True):
    rows = [(" ".join(source), " ".join(target)) for source, target in pairs]
    return pd.DataFrame(rows, columns=["source", "target"]).assign(label=labels)


@pytest.mark.parametrize("name", ["G", "G14"])
def test_the_count_check_matches_trying_every_pairing(name):
    grammar = load_grammar(name)
    links = {rule.source + rule.target for rule in grammar.rules if not rule.children}
    sides = [sorted(set(side)) for side in zip(*links, strict=True)]
    generator = random.Random(0)
    pairs = [
        [generator.choices(words, k=generator.choice([0, 4, 4, 4, 4, 5])) for words in sides]
        for _ in range(1_000)
    ]
    expected = [
        len(source) == len(target)
        and any(set(zip(source, order, strict=True)) <= links for order in permutations(target))
        for source, target in pairs
    ]
    assert count_check(grammar, table(pairs)).tolist() == expected
    assert any(expected) and not all(expected)


@pytest.mark.parametrize("name", ["G", "question", "tense", "passive"])
def test_the_count_check_never_rejects_a_positive(name):
    grammar = load_grammar(name)
    assert count_check(grammar, table(islice(sample_freely(grammar, 0), 200))).all()


def test_only_tokens_of_rules_that_are_not_one_to_one_may_stay_unpaired():
    grammar = read_rules("S -> a S{1} // S{1} x | b b // y", "uneven").grammar
    pairs = [("abb", "yx"), ("ab", "xyyy"), ("aabb", "yx"), ("bb", "yx"), ("bbq", "y")]
    assert count_check(grammar, table(pairs)).tolist() == [True, True, False, False, False]


def test_unigrams_see_tokens_and_bigrams_see_their_order():
    pairs = [("ab", "ef"), ("ab", "fe"), ("cc", "ef")]
    train = table(pairs * 50, [True, False, False] * 50)
    splits = {"test": table([*pairs, ("", "q")]), "empty": table([])}
    found = shortcut_predictions(load_grammar("G"), train, splits)
    assert list(found) == ["count-check", "unigrams", "bigrams"]
    assert found["bigrams"]["test"][:3].tolist() == [True, False, False]
    assert found["unigrams"]["test"][0] == found["unigrams"]["test"][1]
    assert not found["unigrams"]["test"][2]
    assert all(len(f["test"]) == 4 and len(f["empty"]) == 0 for f in found.values())


@pytest.mark.parametrize("label", [True, False])
def test_training_on_one_class_predicts_that_class(label):
    rows = table([("ab", "fe"), ("a", "h")], label)
    found = shortcut_predictions(load_grammar("G"), rows, {"test": rows})
    assert found["bigrams"]["test"].tolist() == [label, label]
