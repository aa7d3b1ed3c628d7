"""Jobs that finish, die, collide and resume."""

import errno
import json
import multiprocessing
import os
import random
import signal
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from filelock import FileLock

from horseshoe.engines.native import build, tape
from horseshoe.engines.native.build import NoKernelsError
from horseshoe.errors import HorseshoeError
from horseshoe.models.recurrent import Recurrent
from horseshoe.training import checkpoint, devices, job, runs
from horseshoe.training.job import Trainer
from horseshoe.training.schedule import Schedule
from horseshoe.training.weights_file import read_weights, weights_path

OUTPUTS = ["curves.parquet", "weights.safetensors"]


def outputs(folder, seeds=(0, 1)):
    return [(folder / f"seed-{seed}" / name).read_bytes() for seed in seeds for name in OUTPUTS]


def record(folder, seed=0):
    return runs.read_record(folder / f"seed-{seed}")


def interrupt(monkeypatch, work, at):
    """Runs the job until it has saved step `at` or a later one."""
    save = job.Trainer._save

    def save_and_stop(self, engine, group, keeping):
        save(self, engine, group, keeping)
        if group[0].step >= at:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(job.Trainer, "_save", save_and_stop)
        work.run()


@pytest.fixture(scope="module")
def unbroken(make_job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    make_job(folder).run()
    return folder


def test_a_finished_run_has_its_outputs_and_no_checkpoint(unbroken):
    folder = unbroken / "seed-0"
    assert {p.name for p in folder.glob("[!.]*")} == {*OUTPUTS, "run.json"}
    curves = pd.read_parquet(folder / "curves.parquet").query("eval_set == 'ood'")
    assert list(curves.step) == [0, 10, 20, 30, 40, 45]
    assert list(curves.learning_rate) == pytest.approx(
        [0, 35e-3 / 40, 25e-3 / 40, 15e-3 / 40, 5e-3 / 40, 0]
    )
    assert curves.loss.iloc[1] > curves.loss.iloc[-1] > 0 and (curves.gradient_norm[1:] > 0).all()
    (part,) = record(unbroken)["computed"]
    assert part["group"] == [0, 1] and part["versions"]["torch"] == torch.__version__
    assert record(unbroken)["settings"]["training"]["steps"] == 45


def test_same_bits_again_and_alone(make_job, unbroken, tmp_path):
    make_job(tmp_path, [1]).run()
    assert outputs(tmp_path, [1]) == outputs(unbroken, [1]) != outputs(unbroken, [0])


def test_a_job_killed_just_after_a_runs_record_leaves_it_whole_next_time(
    make_job, unbroken, tmp_path, monkeypatch
):
    def die(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_tidy", die)
        make_job(tmp_path).run()
    make_job(tmp_path).run()
    assert outputs(tmp_path) == outputs(unbroken)
    assert not [*tmp_path.glob("*/checkpoint-*"), *tmp_path.glob("*/progress.json")]


def _doomed(work, write):
    """Dies half-way through writing its `write`-th file, unless that is None."""
    count, replace = iter(range(10**6)), Path.replace

    def replace_or_die(scratch, path):
        if next(count) == write:
            os.truncate(scratch, scratch.stat().st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)
        return replace(scratch, path)

    Path.replace = replace_or_die
    work.run()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize(
    ("settings", "trials"),
    [({}, 20), ({"backend": "torch", "score": "valid", "objective": "seq2seq"}, 5)],
    ids=["native", "stacked"],
)
def test_random_kills_resume_to_the_same_bits(make_job, tmp_path, settings, trials):
    def work(folder):
        return make_job(folder, checkpoint_minutes=0, steps=12, every=5, **settings)

    began = time.monotonic()
    work(tmp_path / "whole").run()
    seconds, generator = time.monotonic() - began, random.Random(0)
    resumed = 0
    for trial in range(trials):
        folder = tmp_path / str(trial)
        # 2 heartbeats, 24 checkpoints and 6 outputs are written. Odd trials die by the clock.
        write = None if trial % 2 else generator.randrange(32)
        child = multiprocessing.get_context("fork").Process(
            target=_doomed, args=(work(folder), write)
        )
        child.start()
        child.join(60 if write is not None else generator.uniform(0, seconds))
        child.kill()
        child.join()
        assert write is None or child.exitcode == -signal.SIGKILL
        work(folder).run()
        assert outputs(folder) == outputs(tmp_path / "whole"), f"trial {trial}"
        resumed += len(record(folder, 1)["computed"]) > 1
    assert resumed >= trials // 4


@pytest.mark.parametrize(
    "settings",
    [
        {"backend": "plain"},
        {"model": {"type": "gru"}, "backend": "plain"},
        {"model": {"type": "lstm"}, "score": "valid", "objective": "seq2seq"},
        {"model": {"type": "own.py:Bag"}, "optimizer": "own.py:two_rates"},
        {"optimizer": "NAdam", "precision": "float64"},
        {"optimizer": "LBFGS", "optimizer_options": {"max_iter": 2}},
        {"optimizer": "Muon"},
    ],
    ids=str,
)
def test_the_plain_engine_resumes_to_the_same_bits(make_job, own_code, monkeypatch, settings):
    settings = {"steps": 12, "every": 4, **settings}
    make_job(own_code / "whole", [1], **settings).run()
    broken = make_job(own_code / "broken", checkpoint_minutes=0, **settings)
    interrupt(monkeypatch, broken, 7)
    broken.run()
    computed = record(own_code / "broken")["computed"]
    assert [(part["from_step"], part["backend"]) for part in computed] == [
        (0, "plain"),
        (7, "plain"),
    ]
    assert outputs(own_code / "broken", [1]) == outputs(own_code / "whole", [1])
    assert outputs(own_code / "broken", [0]) != outputs(own_code / "whole", [1])


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "the native engine on cpu: the compiled kernels take"),
        ({"backend": "plain"}, "the plain engine on cpu: training.backend asks"),
        ({"model": {"type": "gru"}}, "the native engine"),
        ({"model": {"type": "gru"}, "backend": "torch"}, "only the C++ kernels run a recurrent"),
        ({"model": {"type": "gru"}, "objective": "seq2seq"}, "no recurrent model that has an"),
        ({"optimizer": "SGD"}, "plain engine on cpu: the fast engines run only Adam, and not SGD"),
    ],
)
def test_the_log_says_which_engine_ran_and_why(make_job, tmp_path, capsys, settings, said):
    make_job(tmp_path, [0], steps=1, **settings).run()
    assert said in capsys.readouterr().err


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_a_recurrent_run_goes_on_in_pytorch_where_the_kernels_are_missing(
    make_job, tmp_path, monkeypatch, cell
):
    def no_kernels(_):
        raise NoKernelsError("no compiler")

    settings = {"model": {"type": cell}, "steps": 12, "every": 4, "precision": "float64"}
    make_job(tmp_path / "whole", backend="plain", **settings).run()
    moved = make_job(tmp_path / "moved", checkpoint_minutes=0, **settings)
    interrupt(monkeypatch, moved, 7)
    monkeypatch.setattr(tape, "load_kernels", no_kernels)
    moved.run()
    engines = [part["backend"].partition(",")[0] for part in record(tmp_path / "moved")["computed"]]
    assert engines == ["native", "plain"]
    ours, theirs = (
        read_weights(weights_path(runs.seed_folder(tmp_path / name, 0))).weights
        for name in ("moved", "whole")
    )
    assert ours.keys() == theirs.keys()
    for name in ours:
        np.testing.assert_allclose(ours[name], theirs[name], atol=1e-9)


