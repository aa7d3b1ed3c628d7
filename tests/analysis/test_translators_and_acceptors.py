"""The columns of translators and acceptors, against values that are known."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from horseshoe.analysis.measures.acceptance import (
    breaking_length,
    failure_mode,
    paired_bootstrap,
)
from horseshoe.analysis.measures.translation import measure_translations


def test_translation_columns_match_values_worked_out_by_hand():
    rows = pd.DataFrame(
        {
            "target": ["e f g h", "e f g h", "e f g h", "e f"],
            "output": ["e f g h", "f g h e", "e f g", ""],
            "valid": [True, True, False, False],
        }
    )
    found = measure_translations(rows)
    assert (found["valid"], found["valid_not_gold"], found["right_length"]) == (0.5, 0.5, 0.5)
    assert (found["token_differences"], found["levenshtein"]) == (7 / 4, 5 / 4)
    precisions = [11 / 11, 7 / 8, 4 / 5, 1 / 2]
    assert found["bleu"] == pytest.approx(np.exp(1 - 14 / 11) * np.prod(precisions) ** 0.25)


def test_a_perfect_short_output_has_full_bleu():
    rows = pd.DataFrame({"target": ["e f"], "output": ["e f"], "valid": [True]})
    assert measure_translations(rows)["bleu"] == pytest.approx(1)


def test_one_longer_target_does_not_make_bleu_zero():
    rows = pd.DataFrame({"target": ["e f g"] * 99 + ["e f g h"], "output": "e f g", "valid": True})
    assert measure_translations(rows)["bleu"] == pytest.approx(0.9967, abs=1e-4)


def test_the_bootstrap_of_counts_matches_resampling_rows():
    generator = np.random.default_rng(0)
    labels = generator.random(400) < 0.5
    first, second = (labels ^ (generator.random(400) < rate) for rate in (0.2, 0.27))
    table = paired_bootstrap(labels, first, second).set_index("metric")
    for name in table.index:
        score = getattr(metrics, f"{name}_score")
        assert table.first_value[name] == pytest.approx(score(labels, first))
        assert table.second_value[name] == pytest.approx(score(labels, second))
    gains = (first == labels).astype(int) - (second == labels)
    gaps = generator.choice(gains, (10_000, 400)).mean(1)
    row = table.loc["accuracy"]
    assert [row.difference_low, row.difference_high] == pytest.approx(
        np.quantile(gaps, [0.025, 0.975]), abs=0.006
    )
    assert row.p == pytest.approx(2 * (gaps <= 0).mean(), abs=0.015)
    assert (paired_bootstrap(labels, first, first).p == 1).all()


def test_breaking_length():
    lengths, coin = np.repeat(np.arange(15, 101), 10), np.tile([True, False], 430)
    assert breaking_length(lengths, (lengths < 40) | coin) == (38, True)
    assert breaking_length(lengths, lengths != 50) == (101, False)
    assert breaking_length(lengths, coin) == (15, True)


@pytest.mark.parametrize(
    ("train", "test", "accepted", "mode"),
    [
        (0.5, 0.5, 0.99, "one class"),
        (0.5, 0.51, 0.4, "chance"),
        (0.97, 0.5, 0.01, "overfitted"),
        (0.99, 0.9, 0.5, "none"),
    ],
)
def test_failure_modes(train, test, accepted, mode):
    assert failure_mode(train, test, accepted) == mode
