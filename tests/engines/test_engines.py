"""Both fast engines against the plain module and torch's AdamW."""

from dataclasses import replace

import numpy as np
import pytest

from horseshoe.models.examples import UNLABELLED, Padded
from horseshoe.models.weights import by_name

BACKENDS = ["native", "cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
POSITIONS = ["sinusoidal", "learned", "rotary", "alibi", "none"]
FORMS = [
    "decoder",
    "decoder masked",
    "decoder masked prefix",
    "decoder last",
    "decoder last prefix",
    "encoder last",
    "both masked",
    "both last masked",
]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("form", ["decoder", "encoder last", "both"])
def test_fifty_steps_match_the_module_and_adam(make_case, form, backend):
    case = make_case(form, {"warmup_steps": 5}, longest=12, layers=1)
    state, report = case.plainly_trained(3, 50)
    engine, found = case.trained(backend, [3], 50)
    assert (report[:, 1] > 1).any(), "clipping was never exercised"
    np.testing.assert_allclose(found[0], report, rtol=1e-9)
    np.testing.assert_allclose(engine.state(0), state, atol=1e-9)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("norm", ["post", "pre"])
@pytest.mark.parametrize(
    ("form", "positions"),
    [(form, POSITIONS[(n + shift) % 5]) for n, form in enumerate(FORMS) for shift in (0, 1)],
)
def test_every_form_matches_the_module_with_dropout(make_case, form, positions, norm, backend):
    # Twenty-five rows are more than the kernels take in one part.
    training = {"batch_size": 25, "weight_decay": 0.1, "label_smoothing": 0.1, "clip": None}
    case = make_case(form, training, positions=positions, norm=norm, inner_dropout=0.2)
    state, report = case.plainly_trained(1, 2)
    engine, found = case.trained(backend, [0, 1], 2)
    np.testing.assert_allclose(found[1], report, rtol=1e-9)
    np.testing.assert_allclose(engine.state(1), state, atol=1e-9)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("form", ["decoder masked prefix", "decoder last", "both masked"])
def test_gpt2_with_both_kinds_of_decay_matches_the_module(make_case, form, backend):
    decays = {"weight_decay": 0.1, "optimizer_options": {"weight_decay": 0.3}}
    case = make_case(form, {"batch_size": 25, **decays}, type="gpt2", inner_dropout=0.2)
    state, report = case.plainly_trained(1, 3)
    engine, found = case.trained(backend, [0, 1], 3)
    np.testing.assert_allclose(found[1], report, rtol=1e-9)
    np.testing.assert_allclose(engine.state(1), state, atol=1e-9)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
@pytest.mark.parametrize(
    ("form", "width", "layers"),
    [("decoder", 32, 1), ("decoder masked", 13, 3), ("decoder last", 70, 2)],
)
def test_native_recurrent_models_match_the_module(make_case, form, width, layers, cell):
    training = {"batch_size": 25, "weight_decay": 0.1, "label_smoothing": 0.1}
    case = make_case(form, training, type=cell, width=width, layers=layers)
    state, report = case.plainly_trained(1, 3)
    engine, found = case.trained("native", [0, 1], 3)
    np.testing.assert_allclose(found[1], report, rtol=1e-9)
    np.testing.assert_allclose(engine.state(1), state, atol=1e-9)
    rows = case.examples.take(np.arange(30))
    ours, theirs = (model.score(rows) for model in (engine.model(1), case.plain_model(state[0])))
    np.testing.assert_allclose(ours.loss, theirs.loss, rtol=1e-8)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
@pytest.mark.parametrize("width", [5, 64, 300])
def test_native_recurrent_float32_matches_float64(make_case, width, cell):
    training = {"precision": "float32", "batch_size": 8}
    case = make_case("decoder", training, longest=12, type=cell, width=width, layers=1)
    state, report = case.plainly_trained(0, 1)
    engine, found = case.trained("native", [0], 1)
    np.testing.assert_allclose(found[0], report, rtol=1e-5)
    np.testing.assert_allclose(engine.state(0)[1], state[1], atol=1e-7)


@pytest.mark.parametrize("form", ["decoder prefix", "encoder last"])
@pytest.mark.parametrize(("width", "heads"), [(32, 8), (16, 1), (12, 6)])
def test_native_attention_matches_the_module_on_long_rows(make_case, form, width, heads):
    case = make_case(form, {"batch_size": 2}, longest=230, width=width, heads=heads)
    engine, _ = case.trained("native", [0], 1)
    np.testing.assert_allclose(engine.state(0), case.plainly_trained(0, 1)[0], atol=1e-9)


@pytest.mark.parametrize(
    ("form", "model"),
    [
        ("decoder sparse", {"width": 48, "feed_forward": 528, "inner_dropout": 0.2}),
        ("encoder last sparse", {"width": 112, "feed_forward": 512, "norm": "pre"}),
        ("both masked sparse", {"width": 272, "feed_forward": 512, "layers": 1}),
    ],
)
def test_native_sparse_products_match_the_module(make_case, form, model):
    case = make_case(form, {"batch_size": 25, "learning_rate": 1e-4}, **model)
    state, report = case.plainly_trained(1, 2)
    engine, found = case.trained("native", [1], 2)
    np.testing.assert_allclose(found[0], report, rtol=1e-9)
    np.testing.assert_allclose(engine.state(0), state, atol=1e-9)


def test_native_sparse_products_skip_inactive_units_and_change_no_bit(make_case):
    """One row has too few tokens for the sparse products, and twelve have enough."""
    case = make_case("decoder sparse", {"precision": "float32"}, width=48, feed_forward=528)
    states = case.states([0])

    def first_logits(rows):
        model = case.engine("native", [0], states).model(0)
        logits = model.logits(case.examples.take(np.arange(rows)))
        return logits[0, : case.examples.tokens.lengths[0]]

    weights = by_name(case.architecture, states[0][0])
    weights["decoder.0.feed_forward.up.bias"][7] = -100
    dense = first_logits(1)
    weights["decoder.0.feed_forward.down"][:, 7] = np.nan
    assert np.isnan(first_logits(1)).all()
    assert first_logits(12).tobytes() == dense.tobytes()


@pytest.mark.parametrize(
    ("form", "model"),
    [
        ("decoder", {"width": 200, "feed_forward": 530}),
        ("both masked", {"width": 72, "norm": "pre"}),
        ("decoder sparse", {"width": 48, "feed_forward": 800}),
        ("decoder last", {"type": "gpt2", "width": 96}),
        ("decoder", {"type": "lstm", "width": 120, "layers": 1}),
    ],
)
def test_native_threads_change_no_bit(make_case, form, model):
    results = []
    for threads in (1, 2, 5):
        training = {"precision": "float32", "batch_size": 24, "threads": threads}
        case = make_case(form, training, **model)
        engine, report = case.trained("native", [0], 2)
        logits = engine.model(0).logits(case.examples.take(np.arange(9)))
        results.append([array.tobytes() for array in (engine.state(0), report, logits)])
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("width", "heads", "hidden"),
    [(8, 8, 3), (45, 1, 100), (64, 8, 128), (48, 3, 17), (42, 6, 9), (32, 16, 8), (256, 4, 520)],
)
def test_float32_matches_float64_at_awkward_sizes(make_case, width, heads, hidden, backend):
    sizes = {"width": width, "heads": heads, "feed_forward": hidden, "layers": 1}
    case = make_case("decoder masked prefix", {"precision": "float32"}, **sizes)
    state, report = case.plainly_trained(0, 1)
    engine, found = case.trained(backend, [0], 1)
    np.testing.assert_allclose(found[0], report, rtol=1e-5)
    np.testing.assert_allclose(engine.state(0)[1], state[1], atol=3e-8)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("form", ["decoder", "encoder last"])
