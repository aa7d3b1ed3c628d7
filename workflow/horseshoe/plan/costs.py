"""What a run will cost, by arithmetic on its settings. The data need not exist yet."""

import math
from typing import NamedTuple

from horseshoe.data.pairs.settings import PairSettings
from horseshoe.engines.compile_time import compile_seconds
from horseshoe.models.weights import parameter_count
from horseshoe.plan.config import Resources
from horseshoe.plan.identity.settings import scoring_of
from horseshoe.plan.survey import Recipe, survey
from horseshoe.training.settings import RunSettings

ENGLISH_TOKENS = 24  # the tokens in a typical row of the built-in tasks
VOCABULARY = 100
SCORED_PREFIX = 0.6  # the share of a row that comes before its scored word
PLAIN_STEP_SECONDS = 15e-3  # what the plain engine adds to a step on a CPU, as for a small GRU
GPU_STEP_SECONDS = 1e-3  # however small the model, a GPU step is assumed to take this long
GPU_START_SECONDS = 20  # assumed for CUDA's start, the capture of graphs and the self-check
COMPILER_CPUS, COMPILER_MB = 4, 4000  # for Inductor's workers


class CompiledStep(NamedTuple):
    """What the GPU engine looks at when it decides whether to compile."""

    layers: int
    operations: float  # for one seed
    steps: int
    precision: str


class Cost(NamedTuple):
    """The estimated cost of one seed."""

    cpu_seconds: float
    gpu_seconds: float
    scoring_seconds: float  # on a CPU
    memory_mb: float
    disk_mb: float
    step: CompiledStep | None  # None under the plain engine, which never compiles

    def compile_seconds(self, seeds: int) -> float:
        """How long a GPU job of this many seeds compiles for.

        It is 0 if the job is too short for compiling to pay.
        """
        if self.step is None:
            return 0
        layers, operations, steps, precision = self.step
        return compile_seconds(layers, operations * seeds, steps, precision)

    def gpu_start_seconds(self, seeds: int) -> float:
        """How long a GPU job of this many seeds takes before its first step."""
        return GPU_START_SECONDS + self.compile_seconds(seeds)

    def of_steps(self, share: float) -> "Cost":
        """The cost of training only this share of the steps."""
        return self._replace(
            cpu_seconds=share * self.cpu_seconds, gpu_seconds=share * self.gpu_seconds
        )


def step_count(settings: RunSettings, recipe: Recipe) -> int:
    training = settings.training
    epoch = math.ceil(survey(recipe).train_rows / _batch_size(settings, recipe))
    return training.epochs * epoch if training.epochs else training.steps


def run_cost(settings: RunSettings, recipe: Recipe, speeds: Resources) -> Cost:
    evaluation, steps = settings.evaluation, step_count(settings, recipe)
    (tokens, test_tokens), batch = _row_tokens(recipe), _batch_size(settings, recipe)
    test_rows = recipe.test_rows if isinstance(recipe, PairSettings) else recipe.ood_rows
    architecture = settings.architecture(VOCABULARY, tokens)
    parameters = parameter_count(architecture)
    passes = {"valid": evaluation.beams, "first-word": SCORED_PREFIX}.get(scoring_of(recipe), 1)
    sampled = tokens * min(evaluation.validation_rows or math.inf, recipe.validation_rows)
    sampled += test_tokens * min(evaluation.ood_rows or math.inf, test_rows)
    evaluations = 1 + steps / (evaluation.every or survey(recipe).train_rows / batch)
    # A token costs 2 operations for each weight forwards, and 4 more backwards.
    training = parameters * (6 * steps * batch * tokens + 2 * passes * sampled * evaluations)
    scoring = parameters * 2 * passes * (tokens * recipe.validation_rows + test_tokens * test_rows)
    cpu_seconds, weights_mb = training / (speeds.cpu_gflops * 1e9), parameters * 4e-6
    step = None
    if settings.why_plain():
        cpu_seconds += steps * PLAIN_STEP_SECONDS
    else:
        layers = settings.model.layers * (2 if architecture.stacks == "both" else 1)
        operations = 6 * parameters * batch * tokens
        step = CompiledStep(layers, operations, steps, settings.training.precision)
    return Cost(
        cpu_seconds=cpu_seconds,
        gpu_seconds=max(training / (speeds.gpu_tflops * 1e12), steps * GPU_STEP_SECONDS),
        scoring_seconds=scoring / (speeds.cpu_gflops * 1e9),
        memory_mb=weights_mb * 6,  # weights, two moments, and room to save them
        disk_mb=weights_mb * (1 + len(settings.training.keep_steps)) + test_rows * 1e-5 + 0.02,
        step=step,
    )


def _row_tokens(recipe: Recipe) -> tuple[int, int]:
    """The tokens in a training row, and in a row of the OOD or test set."""
    if not isinstance(recipe, PairSettings):
        return ENGLISH_TOKENS, ENGLISH_TOKENS
    sides = 1 if recipe.negatives == "none" else 2  # each half of a translator sees one side
    return sides * recipe.train_lengths[1], sides * sum(recipe.test_lengths) // 2


def _batch_size(settings: RunSettings, recipe: Recipe) -> int:
    tokens = settings.training.batch_tokens
    return max(1, tokens // _row_tokens(recipe)[0]) if tokens else settings.training.batch_size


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
