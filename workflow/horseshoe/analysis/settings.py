"""A study as analysis sees it: its runs, and the claims to test on them."""

import math
from contextlib import suppress
from fnmatch import fnmatchcase
from fractions import Fraction
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from horseshoe.analysis.columns import COLUMNS, FOLLOWS, OF_COPIES, SCORINGS, column_named
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.settings import Settings

TABLES = [  # all that analysing a study can give
    *("study", "curves", "runs", "conditions", "comparisons", "claims", "notes", "provenance"),
    *("breakdown", "templates", "outputs", "by_length", "lengths", "bootstrap"),
    *("forks", "fork_parents", "fork_steps", "fork_curves", "probes", "predictors", "basins"),
]
TABLE_KINDS = ("parquet", "csv")  # the files that are written for a table, and for a figure
FIGURE_KINDS = ("png", "pdf", "csv", "txt", "html")
OUTDATED = "outdated"  # in a study's folder: what an earlier config gave
Extra = Literal[
    "accuracy_by_set",
    "horseshoe_by_set",
    "horseshoe_by_condition",
    "outputs",
    "breakdown",
    "examples",
    "dynamics",
    "diversity",
    "distance",
]
PROBE_FIGURES = ("attention", "heads", "interpolation")  # named as their probes are
ALL_FIGURES = {
    *get_args(Extra),
    *(name for each in SCORINGS.values() for name in each.figures),
    *("fork_curves", "between_parents", "branches", *PROBE_FIGURES, "own_probes"),
}
STABILITY_FROM = 1 / 6  # Qin et al. plot total variation from step 50,000 of 300,000


def _as_number(value: Any) -> Any:
    """YAML reads `1/6` as text."""
    with suppress(ValueError, ZeroDivisionError):
        return float(Fraction(value)) if isinstance(value, str) else value
    return value


Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_as_number)]
StartShare = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_as_number)]


def default_figures(score: str) -> list[str]:
    return list(SCORINGS[score].figures)


def fork_and_probe_figures(forks: bool, branches: bool, probes: list[str]) -> list[str]:
    """`branches` says that some branch changes a setting."""
    names = ["fork_curves", "between_parents"] if forks else []
    names += ["branches"] if branches else []
    names += [name if name in PROBE_FIGURES else "own_probes" for name in probes]
    return list(dict.fromkeys(names))


def default_focus(score: str) -> str:
    return SCORINGS[score].focus


def matches(condition: str, pattern: str) -> bool:
    return condition == pattern or fnmatchcase(condition, pattern)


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
    fork: int | Literal["first", "last"] | None = None
    """The fork step at which `copy_accuracy`, `copy_spread` or `gain` is read, for each parent."""
    branch: str | None = None
    """The branch in which it is read; the study's first if null."""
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
        of_copies = any(name in OF_COPIES for name in self.columns.values())
        if of_copies != (self.fork is not None) or (self.branch and not of_copies):
            raise ValueError(
                f"the measures {', '.join(OF_COPIES)} need `fork: first`, `last` or a step, and "
                "`fork` and `branch` go only with them."
            )
        if of_copies and self.eval_set:
            raise ValueError("copies are measured on the study's `focus`. Remove `eval_set`.")
        self._check_columns()
        self._check_range()
        return self

    @property
    def columns(self) -> dict[str, str]:
        """The columns that it names, by key."""
        named = {"measure": self.measure, "against": self.against, "among": self.among}
        return {key: name for key, name in named.items() if name is not None}

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that one run's value can be."""
        column = column_named(self.measure)
        assert column is not None
        return (0, 1) if self.statistic == "share" else (column.low, column.high)

    def _check_columns(self) -> None:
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
    name: str
    base: str  # its name without the grid's part
    point: dict[str, Any]  # its place in the grid
    highlighted: bool


class Run(Settings):
    condition: str
    seed: int
    folder: str
    earlier_code: bool = False
    tests: dict[str, str] = Field(default_factory=dict)  # each further test set's predictions
    test_files: dict[str, str] = Field(default_factory=dict)  # and the file that holds its rows
    probes: dict[str, str] = Field(default_factory=dict)  # each probe's table


class Continuation(Run):
    """One copy of a run, trained on from a fork step. `seed` is its parent's."""

    fork_step: int = 0
    branch: str = "unchanged"
    copy_number: int = 0
    parent: str = ""  # its parent's folder
    changed: bool = False  # whether its branch changes a setting


class Study(Settings):
    name: str
    question: str = ""
    score: str = "first-word"
    focus: str = "ood"
    stable_below: float | None = None
    stability_from: float = STABILITY_FROM
    learned_above: float | None = None
    figures: list[str] = Field(default_factory=list)
    claims: list[Claim] = Field(default_factory=list)
    labels: dict[str, str] = Field(default_factory=dict)  # the user's words for names
    sources: list[str] = Field(default_factory=list)  # works to cite
    rivals: list[str] | None = None  # their names, if known before the datasets are built
    conditions: list[Condition]
    runs: list[Run] = Field(default_factory=list)
    forks: list[Continuation] = Field(default_factory=list)
    probes: list[str] = Field(default_factory=list)

    @property
    def every_run(self) -> list[Run]:
        return [*self.runs, *self.forks]

    @property
    def grid_keys(self) -> list[str]:
        return list(dict.fromkeys(key for each in self.conditions for key in each.point))

    def check_conditions_named(self) -> None:
        """Refuses a claim that names a condition which the study does not test claims on."""
        names = [each.name for each in self.conditions if each.highlighted]
        for claim in self.claims:
            for pattern in claim.of + claim.minus:
                if not any(matches(name, pattern) for name in names):
                    which = "" if len(names) == len(self.conditions) else "highlighted "
                    raise HorseshoeError(
                        f"claim '{claim.claim}': no {which}condition is called '{pattern}'. "
                        + suggest(pattern, names)
                    )

    def check_claims(self) -> None:
        """Refuses a claim about a column that this study's runs will not have."""
        known = [n for n, c in COLUMNS.items() if not c.scores or self.score in c.scores]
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
