"""How a model is trained and evaluated."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from horseshoe.models.settings import Kind, ModelSettings
from horseshoe.settings import Settings

# These change where and how a run is computed, and never what it computes.
OPERATIONAL = {"seeds_per_job", "device", "backend", "checkpoint_minutes", "keep_steps"}


class TrainingSettings(Settings):
    steps: PositiveInt = 15_000
    """Optimiser steps, unless `epochs` is set."""
    epochs: PositiveInt | None = None
    """Passes over the training set, in place of `steps`."""
    batch_size: PositiveInt = 8
    """Rows a step, from shuffled epochs, unless `batch_tokens` is set."""
    batch_tokens: PositiveInt | None = None
    """In place of `batch_size`: as many rows as hold this many predicted tokens on average."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's peak rate."""
    warmup_steps: NonNegativeInt = 500
    """Steps over which the rate rises from 0."""
    schedule: Literal["linear", "cosine", "inverse-sqrt", "constant"] = "linear"
    """How the rate falls after the warm-up; `linear` and `cosine` end at 0."""
    beta1: float = Field(default=0.9, ge=0, lt=1)
    """Adam's decay of the mean."""
    beta2: float = Field(default=0.999, ge=0, lt=1)
    """Adam's decay of the square."""
    epsilon: PositiveFloat = 1e-7
    """Adam's epsilon."""
    weight_decay: float = Field(default=0.0, ge=0)
    """Decoupled decay of every weight, as in AdamW."""
    clip: PositiveFloat | None = 1.0
    """The largest gradient norm, for each seed on its own; no clipping if null."""
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)
    """Probability spread over the whole vocabulary in the training loss."""
    precision: Literal["float32", "float64", "tf32", "bf16"] = "float32"
    """`tf32` (on a GPU) and `bf16` round the inputs of training's matrix products."""
    weights_seed: NonNegativeInt | None = None
    """Holds the initial weights fixed across runs; each run's own seed if null."""
    order_seed: NonNegativeInt | None = None
    """Holds the batch order fixed, likewise."""
    dropout_seed: NonNegativeInt | None = None
    """Holds the dropout masks fixed, likewise."""
    seeds_per_job: PositiveInt = 1
    """Seeds that one job trains together."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU when the profile grants the job one, and the CPU otherwise."""
    backend: Literal["auto", "torch"] = "auto"
    """`auto` takes the compiled kernels on a CPU; `torch` always takes PyTorch."""
    checkpoint_minutes: float = Field(default=5.0, ge=0)
    """Time between checkpoints."""
    keep_steps: list[NonNegativeInt] = Field(default_factory=list)
    """Steps whose weights are kept. Runs that have already passed them are not retrained."""

    @property
    def dtype(self) -> str:
        return "float64" if self.precision == "float64" else "float32"


class EvaluationSettings(Settings):
    every: PositiveInt | None = 250
    """Steps between evaluations; one epoch if null. Step 0 and the last step always count."""
    validation_rows: PositiveInt | None = 200
    """Validation rows scored along the way; all if null. Final predictions cover all."""
    ood_rows: PositiveInt | None = 500
    """OOD or test rows scored along the way, likewise."""
    beams: PositiveInt = 5
    """The translator's beam width."""


class RunSettings(Settings):
    """All that a training job is told about its condition."""

    kind: Kind = "language"
    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
