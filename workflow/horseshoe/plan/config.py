"""The one typed model of a config, and how several files and `--config` make one."""

import re
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from horseshoe.analysis.settings import STABILITY_FROM, Claim, Extra, Share, StartShare
from horseshoe.data.pairs.settings import Name, PairSettings
from horseshoe.data.settings import DataSettings
from horseshoe.errors import HorseshoeError, suggest
from horseshoe.grammar.generate import Size
from horseshoe.models.settings import ModelSettings
from horseshoe.plan.tuning import Tuning
from horseshoe.settings import Settings, parse_yaml, read_yaml
from horseshoe.training.settings import EvaluationSettings, Kind, TrainingSettings

MOST_SEEDS = 100_000
RESERVED = {"runs", "datasets", "logs", "README.md"}  # these share `results/` with the studies
OVERRULED_BY = {"steps": "epochs", "batch_size": "batch_tokens"}


def _seed_list(value: Any) -> list[int]:
    items = value if isinstance(value, list) else [value]
    if not items or not all(re.fullmatch(r"[0-9]{1,18}", str(item)) for item in items):
        raise ValueError(f"give a count, such as 8, or a list, such as [0, 1, 2], not {value!r}.")
    if not isinstance(value, list):
        if not 0 < int(value) <= MOST_SEEDS:
            raise ValueError(f"give a count from 1 to {MOST_SEEDS:,}, or a list of seeds.")
        return list(range(int(value)))
    seeds = list(map(int, items))
    if len(set(seeds)) < len(seeds):
        raise ValueError("a seed is listed twice, and would be counted twice. Remove one.")
    return seeds


def _study_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,79}", name) or name in RESERVED:
        raise ValueError(
            f"'{name}' cannot name a study's folder. Use up to 80 letters, digits, spaces and "
            f"._+-, and none of: {', '.join(sorted(RESERVED))}."
        )
    return name


Seeds = Annotated[list[int], BeforeValidator(_seed_list)]
StudyName = Annotated[str, AfterValidator(_study_name)]
Overrides = dict[str, Any]


class Generation(Settings):
    symbols: int = Size().symbols
    """Nonterminals, the start included."""
    binary_rules: int = Size().binary_rules
    """Rules of two symbols."""
    terminal_rules: int = Size().terminal_rules
    """Rules of one word a side."""
    source_words: int = Size().source_words
    """Distinct source words."""
    target_words: int = Size().target_words
    """Distinct target words."""
    seed: int = Field(default=0, ge=0)
    """The same seed gives the same grammar as `horseshoe generate`."""


class RandomGrammar(Settings):
    generate: Generation


def _name_or_random(value: Any) -> Any:
    """Validates a block here, since a union would report each error once for each alternative."""
    return RandomGrammar.model_validate(value) if isinstance(value, dict) else value


GrammarChoice = Annotated[Name | RandomGrammar, BeforeValidator(_name_or_random)]


class Pairs(PairSettings):
    """`pairs` as a config has it. The plan replaces a random grammar by the path of its file."""

    grammar: GrammarChoice = "G"  # type: ignore[assignment]
    """The grammar of the positive examples: a built-in name, a path, or `{generate: {...}}`."""
    negatives: GrammarChoice = "none"  # type: ignore[assignment]
    """`none` for translation data. For an acceptor: `random` (strings with the grammar's token
    frequencies and lengths), `near-miss` (positives with two adjacent target words swapped), or
    an anti-grammar, given like `grammar`."""


class Sections(Settings):
    """The settings of one condition. A config's own are the base for all its studies."""

    data: DataSettings = DataSettings()
    """A dataset from a task or from files."""
    pairs: Pairs = Pairs()
    """A dataset of a grammar's pairs, for a translator or an acceptor."""
    model: ModelSettings = ModelSettings()
    """The model."""
    training: TrainingSettings = TrainingSettings()
    """The objective, the optimiser, and how jobs run."""
    evaluation: EvaluationSettings = EvaluationSettings()
    """What is scored during training, for the curves."""


class Pretrain(Settings):
    data: Overrides = Field(default_factory=dict)
    """The earlier stage's changes to the study's `data`. If they name a task or a generator,
    only the numbers of rows and the seed are inherited."""
    training: Overrides = Field(default_factory=dict)
    """Its changes to the study's `training`."""


