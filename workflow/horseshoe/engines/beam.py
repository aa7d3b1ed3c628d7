"""Batched beam search with cached keys and values, for an encoder-decoder."""

import numpy as np

from horseshoe.engines.graph import Dropout, Stream, Transformer
from horseshoe.engines.inference import Activations, Array, ArrayOperations, Weights, to_host
from horseshoe.models.examples import Padded
from horseshoe.models.predictor import log_softmax

# The most cached numbers in one layer, which bounds the sentences searched together.
CPU_CACHE, GPU_CACHE = 2**21, 2**26


class _Decoder(ArrayOperations):
    """Decodes one position a call. Rows are hypotheses: a sentence's beams lie side by side."""

    def __init__(self, weights: Weights, sources: Padded, positions: int) -> None:
        super().__init__(weights, [None, sources], positions)
        self.architecture = weights.architecture
        encoder = ArrayOperations(weights, self.inputs, positions)
        self.memory = Transformer(encoder, self.architecture, False).encode()
        self.projected: dict[str, list[Activations]] = {}  # the memory's keys and values
        self.past: dict[int, list[Array]] = {}  # each layer's own keys and values

    def log_probabilities(self, written: np.ndarray) -> np.ndarray:
        """Of each hypothesis's next token: [hypotheses, vocabulary]."""
        count, length = written.shape
        self.inputs[Stream.MAIN] = Padded(written[:, -1:], np.full(count, length))
        self.first = length - 1
        logits = Transformer(self, self.architecture, False).decode(self.memory, False)
        return log_softmax(to_host(logits.values)[:, 0])

    def follow(self, parents: np.ndarray, sentences: np.ndarray) -> None:
        """Goes on with these hypotheses, which belong to these sentences."""
        chosen = self.send(parents)
        self.past = {site: [x[chosen] for x in both] for site, both in self.past.items()}
        for both in self.projected.values():
            if len(sentences) < len(both[0].lengths):
                kept = self.send(sentences)
                both[:] = [
                    Activations(x.values[kept], x.positions, x.lengths[sentences]) for x in both
                ]

    def project(self, x: Activations, attention: str, parts: range) -> list[Activations]:
        if x is not self.memory:
            return super().project(x, attention, parts)
        if attention not in self.projected:
            self.projected[attention] = super().project(x, attention, parts)
        return self.projected[attention]

    def attend(
        self,
        query: Activations,
        key: Activations,
        value: Activations,
        causal: bool,
        alibi: bool,
        dropout: Dropout,
    ) -> Activations:
        if not causal:  # a sentence's beams read one copy of its memory, as several queries
            beams = query.values.reshape(len(key.lengths), -1, query.values.shape[-1])
            mixed = super().attend(query.holding(beams), key, value, False, False, dropout)
            return query.holding(mixed.values.reshape(query.values.shape))
        both = [key.values, value.values]
        if dropout.site in self.past:
            pairs = zip(self.past[dropout.site], both, strict=True)
            both = [self.library.concatenate(pair, 1) for pair in pairs]
        self.past[dropout.site] = both
        positions = np.arange(both[0].shape[1])[None]
        key, value = (Activations(values, positions, query.lengths) for values in both)
        return super().attend(query, key, value, True, alibi, dropout)


def beam_search(
    weights: Weights, sources: Padded, start: int, end: int, beams: int, longest: int
) -> list[list[int]]:
    """For each source, the output of at most `longest` tokens with the best mean log-probability.

    As in fairseq, a sentence is done once `beams` hypotheses have ended, and a hypothesis ends
    only if its end token is among the best `beams` continuations.
    """
    architecture, positions = weights.architecture, int(sources.lengths.max(initial=1))
    if limit := architecture.position_limit:
        longest = min(longest, limit - 1)  # the start token takes one position
    positions = max(positions, longest + 1)
    budget = CPU_CACHE if weights.device == "cpu" else GPU_CACHE
    widest = max(positions * architecture.settings.width, architecture.vocabulary_size)
    together = max(1, budget // (beams * widest))
    order = np.argsort(sources.lengths, kind="stable")
    outputs: list[list[int]] = [[] for _ in order]
    for first in range(0, len(order), together):
        rows = order[first : first + together]
        decoder = _Decoder(weights, sources.take(rows), positions)
        for row, output in zip(rows, _search(decoder, start, end, beams, longest), strict=True):
            outputs[row] = output
    return outputs


def _search(decoder: _Decoder, start: int, end: int, beams: int, longest: int) -> list[list[int]]:
    count = len(decoder.memory.lengths)
    best, best_scores = np.full((count, longest + 1), end), np.full(count, -np.inf)
    # These cover only the sentences that are not yet done.
    sentences, ended = np.arange(count), np.zeros(count, int)
    written = np.full((count, beams, 1), start)
    scores = np.full((count, beams), -np.inf)
    scores[:, 0] = 0
    for step in range(longest + 1):
        chances = decoder.log_probabilities(written.reshape(-1, step + 1))
        totals = scores[..., None] + chances.reshape(len(sentences), beams, -1)
        totals[..., start] = -np.inf
        flat = totals.reshape(len(sentences), -1)

        ending = totals[..., end].copy()  # [sentences, beams]
        if step < longest:
            ending[ending < np.partition(flat, -beams)[:, -beams, None]] = -np.inf
        ended += np.isfinite(ending).sum(1)
        score, beam = ending.max(1) / (step + 1), ending.argmax(1)
        better = score > best_scores[sentences]
        best_scores[sentences[better]] = score[better]
        best[sentences[better], :step] = written[better, beam[better], 1:]
        going = np.flatnonzero(ended < beams)
        if not len(going):
            break

        totals[..., end] = -np.inf
        choices = np.argpartition(flat[going], -beams)[:, -beams:]
        parents, tokens = np.divmod(choices, totals.shape[-1])
        scores = flat[going[:, None], choices]
        written = np.concatenate([written[going[:, None], parents], tokens[..., None]], 2)
        sentences, ended = sentences[going], ended[going]
        decoder.follow((going[:, None] * beams + parents).ravel(), going)
    return [row[: row.index(end)] for row in best.tolist()]
