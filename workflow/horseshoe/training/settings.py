"""The `training` and `evaluation` sections of a config, and `RunSettings`, which adds the model.

The planner imports this module, so it must import nothing heavy. The docstrings of the fields
become docs/config.md.
"""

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

from horseshoe.engines.settings import ADAMS
from horseshoe.errors import suggest
from horseshoe.models import user_code
from horseshoe.models.objectives import OBJECTIVES
from horseshoe.models.settings import Architecture, ModelSettings, Stacks
from horseshoe.settings import Settings

# The settings that each `kind` is shorthand for. A kind also selects the source of the data.
Kind = Literal["language", "translator", "acceptor"]
KINDS: dict[str, dict[str, dict[str, Any]]] = {
    "language": {},
    "translator": {"training": {"objective": "seq2seq"}},
    "acceptor": {"training": {"objective": "classify"}, "model": {"causal": False}},
}

# The classes of `torch.optim`, listed here since the planner does not import torch.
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
TAKE_EPS = ("Adadelta", "Adafactor", "Adagrad", "Muon", "RMSprop")  # others with an `eps` argument
OPTION_OF = {"beta1": "betas", "beta2": "betas", "epsilon": "eps"}  # torch's names for our keys

# These keys change where and how a run is computed, but never its results. So they are not part of
# its identity.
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
    """What the model learns to predict: `language-model`, `target-only`, `prefix`, `seq2seq` or
    `classify`."""
    steps: PositiveInt = 15_000
    """The number of optimiser steps. It is ignored if `epochs` is set."""
    epochs: PositiveInt | None = None
    """The number of passes over the training set. If set, it replaces `steps`."""
    batch_size: PositiveInt = 8
    """The number of rows in a batch. It is ignored if `batch_tokens` is set."""
    batch_tokens: PositiveInt | None = None
    """If set, it replaces `batch_size`: a batch has the fixed number of rows that holds this many
    predicted tokens on average."""
    optimizer: str = "Adam"
    """A class name in `torch.optim`, or your own as `file.py:name`."""
    optimizer_options: dict[str, JsonValue] = Field(default_factory=dict)
    """Keyword arguments for the optimiser, which is called as `name(parameters, lr=learning_rate,
    **optimizer_options)`."""
    learning_rate: PositiveFloat = 1e-3
    """The peak learning rate, which is reached at the end of the warm-up."""
    warmup_steps: NonNegativeInt = 500
    """The number of steps over which the learning rate rises linearly from 0."""
    schedule: Literal["linear", "cosine", "inverse-sqrt", "constant"] = "linear"
    """How the learning rate decays after the warm-up. `linear` and `cosine` end at 0."""
    beta1: float = Field(default=0.9, ge=0, lt=1)
    """The decay rate of Adam's first moment, the running mean of the gradient."""
    beta2: float = Field(default=0.999, ge=0, lt=1)
    """The decay rate of Adam's second moment, the running mean of the squared gradient."""
    epsilon: PositiveFloat = 1e-7
    """The constant that Adam adds to its denominator."""
    weight_decay: float = Field(default=0.0, ge=0)
    """Decoupled weight decay, as in AdamW. It applies to every weight, with any optimiser."""
    clip: PositiveFloat | None = 1.0
    """The norm to which each seed's gradient is clipped. If null, there is no clipping."""
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)
    """The share of the label's probability that the training loss spreads over the whole
    vocabulary."""
    precision: Literal["float32", "float64", "tf32", "bf16"] = "float32"
    """The floating-point format. `tf32` (on a GPU) and `bf16` keep float32 weights, and round the
    inputs of matrix products during training."""
    weights_seed: NonNegativeInt | None = None
    """Gives every run the initial weights of this seed. If null, each run uses its own seed."""
    order_seed: NonNegativeInt | None = None
    """Gives every run the batch order of this seed. If null, each run uses its own seed."""
    dropout_seed: NonNegativeInt | None = None
    """Gives every run the dropout masks of this seed. If null, each run uses its own seed."""
    seeds_per_job: PositiveInt = 1
    """The number of seeds that one job trains together."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU when the profile grants the job one, and the CPU otherwise."""
    backend: Literal["auto", "torch", "plain"] = "auto"
    """The engine. `auto` uses the fastest one that can train the model, `torch` does the same
    without the C++ kernels, and `plain` always uses the `nn.Module` with `torch.optim`."""
    checkpoint_minutes: float = Field(default=5.0, ge=0)
    """The time between checkpoints, in minutes."""
    keep_steps: list[NonNegativeInt] = Field(default_factory=list)
    """Steps at which the weights are saved and kept. Adding a step does not retrain runs that have
    already passed it."""
    tensorboard: bool = False
    """Whether to write each run's curves as TensorBoard events while it trains. This needs the
    `tensorboard` extra."""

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
        """The dtype of the weights and of the optimiser's state."""
        return "float64" if self.precision == "float64" else "float32"

    @property
    def is_plain_adam(self) -> bool:
        """Whether the optimiser is Adam without options, which the fast engines implement.

        AdamW counts too, because `weight_decay` is decoupled under both names.
        """
        return self.optimizer in ("Adam", "AdamW") and not self.optimizer_options

    def ineffective(self) -> dict[str, str]:
        """Returns the keys that have no effect given the other settings, each with the reason."""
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
    """The number of steps between evaluations, or one epoch if null. Step 0 and the last step are
    always evaluated."""
    validation_rows: PositiveInt | None = 200
    """How many validation rows each evaluation during training uses, or all if null. The final
    predictions always cover every row."""
    ood_rows: PositiveInt | None = 500
    """How many rows of each OOD or test set each evaluation during training uses, or all if null.
    Under `data.score: exact`, long rows would make evaluation slow, so the OOD samples together are
    limited to as many tokens as this many average training rows hold (or 550 rows, if that is
    more). For example, with the default and two OOD sets whose rows are twice as long as
    training's, each set gets 138 rows."""
    beams: PositiveInt = 5
    """The beam width for decoding, when a model is trained to translate a grammar's pairs."""