def test_a_recurrent_module_with_an_added_weight_needs_the_plain_engine(
    make_job, tmp_path, monkeypatch
):
    build = Recurrent.__init__

    def edited(self, architecture):
        build(self, architecture)
        self.added = torch.nn.Parameter(torch.zeros(3))

    monkeypatch.setattr(Recurrent, "__init__", edited)
    settings = {"model": {"type": "gru"}, "steps": 2}
    with pytest.raises(HorseshoeError, match="backend: plain"):
        make_job(tmp_path / "fast", [0], **settings).run()
    make_job(tmp_path / "plain", [0], backend="plain", **settings).run()
    assert "added" in read_weights(weights_path(runs.seed_folder(tmp_path / "plain", 0))).weights


def test_checkpoints_on_a_gpu_do_not_wait_for_an_evaluation(make_job, tmp_path, monkeypatch):
    make_engine = job.make_engine
    monkeypatch.setattr(job, "claim_device", lambda *_: nullcontext("cuda:0"))
    monkeypatch.setattr(job, "describe_machine", lambda *_: {})
    monkeypatch.setattr(job, "make_engine", lambda p, s, _, step: make_engine(p, s, "cpu", step))
    interrupt(monkeypatch, make_job(tmp_path, [0], every=40, checkpoint_minutes=0), 3)
    assert checkpoint.checkpoint_steps(tmp_path / "seed-0") == [3, 2]


