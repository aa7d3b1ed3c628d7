"""`interpolation`: loss and accuracy along the straight line between two runs' weights."""

from functools import partial

import numpy as np

from horseshoe.evaluation.probes.probed import DeclinedError, ProbedRun, Reading
from horseshoe.models.examples import UNLABELLED

POINTS = 11


def probe(run: ProbedRun, partner: ProbedRun) -> list[Reading]:
    """Returns the loss and accuracy at evenly spaced points on the line, and the loss barrier.

    The loss is the training objective's, on validation rows. The barrier is the most by which it
    rises above the straight line between its two ends (Frankle et al. 2020).
    """
    start, end = run.stored, partner.stored
    if (start.vocabulary, start.architecture) != (end.vocabulary, end.architecture):
        raise DeclinedError("two runs differ in their words or longest row, so in their weights")
    validation = run.samples["validation"]
    examples = validation.objective.examples(validation.encoded)
    labels = (examples.labels.values != UNLABELLED).sum()
    positions, losses, readings = np.arange(POINTS) / (POINTS - 1), [], []
    for position in positions.tolist():
        weights = {
            name: _between(w, end.weights[name], position) for name, w in start.weights.items()
        }
        model = run.model_with(weights)
        reading = partial(Reading, position=position)
        losses.append(model.score(examples).loss.sum() / labels)
        readings.append(reading("loss", losses[-1], "validation", rows=len(examples)))
        for eval_set, sample in run.samples.items():
            correct = sample.grade(model).correct
            readings.append(reading("accuracy", correct.mean(), eval_set, rows=len(correct)))
    rise = np.array(losses) - ((1 - positions) * losses[0] + positions * losses[-1])
    return [*readings, Reading("barrier", rise.max(), "validation", rows=len(examples))]


def _between(start: np.ndarray, end: np.ndarray, position: float) -> np.ndarray:
    """Interpolates linearly. An integer or boolean buffer takes the value of the nearer end."""
    if start.dtype.kind != "f":
        return start if position < 0.5 else end
    return (1 - position) * start + position * end
