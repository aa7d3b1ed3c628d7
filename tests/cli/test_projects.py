"""The commands around a project, and other people's curves."""

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from horseshoe.cli.main import app
from horseshoe.errors import HorseshoeError


def run(*words):
    result = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_curves_of_twenty_published_runs(published, tmp_path):
    file = published / "murty2023" / "all_test_scores_lm.csv"
    output = run("curves", file, "--metric", "test_aux", "--out", tmp_path, "--stability-from", 0)
    assert (
        "20 runs, median total variation 0.09634, median final accuracy 0.95405, 11 committed"
        in output
    )
    runs = pd.read_parquet(tmp_path / "runs.parquet")
    assert list(runs.columns[:4]) == ["run", "eval_set", "final_accuracy", "total_variation"]
    assert (tmp_path / "figures" / "horseshoe.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(HorseshoeError, match="would be overwritten"):
        run("curves", tmp_path / "curves.parquet", "--metric", "test_aux", "--out", tmp_path)


def test_init_starts_a_project_and_overwrites_nothing(tmp_path, monkeypatch):
    run("init", tmp_path / "my lab")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HorseshoeError, match=r"There is no config\.yaml here"):
        run("status")
    monkeypatch.chdir(tmp_path / "my lab")
    assert run("status").splitlines()[1].split()[:5] == ["composition", "0", "0", "0", "25"]
    estimate = run("estimate", "--configfile", "workflow/presets/paper.yaml").splitlines()
    assert estimate[1].split()[:4] == ["original", "50", "50", "3.80"]
    (tmp_path / "my lab" / "config.yaml").write_text("seeds: 3")
    with pytest.raises(HorseshoeError, match="Nothing was written"):
        run("init", ".")
    assert (tmp_path / "my lab" / "config.yaml").read_text() == "seeds: 3"


def test_the_help_has_an_example_of_every_command():
    shown = run("--help")
    assert all(f"horseshoe {name}" in shown for name in typer.main.get_command(app).commands)
