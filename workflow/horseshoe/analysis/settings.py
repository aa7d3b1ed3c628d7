"""The description of a study that the planner hands to the analysis: its runs, and its claims.

`Claim` is also part of the config, so its fields' docstrings appear in docs/config.md. This module
must import nothing heavy.
"""

import math
from contextlib import suppress
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from horseshoe.analysis.columns import COLUMNS, FOLLOWS, FORK_COLUMNS, SCORINGS, column_named

# The planner takes all that it needs of the analysis from this module.
from horseshoe.analysis.figure_registry import ALL_FIGURES as ALL_FIGURES
from horseshoe.analysis.figure_registry import Extra as Extra
from horseshoe.analysis.figure_registry import default_figures as default_figures
from horseshoe.analysis.figure_registry import fork_and_probe_figures as fork_and_probe_figures
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.settings import Settings

TABLES = [  # every table that a study can have
    *("study", "curves", "runs", "conditions", "comparisons", "claims", "notes", "provenance"),
    *("breakdown", "templates", "outputs", "by_length", "lengths", "bootstrap", "mistakes"),
    *("forks", "fork_parents", "fork_steps", "fork_curves", "probes", "predictors", "basins"),
]
TABLE_KINDS = ("parquet", "csv")  # the file suffixes of a table
FIGURE_KINDS = ("png", "pdf", "csv", "txt", "html")  # of a figure, its data and its caption
OUTDATED = "outdated"  # the subfolder of a study that holds results of an earlier config
STABILITY_FROM = 1 / 6  # Qin et al. plot total variation from step 50,000 of 300,000


def _as_number(value: Any) -> Any:
    """Converts a fraction such as `1/6`, which YAML reads as text, to a number."""
    with suppress(ValueError, ZeroDivisionError):
        return float(Fraction(value)) if isinstance(value, str) else value
    return value


Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_as_number)]
StartShare = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_as_number)]


def default_focus(score: str) -> str:
    """Returns the evaluation set that a study with this score shows by default."""
    return SCORINGS[score].focus


def matches(condition: str, pattern: str) -> bool:
    """Returns whether a condition's name fits a claim's pattern, in which `*` is any text."""
    return condition == pattern or fnmatchcase(condition, pattern)


