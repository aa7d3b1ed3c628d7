"""What the stacked engine needs on a GPU, as far as it can be shown without one."""

import gc
import os
import platform
import sys
import weakref
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from horseshoe.engines.engine import Block
from horseshoe.engines.stacked import operations
from horseshoe.engines.stacked.eager import eager_update
from horseshoe.engines.stacked.engine import FASTEST_FIRST, Mode, StackedEngine
from horseshoe.engines.stacked.shapes import Shapes
from horseshoe.gpu_check.dataset import LENGTHS
from horseshoe.models.examples import Examples
from horseshoe.models.settings import Architecture, ModelSettings
from horseshoe.models.weights import parameter_count
from horseshoe.training.settings import TrainingSettings

FUSED, CAPTURED = Mode(fused=True, captured=False), Mode(fused=False, captured=True)
FUSED_STEP = "horseshoe.engines.stacked.fused.step"


class Recording(TorchDispatchMode):
    """Stands in for a CUDA graph: it replays operations on the very tensors that it saw."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, function, types, arguments=(), named=None):
        result = function(*arguments, **named or {})
        self.calls.append((function, arguments, named or {}, result))
        return result

    def pool(self):
        return None

    def replay(self):
        with torch.no_grad():
            for function, arguments, named, result in self.calls:
                fresh = function(*arguments, **named)
                for old, new in zip(tree_leaves(result), tree_leaves(fresh), strict=True):
                    if old is not None and old.data_ptr() != new.data_ptr():
                        old.copy_(new)


@pytest.fixture
def few_shapes(monkeypatch):
    """Uses three shapes in place of nine, since the self-check takes several steps in each."""
    monkeypatch.setattr("horseshoe.engines.stacked.shapes.USUAL_SHAPES", 2)


@pytest.fixture
def fake_cuda(monkeypatch, few_shapes):
    """Replaces CUDA's streams and graphs. As in torch, a failed capture leaves its stream set."""
    cuda = SimpleNamespace(current="default", streams=[], fails=False)
    gc.freeze()  # a capture collects garbage first, which is slow among all of pytest's objects

    @contextmanager
    def stream(wanted):
        before, cuda.current = cuda.current, wanted
        try:
            yield
        finally:
            cuda.current = before

    @contextmanager
    def graph(recording, pool, stream):
        before, cuda.current = cuda.current, stream
        cuda.streams.append(stream)
        with recording:
            yield
        if cuda.fails:
            raise RuntimeError("operation not permitted when stream is capturing")
        cuda.current = before

    fakes = {"stream": stream, "graph": graph, "Stream": object, "CUDAGraph": Recording}
    for name, fake in (fakes | {"synchronize": lambda: None}).items():
        monkeypatch.setattr(torch.cuda, name, fake)
    yield cuda
    gc.unfreeze()


def assert_trains_as_the_kernels(case, engine, seeds, steps=6):
    expected, report = case.trained("native", seeds, steps)
    np.testing.assert_allclose(engine.advance(case.schedule.block(seeds, 0, steps)), report)
    for member in range(len(seeds)):
        np.testing.assert_allclose(engine.state(member), expected.state(member), atol=1e-10)


def test_captured_steps_replay_on_a_stream_for_each_stack(make_case, fake_cuda):
    case = make_case("both masked", layers=1, longest=8)
    engine = case.engine("cpu", [0, 1], modes=[CAPTURED], size=1)
    assert engine.name == "torch, eager, captured"
    assert len(set(fake_cuda.streams)) == 2
    assert_trains_as_the_kernels(case, engine, [0, 1])


def test_a_failed_capture_restores_the_stream_and_the_state(make_case, fake_cuda, capsys):
    fake_cuda.fails = True
    case = make_case(layers=1, longest=8)
    engine = case.engine("cpu", [0], modes=[CAPTURED])
    assert fake_cuda.current == "default"
    assert engine.name.startswith("torch, eager, uncaptured (the eager, captured step failed: op")
    assert capsys.readouterr().err.count("Warning") == 1
    assert_trains_as_the_kernels(case, engine, [0])


def wrong_masks(update, state, chosen, shape, keys, factors):
    return update(chosen, shape, keys + 1, factors)


def one_weight_left_alone(update, state, *step):
    gain = state.weights.named["decoder.0.attention.norm.gain"]
    before, report = gain.clone(), update(*step)
    gain.copy_(before)
    return report


def corrections_swapped(update, state, chosen, shape, keys, factors):
    return update(chosen, shape, keys, factors[[0, 2, 1]])


def overflow_in_a_moment(update, state, *step):
    report = update(*step)
    state.squares.named["output.bias"][-1, 0] = torch.inf
    return report


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize(
    "fault", [wrong_masks, one_weight_left_alone, corrections_swapped, overflow_in_a_moment]
)
def test_a_miscompiled_step_is_caught_and_does_not_affect_training(
    make_case, fault, precision, few_shapes, monkeypatch, capsys
):
    def faulty(training, state):
        return partial(fault, eager_update(training, state), state)

    monkeypatch.setitem(sys.modules, FUSED_STEP, SimpleNamespace(fused_update=faulty))
    case = make_case(training={"precision": precision}, layers=1, longest=8)
    engine, report = case.trained("cpu", [0, 1], 3, modes=[FUSED])
    assert "eager, uncaptured (the fused, uncaptured step differs from" in engine.name
    assert "Warning: the fused, uncaptured step differs" in capsys.readouterr().err
    unchecked, expected = case.trained("cpu", [0, 1], 3)
    np.testing.assert_array_equal(report, expected)
    np.testing.assert_array_equal(engine.state(1), unchecked.state(1))


