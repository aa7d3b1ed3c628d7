"""The `data` section of the config: the recipe of a dataset from a task, a function or files."""

from difflib import get_close_matches
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, NonNegativeInt, PositiveInt, field_validator, model_validator

from horseshoe.settings import Settings
from horseshoe.user_code import is_reference

SPLITS = ("train", "validation", "ood")

SET_NAME = r"^\w[\w.-]{0,99}$"  # it is used as a file name
SetName = Annotated[str, Field(pattern=SET_NAME)]
GENERATED_TASKS = ("brackets",)  # the built-in tasks that come from a function
Score = Literal["first-word", "exact", "minimal-pair"]


class DataSettings(Settings):
    task: str | None = "question"
    """A task's description file, or a built-in name: `question`, `tense`, `passive`,
    `german-question`, `agreement`, `dyck` or `brackets`. If null, the dataset comes from
    `generator` or `files`."""
    generator: str | None = None
    """A function that makes the rows in place of a task, as `file.py:name`. It is called as
    `name(rng, **options)`, and returns a dict from each split's name to its rows."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for `generator`."""
    train_rows: PositiveInt = 100_000
    """The number of training rows, before `drop` removes any or `disambiguating` adds any."""
    validation_rows: PositiveInt = 1_000
    """The number of validation rows. Like training rows, they fit the right rule and its rivals."""
    ood_rows: PositiveInt = 10_000
    """The number of out-of-distribution (OOD) rows, on which a rival rule gives a wrong answer."""
    shares: dict[str, Annotated[float, Field(ge=0, le=100)]] = Field(default_factory=dict)
    """Percentages that change the task's training mix. `decl/right-branching: 10` makes 10% of the
    `decl` rows right-branching, and everything else keeps its proportions."""
    drop: list[str] = Field(default_factory=list)
    """Kinds of training row to remove, such as `decl/center-embedded`. They are not replaced."""
    diversity: PositiveInt | None = None
    """The number of templates (trees without their words) that the task's first construction has in
    training. If null, it has all of them."""
    disambiguating: NonNegativeInt = 0
    """The number of extra training rows on which a rival is wrong. They are drawn like the OOD set
    but never occur in it, and a smaller number gives a subset of a larger one."""
    seed: NonNegativeInt | None = 0
    """The dataset's seed. If null, each run draws its own dataset from its own seed."""
    files: dict[SetName, str] = Field(default_factory=dict)
    """Files that replace `train`, `validation` or `ood`. Any other name adds an OOD set."""
    score: Score = "first-word"
    """How answers are scored when there is no task: by the target's `first-word`, by an `exact`
    match of the whole target, or as a `minimal-pair` against the column `foil`."""
    tokens: Literal["words", "characters"] = "words"
    """How text is split into tokens when there is no task: into the `words` between spaces, or into
    single `characters`."""
    tests: dict[SetName, str] = Field(default_factory=dict)
    """Extra test files by name, scored on final and kept weights. Adding one retrains nothing."""

    @property
    def unused(self) -> set[str]:
        """The keys that do not affect this dataset's rows, and so are left out of its hash."""
        is_sized = self.task is not None or self.generator in GENERATED_TASKS
        given = SPLITS if not is_sized else [name for name in SPLITS if name in self.files]
        pooled = ["ood_rows"] if self.pooled else []
        return {"tests", *pooled, *(f"{name}_rows" for name in given)}

    @property
    def pooled(self) -> list[str]:
        """The names of the files that are concatenated to form `ood`, if it is several files."""
        return [] if "ood" in self.files else sorted(n for n in self.files if n.startswith("ood-"))

    @model_validator(mode="before")
    @classmethod
    def _generator_replaces_task(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        if values.get("task") in GENERATED_TASKS and not values.get("generator"):
            return values | {"task": None, "generator": values["task"]}
        return {"task": None} | values if values.get("generator") else values

    @model_validator(mode="after")
    def _check_generator(self) -> Self:
        is_own = self.generator is not None and self.generator not in GENERATED_TASKS
        if is_own and not is_reference(self.generator or ""):
            raise ValueError(
                f"generator: '{self.generator}' names no function. Write file.py:name."
            )
        if self.options and not is_own:
            raise ValueError("options go to a generator of your own. Remove them, or name one.")
        if self.generator and self.task:
            raise ValueError("both task and generator would make the rows. Remove one.")
        if self.generator and (self.shares or self.diversity):
            raise ValueError(
                "shares and diversity shape a grammar's rows, so they cannot go with a generator. "
                "Use a study without them, and vary data.options."
            )
        return self

    @field_validator("files", mode="before")
    @classmethod
    def _name_ood_files(cls, files: Any) -> Any:
        """Expand `ood: [a.tsv, b.tsv]` or `ood: {a: ..., b: ...}` into `ood-a` and `ood-b`."""
        ood = files.get("ood") if isinstance(files, dict) else None
        if isinstance(ood, list):
            named = {PurePath(str(path)).stem: path for path in ood}
            if len(named) < len(ood):
                raise ValueError("two OOD files have one name. Write `ood: {NAME: FILE, ...}`.")
            ood = named
        if not isinstance(ood, dict):
            return files
        others = {name: path for name, path in files.items() if name != "ood"}
        return others | {f"ood-{name}": path for name, path in ood.items()}

    @model_validator(mode="after")
    def _check_set_names(self) -> Self:
        for name in self.files.keys() - set(SPLITS):
            missing = [split for split in ("train", "validation") if split not in self.files]
            meant = get_close_matches(name.lower(), missing)
            if name.lower() in ("dev", "val") and "validation" in missing:
                meant = ["validation"]
            if meant:
                raise ValueError(f"files.{name} would be an OOD set. Did you mean '{meant[0]}'?")
        if taken := sorted(self.tests.keys() & {*SPLITS, *self.files}):
            raise ValueError(f"tests.{taken[0]} has the name of another set. Rename it.")
        return self

    @model_validator(mode="after")
    def _check_no_key_is_ignored(self) -> Self:
        if "train" in self.files and (self.shares or self.diversity):
            raise ValueError(
                "shares and diversity shape generated rows, so they cannot go with files.train. "
                "Use `drop`, or a study without them, such as `original`."
            )
        if self.task is not None:
            if self.score != "first-word":
                raise ValueError(
                    f"score is for files alone, and the task '{self.task}' says how it is scored. "
                    "Set `task: null`, or remove `score`."
                )
            if self.tokens != "words":
                raise ValueError(
                    f"tokens is for files alone, and the task '{self.task}' has its grammar's "
                    "words. Set `task: null`, or remove `tokens`."
                )
            return self
        if not self.generator and not self.files.keys() >= {"train", "validation"}:
            raise ValueError(
                "without a task, files needs `train` and `validation`, and takes any OOD files, as "
                "in `files: {train: a.tsv, validation: b.tsv, ood: c.tsv}`."
            )
        if self.disambiguating:
            raise ValueError(
                "disambiguating rows are generated, so they need a task. Add such rows to the "
                "training file instead."
            )
        return self


class BranchData(DataSettings):
    """The recipe of a fork's branch, whose models were first trained on the data of `parent`."""

    parent: DataSettings

    @classmethod
    def of(cls, branch: DataSettings, parent: DataSettings) -> Self:
        return cls(**dict(branch), parent=parent)
