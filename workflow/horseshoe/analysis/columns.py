"""The columns of the table `runs` that a claim can name, and what each score implies.

A dataset's *score* says what counts as a right answer: `first-word`, `minimal-pair` or `exact` for
tasks and files, `valid` for a translator, and `label` for an acceptor. docs/measures.md defines
the scores and the columns.
"""

import math
from typing import Literal, NamedTuple

from horseshoe.data.tasks.fronting import DELETED

FOLLOWS = "follows_"  # + a rival rule's name: the share of answers that agree with that rule
RIVAL = "rival:"  # + a rival rule's name: that rule's answer, in the table `mistakes`
DELETES = "deletes_"  # + one of DELETED: the share of decoded questions that drop that auxiliary


class Column(NamedTuple):
    """What is known of a column before any run exists, so that claims can be checked early."""

    low: float = 0  # the smallest possible value
    high: float = 1  # the largest
    flag: bool = False  # its values are true or false
    scores: tuple[str, ...] = ()  # only datasets with these scores have it; all if empty
    # Decides whether runs that did not learn the task count in its statistics. They never count
    # for "rule", always count for "metadata", and for "accuracy" it depends on the evaluation set.
    about: Literal["accuracy", "rule", "metadata"] = "accuracy"


class Scoring(NamedTuple):
    """How the runs of a dataset with a given score are judged."""

    accuracy: str  # the definition of accuracy, for the methods paragraph
    least_accuracy: float  # the validation accuracy that a run needs to count as having learned
    least_per_label: float  # the accuracy that it needs on the validation rows of each label
    focus: str = "ood"  # the evaluation set that tables and figures show by default

    def threshold(self, learned_above: float | None) -> float:
        """The validation accuracy that a run needs, given its study's own `learned_above`."""
        return self.least_accuracy if learned_above is None else learned_above


SCORINGS = {
    "first-word": Scoring("the share of rows whose scored word the model ranks first", 0.99, 0.95),
    "minimal-pair": Scoring("the share of rows whose right word beats its foil", 0.99, 0.95),
    "exact": Scoring("the share of rows whose whole target the model writes", 0.9, 0.8),
    "valid": Scoring(
        "the share of outputs that the grammar pairs with their source",
        least_accuracy=0.1,
        least_per_label=0,
        focus="validation",
    ),
    "label": Scoring(
        "the share of pairs that the model accepts or rejects as the grammar does",
        least_accuracy=0.6,
        least_per_label=0,
        focus="test",
    ),
}
TASK_SCORES = ("first-word", "minimal-pair", "exact")  # their datasets have OOD sets and rivals
BASELINES = ["count_check", "unigrams", "bigrams"]  # an acceptor's shortcut baselines


def _columns(names: str, column: Column) -> dict[str, Column]:
    """Gives the same description to each of the space-separated names."""
    return dict.fromkeys(names.split(), column)


# These are in `fork_parents`, not `runs`: a parent has a value for each branch and fork step.
FORK_COLUMNS = {
    "copy_accuracy": Column(),
    "copy_spread": Column(high=math.sqrt(0.5)),  # largest for two copies that end at 0 and 1
    "gain": Column(low=-1),
}
COLUMNS = {
    **FORK_COLUMNS,
    **_columns("final_accuracy full_accuracy lowest_accuracy", Column()),
    **_columns("total_variation late_variation", Column(about="rule")),
    "distance_from_half": Column(high=0.5, about="rule"),
    **_columns("committed stable", Column(flag=True, about="rule")),
    "commit_step": Column(high=math.inf, about="rule"),
    "weakest_accuracy": Column(about="metadata"),
    **_columns("learned earlier_code", Column(flag=True, about="metadata")),
    **_columns("chosen_step diverged_at last_step", Column(high=math.inf, about="metadata")),
    **_columns("seed evaluations parameters seconds", Column(high=math.inf, about="metadata")),
    **_columns("hierarchical_answers linear_answers neither_answers", Column(scores=TASK_SCORES)),
    **_columns("vocabulary_accuracy exact_match strict_accuracy", Column(scores=TASK_SCORES)),
    **{DELETES + which: Column(scores=TASK_SCORES) for which in DELETED},
    "distance_correlation": Column(low=-1, scores=TASK_SCORES),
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
    """Returns the description of a column, or None if there is no such column.

    Any `follows_RIVAL` and any dotted grid key is accepted here. `Study.check_claims` checks that
    the study has that rival or key.
    """
    if name.startswith(FOLLOWS):
        return Column(scores=TASK_SCORES)
    return Column(-math.inf, math.inf, about="metadata") if "." in name else COLUMNS.get(name)
