"""The `training` and `evaluation` sections of a config, and `RunSettings`, which adds the model.

The planner imports this module, so it must import nothing heavy. The docstrings of the fields
become docs/config.md.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from horseshoe import user_code
from horseshoe.engines.settings import ADAMS
from horseshoe.errors import suggest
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
    "threads",
    "device",
    "backend",
    "checkpoint_minutes",
    "keep_steps",
    "tensorboard",
}


class Every(Settings):
    every: PositiveInt
    """The number of steps between two kept steps. The first is step 0."""


def _steps_or_every(value: Any) -> Any:
    """Validates each form here, since a union would report an error once for each."""
    if isinstance(value, dict | Every):
        return Every.model_validate(value)
    if not isinstance(value, list):
        raise ValueError("give a list of steps, such as [0, 500], or `{every: 500}`.")
    return value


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
    give_up_below: float | None = Field(default=None, gt=0, le=1)
    """Stops a run at half of its steps if its validation accuracy has never reached this. It then
    counts as not having learned, and has no final accuracy. `horseshoe tune` sets it."""
    extra_loss: str | None = None
    """A further term of the loss, as `file.py:name`. It is called at each step as `name(module,
    tokens, logits, rows)`, and returns a scalar."""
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
    threads: int = Field(default=1, ge=1, le=256)
    """The number of cores that one run uses on the C++ kernels. Every number gives the same bits.
    Other engines use one core, because PyTorch's rounding depends on its threads."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU when the profile grants the job one, and the CPU otherwise."""
    backend: Literal["auto", "torch", "plain"] = "auto"
    """The engine. `auto` uses the fastest one that can train the model, `torch` does the same
    without the C++ kernels, and `plain` always uses the `nn.Module` with `torch.optim`."""
    checkpoint_minutes: float = Field(default=5.0, ge=0)
    """The time between checkpoints, in minutes."""
    keep_steps: Annotated[list[NonNegativeInt] | Every, BeforeValidator(_steps_or_every)] = Field(
        default_factory=list
    )
    """Steps at which the weights are kept, and the probes and `data.tests` are read: a list, or
    `{every: N}`. A finished run that lacks one is replayed to get it."""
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

    @field_validator("extra_loss")
    @classmethod
    def _names_a_function(cls, value: str | None) -> str | None:
        if value is not None and not user_code.is_reference(value):
            raise ValueError(f"'{value}' names no function. Write file.py:name.")
        return value

    @field_validator("optimizer_options")
    @classmethod
    def _rate_is_no_option(cls, value: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if "lr" in value:
            raise ValueError("the schedule sets 'lr' at every step. Use training.learning_rate.")
        return value

    def kept_steps(self, last: int) -> Sequence[int]:
        """Returns the steps up to `last` at which the weights are kept, in order."""
        if isinstance(self.keep_steps, Every):
            return range(0, last + 1, self.keep_steps.every)
        return sorted({step for step in self.keep_steps if step <= last})

    @property
    def can_be_continued(self) -> bool:
        """Whether a run is the beginning of any longer one: its schedule ignores its length."""
        return self.schedule in ("constant", "inverse-sqrt") and not self.give_up_below

    @property
    def dtype(self) -> str:
        """The dtype of the weights and of the optimiser's state."""
        return "float64" if self.precision == "float64" else "float32"

    @property
    def is_plain_adam(self) -> bool:
        """Whether the optimiser is one that the fast engines implement.

        That is Adam with no option but its own `weight_decay`. AdamW without options counts too,
        because `training.weight_decay` is decoupled under both names.
        """
        options = self.optimizer_options
        if self.optimizer == "Adam" and set(options) == {"weight_decay"}:
            decay = options["weight_decay"]
            return isinstance(decay, int | float) and decay >= 0
        return self.optimizer in ("Adam", "AdamW") and not options

    @property
    def coupled_decay(self) -> float:
        """The multiple of the weights that a fast engine adds to their gradient."""
        decay = self.optimizer_options.get("weight_decay")
        return decay if isinstance(decay, int | float) else 0.0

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


ONLY_KERNELS = "of the fast engines, only the C++ kernels run a recurrent model"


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
        if objective.source == "both-ways" and not model.is_transformer:
            raise ValueError(
                f"the objective {name} attends both ways over the source, which {model.type} "
                "cannot. Use the objective target-only, or `model.type: transformer`."
            )
        if model.hub_name and name not in ("language-model", "target-only"):
            raise ValueError(
                f"{model.type} is a causal language model, so the objective cannot be {name}. Use "
                "language-model or target-only."
            )
        if objective.source == "encoder" and not model.is_built_in:
            raise ValueError(
                f"the objective {name} needs an encoder, and {model.type} maps one sequence to "
                "logits. Use the objective target-only, or a built-in model.type."
            )
        return self

    def with_training(self, **changes: Any) -> Self:
        """Returns a copy in which these keys of `training` are replaced."""
        return self.model_copy(update={"training": self.training.model_copy(update=changes)})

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
        if self.training.extra_loss:
            return "only the plain engine runs training.extra_loss"
        wants_stacked = self.training.backend == "torch" or self.training.precision == "bf16"
        if self.model.is_built_in and not self.model.is_transformer and wants_stacked:
            return ONLY_KERNELS
        return self.why_never_fast()

    def why_never_fast(self) -> str | None:
        """Returns why no fast engine could train this run, whatever the backend, or else None."""
        training = self.training
        if not self.model.is_built_in:
            return f"the fast engines run only built-in models, and not {self.model.type}"
        if not self.model.is_transformer and OBJECTIVES[training.objective].source == "encoder":
            return "the fast engines run no recurrent model that has an encoder"
        if not training.is_plain_adam:
            options = " with these options" if training.optimizer_options else ""
            return f"the fast engines run only Adam, and not {training.optimizer}{options}"
        return None

    @property
    def uses_kernels(self) -> bool:
        """Whether the C++ kernels train this run on a CPU, given a compiler."""
        training = self.training
        return not self.why_plain() and training.backend == "auto" and training.precision != "bf16"

    @property
    def cores(self) -> int:
        """The number of cores that the run can use on a CPU."""
        return self.training.threads if self.uses_kernels else 1

    def user_code(self) -> dict[str, str]:
        """Returns the hash of each of the user's files that the run executes, by path."""
        named = (self.model.type, self.training.optimizer, self.training.extra_loss or "")
        references = filter(user_code.is_reference, named)
        return {path: digest for r in references for path, digest in user_code.digests(r).items()}

    def ineffective(self, searched: bool) -> dict[str, str]:
        """Returns the dotted keys that have no effect given the other settings, with the reasons.

        `searched` says that the dataset is scored by beam search, as a grammar's pairs without
        negatives are.
        """
        model = self.model
        reasons = {f"model.{key}": why for key, why in model.ineffective().items()}
        reasons |= {f"training.{key}": why for key, why in self.training.ineffective().items()}
        drops = model.dropout or (model.is_transformer and model.inner_rate)
        if model.is_built_in and not drops and not self.user_code():
            reasons["training.dropout_seed"] = "the model has no dropout"
        if not self.uses_kernels or self.training.device == "cuda":
            reasons["training.threads"] = "only the C++ kernels use more than one core"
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
    parent_pretrained: dict[int, str] = Field(default_factory=dict)  # as `Trainer.pretrained`
    # Every step at which these parents are forked, so one replay can save them all.
    steps: list[int]