def test_without_triton_a_job_only_captures(make_case, fake_cuda, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, FUSED_STEP, None)
    monkeypatch.delenv("TRITON_CACHE_DIR", raising=False)
    engine = make_case(layers=1, longest=8).engine("cpu", [0], modes=FASTEST_FIRST)
    assert engine.name.startswith("torch, eager, captured (the fused, captured step failed: ")
    assert "needs Triton" in capsys.readouterr().err
    assert os.environ["TRITON_CACHE_DIR"].endswith(platform.node())


def test_a_diverged_seed_does_not_fail_the_self_check(make_case, fake_cuda):
    case = make_case(layers=1, longest=8)
    states = case.states([0, 1])
    states[0][:] = np.nan
    assert case.engine("cpu", [0, 1], states, modes=[CAPTURED]).mode == CAPTURED


def test_an_engines_graphs_are_freed_without_garbage_collection(make_case, fake_cuda):
    engine = make_case(layers=1, longest=8).engine("cpu", [0], modes=[CAPTURED])
    graph = weakref.ref(engine._launches[0][0].args[0])
    gc.disable()
    try:
        del engine
        assert graph() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("kind", ["transformer", "gpt2"])
def test_gradients_lie_in_memory_as_adams_state_does(make_case, kind, monkeypatch):
    unlike, lerp = [], torch.Tensor.lerp_

    def spy(state, gradient, weight):
        unlike.append(gradient.numel() * (state.stride()[1:] != gradient.stride()[1:]))
        return lerp(state, gradient, weight)

    monkeypatch.setattr(torch.Tensor, "lerp_", spy)
    case = make_case(type=kind, width=64)
    case.trained("cpu", [0, 1], 1)
    assert unlike and sum(unlike) < 0.05 * 4 * parameter_count(case.architecture)


def test_padding_is_under_a_tenth_of_the_tokens_at_the_papers_size():
    """Ten seeds of the paper's model, on the meta device, where reading a value would raise."""
    lengths = np.repeat(list(LENGTHS), list(LENGTHS.values()))
    examples = Examples.next_token([[0] * (length + 1) for length in lengths])
    architecture = Architecture("decoder", ModelSettings(layers=6, width=512), 72, 40)
    states = [np.zeros((3, parameter_count(architecture)), np.float32)] * 10
    engine = StackedEngine(architecture, TrainingSettings(), examples, states, "meta", 8)
    batches = np.random.default_rng(1).integers(len(lengths), size=(10, 5_000, 8))
    assert len(engine.shapes.all) <= 9
    for stack in np.split(batches, 10 // engine.size):
        assert engine.shapes.real_share(stack) >= 0.9

    first = batches[: engine.size, :1]
    shape = engine.shapes.all[engine.shapes.choose(first)[0]]
    engine._stacks[0].enqueue(Block(first, np.zeros((engine.size, 1), np.int32), np.ones((1, 3))))
    with Recording() as seen:
        engine._launches[0][engine.shapes.all.index(shape)]()
    products = [result.shape for function, *_, result in seen.calls if "bmm" in str(function)]
    assert products.count((engine.size, *shape.tokens, 3 * 512)) == 6  # query, key and value
    assert products.count((engine.size, *shape.tokens, 2048)) == 12  # forwards and backwards


def test_one_very_long_row_does_not_widen_the_usual_shapes():
    shapes = Shapes([np.array([1000, *[10, 20] * 5_000])], 8, 2)
    assert {shape.widths for shape in shapes.usual} == {(20,)}
    assert shapes.choose(np.array([[[0] * 8, [1] * 8]] * 2)).tolist() == [8, 0]


def drop(keys, shape):
    _, rows, positions, channels = (torch.arange(size, dtype=torch.int32) for size in shape)
    places = (rows[:, None, None], positions[:, None], channels)
    return operations.dropped(torch.ones(shape), keys[:, None, None, None], *places, 0.1)


def test_dropout_masks_have_the_right_rate_and_are_uncorrelated(make_case):
    keys = operations.site_keys(make_case().architecture, torch.tensor([5, 6], dtype=torch.int32))
    mask, next_site = (drop(keys[:, site], (2, 32, 64, 64)).numpy() for site in (1, 2))
    assert (mask.mean(), (mask == 0).mean()) == pytest.approx((1, 0.1), abs=2e-3)
    for other in [next_site, *(np.roll(mask, 1, axis) for axis in range(4))]:
        assert abs(np.corrcoef(mask.ravel(), other.ravel())[0, 1]) < 0.01


def test_bf16_is_close_to_float32_but_not_the_same(make_case):
    cases = [make_case(training={"precision": name}) for name in ("float32", "bf16")]
    exact, rounded = (case.trained("cpu", [0], 2)[1][0, :, 0] for case in cases)
    np.testing.assert_allclose(rounded, exact, rtol=2e-2)
    assert not np.array_equal(rounded, exact)


@pytest.mark.gpu
def test_a_fused_and_captured_step_matches_the_kernels_at_the_papers_width(make_case):
    case = make_case(layers=1, width=512, heads=8, feed_forward=2048)
    engine = case.engine("cuda", [0, 1, 2, 3], modes=FASTEST_FIRST, size=2)
    assert engine.name == "torch, fused, captured"
    assert_trains_as_the_kernels(case, engine, [0, 1, 2, 3])
