"""A study's `tune` block, which `horseshoe tune` reads."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from horseshoe.analysis.columns import COLUMNS, FORK_COLUMNS, column_named
from horseshoe.errors import suggest
from horseshoe.settings import Settings


class Range(Settings):
    low: int | float
    """The smallest value. If both ends are integers, so are the values, unless the key is a
    built-in one that takes any number."""
    high: int | float
    """The largest value."""
    log: bool = False
    """Whether to search on a logarithmic scale."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("`low` must be below `high`, and above 0 with `log: true`.")
        return self


def _list_or_range(value: Any) -> Any:
    """Validates each form here, since a union would report an error once for each."""
    if isinstance(value, dict | Range):
        return Range.model_validate(value)
    if not isinstance(value, list) or not value:
        raise ValueError("give a list of values, or `{low: ..., high: ..., log: true}`.")
    return value


class Tuning(Settings):
    space: dict[str, Annotated[list[JsonValue] | Range, BeforeValidator(_list_or_range)]] = Field(
        min_length=1
    )
    """For dotted keys such as `training.learning_rate`, a list of values or a range."""
    trials: int = Field(default=12, ge=1, le=1000)
    """The number of settings to try, for the study or for each condition."""
    seeds: int = Field(default=8, ge=2, le=1000)
    """The seeds of the last two settings in the race, and the fresh ones of the winner."""
    each: bool = False
    """Tune each condition on its own. Otherwise one setting serves them all."""
    measure: str | None = None
    """A column of `runs.csv` whose mean decides. If null, the winner is the setting at which most
    runs learn the task, and of those the one at which they do so in the fewest steps."""
    eval_set: str | None = None
    """The evaluation set of `measure`. If null, it is the study's `focus`."""
    goal: Literal["highest", "lowest"] = "highest"
    """Whether the highest or the lowest mean of `measure` wins."""
    give_up_below: float | None = Field(default=None, ge=0, le=1)
    """The trials' `training.give_up_below`. If null, it is 0.6 times the accuracy at which a run
    has learned. With 0, every run trains to its end."""

    @model_validator(mode="after")
    def _has_a_usable_measure(self) -> Self:
        if self.measure is None:
            if self.eval_set or self.goal != "highest":
                raise ValueError("`eval_set` and `goal` go with a `measure`. Name one.")
            return self
        column = None if self.measure in FORK_COLUMNS else column_named(self.measure)
        if column is None:
            raise ValueError(f"runs have no '{self.measure}'. {suggest(self.measure, COLUMNS)}")
        if math.isinf(column.low if self.goal == "highest" else column.high):
            raise ValueError(
                f"{self.measure} has no worst value, which a failed run would need. Take another."
            )
        return self
