"""The table of sources, and the references that guard it."""

import ast
import os
import shutil
import subprocess
import sys

import pytest

from horseshoe.plan.identity import known
from horseshoe.plan.identity.hashes import PACKAGE, _outline, digest
from horseshoe.plan.identity.references import REFERENCES, VALUES, check_references
from horseshoe.plan.notices import notices
from horseshoe.plan.plan import Plan
from horseshoe.settings import read_yaml

ONE_RUN = "runs:\n  language-model: {dataset: question}\n"


@pytest.mark.parametrize("stage", known.MODULES)
def test_every_stages_source_is_recorded(stage):
    assert known.results_of(stage, {}).recorded, "run `horseshoe record`"


def test_the_references_give_their_recorded_values_on_every_engine():
    outcomes, faults = check_references()
    assert faults == []
    assert {outcome.stage for outcome in outcomes.values()} == set(known.MODULES)
    assert outcomes.keys() == read_yaml(VALUES).keys()


def test_hashes_stay_the_same_across_releases_and_versions_of_python(tmp_path, monkeypatch):
    """If these change, users' finished runs are no longer found."""
    monkeypatch.chdir(tmp_path)
    run = Plan({}).studies["composition"].runs[0]
    assert run.folder == "results/runs/right-branching-0-6f569a36a6-9a329b/seed-0"
    code = 'def f(a, *, b=1.0):\n    "Words."\n    return f"{a:>{b}} {a[\'x\']!r}", ""\n'
    assert digest(repr(_outline(ast.parse(code)))) == "066ae392fa"


def test_a_harmless_edit_can_be_recorded_and_an_edit_to_the_model_cannot(tmp_path):
    code = tmp_path / "horseshoe"
    shutil.copytree(PACKAGE, code)
    text = REFERENCES.read_text()
    first_dataset, settings = text.partition("  diversity:")[0], text[text.index("\nfiles:") :]
    short = first_dataset + settings.partition("\nruns:")[0] + "\n" + ONE_RUN
    (code / "plan/identity" / REFERENCES.name).write_text(short)

    def python(program, *arguments):
        command, environment = (
            [sys.executable, "-c", program, *arguments],
            {"PYTHONPATH": str(tmp_path)},
        )
        return subprocess.run(
            command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True
        )

    def folder():
        return python("from horseshoe.plan.plan import Plan; print(*Plan({}).experiments)").stdout

    def edit_and_record(name, old, new):
        path = code / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        return python("from horseshoe.cli.main import main; main()", "record")

    before = folder()
    recorded = edit_and_record("training/job.py", "Wait for it", "Please wait for it")
    assert recorded.returncode == 0 and folder() == before != ""
    refused = edit_and_record("models/positions.py", "10_000", "9_999")
    assert refused.returncode == 1 and "train/language-model: differs" in refused.stderr
    assert set(folder().split()).isdisjoint(before.split())


def test_a_release_that_changes_results_outdates_only_their_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = {"grid": {"model.positions": ["sinusoidal", "rotary"]}}
    values = {"studies": ["s"], "seeds": 2, "define": {"s": study}}
    old = Plan(values).studies["s"].runs
    for run in old:
        (tmp_path / run.folder).mkdir(parents=True)
        (tmp_path / run.folder / "run.json").write_text('{"format": 1}')
    change = known.Change(
        number=99, stage="train", where={"model.positions": ["rotary"]}, why="a sign was wrong"
    )
    table = known.known().model_copy(update={"changes": [change]})
    monkeypatch.setattr(known, "known", lambda: table)
    plan = Plan(values)
    assert [a == b for a, b in zip(old, plan.studies["s"].runs, strict=True)] == [
        True,
        True,
        False,
        False,
    ]
    (notice,) = notices(plan)
    assert "2 earlier runs (positions-rotary)" in notice and "a sign was wrong" in notice
