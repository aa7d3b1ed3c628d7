"""Beam search, for every model and objective. Greedy decoding is a search with one beam.

The search knows the model only as a `Decoder`, which gives the logits of the next token. One
decoder runs any model on each whole hypothesis (`objectives/objective.py`), and another caches an
encoder-decoder's keys and values (`engines/predictor.py`). `Objective.generate` is the entry point.
"""

from typing import Protocol

import numpy as np

from horseshoe.models.settings import Architecture

# These limit how many sources are searched at once. The first two are the most elements in one
# layer's key cache, and the last is the most logits in one step.
CPU_CACHE, GPU_CACHE, MAX_LOGITS = 2**21, 2**26, 2**22


class Decoder(Protocol):
    """The model's side of a search over some sources. It starts with one hypothesis for each.

    At every step, all unfinished sources have the same number of hypotheses, in adjacent rows.
    """

    def next_logits(self, tokens: np.ndarray) -> np.ndarray:
        """Returns the logits of each hypothesis's next token: [hypotheses, vocabulary].

        `tokens` is [hypotheses, length], and each row begins with the start token.
        """

    def reorder(self, parents: np.ndarray, unfinished: np.ndarray) -> None:
        """Prepares for the next step, in which hypothesis `i` extends this step's `parents[i]`.

        `unfinished` holds the indices, among this step's sources, of those that continue.
        """


def sources_per_search(architecture: Architecture, device: str, beams: int, positions: int) -> int:
    """Returns how many sources can be searched together within the memory limits."""
    cache = CPU_CACHE if device == "cpu" else GPU_CACHE
    hypotheses = min(
        cache // (positions * architecture.settings.width),
        MAX_LOGITS // architecture.vocabulary_size,
    )
    return max(1, hypotheses // beams)


def beam_search(
    decoder: Decoder, max_lengths: np.ndarray, start: int, end: int, beams: int
) -> list[list[int]]:
    """Returns, for each source, the output that has the best mean log-probability per token.

    `start` and `end` are the ids of the start and end tokens, which the outputs leave out. As in
    fairseq, a hypothesis ends only if its end token is among the `beams` best continuations, and a
    source is finished once `beams` hypotheses have ended. At a source's `max_lengths` entry, all of
    its hypotheses are made to end. A model that gives NaN has empty outputs.
    """
    count = len(max_lengths)
    outputs: list[list[int]] = [[] for _ in range(count)]
    best_scores = np.full(count, -np.inf)
    # These four cover only the unfinished sources.
    sources, ended = np.arange(count), np.zeros(count, int)
    tokens = np.full((count, 1, 1), start)  # [sources, hypotheses, length]
    scores = np.zeros((count, 1))  # [sources, hypotheses]: summed log-probabilities
    while True:
        length = tokens.shape[2] - 1
        log_probabilities = log_softmax(decoder.next_logits(tokens.reshape(-1, length + 1)))
        totals = scores[..., None] + log_probabilities.reshape(*scores.shape, -1)
        end_scores = totals[..., end].copy()
        totals[..., [start, end]] = -np.inf
        next_scores, choices = _top_k(totals.reshape(len(sources), -1), beams)

        # End the hypotheses whose end token ranks high enough, and keep each source's best.
        at_limit = max_lengths[sources] == length
        cutoffs = np.sort(np.concatenate([next_scores, end_scores], 1), 1)[:, -beams]
        cutoffs[at_limit] = -np.inf
        ends = np.isfinite(scores) & (end_scores >= cutoffs[:, None])
        for row, beam in np.argwhere(ends).tolist():
            source, score = sources[row], end_scores[row, beam] / (length + 1)
            if not ended[row] or score > best_scores[source]:
                best_scores[source], outputs[source] = score, tokens[row, beam, 1:].tolist()
            ended[row] += 1

        # Extend the best of the others, for the sources that are not finished.
        unfinished = np.flatnonzero((ended < beams) & ~at_limit & np.isfinite(next_scores[:, 0]))
        if not len(unfinished):
            return outputs
        parents, next_tokens = np.divmod(choices[unfinished], totals.shape[2])
        decoder.reorder((unfinished[:, None] * scores.shape[1] + parents).ravel(), unfinished)
        tokens = np.concatenate([tokens[unfinished[:, None], parents], next_tokens[..., None]], 2)
        sources, ended, scores = sources[unfinished], ended[unfinished], next_scores[unfinished]


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Returns log-probabilities along the last axis."""
    with np.errstate(invalid="ignore"):  # a diverged model gives NaN, which the caller reports
        shifted = logits - logits.max(-1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def _top_k(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns each row's `k` largest scores in descending order, and their indices.

    Of equal scores, the first wins. `scores` is overwritten. For the few beams of a search, taking
    the maximum `k` times is faster than sorting.
    """
    rows = np.arange(len(scores))
    values, indices = np.empty((len(scores), k)), np.empty((len(scores), k), int)
    for rank in range(k):
        indices[:, rank] = best = scores.argmax(1)
        values[:, rank] = scores[rows, best]
        scores[rows, best] = -np.inf
    return values, indices
