"""Datasets from a function, the task `brackets`, and tasks without an OOD set."""

from collections import Counter
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest

import horseshoe
from horseshoe.analysis.tables import study_of
from horseshoe.data.dataset import make_splits
from horseshoe.data.generated.brackets import _nested
from horseshoe.data.settings import DataSettings
from horseshoe.errors import HorseshoeError
from horseshoe.plan.plan import Plan

ADDITION = """
from pathlib import Path

def rows(rng, modulus, ood=False):
    Path("called").touch()
    pairs = rng.permutation([(a, b) for a in range(modulus) for b in range(modulus)])
    rows = [{"source": [a, "+", b, "="], "target": (a + b) % modulus, "size": a} for a, b in pairs]
    return {"train": rows[20:], "validation": rows[:10]} | ({"ood": rows[10:20]} if ood else {})
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("addition.py").write_text(ADDITION)


def config(**definition):
    return {
        "studies": ["mine"],
        "seeds": 2,
        "model": {"layers": 1, "width": 8, "heads": 2},
        "training": {"steps": 6, "warmup_steps": 1},
        "evaluation": {"every": 1},
        "define": {"mine": definition},
    }


def test_a_generator_runs_only_in_its_job_and_a_grid_varies_its_options(run_stages):
    data = {"generator": "addition.py:rows", "options": {"ood": True}}
    values = config(data=data, grid={"data.options.modulus": [9, 10]})
    planned = set(Plan(values).datasets)
    assert len(planned) == 2 and not Path("called").exists()
    run_stages(values)
    runs = horseshoe.load_tables("results/mine")["runs"]
    assert set(runs["data.options.modulus"]) == {9, 10} and "ood" in set(runs.eval_set)
    Path("addition.py").write_text(ADDITION + "# a comment\n")
    assert set(Plan(values).datasets) == planned
    Path("addition.py").write_text(ADDITION.replace("a + b", "a * b"))
    assert set(Plan(values).datasets).isdisjoint(planned)


@pytest.mark.parametrize("source", ["generator", "files"])
def test_without_an_ood_set_the_focus_is_validation_and_train_has_a_curve(source, run_stages):
    data = {"generator": "addition.py:rows", "options": {"modulus": 9}}
    if source == "files":
        for name, rows in make_splits(DataSettings(**data))[0].items():
            rows[["source", "target"]].to_csv(f"{name}.csv", index=False)
        data = {"task": None, "files": {name: f"{name}.csv" for name in ("train", "validation")}}
    claim = {"claim": "It does not generalise", "below": 0.9}
    run_stages(config(data=data, claims=[claim], learned_above=0), figures=True)
    tables = horseshoe.load_tables("results/mine")
    assert set(tables["curves"].eval_set) == {"train", "validation"}
    assert tables["runs"].query("eval_set == 'validation'").total_variation.notna().all()
    assert study_of(tables).focus == "validation" and tables["claims"].value.item() < 0.9


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("[]", "gave a list"),
        ("{'train': ROWS}", "no split 'validation', but train"),
        ("{'train': ROWS, 'validation': []}", r"\(validation\): has no rows"),
        ("{'train': ROWS, 'validation': ROWS, '../up': ROWS}", "Name it in letters"),
        ("{'train': ROWS, 'validation': ['a b']}", "is no frame or list of dicts"),
        ("{'train': ROWS, 'validation': [{'x': 'a', 'y': 'b'}]}", r"\(validation\).*source"),
        ("{'train': ROWS, 'validation': ROWS}", "also in training"),
        ("1 / 0", "at line 3"),
    ],
)
def test_a_faulty_generator_is_named_with_its_fault(body, message):
    rows = "[{'source': 'a', 'target': 'b'}, {'source': 'b', 'target': 'a'}]"
    Path("bad.py").write_text(f"ROWS = {rows}\ndef rows(rng):\n    return {body}\n")
    with pytest.raises(HorseshoeError, match=rf"bad.py:rows.*{message}"):
        make_splits(DataSettings(generator="bad.py:rows"))


def test_a_later_task_or_generator_replaces_an_earlier_one():
    values = config(conditions=[{"name": "own"}, {"name": "task", "data": {"task": "question"}}])
    values["data"] = {"generator": "addition.py:rows", "options": {"modulus": 9}}
    recipes = [spec.recipe for spec in Plan(values).datasets.values()]
    assert [(r.task, r.generator) for r in recipes] == [
        (None, "addition.py:rows"),
        ("question", None),
    ]


def test_brackets_are_as_published():
    recipe = DataSettings(task="brackets", train_rows=4000, validation_rows=200, ood_rows=1000)
    splits, metadata = make_splits(recipe)
    assert list(metadata["rivals"]) == ["equal-count", "first-symbol"] and not metadata["left_out"]
    every = [source for rows in splits.values() for source in rows.source]
    assert len(every) == len(set(every)) == 5200
    for name, rows in splits.items():
        depths = [
            list(accumulate(1 if s == "(" else -1 for s in t.split()[:-1])) for t in rows.source
        ]
        equal = np.array([depth[-1] == 0 for depth in depths])
        nested = equal & np.array([min(depth) >= 0 for depth in depths])
        assert list(rows.target) == list(map(str, nested)) and list(rows.rival) == list(
            map(str, equal)
        )
        assert (nested.mean(), equal.mean()) == ((0, 1) if name == "ood" else (0.5, 0.5))
        assert np.mean(list(map(len, depths))) == pytest.approx(21, abs=0.9)
    assert splits["ood"]["rival:first-symbol"].eq("False").mean() == pytest.approx(0.55, abs=0.04)


def test_nested_strings_of_a_length_are_equally_likely():
    counts = Counter(map(tuple, _nested(np.random.default_rng(0), 14_000, pairs=4)))
    assert len(counts) == 14 and 880 < min(counts.values()) <= max(counts.values()) < 1120
