import json
import re

import numpy as np
import pyarrow.parquet as pq
import pytest

from horseshoe.data.files.test_sets import read_test
from horseshoe.data.settings import DataSettings
from horseshoe.data.store import read_description
from horseshoe.data.tasks.check import describe_task
from horseshoe.data.tasks.labelling import label_file
from horseshoe.data.tasks.mix import apportion, check_recipe
from horseshoe.data.tasks.task import load_task
from horseshoe.errors import HorseshoeError
from horseshoe.grammar.load import BUILTIN as GRAMMARS
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.parser import accepts

SPLITS = ["train", "validation", "ood"]
TINY = """
S -> Subject{1} Verb{2} . ask // Verb{2} Subject{1} ?
Subject -> Noun | Noun Clause
Clause -> who Verb
Noun -> cats | dogs | élans
Verb -> run | swim
"""
TINY_RIVAL = """
S -> Noun{1} Verb{2} . ask // Verb{2} Noun{1} ?
S -> Noun{1} who Verb{2} Verb{3} . ask // Verb{2} Noun{1} who Verb{3} ?
Noun -> cats | dogs | élans
Verb -> run | swim
"""


@pytest.fixture
def tiny_task(tmp_path):
    def write(grammar=TINY, rival=TINY_RIVAL, extra=""):
        (tmp_path / "own.scfg").write_text(grammar)
        (tmp_path / "rival.scfg").write_text(rival)
        path = tmp_path / "task.yaml"
        path.write_text(f"grammar: own.scfg\nrival: rival.scfg\nmarker: ask\nscore: Verb\n{extra}")
        return str(path)

    return write


def pairs(rows):
    return [
        (tuple(s.split()), tuple(t.split())) for s, t in zip(rows.source, rows.target, strict=True)
    ]


@pytest.mark.parametrize("task", ["question", "tense", "passive", "german-question"])
def test_rows_are_distinct_grammatical_and_filtered(make, task):
    folder, train, validation, ood = make(task=task)
    assert [len(train), len(validation), len(ood)] == [4000, 200, 300]
    assert len({*train.source, *validation.source, *ood.source}) == 4500
    grammar, rival = load_grammar(task), load_grammar(f"{task}-linear")
    for rows, agrees in ((train, True), (validation, True), (ood, False)):
        assert all(accepts(grammar, pairs(rows)))
        scored = rows[rows.scored >= 0]
        assert set(accepts(rival, pairs(scored))) == {agrees}
        words = [t.split()[at] for t, at in zip(scored.target, scored.scored, strict=True)]
        assert set(scored.rival == words) == {agrees}
    stamp = json.loads(pq.read_schema(folder / "train.parquet").metadata[b"horseshoe"])
    assert (stamp["format"], stamp["recipe"]["task"]) == (2, task)


def test_the_scored_token_is_the_main_verb(tmp_path):
    path = tmp_path / "pairs.tsv"
    source = "my yak who amused our newts read . PRESENT"
    path.write_text(f"{source}\tmy yak who amuses our newts reads .\n")
    (row,) = label_file(load_task("tense"), path)
    assert (row.scored, row.rivals, row.subtype) == (6, ("read",), "subject-type")


def test_counts_follow_the_recipe_exactly(make):
    shares = {"decl": 50, "decl/right-branching": 1, "decl/center-embedded/object-type": 10}
    train = make(shares=shares)[1]
    declarations = train[train.marker == "decl"]
    assert len(declarations) == 2000
    assert (declarations.construction == "right-branching").sum() == 20
    assert (declarations.subtype == "object-type").sum() == 198


def test_mixes_share_their_questions_and_held_out_rows(make):
    one, other = (make(shares={"decl": 50, "decl/right-branching": n})[1:] for n in (0, 99))
    assert one[1].equals(other[1]) and one[2].equals(other[2])
    assert set(one[0].query("marker == 'quest'").source) == set(
        other[0].query("marker == 'quest'").source
    )


def test_dropping_gives_a_subset_and_the_seed_decides_the_rows(make):
    whole, again, other = make()[1], make()[1], make(seed=1)[1]
    assert whole.equals(again) and set(whole.source) != set(other.source)
    kept = whole[(whole.marker != "decl") | (whole.construction != "center-embedded")]
    assert set(make(drop=["decl/center-embedded"])[1].source) == set(kept.source)


@pytest.mark.parametrize("share", [0, 90])
def test_template_sets_are_exact_nested_and_start_in_the_ood_set(make, share):
    before = set()
    for count in (1, 5, 170):
        shares = {"decl": 50, "decl/right-branching": share}
        folder, train, _, ood = make(shares=shares, diversity=count, ood_rows=3000)
        embedded = train[train.construction == "center-embedded"]
        templates = set(embedded.template)
        assert len(embedded) == 20 * (100 - share)
        assert len(templates) == read_description(folder)["diversity"] == count
        assert before <= templates and templates & set(ood.template)
        before = templates
    with pytest.raises(HorseshoeError, match="Ask for 170 or fewer"):
        make(shares=shares, diversity=171)