class Variation(Settings):
    pretrain: Pretrain | None = None
    """An earlier stage with the same seed and model, from whose weights each run starts."""
    data: Overrides = Field(default_factory=dict)
    """Changes to `data`."""
    pairs: Overrides = Field(default_factory=dict)
    """Changes to `pairs`."""
    model: Overrides = Field(default_factory=dict)
    """Changes to `model`."""
    training: Overrides = Field(default_factory=dict)
    """Changes to `training`."""
    evaluation: Overrides = Field(default_factory=dict)
    """Changes to `evaluation`."""


class NamedVariation(Variation):
    name: str = Field(min_length=1)
    """The condition's name in tables and figures."""


class BranchChanges(Settings):
    name: str = Field(min_length=1)
    """The branch's name in tables and figures."""
    data: Overrides = Field(default_factory=dict)
    """Changes to `data` from the fork's step on. They may not add tokens to the vocabulary."""
    training: Overrides = Field(default_factory=dict)
    """Changes to `training` from that step on, except to the objective, optimiser or precision."""


class Forks(Settings):
    steps: list[NonNegativeInt] = Field(min_length=1)
    """Each run is continued from each of these steps."""
    copies: int = Field(default=1, ge=1, le=1000)
    """Continuations for each step and branch. Copy 0 keeps its parent's batch order and dropout,
    and the others draw their own."""
    branches: list[BranchChanges] = Field(
        default_factory=lambda: [BranchChanges(name="unchanged")], min_length=1
    )
    """The ways in which copies continue. List one without changes as a control."""

    @model_validator(mode="after")
    def _nothing_twice(self) -> Self:
        listed: dict[str, list[Any]] = {
            "steps": self.steps,
            "branches": [b.name for b in self.branches],
        }
        for key, items in listed.items():
            if len(set(items)) < len(items):
                raise ValueError(f"{key}: one is listed twice. Remove or rename it.")
        return self


class Definition(Variation):
    question: str = ""
    """What the study asks."""
    like: str | None = None
    """A study to start from: a built-in one, or another under `define`."""
    kind: Kind = "language"
    """Shorthand. `translator` stands for `source: pairs` and `training.objective: seq2seq`, and
    `acceptor` for `source: pairs`, `training.objective: classify` and `model.causal: false`."""
    source: Literal["data", "pairs"] = "data"
    """The section that describes the study's datasets."""
    seeds: Seeds | None = None
    """The study's own seeds, in place of the config's."""
    conditions: list[NamedVariation] = Field(default_factory=list)
    """Conditions by name, each with its own changes."""
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """Values for dotted keys, such as `model.layers: [2, 4]`. Every combination is crossed with
    every entry of `conditions`."""
    overrides: dict[str, Overrides] = Field(default_factory=dict)
    """Values for dotted keys, by the name of a condition, in which `*` is any text. They win over
    all other settings, an exact name over a pattern, and leave the conditions' names alone."""
    highlight: list[str] = Field(default_factory=lambda: ["*"])
    """The conditions of a large sweep that get detailed figures and claims; `*` is any text."""
    highlight_seeds: Seeds | None = None
    """The seeds of the highlighted conditions, in place of the study's."""
    focus: str | None = None
    """The evaluation set of the horseshoe. If null, it is `ood`, an acceptor's `test`, or else
    `validation`."""
    learned_above: Share | None = None
    """The validation accuracy from which a run has learned its task. If null, it is
    [the usual one](measures.md#whether-a-run-has-learned) for the dataset's score."""
    stability_from: StartShare | None = None
    """The study's own `stability_from`, in place of the config's."""
    figures: list[Extra] = Field(default_factory=list)
    """Figures besides the usual ones: [built-in ones](figures.md#the-figures), where the source is
    `data`, or [your own](figures.md#a-figure-of-your-own) as `file.py:name`."""
    log_steps: bool = False
    """Whether figures and the summary page put training steps on a log axis."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Words for figures and tables to use for a condition, a grid key, `KEY=VALUE`, a set, a branch
    or a rule: `hierarchical`, or a rival's name."""
    sources: list[str] = Field(default_factory=list)
    """Works that the report cites."""
    claims: list[Claim] = Field(default_factory=list)
    """Claims to test."""
    forks: Forks | None = None
    """Continuations of each run from chosen steps."""
    tune: Tuning | None = None
    """What `horseshoe tune` searches."""
    probes: list[str] = Field(default_factory=list)
    """Probes, which are read at each kept step and at the end: `attention`, `heads`,
    `interpolation`, `norms`, `tree-projection`, or `file.py:name`."""


