"""The built-in tasks against the files that their authors published."""

import re
from collections import Counter

import numpy as np
import pytest

from horseshoe.data.files.test_sets import read_test
from horseshoe.data.rows import task_table
from horseshoe.data.store import read_description
from horseshoe.data.tasks.labelling import Labeller, label_file, read_task_file
from horseshoe.data.tasks.task import load_task
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.parser import accepts
from horseshoe.readers.pairs import read_pairs

FILES = {  # one like training, and one out of distribution
    "question": ("mccoy2020/question.test", "mccoy2020/question.gen"),
    "tense": ("mccoy2020/tense.test", "mccoy2020/tense.gen"),
    "passive": ("mueller2022/passiv_en_nps.dev", "mueller2022/passiv_en_nps.gen"),
    "german-question": (
        "mueller2022/question_have_can.de.test",
        "mueller2022/question_have_can.de.gen",
    ),
    "agreement": ("ahuja2024/agreement.val", "ahuja2024/agreement.g1_test"),
}


def kinds(rows, task):
    """The share of each marker, subject and predicate."""
    tail = rows.template.str.extract(r"(\(Object.*)")[0].fillna("")
    modifier = tail.str.extract(r"(Clause|Phrase|Object(?!.*(?:Clause|Phrase)))")[0]
    # With a plural head, one German clause can be of either subtype.
    subject = rows.subtype.where(
        (task != "german-question") | (rows.construction != "center-embedded"), "clause"
    )
    counts = Counter(zip(rows.marker, subject, modifier.fillna("intransitive"), strict=True))
    return {kind: count / len(rows) for kind, count in counts.items()}


def lengths(rows):
    return rows.target.str.count(" ") + 1


@pytest.mark.parametrize("name", FILES)
def test_shares_and_lengths_are_the_published_ones(published, make, name):
    task = load_task(name)
    _, train, _, ood = make(task=name, train_rows=5000, ood_rows=3000)
    for ours, file in zip((train, ood), FILES[name], strict=True):
        # German is slow to parse, since its words are ambiguous.
        found = read_task_file(task, published / file)[: 2000 if "german" in name else None]
        theirs = task_table(task, label_file(task, published / file, found))
        shares, wanted = kinds(ours, name), kinds(theirs, name)
        assert shares.keys() == wanted.keys()
        assert shares == pytest.approx(wanted, abs=0.03 if len(theirs) < 10_000 else 0.015)
        assert lengths(ours).mean() == pytest.approx(lengths(theirs).mean(), abs=0.15)
        assert lengths(ours).std() == pytest.approx(lengths(theirs).std(), abs=0.15)
        scored = theirs[theirs.scored >= 0]
        right = [t.split()[at] for t, at in zip(scored.target, scored.scored, strict=True)]
        # In a few published passives, the two rules' nouns happen to be the same word.
        slack = 0.05 if name == "passive" else 0
        assert (scored.rival == right).mean() == pytest.approx(float(ours is train), abs=slack)
    assert set(ood.template) >= set(theirs.template)
    assert name != "question" or ood.template.nunique() == 56


def test_agreement_has_the_published_templates_and_foils(published, make):
    folder, train, validation, ood = make(task="agreement", ood_rows=1500)
    assert (train.template.nunique(), ood.template.nunique()) == (120, 90)
    assert set(train.source) == {""} and read_description(folder)["score"] == "minimal-pair"
    assert ood.foil.equals(ood.rival)
    for row in validation.itertuples():
        word = row.target.split()[row.scored]
        assert word == row.foil + "s" or row.foil == word + "s"
    rows, warnings = read_test(folder, published / "ahuja2024/agreement.val")
    assert set(rows.template) == set(train.template) and list(rows) == list(ood)
    assert not any("rejects" in warning for warning in warnings)


def test_the_agreement_rival_gives_the_published_linear_sentences(published):
    task, rival = load_task("agreement"), load_grammar("agreement-linear")
    bare = {rule.target[0]: rule.source[0] for rule in task.grammar.rules if not rule.children}
    rows = read_pairs(published / "ahuja2024/agreement.g2_test", sentences=True)[:1000]
    pairs = [(tuple(bare[word] for word in row.target), row.target) for row in rows]
    assert all(accepts(rival, pairs)) and not any(accepts(task.grammar, pairs))


def openings(words):
    """For each closing bracket's place, that of its opening; and the greatest depth."""
    stack, found, depth = [], {}, 0
    for at, word in enumerate(words):
        if word.startswith("("):
            stack.append(at)
            depth = max(depth, len(stack))
        else:
            found[at] = stack.pop()
            assert words[found[at]][1:] == word[:-1]
    assert not stack
    return found, depth


def test_dyck_scores_distant_brackets_in_unseen_shapes(make):
    folder, train, validation, ood = make(task="dyck")
    metadata = read_description(folder)
    assert (len(metadata["vocabulary"]), len(metadata["choices"]), metadata["rivals"]) == (
        40,
        20,
        {},
    )
    assert len({*train.target, *validation.target, *ood.target}) == 4500
    seen, same, new = (
        {re.sub("[a-t]", "", text) for text in rows.target} for rows in (train, validation, ood)
    )
    assert same <= seen and not new & seen
    for row in (*validation.itertuples(), *ood.itertuples()):
        found, depth = openings(row.target.split())
        assert row.scored - found[row.scored] >= 10 and depth <= 10
    labeller = Labeller(load_task("dyck"))
    for row in train.head(50).itertuples():
        parsed = labeller.label((), tuple(row.target.split()))
        assert (parsed.template, parsed.scored) == (row.template, row.scored)


def test_dyck_strings_are_like_the_published_ones(published, make):
    lines = (published / "murty2023/dyck_k-20_d-10_val.txt").read_text().splitlines()
    theirs = [line.removesuffix(" END").split() for line in lines]
    ours = [text.split() for text in make(task="dyck", train_rows=10_000, ood_rows=10)[1].target]
    # Shorter strings run out, so their share depends on the size of the dataset.
    ours, theirs = ([words for words in rows if len(words) >= 8] for rows in (ours, theirs))
    for measure in (len, lambda words: openings(words)[1]):
        shares = [
            np.bincount([*map(measure, rows)], minlength=200) / len(rows) for rows in (ours, theirs)
        ]
        assert np.abs(shares[0] - shares[1]).max() < 0.03
    assert {word for row in ours for word in row} == {word for row in theirs for word in row}
    sample = [*theirs[:100], max(theirs, key=len), max(theirs, key=lambda w: openings(w)[1])]
    assert all(accepts(load_grammar("dyck"), [(tuple(words), tuple(words)) for words in sample]))
