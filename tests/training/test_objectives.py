"""What each objective reads and predicts, and that each trains on every kind of dataset."""

import numpy as np
import pandas as pd
import pytest

from horseshoe.data.store import write_dataset
from horseshoe.errors import HorseshoeError
from horseshoe.evaluation.predictions import score_run
from horseshoe.models.objectives import OBJECTIVES, objective_type
from horseshoe.models.objectives.tokenizer import Tokenizer
from horseshoe.training.data import TrainingData
from horseshoe.training.scores import GRADERS
from horseshoe.training.settings import RunSettings


def laid_out(objective, rows):
    words = list("abcxyz")
    tokenizer = Tokenizer(objective, [*objective_type(objective).special_tokens, *words], False)
    frame = pd.DataFrame(rows, columns=["source", "target", "scored"])
    examples = tokenizer.objective.examples(tokenizer.encode(frame))
    names = [*tokenizer.vocabulary.tokens, "_"]

    def texts(padded):
        rows = zip(padded.values, padded.lengths, strict=True)
        return [" ".join(names[number] for number in row[:length]) for row, length in rows]

    return examples, texts


@pytest.mark.parametrize(
    ("objective", "source", "tokens", "labels", "prefixes"),
    [
        ("language-model", None, "<start> a b x y", "a b x y <end>", None),
        ("target-only", None, "<start> a b x y", "_ _ x y <end>", None),
        ("prefix", None, "<start> a b x y", "_ _ x y <end>", [3, 2]),
        ("seq2seq", ["a b <end>", "c <end>"], "<start> x y", "x y <end>", None),
        ("classify", None, "<CLS> a b", "y", None),
    ],
)
def test_what_is_read_and_what_is_predicted(objective, source, tokens, labels, prefixes):
    examples, texts = laid_out(objective, [("a b", "x y", 1), ("c", "z", -1)])
    assert (texts(examples.tokens)[0], texts(examples.labels)[0]) == (tokens, labels)
    assert (examples.source and texts(examples.source)) == source
    assert np.array_equal(examples.prefixes, prefixes)
    assert len(examples) == (1 if objective == "classify" else 2)


@pytest.mark.parametrize(
    ("objective", "tokens", "labels"),
    [
        ("language-model", "<start> a b x y", "a b x y <end>"),
        ("target-only", "<start> a b x y", "_ _ x y <end>"),
        ("classify", "<CLS> a b", "x"),
    ],
)
def test_a_row_without_a_source_is_split_before_its_scored_token(objective, tokens, labels):
    examples, texts = laid_out(objective, [("", "a b x y", 2)])
    assert (texts(examples.tokens), texts(examples.labels)) == ([tokens], [labels])


@pytest.mark.parametrize(
    ("score", "objective", "separated"),
    [
        ("first-word", "language-model", False),
        ("minimal-pair", "prefix", False),
        ("exact", "target-only", True),
        ("exact", "seq2seq", False),
        ("valid", "language-model", True),
    ],
)
def test_a_separator_is_added_only_if_the_end_of_a_source_is_unmarked(
    make_job, score, objective, separated
):
    work = make_job(None, score=score, objective=objective)
    data = TrainingData(work.dataset, work.settings)
    assert ("<SEP>" in data.vocabulary.decode(data.train.tokens.values[0])) == separated


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("score", GRADERS)
def test_every_objective_on_every_dataset(make_job, tmp_path, score, objective):
    model = {"positions": "learned"}  # these fail if too few positions are reserved
    work = make_job(
        tmp_path, [0], score, 20, model, objective=objective, steps=20, learning_rate=0.01
    )
    if objective == "classify" and score in ("exact", "valid"):
        with pytest.raises(HorseshoeError, match="answers with one word"):
            work.run()
        return
    work.run()
    score_run(tmp_path / "seed-0", work.dataset, {})
    curves = pd.read_parquet(tmp_path / "seed-0" / "curves.parquet")
    predictions = pd.read_parquet(tmp_path / "seed-0" / "predictions.parquet")
    losses = curves[curves.eval_set == "validation"].eval_loss
    assert losses.iloc[-1] < losses.iloc[0]
    final = curves.groupby("eval_set").accuracy.agg("max" if score == "valid" else "last")
    whole = predictions.groupby("split").correct.mean()
    shared = {"first-word": 2, "minimal-pair": 2, "exact": 3, "valid": 1, "label": 2}[score]
    assert (final - whole).dropna().tolist() == [0] * shared


def test_exact_match_takes_fewer_rows_of_long_ood_sets_and_says_so(tmp_path, capsys):
    short = pd.DataFrame({"source": ["a"] * 600, "target": "a", "scored": 0})
    splits = {
        "train": short,
        "validation": short,
        "ood": short.assign(target="a a a"),
        "far": short,
    }
    metadata = {
        "recipe": {"task": None},
        "vocabulary": ["a"],
        "score": "exact",
        "ood": ["ood", "far"],
    }
    write_dataset(tmp_path, splits, metadata)
    TrainingData(tmp_path, RunSettings(evaluation={"ood_rows": None}))
    TrainingData(tmp_path, RunSettings(evaluation={"ood_rows": 100}))
    assert not capsys.readouterr().err
    TrainingData(tmp_path, RunSettings())
    assert "184 rows of ood, 184 rows of far" in capsys.readouterr().err  # 1,100 words / 6
