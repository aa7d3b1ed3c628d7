"""What a run will cost, by arithmetic on its settings. The data need not exist yet."""

import math
from contextlib import suppress
from typing import NamedTuple

from horseshoe.data.pairs.settings import PairSettings
from horseshoe.engines.native.build import NoKernelsError
from horseshoe.engines.native.speed import measure_gflops, row_operations, step_operations
from horseshoe.models import hub
from horseshoe.models.settings import ModelSettings
from horseshoe.models.weights import parameter_count
from horseshoe.plan.config import Resources
from horseshoe.plan.identity.settings import scoring_of
from horseshoe.plan.survey import Recipe, survey
from horseshoe.training.settings import RunSettings

ENGLISH_TOKENS = 22  # the tokens in a typical row of the built-in tasks
VOCABULARY = 100
SCORED_PREFIX = 0.6  # the share of a row that comes before its scored word
# Against the kernels, PyTorch on a CPU takes this many times as long for the same arithmetic. For
# each layer, it also loses the time of this many operations in each step.
PYTORCH_SLOWDOWN, PYTORCH_LAYER_OPERATIONS = 3, 6e8
PROBED_ROWS, SEARCHED_ROWS = 2 * 500, 2 * 100  # of two sets: see `evaluation/probes/probed.py`
GPU_STEP_SECONDS = 1e-3  # however small the model, a GPU step is assumed to take this long
GPU_START_SECONDS = 20  # assumed for CUDA's start, the capture of graphs and the self-check


class Cost(NamedTuple):
    """The estimated cost of one seed."""

    cpu_seconds: float  # summed over the cores
    gpu_seconds: float
    scoring_seconds: float  # on a CPU, without probes
    pass_seconds: float  # of a forward pass over the rows that a probe uses
    memory_mb: float
    disk_mb: float

    def of_steps(self, share: float) -> "Cost":
        """The cost of training only this share of the steps."""
        return self._replace(
            cpu_seconds=share * self.cpu_seconds, gpu_seconds=share * self.gpu_seconds
        )


def cpu_speed(speeds: Resources) -> float:
    """The GFLOP/s of a core: the config's if it gives any, and otherwise this machine's."""
    if "cpu_gflops" not in speeds.model_fields_set:
        with suppress(NoKernelsError):
            return measure_gflops()
    return speeds.cpu_gflops


def step_count(settings: RunSettings, recipe: Recipe) -> int:
    training = settings.training
    epoch = math.ceil(survey(recipe).train_rows / _batch_size(settings, recipe))
    return training.epochs * epoch if training.epochs else training.steps


def run_cost(settings: RunSettings, recipe: Recipe, speeds: Resources) -> Cost:
    evaluation, steps = settings.evaluation, step_count(settings, recipe)
    (tokens, test_tokens), batch = _row_tokens(recipe), _batch_size(settings, recipe)
    test_rows = recipe.test_rows if isinstance(recipe, PairSettings) else recipe.ood_rows
    architecture = settings.architecture(VOCABULARY, math.ceil(tokens))
    if settings.model.hub_name:
        architecture = hub.of_like_size(architecture)
    parameters, score = parameter_count(architecture), scoring_of(recipe)
    layers = architecture.settings.layers * (2 if architecture.stacks == "both" else 1)
    classifies = settings.training.objective == "classify"
    slowdown = 1 if settings.uses_kernels else PYTORCH_SLOWDOWN

    def forward(rows: float, length: float) -> float:
        length *= SCORED_PREFIX if score == "first-word" and not classifies else 1
        one = row_operations(architecture, length, score not in ("valid", "exact")) / 3
        return rows * one * (evaluation.beams if score == "valid" else 1)

    last_only = classifies and settings.model.is_transformer and not settings.why_plain()
    step_work = step_operations(architecture, batch, tokens, last_only)
    sampled = min(evaluation.validation_rows or math.inf, recipe.validation_rows)
    evaluated = forward(sampled * (2 if score == "label" else 1), tokens)
    if score != "valid":
        evaluated += forward(min(evaluation.ood_rows or math.inf, test_rows), test_tokens)
    evaluations = 1 + steps / (evaluation.every or survey(recipe).train_rows / batch)
    training = steps * step_work + evaluations * evaluated
    overhead = 0 if settings.uses_kernels else steps * layers * PYTORCH_LAYER_OPERATIONS
    scoring = forward(recipe.validation_rows, tokens) + forward(test_rows, test_tokens)
    rate, weights_mb = speeds.cpu_gflops * 1e9, parameters * 4e-6
    # The final weights, those that are kept, and a state from which a longer run can continue.
    stored = 1 + len(settings.training.kept_steps(steps)) + 3 * settings.training.can_be_continued
    return Cost(
        cpu_seconds=(slowdown * training + overhead) / rate,
        gpu_seconds=max(training / (speeds.gpu_tflops * 1e12), steps * GPU_STEP_SECONDS),
        scoring_seconds=slowdown * scoring / rate,
        pass_seconds=slowdown
        * forward(SEARCHED_ROWS if score == "valid" else PROBED_ROWS, tokens)
        / rate,
        memory_mb=weights_mb * 6,  # weights, two moments, and room to save them
        disk_mb=weights_mb * stored + test_rows * 1e-5 + 0.02,
    )


def probe_passes(name: str, model: ModelSettings) -> float:
    """One reading of a probe, as a number of forward passes over its rows.

    A user's probe is taken to make one pass in PyTorch.
    """
    in_pytorch = {
        "heads": 30,
        "tree-projection": 5 * model.layers,
        "interpolation": 0,
        "norms": 0,
    }.get(name, 1)
    # `heads` removes each head in turn, and tries ten subnetworks for each of two rules.
    as_trained = {"heads": model.layers * model.heads + 5, "interpolation": 22}.get(name, 0)
    return PYTORCH_SLOWDOWN * in_pytorch + as_trained


def _row_tokens(recipe: Recipe) -> tuple[float, float]:
    """The mean tokens in a training row, and in a row of the OOD or test set."""
    if not isinstance(recipe, PairSettings):
        tokens = survey(recipe).row_tokens or ENGLISH_TOKENS
        return tokens, tokens
    # Each half of a translator sees one side. A grammar has few distinct pairs of under 4 words.
    sides, special = (1, 1) if recipe.negatives == "none" else (2, 3)
    train, test = (
        sides * (min(max(shortest, 4), longest) + longest) / 2 + special
        for shortest, longest in (recipe.train_lengths, recipe.test_lengths)
    )
    return train, test


def _batch_size(settings: RunSettings, recipe: Recipe) -> int:
    tokens = settings.training.batch_tokens
    return (
        max(1, round(tokens / _row_tokens(recipe)[0])) if tokens else settings.training.batch_size
    )


def request_minutes(seconds: float, attempt: int, limits: Resources) -> int:
    """The time limit to ask for: twice the estimate, plus 20 minutes for a slow file system.

    Each retry asks for more.
    """
    return min(math.ceil((20 + 2 * seconds / 60) * attempt), limits.max_minutes)


def request_memory(megabytes: float, attempt: int) -> int:
    """The memory to ask for: 4 GB for PyTorch and the data, plus the seeds' own.

    Each retry asks for more.
    """
    return math.ceil((4000 + megabytes) * attempt)
