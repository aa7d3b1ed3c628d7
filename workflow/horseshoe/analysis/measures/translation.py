"""How good a translator's outputs are, overall and by length."""

import pandas as pd
from rapidfuzz.distance import Hamming, Levenshtein
from sacrebleu.metrics import BLEU

from horseshoe.analysis.measures.learning import withhold
from horseshoe.analysis.measures.measurer import Dataset, Measurer, Measures, Predictions
from horseshoe.analysis.settings import Run
from horseshoe.analysis.statistics import estimates as statistics

MEASURES = ["valid", "valid_not_gold", "bleu", "right_length", "token_differences", "levenshtein"]


class TranslationMeasurer(Measurer):
    def add(self, measures: Measures, run: Run, dataset: Dataset, predictions: Predictions) -> None:
        for name, outputs in predictions.items():
            rows = dataset.rows(name).assign(
                output=outputs.output.to_numpy(), valid=outputs.correct.to_numpy()
            )
            for part, among in dataset.parts(name).items():
                measures[part] |= measure_translations(rows[among])
            if name == "test":
                lengths = pd.DataFrame(
                    {"length": length, "rows": len(group), **measure_translations(group)}
                    for length, group in rows.groupby("length")
                )
                trend = statistics.trend(lengths.length.to_numpy(), lengths.valid.to_numpy())
                measures[name]["length_correlation"] = trend
                self.keep("by_length", run, lengths)

    def tables(self, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        runs = withhold(runs, ["chosen_step", *MEASURES])
        tests = runs[runs.eval_set == "test"].groupby("condition", sort=False)
        means = tests[["parameters", "chosen_step", *MEASURES]].mean()
        means = means.assign(runs=tests.size(), not_learned=tests.size() - tests.learned.sum())
        return super().tables(runs) | {"conditions": means.reset_index()}


def measure_translations(rows: pd.DataFrame) -> dict[str, float]:
    """`rows` has `target`, `output` and `valid`. `valid_not_gold` is a share of the valid ones."""
    pairs = [(a.split(), b.split()) for a, b in zip(rows.output, rows.target, strict=True)]
    # Outputs under four words have no 4-grams, which would otherwise make BLEU 0.
    bleu = BLEU(tokenize="none", effective_order=True, force=True)
    return {
        "valid": rows.valid.mean(),
        "valid_not_gold": (rows.output != rows.target)[rows.valid].mean(),
        "bleu": bleu.corpus_score(list(rows.output), [list(rows.target)]).score / 100,
        "right_length": sum(len(a) == len(b) for a, b in pairs) / len(pairs),
        "token_differences": sum(Hamming.distance(a, b, pad=True) for a, b in pairs) / len(pairs),
        "levenshtein": sum(Levenshtein.distance(a, b) for a, b in pairs) / len(pairs),
    }