class Claim(Settings):
    claim: str
    """The claim, in words."""
    paper: str = ""
    """The published result, in words."""
    statistic: Literal["mean", "median", "share", "spread", "correlation"] = "median"
    """What is computed over the runs. `spread` is the standard deviation, and `correlation` is
    Spearman's."""
    measure: str = "final_accuracy"
    """The column of `runs.csv` that the statistic is computed from."""
    over: float | None = None
    """With `statistic: share` and a numeric column: the share of runs above this value."""
    against: str | None = None
    """With `statistic: correlation`: the second column."""
    eval_set: str | None = None
    """The evaluation set on which the claim is tested. If null, it is the study's `focus`."""
    among: str | None = None
    """A true-or-false column, such as `stable`. Only the runs for which it is true are used."""
    of: list[str] = Field(default_factory=lambda: ["*"])
    """The conditions whose runs are pooled; `*` stands for any text."""
    minus: list[str] = Field(default_factory=list)
    """To claim a difference: the conditions whose statistic is subtracted from that of `of`."""
    each: bool = False
    """Test each condition in `of` on its own."""
    fork: int | Literal["first", "last"] | None = None
    """The fork step at which `copy_accuracy`, `copy_spread` or `gain` is read, for each parent."""
    branch: str | None = None
    """With `fork`: the branch whose copies are used. If null, it is the study's first branch."""
    above: float | None = None
    """The claim is that the statistic is above this value."""
    below: float | None = None
    """The claim is that the statistic is below this value. Give both to claim a range."""

    @model_validator(mode="after")
    def _is_testable(self) -> Self:
        """Refuses keys that do not go together, unknown columns and impossible ranges."""
        if self.above is None and self.below is None:
            raise ValueError("a claim needs `above`, `below` or both.")
        if (self.statistic == "correlation") != (self.against is not None):
            raise ValueError("`against` goes with `statistic: correlation`, and only with it.")
        if self.over is not None and self.statistic != "share":
            raise ValueError("`over` goes with `statistic: share`.")
        if self.against and self.minus:
            raise ValueError("correlations cannot be subtracted. Remove `minus`.")
        is_about_forks = any(name in FORK_COLUMNS for name in self.columns.values())
        if is_about_forks != (self.fork is not None) or (self.branch and not is_about_forks):
            raise ValueError(
                f"the columns {', '.join(FORK_COLUMNS)} need `fork: first`, `last` or a step, and "
                "`fork` and `branch` go only with them."
            )
        if is_about_forks and self.eval_set:
            raise ValueError("copies are measured on the study's `focus`. Remove `eval_set`.")
        self._check_columns()
        self._check_range()
        return self

    @property
    def columns(self) -> dict[str, str]:
        """The columns that the claim names, under the keys `measure`, `against` and `among`."""
        named = {"measure": self.measure, "against": self.against, "among": self.among}
        return {key: name for key, name in named.items() if name is not None}

    @property
    def bounds(self) -> tuple[float, float]:
        """The smallest and the largest value that one run can contribute."""
        column = column_named(self.measure)
        assert column is not None
        return (0, 1) if self.statistic == "share" else (column.low, column.high)

    def _check_columns(self) -> None:
        """Refuses a column that does not exist, or is of the wrong type for its key."""
        flags = [name for name, column in COLUMNS.items() if column.flag]
        for key, name in self.columns.items():
            if name in ("outcome", "failure_mode", "condition", "eval_set", "folder"):
                raise ValueError(f"`{key}`: {name} is text. Use a number, such as final_accuracy.")
            if key == "among" and name not in flags and "." not in name:
                raise ValueError(f"`among`: '{name}' is not true or false. {suggest(name, flags)}")
            if column_named(name) is None:
                raise ValueError(f"`{key}`: runs have no '{name}'. {suggest(name, COLUMNS)}")
        if self.statistic == "share" and self.over is None and self.measure not in flags:
            raise ValueError(f"{self.measure} is not true or false. Add `over: NUMBER`.")

    def _check_range(self) -> None:
        """Refuses a threshold that makes the claim always true or always false."""
        if self.above is not None and self.below is not None and self.above >= self.below:
            raise ValueError(
                f"nothing is above {self.above:g} and below {self.below:g}. Swap the two."
            )
        low, high = (-1, 1) if self.statistic == "correlation" else self.bounds
        if self.statistic == "spread":
            low, high = 0, (high - low) / 2
        if self.minus:
            low, high = low - high, high - low
        column = column_named(self.measure)
        assert column is not None
        # A range may reach just past a bound, as in `above: 0.9, below: 1.01`, to include it.
        slack = 0 if self.above is None or self.below is None else 0.5
        checks = {
            "above": (self.above, low, high, lambda value: low - slack <= value < high),
            "below": (self.below, low, high, lambda value: low < value <= high + slack),
            "over": (self.over, column.low, column.high, lambda v: column.low <= v < column.high),
        }
        for key, (value, least, most, is_inside) in checks.items():
            if value is not None and not is_inside(value):
                span = f"from {least:g} " + (f"to {most:g}" if math.isfinite(most) else "up")
                raise ValueError(
                    f"`{key}: {value:g}` tests nothing, as the value runs {span}. "
                    "Give a number inside that range; 95% is 0.95."
                )


class Condition(Settings):
    """One combination of settings, which is trained with several seeds."""

    name: str
    base: str  # the name without the suffix that the grid adds
    point: dict[str, Any]  # the value of each grid key
    highlighted: bool  # whether figures, comparisons and claims include it


class Run(Settings):
    """One seed of one condition, and where its files are."""

    condition: str
    seed: int
    folder: str
    earlier_code: bool = False  # trained by other code, and kept through `keep_finished_runs`
    # For each set in `data.tests`: the path of its predictions, and of the file with its rows.
    tests: dict[str, str] = Field(default_factory=dict)
    test_files: dict[str, str] = Field(default_factory=dict)
    probes: dict[str, str] = Field(default_factory=dict)  # the path of each probe's table
    kept_steps: str = ""  # its `training.keep_steps` as JSON, if it has any
    pretrained: str = ""  # the folder of its earlier stage, if it has one


