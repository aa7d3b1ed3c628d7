"""Tasks: the schema of a task's YAML description, and the `Task` that is loaded from it.

A task is a grammar for the right rule, a grammar for each rival (a shortcut rule), and a
description of how the sentences are labelled, mixed and scored. `question.yaml` is a full example.

Several keys of a description hold a *pattern*, such as `Subject_* Gapped`. A sentence matches it if
those symbols occur in that order on some path down from the root of its tree.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from horseshoe.data.settings import GENERATED_TASKS
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.grammar.parser import Parser
from horseshoe.grammar.rules import Grammar, Sentence
from horseshoe.grammar.templates import Frame
from horseshoe.settings import Settings, read_yaml, validate

Label = Annotated[str, Field(pattern=r"^[^/]+$")]  # a slash separates labels in a recipe
RivalName = Annotated[str, Field(pattern=r"^\w[\w-]*$")]  # used in a column's name
OUTCOMES = ("hierarchical", "uncommitted")  # a run's outcome is one of these, or a rival's name

BUILTIN = Path(__file__).parent


class Construction(Settings):
    name: Label
    """The name used in recipes, tables and figures. Several entries may share a name."""
    subtype: Label | None = None
    """A finer label within the construction. If null, it is the name."""
    match: str = ""
    """A pattern: symbols that lie in this order on one path down from the root, with `*` for any
    text. A sentence belongs to the first entry that matches, and an empty pattern matches all."""
    train: dict[str, NonNegativeFloat] | NonNegativeFloat = Field(default_factory=dict)
    """Its relative count in the training mix: a number for each marker, or one number for the
    scored rows. If no entry has a count, the mix follows the grammar's weights."""
    ood: NonNegativeFloat = 0
    """Its relative count in the OOD set. If no entry has one, the grammar's weights decide."""
    train_variants: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """The relative counts of the task's `variants` among its training and validation rows. If
    empty, they follow the grammar's weights."""
    ood_variants: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """The relative counts of the task's `variants` among its OOD rows."""


class Description(Settings):
    grammar: str
    """The grammar of the right (hierarchical) rule: a built-in name, or a path relative to the
    description's folder."""
    rival: str | None = None
    """The grammar of the shortcut rule, as a built-in name or a path. Tables call it `linear`."""
    rivals: dict[RivalName, str] = Field(default_factory=dict)
    """The grammars of several shortcut rules by name, in place of `rival`."""
    marker: str | None
    """The word, such as `quest`, that ends the sources of the rows that are filtered and scored. If
    null, each row is a single sentence: the model sees the target alone, and every row is scored.
    """
    score: str
    """A pattern. The scored word is the first word of the target whose path matches it."""
    among: list[str] = Field(default_factory=list)
    """The symbols whose words compete for the answer. If empty, the whole vocabulary competes."""
    minimal_pair: bool = False
    """If true, the scored word need only be more likely than its foil, which is the other word that
    the grammar gives for the same source word."""
    word_classes: dict[str, list[str]] = Field(default_factory=dict)
    """Classes of words, each with a list of its symbols. Strict accuracy requires an output to have
    the same sequence of classes as the target. Any other word is a class of its own."""
    constructions: list[Construction] = Field(
        default_factory=lambda: [Construction(name="all")], min_length=1
    )
    """The kinds of sentence, which label the rows and set the mix."""
    variants: dict[str, str] = Field(default_factory=dict)
    """A second way to divide the sentences, such as by predicate, as names with their patterns. The
    first that matches wins. Each construction can state the variants' shares of its rows."""
    ood_without: list[str] = Field(default_factory=list)
    """Patterns that no generated OOD sentence may match."""
    max_length: PositiveInt | None = None
    """The most words in a source. A recursive grammar needs it, unless `unseen_shapes` is set."""
    unseen_shapes: bool = False
    """If true, the task has no rival, and its OOD sentences have a sequence of word classes that
    training lacks. No templates are listed, so the grammar may be recursive."""
    min_distance: PositiveInt | None = None
    """With `unseen_shapes`, the least number of words from the start of the scored word's phrase to
    that word."""

    @property
    def rival_grammars(self) -> dict[str, str]:
        """Each rival's grammar by the rival's name, whether `rival` or `rivals` gave it."""
        return self.rivals if self.rival is None else {"linear": self.rival}

    @model_validator(mode="after")
    def _check_keys_fit_together(self) -> Self:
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
    def _check_variant_names(self) -> Self:
        for entry in self.constructions:
            for shares in (entry.train_variants, entry.ood_variants):
                for name in sorted(shares.keys() - self.variants.keys()):
                    hint = suggest(name, self.variants) if self.variants else "Add it."
                    raise ValueError(f"{entry.name}: `variants` has no '{name}'. {hint}")
                if shares and not any(shares.values()):
                    raise ValueError(f"{entry.name}: every variant has the count 0. Raise one.")
        return self


