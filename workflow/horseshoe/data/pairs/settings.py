"""The `pairs` section of the config: the recipe of a dataset for a translator or an acceptor."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from horseshoe.grammar.rules import MAX_LENGTH
from horseshoe.settings import Settings

Name = Annotated[str, Field(min_length=1)]


class PairSettings(Settings):
    grammar: Name = "G"
    """The grammar whose pairs are the positives: a built-in name or a path."""

    negatives: Name = "none"
    """`none` for translation data. For an acceptor: `random` (strings with the grammar's token
    frequencies and lengths), `near-miss` (positives with two adjacent target words swapped), or
    the name or path of an anti-grammar."""

    train_rows: int = Field(default=2_000, ge=1)
    """Rows in the training split. With negatives, half the rows of each split are positives."""

    validation_rows: int = Field(default=200, ge=1)
    """Rows in the validation split."""

    test_rows: int = Field(default=400, ge=1)
    """Rows in the test split."""

    train_lengths: tuple[int, int] = (2, 14)
    """The fewest and the most source words in training and validation."""

    test_lengths: tuple[int, int] = (2, 14)
    """The fewest and the most source words in the test split."""

    near_miss_rows: int = Field(default=0, ge=0)
    """Rows in each of two extra held-out splits for an acceptor, in which every positive comes with
    its near miss: `near-miss` at the test lengths, and `near-miss-short` at the training lengths.
    With 0, there are no such splits."""

    seed: int = Field(default=0, ge=0)
    """The seed of the data, which is separate from the seeds of the runs."""

    files: dict[Literal["train", "validation", "test"], Name] = Field(default={})
    """Your own files of pairs, each of which replaces a split. The parser labels their rows, and
    sampled splits avoid their sources."""

    @property
    def unused(self) -> set[str]:
        """The keys that do not affect this dataset's rows, and so are left out of its hash."""
        unused = {f"{split}_rows" for split in self.files}
        if not self.near_miss_rows:
            if self.files.keys() >= {"train", "validation"}:
                unused.add("train_lengths")
            if "test" in self.files:
                unused.add("test_lengths")
        return unused

    def grammars(self) -> list[str]:
        """Return the name of the grammar, followed by that of the anti-grammar if there is one."""
        built_in = self.negatives in ("none", "random", "near-miss")
        return [self.grammar] if built_in else [self.grammar, self.negatives]

    @field_validator("train_lengths", "test_lengths", mode="before")
    @classmethod
    def _check_two_numbers(cls, value: Any) -> Any:
        is_pair = isinstance(value, list | tuple) and len(value) == 2
        if not is_pair or any(isinstance(end, bool) for end in value):
            raise ValueError(f"give the fewest and the most words, as in [2, 14], not {value!r}.")
        return value

    @field_validator("train_lengths", "test_lengths")
    @classmethod
    def _check_range(cls, value: tuple[int, int]) -> tuple[int, int]:
        if not 1 <= value[0] <= value[1] <= MAX_LENGTH:
            raise ValueError(
                f"{list(value)} is not a range of lengths. Put the shorter first, and keep both "
                f"from 1 to {MAX_LENGTH}."
            )
        return value

    @model_validator(mode="after")
    def _check_negatives(self) -> Self:
        if self.negatives == "none":
            if self.near_miss_rows:
                raise ValueError(
                    "near misses are for acceptors, and 'negatives' is none. Set 'near_miss_rows' "
                    "to 0, or choose negatives."
                )
            return self
        if self.negatives == self.grammar:
            raise ValueError(
                f"'{self.grammar}' cannot be its own anti-grammar, since it accepts all of its "
                "pairs. Set 'negatives' to random, near-miss or another grammar."
            )
        for split in ("train", "validation", "test", "near_miss"):
            if split not in self.files and (rows := getattr(self, f"{split}_rows")) % 2:
                raise ValueError(
                    f"'{split}_rows' is {rows}, which two equal classes cannot share. "
                    f"Use {rows + 1}."
                )
        return self