def test_a_batch_without_labels_changes_nothing(make_case, form, backend):
    case = make_case(form)
    case.examples.labels.values[:] = UNLABELLED
    engine, report = case.trained(backend, [0], 2)
    assert not report.any()
    np.testing.assert_array_equal(engine.state(0), case.states([0])[0])


@pytest.mark.parametrize("backend", BACKENDS)
def test_labels_in_the_padding_are_ignored(make_case, backend):
    case, padded = make_case(), make_case()
    np.maximum(padded.examples.labels.values, 0, out=padded.examples.labels.values)
    np.testing.assert_array_equal(*(each.trained(backend, [0], 2)[1] for each in (case, padded)))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("part", "value", "length"),
    [("tokens", 23, 1), ("tokens", -1, 1), ("labels", 23, 1), ("labels", -2, 1), ("tokens", 0, 0)],
)
def test_out_of_range_ids_and_lengths_are_refused(make_case, part, value, length, backend):
    case = make_case("decoder last")
    wrong = Padded(np.full((60, 1), value, np.int32), np.full(60, length, np.int32))
    case.examples = replace(case.examples, **{part: wrong})
    with pytest.raises(ValueError, match="do not fit"):
        case.engine(backend, [0])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_seed_trains_the_same_in_any_group(make_case, backend):
    case = make_case()
    alone, grouped = case.trained(backend, [5], 8)[0], case.trained(backend, [1, 5, 9], 8)[0]
    np.testing.assert_allclose(alone.state(0), grouped.state(1), atol=1e-10)
    assert not np.allclose(grouped.state(0), grouped.state(1))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_nan_in_one_seed_does_not_affect_the_others(make_case, backend):
    case = make_case(training={"precision": "float32"})
    states = case.states([0, 1])
    states[0][0, 1000] = np.nan
    poisoned, report = case.trained(backend, [0, 1], 4, states)
    assert np.isnan(report[0]).all()
    np.testing.assert_array_equal(poisoned.state(1), case.trained(backend, [0, 1], 4)[0].state(1))


@pytest.mark.parametrize("backend", BACKENDS)
def test_splitting_and_resuming_the_steps_gives_identical_results(make_case, backend):
    case = make_case(training={"precision": "float32", "schedule": "cosine"})
    states = case.states([0, 1])
    for start, stop in [(0, 1), (1, 10), (10, 12)]:
        engine = case.engine(backend, [0, 1], states)
        engine.advance(case.schedule.block([0, 1], start, stop))
        states = [engine.state(0), engine.state(1)]
    np.testing.assert_array_equal(states[1], case.trained(backend, [0, 1], 12)[0].state(1))
