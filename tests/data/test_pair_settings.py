import pytest

from horseshoe.data.pairs.settings import PairSettings
from horseshoe.errors import HorseshoeError
from horseshoe.settings import validate


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"train_lengths": [9, 3]}, "train_lengths: .* shorter first"),
        ({"test_lengths": [1, 501]}, "from 1 to 500"),
        ({"test_lengths": 14}, "as in .2, 14., not 14"),
        ({"near_miss_rows": 10}, "near misses are for acceptors"),
        ({"negatives": "random", "test_rows": 7}, "'test_rows' is 7.*Use 8"),
        ({"negatives": "G"}, "its own anti-grammar"),
        ({"files": {"dev": "pairs.tsv"}}, "files.dev"),
    ],
)
def test_invalid_settings_get_a_clear_error(values, message):
    with pytest.raises(HorseshoeError, match=message):
        validate(PairSettings, values, "config.yaml")


@pytest.mark.parametrize(
    ("negatives", "expected"),
    [("none", ["G"]), ("random", ["G"]), ("near-miss", ["G"]), ("G6", ["G", "G6"])],
)
def test_grammars_lists_the_grammar_and_any_anti_grammar(negatives, expected):
    assert PairSettings(negatives=negatives).grammars() == expected
