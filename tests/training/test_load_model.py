"""A trained model in a notebook."""

import warnings

import pytest
import torch

import horseshoe


@pytest.fixture
def train(make_job, tmp_path):
    def trained(**settings):
        make_job(tmp_path, [0], **{"steps": 5} | settings).run()
        return horseshoe.load_model(tmp_path / "seed-0")

    return trained


def test_the_module_maps_encoded_text_to_logits(train):
    model = train()
    tokens = model.encode("the yak")
    assert [model.vocabulary[number] for number in tokens] == ["<start>", "the", "yak"]
    logits = model.module(torch.tensor([tokens]))
    assert logits.shape == (1, 3, len(model.vocabulary)) and not model.module.training
    probabilities = dict(zip(model.vocabulary, logits[0, -1].softmax(-1).tolist(), strict=True))
    assert model.next_words("the yak") == pytest.approx(probabilities, abs=1e-6)


def test_a_kept_step_loads_and_another_step_is_refused(train, tmp_path):
    final = train(keep_steps=[0, 5]).next_words("the")
    assert horseshoe.load_model(tmp_path / "seed-0", 5).next_words("the") == final
    assert horseshoe.load_model(tmp_path / "seed-0", step=0).next_words("the") != final
    with pytest.raises(horseshoe.HorseshoeError, match=r"step 3 were not kept.*steps 0, 5"):
        horseshoe.load_model(tmp_path / "seed-0", 3)


def test_the_cache_has_the_documented_names_and_shapes(train):
    model = train()
    logits, cache = model.run_with_cache("the yak does")
    assert {name: tuple(tensor.shape) for name, tensor in cache.items()} == {
        "decoder.embedded": (1, 4, 16),
        "decoder.layers.0.attention.pattern": (1, 2, 4, 4),
        "decoder.layers.0.attention.heads": (1, 2, 4, 8),
        "decoder.layers.0.feed_forward.hidden": (1, 4, 64),
        "decoder.layers.0.residual": (1, 4, 16),
    }
    pattern = cache["decoder.layers.0.attention.pattern"]
    assert torch.allclose(pattern.sum(-1), torch.tensor(1.0)) and not pattern.triu(1).any()
    assert torch.equal(logits, model.module(torch.tensor([model.encode("the yak does")])))


def test_caches_of_a_prefix_model_a_translator_and_a_gru(make_job, tmp_path):
    def cache(name, **settings):
        make_job(tmp_path / name, [0], steps=1, **settings).run()
        return horseshoe.load_model(tmp_path / name / "seed-0").run_with_cache("the yak", "does")[1]

    pattern = cache("a", objective="prefix")["decoder.layers.0.attention.pattern"][0, 0]
    assert pattern[:, :3].all() and pattern[:, 3].count_nonzero() == 1
    crossed = cache("b", objective="seq2seq")["decoder.layers.0.cross_attention.pattern"]
    assert crossed.shape == (1, 2, 2, 3)
    assert cache("c", model={"type": "gru"})["decoder.layers.0.hidden"].shape == (1, 4, 16)


def test_a_hook_changes_the_models_predictions(train):
    model = train()
    before = model.next_words("the yak")
    heads = model.module.get_submodule("decoder.layers.0.attention.heads")
    with heads.register_forward_hook(lambda _module, _inputs, output: output * 0):
        assert model.next_words("the yak") != before
    assert model.next_words("the yak") == before


def writes_until(model, positions):
    """Makes the model generate `yak` until its input has `positions` tokens, and then end."""

    def steer(_module, _inputs, logits):
        word = "<end>" if logits.shape[1] >= positions else "yak"
        return logits + 1000 * (torch.arange(logits.shape[2]) == model.vocabulary.index(word))

    model.module.register_forward_hook(steer)


def test_translate_may_exceed_the_datasets_longest_row(train):
    model = train()
    writes_until(model, 121)
    with warnings.catch_warnings(action="error"):
        assert model.translate("the " * 60) == " ".join(["yak"] * 60)


def test_learned_positions_cut_an_output_with_a_warning_and_refuse_a_long_source(train):
    model = train(model={"positions": "learned"})
    writes_until(model, 121)
    with pytest.warns(UserWarning, match="ran out of learned positions"):
        model.translate("the yak")
    with pytest.raises(horseshoe.HorseshoeError, match=r"61 tokens, and this model learned \d+"):
        model.translate("the " * 60)


def test_an_output_that_never_ends_is_cut_with_a_warning(train):
    model = train(score="exact")
    writes_until(model, 10**6)
    model.vocabulary[2] = "yak"
    with pytest.warns(UserWarning, match="it does not end"):
        model.translate("a b")
