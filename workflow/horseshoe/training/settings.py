"""How a model is trained and evaluated."""

from typing import Any, Literal, Self

from pydantic import (
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from horseshoe.errors import suggest
from horseshoe.models import user_code
from horseshoe.models.objectives import OBJECTIVES
from horseshoe.models.settings import Architecture, ModelSettings, Stacks
from horseshoe.settings import Settings

# What each `kind` is shorthand for, besides its source of data.
Kind = Literal["language", "translator", "acceptor"]
KINDS: dict[str, dict[str, dict[str, Any]]] = {
    "language": {},
    "translator": {"training": {"objective": "seq2seq"}},
    "acceptor": {"training": {"objective": "classify"}, "model": {"causal": False}},
}

# The classes of `torch.optim`, listed here since the planner does not import torch.
ADAMS = ("Adam", "AdamW", "Adamax", "NAdam", "RAdam", "SparseAdam")  # take betas and epsilon
OPTIMIZERS = (
    *ADAMS,
    "Adadelta",
    "Adafactor",
    "Adagrad",
    "ASGD",
    "LBFGS",
    "Muon",
    "RMSprop",
    "Rprop",
    "SGD",
)
TAKE_EPS = ("Adadelta", "Adafactor", "Adagrad", "Muon", "RMSprop")  # as an option of their own
OPTION_OF = {"beta1": "betas", "beta2": "betas", "epsilon": "eps"}

# These change where and how a run is computed, and never what it computes.
OPERATIONAL = {
    "seeds_per_job",
    "device",
    "backend",
    "checkpoint_minutes",
    "keep_steps",
    "tensorboard",
}


class TrainingSettings(Settings):
    objective: str = "language-model"
    """What is predicted: `language-model`, `target-only`, `prefix`, `seq2seq` or `classify`."""
    steps: PositiveInt = 15_000
    """Optimiser steps, unless `epochs` is set."""
    epochs: PositiveInt | None = None
    """Passes over the training set, in place of `steps`."""
    batch_size: PositiveInt = 8
    """Rows a step, from shuffled epochs, unless `batch_tokens` is set."""
    batch_tokens: PositiveInt | None = None
    """In place of `batch_size`: as many rows as hold this many predicted tokens on average."""
    optimizer: str = "Adam"
    """A class name in `torch.optim`, or your own as `file.py:name`."""
    optimizer_options: dict[str, JsonValue] = Field(default_factory=dict)
    """It is called as `name(parameters, lr=learning_rate, **optimizer_options)`."""
    learning_rate: PositiveFloat = 1e-3
    """The peak rate."""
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
    """Decoupled decay of every weight, as in AdamW, under any optimiser."""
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
    backend: Literal["auto", "torch", "plain"] = "auto"
    """`auto` takes the fastest engine that can run the model; `torch` does so without the compiled
    kernels; `plain` always takes the `nn.Module` and `torch.optim`."""
    checkpoint_minutes: float = Field(default=5.0, ge=0)
    """Time between checkpoints."""
    keep_steps: list[NonNegativeInt] = Field(default_factory=list)
    """Steps whose weights are kept. Runs that have already passed them are not retrained."""
    tensorboard: bool = False
    """Write each run's curves as TensorBoard events while it trains. It needs that extra."""

    @field_validator("objective")
    @classmethod
    def _known_objective(cls, value: str) -> str:
        if value not in OBJECTIVES:
            raise ValueError(f"'{value}' is no objective. {suggest(value, OBJECTIVES)}")
        return value

    @field_validator("optimizer")
    @classmethod
    def _known_optimizer(cls, value: str) -> str:
        return user_code.name_or_reference(value, OPTIMIZERS)

    @field_validator("optimizer_options")
    @classmethod
    def _rate_is_no_option(cls, value: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if "lr" in value:
            raise ValueError("the schedule sets 'lr' at every step. Use training.learning_rate.")
        return value

    @property
    def dtype(self) -> str:
        return "float64" if self.precision == "float64" else "float32"

    @property
    def is_plain_adam(self) -> bool:
        """Weight decay is decoupled under both names, so they are one optimiser."""
        return self.optimizer in ("Adam", "AdamW") and not self.optimizer_options

    def ineffective(self) -> dict[str, str]:
        """The keys that change nothing beside the others, each with the reason."""
        reasons = {}
        if self.epochs:
            reasons["steps"] = "training.epochs is set in its place"
        elif self.warmup_steps >= self.steps:
            reasons["schedule"] = "the warm-up lasts the whole run"
        if self.batch_tokens:
            reasons["batch_size"] = "training.batch_tokens is set in its place"
        for key, option in OPTION_OF.items():
            if self.optimizer not in ADAMS:
                reasons[key] = f"it is Adam's, and {self.optimizer} takes optimizer_options"
            elif option in self.optimizer_options:
                reasons[key] = f"training.optimizer_options.{option} is set in its place"
        if self.optimizer == "AdamW" and self.is_plain_adam:
            reasons["optimizer"] = "AdamW is Adam here, as training.weight_decay is decoupled"
        if self.precision == "tf32" and self.device == "cpu":
            reasons["precision"] = "on a CPU, tf32 is float32"
        return reasons


class EvaluationSettings(Settings):
    every: PositiveInt | None = 250
    """Steps between evaluations; one epoch if null. Step 0 and the last step always count."""
    validation_rows: PositiveInt | None = 200
    """Validation rows scored along the way; all if null. Final predictions cover all."""
    ood_rows: PositiveInt | None = 500
    """Rows of each OOD or test set scored along the way, likewise. Under `data.score: exact` the
    OOD sets together get at most the words of this many training rows, or of 550 if more."""
    beams: PositiveInt = 5
    """The beam width with which a grammar's pairs are translated."""


class RunSettings(Settings):
    """All that a training job is told about its condition."""

    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @model_validator(mode="after")
    def _model_suits_objective(self) -> Self:
        name, model = self.training.objective, self.model
        objective = OBJECTIVES[name]
        if not model.causal and objective.writes:
            raise ValueError(
                f"with `model.causal: false`, the objective {name} would show the model the words "
                "that it is to predict. Set it to true, or use the objective classify."
            )
        if objective.source == "both-ways" and model.type != "transformer":
            raise ValueError(
                f"the objective {name} attends both ways over the source, which {model.type} "
                "cannot. Use the objective target-only, or `model.type: transformer`."
            )
        if objective.source == "encoder" and not model.is_built_in:
            raise ValueError(
                f"the objective {name} needs an encoder, and {model.type} maps one sequence to "
                "logits. Use the objective target-only, or a built-in model.type."
            )
        return self

    def check_dataset(self, score: str) -> None:
        """Raises ValueError if the objective cannot be scored as the dataset is."""
        if score in ("exact", "valid") and not OBJECTIVES[self.training.objective].writes:
            cure = "data.score: first-word" if score == "exact" else "pairs.negatives"
            raise ValueError(
                f"the objective {self.training.objective} answers with one word, and this dataset "
                f"is scored on whole outputs. Choose another objective, or set `{cure}`."
            )

    def architecture(self, vocabulary_size: int, longest: int) -> Architecture:
        stacks: Stacks = "decoder" if self.model.causal else "encoder"
        if OBJECTIVES[self.training.objective].source == "encoder":
            stacks = "both"
        return Architecture(stacks, self.model, vocabulary_size, longest)

    def why_plain(self) -> str | None:
        """Why no fast engine takes this run, or None if one does."""
        if self.training.backend == "plain":
            return "training.backend asks for it"
        return self.why_never_fast()

    def why_never_fast(self) -> str | None:
        training = self.training
        if self.model.type != "transformer":
            return f"the fast engines run only the Transformer, and not {self.model.type}"
        if not training.is_plain_adam:
            options = " with options" if training.optimizer_options else ""
            return f"the fast engines run only Adam, and not {training.optimizer}{options}"
        return None

    def user_code(self) -> dict[str, str]:
        """A hash of each of the user's files that the run executes, by path."""
        references = filter(user_code.is_reference, (self.model.type, self.training.optimizer))
        return {path: digest for r in references for path, digest in user_code.digests(r).items()}

    def ineffective(self, searched: bool) -> dict[str, str]:
        """The dotted keys that change nothing in this combination, each with the reason.

        `searched` says that the dataset is a grammar's pairs without negatives.
        """
        model = self.model
        reasons = {f"model.{key}": why for key, why in model.ineffective().items()}
        reasons |= {f"training.{key}": why for key, why in self.training.ineffective().items()}
        drops = model.dropout or (model.type == "transformer" and model.inner_rate)
        if model.is_built_in and not drops and self.training.optimizer in OPTIMIZERS:
            reasons["training.dropout_seed"] = "the model has no dropout"
        if searched:
            reasons["evaluation.ood_rows"] = "a grammar's translations have only a validation curve"
        else:
            reasons["evaluation.beams"] = "only a grammar's pairs are translated by beam search"
        return reasons


class Fork(Settings):
    """Where the runs of an experiment begin, if they continue others."""

    step: int
    copy_number: int  # copy 0 keeps its parent's batch order and dropout
    parents: dict[int, str]  # their folders, by seed
    parent_settings: RunSettings
    parent_dataset: str
    steps: list[int]  # at which the parents are forked, so that one replay serves all
