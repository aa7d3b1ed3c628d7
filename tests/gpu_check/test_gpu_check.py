"""How the checks are run. `make test-oldest-torch` rehearses the checks themselves."""

import json
import os
import signal
import time

import pytest
import torch

from horseshoe.engines.stacked import operations
from horseshoe.errors import HorseshoeError
from horseshoe.gpu_check import __main__ as command
from horseshoe.gpu_check import checks, timing

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(timing, "timings", lambda _: {})
    monkeypatch.setattr(checks, "prepare", lambda _: {"hardware": "a test"})

    def run_checks(named, *options):
        monkeypatch.setattr(checks, "CHECKS", named)
        status = command.main(["--device", "cpu", "--out", str(tmp_path), *options])
        return status, json.loads((tmp_path / "cpu.json").read_text())["results"]

    return run_checks


def refuse(setup):
    raise HorseshoeError("wrong numbers")


def test_a_failure_or_a_crash_stops_no_other_check(run):
    status, results = run(
        {"a": refuse, "b": lambda _: os.kill(os.getpid(), signal.SIGKILL), "c": lambda _: {"x": 1}}
    )
    assert status == 1
    assert [result["status"] for result in results.values()] == ["failed", "failed", "passed"]
    assert (results["a"]["error"], results["c"]["x"]) == ("wrong numbers", 1)


def test_it_stops_at_its_time_limit_and_continues_when_run_again(run):
    run({"a": lambda _: {}})
    named = {"a": refuse, "b": lambda _: time.sleep(600), "c": lambda _: {}}
    status, results = run(named, "--minutes", str((command.SECONDS_TO_END + 3) / 60))
    assert status == 2
    assert {name: result["status"] for name, result in results.items()} == {
        "a": "passed",
        "b": "unfinished",
    }
    status, results = run(named | {"b": lambda _: {}})
    assert status == 0 and len(results) == 3


def test_results_from_other_code_are_not_kept(run, monkeypatch):
    run({"a": lambda _: {}})
    monkeypatch.setattr(command, "_source_hash", lambda: "edited")
    assert run({"a": refuse})[0] == 1


@pytest.mark.skipif(torch.version.cuda is not None, reason="needs a CPU-only PyTorch")
def test_without_a_gpu_it_says_how_to_rehearse(tmp_path):
    with pytest.raises(HorseshoeError, match="add --device cpu"):
        command.main(["--out", str(tmp_path)])


def test_an_engine_with_wrong_masks_fails_its_check(tmp_path, monkeypatch):
    setup = checks.Setup("cpu", tmp_path)
    checks.prepare(setup)
    monkeypatch.setattr(operations, "ROW_STRIDE", 2048)
    with pytest.raises(
        HorseshoeError, match="language-model: the losses and gradient norms differ"
    ):
        checks.CHECKS["the eager step in float64"](setup)
