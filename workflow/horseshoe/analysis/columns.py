"""The columns of `runs` that a claim can name, and what each way of scoring a dataset implies."""

import math
from typing import Literal, NamedTuple

from horseshoe.data.tasks.fronting import DELETED

FOLLOWS = "follows_"  # and a rival's name: the share of answers that are that rival's
DELETES = "deletes_"  # and which auxiliary: the share of written questions that lack it


class Column(NamedTuple):
    low: float = 0
    high: float = 1
    flag: bool = False  # true or false, and not a number
    scores: tuple[str, ...] = ()  # the scores whose datasets have it; all if empty
    # A measure of the rule or its stability needs a run that has learned. A fact never does.
    about: Literal["accuracy", "rule", "fact"] = "accuracy"


class Scoring(NamedTuple):
    accuracy: str  # what accuracy is, for a methods paragraph
    learned_from: float  # the validation accuracy of a run that has learned its task
    each_from: float  # and its accuracy on the rows of each label
    focus: str = "ood"
    figures: tuple[str, ...] = ("horseshoe", "total_variation", "accuracy", "curves", "answers")


SCORINGS = {
    "first-word": Scoring("the share of rows whose scored word the model ranks first", 0.99, 0.95),
    "minimal-pair": Scoring("the share of rows whose right word beats its foil", 0.99, 0.95),
    "exact": Scoring("the share of rows whose whole target the model writes", 0.9, 0.8),
    "valid": Scoring(
        "the share of outputs that the grammar pairs with their source",
        learned_from=0.1,
        each_from=0,
        focus="validation",
        figures=("horseshoe", "learning", "translation_by_length", "edits_by_length"),
    ),
    "label": Scoring(
        "the share of pairs that the model accepts or rejects as the grammar does",
        learned_from=0.6,
        each_from=0,
        focus="test",
        figures=(
            "horseshoe",
            "learning",
            "lengths",
            "acceptance",
            "acceptance_by_length",
            "scaling",
        ),
    ),
}
ANSWERED = ("first-word", "minimal-pair", "exact")  # the scores with OOD sets and rivals
BASELINES = ["count_check", "unigrams", "bigrams"]


def _columns(names: str, column: Column) -> dict[str, Column]:
    return dict.fromkeys(names.split(), column)


OF_COPIES = {  # a parent has these for each branch and fork step, and they are not in `runs`
    "copy_accuracy": Column(),
    "copy_spread": Column(high=math.sqrt(0.5)),  # that of two copies at 0 and 1
    "gain": Column(low=-1),
}
COLUMNS = {
    **OF_COPIES,
    **_columns("final_accuracy full_accuracy lowest_accuracy", Column()),
    **_columns("total_variation late_variation", Column(about="rule")),
    "distance_from_half": Column(high=0.5, about="rule"),
    **_columns("committed stable", Column(flag=True, about="rule")),
    "commit_step": Column(high=math.inf, about="rule"),
    "weakest_accuracy": Column(about="fact"),
    **_columns("learned earlier_code", Column(flag=True, about="fact")),
    **_columns("chosen_step diverged_at last_step", Column(high=math.inf, about="fact")),
    **_columns("seed evaluations parameters seconds", Column(high=math.inf, about="fact")),
    **_columns("hierarchical_answers linear_answers neither_answers", Column(scores=ANSWERED)),
    **_columns("vocabulary_accuracy exact_match strict_accuracy", Column(scores=ANSWERED)),
    **{DELETES + which: Column(scores=ANSWERED) for which in DELETED},
    "distance_correlation": Column(low=-1, scores=ANSWERED),
    **_columns("valid valid_not_gold bleu right_length", Column(scores=("valid",))),
    **_columns("token_differences levenshtein", Column(high=math.inf, scores=("valid",))),
    "length_correlation": Column(low=-1, scores=("valid",), about="rule"),
    **_columns("positive_accuracy negative_accuracy precision f1", Column(scores=("label",))),
    **dict.fromkeys(["accepted", *BASELINES], Column(scores=("label",))),
    "over_count_check": Column(low=-1, scores=("label",)),
    "breaking_length": Column(high=math.inf, scores=("label",)),
    "broke": Column(flag=True, scores=("label",)),
}


def column_named(name: str) -> Column | None:
    """A rival's column or a grid key is known here by its form alone; the study checks the rest."""
    if name.startswith(FOLLOWS):
        return Column(scores=ANSWERED)
    return Column(-math.inf, math.inf, about="fact") if "." in name else COLUMNS.get(name)
