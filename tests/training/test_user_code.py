"""A user's own class: its identity, its faults, and loading it again."""

import re
import shutil
import warnings
from pathlib import Path

import pandas as pd
import pytest
import torch

import horseshoe
from horseshoe.errors import HorseshoeError
from horseshoe.evaluation.predictions import score_run
from horseshoe.training import runs
from horseshoe.training.settings import RunSettings

DOCS = Path(__file__).parents[2] / "docs"
OWN = {"type": "own.py:Bag"}


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def test_identity_covers_the_file_and_its_imports_but_no_comment(own_code):
    settings = RunSettings(model=OWN)
    before = settings.user_code()
    assert list(before) == ["own.py", "own_parts.py"]
    edit(own_code / "own.py", "import torch\n", "# A note.\r\nimport torch  # and another\r\n\r\n")
    assert settings.user_code() == before
    edit(own_code / "own_parts.py", "8", "16")
    assert settings.user_code() != before
    assert (
        RunSettings(training={"optimizer": "own.py:two_rates"}).user_code() == settings.user_code()
    )
    assert RunSettings().user_code() == {}


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("absent.py:Bag", "absent.py: cannot be read"),
        ("own.py:Bags", "defines no 'Bags'. Did you mean 'Bag'"),
        ("broken.py:Bag", "broken.py:2: not valid Python"),
    ],
)
def test_a_bad_reference_is_refused_without_executing_the_file(own_code, reference, message):
    (own_code / "broken.py").write_text("x = 1\nclass Bag(:\n")
    with pytest.raises(HorseshoeError, match=message):
        RunSettings(model={"type": reference}).user_code()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fault": "leak"}, "sees later tokens"),
        ({"fault": "hidden-leak"}, "sees later tokens"),
        ({"fault": "batch-norm"}, "sees later tokens"),
        ({"fault": "length"}, "sees later tokens"),
        ({"fault": "shape"}, r"returns shape \[3, \d+\] for tokens"),
        ({"fault": "tuple"}, "returns tuple"),
        ({"fault": "crash"}, r"fails on tokens of shape .* at line 28 \(RuntimeError"),
        ({"depth": 2}, "unexpected keyword argument 'depth'"),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_a_faulty_class_is_refused_before_training(make_job, own_code, options, message):
    with pytest.raises(HorseshoeError, match=message):
        make_job(own_code / "run", [0], model=OWN | {"options": options}, keep_steps=[0]).run()
    assert not list(own_code.rglob("*.safetensors"))


@pytest.fixture
def own_run(make_job, own_code):
    work = make_job(own_code / "results" / "runs" / "own", [0], model=OWN, steps=3)
    work.run()
    score_run(work.experiment / "seed-0", work.dataset, {})
    return work.experiment / "seed-0"


def test_a_users_model_loads_from_anywhere(own_run, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    generator = torch.get_rng_state()
    model = horseshoe.load_model(own_run)
    assert torch.equal(generator, torch.get_rng_state())
    assert type(model.module).__name__ == "Bag"
    assert runs.read_record(own_run)["parameters"] == 17 * len(model.vocabulary) + 16
    logits, cache = model.run_with_cache("the yak")
    assert torch.equal(cache["out"], logits) and cache["embedding"].shape == (1, 3, 8)


@pytest.mark.parametrize("file", ["own.py", "own_parts.py"])
def test_a_changed_file_is_never_executed(own_run, own_code, file):
    with (own_code / file).open("a") as code:
        code.write("open('executed', 'w')\n")
    with pytest.raises(HorseshoeError, match="has changed since"):
        horseshoe.load_model(own_run)
    assert not (own_code / "executed").exists()


def test_code_that_lies_in_the_run_is_never_executed(own_run, own_code, monkeypatch):
    for name in ("own.py", "own_parts.py"):
        shutil.move(own_code / name, own_run)
    monkeypatch.chdir(own_run)
    with pytest.raises(HorseshoeError, match="a run holds no code"):
        horseshoe.load_model(own_run)


def test_the_manuals_class_trains_and_its_notebook_runs(make_job, own_code, monkeypatch, capsys):
    own, notebook = re.findall(r"```python\n(.*?)```", (DOCS / "models.md").read_text(), re.S)
    (own_code / "my_model.py").write_text(own)
    make_job(own_code / "own", [0], model={"type": "my_model.py:Elman"}, steps=2).run()
    assert runs.is_finished(own_code / "own" / "seed-0")
    make_job(own_code, [0], steps=100, learning_rate=0.01).run()
    tables = {"runs": pd.DataFrame({"folder": ["seed-0"]})}
    monkeypatch.setitem(vars(horseshoe), "load_tables", lambda _: tables)
    with warnings.catch_warnings(action="ignore"):  # so small a model may never end its output
        exec(notebook, {})
    assert "tensor([[" in capsys.readouterr().out
