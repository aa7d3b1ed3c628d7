"""Checks a model's greedy output against a target, without decoding token by token.

Greedy decoding produces a target exactly when each of its tokens is the top one given the tokens
before it. One teacher-forced forward pass shows that for all positions at once.
"""

import numpy as np

from horseshoe.models.objectives.objective import Encoded, Objective
from horseshoe.models.predictor import Predictor


def greedy_matches_target(
    model: Predictor, objective: Objective, rows: Encoded, among: np.ndarray
) -> np.ndarray:
    """Returns, for each row, whether the greedy output is exactly the target.

    Only the rows where the mask `among` is true are run. The others are known to fail.
    """
    exact, pending = among.copy(), np.flatnonzero(among).tolist()
    if pending:
        sources, targets = [rows.sources[n] for n in pending], [rows.targets[n] for n in pending]
        exact[pending] = model.score(objective.target_examples(sources, targets)).exact
    return exact


def greedy_matches_classes(
    model: Predictor, objective: Objective, rows: Encoded, classes: np.ndarray
) -> np.ndarray:
    """Returns, for each row, whether the greedy output matches the target's word classes.

    This is the `strict` column. The output must have the target's scored token, and at every other
    position a token of the same class as the target's. `classes` maps token ids to class ids.

    Each row has a draft of its output, which starts as the target. One forward pass gives the top
    token at every position, and these are the greedy tokens up to and including the first that
    differs from the draft. If that token is of the wrong class, the row fails. Otherwise the draft
    adopts every top token of the right class, and the row is run again.
    """
    passed = np.zeros(len(rows.targets), bool)
    drafts = {row: [*target, objective.end] for row, target in enumerate(rows.targets)}
    # How many tokens at the start of a draft are known to be greedy.
    settled = dict.fromkeys(drafts, 0)
    while pending := list(drafts):
        sources = [rows.sources[row] for row in pending]
        examples = objective.target_examples(sources, [drafts[row][:-1] for row in pending])
        for batch, logits in model.batched_logits(examples):
            for index, tokens in zip(batch.tolist(), logits.argmax(-1), strict=True):
                row, stop = pending[index], examples.tokens.lengths[index]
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
