"""Damaged weights are never used, and a run is scored by the model that trained."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from horseshoe import HorseshoeError, load_model
from horseshoe.engines.predictor import FastPredictor
from horseshoe.evaluation.predictions import score_run
from horseshoe.evaluation.probes.probed import ProbedRun
from horseshoe.models import transformer
from horseshoe.models.objectives.tokenizer import Tokenizer
from horseshoe.models.search import log_softmax
from horseshoe.models.weights import initial_weights
from horseshoe.training.agreement import check_engines
from horseshoe.training.scores import MinimalPair
from horseshoe.training.settings import RunSettings

DAMAGE = {
    "zeroed": lambda raw: raw[:-8192] + bytes(8192),
    "one bit": lambda raw: raw[:-1] + bytes([raw[-1] ^ 1]),
    "cut": lambda raw: raw[:-100],
    "empty": lambda _: b"",
    "a word": lambda raw: raw.replace(b"yak", b"yam"),
    "a type": lambda raw: raw.replace(b"F32", b"I32", 1),
    "the format": lambda raw: raw.replace(b'format\\": 3', b'format\\": 2'),
}


def trained(make_job, folder, **settings):
    job = make_job(folder, [0], learning_rate=0.01, **settings)
    job.run()
    return folder / "seed-0", job.dataset


def drop_checksum(path):
    with safe_open(path, "numpy") as file:
        metadata = json.loads(file.metadata()["horseshoe"]) | {"format": 2}
    del metadata["checksum"]
    save_file(load_file(path), path, {"horseshoe": json.dumps(metadata)})


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_weights_are_neither_scored_nor_loaded(make_job, tmp_path, damage):
    folder, dataset = trained(make_job, tmp_path)
    path = folder / "weights.safetensors"
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    for use in (lambda: score_run(folder, dataset, {}), lambda: load_model(folder)):
        with pytest.raises(HorseshoeError, match=r"is damaged.* Restore it from a copy, or delete"):
            use()
    assert not (folder / "predictions.parquet").exists()


@pytest.mark.parametrize("score", ["first-word", "minimal-pair", "exact"])
def test_weights_without_a_checksum_must_give_their_runs_loss(make_job, tmp_path, score):
    folder, dataset = trained(make_job, tmp_path, score=score)
    path = folder / "weights.safetensors"
    drop_checksum(path)
    score_run(folder, dataset, {})
    path.write_bytes(DAMAGE["zeroed"](path.read_bytes()))
    with pytest.raises(HorseshoeError, match="where its run had"):
        score_run(folder, dataset, {})


def edit_feed_forward(monkeypatch, activation):
    def forward(self, x):
        return self.dropout(self.down(self.inner_dropout(activation(self.up(x)))))

    monkeypatch.setattr(transformer.FeedForward, "forward", forward)


@pytest.mark.parametrize("training", [{"backend": "plain"}, {"optimizer": "RMSprop"}])
def test_a_plain_run_is_scored_by_its_module(make_job, tmp_path, monkeypatch, training):
    edit_feed_forward(monkeypatch, lambda x: -9 * x.tanh())
    folder, dataset = trained(make_job, tmp_path, **training)
    score_run(folder, dataset, {})
    last = pd.read_parquet(folder / "curves.parquet").query("step == 45").set_index("eval_set")
    accuracies = pd.read_parquet(folder / "predictions.parquet").groupby("split").correct.mean()
    assert accuracies.to_dict() == last.accuracy[accuracies.index].to_dict()
    run = ProbedRun(folder, dataset)
    loss = run.samples["validation"].grade(run.model_with(run.stored.weights)).loss.mean()
    assert loss == pytest.approx(last.eval_loss["validation"])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"backend": "torch", "objective": "prefix", "model": {"positions": "alibi"}},
        {"score": "valid", "objective": "seq2seq", "model": {"norm": "pre"}},
        {"score": "label", "objective": "classify", "model": {"causal": False}},
    ],
)
def test_fast_engines_are_refused_once_the_module_differs(make_job, monkeypatch, settings):
    job = make_job(None, **settings)
    check_engines(job.settings, job.dataset)
    edit_feed_forward(monkeypatch, lambda x: x.relu() + 1e-4 * x)
    with pytest.raises(HorseshoeError, match=r"training\.backend: plain"):
        check_engines(job.settings, job.dataset)


def test_minimal_pairs_are_graded_without_keeping_all_logits_in_memory():
    words, generator = [f"w{number}" for number in range(20_000)], np.random.default_rng(0)
    drawn = generator.choice(words, (1000, 4))
    rows = pd.DataFrame({"source": "", "target": map(" ".join, drawn[:, :3]), "foil": drawn[:, 3]})
    tokenizer = Tokenizer("language-model", ["<start>", "<end>", *words], False)
    settings = RunSettings(model={"layers": 1, "width": 8, "heads": 2})
    architecture = settings.architecture(len(words) + 2, 6)
    model = FastPredictor(architecture, initial_weights(architecture, generator))
    measure = MinimalPair(rows.assign(scored=2), tokenizer, {}, 1)
    tracemalloc.start()
    grades = measure.grade(model)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    logits = model.last_logits(measure.examples)
    assert peak < logits.nbytes / 2
    assert np.array_equal(grades.loss, -log_softmax(logits)[np.arange(1000), measure.gold])
    assert np.array_equal(grades.best, logits.argmax(-1))
