import numpy as np

from horseshoe.bench.parse import measure
from horseshoe.bench.textbook import textbook_accepts
from horseshoe.grammar.binary import BinaryRecogniser
from horseshoe.grammar.lengths import LengthSampler
from horseshoe.grammar.load import load_grammar


def test_the_baseline_gives_the_same_verdicts():
    grammar = load_grammar("G")
    generator = np.random.default_rng(0)
    recogniser = BinaryRecogniser(grammar)
    pairs = LengthSampler(grammar, 7).sample(7, 200, generator)
    sources, targets = (recogniser.encode(side) for side in zip(*pairs, strict=True))
    targets = generator.permuted(targets, axis=1)
    verdicts = textbook_accepts(recogniser, sources, targets)
    assert verdicts.tolist() == recogniser.accepts_encoded(sources, targets).tolist()
    assert verdicts.any() and not verdicts.all()


def test_a_case_without_a_baseline_has_no_ratio():
    both, alone = measure({4: (64, 2), 6: (64, 0)}, seconds=0.01)
    assert (both["case"], both["unit"]) == ("length-4", "pairs/s")
    assert both["ratio"] == both["ours"] / both["baseline"]
    assert (alone["case"], alone["baseline"], alone["ratio"]) == ("length-6", None, None)