class RunSettings(Settings):
    """All the settings of a run, apart from its dataset and its seed."""

    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    evaluation: EvaluationSettings = EvaluationSettings()

    @model_validator(mode="after")
    def _model_suits_objective(self) -> Self:
        name, model = self.training.objective, self.model
        objective = OBJECTIVES[name]
        if not model.causal and objective.generates:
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
        """Raises ValueError if the objective cannot give the answers that the dataset's `score`
        needs.
        """
        if score in ("exact", "valid") and not OBJECTIVES[self.training.objective].generates:
            hint = "data.score: first-word" if score == "exact" else "pairs.negatives"
            raise ValueError(
                f"the objective {self.training.objective} answers with one word, and this dataset "
                f"is scored on whole outputs. Choose another objective, or set `{hint}`."
            )

    def architecture(self, vocabulary_size: int, longest: int) -> Architecture:
        """Returns the model's architecture for a dataset whose rows need `longest` positions."""
        stacks: Stacks = "decoder" if self.model.causal else "encoder"
        if OBJECTIVES[self.training.objective].source == "encoder":
            stacks = "both"
        return Architecture(stacks, self.model, vocabulary_size, longest)

    def why_plain(self) -> str | None:
        """Returns why this run uses the plain engine, or None if a fast one trains it."""
        if self.training.backend == "plain":
            return "training.backend asks for it"
        return self.why_never_fast()

    def why_never_fast(self) -> str | None:
        """Returns why no fast engine could train this run, whatever the backend, or else None."""
        training = self.training
        if self.model.type != "transformer":
            return f"the fast engines run only the Transformer, and not {self.model.type}"
        if not training.is_plain_adam:
            options = " with options" if training.optimizer_options else ""
            return f"the fast engines run only Adam, and not {training.optimizer}{options}"
        return None

    def user_code(self) -> dict[str, str]:
        """Returns the hash of each of the user's files that the run executes, by path."""
        references = filter(user_code.is_reference, (self.model.type, self.training.optimizer))
        return {path: digest for r in references for path, digest in user_code.digests(r).items()}

    def ineffective(self, searched: bool) -> dict[str, str]:
        """Returns the dotted keys that have no effect given the other settings, with the reasons.

        `searched` says that the dataset is scored by beam search, as a grammar's pairs without
        negatives are.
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
    """Says where an experiment's runs start, if they continue from a step of other runs."""

    step: int
    copy_number: int  # copy 0 keeps its parent's batch order and dropout
    parents: dict[int, str]  # the folder of each seed's parent run
    parent_settings: RunSettings
    parent_dataset: str
    # Every step at which these parents are forked, so one replay can save them all.
    steps: list[int]
