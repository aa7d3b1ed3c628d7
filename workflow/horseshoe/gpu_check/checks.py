"""Compares each engine on the device with the plain engine on the CPU.

A check returns details to print, or raises `HorseshoeError`. `CHECKS` lists them, the most
informative first.
"""

import os
import shutil
import signal
from collections.abc import Callable
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from horseshoe.engines.engine import Engine
from horseshoe.engines.plain.engine import PlainEngine
from horseshoe.engines.predictor import FastPredictor
from horseshoe.engines.stacked.engine import EAGER, FASTEST_FIRST, Mode, StackedEngine
from horseshoe.engines.state import named_weights
from horseshoe.errors import HorseshoeError
from horseshoe.gpu_check import dataset
from horseshoe.models.objectives import OBJECTIVES
from horseshoe.training import runs
from horseshoe.training.data import TrainingData
from horseshoe.training.devices import describe_machine, why_no_gpu
from horseshoe.training.engines import initial_state, make_engine
from horseshoe.training.job import Trainer
from horseshoe.training.settings import RunSettings
from horseshoe.training.weights_file import weights_path

Details = dict[str, Any]
# The largest difference allowed in a loss, a weight or a logit. It is loose for float32, because
# Adam magnifies rounding errors.
TOLERANCES = {"float64": 1e-8, "float32": 1e-2}
POSITIONS = ("sinusoidal", "rotary", "alibi", "learned", "none")
# The step at which the resume check kills its job.
KILLED_AT = 7
# What it resumes. Fused Adam keeps its step count on the device, and the other kinds on the CPU.
RESUMED: dict[str, tuple[Details, Details]] = {
    "the stacked engine": ({}, {"backend": "torch"}),
    "the plain engine": ({}, {"backend": "plain"}),
    "a GRU under fused Adam": ({"type": "gru"}, {"optimizer_options": {"fused": True}}),
}


class Setup(NamedTuple):
    """The device to check, and a folder to work in."""

    device: str  # cuda, or cpu for a rehearsal
    folder: Path

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    @property
    def dataset(self) -> Path:
        return self.folder / "dataset"


def prepare(setup: Setup) -> Details:
    """Builds the dataset, and describes the machine."""
    if setup.on_gpu and (cause := why_no_gpu()):
        raise HorseshoeError(f"There is nothing to check: {cause} To rehearse, add --device cpu.")
    dataset.build(setup.dataset)
    machine = describe_machine("", setup.device)
    return {key: machine[key] for key in ("hardware", "versions")}


def stacked_engine(
    setup: Setup, data: TrainingData, seeds: list[int], mode: Mode, size: int | None
) -> StackedEngine:
    """Returns a stacked engine in this mode, and raises an error if it had to fall back.

    A rehearsal on the CPU can neither run the fused kernels nor capture, so it is always eager.
    """
    mode, schedule = mode if setup.on_gpu else EAGER, data.schedule
    engine = StackedEngine(
        data.architecture,
        data.settings.training,
        data.train,
        [schedule.initial_state(data.architecture, seed) for seed in seeds],
        setup.device,
        schedule.batch_size,
        modes=[] if mode == EAGER else [mode],
        size=size,
    )
    if engine.failures:
        raise HorseshoeError("; ".join(engine.failures))
    return engine


def check_stacked(mode: Mode, precision: str, setup: Setup) -> Details:
    """Checks one mode of the stacked engine on every objective, and on GPT-2's block.

    It uses two stacks of two seeds, so that graphs on different streams run concurrently.
    """
    cases: dict[str, tuple[Details, Details]] = {
        name: ({"positions": POSITIONS[n % 5], "norm": ("post", "pre")[n % 2]}, {"objective": name})
        for n, name in enumerate(OBJECTIVES)
    }
    cases["gpt2"] = ({"type": "gpt2"}, {"optimizer_options": {"weight_decay": 0.01}})
    details: Details = {}
    seeds = [0, 1, 2, 3]
    for name, (model, training) in cases.items():
        data = _small(setup, model, precision=precision, **training)
        engine = stacked_engine(setup, data, seeds, mode, size=2)
        details |= {"path": engine.name, name: _compare(setup, engine, data, seeds)}
        if data.train.source and precision == "float64":
            _compare_beams(engine, data)
        del engine  # free its graphs before the next ones are captured
    return details


def check_plain(setup: Setup) -> Details:
    """Checks the plain engine on every objective, and on every built-in model."""
    runs_to_check = [("transformer", objective) for objective in OBJECTIVES]
    runs_to_check += [("gpt2", "classify"), ("gru", "language-model"), ("lstm", "seq2seq")]
    details = {}
    for model, objective in runs_to_check:
        training = {"objective": objective, "precision": "float64", "backend": "plain"}
        data = _small(setup, {"type": model}, **training)
        engine = make_engine(data, [initial_state(data, 0)], setup.device)
        details[f"{model}, {objective}"] = _compare(setup, engine, data, [0])
    return details


