import numpy as np

from horseshoe.bench import parse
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


def test_the_ratio_is_how_many_times_faster_ours_is(monkeypatch):
    learning_rates, timed = iter([600.0, 20.0, 50.0]), parse._rate
    monkeypatch.setattr(parse, "_rate", lambda *given: timed(*given) and next(learning_rates))
    both, alone = parse.measure({4: (64, 2), 6: (64, 0)}, seconds=0.01)
    assert both == {"case": "length-4", "ours": 600, "baseline": 20, "ratio": 30, "unit": "pairs/s"}
    assert (alone["case"], alone["baseline"], alone["ratio"]) == ("length-6", None, None)
