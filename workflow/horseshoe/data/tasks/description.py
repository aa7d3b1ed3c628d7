"""A task's description: its grammars, its kinds of sentence, and what is scored."""

from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from horseshoe.errors import suggest
from horseshoe.settings import Settings

Label = Annotated[str, Field(pattern=r"^[^/]+$")]  # a slash separates labels in a recipe
RivalName = Annotated[str, Field(pattern=r"^\w[\w-]*$")]  # it names a column
OUTCOMES = ("hierarchical", "uncommitted")  # a run's outcome is one of these, or a rival's name


class Construction(Settings):
    name: Label
    """What recipes, tables and figures call it. Several entries may share a name."""
    subtype: Label | None = None
    """A finer label; the name itself if null."""
    match: str = ""
    """Symbols that lie along one path from the root, in order; `*` stands for any text. The first
    entry that matches wins, and an entry without a pattern takes the rest."""
    train: dict[str, NonNegativeFloat] | NonNegativeFloat = Field(default_factory=dict)
    """Its relative count in the original training mix, by marker, or one number for the scored
    rows. If no entry has any, the mix follows the grammar's weights."""
    ood: NonNegativeFloat = 0
    """Its relative count in the OOD set, likewise."""
    train_variants: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """The relative counts of the task's `variants` among its training and validation rows. If
    empty, they follow the grammar's weights."""
    ood_variants: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """The same among its OOD rows."""


class Description(Settings):
    grammar: str
    """The hierarchical rule: a path from the description's folder, or a built-in name."""
    rival: str | None = None
    """The shortcut, likewise. Tables call it `linear`."""
    rivals: dict[RivalName, str] = Field(default_factory=dict)
    """Any number of shortcuts by name, in place of `rival`."""
    marker: str | None
    """The last word of the sources that are filtered and scored. If null, each row is one
    sentence: the model sees the target alone, and every row is scored."""
    score: str
    """A pattern; the scored word is the first word of the target that lies under it."""
    among: list[str] = Field(default_factory=list)
    """Symbols whose words compete for the answer; the whole vocabulary if empty."""
    minimal_pair: bool = False
    """The scored word need only beat its foil, which is the other word that the grammar gives for
    the same source word."""
    word_classes: dict[str, list[str]] = Field(default_factory=dict)
    """Classes of words, each with its symbols. The strict measure asks for the target's whole
    sequence of classes. Any other word is a class of its own."""
    constructions: list[Construction] = Field(
        default_factory=lambda: [Construction(name="all")], min_length=1
    )
    """The kinds of sentence."""
    variants: dict[str, str] = Field(default_factory=dict)
    """A second division of the sentences, such as by predicate: names and their patterns, of which
    the first that matches wins. Each construction can state their shares."""
    ood_without: list[str] = Field(default_factory=list)
    """Patterns that no generated OOD sentence may match."""
    max_length: PositiveInt | None = None
    """The most words in a source. A recursive grammar needs it, unless `unseen_shapes` is set."""
    unseen_shapes: bool = False
    """The task has no rival, and its OOD sentences have a sequence of word classes that training
    lacks. Sentences are sampled and no templates are listed, so the grammar may be recursive."""
    min_distance: PositiveInt | None = None
    """With `unseen_shapes`, the scored word lies at least so far from the start of its phrase."""

    @property
    def rival_grammars(self) -> dict[str, str]:
        return self.rivals if self.rival is None else {"linear": self.rival}

    @model_validator(mode="after")
    def _is_one_kind_of_task(self) -> Self:
        if self.rival is not None and self.rivals:
            raise ValueError("has both `rival` and `rivals`. Name them all under `rivals`.")
        if taken := sorted(self.rivals.keys() & OUTCOMES):
            raise ValueError(f"rivals: tables use '{taken[0]}' for another outcome. Rename it.")
        if self.minimal_pair and self.among:
            raise ValueError("a minimal pair has only two words to choose from. Remove `among`.")
        if not self.unseen_shapes:
            if not self.rival_grammars:
                raise ValueError("needs `rival` or `rivals`, or else `unseen_shapes: true`.")
            if self.min_distance:
                raise ValueError("`min_distance` goes with `unseen_shapes: true`.")
            return self
        stated = self.model_dump(exclude_defaults=True)
        for key in ("rival", "rivals", "minimal_pair", "constructions", "variants", "ood_without"):
            if key in stated:
                raise ValueError(f"`{key}` cannot go with `unseen_shapes`. Remove one of them.")
        if self.marker is not None or len(self.score.split()) != 1:
            raise ValueError("`unseen_shapes` needs `marker: null`, and one symbol as `score`.")
        return self

    @model_validator(mode="after")
    def _variants_are_known(self) -> Self:
        for entry in self.constructions:
            for shares in (entry.train_variants, entry.ood_variants):
                for name in sorted(shares.keys() - self.variants.keys()):
                    hint = suggest(name, self.variants) if self.variants else "Add it."
                    raise ValueError(f"{entry.name}: `variants` has no '{name}'. {hint}")
                if shares and not any(shares.values()):
                    raise ValueError(f"{entry.name}: every variant has the count 0. Raise one.")
        return self
