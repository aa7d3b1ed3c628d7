"""The training settings that the engines read. `TrainingSettings` provides and documents them."""

from typing import Any, Protocol

# The optimisers in `torch.optim` that take `betas` and `eps`.
ADAMS = ("Adam", "AdamW", "Adamax", "NAdam", "RAdam", "SparseAdam")


class StepSettings(Protocol):
    """What a fast engine needs for a step of Adam. The learning rate comes with each `Block`."""

    @property
    def beta1(self) -> float: ...
    @property
    def beta2(self) -> float: ...
    @property
    def epsilon(self) -> float: ...
    @property
    def weight_decay(self) -> float: ...
    @property
    def clip(self) -> float | None: ...
    @property
    def label_smoothing(self) -> float: ...
    @property
    def precision(self) -> str: ...
    @property
    def dtype(self) -> str: ...


class OptimizerSettings(StepSettings, Protocol):
    """What the plain engine needs in addition, to build any optimiser."""

    @property
    def optimizer(self) -> str: ...
    @property
    def optimizer_options(self) -> dict[str, Any]: ...
    @property
    def learning_rate(self) -> float: ...
