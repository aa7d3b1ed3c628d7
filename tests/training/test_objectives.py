"""What is scored, checked against the trained model asked one sentence at a time."""

import numpy as np
import pandas as pd
import pytest

import horseshoe
from horseshoe.data.store import read_split
from horseshoe.training.runs import read_record
from horseshoe.training.schedule import Schedule
from horseshoe.training.settings import TrainingSettings


def trained(make_job, folder, kind, split, **settings):
    work = make_job(folder, [0], kind, **settings)
    work.run()
    predictions = pd.read_parquet(folder / "seed-0" / "predictions.parquet")
    rows = predictions[predictions.split == split].join(read_split(work.dataset, split), on="row")
    return horseshoe.load_model(folder / "seed-0"), rows


def test_language_predictions_match_greedy_decoding(make_job, datasets, tmp_path):
    # Trained and scored on the same rows, so that some outputs are exactly right.
    work = make_job(
        tmp_path, [0], steps=700, every=700, learning_rate=5e-3, model={"width": 48, "dropout": 0}
    )
    work.run()
    model = horseshoe.load_model(tmp_path / "seed-0")
    objective = work.objective_type(work.dataset, work.settings)
    train = read_split(work.dataset, "train")
    rows = pd.concat(
        [train[train.scored >= 0][:12], objective.held_out["ood"][:12]], ignore_index=True
    )
    objective.held_out["mixed"] = rows
    predictions = objective.predict(model._model, "mixed")
    assert 0 < predictions.exact_match.sum() < len(rows)
    for row, prediction in zip(rows.itertuples(), predictions.itertuples(), strict=True):
        chances = model.next_words(row.source)
        answer = next(word for word in chances if word in {"do", "does", "don't", "doesn't"})
        assert prediction.answer == answer
        assert (prediction.correct, prediction.linear) == (
            answer == row.target.split()[0],
            answer == row.rival,
        )
        assert prediction.correct_in_vocabulary == (next(iter(chances)) == row.target.split()[0])
        assert prediction.exact_match == (model.translate(row.source) == row.target)


def test_the_loss_covers_source_marker_target_and_end(make_job, tmp_path):
    work = make_job(tmp_path)
    objective = work.objective_type(work.dataset, work.settings)
    row, first = read_split(work.dataset, "train").iloc[0], objective.train.take(np.array([0]))
    assert (
        objective.vocabulary.decode(first.tokens.values[0]) == f"<start> {row.source} {row.target}"
    )
    assert objective.vocabulary.decode(first.labels.values[0]) == f"{row.source} {row.target} <end>"


def test_the_acceptors_predictions_are_its_verdicts(make_job, tmp_path):
    model, rows = trained(make_job, tmp_path, "acceptor", "test", steps=300, every=300)
    assert list(rows.accepted) == [model.accepts(r.source, r.target) for r in rows.itertuples()]
    assert (rows.correct == (rows.accepted == rows.label)).all() and rows.accepted.nunique() == 2
    with pytest.raises(horseshoe.HorseshoeError, match="not acceptor"):
        model.translate("a b")
    with pytest.raises(horseshoe.HorseshoeError, match="'z' is not in the model's vocabulary"):
        model.accepts("a z", "e f")


def test_the_translator_keeps_its_best_weights_on_validation(make_job, tmp_path):
    settings = {"steps": 400, "every": 20, "learning_rate": 2e-2, "schedule": "constant"}
    _, rows = trained(make_job, tmp_path, "translator", "validation", **settings)
    curve = pd.read_parquet(tmp_path / "seed-0" / "curves.parquet").set_index("step").accuracy
    assert curve.iloc[-1] < curve.max(), "the choice is not exercised"
    assert (
        curve[read_record(tmp_path / "seed-0")["chosen_step"]] == curve.max() == rows.correct.mean()
    )
    grammar = horseshoe.load_grammar("G")
    assert list(rows.correct) == [grammar.accepts(r.source, r.output) for r in rows.itertuples()]


def test_batches_are_shuffled_epochs(make_job, tmp_path):
    work = make_job(tmp_path)
    examples = work.objective_type(work.dataset, work.settings).train
    first, second = (
        Schedule(work.settings.training, examples).block([0], 0, 25).batches.reshape(2, 100)
    )
    assert sorted(first) == sorted(second) == list(range(100)) and list(first) != list(second)
    by_tokens = Schedule(TrainingSettings(batch_tokens=500, epochs=3), examples)
    assert by_tokens.batch_size * examples.tokens.lengths.mean() == pytest.approx(500, abs=13)
    assert by_tokens.steps == 3 * -(-100 // by_tokens.batch_size)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("linear", [0.75, 0]),
        ("cosine", [0.853553, 0]),
        ("inverse-sqrt", [0.707107, 0.447214]),
        ("constant", [1, 1]),
    ],
)
def test_schedules(make_job, tmp_path, name, expected):
    work = make_job(tmp_path, steps=500, warmup_steps=100, learning_rate=1, schedule=name)
    schedule = Schedule(
        work.settings.training, work.objective_type(work.dataset, work.settings).train
    )
    rates = schedule.rates(np.array([0, 50, 100, 200, 500]))
    assert list(rates) == pytest.approx([0, 0.5, 1, *expected], abs=1e-6)
