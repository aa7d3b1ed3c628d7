"""A task's description: its grammars, its kinds of sentence, and what is scored."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from horseshoe.errors import HorseshoeError, suggest
from horseshoe.grammar.parser import Parser
from horseshoe.grammar.rules import Grammar, Sentence
from horseshoe.grammar.templates import Frame
from horseshoe.settings import Settings, read_yaml, validate

Label = Annotated[str, Field(pattern=r"^[^/]+$")]  # a slash separates labels in a recipe
RivalName = Annotated[str, Field(pattern=r"^\w[\w-]*$")]  # it names a column
OUTCOMES = ("hierarchical", "uncommitted")  # a run's outcome is one of these, or a rival's name


BUILTIN = Path(__file__).parent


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


class Cell(NamedTuple):
    """The rows of one marker and one entry of `constructions`. Its `repr` seeds their stream."""

    marker: str
    construction: str
    subtype: str
    entry: int

    @property
    def labels(self) -> tuple[str, str, str]:
        return self.marker, self.construction, self.subtype

    def has(self, labels: list[str]) -> bool:
        return all(label in self.labels for label in labels)

    def __str__(self) -> str:
        return "/".join(dict.fromkeys(filter(None, self.labels)))


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    description: Description
    grammar: Grammar
    rivals: dict[str, Grammar]

    @property
    def identity(self) -> dict[str, object]:
        """All that the task contributes to a dataset, whatever its files are called."""
        description = self.description
        identity = description.model_dump(mode="json", exclude_defaults=True)
        identity["grammar"] = self.grammar.fingerprint
        # These two are lists, since their order counts and a hash sorts a mapping's keys.
        if description.variants:
            identity["variants"] = list(description.variants.items())
        if description.rivals:
            identity["rivals"] = [(name, rival.fingerprint) for name, rival in self.rivals.items()]
        elif self.rivals:
            identity["rival"] = self.rivals["linear"].fingerprint
        return identity

    @property
    def grammars(self) -> list[Grammar]:
        return [self.grammar, *self.rivals.values()]

    @property
    def scoring(self) -> str:
        """The dataset's fact `score`."""
        return "minimal-pair" if self.description.minimal_pair else "first-word"

    @property
    def marker(self) -> str:
        """That of the scored rows; empty where each row is one sentence."""
        return self.description.marker or ""

    @property
    def choices(self) -> list[str]:
        return self.words_of(self.description.among)

    @cached_property
    def word_classes(self) -> dict[str, str]:
        classes = sorted(self.description.word_classes.items())
        return {word: name for name, symbols in classes for word in self.words_of(symbols)}

    @property
    def vocabulary(self) -> list[str]:
        if self.marker:
            return self.grammar.words
        targets = (rule.target for rule in self.grammar.rules)
        return sorted({item for target in targets for item in target if isinstance(item, str)})

    @property
    def labels(self) -> set[str]:
        """Every construction and subtype, and every word that could be a marker."""
        entries = self.description.constructions
        named = {label for entry in entries for label in (entry.name, entry.subtype) if label}
        ends = (rule.source[-1] for rule in self.grammar.rules if rule.source and self.marker)
        return named | {word for word in ends if isinstance(word, str)}

    def words_of(self, patterns: Iterable[str]) -> list[str]:
        """The first target word of each lexical rule whose symbol matches one of the patterns."""
        words = {
            str(rule.target[0])
            for pattern in patterns
            for rule in self.grammar.rules
            if rule.target and not rule.children
            if rule.left == pattern or fnmatchcase(rule.left, pattern)
        }
        return sorted(words)

    def cell(self, marker: str, entry: int) -> Cell:
        construction = self.description.constructions[entry]
        return Cell(marker, construction.name, construction.subtype or construction.name, entry)

    def entry_of(self, frame: Frame) -> int | None:
        entries = enumerate(self.description.constructions)
        return next((number for number, entry in entries if frame.matches(entry.match)), None)

    def variant_of(self, frame: Frame) -> str | None:
        variants = self.description.variants.items()
        return next((name for name, pattern in variants if frame.matches(pattern)), None)

    def rival_targets(self, source: str) -> list[list[Sentence]]:
        """For each rival, every target that it gives."""
        words = tuple(source.split())
        return [parser.translate(words) for parser in self._rival_parsers]

    def foil(self, word: str) -> str:
        """The other word that the grammar gives for the source of `word`."""
        others = self._other_forms.get(word, set())
        if len(others) != 1:
            raise HorseshoeError(
                f"{self.name}: minimal_pair: '{word}' has {len(others)} other forms, and needs "
                "one. Give two words the same source, as in `swim // swims` and `swim // swim`."
            )
        return next(iter(others))

    @cached_property
    def _rival_parsers(self) -> list[Parser]:
        return [Parser(rival) for rival in self.rivals.values()]

    @cached_property
    def _other_forms(self) -> dict[str, set[str]]:
        by_source = defaultdict(set)
        others: dict[str, set[str]] = defaultdict(set)
        for rule in self.grammar.rules:
            if not rule.children and len(rule.target) == 1:
                by_source[rule.source].add(str(rule.target[0]))
        for forms in by_source.values():
            for word in forms:
                others[word] |= forms - {word}
        return others


