"""What a run will cost, by arithmetic on its settings. The data need not exist yet."""

import math
from typing import NamedTuple

from horseshoe.data.pair_settings import PairSettings
from horseshoe.data.task_settings import DataSettings
from horseshoe.models.settings import STACKS, Architecture
from horseshoe.models.weights import parameter_count
from horseshoe.plan.config import Resources
from horseshoe.training.settings import RunSettings

ENGLISH_TOKENS = 24  # in a row of the built-in tasks
VOCABULARY = 100
GPU_STEP_SECONDS = 1e-3  # however small the model, a GPU step is assumed to take this long


class Cost(NamedTuple):
    """Of one seed."""

    cpu_seconds: float
    gpu_seconds: float
    memory_mb: float
    disk_mb: float


def run_cost(settings: RunSettings, recipe: DataSettings | PairSettings, speeds: Resources) -> Cost:
    training, evaluation = settings.training, settings.evaluation
    if isinstance(recipe, DataSettings):
        tokens, far_tokens, far_rows = ENGLISH_TOKENS, ENGLISH_TOKENS, recipe.ood_rows
    else:  # each half of a translator sees one side
        sides = 1 if settings.kind == "translator" else 2
        tokens = sides * recipe.train_lengths[1]
        far_tokens, far_rows = sides * sum(recipe.test_lengths) // 2, recipe.test_rows
    parameters = parameter_count(
        Architecture(STACKS[settings.kind], settings.model, VOCABULARY, tokens)
    )
    batch = (
        max(1, training.batch_tokens // tokens) if training.batch_tokens else training.batch_size
    )
    epoch = math.ceil(recipe.train_rows / batch)
    steps = training.epochs * epoch if training.epochs else training.steps
    watched = tokens * min(evaluation.validation_rows or math.inf, recipe.validation_rows)
    watched += far_tokens * min(evaluation.ood_rows or math.inf, far_rows)
    scored = watched * (1 + steps / (evaluation.every or epoch))
    scored += tokens * recipe.validation_rows + far_tokens * far_rows
    scored *= {"language": 0.6, "acceptor": 1, "translator": evaluation.beams}[settings.kind]
    operations = parameters * (6 * steps * batch * tokens + 2 * scored)
    return Cost(
        cpu_seconds=operations / (speeds.cpu_gflops * 1e9),
        gpu_seconds=max(operations / (speeds.gpu_tflops * 1e12), steps * GPU_STEP_SECONDS),
        memory_mb=parameters * 4e-6 * 6,  # weights, two moments, and room to save them
        disk_mb=parameters * 4e-6 * (1 + len(training.keep_steps)) + far_rows * 1e-5 + 0.02,
    )


def request_minutes(seconds: float, attempt: int, limits: Resources) -> int:
    """Twice the estimate and time to start and compile; more with each retry."""
    return min(math.ceil((20 + 2 * seconds / 60) * attempt), limits.max_minutes)


def request_memory(megabytes: float, attempt: int) -> int:
    """PyTorch, its compiler and the data, and then the seeds; more with each retry."""
    return math.ceil((4000 + megabytes) * attempt)
