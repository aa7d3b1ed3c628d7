"""Each probe on models whose weights are set by hand, so that its answer is known."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from horseshoe.data.store import read_description, read_split, write_dataset
from horseshoe.data.tasks.task import load_task
from horseshoe.errors import HorseshoeError
from horseshoe.evaluation.probes import PROBES, probe_code
from horseshoe.evaluation.probes.cues import Cue, CueFinder
from horseshoe.evaluation.probes.probed import ProbedRun
from horseshoe.evaluation.probes.run import write_probe
from horseshoe.files import write_json
from horseshoe.models.objectives.tokenizer import Tokenizer
from horseshoe.models.weights import layout
from horseshoe.training.settings import RunSettings
from horseshoe.training.weights_file import StoredModel, read_weights, weights_path, write_weights

WORDS = list("abcdef")
WIDTH, HEAD_WIDTH, PLACES = 32, 16, 16  # learned positions lie in the channels from PLACES on


def dataset(folder, validation, ood, **metadata):
    splits = {"train": validation, "validation": validation, "ood": ood}
    metadata = {"recipe": {"task": None}, "score": "first-word", "ood": ["ood"]} | metadata
    write_dataset(folder, {name: pd.DataFrame(rows) for name, rows in splits.items()}, metadata)
    return folder


def build(folder, data, wire, objective="language-model", positions="learned", diverged_at=None):
    """Writes a finished run with one layer and two heads. `wire` sets weights that start at 0."""
    model = {"layers": 1, "width": WIDTH, "heads": 2, "positions": positions}
    settings = RunSettings(model=model, training={"objective": objective})
    tokenizer = Tokenizer.for_dataset(objective, read_description(data), read_split(data, "train"))
    tokens = tokenizer.vocabulary.tokens
    architecture = settings.architecture(len(tokens), 8)
    weights = {
        name: np.full(span.shape, name.endswith("gain"), np.float32)
        for name, span in layout(architecture).items()
    }
    wire(weights, tokens)
    stored = StoredModel(objective, architecture, tokens, tokenizer.separated, [], weights)
    write_weights(weights_path(folder), stored)
    record = {"format": 1, "settings": settings.model_dump(mode="json"), "diverged_at": diverged_at}
    record |= {"computed": [{"backend": "native"}], "recipe": {"task": None}}
    record |= {"steps": 5, "chosen_step": None}
    write_json(folder / "run.json", record)
    return folder


def copier(first, second, sign=1):
    """Head 0 copies the first word and head 1 the second, each with the given strength."""

    def wire(weights, tokens):
        size, layer = len(tokens), "decoder.0.attention"
        weights["embedding"][:, :size] = np.eye(size)
        weights["decoder.positions"][:, PLACES : PLACES + 8] = np.eye(8)
        for head, strength in enumerate([first, second]):
            start = head * HEAD_WIDTH
            weights[f"{layer}.query"][start, PLACES + 3] = 100
            weights[f"{layer}.key"][start, PLACES + 1 + head] = 1
            weights[f"{layer}.value"][start : start + size, :size] = sign * np.eye(size)
            weights[f"{layer}.out"][:size, start : start + size] = sign * strength * np.eye(size)

    return wire


@pytest.fixture(scope="module")
def two_words(tmp_path_factory):
    """The right answer to `x y ?` is x, and the rival's is y."""

    def rows(pairs):
        return [{"source": f"{x} {y} ?", "target": x, "scored": 0, "rival": y} for x, y in pairs]

    ood = list(permutations(WORDS, 2))
    np.random.default_rng(0).shuffle(ood)
    metadata = {"vocabulary": [*WORDS, "?"], "choices": WORDS, "rivals": {"second": "rival"}}
    same = rows(zip(WORDS, WORDS, strict=True))
    return dataset(tmp_path_factory.mktemp("data"), same, rows(ood), **metadata)


def probed(name, folder, data, partner=None):
    write_probe(name, folder, data, partner, folder / "probe.parquet")
    return pd.read_parquet(folder / "probe.parquet")


def values(table, measure, **where):
    rows = table[table.measure == measure]
    for column, wanted in where.items():
        rows = rows[rows[column] == wanted]
    return list(rows.value)


def test_attention_finds_the_head_that_reads_each_rules_word(two_words, tmp_path):
    table = probed("attention", build(tmp_path, two_words, copier(2, 4)), two_words)
    assert values(table, "attention", rule="hierarchical") == pytest.approx([1, 0], abs=1e-6)
    assert values(table, "attention", rule="second") == pytest.approx([0, 1], abs=1e-6)
    assert values(table, "margin") == pytest.approx([0], abs=1e-6)
    # In `x x ?` the answer occurs twice, and there is no grammar to say which one is the cue.
    assert set(table.eval_set) == {"ood"} and set(table.rows) == {30}