class Resources(Settings):
    cpu_gflops: PositiveFloat = 60
    """The speed of one core in GFLOP/s, for time requests. Unless it is set, `horseshoe estimate`
    measures this machine's instead."""
    gpu_tflops: PositiveFloat = 10
    """The speed of one GPU in TFLOP/s. The default is a cautious guess, so measure yours."""
    max_minutes: PositiveInt = 1440
    """The longest time that a job asks for. A job that runs out resumes when it is retried."""


class Config(Sections):
    studies: list[StudyName] = Field(default_factory=lambda: ["composition"], min_length=1)
    """The studies to run: built-in ones, or those under `define`."""
    seeds: Seeds = Field(default=8, validate_default=True)
    """A count (seeds from 0) or a list."""
    define: dict[StudyName, Overrides] = Field(default_factory=dict)
    """New studies, and changes to built-in ones, by name."""
    stable_below: float | None = Field(default=None, ge=0)
    """A run is stable at or below this total variation. If null, each study's lowest third is."""
    stability_from: StartShare = STABILITY_FROM
    """Total variation uses the evaluations at or after this share of a run's last step, such as
    `0.25` or `1/6`. With 0 it uses the whole curve."""
    keep_finished_runs: bool = False
    """Use finished runs even if the code now gives other results. The tables mark them."""
    resources: Resources = Resources()
    """What estimates and cluster requests assume."""


def merge(base: Overrides, changes: Overrides) -> Overrides:
    """Blocks merge key by key, and all else is replaced: as Snakemake merges config files."""
    merged = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both else value
    return merged


def read_configs(paths: Sequence[Path], entries: Sequence[str] = ()) -> Overrides:
    """The files in order, and then the `KEY=VALUE` entries of `--config`."""
    layers = [*map(read_config, paths), *map(_read_entry, entries)]
    return reduce(_stack, layers, Overrides())


def read_config(path: Path) -> Overrides:
    found = read_yaml(path) or {}
    if not isinstance(found, dict):
        raise HorseshoeError(f"{path}: a config is a block of `key: value` lines.")
    return found


def _read_entry(entry: str) -> Overrides:
    key, equals, text = entry.partition("=")
    if not equals:
        raise HorseshoeError(f"--config: '{entry}' has no value. Write KEY=VALUE.")
    if key not in Config.model_fields:
        raise HorseshoeError(
            f"--config: unknown key '{key}'. {suggest(key, Config.model_fields)} A nested key is "
            "written as --config 'training={steps: 5}'."
        )
    return {key: parse_yaml(text.strip("'\""), f"--config {key}")}  # Snakemake strips quotes too


def _stack(earlier: Overrides, later: Overrides) -> Overrides:
    """Merges two configs, without what the later one replaces at its top level or in a study."""
    studies = _block(earlier, "define")
    kept = {
        name: _unreplaced(study, _block(_block(later, "define"), name))
        for name, study in studies.items()
        if isinstance(study, dict)
    }
    earlier = _unreplaced(earlier, later) | ({"define": studies | kept} if kept else {})
    return merge(earlier, later)


def _unreplaced(earlier: Overrides, later: Overrides) -> Overrides:
    """`earlier` without the keys that `later` replaces whole.

    Merging two grids or two mixes would give one that neither file describes.
    """
    replaced = {
        "data": {"shares"} & _block(later, "data").keys(),
        "training": {old for new, old in OVERRULED_BY.items() if new in _block(later, "training")},
    }
    kept = {key: value for key, value in earlier.items() if key != "grid" or key not in later}
    for section, keys in replaced.items():
        if block := _block(earlier, section):
            kept[section] = {key: value for key, value in block.items() if key not in keys}
    return kept


def _block(values: Overrides, key: str) -> Overrides:
    """The block under a key.

    It is empty if the key holds anything else, which validation reports.
    """
    return values[key] if isinstance(values.get(key), dict) else {}
