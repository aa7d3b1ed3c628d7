"""The recipe of a language model's dataset."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from horseshoe.settings import Settings


class DataSettings(Settings):
    task: str = "question"
    """A task's description file, or a built-in name: `question`, `tense` or `passive`."""
    train_rows: PositiveInt = 100_000
    """Training rows, before any are dropped."""
    validation_rows: PositiveInt = 1_000
    """Held-out rows on which both rules agree."""
    ood_rows: PositiveInt = 10_000
    """Held-out rows on which the rules differ at the scored token."""
    shares: dict[str, Annotated[float, Field(ge=0, le=100)]] = Field(default_factory=dict)
    """Percentages that change the original mix. `decl/right-branching: 10` makes 10% of the `decl`
    rows right-branching; all else keeps its proportions."""
    drop: list[str] = Field(default_factory=list)
    """Training rows to remove without refilling, such as `decl/center-embedded`."""
    diversity: PositiveInt | None = None
    """How many templates the task's first construction keeps in training; all if null."""
    seed: NonNegativeInt | None = 0
    """The dataset's seed. If null, each run draws its own dataset from its own seed."""
    files: dict[Literal["train", "validation", "ood"], str] = Field(default_factory=dict)
    """Files of pairs that stand in for generated splits."""

    @model_validator(mode="after")
    def _file_keeps_its_mix(self) -> Self:
        if "train" in self.files and (self.shares or self.diversity):
            raise ValueError(
                "shares and diversity shape generated rows, so they cannot go with files.train. "
                "Use `drop`, or a study without them, such as `original`."
            )
        return self
