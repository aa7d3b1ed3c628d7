"""The summariser for translators: how good their outputs are, overall and by source length."""

import pandas as pd
from rapidfuzz.distance import Hamming, Levenshtein
from sacrebleu.metrics import BLEU

from horseshoe.analysis.measures.summariser import ColumnsBySet, Dataset, Predictions, Summariser
from horseshoe.analysis.settings import Run
from horseshoe.analysis.statistics import estimates as statistics
from horseshoe.analysis.statistics.selection import withhold_if_diverged

TRANSLATION_COLUMNS = [
    "valid",
    "valid_not_gold",
    "bleu",
    "right_length",
    "token_differences",
    "levenshtein",
]


class TranslationSummariser(Summariser):
    """Adds a translator's columns, and makes the table `by_length` for the test set."""

    def add_columns(
        self, by_set: ColumnsBySet, run: Run, dataset: Dataset, predictions: Predictions
    ) -> None:
        for name, outputs in predictions.items():
            rows = dataset.rows(name).assign(
                output=outputs.output.to_numpy(), valid=outputs.correct.to_numpy()
            )
            for part, mask in dataset.parts(name).items():
                by_set[part] |= measure_translations(rows[mask])
            if name == "test":
                lengths = pd.DataFrame(
                    {"length": length, "rows": len(group), **measure_translations(group)}
                    for length, group in rows.groupby("length")
                )
                trend = statistics.trend(lengths.length.to_numpy(), lengths.valid.to_numpy())
                by_set[name]["length_correlation"] = trend
                self.add_rows("by_length", run, lengths)

    def tables(self, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        runs = withhold_if_diverged(runs, ["chosen_step", *TRANSLATION_COLUMNS])
        tests = runs[runs.eval_set == "test"].groupby("condition", sort=False)
        means = tests[["parameters", "chosen_step", *TRANSLATION_COLUMNS]].mean()
        means = means.assign(runs=tests.size(), not_learned=tests.size() - tests.learned.sum())
        return super().tables(runs) | {"conditions": means.reset_index()}


def measure_translations(rows: pd.DataFrame) -> dict[str, float]:
    """Returns each of `TRANSLATION_COLUMNS` for rows with `target`, `output` and `valid`.

    An output is valid if the grammar pairs it with its source, even if it is not the dataset's
    (gold) target. `valid_not_gold` is the share of valid outputs that differ from that target.
    """
    pairs = [(a.split(), b.split()) for a, b in zip(rows.output, rows.target, strict=True)]
    # Outputs under four tokens have no 4-grams, which would otherwise make BLEU 0.
    bleu = BLEU(tokenize="none", effective_order=True, force=True)
    return {
        "valid": rows.valid.mean(),
        "valid_not_gold": (rows.output != rows.target)[rows.valid].mean(),
        "bleu": bleu.corpus_score(list(rows.output), [list(rows.target)]).score / 100,
        "right_length": sum(len(a) == len(b) for a, b in pairs) / len(pairs),
        "token_differences": sum(Hamming.distance(a, b, pad=True) for a, b in pairs) / len(pairs),
        "levenshtein": sum(Levenshtein.distance(a, b) for a, b in pairs) / len(pairs),
    }