class Continuation(Run):
    """A copy of a run (its parent), trained on from a fork step. It has its parent's seed."""

    fork_step: int = 0
    branch: str = "unchanged"
    copy_number: int = 0
    parent: str = ""  # its parent's folder
    changed: bool = False  # whether its branch changes a setting

    @property
    def table_keys(self) -> dict[str, Any]:
        """The columns that identify this copy in a table."""
        keys = {"condition": self.condition, "seed": self.seed, "fork_step": self.fork_step}
        return keys | {"branch": self.branch, "copy": self.copy_number}


class Design(Settings):
    """A sequential design: see `statistics/sequential.py`."""

    looks: list[int]  # the number of seeds at each look
    tails: list[float]  # each look's share of the error rate
    seeds: list[int]  # in the order in which they are added


class Study(Settings):
    """All that the analysis needs to know about a study. The planner makes it from the config."""

    name: str
    question: str = ""
    score: str = "first-word"
    focus: str = "ood"
    stable_below: float | None = None
    stability_from: float = STABILITY_FROM
    learned_above: float | None = None
    figures: list[str] = Field(default_factory=list)
    own_figures: dict[str, str] = Field(default_factory=dict)  # `file.py:name`, by figure
    log_steps: bool = False
    claims: list[Claim] = Field(default_factory=list)
    labels: dict[str, str] = Field(default_factory=dict)  # the user's display text, by name
    sources: list[str] = Field(default_factory=list)  # works to cite
    rivals: list[str] | None = None  # the rival rules' names; None if only the data can tell
    conditions: list[Condition]
    runs: list[Run] = Field(default_factory=list)
    forks: list[Continuation] = Field(default_factory=list)
    design: Design | None = None  # only if `horseshoe settle` chose its seeds
    earlier: list[Run] = Field(default_factory=list)  # the runs of `pretrain`, which no table has
    probes: list[str] = Field(default_factory=list)

    @property
    def every_run(self) -> list[Run]:
        """The runs, followed by their forked copies."""
        return [*self.runs, *self.forks]

    @property
    def grid_keys(self) -> list[str]:
        """The settings that the grid varies, such as `model.layers`."""
        return list(dict.fromkeys(key for each in self.conditions for key in each.point))

    def check_conditions_named(self) -> None:
        """Refuses a claim that names a condition which is missing or is not highlighted."""
        names = [each.name for each in self.conditions if each.highlighted]
        for claim in self.claims:
            for pattern in claim.of + claim.minus:
                if not any(matches(name, pattern) for name in names):
                    qualifier = "" if len(names) == len(self.conditions) else "highlighted "
                    raise HorseshoeError(
                        f"claim '{claim.claim}': no {qualifier}condition is called '{pattern}'. "
                        + suggest(pattern, names)
                    )

    def check_claims(self) -> None:
        """Refuses a claim about a column, fork step or branch that this study will not have."""
        known = [
            name
            for name, column in COLUMNS.items()
            if not column.scores or self.score in column.scores
        ]
        known += [*self.grid_keys, *(FOLLOWS + name for name in self.rivals or [])]
        steps = sorted({fork.fork_step for fork in self.forks})
        branches = {fork.branch for fork in self.forks}
        for claim in self.claims:
            if claim.fork is not None and not (steps and claim.fork in ["first", "last", *steps]):
                raise HorseshoeError(
                    f"claim '{claim.claim}': `fork: {claim.fork}`: the study's fork steps are "
                    f"{', '.join(map(str, steps)) or 'none'}. Change the claim, or `forks`."
                )
            if claim.branch and claim.branch not in branches:
                raise HorseshoeError(
                    f"claim '{claim.claim}': `branch`: the study has no '{claim.branch}'. "
                    + suggest(claim.branch, branches)
                )
            for key, name in claim.columns.items():
                if name not in known and not (name.startswith(FOLLOWS) and self.rivals is None):
                    raise HorseshoeError(
                        f"claim '{claim.claim}': `{key}`: this study's runs have no '{name}'. "
                        + suggest(name, known)
                    )