def load_task(name: str | Path) -> Task:
    """The task described in the file `name`, or else the built-in one of that name."""
    builtin = {path.stem: path for path in BUILTIN.glob("*.yaml")}
    path = Path(name) if Path(name).is_file() else builtin.get(str(name))
    if path is None:
        raise HorseshoeError(
            f"{name}: no such file or built-in task. {suggest(str(name), builtin)}"
        )
    from horseshoe.grammar.load import load_grammar  # training does without its libraries

    description = validate(Description, read_yaml(path), str(name))
    rivals = {
        rival: load_grammar(file, path.parent) for rival, file in description.rival_grammars.items()
    }
    task = Task(str(name), description, load_grammar(description.grammar, path.parent), rivals)
    _check_symbols(task)
    _check_markers(task)
    return task


def _check_symbols(task: Task) -> None:
    description, grammar = task.description, task.grammar
    patterns = {
        "score": [description.score],
        "constructions": [entry.match for entry in description.constructions],
        "variants": list(description.variants.values()),
        "ood_without": description.ood_without,
    }
    for key, texts in patterns.items():
        for wanted in " ".join(texts).split():
            if not any(fnmatchcase(symbol, wanted) for symbol in grammar.by_left):
                raise HorseshoeError(
                    f"{task.name}: {key}: no symbol of {grammar.name} matches '{wanted}'. "
                    + suggest(wanted, grammar.by_left)
                )
    lexical = {
        "among": description.among,
        "word_classes": [symbol for each in description.word_classes.values() for symbol in each],
        "score": [description.score] if description.unseen_shapes else [],
    }
    for key, symbols in lexical.items():
        for symbol in symbols:
            if not task.words_of([symbol]):
                known = {rule.left for rule in grammar.rules if not rule.children}
                raise HorseshoeError(
                    f"{task.name}: {key}: '{symbol}' lists no words. {suggest(symbol, known)}"
                )
    for name, symbols in description.word_classes.items():
        for word in task.words_of(symbols):
            if task.word_classes[word] != name:
                raise HorseshoeError(
                    f"{task.name}: word_classes: '{word}' is in both '{name}' and "
                    f"'{task.word_classes[word]}'. Merge the two."
                )


def _check_markers(task: Task) -> None:
    entries, words = task.description.constructions, task.grammar.words
    counted = [m for entry in entries if isinstance(entry.train, dict) for m in entry.train]
    if not task.marker:
        if counted:
            raise HorseshoeError(
                f"{task.name}: constructions: the task has no markers. Give `train` one number."
            )
        return
    for key, markers in (("marker", [task.marker]), ("constructions", counted)):
        for marker in markers:
            if marker not in words:
                raise HorseshoeError(
                    f"{task.name}: {key}: '{marker}' is no word of {task.grammar.name}. "
                    + suggest(marker, words)
                )