def test_asking_for_too_many_rows_gives_all_of_them_and_a_warning(make, tiny_task):
    folder, train, validation, ood = make(task=tiny_task(), train_rows=30, validation_rows=10)
    # 6 plain sentences and 6 that repeat their verb are ambiguous; 6 more are not.
    assert (len(train), len(validation), len(ood)) == (9, 3, 6)
    first, second = read_description(folder)["warnings"]
    assert "40 ambiguous ask/all rows" in first and "only 12" in first and "only 6" in second


def test_choices_must_hold_every_right_answer(make, tiny_task):
    with pytest.raises(HorseshoeError, match="among: 'run' is a right answer"):
        make(task=tiny_task(extra="among: [Noun]"), train_rows=8, validation_rows=2, ood_rows=2)


def test_a_recursive_task_needs_a_length_and_keeps_to_it(make, tiny_task):
    nested = TINY + "Noun -> Noun and Noun\n"
    rival = TINY_RIVAL + "Noun -> Noun and Noun\n"
    with pytest.raises(HorseshoeError, match=r"Set `max_length: \d+`"):
        make(task=tiny_task(nested, rival))
    train = make(task=tiny_task(nested, rival, "max_length: 8"), train_rows=60, validation_rows=9)[
        1
    ]
    assert train.source.str.split().str.len().max() == 8


def test_published_files_replace_splits(published, make):
    stem = published / "mccoy2020" / "question"
    files = {"train": f"{stem}.test", "validation": f"{stem}.dev"}
    _, train, validation, ood = make(files=files, drop=["decl/right-branching"])
    assert (len(train), len(validation), len(ood)) == (10_000 - 2701 - 1433, 1000, 300)
    assert (validation.scored >= 0).sum() == 406


def test_a_file_is_reported_by_line_and_leaks_are_left_out(make, tiny_task, tmp_path):
    path = tmp_path / "my pairs.tsv"
    good = "cats run . ask\trun cats ?\n"
    path.write_text(good + "\ncats run . ask\tcats run ?\n")
    with pytest.raises(HorseshoeError, match=r"my pairs.tsv:3: .* rejects 1"):
        make(task=tiny_task(), files={"train": str(path)})
    other = "dogs swim . ask\tswim dogs ?\n"
    path.write_text(good + other)
    (held := tmp_path / "held.tsv").write_text(good + "dogs run . ask\trun dogs ?\n")
    folder, _, validation, _ = make(
        task=tiny_task(), files={"train": str(path), "validation": str(held)}
    )
    assert list(validation.source) == ["dogs run . ask"]
    assert "held.tsv: 1 of 2 rows are left out" in " ".join(read_description(folder)["warnings"])
    with pytest.raises(HorseshoeError, match="in 2 of 2 scored rows every rival is right"):
        make(task=tiny_task(), files={"ood": str(held)})


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ({"shares": {"decl/right-branchng": 5}}, "Did you mean 'right-branching'"),
        ({"drop": ["declaration"]}, "no marker or construction 'declaration'"),
        ({"shares": {"quest/center-embedded": 5}}, "no quest/center-embedded rows"),
        ({"shares": {"decl": 70, "quest": 50}}, "add up to 120%"),
        ({"shares": {"decl": 50, "center-embedded": 20}}, "would come to 70%, not 50%"),
        ({"shares": {"quest/right-branching": 50}}, "add up to 50%"),
    ],
)
def test_impossible_recipes_are_refused_before_sampling(recipe, message):
    with pytest.raises(HorseshoeError, match=message):
        check_recipe(load_task("question"), DataSettings(**recipe))


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("ood_without: [Clase]", "Did you mean 'Clause'"),
        ("among: [Subject]", "lists no words"),
        ("marker: asks", "task.yaml:5: 'marker' is set twice"),
        ("constructions: [{name: a, train: {asks: 1}}]", "Did you mean 'ask'"),
        ("rivals: {last: rival.scfg}", "both `rival` and `rivals`"),
        ("min_distance: 3", "goes with `unseen_shapes"),
        ("unseen_shapes: true", "`rival` cannot go with"),
        ("word_classes: {a: [Verb], b: [V*]}", "is in both"),
        ("variants: {long: Clase}", "variants: .* Did you mean 'Clause'"),
        ("variants: {long: Clause}\nconstructions: [{name: a, ood_variants: {lon: 1}}]", "'long'"),
        ("constructions: [", r"task.yaml:\d+: not valid YAML"),
    ],
)
def test_errors_in_a_description_are_explained(tiny_task, extra, message):
    with pytest.raises(HorseshoeError, match=message):
        load_task(tiny_task(extra=extra))


def test_a_misspelt_marker_gets_the_nearest_word(tiny_task, tmp_path):
    path = tmp_path / tiny_task()
    path.write_text(path.read_text().replace("marker: ask", "marker: asks"))
    with pytest.raises(HorseshoeError, match="Did you mean 'ask'"):
        load_task(str(path))


