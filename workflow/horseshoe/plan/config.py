"""The one typed model of a config."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt

from horseshoe.analysis.settings import Claim, Extra
from horseshoe.data.pair_settings import PairSettings
from horseshoe.data.task_settings import DataSettings
from horseshoe.errors import HorseshoeError
from horseshoe.models.settings import Kind, ModelSettings
from horseshoe.settings import Settings, read_yaml
from horseshoe.training.settings import EvaluationSettings, TrainingSettings

MOST_SEEDS = 100_000
RESERVED = {"runs", "datasets", "logs", "README.md"}  # these share `results/` with the studies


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


class Sections(Settings):
    """The settings of one condition. A config's own are the base for all its studies."""

    data: DataSettings = DataSettings()
    """The dataset of a language model."""
    pairs: PairSettings = PairSettings()
    """The dataset of a translator or an acceptor."""
    model: ModelSettings = ModelSettings()
    """The Transformer."""
    training: TrainingSettings = TrainingSettings()
    """The optimiser, and how jobs run."""
    evaluation: EvaluationSettings = EvaluationSettings()
    """What is scored along the way."""


class Variation(Settings):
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


class Definition(Variation):
    question: str = ""
    """What the study asks."""
    like: str | None = None
    """A built-in study to start from."""
    kind: Kind = "language"
    """The kind of model: `language`, `translator` or `acceptor`."""
    seeds: Seeds | None = None
    """The study's own seeds, in place of the config's."""
    conditions: list[NamedVariation] = Field(default_factory=list)
    """Conditions by name, each with its own changes."""
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    """Values for dotted keys, such as `model.layers: [2, 4]`. Every combination is crossed with
    every entry of `conditions`."""
    highlight: list[str] = Field(default_factory=lambda: ["*"])
    """The conditions of a large sweep that get detailed figures and claims; `*` is any text."""
    highlight_seeds: Seeds | None = None
    """Their seeds, in place of the study's."""
    focus: str | None = None
    """The evaluation set of the horseshoe; `ood`, `validation` or `test` by kind if null."""
    figures: list[Extra] = Field(default_factory=list)
    """Figures of a language-model study besides the usual four."""
    claims: list[Claim] = Field(default_factory=list)
    """Claims to test."""


class Resources(Settings):
    cpu_gflops: PositiveFloat = 60
    """The speed assumed of one core, for estimates and time requests."""
    gpu_tflops: PositiveFloat = 10
    """The speed assumed of one GPU, likewise. It is a cautious guess: measure yours."""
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
    """The most total variation that a stable run has; each study's lowest third if null."""
    keep_finished_runs: bool = False
    """Count runs that earlier code finished with the same settings. The tables mark them."""
    resources: Resources = Resources()
    """What estimates and cluster requests assume."""


def merge(base: Overrides, changes: Overrides) -> Overrides:
    """Blocks merge key by key, and all else is replaced: as Snakemake merges config files."""
    merged = dict(base)
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if both else value
    return merged


def read_configs(paths: list[Path]) -> Overrides:
    values: Overrides = {}
    for path in paths:
        found = read_yaml(path) or {}
        if not isinstance(found, dict):
            raise HorseshoeError(f"{path}: a config is a block of `key: value` lines.")
        values = merge(values, found)
    return values
