"""The command `curves`. Reading the logs is tested in tests/readers."""

import pandas as pd
import pytest
from typer.testing import CliRunner

from horseshoe import HorseshoeError
from horseshoe.cli.main import app


def test_the_start_of_training_is_left_out_unless_asked_for(tmp_path, monkeypatch):
    # Drawing takes most of the command's time, and the next test covers it.
    monkeypatch.setattr("horseshoe.figures.study.draw_figures", lambda *arguments: None)
    log = tmp_path / "log.csv"
    log.write_text("step,ood\n0,0.9\n100,0.1\n200,0.3\n300,0.3\n")

    def curves(*options):
        arguments = ["curves", str(log), "--metric", "ood", "--out", str(tmp_path), *options]
        return CliRunner().invoke(app, arguments)

    for options, expected in [([], 0.2 / 3), (["--stability-from", "0"], 1 / 4)]:
        assert curves(*options).exit_code == 0
        runs = pd.read_parquet(tmp_path / "runs.parquet")
        assert runs.total_variation.item() == pytest.approx(expected)
    assert "from 0 to under 1" in curves("--stability-from", "17").output


def test_a_validation_accuracy_shows_which_runs_did_not_learn(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("run,step,ood,val\na,1,0.5,0.5\na,2,0,1\nb,1,0,0.3\nb,2,0,0.3\n")
    arguments = [
        "curves",
        str(log),
        "--metric",
        "ood",
        "--out",
        str(tmp_path),
        "--validation",
        "val",
    ]
    output = CliRunner().invoke(app, arguments).output
    runs = pd.read_parquet(tmp_path / "runs.parquet")
    assert list(runs.outcome) == ["linear", "not-learned"] and list(runs.stable) == [True, False]
    assert "median total variation withheld" in output and "1 committed" in output
    assert (tmp_path / "figures" / "horseshoe.png").is_file()
    log.write_text("step,seed 1,seed 2\n1,0.5,0.2\n2,0,1\n")
    assert "reads the same values" in str(CliRunner().invoke(app, arguments).exception)


def test_validation_that_ends_before_its_run_is_refused(tmp_path):
    log = tmp_path / "log.csv"
    log.write_text("step,ood,val\n0,0,0.5\n10,0.5,1\n20,0,nan\n30,0,nan\n")
    arguments = [
        "curves",
        str(log),
        "--metric",
        "ood",
        "--out",
        str(tmp_path),
        "--validation",
        "val",
    ]
    with pytest.raises(HorseshoeError, match="step 30, but its 'val' ends at step 10"):
        CliRunner().invoke(app, arguments, catch_exceptions=False)
