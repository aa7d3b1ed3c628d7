"""Batched beam search with cached keys and values, for the translator."""

import math

import torch
from torch import Tensor

from horseshoe.fast.graph import Dropout, Stream, Transformer
from horseshoe.fast.model import Model
from horseshoe.fast.stacked.operations import Activations, Tokens, TorchOperations, by_name
from horseshoe.models.examples import Padded


class _CachingOperations(TorchOperations):
    """Decodes one position a call. Rows are hypotheses: a sentence's beams lie side by side."""

    def start(self, memory: Activations) -> None:
        self.memory = memory
        self.projected: dict[str, Activations] = {}  # the memory's keys and values
        self.past: dict[int, list[Tensor]] = {}  # each layer's own keys and values

    def linear(
        self, x: Activations, weight: str, bias: str | None = None, relu: Dropout | None = None
    ) -> Activations:
        if x is not self.memory:
            return super().linear(x, weight, bias, relu)
        if weight not in self.projected:
            self.projected[weight] = super().linear(x, weight)
        return self.projected[weight]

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
            beams = query.values.reshape(1, key.values.shape[1], -1, query.values.shape[-1])
            mixed = super().attend(query.holding(beams), key, value, False, False, dropout)
            return query.holding(mixed.values.reshape(query.values.shape))
        both = [key.values, value.values]
        if dropout.site in self.past:
            both = [torch.cat(pair, 2) for pair in zip(self.past[dropout.site], both, strict=True)]
        self.past[dropout.site] = both
        positions = torch.arange(both[0].shape[2], device=both[0].device)[None, None]
        key, value = (Activations(values, positions, query.lengths) for values in both)
        return super().attend(query, key, value, True, alibi, dropout)

    def follow(self, parents: Tensor) -> None:
        self.past = {site: [x[:, parents] for x in both] for site, both in self.past.items()}


def beam_search(
    model: Model, sources: Padded, start: int, end: int, beams: int, longest: int
) -> list[list[int]]:
    """For each source, the output of at most `longest` tokens with the best mean log-probability.

    As in fairseq, a sentence is done once `beams` hypotheses have ended, and a hypothesis ends
    only if its end token is among the best `beams` continuations.
    """
    outputs: list[list[int]] = [[] for _ in sources.lengths]
    for rows in model.parts(sources.lengths, copies=4 * beams):
        found = _search(model, model.tokens(sources.take(rows)), start, end, beams, longest)
        for row, output in zip(rows, found, strict=True):
            outputs[row] = output
    return outputs


def _search(
    model: Model, source: Tokens, start: int, end: int, beams: int, longest: int
) -> list[list[int]]:
    architecture, device = model.architecture, model.weights.device
    weights, inputs = by_name(architecture, model.weights[None]), [source, source]
    memory = Transformer(
        TorchOperations(model.context(), weights, inputs), architecture, False
    ).encode()
    ops = _CachingOperations(model.context(), weights, inputs)
    ops.start(memory)
    count = source.values.shape[1]
    sentences = torch.arange(count, device=device)
    written = torch.full((count * beams, 1), start, device=device)
    scores = model.weights.new_full((count, beams), -math.inf)
    scores[:, 0] = 0
    best = torch.full((count, longest + 1), end, device=device)
    best_scores = model.weights.new_full((count,), -math.inf)
    ended = torch.zeros_like(sentences)
    for step in range(longest + 1):
        lengths = torch.full((1, count * beams), step + 1, device=device)
        inputs[Stream.MAIN] = Tokens(written[None, :, -1:], lengths, step)
        logits = Transformer(ops, architecture, False).decode(memory, False).values
        totals = scores[..., None] + logits.log_softmax(-1).view(count, beams, -1)
        totals[..., start] = -math.inf

        ending = totals[..., end].clone()  # [sentences, beams]
        if step < longest:
            cutoff = totals.flatten(1).topk(beams).values[:, -1:]
            ending[ending < cutoff] = -math.inf
        ending[ended >= beams] = -math.inf
        ended += ending.isfinite().sum(1)
        score, beam = (ending / (step + 1)).max(1)
        better = score > best_scores
        best_scores[better] = score[better]
        best[better, :step] = written[(sentences * beams + beam)[better], 1:]
        if (ended >= beams).all():
            break

        totals[..., end] = -math.inf
        scores, choices = totals.flatten(1).topk(beams)
        parents = (sentences[:, None] * beams + choices // totals.shape[-1]).flatten()
        written = torch.cat([written[parents], (choices % totals.shape[-1]).view(-1, 1)], 1)
        ops.follow(parents)
    return [row[: row.index(end)] for row in best.tolist()]
