"""Small training cases, their reference results in plain PyTorch, and other kernel builds."""

import math
import os
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

from horseshoe.engines import predictor as fast_predictor
from horseshoe.engines.native import build, tape
from horseshoe.engines.native.engine import NativeEngine
from horseshoe.engines.stacked.engine import StackedEngine
from horseshoe.models.examples import UNLABELLED, Examples, Padded
from horseshoe.models.layers import set_dropout_key
from horseshoe.models.modules import ModulePredictor, build_module, load_weights, weights_of
from horseshoe.models.settings import Architecture, ModelSettings
from horseshoe.models.weights import by_name, flatten
from horseshoe.training.schedule import Schedule
from horseshoe.training.settings import TrainingSettings

VOCABULARY = 23
REFERENCES = {}  # the results of `Case.plainly_trained`
# KERNELS=NAME runs the tests on one of these builds: its compiler, and its emulator if any.
BUILDS = {
    "sanitized": ("c++ -O0 -fsanitize=address -march=native", ""),
    "aarch64": ("aarch64-linux-gnu-g++ -static", "qemu-aarch64"),
}


class Case:
    """A small model with random examples.

    `form` is the architecture's stacks, followed by any of `last` (one label for each row),
    `masked` (half of the labels are removed), `prefix` (a bidirectional prefix) and `sparse`
    (few hidden units are active, as after training).
    """

    def __init__(self, form="decoder", training=None, longest=37, **model):
        self.key = repr((form, training, longest, model))
        stacks, *options = form.split()
        self.sparse = "sparse" in options
        model = {"layers": 2, "width": 24, "heads": 4, "feed_forward": 40} | model
        self.architecture = Architecture(stacks, ModelSettings(**model), VOCABULARY, 40)
        defaults = {"steps": 50, "warmup_steps": 0, "precision": "float64", "batch_size": 4}
        self.settings = TrainingSettings(**defaults | (training or {}))
        self.examples = random_examples(stacks, options, longest)
        self.schedule = Schedule(self.settings, self.examples)

    def states(self, seeds):
        """Returns initial states with noise, so that a test notices if two gains are swapped."""
        states, spread = [self.schedule.initial_state(self.architecture, s) for s in seeds], 0.02
        if not self.architecture.settings.is_transformer:
            spread = 0.2  # so that the gates leave their linear range
        for seed, state in zip(seeds, states, strict=True):
            state[0] += np.random.default_rng(seed).normal(0, spread, state.shape[1]).astype("f")
            for name, weight in by_name(self.architecture, state[0]).items():
                if self.sparse and name.endswith("feed_forward.up"):
                    weight /= np.linalg.norm(weight, axis=1, keepdims=True)
                if self.sparse and name.endswith("feed_forward.up.bias"):
                    weight -= 1.3  # which leaves about a tenth of standard normal inputs positive
        return states

    def engine(self, backend, seeds, states=None, **more):
        arguments = (self.architecture, self.settings, self.examples, states or self.states(seeds))
        if backend == "native":
            return NativeEngine(*arguments)
        return StackedEngine(*arguments, backend, self.schedule.batch_size, **more)

    def trained(self, backend, seeds, steps, states=None, **more):
        engine = self.engine(backend, seeds, states, **more)
        return engine, engine.advance(self.schedule.block(seeds, 0, steps))

    def plain_model(self, weights):
        named = by_name(self.architecture, weights.astype(float))
        return ModulePredictor(
            self.architecture, load_weights(build_module(self.architecture), named)
        )

    def plainly_trained(self, seed, steps):
        """Returns the state, and each step's loss and norm, from the module and torch's AdamW.

        They are computed in float64, and only once for all the backends that a test compares.
        """
        if (key := (self.key, seed, steps)) not in REFERENCES:
            REFERENCES[key] = self._train_module(seed, steps)
        return REFERENCES[key]

    def _train_module(self, seed, steps):
        settings, model = self.settings, self.plain_model(self.states([seed])[0][0])
        weights = list(model.module.parameters())
        adam = torch.optim.AdamW(weights, eps=settings.epsilon, weight_decay=settings.weight_decay)
        block, report = self.schedule.block([seed], 0, steps), []
        for rows, key, factors in zip(block.batches[0], block.keys[0], block.factors, strict=True):
            batch = self.examples.take(rows)
            set_dropout_key(model.module, int(key))
            labels = model.tensor(batch.labels.values).flatten()
            loss = torch.nn.functional.cross_entropy(
                model.forward(batch).flatten(0, 1),
                labels,
                ignore_index=UNLABELLED,
                reduction="sum",
                label_smoothing=settings.label_smoothing,
            ) / (labels != UNLABELLED).sum().clamp(min=1)
            adam.zero_grad()
            loss.backward()
            norm = torch.nn.utils.clip_grad_norm_(weights, settings.clip or math.inf)
            for weight in weights:  # Adam's own decay, of the weights after the decoupled one
                kept = 1 - factors[0] * settings.weight_decay
                weight.grad += settings.coupled_decay * kept * weight.data
            adam.param_groups[0]["lr"] = float(factors[0])
            adam.step()
            report.append([loss.item(), norm.item()])
        state = [flatten(self.architecture, weights_of(model.module))]
        for moment in ("exp_avg", "exp_avg_sq"):
            for weight in weights:
                weight.data = adam.state[weight][moment]
            state.append(flatten(self.architecture, weights_of(model.module)))
        return np.stack(state), np.array(report)


def random_examples(stacks, options, longest):
    generator = np.random.default_rng(0)

    def rows():
        lengths = generator.integers(2, longest, 60)
        return [generator.integers(0, VOCABULARY, length).tolist() for length in lengths]

    examples = (Examples.last_token if "last" in options else Examples.next_token)(rows())
    if stacks == "both":
        examples = replace(examples, source=Padded.of(rows()))
    if "masked" in options:
        labels = examples.labels.values
        labels[generator.random(labels.shape) < 0.5] = UNLABELLED
    if "prefix" in options:
        prefixes = generator.integers(0, examples.tokens.lengths + 1)
        examples = replace(examples, prefixes=prefixes.astype(np.int32))
    return examples


@pytest.fixture(scope="session")
def make_case():
    return Case


@pytest.fixture(scope="session", autouse=True)
def other_build(tmp_path_factory):
    if "KERNELS" not in os.environ:
        yield
        return
    compiler, starter = (words.split() for words in BUILDS[os.environ["KERNELS"]])

    @cache
    def load_kernels(dtype):
        program = tmp_path_factory.mktemp("kernels") / dtype
        source = [f"-I{build.SOURCES}", Path(__file__).with_name("runner.cpp")]
        flags = [*build.FLAGS, *compiler[1:], build.REALS[dtype]]
        subprocess.run([compiler[0], *flags, *source, "-o", program], check=True)
        return lambda name, fields: call_program([*starter, program, name], fields)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tape, "load_kernels", load_kernels)
        fast_predictor._tape.cache_clear()
        yield


def call_program(command, fields):
    """See runner.cpp."""
    parts = [
        [np.int64(field.nbytes), field]
        if isinstance(field, np.ndarray)
        else [np.int64([-1, field])]
        for field in fields
    ]
    sent = b"".join(piece.tobytes() for part in parts for piece in part)
    answer = subprocess.run(command, input=sent, stdout=subprocess.PIPE, check=True).stdout
    start = 0
    for array in (field for field in fields if isinstance(field, np.ndarray)):
        array[...] = np.frombuffer(answer, array.dtype, array.size, start).reshape(array.shape)
        start += array.nbytes