@pytest.mark.parametrize(
    "damage", [lambda raw: raw[:-100], lambda raw: raw[:-4] + b"flip", lambda _: b""]
)
def test_a_damaged_checkpoint_falls_back(make_job, unbroken, tmp_path, monkeypatch, capsys, damage):
    work = make_job(tmp_path, checkpoint_minutes=0)
    interrupt(monkeypatch, work, 25)
    path = tmp_path / "seed-1" / "checkpoint-25.safetensors"
    path.write_bytes(damage(path.read_bytes()))
    work.run()
    assert "is damaged" in capsys.readouterr().err
    assert [part["from_step"] for part in record(tmp_path)["computed"]] == [0, 24]
    assert outputs(tmp_path) == outputs(unbroken)


def test_regrouping_keeps_each_seeds_progress(make_job, unbroken, tmp_path, monkeypatch):
    interrupt(monkeypatch, make_job(tmp_path, [1], checkpoint_minutes=0), 25)
    make_job(tmp_path, [0, 1]).run()
    assert record(tmp_path, 1)["computed"][-1]["from_step"] == 25
    assert outputs(tmp_path) == outputs(unbroken)


def test_a_full_disk_is_named_and_keeps_the_last_state(make_job, unbroken, tmp_path, monkeypatch):
    write = Path.write_bytes

    def fill_up(path, raw):
        if path.name.endswith("checkpoint-20.safetensors"):
            write(path, raw[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, raw)

    work = make_job(tmp_path, checkpoint_minutes=0)
    with (
        monkeypatch.context() as patch,
        pytest.raises(HorseshoeError, match=r"No space.*Free some"),
    ):
        patch.setattr(Path, "write_bytes", fill_up)
        work.run()
    assert checkpoint.checkpoint_steps(tmp_path / "seed-0") == [19, 18]
    assert not list(tmp_path.rglob(".partial*"))
    work.run()
    assert outputs(tmp_path) == outputs(unbroken)


def test_two_jobs_cannot_write_one_run(make_job, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "LOCK_SECONDS", 0)
    (tmp_path / "seed-1").mkdir()
    with (
        FileLock(tmp_path / "seed-1" / runs.LOCK),
        pytest.raises(HorseshoeError, match="another job"),
    ):
        make_job(tmp_path).run()
    assert not list(tmp_path.glob("*/[!.]*"))


def test_chosen_steps_are_kept_and_change_nothing(make_job, unbroken, tmp_path):
    make_job(tmp_path, keep_steps=[0, 17, 45]).run()
    kept = {path.name: path.read_bytes() for path in (tmp_path / "seed-0").glob("weights-*")}
    assert len(set(kept.values())) == 3
    assert kept["weights-45.safetensors"] == outputs(unbroken)[1]
    assert outputs(tmp_path) == outputs(unbroken)


def test_a_nan_is_reported_and_spares_the_group(make_job, unbroken, tmp_path, monkeypatch, capsys):
    initial = Schedule.initial_state

    def poisoned(self, architecture, seed):
        state = initial(self, architecture, seed)
        state[1, 500] = np.nan if seed == 0 else 0  # Adam's mean: spoils the first update
        return state

    monkeypatch.setattr(Schedule, "initial_state", poisoned)
    make_job(tmp_path).run()
    assert record(tmp_path)["diverged_at"] == 2
    assert "seed 0: Warning: diverged" in capsys.readouterr().err
    assert outputs(tmp_path, [1]) == outputs(unbroken, [1])


@pytest.mark.parametrize("free", ["weights_seed", "order_seed", "dropout_seed", None])
def test_each_source_of_variation_can_be_held_fixed(make_job, tmp_path, free):
    fixed = {name: 7 for name in ("weights_seed", "order_seed", "dropout_seed") if name != free}
    make_job(tmp_path, steps=5, **fixed).run()
    assert (outputs(tmp_path, [0]) == outputs(tmp_path, [1])) == (free is None)


def test_a_driver_that_is_too_old_is_named(monkeypatch):
    def init():
        raise RuntimeError("The NVIDIA driver on your system is too old.")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "init", init)
    assert "driver on your system is too old" in (why := devices.why_no_gpu()) and "cu126" in why