class _KilledTrainer(Trainer):
    """A job that kills its own process once it has saved step `KILLED_AT`."""

    def _save(self, engine: Engine, group: list[Any], keeping: int) -> None:
        super()._save(engine, group, keeping)
        if group[0].step >= KILLED_AT:
            os.kill(os.getpid(), signal.SIGKILL)


def check_resume(setup: Setup) -> Details:
    """Checks that a job that is killed and resumed ends with the same weights, bit for bit."""
    details, seeds = {}, [0, 1]
    for number, (label, (model, changes)) in enumerate(RESUMED.items()):
        folder = setup.folder / f"resume-{number}"
        shutil.rmtree(folder, ignore_errors=True)
        training = {"device": setup.device, "checkpoint_minutes": 0} | changes
        settings = _settings(model, steps=2 * KILLED_AT, **training)
        jobs = [
            (Trainer, "whole", 0),
            (_KilledTrainer, "cut", -signal.SIGKILL),
            (Trainer, "cut", 0),
        ]
        for trainer, name, expected in jobs:
            job = trainer(settings, setup.dataset, folder / name, seeds)
            process = get_context("fork").Process(target=job.run)
            process.start()
            process.join()
            if process.exitcode != expected:
                raise HorseshoeError(f"a job of {label} ended with {process.exitcode}")
        for seed in seeds:
            whole, cut = (runs.seed_folder(folder / name, seed) for name in ("whole", "cut"))
            if weights_path(whole).read_bytes() != weights_path(cut).read_bytes():
                raise HorseshoeError(f"for {label}, resuming changed the weights")
        details[label] = "the same bits"
    return details


CHECKS: dict[str, Callable[[Setup], Details]] = {
    "the fused step in float32": partial(check_stacked, FASTEST_FIRST[0], "float32"),
    "a kill and resume": check_resume,
    "the plain engine on every objective and model": check_plain,
    "the eager step in float64": partial(check_stacked, FASTEST_FIRST[1], "float64"),
    "the fused step in float64": partial(check_stacked, FASTEST_FIRST[0], "float64"),
}


def _settings(model: Details, **training: Any) -> RunSettings:
    return RunSettings.model_validate(
        {
            "model": {"layers": 1, "width": 32, "heads": 4} | model,
            "training": {"warmup_steps": 0, "learning_rate": 1e-4} | training,
            "evaluation": {"every": KILLED_AT},
        }
    )


def _small(setup: Setup, model: Details, **training: Any) -> TrainingData:
    return TrainingData(setup.dataset, _settings(model, **training))


def _compare(setup: Setup, engine: Engine, data: TrainingData, seeds: list[int]) -> str:
    """Trains a few steps with dropout, on `engine` and on the CPU, and compares the results.

    Returns the largest difference as text, or raises `HorseshoeError` if it is too large.
    """
    architecture, settings = data.architecture, data.settings.training
    states = [initial_state(data, seed) for seed in seeds]
    reference = PlainEngine(architecture, settings, data.train, states, "cpu")
    block, rows = data.schedule.block(seeds, 0, 20 if setup.on_gpu else 2), np.arange(16)
    examples = data.train.take(rows)
    real = np.arange(examples.labels.values.shape[1]) < examples.labels.lengths[:, None]

    def outcome(each: Engine) -> dict[str, np.ndarray]:
        report, members = each.advance(block), range(len(seeds))
        named = [sorted(named_weights(architecture, each.state(n)).items()) for n in members]
        return {
            "losses and gradient norms": report,
            "weights": np.concatenate([weight.ravel() for one in named for _, weight in one]),
            "logits": each.model(0).logits(examples)[real],
        }

    found, wanted = outcome(engine), outcome(reference)
    differences = {name: np.abs(found[name] - wanted[name]).max() for name in wanted}
    for name, difference in differences.items():
        if not difference <= TOLERANCES[settings.precision]:
            raise HorseshoeError(
                f"{architecture.settings.type}, {settings.objective}: the {name} differ from the "
                f"CPU's by {difference:.1e}"
            )
    return f"within {max(differences.values()):.1e}"


def _compare_beams(engine: Engine, data: TrainingData) -> None:
    """Checks that beam search finds the same outputs on the device as on the CPU."""
    assert data.train.source is not None
    padded = data.train.source.take(np.arange(8))
    rows = zip(padded.values.tolist(), padded.lengths, strict=True)
    sources = [row[: length - 1] for row, length in rows]  # without their end tokens
    found, wanted = (
        data.tokenizer.objective.generate(each, sources, beams=3, max_length=10)
        for each in (engine.model(0), FastPredictor(data.architecture, engine.state(0)[0]))
    )
    if found != wanted:
        raise HorseshoeError("beam search finds other outputs than on the CPU")
