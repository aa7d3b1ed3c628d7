"""Both engines against plain torch.nn models, and against each other."""

import math
import platform
import shutil

import numpy as np
import pytest
import torch
from torch import nn

from horseshoe.bench.baseline import PlainLanguageModel, plain_step
from horseshoe.fast.graph import position_table
from horseshoe.fast.native import build, tape
from horseshoe.fast.native.engine import NativeEngine
from horseshoe.fast.stacked.engine import TorchEngine
from horseshoe.fast.stacked.operations import by_name
from horseshoe.models.examples import Examples, Padded
from horseshoe.models.settings import Architecture, ModelSettings
from horseshoe.training import capture
from horseshoe.training.schedule import Schedule
from horseshoe.training.settings import TrainingSettings

VOCABULARY = 23
KINDS = ["language", "acceptor", "translator"]
BACKENDS = ["native", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def random_examples(kind, longest=37):
    generator = np.random.default_rng(0)

    def rows():  # token 0 is left for padding
        lengths = generator.integers(2, longest, 60)
        return [generator.integers(1, VOCABULARY, length).tolist() for length in lengths]

    if kind == "acceptor":
        return Examples.last_token(rows())
    return Examples.next_token(rows(), Padded.of(rows()) if kind == "translator" else None)


class Case:
    def __init__(self, kind="language", training=None, **model):
        model = {"layers": 2, "width": 24, "heads": 4, "feed_forward": 40} | model
        self.architecture = Architecture(kind, ModelSettings(**model), VOCABULARY, 40)
        defaults = {"steps": 50, "warmup_steps": 5, "precision": "float64", "batch_size": 4}
        self.settings = TrainingSettings(**defaults | (training or {}))
        self.examples = random_examples(kind)
        self.schedule = Schedule(self.settings, self.examples)

    def engine(self, backend, seeds, states=None):
        states = states or [self.schedule.initial_state(self.architecture, seed) for seed in seeds]
        arguments = (self.architecture, self.settings, self.examples, states)
        if backend == "native":
            return NativeEngine(*arguments)
        return TorchEngine(*arguments, torch.device(backend))

    def trained(self, backend, seeds, steps, states=None):
        engine = self.engine(backend, seeds, states)
        return engine, engine.advance(self.schedule.block(seeds, 0, steps))


class PlainAcceptor(PlainLanguageModel):
    def encode(self, tokens):
        x = self.embed(tokens)
        for layer in self.layers:
            x = layer(x, src_key_padding_mask=tokens == 0)
        return x

    def embed(self, tokens):
        scale = math.sqrt(self.embedding.embedding_dim)
        return self.embedding(tokens) * scale + self.positions[: tokens.shape[1]]

    def forward(self, tokens):
        last = self.encode(tokens)[torch.arange(len(tokens)), (tokens != 0).sum(1) - 1]
        return nn.functional.linear(last[:, None], self.embedding.weight, self.bias)


class PlainTranslator(PlainAcceptor):
    def __init__(self, architecture):
        super().__init__(architecture)
        width, heads = architecture.settings.width, architecture.settings.heads
        self.decoder = nn.ModuleList()
        for _ in self.layers:
            hidden = architecture.settings.hidden_width
            layer = nn.TransformerDecoderLayer(width, heads, hidden, 0, batch_first=True)
            layer.self_attn = nn.MultiheadAttention(width, heads, bias=False, batch_first=True)
            layer.multihead_attn = nn.MultiheadAttention(width, heads, bias=False, batch_first=True)
            self.decoder.append(layer)

    def forward(self, tokens, source):
        memory, x = self.encode(source), self.embed(tokens)
        mask = nn.Transformer.generate_square_subsequent_mask(tokens.shape[1], dtype=x.dtype)
        for layer in self.decoder:
            x = layer(x, memory, mask, memory_key_padding_mask=source == 0)
        return nn.functional.linear(x, self.embedding.weight, self.bias)


def our_names(model, kind):
    """The plain model's weights, as views under our names."""
    named = {"embedding": model.embedding.weight, "output.bias": model.bias}
    stacks = {"decoder" if kind == "language" else "encoder": model.layers}
    stacks |= {"decoder": model.decoder} if kind == "translator" else {}
    for stack, layers in stacks.items():
        for number, layer in enumerate(layers):
            at = f"{stack}.{number}"
            attentions = {"attention": layer.self_attn}
            if hasattr(layer, "multihead_attn"):
                attentions["cross_attention"] = layer.multihead_attn
            for name, attention in attentions.items():
                parts = [*attention.in_proj_weight.data.chunk(3), attention.out_proj.weight]
                for part, weight in zip(["query", "key", "value", "out"], parts, strict=True):
                    named[f"{at}.{name}.{part}"] = weight
            for name, linear in {"up": layer.linear1, "down": layer.linear2}.items():
                named[f"{at}.feed_forward.{name}"] = linear.weight
                named[f"{at}.feed_forward.{name}.bias"] = linear.bias
            for place, name in enumerate([*attentions, "feed_forward"], 1):
                norm = getattr(layer, f"norm{place}")
                named[f"{at}.{name}.norm.gain"], named[f"{at}.{name}.norm.bias"] = norm.parameters()
    return {name: weight.data for name, weight in named.items()}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("kind", KINDS)
def test_fifty_steps_match_torch_nn_and_adam(kind, backend):
    case = Case(kind, {"label_smoothing": 0.1 * (kind == "translator")}, dropout=0)
    plain_type = dict(zip(KINDS, [PlainLanguageModel, PlainAcceptor, PlainTranslator], strict=True))
    plain = plain_type[kind](case.architecture).double()
    plain.positions = torch.from_numpy(position_table(case.architecture))
    start = torch.from_numpy(case.schedule.initial_state(case.architecture, 3)[0])
    theirs = our_names(plain, kind)
    assert theirs.keys() == by_name(case.architecture, start).keys()
    for name, weight in by_name(case.architecture, start).items():
        theirs[name].copy_(weight)
    optimiser = torch.optim.Adam(plain.parameters(), 1e-3, eps=1e-7)
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda t: min(t / 5, (50 - t) / 45))
    expected = []
    for rows in case.schedule.block([3], 0, 50).batches[0]:
        step = plain_step(plain, optimiser, case.examples.take(rows), case.settings)
        expected.append([value.item() for value in step])
        rates.step()

    engine, report = case.trained(backend, [3], 50)
    assert (report[0, :, 1] > 1).any(), "clipping was never exercised"
    np.testing.assert_allclose(report[0], expected, rtol=1e-9)
    for name, weight in by_name(case.architecture, engine.model(0).weights.cpu()).items():
        np.testing.assert_allclose(weight, theirs[name], atol=1e-9, err_msg=name)