class Cell(NamedTuple):
    """A kind of row: one marker, and one entry (by its index) of the task's `constructions`.

    Its `repr` seeds the rows' random stream, so renaming this class or a field changes the data.
    """

    marker: str
    construction: str
    subtype: str
    entry: int

    @property
    def labels(self) -> tuple[str, str, str]:
        return self.marker, self.construction, self.subtype

    def has(self, labels: list[str]) -> bool:
        """Return whether each of `labels` is this cell's marker, construction or subtype."""
        return all(label in self.labels for label in labels)

    def __str__(self) -> str:
        return "/".join(dict.fromkeys(filter(None, self.labels)))


@dataclass(frozen=True, eq=False)
class Task:
    """A task's description together with its loaded grammars. `rivals` is keyed by name."""

    name: str
    description: Description
    grammar: Grammar
    rivals: dict[str, Grammar]

    @property
    def identity(self) -> dict[str, object]:
        """What a dataset's hash covers: the description, with grammars' rules for their paths."""
        description = self.description
        identity = description.model_dump(mode="json", exclude_defaults=True)
        identity["grammar"] = self.grammar.fingerprint
        # Variants and rivals are stored as lists, since their order matters and the hash sorts
        # keys.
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
        """The value of `score` in the dataset's metadata."""
        return "minimal-pair" if self.description.minimal_pair else "first-word"

    @property
    def marker(self) -> str:
        """The marker of the scored rows, or an empty string if rows are single sentences."""
        return self.description.marker or ""

    @property
    def choices(self) -> list[str]:
        """The words that compete for the answer. If it is empty, the whole vocabulary does."""
        return self.words_of(self.description.among)

    @cached_property
    def word_classes(self) -> dict[str, str]:
        """The class of each word that has one."""
        classes = sorted(self.description.word_classes.items())
        return {word: name for name, symbols in classes for word in self.words_of(symbols)}

    @property
    def vocabulary(self) -> list[str]:
        """The words that the model can see, which exclude the sources' if rows are single
        sentences.
        """
        if self.marker:
            return self.grammar.words
        targets = (rule.target for rule in self.grammar.rules)
        return sorted({item for target in targets for item in target if isinstance(item, str)})

    @property
    def labels(self) -> set[str]:
        """The labels that a recipe may use: constructions, subtypes and possible markers."""
        entries = self.description.constructions
        named = {label for entry in entries for label in (entry.name, entry.subtype) if label}
        ends = (rule.source[-1] for rule in self.grammar.rules if rule.source and self.marker)
        return named | {word for word in ends if isinstance(word, str)}

    def words_of(self, patterns: Iterable[str]) -> list[str]:
        """Return the first target word of each lexical rule whose symbol matches a pattern."""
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
        """Return the index of the first construction that matches the frame, or None."""
        entries = enumerate(self.description.constructions)
        return next((number for number, entry in entries if frame.matches(entry.match)), None)

    def variant_of(self, frame: Frame) -> str | None:
        """Return the name of the first variant that matches the frame, or None."""
        variants = self.description.variants.items()
        return next((name for name, pattern in variants if frame.matches(pattern)), None)

    def rival_targets(self, source: str) -> list[list[Sentence]]:
        """Return, for each rival, all the targets that it gives for `source`."""
        words = tuple(source.split())
        return [parser.translate(words) for parser in self._rival_parsers]

    def foil(self, word: str) -> str:
        """Return the other form of `word`, such as "swim" for "swims", for a minimal pair."""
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
        """For each word, the other target words that lexical rules give for the same source."""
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
    """Return the task described in the file `name`, or else the built-in task of that name."""
    if Path(name).is_file():
        return _read_task(Path(name), str(name))
    if task := builtin_task(str(name)):
        return task
    if str(name) in GENERATED_TASKS:
        raise HorseshoeError(
            f"{name}: comes from a function, and has no grammar. To see its rows, run a study with "
            f"`data.task: {name}`, and then `horseshoe export`."
        )
    names = [path.stem for path in BUILTIN.glob("*.yaml")]
    raise HorseshoeError(f"{name}: no such file or built-in task. {suggest(str(name), names)}")


@cache
def builtin_task(name: str | None) -> Task | None:
    """Return the built-in task of this name, or None if there is none.

    It is loaded once, so all the datasets that a process builds share its templates and parses.
    """
    paths = {path.stem: path for path in BUILTIN.glob("*.yaml")}
    return _read_task(paths[name], name) if name in paths else None


def _read_task(path: Path, name: str) -> Task:
    # Imported here, since training jobs import this module and load no grammar file.
    from horseshoe.grammar.load import load_grammar

    description = validate(Description, read_yaml(path), name)
    rivals = {
        rival: load_grammar(file, path.parent) for rival, file in description.rival_grammars.items()
    }
    task = Task(name, description, load_grammar(description.grammar, path.parent), rivals)
    _check_symbols(task)
    _check_markers(task)
    return task


def _check_symbols(task: Task) -> None:
    """Raise if the description names an unknown symbol, or puts a word in two classes."""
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
    """Raise if the description names a marker that is not a word of the grammar."""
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
                    f"{task.name}: {key}: '{marker}' is not a word of {task.grammar.name}. "
                    + suggest(marker, words)
                )
