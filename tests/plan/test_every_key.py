"""No key is ignored in silence: each changes the outcome, is refused, or says how jobs run."""

import pandas as pd
import pytest

from horseshoe.errors import HorseshoeError
from horseshoe.plan.checks import RESTATED
from horseshoe.plan.conditions import nest
from horseshoe.plan.config import Config, Definition, Sections, merge
from horseshoe.plan.plan import Plan
from horseshoe.training.settings import OPERATIONAL

BASE = {
    "studies": ["s"],
    "seeds": 1,
    "data": {"train_rows": 60, "validation_rows": 6, "ood_rows": 9},
    "pairs": {
        "train_rows": 20,
        "validation_rows": 6,
        "test_rows": 6,
        "train_lengths": [2, 4],
        "test_lengths": [3, 5],
    },
    "model": {"layers": 1, "width": 8, "heads": 2},
    "training": {"steps": 4, "warmup_steps": 1, "learning_rate": 0.05},
    "evaluation": {"every": 2},
    "define": {"s": {}},
}
ROW = "the yak {} sleep . quest\t{} the yak sleep ?\n"
FILES = {
    "a.tsv": ROW.format("does", "does") + ROW.format("doesn't", "doesn't"),
    "b.tsv": ROW.format("does", "does").replace("sleep", "sleep sleep"),
    "c.tsv": ROW.format("doesn't", "doesn't").replace("sleep", "sleep sleep"),
    "made.py": "def rows(rng, size=8):\n"
    "    made = [{'source': 'a ' * n + '?', 'target': n % 2} for n in range(1, size)]\n"
    "    return {'train': made[2:], 'validation': made[:2]}\n",
    "term.py": "def term(module, tokens, logits, rows):\n    return logits.square().mean()\n",
    "own.py": "from torch import nn\n\ndef Own(size, width=4):\n"
    "    return nn.Sequential(nn.Embedding(size, width), nn.Linear(width, size))\n",
}
FILES_ALONE = {
    "data": {"task": None, "files": {"train": "a.tsv", "validation": "b.tsv", "ood": "c.tsv"}}
}
TRANSLATOR = {"kind": "translator"}
ACCEPTOR = {"kind": "acceptor", "pairs": {"negatives": "random"}}

