from collections import Counter
from itertools import count

import pandas as pd
import pytest

from horseshoe.data.pairs.dataset import build
from horseshoe.data.pairs.settings import PairSettings
from horseshoe.data.store import read_description, read_split
from horseshoe.errors import HorseshoeError
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.parser import accepts

SMALL = {"train_rows": 400, "validation_rows": 100, "test_rows": 100}
UNEQUAL = "S -> a S{1} // S{1} x y | b S{1} // z S{1} | c S{1} // S{1} | c // w"


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


@pytest.fixture
def make(tmp_path):
    numbers = count()

    def make(**values):
        folder = tmp_path / f"dataset-{next(numbers)}"
        build(PairSettings(**SMALL | values), folder)
        metadata = read_description(folder)
        return {name: read_split(folder, name) for name in metadata["splits"]}, metadata

    return make


def pairs_of(rows):
    sides = zip(rows.source, rows.target, strict=True)
    return [(tuple(source.split()), tuple(target.split())) for source, target in sides]


@pytest.mark.parametrize(
    ("grammar", "negatives", "lengths"),
    [
        ("G", "none", (2, 14)),
        ("G", "random", (2, 14)),
        ("G", "G6", (2, 14)),
        ("G", "near-miss", (2, 14)),
        ("G14", "random", (2, 14)),
        ("question", "question-linear", (2, 11)),
        ("question", "random", (2, 9)),
        (UNEQUAL, "random", (1, 8)),
    ],
)
def test_splits_are_full_distinct_balanced_and_correctly_labelled(
    make, write, grammar, negatives, lengths
):
    grammar = write("own.scfg", grammar) if "->" in grammar else grammar
    near = 0 if negatives == "none" else 40
    splits, metadata = make(
        grammar=grammar,
        negatives=negatives,
        train_lengths=lengths,
        test_lengths=(10, 16),
        near_miss_rows=near,
    )
    sizes = {"train": 400, "validation": 100, "test": 100}
    assert metadata["splits"] == sizes | ({"near-miss": 40, "near-miss-short": 40} if near else {})
    assert metadata["warnings"] == []
    rows = pd.concat(splits, names=["split"]).reset_index()
    pairs = pairs_of(rows)
    assert len(set(pairs)) == len(rows)
    assert rows.groupby("source").split.nunique().max() == 1
    assert rows.label.tolist() == accepts(load_grammar(grammar), pairs)
    assert rows.length.tolist() == [len(source) for source, _ in pairs]
    assert set(rows.groupby(["split", "length"]).label.mean()) == {0.5 if near else 1}
    assert {word for pair in pairs for side in pair for word in side} <= set(metadata["vocabulary"])
    for name, split in splits.items():
        assert split.length.between(*(10, 16) if name in ("test", "near-miss") else lengths).all()
        assert ((split.pair >= 0) == ("near-miss" in name or negatives == "near-miss")).all()
        for _, tied in split[split.pair >= 0].groupby("pair"):
            one, other = pairs_of(tied)
            assert one[0] == other[0] and Counter(one[1]) == Counter(other[1])
            assert tied.label.tolist() == [True, False] and tied.index[1] == tied.index[0] + 1


def test_short_lengths_give_all_they_have_and_longer_ones_share_the_rest(make):
    splits, _ = make(train_rows=4_000, validation_rows=1_000, train_lengths=(2, 7))
    totals = pd.concat(splits).groupby("length").size()
    assert totals[[2, 3, 4]].tolist() == [6, 50, 486]
    counts = splits["train"].groupby("length").size()[[5, 6, 7]]
    assert counts.max() - counts.min() <= 1
    assert splits["train"].length[:500].mean() == pytest.approx(splits["train"].length.mean(), 0.03)


def test_shorter_lengths_make_up_for_a_scarce_longest_one(make, write):
    text = "S -> W W W | z z z z\nW -> a | b | c | d | e | f | g | h | i"
    splits, metadata = make(grammar=write("own.scfg", text))
    assert (metadata["splits"], metadata["warnings"]) == (
        {"train": 400, "validation": 100, "test": 100},
        [],
    )
    assert (pd.concat(splits).length == 4).sum() == 1


def test_a_few_rows_spread_over_many_lengths(make):
    splits, _ = make(test_rows=20, test_lengths=(15, 74))
    assert splits["test"].length.min() < 30 and splits["test"].length.max() > 60