def test_weight_decay_matches_adamw():
    case = Case(training={"weight_decay": 0.5, "warmup_steps": 0, "clip": None})
    start = case.schedule.initial_state(case.architecture, 0)[0]
    state = case.trained("native", [0], 1)[0].state(0)
    weights = torch.tensor(start, requires_grad=True)
    weights.grad = torch.from_numpy(state[1] / 0.1)  # Adam's first mean is a tenth of the gradient
    torch.optim.AdamW([weights], 1e-3, eps=1e-7, weight_decay=0.5).step()
    np.testing.assert_allclose(state[0], weights.detach(), atol=1e-12)


@pytest.mark.parametrize("positions", ["sinusoidal", "learned", "rotary", "alibi", "none"])
@pytest.mark.parametrize("kind", KINDS)
def test_kernels_match_pytorch_with_dropout(kind, positions):
    # Thirty rows are more than the kernels take in one part.
    case = Case(kind, {"batch_size": 30, "weight_decay": 0.1}, positions=positions, dropout=0.2)
    (native, ours), (plain, theirs) = (case.trained(name, [0, 1], 4) for name in ("native", "cpu"))
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)
    np.testing.assert_allclose(native.state(1), plain.state(1), atol=1e-9)
    scores = [engine.model(1).score(case.examples, [2, 5]) for engine in (native, plain)]
    for one, other in zip(*scores, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-9)


