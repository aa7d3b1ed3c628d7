"""Final predictions, checked against the trained module asked one sentence at a time."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import horseshoe
from horseshoe.data.store import read_description, read_split, write_dataset
from horseshoe.evaluation.greedy import greedy_matches_classes
from horseshoe.evaluation.predictions import score_run
from horseshoe.models.objectives.objective import Encoded
from horseshoe.training import runs
from horseshoe.training.job import Trainer
from horseshoe.training.settings import RunSettings

RELEASE = Path(__file__).parents[1] / "release"
AUXILIARIES = {"do", "does", "don't", "doesn't"}


def scored(work, split, dataset=None):
    folder, dataset = work.experiment / "seed-0", dataset or work.dataset
    work.run()
    score_run(folder, dataset, {})
    predictions = pd.read_parquet(folder / "predictions.parquet")
    rows = predictions[predictions.split == split].join(read_split(dataset, split), on="row")
    return horseshoe.load_model(folder), rows


@pytest.mark.filterwarnings("ignore:The output for")
@pytest.mark.parametrize("objective", ["language-model", "prefix", "seq2seq"])
def test_predictions_match_greedy_decoding(make_job, tmp_path, objective):
    model = {"width": 48, "dropout": 0}
    work = make_job(
        tmp_path, [0], every=600, model=model, objective=objective, steps=600, learning_rate=5e-3
    )
    # Scored on rows that it trained on, so that some outputs are exactly right.
    train, metadata = read_split(work.dataset, "train"), read_description(work.dataset)
    mixed = pd.concat([train[train.scored >= 0][:10], read_split(work.dataset, "ood")[:6]])
    classes = {
        word: "auxiliary" if word in AUXILIARIES else "other" for word in metadata["vocabulary"]
    }
    metadata |= {"splits": {"mixed": 16}, "word_classes": classes}
    write_dataset(tmp_path / "mixed", {"mixed": mixed}, metadata)
    model, rows = scored(work, "mixed", tmp_path / "mixed")
    assert 0 < rows.exact_match.sum() < len(rows)
    room = 2 * rows.source[rows.output.notna()].str.split().str.len().max()
    for row in rows.itertuples():
        probabilities, target = model.next_words(row.source), row.target.split()
        answer = next(word for word in probabilities if word in AUXILIARIES)
        assert (row.answer, row.correct, row.linear) == (
            answer,
            answer == target[0],
            answer == row.rival,
        )
        assert row.correct_in_vocabulary == (next(iter(probabilities)) == target[0])
        output = model.translate(row.source, beams=1).split()
        assert row.exact_match == (output == target)
        assert pd.isna(row.output) == (row.rival == target[0])
        assert pd.isna(row.output) or row.output.split() == output[:room]
        same_classes = list(map(classes.get, output)) == list(map(classes.get, target))
        assert row.strict == (same_classes and output[0] == target[0])


def test_the_strict_measure_follows_the_greedy_output_through_wrong_words(make_job, tmp_path):
    model, rows = scored(
        make_job(tmp_path, [0], "exact", 200, steps=200, learning_rate=0.01), "ood"
    )
    classes = np.array(
        [{"b": 0, "d": 1, "a": 0, "c": 1}.get(w, 2 + n) for n, w in enumerate(model.vocabulary)]
    )
    sources = [model.encode(f"{source} <SEP>")[1:] for source in rows.source]
    outputs = [model.encode(model.translate(source))[1:] for source in rows.source]
    letters, generator = model.encode("a b c d")[1:], np.random.default_rng(0)
    cases = [
        (s, o, generator.choice(letters, 3).tolist())
        for s, o in zip(sources, outputs, strict=True)
        for _ in range(20)
    ]
    asked = Encoded([s for s, _, _ in cases], [t for _, _, t in cases], [2] * len(cases))
    expected = [np.array_equal(classes[o], classes[t]) and o[2] == t[2] for _, o, t in cases]
    assert sum(right and o != t for right, (_, o, t) in zip(expected, cases, strict=True)) > 10
    assert (
        greedy_matches_classes(model._model, model._objective, asked, classes).tolist() == expected
    )


@pytest.mark.parametrize("objective", ["target-only", "seq2seq"])
def test_exact_match_and_each_rivals_share(make_job, tmp_path, objective):
    work = make_job(tmp_path, [0], "exact", 150, objective=objective, steps=150, learning_rate=0.01)
    model, rows = scored(work, "ood")
    outputs = np.array([model.translate(source, beams=1) for source in rows.source])
    assert rows.correct.tolist() == (outputs == rows.target).tolist()
    assert rows.follows_copy.tolist() == (outputs == rows.rival).tolist()
    assert rows.correct.any() and rows.follows_copy.any() and not rows.follows_unknown.any()


def test_a_minimal_pair_compares_the_correct_token_with_its_foil(make_job, tmp_path):
    model, rows = scored(make_job(tmp_path, [0], "minimal-pair", steps=10), "validation")
    assert rows.correct.nunique() == 2 and "exact_match" not in rows
    for row in rows.itertuples():
        first, second, right, _ = row.target.split()
        probabilities = model.next_words(f"{first} {second}")
        assert row.correct == (probabilities[right] > probabilities[row.foil]) != row.linear


@pytest.mark.parametrize(("objective", "causal"), [("classify", False), ("target-only", True)])
def test_an_acceptors_predictions_match_accepts(make_job, tmp_path, objective, causal):
    work = make_job(tmp_path, [0], "label", 300, {"causal": causal}, objective=objective, steps=300)
    model, rows = scored(work, "test")
    assert list(rows.accepted) == [model.accepts(r.source, r.target) for r in rows.itertuples()]
    assert (rows.correct == (rows.accepted == rows.label)).all() and rows.accepted.nunique() == 2
    with pytest.raises(horseshoe.HorseshoeError, match="not acceptor"):
        model.translate("a b")
    with pytest.raises(horseshoe.HorseshoeError, match="'z' is not in the model's vocabulary"):
        model.accepts("a z", "e f")


def test_a_translator_keeps_its_best_weights_and_load_model_gives_the_same_outputs(
    make_job, tmp_path
):
    settings = {"steps": 400, "learning_rate": 2e-2, "schedule": "constant", "objective": "seq2seq"}
    model, rows = scored(make_job(tmp_path, [0], "valid", 20, **settings), "validation")
    curve = pd.read_parquet(tmp_path / "seed-0" / "curves.parquet").set_index("step").accuracy
    chosen = runs.read_record(tmp_path / "seed-0")["chosen_step"]
    assert chosen < 400, "the choice is not exercised"
    assert curve[chosen] == curve.max() == rows.correct.mean()
    grammar = horseshoe.load_grammar("G")
    assert list(rows.correct) == [grammar.accepts(r.source, r.output) for r in rows.itertuples()]
    assert list(rows.output) == [model.translate(source) for source in rows.source]


def test_further_tests_are_scored_on_final_and_kept_weights(make_job, tmp_path):
    work, folder = make_job(tmp_path, [0], keep_steps=[0, 45]), tmp_path / "seed-0"
    _, rows = scored(work, "ood")
    rows[["source", "target"]].to_csv(tmp_path / "again.tsv", sep="\t", header=False, index=False)
    score_run(folder, work.dataset, {"again-1": str(tmp_path / "again.tsv")})
    found = pd.read_parquet(folder / "tests" / "again-1.parquet")
    blocks = dict(list(found.groupby(["step", "final"])))
    assert list(blocks) == [(0, False), (45, False), (45, True)] and set(found.split) == {"again-1"}
    for column in ("answer", "correct", "linear"):
        assert (
            list(blocks[45, True][column]) == list(blocks[45, False][column]) == list(rows[column])
        )
    untrained = horseshoe.load_model(folder, 0)
    probabilities = [untrained.next_words(source) for source in rows.source]
    assert list(blocks[0, False].answer) == [
        max(AUXILIARIES, key=each.get) for each in probabilities
    ]


@pytest.mark.parametrize("objective", ["prefix", "seq2seq"])
@pytest.mark.parametrize("positions", ["sinusoidal", "rotary", "learned"])
def test_a_test_file_may_have_longer_rows_than_the_dataset(
    make_job, tmp_path, positions, objective
):
    work = make_job(
        tmp_path, [0], "valid", model={"positions": positions}, objective=objective, steps=2
    )
    work.run()
    ((source, target),) = horseshoe.load_grammar("G").sample(1, length=40)
    (tmp_path / "long.tsv").write_text(f"{source}\t{target}\n")
    arguments = (tmp_path / "seed-0", work.dataset, {"long": str(tmp_path / "long.tsv")})
    if positions == "learned":
        with pytest.raises(horseshoe.HorseshoeError, match=r"long.tsv: .*learned \d+ positions"):
            score_run(*arguments)
    else:
        score_run(*arguments)
        assert len(pd.read_parquet(tmp_path / "seed-0" / "tests" / "long.parquet")) == 1


def test_a_diverged_run_has_no_predictions(make_job, tmp_path):
    work = make_job(tmp_path, [0], learning_rate=1e30, clip=None)
    work.run()
    score_run(tmp_path / "seed-0", work.dataset, {})
    assert pd.read_parquet(tmp_path / "seed-0" / "predictions.parquet").empty


def released(study, tmp_path):
    answers = json.loads((RELEASE / "answers.json").read_text())[study]
    folder = shutil.copytree(RELEASE / "project" / answers["folder"], tmp_path / "seed-0")
    (dataset,) = (RELEASE / "project" / "results" / "datasets").glob(f"{study}-*")
    return answers, folder, dataset


@pytest.mark.parametrize("study", ["own", "translate", "accept"])
def test_released_weights_give_the_released_predictions_and_answers(study, tmp_path):
    answers, folder, dataset = released(study, tmp_path)
    before = pd.read_parquet(folder / "predictions.parquet")
    score_run(folder, dataset, {})
    pd.testing.assert_frame_equal(pd.read_parquet(folder / "predictions.parquet"), before)
    model = horseshoe.load_model(folder)
    assert model.kind == answers["kind"]
    for name, arguments, answer in answers["calls"]:
        assert getattr(model, name)(*arguments) == pytest.approx(answer, abs=1e-6)


@pytest.mark.parametrize("backend", ["auto", "plain"])
def test_a_released_checkpoint_resumes(tmp_path, backend):
    answers, folder, dataset = released("cut", tmp_path)
    training = {"steps": 40, "warmup_steps": 10, "learning_rate": 1e-2, "precision": "float64"}
    settings = RunSettings(
        model={"layers": 1, "width": 8, "heads": 2, "feed_forward": 16},
        training=training | {"backend": backend},
        evaluation={"every": 10},
    )
    Trainer(settings, dataset, tmp_path, [0]).run()
    assert [part["from_step"] for part in runs.read_record(folder)["computed"]] == [0, 25]
    losses = pd.read_parquet(folder / "curves.parquet").eval_loss
    assert sorted(losses) == pytest.approx(sorted(answers["eval_loss"]), rel=1e-9)
