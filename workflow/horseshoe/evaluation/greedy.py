"""Questions about a model's greedy output that are settled without decoding word by word."""

import numpy as np

from horseshoe.models.objectives.objective import Encoded, Objective
from horseshoe.models.predictor import Predictor, in_parts, score


def writes(model: Predictor, objective: Objective, rows: Encoded, among: np.ndarray) -> np.ndarray:
    """Whether the greedy output is each row's target. Rows outside `among` are known to fail."""
    exact, asked = among.copy(), np.flatnonzero(among).tolist()
    if asked:
        sources, targets = [rows.sources[n] for n in asked], [rows.targets[n] for n in asked]
        exact[asked] = score(model, objective.on_targets(sources, targets)).exact
    return exact


def writes_classes(
    model: Predictor, objective: Objective, rows: Encoded, classes: np.ndarray
) -> np.ndarray:
    """Whether the greedy output has the target's sequence of word classes, and its scored word.

    A draft starts as the target. One pass gives the best token at every place, which is the greedy
    one up to the first place where it differs from the draft. If that token is of the wrong class,
    the row fails. Otherwise the draft takes every best token that fits, and goes round again.
    """
    passed = np.zeros(len(rows.targets), bool)
    drafts = {row: [*target, objective.end] for row, target in enumerate(rows.targets)}
    settled = dict.fromkeys(drafts, 0)  # so many first tokens are known to be greedy
    while asked := list(drafts):
        sources = [rows.sources[row] for row in asked]
        examples = objective.on_targets(sources, [drafts[row][:-1] for row in asked])
        for part, logits in in_parts(model, examples):
            for number, tokens in zip(part.tolist(), logits.argmax(-1), strict=True):
                row, stop = asked[number], examples.tokens.lengths[number]
                draft = np.array(drafts.pop(row))
                best = tokens[stop - len(draft) : stop]
                best[: settled[row]] = draft[: settled[row]]
                fits, same = classes[best] == classes[draft], best == draft
                fits[rows.scored[row]] = same[rows.scored[row]]
                if same.all():
                    passed[row] = True
                elif fits[first := same.argmin()]:
                    drafts[row], settled[row] = np.where(fits, best, draft).tolist(), first + 1
    return passed