@pytest.mark.parametrize(
    ("width", "heads", "hidden"), [(8, 8, 3), (45, 1, 100), (64, 8, 128), (256, 4, 520)]
)
def test_float32_kernels_match_float64_pytorch_at_awkward_sizes(width, heads, hidden):
    sizes = {"width": width, "heads": heads, "feed_forward": hidden, "layers": 1}
    native, ours = Case(training={"precision": "float32"}, **sizes).trained("native", [0], 1)
    plain, theirs = Case(**sizes).trained("cpu", [0], 1)
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    np.testing.assert_allclose(native.state(0)[1], plain.state(0)[1], atol=2e-8)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 features")
@pytest.mark.parametrize("compiler", ["c++ -mno-avx512f", "c++ -mno-avx", "clang++"])
def test_kernels_for_other_processors_and_compilers_agree(compiler, monkeypatch):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"no {compiler}")
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.setattr(tape, "load_kernels", build.load_kernels.__wrapped__)
    native = Case("translator", {"precision": "float32"}).trained("native", [0], 1)[0]
    plain = Case("translator").trained("cpu", [0], 1)[0]
    np.testing.assert_allclose(native.state(0)[1], plain.state(0)[1], atol=2e-8)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_seed_trains_the_same_in_any_group(backend):
    case = Case()
    alone, grouped = case.trained(backend, [5], 12)[0], case.trained(backend, [1, 5, 9], 12)[0]
    np.testing.assert_allclose(alone.state(0), grouped.state(1), atol=1e-10)
    assert not np.allclose(grouped.state(0), grouped.state(1))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_nan_stays_in_its_seed(backend):
    case = Case(training={"precision": "float32"})
    states = [case.schedule.initial_state(case.architecture, seed) for seed in (0, 1)]
    states[0][0, 1000] = np.nan
    poisoned, report = case.trained(backend, [0, 1], 6, states)
    assert np.isnan(report[0]).all()
    np.testing.assert_array_equal(poisoned.state(1), case.trained(backend, [0, 1], 6)[0].state(1))


@pytest.mark.parametrize("backend", BACKENDS)
def test_same_bits_however_the_steps_are_cut_into_blocks(backend):
    case = Case(training={"precision": "float32", "schedule": "cosine"})
    pieces = case.engine(backend, [0, 1])
    for start, stop in [(0, 1), (1, 18), (18, 20)]:
        pieces.advance(case.schedule.block([0, 1], start, stop))
    np.testing.assert_array_equal(pieces.state(1), case.trained(backend, [0, 1], 20)[0].state(1))


@pytest.mark.parametrize("kind", KINDS)
def test_step_reads_nothing_back_and_has_few_shapes(kind):
    case = Case(kind, {"batch_size": 1})
    engine = case.engine("meta", [0, 1])
    shapes = set(engine.enqueue(case.schedule.block([0, 1], 0, 200)))
    assert 1 < len(shapes) <= 4
    for widths in shapes:
        engine.step(widths)  # reading a value of a meta tensor would raise


@pytest.mark.parametrize("kind", ["language", "translator"])
def test_step_compiles_as_one_graph_and_ignores_padding(kind):
    case = Case(kind, layers=1)
    engine = case.engine("cpu", [0, 1])
    step = torch.compile(engine.step, fullgraph=True, dynamic=False, backend="aot_eager")
    widest = tuple(p.values.shape[1] for p in (case.examples.tokens, case.examples.source) if p)
    for _ in engine.enqueue(case.schedule.block([0, 1], 0, 3)):
        step(widest)
    expected = case.trained("native", [0, 1], 3)[0].state(1)
    np.testing.assert_allclose(engine.state(1), expected, atol=1e-10)


@pytest.mark.gpu
def test_a_captured_step_matches_the_kernels_with_dropout_at_the_papers_width():
    case = Case(layers=1, width=512, heads=8, feed_forward=2048)
    (native, ours), (gpu, theirs) = (case.trained(name, [0, 1], 8) for name in ("native", "cuda"))
    assert gpu.name == "torch, compiled, captured"
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)
    np.testing.assert_allclose(native.state(1), gpu.state(1), atol=1e-9)


def test_failed_capture_falls_back_with_a_warning(monkeypatch, capsys):
    def refuse():
        raise RuntimeError("operation not permitted when stream is capturing")

    monkeypatch.setattr(torch, "compile", lambda step, **_: lambda widths: step(widths))
    monkeypatch.setattr(torch.cuda, "CUDAGraph", refuse)
    taken = []
    step = capture.CapturedStep(taken.append, "test")
    for widths in [(4,), (4,), (8,), (4,)]:
        step(widths)
    assert taken == [(4,), (4,), (8,), (4,)]
    assert step.mode == "compiled, uncaptured"
    assert capsys.readouterr().err.count("could not be captured") == 1


def test_bf16_is_close_to_float32_but_not_the_same():
    runs = [Case(training={"precision": name}) for name in ("float32", "bf16")]
    exact, rounded = (case.trained("cpu", [0], 3)[1][0, :, 0] for case in runs)
    np.testing.assert_allclose(rounded, exact, rtol=2e-2)
    assert not np.array_equal(rounded, exact)
