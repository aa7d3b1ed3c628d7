"""`heads`: accuracy with each head removed, and a search for a subnetwork that follows each rule.

The search is that of Ahuja et al. (2024): the weights stay frozen, and a hard concrete gate
(Louizos et al. 2018) is learned for each head. It is tested on rows that it was not fitted on.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from horseshoe.evaluation.loading import load_module_predictor
from horseshoe.evaluation.probes.probed import RIGHT_RULE, ProbedRun, Reading
from horseshoe.models.examples import UNLABELLED, Examples
from horseshoe.models.predictor import CPU_VALUES, Predictor
from horseshoe.models.transformer import Attention, stored_name

FIT_ROWS = 100  # the most rows on which the gates are trained
STEPS, BATCH_SIZE, LEARNING_RATE = 100, 32, 0.3
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8
TRY_EVERY = 10  # the open gates are recorded as a candidate subnetwork after this many steps
OPEN = 2.0  # the logit at which each gate starts
TEMPERATURE, STRETCH = 2 / 3, 0.1  # of the hard concrete distribution


def probe(run: ProbedRun) -> list[Reading]:
    """Returns the accuracy with all heads and without each one, and each rule's subnetwork."""
    run.require_heads()
    layers = [name.removesuffix(".out") for name in run.stored.weights if name.endswith(".out")]
    whole = np.ones((len(layers), run.stored.architecture.settings.heads), bool)

    def accuracies(kept: np.ndarray) -> Iterator[Reading]:
        model = subnetwork(run, dict(zip(layers, kept, strict=True)))
        for eval_set, sample in run.samples.items():
            correct = sample.grade(model).correct
            yield Reading("accuracy", correct.mean(), eval_set, rows=len(correct))

    readings = list(accuracies(whole))
    for layer, head in np.ndindex(whole.shape):
        kept = whole.copy()
        kept[layer, head] = False
        place: dict[str, Any] = {"layer": layers[layer], "head": head}
        readings += [r._replace(measure="accuracy_without", **place) for r in accuracies(kept)]
    if eval_set := next((name for name in run.splits if name != "validation"), None):
        for rule, rows in _by_rule(run, run.splits[eval_set]).items():
            readings += _search(run, rule, eval_set, rows)
    return readings


def subnetwork(run: ProbedRun, kept: dict[str, np.ndarray]) -> Predictor:
    """Returns the model with only the heads that are true in `kept`, a mask for each layer.

    A head is removed by zeroing its columns of the output matrix, so any predictor can run it.
    """
    width, weights = run.stored.architecture.settings.head_width, dict(run.stored.weights)
    for layer, heads in kept.items():
        weights[f"{layer}.out"] = weights[f"{layer}.out"] * np.repeat(heads, width)
    return run.model_with(weights)


def _by_rule(run: ProbedRun, rows: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Returns, for each rule, rows in which that rule's answer is the target.

    A rival rule gets only the rows on which it differs from the correct rule. Otherwise a model
    that is simply correct would seem to follow it.
    """
    rows = rows[: 2 * run.most_rows].drop_duplicates(["source", "target"])
    answers, known = run.answers(rows), set(run.stored.vocabulary)
    right = answers.pop(RIGHT_RULE)
    by_rule = {RIGHT_RULE: rows}
    for rule, theirs in answers.items():
        usable = np.array([bool(text) and known.issuperset(text.split()) for text in theirs])
        targets = list(theirs)
        if run.description["score"] != "exact":
            targets = [
                " ".join([*target.split()[:place], word])
                for target, place, word in zip(rows.target, rows.scored, theirs, strict=True)
            ]
        by_rule[rule] = rows.assign(target=targets, foil=right)[usable & (theirs != right)]
    return by_rule


def _search(run: ProbedRun, rule: str, eval_set: str, rows: pd.DataFrame) -> list[Reading]:
    """Searches for a subnetwork that follows `rule`, and returns its results.

    The gates are trained on the first rows. The earliest candidate with the best accuracy on those
    rows is then tested on the remaining ones.
    """
    fitted = min(FIT_ROWS, len(rows) // 2)
    if not fitted:
        note = f"it has no subnetwork for '{rule}', which has under two rows of its own"
        return [Reading("declined", rule=rule, note=note)]
    fit, test = run.grader(rows[:fitted]), run.grader(rows[fitted:][: run.most_rows])
    tried = _fit_gates(run, fit.examples)
    kept = max(tried, key=lambda each: fit.grade(subnetwork(run, each)).correct.sum())
    model, reading = subnetwork(run, kept), partial(Reading, eval_set=eval_set, rule=rule)
    graded = {
        ("follows", eval_set): test.grade(subnetwork(run, {})),
        ("subnetwork_follows", eval_set): test.grade(model),
        ("subnetwork_accuracy", "validation"): run.samples["validation"].grade(model),
    }
    readings = [
        Reading(measure, grades.correct.mean(), name, rule, rows=len(grades.correct))
        for (measure, name), grades in graded.items()
    ]
    readings.append(reading("subnetwork_heads", sum(map(np.count_nonzero, kept.values()))))
    return readings + [
        reading("gate", float(is_open), layer=layer, head=head, rows=fitted)
        for layer, heads in kept.items()
        for head, is_open in enumerate(heads)
    ]


def _fit_gates(run: ProbedRun, examples: Examples) -> list[dict[str, np.ndarray]]:
    """Trains a gate for each head, and returns candidate masks. The first keeps every head."""
    model, heads = (
        load_module_predictor(run.stored, run.path),
        run.stored.architecture.settings.heads,
    )
    modules = model.module.requires_grad_(False).named_modules()
    attentions = {stored_name(name): each for name, each in modules if isinstance(each, Attention)}
    gates: dict[str, Tensor] = {}  # [rows, heads]: each row samples its own gates

    def gate(layer: str, _module: Any, _inputs: Any, output: Tensor) -> Tensor:
        return output * gates[layer][:, :, None, None].to(output)

    for layer, attention in attentions.items():
        attention.heads.register_forward_hook(partial(gate, layer))
    logits = torch.full((len(attentions), 1, heads), OPEN, requires_grad=True)
    mean = square = torch.zeros_like(logits)
    generator = np.random.default_rng(0)
    longest = max(each.values.shape[1] for each in (examples.tokens, examples.source) if each)
    size = max(1, min(BATCH_SIZE, len(examples), CPU_VALUES // (heads * longest**2)))
    tried = [dict.fromkeys(attentions, np.ones(heads, bool))]
    for step in range(1, STEPS + 1):
        noise = torch.tensor(generator.logistic(size=(len(attentions), size, heads)))
        drawn = ((logits + noise) / TEMPERATURE).sigmoid() * (1 + 2 * STRETCH) - STRETCH
        gates.update(zip(attentions, drawn.clamp(0, 1), strict=True))
        batch = examples.take(generator.choice(len(examples), size, replace=False))
        outputs, labels = model.forward(batch), model.tensor(batch.labels.values)
        loss = torch.nn.functional.cross_entropy(outputs.mT, labels, ignore_index=UNLABELLED)
        (gradient,) = torch.autograd.grad(loss, logits)
        # Adam is written out, because setting up `torch.optim` takes nearly as long as these steps.
        mean, square = gradient.lerp(mean, BETA1), gradient.square().lerp(square, BETA2)
        scale = (square / (1 - BETA2**step)).sqrt() + EPSILON
        logits.data -= LEARNING_RATE * mean / (1 - BETA1**step) / scale
        if step % TRY_EVERY == 0:
            tried.append(dict(zip(attentions, (logits[:, 0] > 0).numpy(), strict=True)))
    return tried
