"""The plain Transformer against PyTorch's own layers, and against what defines its parts."""

import math

import numpy as np
import pytest
import torch
from torch import nn

from horseshoe.models.layers import Dropout, set_dropout_key
from horseshoe.models.modules import load_weights
from horseshoe.models.positions import position_table
from horseshoe.models.settings import Architecture, ModelSettings
from horseshoe.models.transformer import Transformer
from horseshoe.models.weights import by_name, parameter_count

POSITIONS = ["sinusoidal", "learned", "rotary", "alibi", "none"]


def random_model(stacks, **settings):
    settings = ModelSettings(**{"layers": 2, "width": 16, "heads": 2} | settings)
    architecture = Architecture(stacks, settings, 6, 12)
    weights = np.random.default_rng(1).normal(0, 0.3, parameter_count(architecture))
    return load_weights(Transformer(architecture), by_name(architecture, weights)).eval()


def as_torch_layer(ours, pre_norm):
    kind = nn.TransformerDecoderLayer if ours.cross_attention else nn.TransformerEncoderLayer
    layer = kind(16, 2, 64, 0, batch_first=True, norm_first=pre_norm)
    attentions = [each for each in (ours.attention, ours.cross_attention) if each]
    for name, attention in zip(["self_attn", "multihead_attn"], attentions, strict=False):
        theirs = nn.MultiheadAttention(16, 2, bias=False, batch_first=True)
        parts = (attention.query, attention.key, attention.value)
        theirs.in_proj_weight.data = torch.cat([part.weight for part in parts])
        theirs.out_proj.weight = attention.out.weight
        setattr(layer, name, theirs)
    for number, branch in enumerate([*attentions, ours.feed_forward], 1):
        setattr(layer, f"norm{number}", branch.norm)
    layer.linear1, layer.linear2 = ours.feed_forward.up, ours.feed_forward.down
    return layer


@pytest.mark.parametrize("norm", ["post", "pre"])
def test_an_encoder_decoder_matches_torchs_layers(norm):
    model = random_model("both", norm=norm)
    source, tokens = (
        torch.tensor([[2, 3, 4, 1], [5, 1, 0, 0]]),
        torch.tensor([[0, 4, 2], [0, 5, 3]]),
    )
    table = torch.from_numpy(position_table(model.decoder.architecture))
    memory, x = (model.embedding(each) * 4 + table[: each.shape[1]] for each in (source, tokens))
    for layer in model.encoder.layers:
        memory = as_torch_layer(layer, norm == "pre")(memory, src_key_padding_mask=source == 0)
    memory = model.encoder.norm(memory)
    later = nn.Transformer.generate_square_subsequent_mask(3, dtype=x.dtype)
    for layer in model.decoder.layers:
        x = as_torch_layer(layer, norm == "pre")(
            x, memory, later, memory_key_padding_mask=source == 0
        )
    expected = model.decoder.norm(x) @ model.embedding.weight.T + model.output_bias
    torch.testing.assert_close(model(tokens, source, torch.tensor([4, 2])), expected)


def test_sinusoids():
    table = position_table(random_model("decoder").decoder.architecture)
    expected = [math.sin(3), math.cos(3), math.sin(0.3), math.cos(0.3)]
    assert list(table[3, [0, 1, 4, 5]]) == pytest.approx(expected)


@pytest.mark.parametrize("positions", ["rotary", "alibi"])
def test_relative_scores_depend_only_on_distance(positions):
    model, patterns = random_model("encoder", positions=positions), []
    pattern = model.encoder.layers[0].attention.pattern
    pattern.register_forward_hook(lambda _module, _inputs, output: patterns.append(output[0, 0]))
    model(torch.full((1, 20), 3))  # more positions than the architecture's `longest`
    scores = patterns[0].log() - patterns[0].log().diagonal()[:, None]
    torch.testing.assert_close(scores[:-1, :-1], scores[1:, 1:])
    assert scores[0].std() > 0.01


@pytest.mark.parametrize("positions", POSITIONS)
def test_only_an_encoder_without_positions_ignores_token_order(positions):
    model = random_model("encoder", positions=positions)
    one, other = model(torch.tensor([[2, 3, 4, 5], [4, 3, 2, 5]]))[:, -1]
    assert torch.allclose(one, other) == (positions == "none")


def test_dropout_masks_have_the_right_rate_and_are_uncorrelated():
    layers = nn.ModuleList([Dropout(0.1), Dropout(0.1)])

    def mask(key, site):
        set_dropout_key(layers, key)
        return layers[site](torch.ones(64, 64, 64)).numpy()

    first = mask(5, 0)
    assert (first.mean(), (first == 0).mean()) == pytest.approx((1, 0.1), abs=2e-3)
    for other in [mask(5, 1), mask(6, 0), *(np.roll(first, 1, axis) for axis in range(3))]:
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 0.01