def singular_nouns(weights, tokens):
    """Head 0 of every attention looks for `yak`, and head 1 for `newts`."""
    weights["embedding"][:, 0] = 1
    for head, word in enumerate(["yak", "newts"]):
        weights["embedding"][tokens.index(word), 1 + head] = 1
        for layer in (name.removesuffix(".key") for name in weights if name.endswith(".key")):
            weights[f"{layer}.query"][head * HEAD_WIDTH, 0] = 20
            weights[f"{layer}.key"][head * HEAD_WIDTH, 1 + head] = 1


@pytest.mark.parametrize("task", ["tense", "agreement"])
@pytest.mark.parametrize(
    "objective", ["language-model", "target-only", "prefix", "seq2seq", "classify"]
)
def test_attention_finds_the_noun_that_a_verb_agrees_with(task, objective, tmp_path):
    rows = [
        {
            "source": f"the yak {source} smiled . PRESENT" if task == "tense" else "",
            "target": f"the yak {target} smiles" + (" ." if task == "tense" else ""),
            "scored": 2 + len(target.split()),
            "rival": "smile",
        }
        for source, target in [
            ("near my newts", "near my newts"),
            ("who amused the newts", "who amuses the newts"),
            ("that some newts admired", "that some newts admire"),
        ]
    ]
    metadata = {"recipe": {"task": task}, "vocabulary": load_task(task).vocabulary}
    data = dataset(tmp_path / "data", rows, rows[:1], rivals={"linear": "rival"}, **metadata)
    table = probed("attention", build(tmp_path, data, singular_nouns, objective, "none"), data)
    layers = 2 if (task, objective) == ("tense", "seq2seq") else 1
    for rule, expected in {"hierarchical": [1, 0], "linear": [0, 1]}.items():
        found = values(table, "attention", rule=rule, eval_set="validation")
        assert found == pytest.approx(expected * layers, abs=1e-4)
    assert dict(zip(table.eval_set, table.rows, strict=True)) == {"validation": 3, "ood": 1}


@pytest.mark.parametrize(
    ("task", "source", "target", "scored", "rival", "cues"),
    [
        (  # the same auxiliary stands three times
            "question",
            "the yak who does swim does amuse my newt who does eat . quest",
            "does the yak who does swim amuse my newt who does eat ?",
            *(0, "does", [Cue(source=5), Cue(source=3)]),
        ),
        (  # both nouns are plural, and `read` is copied unchanged
            "tense",
            "the yaks near my newts read . PRESENT",
            "the yaks near my newts read .",
            *(5, "read", [Cue(1, 1), Cue(4, 4)]),
        ),
        ("dyck", "", "(b b) (a (a a) (b b) a) (a a)", 7, "", [Cue(target=2)]),
    ],
    ids=["question", "tense", "dyck"],
)
def test_a_cue_follows_the_rules_own_tree(task, source, target, scored, rival, cues, tmp_path):
    rows = [{"source": source, "target": target, "scored": scored, "rival": rival}]
    metadata = {"recipe": {"task": task}, "vocabulary": load_task(task).vocabulary}
    metadata["rivals"] = {"linear": "rival"} if rival else {}
    data = dataset(tmp_path / "data", rows, rows, **metadata)
    run = ProbedRun(build(tmp_path, data, lambda *_: None), data)
    assert [cue for (cue,) in CueFinder(run).cues(run.splits["ood"]).values()] == cues


def test_heads_finds_the_head_that_carries_each_rule(two_words, tmp_path):
    table = probed("heads", build(tmp_path, two_words, copier(2, 4)), two_words)
    assert values(table, "accuracy") == [1, 0]
    assert values(table, "accuracy_without", eval_set="ood") == [0, 1]
    assert values(table, "accuracy_without", eval_set="validation") == [1, 1]
    assert values(table, "follows") == [0, 1]
    assert values(table, "subnetwork_follows") == [1, 1]
    assert values(table, "gate", rule="hierarchical") == [1, 0]
    assert values(table, "gate", rule="second", head=1) == [1]
    # The 30 OOD rows are split between fitting and testing.
    assert set(table.rows[table.measure.isin(["gate", "subnetwork_follows"])]) == {15}


def test_gates_do_not_find_a_rule_that_no_head_carries(two_words, tmp_path):
    table = probed("heads", build(tmp_path, two_words, copier(0, 4)), two_words)
    assert values(table, "subnetwork_follows", rule="hierarchical")[0] < 0.4  # chance is 1 in 6


def test_interpolation_finds_a_barrier_only_where_there_is_one(two_words, tmp_path):
    wirings = {"first": copier(4, 0), "second": copier(0, 4), "mirror": copier(4, 0, sign=-1)}
    runs = {
        name: build(tmp_path / name, two_words, wire, "target-only")
        for name, wire in wirings.items()
    }

    table = probed("interpolation", runs["first"], two_words, runs["second"])
    accuracies = values(table, "accuracy", eval_set="ood")
    assert accuracies[:5] == [1] * 5 and accuracies[6:] == [0] * 5
    # On validation rows both heads read the same word, so nothing changes along the line.
    assert values(table, "barrier") == pytest.approx([0], abs=1e-5)

    # The mirror computes the same, and halfway to it the head's values cancel.
    table = probed("interpolation", runs["first"], two_words, runs["mirror"])
    losses = values(table, "loss")
    assert losses == pytest.approx(losses[::-1], abs=1e-5)
    assert values(table, "barrier") == pytest.approx([losses[5] - losses[0]])
    assert losses[5] > losses[0] + 1