def test_check_counts_ambiguous_examples_and_warns_of_a_useless_rival(tiny_task):
    report = "\n".join(describe_task(tiny_task()))
    assert "Warning" not in report
    share = next(line for line in report.splitlines() if "are ambiguous" in line)
    assert float(share.split("(")[1].split("%")[0]) == pytest.approx(75, abs=2)
    assert "ood, in a trial of 6 rows" in report
    assert re.search(r"who run swim . ask  =>  \[swim\] .*\n +right: swim +linear: run", report)
    assert "always agrees" in describe_task(tiny_task(rival=TINY))[-1]
    backwards = TINY.replace("// Verb{2} Subject{1}", "// Subject{1} Verb{2}")
    assert "never agrees" in describe_task(tiny_task(rival=backwards))[-1]


def test_apportioning_adds_up_and_stays_within_one():
    generator = np.random.default_rng(0)
    for total in generator.integers(0, 1000, 50):
        weights = dict(enumerate(generator.random(7)))
        counts = apportion(weights, int(total))
        assert sum(counts.values()) == total
        assert all(
            abs(counts[k] - total * w / sum(weights.values())) < 1 for k, w in weights.items()
        )


def test_variants_have_their_shares_and_make_up_for_one_that_runs_out(make, tiny_task):
    extra = """variants: {long: Clause, short: ""}
constructions: [{name: a, train: 1, train_variants: {long: %d, short: %d}}]"""
    sizes = {"train_rows": 7, "validation_rows": 1, "ood_rows": 2}
    for shares, long, warned in (((1, 3), 2, False), ((3, 1), 6, False), ((99, 1), 6, True)):
        folder, train, validation, _ = make(task=tiny_task(extra=extra % shares), **sizes)
        sources = [*train.source, *validation.source]
        assert (len(sources), sum("who" in source for source in sources)) == (8, long)
        assert ("variant 'long'" in str(read_description(folder)["warnings"])) == warned


@pytest.fixture
def two_rivals(tmp_path):
    """Questions against "front the first auxiliary" and "front the last"."""
    first = (GRAMMARS / "question-linear.scfg").read_text()
    last = first.replace("Before{1} Aux{2} After{3}", "After{1} Aux{2} Before{3}")
    (tmp_path / "last.scfg").write_text(re.sub(r"// Aux.*", "// Aux{2} After{1} Before{3} ?", last))

    def write(extra=""):
        path = tmp_path / "two.yaml"
        path.write_text(
            "grammar: question\nrivals: {first: question-linear, last: last.scfg}\n"
            f"marker: quest\nscore: Aux_*\n{extra}"
        )
        return str(path)

    return write


def test_each_rival_has_a_column_and_training_rows_fit_every_rival(make, two_rivals):
    folder, train, _, ood = make(task=two_rivals(), train_rows=500)
    metadata = read_description(folder)
    assert (
        metadata["rivals"] == {"first": "rival", "last": "rival:last"} and not metadata["warnings"]
    )
    assert set(train[train.marker == "quest"].source.str.count(r"\bdo")) == {1}
    auxiliaries = ood.source.str.findall(r"\bdo\S*")
    assert list(ood.rival) == list(auxiliaries.str[0])
    assert list(ood["rival:last"]) == list(auxiliaries.str[-1])
    right = ood.target.str.split().str[0]
    assert ((ood.rival != right) | (ood["rival:last"] != right)).all()


def test_check_names_the_rivals_that_the_ood_set_cannot_tell_apart(two_rivals):
    report = "\n".join(describe_task(two_rivals("ood_without: [Object Clause_*]")))
    assert re.findall("cannot tell (.*):", report) == ["'last' from the right rule"]


def test_disambiguating_rows_are_exact_nested_and_leave_the_other_rows_alone(make, tmp_path):
    _, plain, validation, ood = make(train_rows=500)
    before = set()
    for dose in (7, 100, 1200):
        folder, train, *held_out = make(train_rows=500, disambiguating=dose)
        added = train[(train.scored >= 0) & (train.rival != train.target.str.split().str[0])]
        assert len(added) == added.source.nunique() == dose
        assert set(train.source) - set(added.source) == set(plain.source)
        assert held_out[0].equals(validation) and held_out[1].equals(ood)
        assert before < set(added.source) and not set(added.source) & set(ood.source)
        before = set(added.source)
    path = tmp_path / "test.tsv"
    lines = [f"{row.source}\t{row.target}\n" for row in (added.iloc[0], ood.iloc[0])]
    path.write_text("".join(lines))
    rows, warnings = read_test(folder, path)
    assert list(rows.source) == [ood.source[0]] and "1 of 2 rows are left out" in warnings[0]


def test_asking_for_too_many_disambiguating_rows_is_an_error(make, tiny_task):
    sizes = {"train_rows": 8, "validation_rows": 2, "ood_rows": 2}
    assert len(make(task=tiny_task(), disambiguating=4, **sizes)[1]) == 12
    with pytest.raises(HorseshoeError, match="gives only 4 outside"):
        make(task=tiny_task(), disambiguating=5, **sizes)
