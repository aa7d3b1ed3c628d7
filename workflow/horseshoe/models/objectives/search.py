"""Beam search for any model. It caches nothing; the fast encoder-decoder has a search that does."""

from collections.abc import Callable, Sequence

import numpy as np

from horseshoe.models.predictor import log_softmax

# From each hypothesis's row number and tokens so far, to [hypotheses, vocabulary].
NextLogits = Callable[[list[int], list[list[int]]], np.ndarray]
SENTENCES = 256  # the most that are searched at a time
MOST_LOGITS = 2**22  # at a time, which limits that number where the vocabulary is large


def beam_search(
    next_logits: NextLogits, rooms: Sequence[int], start: int, end: int, beams: int, words: int
) -> list[list[int]]:
    """For each row, the output of at most `rooms[row]` tokens with the best mean log-probability.

    As in fairseq, a row is done once `beams` hypotheses have ended, and a hypothesis ends only if
    its end token is among the best `beams` continuations. `words` is the vocabulary's size.
    """
    ended: list[list[tuple[float, list[int]]]] = [[] for _ in rooms]
    sentences = int(np.clip(MOST_LOGITS // (beams * words), 1, SENTENCES))
    for first in range(0, len(rooms), sentences):
        rows = range(first, min(first + sentences, len(rooms)))
        alive: dict[int, tuple[np.ndarray, list[list[int]]]] = {
            r: (np.zeros(1), [[]]) for r in rows
        }
        while alive:
            asked = [(row, tokens) for row, (_, written) in alive.items() for tokens in written]
            chances = log_softmax(next_logits([row for row, _ in asked], [t for _, t in asked]))
            chances[:, start] = -np.inf
            for row, (scores, written) in list(alive.items()):
                totals, chances = scores[:, None] + chances[: len(written)], chances[len(written) :]
                length, full = len(written[0]), len(written[0]) == rooms[row]
                cutoff = -np.inf if full else np.sort(totals, axis=None)[-beams:][0]
                for beam in np.flatnonzero(totals[:, end] >= cutoff):
                    ended[row].append((totals[beam, end] / (length + 1), written[beam]))
                totals[:, end] = -np.inf
                best = np.argsort(-totals, axis=None, kind="stable")[:beams]
                best = best[np.isfinite(totals.flat[best])]
                if full or len(ended[row]) >= beams or not len(best):
                    del alive[row]
                else:
                    steps = (divmod(choice, totals.shape[1]) for choice in best.tolist())
                    alive[row] = totals.flat[best], [[*written[beam], t] for beam, t in steps]
    return [max(found, key=lambda one: one[0])[1] if found else [] for found in ended]
