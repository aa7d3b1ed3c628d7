"""`attention`: how much each head attends from the scored position to each rule's cue.

A rule's cue is the token from which it derives its answer, such as the subject that a verb agrees
with. Li et al. (2025) ask whether attention on validation rows predicts which rule a model follows.
On OOD rows it only describes an answer that is already known, so the sets are reported separately.
"""

from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from horseshoe.evaluation.loading import load_module_predictor
from horseshoe.evaluation.probes.cues import NO_CUE, Cue, CueFinder
from horseshoe.evaluation.probes.probed import RIGHT_RULE, DeclinedError, ProbedRun, Reading
from horseshoe.models.modules import ModulePredictor
from horseshoe.models.transformer import Attention, stored_name
from horseshoe.training.scores import Grader

NOWHERE = -1  # the index of a cue that is not in the sequence


def probe(run: ProbedRun) -> list[Reading]:
    """Returns each head's attention to each rule's cue, the strongest head's, and the margin.

    The margin is the strongest head's attention for the correct rule, minus that for a rival.
    """
    run.require_heads()
    if run.description["score"] not in ("first-word", "minimal-pair"):
        raise DeclinedError("the dataset is not scored on one word of its targets")
    model, finder, readings = load_module_predictor(run.stored, run.path), CueFinder(run), []
    for eval_set, sample in run.samples.items():
        patterns, strongest = _patterns(model, sample), {}
        for rule, cues in finder.cues(sample.rows).items():
            if not (by_layer := _attention_to(cues, patterns, sample)):
                continue
            rows = sum(cue != NO_CUE for cue in cues)
            reading = partial(Reading, eval_set=eval_set, rule=rule, rows=rows)
            readings += [
                reading("attention", value, layer=layer, head=head)
                for layer, values in by_layer.items()
                for head, value in enumerate(values)
            ]
            strongest[rule] = max(map(max, by_layer.values()))
            readings.append(reading("strongest_head", strongest[rule]))
            if rule != RIGHT_RULE and RIGHT_RULE in strongest:
                readings.append(reading("margin", strongest[RIGHT_RULE] - strongest[rule]))
    if not readings:
        raise DeclinedError(
            "no rule's answer is copied from one word of the input or, in a task's grammar, "
            "agrees with one"
        )
    return readings


def _patterns(model: ModulePredictor, sample: Grader) -> dict[str, np.ndarray]:
    """Returns each attention layer's weights at the last token, which gives the answer.

    Each array is [rows, heads, keys].
    """
    examples, latest, patterns = sample.examples, {}, {}

    def keep(layer: str, _module: Any, _inputs: Any, pattern: Tensor) -> None:
        latest[layer] = pattern.numpy()

    handles = [
        module.pattern.register_forward_hook(partial(keep, stored_name(name)))
        for name, module in model.module.named_modules()
        # The encoder of an encoder-decoder has no scored position, so it is skipped.
        if isinstance(module, Attention) and not (examples.source and name.startswith("encoder"))
    ]
    for rows, _ in model.batched_logits(examples):
        last = examples.tokens.lengths[rows] - 1
        for layer, pattern in latest.items():
            read = examples.source if examples.source and "cross" in layer else examples.tokens
            if layer not in patterns:
                patterns[layer] = np.zeros((len(examples), pattern.shape[1], read.values.shape[1]))
            patterns[layer][rows, :, : pattern.shape[-1]] = pattern[np.arange(len(rows)), :, last]
    for handle in handles:
        handle.remove()
    return patterns


def _attention_to(
    cues: list[Cue], patterns: dict[str, np.ndarray], sample: Grader
) -> dict[str, list[float]]:
    """Returns, by layer, each head's attention to the cue, averaged over the rows that have one.

    If a head can see the cue both in the source and in the target, the two weights are added. A
    layer that can never see it is left out.
    """
    examples = sample.examples
    in_source, in_target = np.full((2, len(cues)), NOWHERE)
    lone = (sample.rows.source == "").to_numpy()
    for row, cue in enumerate(cues):
        if cue.source is not None:
            in_source[row] = cue.source
        # For a row without a source, the tokenizer uses the target's first tokens as one.
        if cue.target is not None and lone[row]:
            in_source[row] = len(sample.tokenizer.source("")) + cue.target
        elif cue.target is not None:
            in_target[row] = cue.target

    def marks(places: np.ndarray, first: int | np.ndarray, keys: int) -> np.ndarray:
        """Returns a mask, [rows, keys], of positions that are counted from the key `first`."""
        return (np.arange(keys) == (places + first)[:, None]) & (places != NOWHERE)[:, None]

    keys = examples.tokens.values.shape[1]
    if examples.source:
        own = marks(in_target, 1, keys)  # after the start token
        cross = marks(in_source, 0, examples.source.values.shape[1])
    else:
        source_lengths = np.array([len(source) for source in sample.encoded.sources])
        own = marks(in_source, 1, keys) | marks(in_target, 1 + source_lengths, keys)
        own = cross = own & (np.arange(keys) < examples.tokens.lengths[:, None])
    counted = np.array([cue != NO_CUE for cue in cues])
    return {
        layer: (pattern * seen[:, None]).sum(-1)[counted].mean(0).tolist()
        for layer, pattern in patterns.items()
        if (seen := cross if "cross" in layer else own).any()
    }
