import subprocess
import sys

import pandas as pd
import pytest

from horseshoe.errors import HorseshoeError
from horseshoe.settings import validate
from horseshoe.training.settings import RunSettings


@pytest.mark.parametrize(
    ("model", "training", "message"),
    [
        ({"causal": False}, {}, "would show the model the words"),
        ({"causal": False, "type": "gru"}, {"objective": "classify"}, "only a transformer"),
        ({"type": "lstm"}, {"objective": "prefix"}, "attends both ways"),
        ({"type": "own.py:Net"}, {"objective": "seq2seq"}, "needs an encoder"),
        ({"options": {"depth": 2}}, {}, "options go to your own class"),
        ({"type": "transfomer"}, {}, "Did you mean 'transformer'"),
        ({}, {"objective": "seq-2-seq"}, "Did you mean 'seq2seq'"),
        ({}, {"optimizer": "RMSProb"}, "Did you mean 'RMSprop'"),
        ({}, {"optimizer_options": {"lr": 1}}, "Use training.learning_rate"),
    ],
)
def test_impossible_settings_are_refused_with_a_message(model, training, message):
    with pytest.raises(HorseshoeError, match=message):
        validate(RunSettings, {"model": model, "training": training}, "config")


def test_names_take_any_letter_case_and_a_gru_needs_no_heads():
    settings = RunSettings(model={"type": "GRU", "width": 50}, training={"optimizer": "sgd"})
    assert (settings.model.type, settings.training.optimizer) == ("gru", "SGD")


@pytest.mark.parametrize(
    ("model", "training", "key", "other"),
    [
        ({"positions": "rotary"}, {}, "model.position_scale", 0.5),
        ({"inner_dropout": 0.1}, {}, "model.inner_dropout", None),
        ({"feed_forward": 64}, {}, "model.feed_forward", None),
        ({"type": "gru"}, {}, "model.heads", 4),
        ({"type": "lstm"}, {}, "model.norm", "pre"),
        ({"type": "own.py:Bag"}, {}, "model.dropout", 0.5),
        ({"dropout": 0}, {}, "training.dropout_seed", 5),
        ({}, {"optimizer": "SGD"}, "training.beta1", 0.5),
        ({}, {"optimizer": "AdamW"}, "training.optimizer", "Adam"),
        ({}, {"optimizer_options": {"eps": 0.1}}, "training.epsilon", 0.5),
        ({}, {"epochs": 1}, "training.steps", 99),
        ({}, {"batch_tokens": 50}, "training.batch_size", 3),
        ({}, {"warmup_steps": 8}, "training.schedule", "cosine"),
    ],
)
def test_a_key_said_to_have_no_effect_has_none(make_job, own_code, model, training, key, other):
    sections = {"model": model, "training": {"steps": 7} | training}
    section, name = key.split(".")
    changed = sections | {section: sections[section] | {name: other}}
    jobs = [
        make_job(own_code / str(n), [0], model=each["model"], **each["training"])
        for n, each in enumerate([sections, changed])
    ]
    assert key in jobs[0].settings.ineffective(searched=False)
    assert key not in RunSettings().ineffective(searched=False)
    for work in jobs:
        work.run()
    first, second = (
        pd.read_parquet(work.experiment / "seed-0" / "curves.parquet") for work in jobs
    )
    assert first.eval_loss.tolist() == second.eval_loss.tolist()


def test_beams_has_an_effect_only_when_a_grammar_is_translated():
    assert list(RunSettings().ineffective(searched=False)) == ["evaluation.beams"]
    assert list(RunSettings().ineffective(searched=True)) == ["evaluation.ood_rows"]


def test_settings_are_light_and_the_kernels_train_and_score_without_torch(datasets, tmp_path):
    script = f"""
import sys
from pathlib import Path
from horseshoe.models.weights import parameter_count
from horseshoe.training.settings import RunSettings
assert not {{"torch", "pandas"}} & sys.modules.keys()
from horseshoe.training.job import Trainer
assert not any(name.startswith("horseshoe.evaluation") for name in sys.modules)
from horseshoe.evaluation.predictions import score_run
for score, objective in [("first-word", "prefix"), ("valid", "seq2seq")]:
    dataset, folder = Path({str(datasets)!r}) / score, Path({str(tmp_path)!r}) / score
    settings = RunSettings(model={{"width": 8}}, training={{"steps": 2, "objective": objective}})
    Trainer(settings, dataset, folder, [0]).run()
    score_run(folder / "seed-0", dataset, {{}}, 0)  # for `valid`, this runs a beam search
    assert '"backend": "native"' in (folder / "seed-0" / "run.json").read_text()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