def test_without_a_compiler_it_runs_and_says_why(make_job, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("CXX", "no-such-compiler")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    build.load_kernels.cache_clear()
    make_job(tmp_path, steps=3).run()
    assert "no C++ compiler was found" in capsys.readouterr().err
    assert record(tmp_path)["computed"][0]["backend"] == "torch"


@pytest.mark.parametrize(("device", "granted"), [("cuda", 0), ("auto", 1)])
def test_a_job_that_finds_no_gpu_fails(make_job, tmp_path, monkeypatch, device, granted):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    work = make_job(tmp_path, device=device)
    work.granted_gpus = granted
    with pytest.raises(HorseshoeError, match="asked for a GPU"):
        work.run()
    assert (
        "asked for a GPU" in json.loads((tmp_path / "seed-0" / runs.HEARTBEAT).read_text())["error"]
    )


def test_a_group_too_large_for_the_gpu_is_told_so(make_job, tmp_path, monkeypatch):
    def overflow(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(job, "make_engine", overflow)
    with pytest.raises(
        HorseshoeError, match=r"GPU's memory. Lower training.seeds_per_job \(now 2\)"
    ):
        make_job(tmp_path).run()


def test_jobs_get_a_gpu_each_and_wait_aloud_but_not_for_ever(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(devices.tempfile, "gettempdir", lambda: str(tmp_path))
    monkeypatch.setattr(devices, "sleep", lambda _: None)
    monkeypatch.setattr(devices, "PATIENCE_SECONDS", 3)
    cards = ["one", "other"]
    with devices._free_gpu(cards) as first:
        with devices._free_gpu(cards) as second:
            assert (first, second) == (0, 1)
            with pytest.raises(HorseshoeError, match="came free"), devices._free_gpu(cards):
                pass
        with devices._free_gpu(cards) as third:
            assert third == 1
    assert capsys.readouterr().err.count("Waiting for a GPU") == 1


@pytest.mark.gpu
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"score": "valid", "objective": "seq2seq"},
        {"score": "label", "objective": "classify", "model": {"causal": False}},
        {"backend": "plain"},
        {"model": {"type": "lstm"}, "optimizer": "RMSprop"},
    ],
    ids=str,
)
def test_a_gpu_job_resumes_exactly(make_job, tmp_path, monkeypatch, settings):
    whole, broken = (
        make_job(tmp_path / n, device="cuda", checkpoint_minutes=0, **settings) for n in "ab"
    )
    whole.run()
    interrupt(monkeypatch, broken, 20)
    broken.run()
    assert outputs(tmp_path / "a") == outputs(tmp_path / "b")
