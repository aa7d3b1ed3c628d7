"""Tree projections of a model that composes along a known tree, by construction."""

import pytest
import torch

from horseshoe.evaluation.probes.tree_projection import _spans, bracketing_f1, project, span_costs
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.parser import Parser
from horseshoe.models.settings import Architecture, ModelSettings
from horseshoe.models.transformer import Transformer


def composing(levels):
    """Returns an encoder whose layer n lets a token attend only within its span in `levels[n]`."""
    torch.manual_seed(0)
    settings = ModelSettings(layers=len(levels), width=32, heads=2, causal=False)
    module = Transformer(Architecture("encoder", settings, 9, 9)).eval()
    for layer, spans in zip(module.encoder.layers, levels, strict=True):
        allowed = torch.eye(8, dtype=torch.bool)
        for start, stop in spans:
            allowed[start:stop, start:stop] = True
        layer.register_forward_pre_hook(lambda _, x, mask=allowed: (x[0], x[1] & mask, *x[2:]))
    return module


@pytest.mark.parametrize(
    "levels",
    [
        [[(0, 2), (2, 4), (4, 6), (6, 8)], [(0, 4), (4, 8)]],
        [[(0, 2), (3, 5), (6, 8)], [(0, 3), (3, 8)]],
    ],
)
def test_the_projection_finds_the_phrases_of_a_model_that_composes(levels):
    costs = span_costs(composing(levels), list(range(8)), 0, 8, first_layer=0)
    spans, score = project(costs)
    assert {span for span, cost in costs.items() if cost < 1e-9} == {*levels[-1], (0, 8)}
    assert set(levels[-1]) <= spans and len(spans) == 6 and score > 0
    # Without the second level, nothing joins the smaller phrases, and they stand out in turn.
    lower, _ = project(span_costs(composing(levels[:1] * 2), list(range(8)), 0, 8, first_layer=0))
    assert set(levels[0]) <= lower


def test_a_model_without_context_is_no_more_like_one_tree_than_another():
    _, score = project(span_costs(composing([[], []]), list(range(8)), 0, 8, first_layer=0))
    assert score == pytest.approx(0, abs=1e-9)


def test_the_score_and_f1_by_hand():
    # The two splits of three tokens cost 0.2 and 0.6, so a random one costs 0.4.
    singles = {(0, 1): 0.1, (1, 2): 0.7, (2, 3): 0.1}
    assert project(singles | {(0, 2): 0.1, (1, 3): 0.5, (0, 3): 0}) == (
        {(0, 2)},
        pytest.approx(0.2),
    )
    assert bracketing_f1([({(0, 2), (0, 3)}, {(0, 2)}), ({(1, 3)}, {(0, 2)})]) == 2 / 5


def test_the_true_spans_are_the_grammars_phrases():
    words = ["the", "yak", "who", "doesn't", "sleep", "does", "swim", ".", "quest"]
    (tree, *_) = Parser(load_grammar("question")).trees(tuple(words))
    phrases = {" ".join(words[start:stop]) for start, stop in _spans(tree)}
    assert {"the yak who doesn't sleep", "who doesn't sleep", " ".join(words)} <= phrases
    assert "sleep does" not in phrases
