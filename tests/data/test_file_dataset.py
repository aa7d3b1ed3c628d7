"""Datasets of files alone, further test sets, and what is stored."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from horseshoe.data.files.test_sets import read_test
from horseshoe.data.pairs import dataset as pair_dataset
from horseshoe.data.pairs.settings import PairSettings
from horseshoe.data.parquet import read_parquet, write_parquet
from horseshoe.data.rows import ood_parts
from horseshoe.data.settings import DataSettings
from horseshoe.data.store import read_description, read_split
from horseshoe.errors import HorseshoeError
from horseshoe.settings import validate

RELEASED = Path(__file__).parents[1] / "release" / "project"
PLAIN = {"train": "a b\tb a\nb c\tc b\n", "validation": "a c\tc a\n", "ood": "a b c\tc a b\n"}


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


@pytest.fixture
def from_files(make, write):
    def from_files(texts, **recipe):
        files = {name: write(f"{name}.tsv", text) for name, text in texts.items()}
        folder, *splits = make(task=None, files=files, **recipe)
        return folder, read_description(folder), *(s.sort_values("target") for s in splits)

    return from_files


def test_extra_columns_become_rivals_and_labels(from_files):
    ood = "source\ttarget\trival_first\tRival:last\tdepth\n"
    ood += "a b c\tb a c\ta\tc a b\t1\nb a c\tc b a\tb\t\t2\n"
    _, metadata, train, _, ood = from_files(PLAIN | {"ood": ood})
    assert metadata["rivals"] == {"first": "rival", "last": "rival:last"}
    assert (metadata["vocabulary"], metadata["warnings"]) == (["a", "b", "c"], [])
    assert ood[["rival", "rival:last"]].to_numpy().tolist() == [["a", "c"], ["b", ""]]
    assert list(ood_parts(ood)) == ["ood", "ood-depth-1", "ood-depth-2"]
    assert list(train) == list(ood)


def test_rivals_with_identical_or_missing_answers_are_reported(from_files):
    ood = "source,target,rival_x,rival_y\na b c,c a b,a,a\n"
    metadata = from_files(PLAIN | {"ood": ood, "long": "c a b\tb c a\n"})[1]
    alike, *silent = metadata["warnings"]
    assert "ood cannot tell 'y' from 'x'" in alike
    assert len(silent) == 2 and "long has no answers of the rival 'x'" in silent[0]


def test_exact_match_keeps_a_rivals_whole_output(from_files):
    ood = "source,target,rival\na b c,c a b,b a c\n"
    _, metadata, *_, ood = from_files(PLAIN | {"ood": ood}, score="exact")
    assert (metadata["score"], metadata["rivals"], *ood.rival) == (
        "exact",
        {"linear": "rival"},
        "b a c",
    )


def test_shared_rows_and_untrained_words_are_reported(from_files):
    texts = PLAIN | {"validation": "a b\tb a\na c\tc a\n", "long": "a c\tc a\nd a\ta d\n"}
    _, metadata, *_ = from_files(texts)
    assert metadata["ood"] == ["ood", "long"] and "d" in metadata["vocabulary"]
    assert [warning.split("/")[-1] for warning in metadata["warnings"]] == [
        "validation.tsv: 1 of 2 rows are left out, since they are also in training, such as 'a b'.",
        "long.tsv: 1 rows are also in validation, such as 'a c'.",
        "long.tsv: has words that training lacks, so no model learns them: d.",
    ]


@pytest.mark.parametrize(
    ("train", "held_out", "score", "kept"),
    [
        # The model answers from the source alone, so another target makes no new row.
        ("a b\tb a\nb c\tc b\n", "a b\tb c\nc a\ta c\n", "first-word", ["a c"]),
        ("a b\tb a\nb c\tc b\n", "a b\tb c\nc a\ta c\n", "exact", ["a c"]),
        # It also reads the target up to a later scored word.
        (
            "source,target,scored\na,b c,1\na,c b,1\n",
            "source,target,scored\na,b c,1\na,a c,1\n",
            "first-word",
            ["a c"],
        ),
        ("a b c\nc b a\n", "good,bad\na b c,a b a\na b b,a b a\n", "minimal-pair", ["a b b"]),
        ("a b c\nc b a\n", "source,target,foil\na b,c,a\nb a,b,c\n", "minimal-pair", ["b"]),
        # A row that is not scored does no harm.
        (
            "a b\tb a\nb c\tc b\n",
            "source,target,scored\na b,b a,-1\nc a,a c,0\n",
            "first-word",
            ["a c", "b a"],
        ),
    ],
)
def test_rows_that_training_has_are_left_out(from_files, train, held_out, score, kept):
    texts = {"train": train, "validation": held_out, "ood": held_out}
    _, metadata, _, validation, ood = from_files(texts, score=score)
    assert list(validation.target) == list(ood.target) == kept
    assert metadata["left_out"] == 2 * (2 - len(kept))


def test_training_pairs_without_their_tab_are_not_taken_for_sentences(from_files):
    with pytest.raises(HorseshoeError, match=r"train.tsv: is read as lone sentences"):
        from_files(PLAIN | {"train": "a b b a\nb c c b\n"}, score="first-word")


def test_a_row_that_is_dropped_from_training_is_held_out(from_files):
    train = "source,target,kind\na b,b a,x\nb c,c b,x\na b c,c a b,y\n"
    assert len(from_files(PLAIN | {"train": train}, drop=["y"])[-1]) == 1
    with pytest.raises(HorseshoeError, match=r"ood.tsv: all 1 scored rows are also in training"):
        from_files(PLAIN | {"train": train})


VERDICTS = "True\tthe moles dig\nFalse\tthe moles digs\nTrue\tthe moles hum\n"
ONE_ANSWER = "".join(f"{'a ' * n}c\tc a\n" for n in range(1, 11))


@pytest.mark.parametrize(
    ("texts", "score", "message"),
    [
        (dict.fromkeys(PLAIN, VERDICTS), "first-word", "train.tsv: .* 'the' in all 3 .* `good`"),
        (dict.fromkeys(PLAIN, VERDICTS), "exact", "validation.tsv: all 3 scored rows are also in"),
        ({"train": "a b\tc a\nb c\tc a\n"}, "exact", "train.tsv: the right answer is 'c a'"),
        ({"ood": ONE_ANSWER + "a z\tz a\n"}, "first-word", "ood.tsv: in 1 of 11 .* such as 'z'"),
        ({"validation": ONE_ANSWER}, "first-word", "validation.tsv: .* 'c' in all 10 scored rows"),
        (
            {"train": "a b\ta c\nb c\tb a\n", "validation": "c a\tc b\n", "ood": "a a\ta b\n"},
            "first-word",
            "copying that word would score 100%",
        ),
        (
            {"ood": "source,target,rival\na b c,c a b,a\nb a c,c b a,B\n"},
            "first-word",
            "ood.tsv:3: .* rival 'linear' has the word 'B'.* nearest known word is 'b'",
        ),
        (
            {"ood": "source,target,rival_x\na b c,c a b,a b C\n"},
            "exact",
            "ood.tsv:2: .* rival 'x' has the word 'C'.* is 'c'",
        ),
        (
            dict.fromkeys(("validation", "ood"), "source,target,foil\na c,c a,A\n"),
            "minimal-pair",
            "validation.tsv:2: the foil has the word 'A'.* is 'a'",
        ),
        (
            dict.fromkeys(("validation", "ood"), "source,target,foil\na d,c a,d\n"),
            "minimal-pair",
            "the answer or its foil has a word that training lacks, such as 'd'",
        ),
        (
            {"train": "wug\twugged\nsnib\tsnibbed\n", "validation": "bug\tbugged\n"},
            "exact",
            "validation.tsv: in 1 of 1 .* 'bugged'.* `data.tokens: characters`",
        ),
    ],
)
def test_files_whose_score_would_mislead_are_refused(from_files, texts, score, message):
    with pytest.raises(HorseshoeError, match=message):
        from_files(PLAIN | texts, score=score)


def test_training_may_copy_the_first_word_if_the_ood_set_does_not(from_files):
    texts = PLAIN | {"train": "a b\ta c\nb c\tb a\n", "validation": "c a\tc b\n"}
    assert from_files(texts)[1]["warnings"] == []


def test_without_a_file_called_ood_that_set_pools_the_others(make, write):
    files = {name: write(name, PLAIN[name]) for name in ("train", "validation")}
    ood = [write("x.tsv", PLAIN["ood"]), write("y.tsv", "source,target,kind\nc a b,b c a,k\n")]
    folder, *_, pooled = make(task=None, files=files | {"ood": ood})
    assert read_description(folder)["ood"] == ["ood", "ood-x", "ood-y"]
    assert sorted(pooled["label:kind"]) == ["", "k"]


@pytest.mark.parametrize(
    "held_out",
    [
        "target,foil\nthe cat by dogs runs,the cat by dogs run\n",
        "good,bad\nthe cat by dogs runs,the cat by dogs run\n",
        "sentence,foil,scored\nthe cat by dogs runs,run,4\n",
    ],
)
def test_minimal_pairs_in_each_layout(from_files, held_out):
    texts = {
        "train": "the cat runs\ndogs by the cat run\n",
        "validation": held_out,
        "ood": held_out,
    }
    *_, train, _, ood = from_files(texts, score="minimal-pair")
    assert ood[["source", "scored", "foil"]].to_numpy().tolist() == [["", 4, "run"]]
    assert set(train.scored) == {-1}


@pytest.mark.parametrize(
    ("ood", "score", "message"),
    [
        ("target,foil\na b c,c b a\n", "minimal-pair", r"ood.tsv:2: the foil must differ"),
        ("a b c\n", "minimal-pair", "no row to score. Add a column `foil`"),
        ("target,foil\na b,a c\n", "first-word", "Set `score: minimal-pair`"),
        ("source,target,scored\na b,b a,2\n", "first-word", "ood.tsv:2: .* from 0 to 1"),
        ("a b c\nb a\n", "first-word", "lone sentences"),
        ("a b\tb a\nc a\n", "first-word", "ood.tsv:2"),
    ],
)
def test_files_that_cannot_be_scored_are_refused(from_files, ood, score, message):
    validation = "source,target,foil\na,b,c\n" if score == "minimal-pair" else PLAIN["validation"]
    with pytest.raises(HorseshoeError, match=message):
        from_files(PLAIN | {"validation": validation, "ood": ood}, score=score)


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        (
            {"task": None, "files": {"train": "a", "ood": "b"}},
            "needs `train` and `validation`",
        ),
        ({"task": None, "files": PLAIN, "disambiguating": 3}, "need a task"),
        ({"task": None, "files": PLAIN, "diversity": 3}, "cannot go with files.train"),
        ({"score": "exact"}, "score is for files alone"),
        ({"tokens": "characters"}, "tokens is for files alone"),
        ({"files": {"valid": "a"}}, "Did you mean 'validation'"),
        ({"files": {"../up": "a"}}, "pattern"),
        ({"tests": {"ood": "a"}}, "name of another set"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(recipe, message):
    with pytest.raises(HorseshoeError, match=message):
        validate(DataSettings, recipe, "data")


@pytest.mark.parametrize(
    ("stem", "marker"),
    [
        ("mccoy2020/question", "quest"),
        ("mccoy2020/tense", "PRESENT"),
        ("mueller2022/question_have_can.de", "quest"),
    ],
)
def test_published_files_work_as_they_are(published, make, stem, marker):
    ends = {"train": "test", "validation": "dev", "ood": "gen"}
    files = {name: f"{published / stem}.{end}" for name, end in ends.items()}
    score = "exact" if marker == "PRESENT" else "first-word"
    if score == "exact":
        with pytest.raises(HorseshoeError, match=r"copying that word .* `data.score: exact`"):
            make(task=None, files=files)
    folder, train, validation, ood = make(task=None, files=files, score=score)
    assert (len(train), len(validation), (ood.scored == 0).sum()) == (10_000, 1000, 10_000)
    assert list(validation.scored >= 0) == list(validation.source.str.endswith(marker))
    assert f"Only '{marker}' rows are scored" in read_description(folder)["warnings"][0]


def test_scan_works_as_it_is(published, from_files):
    lines = (published / "lake2018/tasks_test_simple.txt").read_text().splitlines(keepends=True)
    parts = {"train": lines[:3000], "validation": lines[3000:3500], "ood": lines[3500:]}
    _, metadata, *_, ood = from_files({k: "".join(v) for k, v in parts.items()}, score="exact")
    assert (len(metadata["vocabulary"]), metadata["warnings"], (ood.scored == 0).sum()) == (
        19,
        [],
        682,
    )


def test_drop_removes_labelled_training_rows(from_files):
    texts = PLAIN | {"train": "source,target,kind\na b,b a,x\nb c,c b,y\nb a,a b,y\n"}
    assert list(from_files(texts, drop=["x"])[2].source) == ["b a", "b c"]
    with pytest.raises(HorseshoeError, match="no training row is labelled 'z'"):
        from_files(texts, drop=["z"])


def test_a_test_file_gets_the_rows_that_its_dataset_would_have(make, write):
    folder, *_, ood = make(task="tense", train_rows=2000, ood_rows=40)
    path = write("test.csv", ood[["source", "target"]].to_csv(index=False))
    rows, warnings = read_test(folder, path)
    assert rows.to_dict("list") == ood.to_dict("list") and not warnings
    new = "my yak by my yaks by my yaks read . PRESENT,my yak by my yaks by my yaks reads ."
    with pytest.raises(HorseshoeError, match=r"new.csv:2: .* its scored word is unknown"):
        read_test(folder, write("new.csv", f"source,target\n{new}\n"))
    rows, warnings = read_test(folder, write("new.csv", f"source,target,scored\n{new},8\n"))
    assert (*rows.scored, *rows.rival) == (8, "read") and "rejects 1 rows" in warnings[0]


def test_several_ood_files_replace_the_sampled_ood_set(make, write):
    texts = {
        noun: f"the {noun} who does eat doesn't eat . quest\tdoesn't the {noun} who does eat eat ?"
        for noun in ("yak", "newt")
    }
    files = {"ood": [write(f"{noun}.tsv", text) for noun, text in texts.items()]}
    folder, *_, ood = make(task="question", files=files)
    assert sorted(ood.source + "\t" + ood.target) == sorted(texts.values())
    assert not [text for text in read_description(folder)["warnings"] if "also in" in text]


def test_foils_in_a_test_file_decide_the_scored_position(make, write):
    pairs = [
        ("the yak near the zebras smiles", "the yak near the zebras smile"),
        ("the yak who smiles smiles", "the yak who smile smiles"),
        ("the yaks near the yak near the newt smile", "the yak near the yak near the newt smile"),
    ]
    path = write("pairs.csv", "good,bad\n" + "".join(f"{a},{b}\n" for a, b in pairs))
    rows, _ = read_test(make(task="agreement")[0], path)
    assert rows[["scored", "foil", "rival"]].to_numpy().tolist() == [
        [5, "smile", "smile"],
        [3, "smile", ""],
        [1, "yak", ""],
    ]


def test_a_rival_cannot_have_the_name_of_another_outcome(from_files):
    with pytest.raises(HorseshoeError, match="rival called 'hierarchical'"):
        from_files(PLAIN | {"ood": "source,target,rival_hierarchical\na b c,c a b,a\n"})


def test_rows_that_leak_or_have_untrained_tokens_are_left_out(from_files, write):
    folder = from_files(PLAIN | {"ood": "d b c\tc d b\n"})[0]  # d is in the vocabulary, untrained
    text = "c b a\ta c b\na b\tb a\nx a\ta x\nd a\ta d\nb b a\ta b b\n"
    rows, (unread, leaked) = read_test(folder, write("test.tsv", text))
    assert list(rows.source) == ["c b a", "b b a"] and list(rows.index) == [0, 1]
    assert "2 of 5 rows are left out (lines 3, 4)" in unread and unread.endswith("lacks: x, d.")
    assert "1 of 3 rows are left out, since they are also in training" in leaked


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a b\tb a\n", "test.tsv: all 1 scored rows are also in training"),
        ("A c\tc A\n", "test.tsv:1: every row has a word .* 'A'.* nearest known word is 'a'"),
        ("source,target,rival\nc a,a c,C\n", "test.tsv:2: .* 'linear' has the word 'C'.* is 'c'"),
    ],
)
def test_a_test_file_that_cannot_be_scored_is_refused(from_files, write, text, message):
    folder = from_files(PLAIN | {"ood": "source,target,rival\na b c,c a b,a\n"})[0]
    with pytest.raises(HorseshoeError, match=message):
        read_test(folder, write("test.tsv", text))


def test_a_test_file_may_not_contradict_its_task(make, write):
    folder = make(task="question")[0]
    row = "the yak who does eat doesn't eat . quest,doesn't the yak who does eat eat ?"
    agreeing = f"source,target,rival,scored\n{row},does,0\n"
    assert read_test(folder, write("test.csv", agreeing))[1] == []
    for text, message in {
        f"source,target,scored\n{row},2\n": "test.csv:2: scored is '2', but the task .* '0'",
        f"source,target,rival\n{row},do\n": "test.csv:2: rival is 'do', but the task .* 'does'",
        "yak does eat . quest\tyak does eat ?\n": "test.csv:1: the scored word is 'yak'",
    }.items():
        with pytest.raises(HorseshoeError, match=message):
            read_test(folder, write("test.csv", text))


def test_a_test_file_for_an_acceptor_is_labelled_by_the_parser(tmp_path, write):
    sizes = {"train_rows": 20, "validation_rows": 4, "test_rows": 10}
    pair_dataset.build(PairSettings(negatives="random", **sizes), tmp_path)
    test = read_split(tmp_path, "test")
    path = write("test.csv", test[["source", "target"]].to_csv(index=False))
    assert read_test(tmp_path, path)[0].to_dict("list") == test.to_dict("list")


def test_released_datasets_read_like_new_ones(tmp_path, monkeypatch):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("runs"))
    monkeypatch.chdir(tmp_path)
    metadata = {path: read_description(path) for path in Path("results/datasets").iterdir()}
    assert {each["score"] for each in metadata.values()} == {"first-word", "valid", "label"}
    assert all("scored" in read_split(path, "validation") for path in metadata)
    (own,) = (path for path, each in metadata.items() if each["recipe"].get("files"))
    rows, stored = read_test(own, "ood.tsv")[0], read_split(own, "ood")
    assert sorted(rows.to_numpy().tolist()) == sorted(stored.to_numpy().tolist())


def test_damage_to_a_page_is_noticed(tmp_path):
    path, rows = tmp_path / "rows.parquet", pd.DataFrame({"value": [n / 7 for n in range(500)]})
    write_parquet(path, rows, {"format": 1})
    assert read_parquet(path, "").equals(rows)
    whole = path.read_bytes()
    refused = 0
    for at in range(100, 1000, 37):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        try:
            assert read_parquet(path, "Rebuild it.").equals(rows)  # A few bits carry nothing.
        except HorseshoeError as error:
            refused += str(error).endswith("damaged. Rebuild it.")
    assert refused > 20
