"""A study as analysis sees it: its runs, and the claims to test on them."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from horseshoe.models.settings import Kind
from horseshoe.settings import Settings

FIGURES: dict[Kind, list[str]] = {  # what every study of a kind draws
    "language": ["horseshoe", "total_variation", "accuracy", "curves"],
    "translator": ["horseshoe", "learning", "translation_by_length", "edits_by_length"],
    "acceptor": [
        "horseshoe",
        "learning",
        "lengths",
        "acceptance",
        "acceptance_by_length",
        "scaling",
    ],
}
Extra = Literal["accuracy_by_set", "breakdown", "examples", "dynamics", "diversity", "distance"]


class Claim(Settings):
    claim: str
    """The claim, in words."""
    paper: str = ""
    """The published result, in words."""
    statistic: Literal["mean", "median", "share", "spread", "correlation"] = "median"
    """Computed over runs. `spread` is the standard deviation; `correlation` is Spearman's."""
    measure: str = "final_accuracy"
    """A column of `runs.csv`."""
    over: float | None = None
    """For the share of a measure that is a number: the runs above this count."""
    against: str | None = None
    """The other column of a correlation."""
    eval_set: str | None = None
    """The evaluation set; the study's `focus` if null."""
    among: str | None = None
    """A true-or-false column that picks the runs, such as `stable`."""
    of: list[str] = Field(default_factory=lambda: ["*"])
    """The conditions whose runs are pooled; `*` stands for any text."""
    minus: list[str] = Field(default_factory=list)
    """Conditions whose statistic is subtracted."""
    each: bool = False
    """Test each condition in `of` on its own."""
    above: float | None = None
    """The claim is that the value lies above this,"""
    below: float | None = None
    """below this, or between the two."""

    @model_validator(mode="after")
    def _is_testable(self) -> Self:
        if self.above is None and self.below is None:
            raise ValueError("a claim needs `above`, `below` or both.")
        if (self.statistic == "correlation") != (self.against is not None):
            raise ValueError("`against` goes with `statistic: correlation`, and only with it.")
        if self.over is not None and self.statistic != "share":
            raise ValueError("`over` goes with `statistic: share`.")
        if self.against and self.minus:
            raise ValueError("correlations cannot be subtracted. Remove `minus`.")
        return self


class Condition(Settings):
    name: str
    base: str  # its name without the grid's part
    point: dict[str, Any]  # its place in the grid
    highlighted: bool


class Run(Settings):
    condition: str
    seed: int
    folder: str
    earlier_code: bool = False


class Study(Settings):
    name: str
    question: str
    kind: Kind
    focus: str
    learned_from: float
    stable_below: float | None
    figures: list[str]
    claims: list[Claim]
    conditions: list[Condition]
    runs: list[Run]