def test_too_large_a_request_gets_every_pair_and_a_warning(make):
    splits, metadata = make(train_lengths=(2, 3), test_lengths=(2, 3))
    assert sum(map(len, splits.values())) == 56 and all(map(len, splits.values()))
    assert f"train has {len(splits['train'])} of the 400 rows" in metadata["warnings"][0]


def test_sampling_stops_when_many_derivations_give_few_pairs(make, write):
    lengths = {"train_lengths": (30, 31), "test_lengths": (32, 32)}
    grammar = write("own.scfg", "S -> S S | a // x")
    with pytest.raises(HorseshoeError, match="The split validation has 0 of the 100 rows"):
        make(grammar=grammar, **lengths)
    _, metadata = make(grammar=grammar, files={"validation": write("v.tsv", "a\tx\n")}, **lengths)
    assert metadata["splits"] == {"train": 2, "validation": 1, "test": 1}
    assert len(metadata["warnings"]) == 2


def test_an_anti_grammar_with_no_negatives_is_reported(make, write):
    anti = write("anti.scfg", "S -> a b // f e")
    with pytest.raises(HorseshoeError, match=r"has 0 of .* each with a negative \(.*anti.scfg"):
        make(negatives=anti, train_lengths=(2, 5), test_lengths=(6, 6))


def test_lengths_that_the_grammar_lacks_are_an_error(make):
    with pytest.raises(HorseshoeError, match=r"question: no source has length 2 to 3.* give: 6"):
        make(grammar="question", train_lengths=(2, 3))


def test_random_negatives_have_the_positives_token_frequencies(make):
    train = make(negatives="random", train_rows=4_000, train_lengths=(20, 20))[0]["train"]
    for side in ("source", "target"):
        positive, negative = (
            train[side][train.label == label].str.split().explode().value_counts(normalize=True)
            for label in (True, False)
        )
        assert negative.to_dict() == pytest.approx(positive.to_dict(), abs=0.02)


def test_the_same_seed_gives_the_same_result_and_another_does_not(make):
    one, same, other = (make(negatives="G6", seed=seed)[0]["train"] for seed in (1, 1, 2))
    assert one.equals(same) and not one.equals(other)


def test_a_file_replaces_a_split(make, write):
    path = write("test.tsv", "a b\tf e\na b\tf e\na new\te e\nb a\th h\n")
    splits, metadata = make(negatives="random", files={"test": path})
    labels = splits["test"].set_index("source").label.to_dict()
    assert labels == {"a b": True, "a new": False, "b a": False}
    assert not {*splits["train"].source, *splits["validation"].source} & set(labels)
    assert "new" in metadata["vocabulary"]
    assert "repeated" in metadata["warnings"][0] and "accepts 1 of 3" in metadata["warnings"][1]


def test_rows_of_the_training_file_are_left_out_of_the_others(make, write):
    test = make()[0]["test"].drop_duplicates("source")
    lines = list(test.source + "\t" + test.target + "\n")
    files = {"train": write("train.tsv", "".join(lines[:3]))}
    splits, metadata = make(files=files | {"test": write("test.tsv", "".join(lines[2:5]))})
    assert set(splits["test"].source) == set(test.source[3:5])
    assert "test.tsv: 1 of 3 rows are left out" in metadata["warnings"][0]
    with pytest.raises(HorseshoeError, match="all 3 scored rows are also in training"):
        make(files=files | {"validation": files["train"]})


def test_an_acceptor_holds_out_a_known_source_with_a_new_target(make, write):
    files = {"train": write("train.tsv", "a b\tf e\nb a\th h\n")}
    files["test"] = write("test.tsv", "a b\tf e\na b\te f\n")
    assert list(make(negatives="random", files=files)[0]["test"].target) == ["e f"]
    with pytest.raises(HorseshoeError, match="the right answer is 'accepted' in all 1"):
        make(negatives="random", files={"train": write("train.tsv", "a b\tf e\n")})


def test_translation_data_may_not_hold_rejected_rows(make, write):
    path = write("train.tsv", "a b\th h\na b\tf e\nb a\th h\n")
    with pytest.raises(HorseshoeError, match=r"train.tsv: G rejects lines 1, 3\."):
        make(files={"train": path})
