"""How good a translator's outputs are, overall and by length."""

from functools import lru_cache
from pathlib import Path

import pandas as pd
from rapidfuzz.distance import Hamming, Levenshtein
from sacrebleu.metrics import BLEU

from horseshoe.analysis import statistics
from horseshoe.analysis.examiner import Examiner, Measures
from horseshoe.analysis.settings import Run, Study
from horseshoe.data.store import read_split

MEASURES = ["valid", "valid_not_gold", "bleu", "right_length", "token_differences", "levenshtein"]


class TranslationExaminer(Examiner):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.split = lru_cache(4)(read_split)

    def examine(self, run: Run, dataset: Path, predictions: dict[str, pd.DataFrame]) -> Measures:
        measures = {}
        for name, outputs in predictions.items():
            rows = self.split(dataset, name).assign(
                output=outputs.output.to_numpy(), valid=outputs.correct.to_numpy()
            )
            measures[name] = measure_translations(rows) | {"full_accuracy": rows.valid.mean()}
            if name == "test":
                lengths = pd.DataFrame(
                    {"length": length, "rows": len(group), **measure_translations(group)}
                    for length, group in rows.groupby("length")
                )
                trend = statistics.trend(lengths.length.to_numpy(), lengths.valid.to_numpy())
                measures[name]["length_correlation"] = trend
                self.note("by_length", run, lengths)
        return measures

    def tables(self, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        tests = runs[runs.eval_set == "test"].groupby("condition", sort=False)
        means = tests[["parameters", "chosen_step", *MEASURES]].mean()
        return super().tables(runs) | {"conditions": means.assign(runs=tests.size()).reset_index()}


def measure_translations(rows: pd.DataFrame) -> dict[str, float]:
    """`rows` has `target`, `output` and `valid`. `valid_not_gold` is a share of the valid ones."""
    pairs = [(a.split(), b.split()) for a, b in zip(rows.output, rows.target, strict=True)]
    # Targets under four tokens have no 4-grams, which would make their BLEU 0 whatever is written.
    order = max(1, min(4, max(len(target) for _, target in pairs)))
    bleu = BLEU(tokenize="none", max_ngram_order=order, force=True)
    return {
        "valid": rows.valid.mean(),
        "valid_not_gold": (rows.output != rows.target)[rows.valid].mean(),
        "bleu": bleu.corpus_score(list(rows.output), [list(rows.target)]).score / 100,
        "right_length": sum(len(a) == len(b) for a, b in pairs) / len(pairs),
        "token_differences": sum(Hamming.distance(a, b, pad=True) for a, b in pairs) / len(pairs),
        "levenshtein": sum(Levenshtein.distance(a, b) for a, b in pairs) / len(pairs),
    }
