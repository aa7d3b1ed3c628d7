import pytest

from horseshoe.data.tasks.fronting import describe, fronting

AUXILIARIES = {"can", "will", "may"}
SOURCE = "he who can sing will see her who may go . quest"
TARGET = "will he who can sing see her who may go ?"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (TARGET, ("main", "main", True)),
        ("can he who sing will see her who may go ?", ("first", "first", True)),
        ("will he who sing will see her who may go ?", ("main", "first", True)),
        ("will he who sing see her who may go ?", ("main", "both", True)),
        ("can he who can sing will see her who may go ?", ("first", "neither", True)),
        ("will he who sing can see her who may go ?", ("main", "main", False)),
        ("will he who can sing see her who may go .", ("main", "main", False)),
        ("may he who can sing will see her who go ?", ("other", "other", False)),
        ("", ("other", "other", False)),
    ],
)
def test_an_output_is_named_by_what_it_fronts_and_deletes(output, expected):
    assert describe(fronting(SOURCE, TARGET, AUXILIARIES), output, AUXILIARIES) == expected


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("he will see her who can go . quest", "will he see her who can go ?"),
        ("he who will sing will go . quest", "will he who will sing go ?"),
        ("he who can sing will go . decl", "he who can sing will go ."),
        ("he who can sing went . quest", "will he who can sing go ?"),
        ("", "will he go ?"),
        ("he can go", ""),
    ],
)
def test_rows_without_two_distinct_auxiliaries_are_not_classified(source, target):
    assert fronting(source, target, AUXILIARIES) is None