def test_a_probe_encodes_with_the_vocabulary_of_the_weights(two_words, tmp_path):
    run, splits = build(tmp_path, two_words, copier(4, 2)), read_split(two_words, "ood")
    rows = splits[~splits.source.str.contains("a")]
    smaller = dataset(
        tmp_path / "data", rows, rows, vocabulary=[*WORDS[1:], "?"], choices=WORDS[1:]
    )
    assert values(probed("heads", run, smaller), "accuracy") == [1, 1]


@pytest.mark.parametrize(
    ("score", "options", "declined"),
    [
        ("first-word", {"model": {"type": "gru"}}, {"attention": "not gru", "heads": "not gru"}),
        ("minimal-pair", {}, {}),
        ("exact", {"objective": "prefix"}, {"attention": "one word", "heads": "'unknown'"}),
        ("valid", {"objective": "seq2seq"}, {"attention": "one word"}),
        ("label", {"objective": "classify"}, {"attention": "one word"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_trained_runs_are_probed_or_declined(
    score, options, declined, make_job, datasets, tmp_path, monkeypatch
):
    monkeypatch.setattr("horseshoe.evaluation.probes.heads.STEPS", 10)
    make_job(tmp_path, score=score, every=45, **options).run()
    for name in ("norms", "attention", "heads", "interpolation"):
        table = probed(name, tmp_path / "seed-1", datasets / score, tmp_path / "seed-0")
        notes = table.note[table.note != ""]
        assert len(notes) == (name in declined) and all(declined[name] in note for note in notes)
        assert table.value[table.note == ""].notna().all() and len(table)
    # The line starts on this run's weights, and ends on its partner's.
    for position, seed in {0: 1, 1: 0}.items():
        curves = pd.read_parquet(tmp_path / f"seed-{seed}" / "curves.parquet")
        final = curves.accuracy[curves.eval_set == "validation"].iloc[-1]
        if score != "valid":  # which keeps its best checkpoint
            assert values(table, "accuracy", position=position, eval_set="validation") == [final]


def test_diverged_runs_and_runs_with_other_vocabularies_are_declined(two_words, tmp_path):
    good = build(tmp_path / "good", two_words, copier(1, 1))
    bad = build(tmp_path / "bad", two_words, copier(1, 1), diverged_at=3)
    for name in PROBES:
        assert list(probed(name, bad, two_words, good).note) == ["a run diverged"]
    other = build(tmp_path / "other", two_words, copier(1, 1))
    stored = read_weights(weights_path(other))
    write_weights(weights_path(other), replace(stored, vocabulary=stored.vocabulary[::-1]))
    assert "differ in their words" in probed("interpolation", good, two_words, other).note[0]
    assert probed("interpolation", good, two_words).empty


OWN_PROBES = """\
def size(model, splits):
    return model.module.embedding.weight.sum()

def first_word(model, splits):
    def share(rows):
        best = [next(iter(model.next_words(source))) for source in rows.source]
        return (rows.target == best).mean()
    return {"right": {name: share(rows) for name, rows in splits.items()}, "sets": len(splits)}

def picky(model, splits):
    raise NotImplementedError("it needs two layers")

def broken(model, splits):
    return 1 / 0

def wordy(model, splits):
    return "high"
"""


def test_a_users_probe_is_one_function(two_words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(OWN_PROBES)
    run = build(tmp_path / "run", two_words, copier(2, 4))
    assert values(probed("mine.py:size", run, two_words), "size") == [9]
    table = probed("mine.py:first_word", run, two_words)
    assert list(zip(table.measure, table.eval_set, table.value, strict=True)) == [
        *(("right", "validation", 1), ("right", "ood", 0), ("sets", "", 2))
    ]
    assert list(probed("mine.py:picky", run, two_words).note) == ["it needs two layers"]
    with pytest.raises(HorseshoeError, match=r"mine\.py:broken fails .* at line 14"):
        probed("mine.py:broken", run, two_words)
    with pytest.raises(HorseshoeError, match="gave 'high'"):
        probed("mine.py:wordy", run, two_words)

    before = probe_code("mine.py:size")
    (tmp_path / "mine.py").write_text(OWN_PROBES.replace("sum()", "mean()"))
    assert probe_code("mine.py:size") != before and probe_code("heads") == []
    for name, message in {
        "atention": "'attention'",
        "mine.py:sise": "'size'",
        "no.py:f": "no.py",
    }.items():
        with pytest.raises(HorseshoeError, match=message):
            probe_code(name)
