import numpy as np
import pytest
import torch

from horseshoe.models.modules import build_module, weights_of
from horseshoe.models.settings import Architecture, ModelSettings
from horseshoe.models.weights import by_name, initial_weights, layout, parameter_count


@pytest.mark.parametrize("stacks", ["decoder", "encoder", "both"])
def test_the_layout_lists_the_modules_parameters(stacks):
    architecture = Architecture(stacks, ModelSettings(norm="pre", positions="learned"), 9, 7)
    shapes = {name: weight.shape for name, weight in weights_of(build_module(architecture)).items()}
    assert shapes == {name: span.shape for name, span in layout(architecture).items()}


def test_parameter_counts_are_the_papers():
    paper = Architecture("decoder", ModelSettings(layers=6, width=512), 72, 40)
    default = Architecture("decoder", ModelSettings(feed_forward=128), 72, 40)
    assert round(parameter_count(paper), -5) == 18_900_000
    assert round(parameter_count(default), -3) == 104_000


def test_initial_weights_are_xavier_uniform():
    architecture = Architecture("decoder", ModelSettings(width=128, feed_forward=256), 6, 7)
    named = by_name(architecture, initial_weights(architecture, np.random.default_rng(0)))
    bounds = {
        "attention.key": (6 / 256) ** 0.5,
        "feed_forward.up": (12 / 384) ** 0.5,
        "feed_forward.down": (6 / 384) ** 0.5,
    }
    for name, bound in bounds.items():
        assert np.abs(named[f"decoder.0.{name}"]).max() == pytest.approx(bound, rel=1e-2)
        assert named[f"decoder.0.{name}"].std() == pytest.approx(bound / 3**0.5, rel=2e-2)


def test_fairseqs_initial_weights():
    settings = ModelSettings(layers=1, width=128, init="fairseq")
    architecture = Architecture("both", settings, 500, 7)
    named = by_name(architecture, initial_weights(architecture, np.random.default_rng(0)))
    assert named["embedding"].std() == pytest.approx(128**-0.5, rel=1e-2)
    assert named["embedding"].max() > 3 * 128**-0.5  # no uniform draw is that far out
    bounds = {
        "cross_attention.key": (3 / 256) ** 0.5,
        "attention.out": (6 / 256) ** 0.5,
        "feed_forward.up": 128**-0.5,
        "feed_forward.up.bias": 128**-0.5,
        "feed_forward.down": 512**-0.5,
        "feed_forward.norm.bias": 0,
    }
    for name, bound in bounds.items():
        assert np.abs(named[f"decoder.0.{name}"]).max() == pytest.approx(bound, rel=2e-2)


def test_pytorchs_initial_weights_have_the_spread_of_its_encoder_layer():
    settings = ModelSettings(layers=1, width=128, feed_forward=2048, init="pytorch")
    architecture = Architecture("encoder", settings, 20, 7)
    named = by_name(architecture, initial_weights(architecture, np.random.default_rng(0)))
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(128, 8)
    theirs = {
        "attention.value": layer.self_attn.in_proj_weight,
        "attention.out": layer.self_attn.out_proj.weight,
        "feed_forward.up": layer.linear1.weight,
        "feed_forward.up.bias": layer.linear1.bias,
        "feed_forward.down": layer.linear2.weight,
    }
    for name, weight in theirs.items():
        assert named[f"encoder.0.{name}"].std() == pytest.approx(weight.std().item(), rel=0.05)
