"""Times the grammar recogniser against the textbook one, on valid pairs of the grammar G."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from horseshoe.bench.textbook import textbook_accepts
from horseshoe.grammar.binary import BinaryRecogniser
from horseshoe.grammar.lengths import LengthSampler
from horseshoe.grammar.load import load_grammar

# For each sentence length: how many pairs our recogniser gets in one call, and how many the
# textbook one gets. With 0, the textbook one is not run.
CASES = {14: (16_384, 16), 50: (1_024, 1), 100: (128, 0), 200: (16, 0)}


def measure(
    cases: dict[int, tuple[int, int]] = CASES, seconds: float = 1.0
) -> list[dict[str, Any]]:
    """Returns one result for each length, in pairs per second of CPU time.

    Each recogniser is timed for at least `seconds`. Turning tokens into ids is not timed.
    """
    grammar = load_grammar("G")
    recogniser = BinaryRecogniser(grammar)
    sampler = LengthSampler(grammar, max(cases))
    generator = np.random.default_rng(0)
    textbook = partial(textbook_accepts, recogniser)
    word = recogniser.encode([("",)])
    textbook(word, word)  # compiling is not timed
    results = []
    for length, (count, textbook_count) in cases.items():
        pairs = sampler.sample(length, count, generator)
        sources, targets = (recogniser.encode(side) for side in zip(*pairs, strict=True))
        recogniser.accepts_encoded(sources, targets)
        ours = _rate(partial(recogniser.accepts_encoded, sources, targets), seconds)
        baseline = None
        if textbook_count:
            few = (sources[:textbook_count], targets[:textbook_count])
            baseline = _rate(partial(textbook, *few), seconds)
        results.append(
            {
                "case": f"length-{length}",
                "ours": ours,
                "baseline": baseline,
                "ratio": ours / baseline if baseline else None,
                "unit": "pairs/s",
            }
        )
    return results


def _rate(parse: Callable[[], np.ndarray], seconds: float) -> float:
    """Calls `parse` repeatedly for `seconds` of CPU time, and returns the pairs per second."""
    began = time.process_time()
    parsed, spent = 0, 0.0
    while spent <= seconds:
        verdicts = parse()
        spent = time.process_time() - began
        if not verdicts.all():
            raise RuntimeError("a parser rejected a pair that its own grammar generated")
        parsed += len(verdicts)
    return parsed / spent
