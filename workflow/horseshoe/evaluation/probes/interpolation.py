"""`interpolation`: loss and accuracy along the straight line between two runs' weights."""

from functools import partial

import numpy as np

from horseshoe.evaluation.probes.probed import DeclinedError, ProbedRun, Reading
from horseshoe.models.examples import UNLABELLED
from horseshoe.models.predictor import score

POINTS = 11


def probe(run: ProbedRun, partner: ProbedRun) -> list[Reading]:
    """The loss is the training objective's, on validation rows. The barrier is the most by which
    it rises above the straight line between its ends (Frankle et al. 2020)."""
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
        losses.append(score(model, examples).loss.sum() / labels)
        readings.append(reading("loss", losses[-1], "validation", rows=len(examples)))
        for eval_set, sample in run.samples.items():
            correct = sample.grade(model).correct
            readings.append(reading("accuracy", correct.mean(), eval_set, rows=len(correct)))
    rise = np.array(losses) - ((1 - positions) * losses[0] + positions * losses[-1])
    return [*readings, Reading("barrier", rise.max(), "validation", rows=len(examples))]


def _between(start: np.ndarray, end: np.ndarray, position: float) -> np.ndarray:
    """A buffer that holds counts or flags takes the nearer end's."""
    if start.dtype.kind != "f":
        return start if position < 0.5 else end
    return (1 - position) * start + position * end
