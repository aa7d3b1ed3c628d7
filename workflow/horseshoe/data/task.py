"""A task: a grammar, its rival, and a description that names constructions and what to score."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, NonNegativeFloat, PositiveInt

from horseshoe.errors import HorseshoeError, suggest
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.parser import Parser
from horseshoe.grammar.rules import Grammar, Sentence
from horseshoe.grammar.templates import Frame, lexical_rules
from horseshoe.settings import Settings, read_yaml, validate

BUILTIN = Path(__file__).parent / "tasks"

Label = Annotated[str, Field(pattern=r"^[^/]+$")]  # a slash separates labels in a recipe


class Construction(Settings):
    name: Label
    """What recipes, tables and figures call it. Several entries may share a name."""
    subtype: Label | None = None
    """A finer label; the name itself if null."""
    match: str = ""
    """Symbols that lie along one path from the root, in order; `*` stands for any text. The first
    entry that matches wins, and an entry without a pattern takes the rest."""
    train: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """Its relative count in the original training mix, by marker. If no entry has any, the mix
    follows the grammar's weights."""
    ood: NonNegativeFloat = 0
    """Its relative count in the OOD set, likewise."""


class Description(Settings):
    grammar: str
    """The hierarchical rule: a path from the description's folder, or a built-in name."""
    rival: str
    """The shortcut, likewise."""
    marker: str
    """The last word of the sources that are filtered and scored."""
    score: str
    """A pattern; the scored token is the first word of the target that lies under it."""
    among: list[str] = Field(default_factory=list)
    """Symbols whose words compete for the answer; the whole vocabulary if empty."""
    constructions: list[Construction] = Field(
        default_factory=lambda: [Construction(name="all")], min_length=1
    )
    """The kinds of sentence."""
    ood_without: list[str] = Field(default_factory=list)
    """Patterns that no generated OOD sentence may match."""
    max_length: PositiveInt | None = None
    """The most words in a source; a recursive grammar needs it."""


class Cell(NamedTuple):
    """The rows of one marker and one entry of `constructions`."""

    marker: str
    construction: str
    subtype: str
    entry: int

    def has(self, labels: list[str]) -> bool:
        return all(label in self[:3] for label in labels)

    def __str__(self) -> str:
        return "/".join(dict.fromkeys(self[:3]))


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    description: Description
    grammar: Grammar
    rival: Grammar

    @cached_property
    def _rival_parser(self) -> Parser:
        return Parser(self.rival)

    @property
    def identity(self) -> dict[str, object]:
        """All that the task contributes to a dataset, whatever its files are called."""
        grammars = {"grammar": self.grammar.fingerprint, "rival": self.rival.fingerprint}
        return self.description.model_dump(mode="json", exclude_defaults=True) | grammars

    @property
    def choices(self) -> list[str]:
        rules = (r for name in self.description.among for r in lexical_rules(self.grammar, name))
        return sorted({str(rule.target[0]) for rule in rules if rule.target})

    @property
    def labels(self) -> set[str]:
        """Every construction and subtype, and every word that could be a marker."""
        entries = self.description.constructions
        named = {label for entry in entries for label in (entry.name, entry.subtype) if label}
        ends = (rule.source[-1] for rule in self.grammar.rules if rule.source)
        return named | {word for word in ends if isinstance(word, str)}

    def cell(self, marker: str, entry: int) -> Cell:
        construction = self.description.constructions[entry]
        return Cell(marker, construction.name, construction.subtype or construction.name, entry)

    def entry_of(self, frame: Frame) -> int | None:
        entries = enumerate(self.description.constructions)
        return next((number for number, entry in entries if frame.matches(entry.match)), None)

    def rival_targets(self, source: str) -> list[Sentence]:
        return self._rival_parser.translate(tuple(source.split()))


def load_task(name: str | Path, edition: int = 2) -> Task:
    """The task described in the file `name`, or else the built-in one of that edition."""
    paths = (*BUILTIN.glob("*.yaml"), *BUILTIN.glob(f"edition-{edition}/*.yaml"))
    builtin = {path.stem: path for path in paths}
    path = Path(name) if Path(name).is_file() else builtin.get(str(name))
    if path is None:
        raise HorseshoeError(
            f"{name}: no such file or built-in task. {suggest(str(name), builtin)}"
        )
    description = validate(Description, read_yaml(path), str(name))
    grammar, rival = (
        load_grammar(g, path.parent) for g in (description.grammar, description.rival)
    )
    patterns = {
        "score": [description.score],
        "constructions": [entry.match for entry in description.constructions],
        "ood_without": description.ood_without,
    }
    for key, texts in patterns.items():
        for wanted in " ".join(texts).split():
            if not any(fnmatchcase(symbol, wanted) for symbol in grammar.by_left):
                raise HorseshoeError(
                    f"{name}: {key}: no symbol of {grammar.name} matches '{wanted}'. "
                    + suggest(wanted, grammar.by_left)
                )
    classes = {rule.left for rule in grammar.rules if not rule.children}
    for symbol in description.among:
        if symbol not in classes:
            raise HorseshoeError(
                f"{name}: among: '{symbol}' lists no words. {suggest(symbol, classes)}"
            )
    markers = [("marker", description.marker)]
    markers += [("constructions", m) for entry in description.constructions for m in entry.train]
    for key, marker in markers:
        if marker not in grammar.words:
            raise HorseshoeError(
                f"{name}: {key}: '{marker}' is no word of {grammar.name}. "
                + suggest(marker, grammar.words)
            )
    return Task(str(name), description, grammar, rival)