# For each key, another value, and any changes to the study under which it matters.
CHANGES = {
    "data.task": ["passive"],
    "data.generator": ["made.py:rows"],
    "data.options": [{"size": 9}, {"data": {"generator": "made.py:rows"}}],
    "data.train_rows": [61],
    "data.validation_rows": [7],
    "data.ood_rows": [10],
    "data.shares": [{"decl": 10}],
    "data.drop": [["decl"]],
    "data.diversity": [1],
    "data.disambiguating": [5],
    "data.seed": [1],
    "data.files": [{"validation": "a.tsv"}],
    "data.score": ["exact", FILES_ALONE],
    "data.tokens": ["characters", merge(FILES_ALONE, {"data": {"score": "exact"}})],
    "data.tests": [{"more": "a.tsv"}, {"data": {"train_rows": 400}}],
    "pairs.grammar": [{"generate": {"seed": 1}}, TRANSLATOR],
    "pairs.negatives": ["G6", ACCEPTOR],
    "pairs.train_rows": [22, TRANSLATOR],
    "pairs.validation_rows": [8, TRANSLATOR],
    "pairs.test_rows": [8, TRANSLATOR],
    "pairs.train_lengths": [[3, 5], TRANSLATOR],
    "pairs.test_lengths": [[6, 7], TRANSLATOR],
    "pairs.near_miss_rows": [2, ACCEPTOR],
    "pairs.seed": [1, TRANSLATOR],
    "pairs.files": [{"test": "a.tsv"}, ACCEPTOR],
    "model.type": ["gru"],
    "model.options": [{"width": 5}, {"model": {"type": "own.py:Own"}}],
    "model.layers": [2],
    "model.width": [12],
    "model.heads": [4],
    "model.feed_forward": [8],
    "model.dropout": [0.2],
    "model.inner_dropout": [0],
    "model.positions": ["rotary"],
    "model.position_scale": [2],
    "model.norm": ["pre"],
    "model.causal": [False, {"model": {"layers": 2}, "training": {"objective": "classify"}}],
    "model.init": ["fairseq"],
    "training.objective": ["prefix"],
    "training.steps": [5],
    "training.epochs": [1],
    "training.batch_size": [3],
    "training.batch_tokens": [60],
    "training.optimizer": ["SGD"],
    "training.optimizer_options": [{"momentum": 0.9}, {"training": {"optimizer": "SGD"}}],
    "training.learning_rate": [0.01],
    "training.warmup_steps": [2],
    "training.schedule": ["constant"],
    "training.beta1": [0.5],
    "training.beta2": [0.5],
    "training.epsilon": [0.01],
    "training.weight_decay": [0.1],
    "training.clip": [0.01],
    "training.label_smoothing": [0.1],
    "training.give_up_below": [1],
    "training.extra_loss": ["term.py:term"],
    "training.precision": ["float64"],
    "training.weights_seed": [9],
    "training.order_seed": [9],
    "training.dropout_seed": [9],
    "evaluation.every": [1],
    "evaluation.validation_rows": [2],
    "evaluation.ood_rows": [2],
    "evaluation.beams": [1, TRANSLATOR],
}
# Keys outside the sections, which change the study that analysis is given.
STUDY_CHANGES = {
    "question": "Why?",
    "like": "original",
    "kind": "translator",
    "seeds": 2,
    "conditions": [{"name": "a"}],
    "grid": {"model.layers": [1]},
    "highlight_seeds": 2,
    "focus": "validation",
    "learned_above": 0.9,
    "stability_from": 0,
    "figures": ["examples"],
    "log_steps": True,
    "labels": {"s": "Mine"},
    "sources": ["A paper"],
    "claims": [{"claim": "High", "above": 0.5}],
    "forks": {"steps": [2]},
    "probes": ["heads"],
    "pretrain": {"training": {"steps": 2}},
    "overrides": {"s": {"model.layers": 2}},
}
CONFIG_CHANGES = {
    "studies": ["original"],
    "seeds": 2,
    "define": {"s": {"seeds": 2}},
    "stable_below": 0.1,
    "stability_from": "1/4",
}
REFUSED_ALONE = {"source": "pairs", "highlight": ["other"]}
# These need stored files or a command, and have tests of their own.
TESTED_APART = {"model.weights", "model.revision"}
HOW_JOBS_RUN = {"resources", "keep_finished_runs", *(f"training.{key}" for key in OPERATIONAL)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("keys")
    for name, text in FILES.items():
        (path / name).write_text(text)
    return path


@pytest.fixture(autouse=True)
def inside(folder, monkeypatch):
    monkeypatch.chdir(folder)


def config(study):
    return merge(BASE, {"define": {"s": study}})


def test_every_key_of_the_typed_config_is_accounted_for():
    sections = {f"{name}.{key}" for name, block in Sections() for key in type(block).model_fields}
    assert sections == CHANGES.keys() | TESTED_APART | {key for key in HOW_JOBS_RUN if "." in key}
    assert Definition.model_fields.keys() - Sections.model_fields.keys() == {
        *STUDY_CHANGES,
        *REFUSED_ALONE,
        "tune",
    }
    top = Config.model_fields.keys() - Sections.model_fields.keys()
    assert top == CONFIG_CHANGES.keys() | {key for key in HOW_JOBS_RUN if "." not in key}


@pytest.mark.parametrize("key", CHANGES)
def test_a_key_changes_what_is_computed(run_stages, key):
    def outcome(study):
        (run,) = run_stages(config(study), tables=False).studies["s"].runs
        paths = [f"{run.folder}/{name}.parquet" for name in ("curves", "predictions")]
        return [pd.read_parquet(path).to_csv() for path in [*paths, *run.tests.values()]]

    value, study = [*CHANGES[key], {}][:2]
    assert outcome(study) != outcome(merge(study, nest(key, value)))


def test_the_other_keys_change_the_study_or_are_refused():
    studies = Plan(BASE).studies
    for key, value in STUDY_CHANGES.items():
        assert Plan(config({key: value})).studies != studies, key
    for key, value in CONFIG_CHANGES.items():
        assert Plan(merge(BASE, {key: value})).studies != studies, key
    for key, value in REFUSED_ALONE.items():
        with pytest.raises(HorseshoeError):
            Plan(config({key: value, "data": {"seed": 1}}))


@pytest.mark.parametrize(
    ("key", "values", "study"),
    [
        ("model.inner_dropout", [None, 0.1], {}),
        ("model.feed_forward", [None, 32], {}),
        ("model.position_scale", [1, 2], {"model": {"positions": "rotary"}}),
        ("model.heads", [2, 4], {"model": {"type": "gru"}}),
        ("training.beta1", [0.5, 0.9], {"training": {"optimizer": "SGD"}}),
        ("training.dropout_seed", [1, 2], {"model": {"dropout": 0}}),
        ("evaluation.beams", [1, 2], {}),
        ("data.validation_rows", [5, 6], {"data": {"files": {"validation": "a.tsv"}}}),
    ],
)
def test_a_key_without_effect_is_refused_in_a_grid_and_named_elsewhere(key, values, study):
    with pytest.raises(HorseshoeError, match=f"count twice. {key} has no effect"):
        Plan(config(study | {"grid": {key: values}}))
    plans = [Plan(config(merge(study, nest(key, value)))) for value in values]
    named = any(f"{key} has no effect" in text for plan in plans for text in plan.warnings)
    assert named != (key in RESTATED)


@pytest.mark.parametrize(("key", "other"), [("steps", "epochs"), ("batch_size", "batch_tokens")])
def test_the_later_of_two_alternatives_wins(key, other):
    plan = Plan(config({"training": {other: 50}, "grid": {f"training.{key}": [2, 3]}}))
    found = [spec.settings.training for spec in plan.experiments.values()]
    assert [(getattr(each, key), getattr(each, other)) for each in found] == [(2, None), (3, None)]
