"""`tree-projection`: how tree-like a Transformer is, and which trees it implies.

This follows Murty et al. (2023), *Characterizing intrinsic compositionality in transformers with
tree projections*. In a model that composes along a tree, a phrase's vector does not depend on what
surrounds it. A span's *cost* measures that dependence. It is the cosine distance between two sums
of its tokens' final vectors: in the whole sentence, and when attention is confined to the span from
some layer on. The *projection* is the binary tree that results from splitting each span, from the
top down, where its two parts cost least.

    tree_score  how much less the projection's splits cost than random ones, on average
    tree_f1     the unlabelled bracketing F1 of the projections against the grammar's own parses
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from horseshoe.data.store import read_grammar, recorded_task
from horseshoe.evaluation.loading import load_module_predictor
from horseshoe.evaluation.probes.probed import DeclinedError, ProbedRun, Reading
from horseshoe.grammar.parser import Parser, Tree
from horseshoe.grammar.rules import Link
from horseshoe.models.objectives import OBJECTIVES
from horseshoe.models.transformer import Transformer

SENTENCES = 40  # of each set
SHORTEST, LONGEST = 3, 30  # tokens; the work grows with the cube of the length
Span = tuple[int, int]  # its first token, and the one after its last


def probe(run: ProbedRun) -> list[Reading]:
    """Returns both measures for each layer at which the confinement can begin.

    The readings for the whole run are those of the layer with the highest `tree_score` on
    validation, so the grammar's parses play no part in that choice.
    """
    run.require_heads()
    module = load_module_predictor(run.stored, run.path).module
    assert isinstance(module, Transformer)
    stack = "decoder" if module.encoder is None else "encoder"
    readings, both_ways = [], OBJECTIVES[run.stored.objective].source == "both-ways"
    for eval_set in run.splits:
        sentences = list(_sentences(run, eval_set))
        for first_layer in range(run.stored.architecture.settings.layers if sentences else 0):
            place: Any = {"layer": f"{stack}.{first_layer}", "rows": len(sentences)}
            charts = [
                span_costs(module, ids, *span, first_layer, both_ways) for ids, span, _ in sentences
            ]
            trees, scores = zip(*map(project, charts), strict=True)
            readings.append(Reading("tree_score", float(np.mean(scores)), eval_set, **place))
            parsed = [(t, gold) for t, (*_, gold) in zip(trees, sentences, strict=True) if gold]
            if parsed:
                readings.append(Reading("tree_f1", bracketing_f1(parsed), eval_set, **place))
    if not readings:
        raise DeclinedError(f"it needs sentences of {SHORTEST} to {LONGEST} tokens")
    first_set = (
        r for r in readings if (r.measure, r.eval_set) == ("tree_score", readings[0].eval_set)
    )
    best = max(first_set, key=lambda reading: reading.value).layer
    return [r._replace(layer="") for r in readings if r.layer == best] + readings


@torch.no_grad()
def span_costs(
    module: Transformer,
    ids: list[int],
    start: int,
    stop: int,
    first_layer: int,
    both_ways: bool = False,
) -> dict[Span, float]:
    """Returns the cost of each span of the tokens `ids[start:stop]`.

    Spans are counted from `start`. The tokens outside that range, such as the start token, stay
    visible to every span. `both_ways` says that a decoder reads them all as its prefix.
    """
    stack = module.decoder if module.encoder is None else module.encoder
    assert stack is not None
    length, places = stop - start, torch.arange(len(ids)) - start
    spans = [(i, j) for i in range(length) for j in range(i + 1, length + 1)]
    bounds = torch.tensor(spans)
    inside = (places >= bounds[:, :1]) & (places < bounds[:, 1:])  # [spans, tokens]
    always = (places < 0) | (places >= length)
    # A token outside the span sees only such tokens too, or it would carry the context back in.
    confined = (inside | always)[:, None, None, :] | (places[:, None] == places)
    is_causal = module.encoder is None and not both_ways
    visible = places <= places[:, None] if is_causal else torch.tensor([[True]])

    def confine(_: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        return inputs[0], inputs[1] & confined, *inputs[2:]

    def sums(rows: int) -> Tensor:
        vectors = stack(module.embedding(torch.tensor([ids] * rows)), visible)
        return (vectors * inside[..., None]).sum(1).double()

    in_context = sums(1)
    hooks = [layer.register_forward_pre_hook(confine) for layer in stack.layers[first_layer:]]
    try:
        alone = sums(len(spans))
    finally:
        for hook in hooks:
            hook.remove()
    return dict(zip(spans, (1 - torch.cosine_similarity(in_context, alone)).tolist(), strict=True))


def project(costs: dict[Span, float]) -> tuple[set[Span], float]:
    """Returns the projection's spans of two or more tokens, but for the whole, and its score."""
    length = max(stop for _, stop in costs)
    pending, gains = [(0, length)], []
    for start, stop in pending:  # grows as spans are split
        splits = {at: costs[start, at] + costs[at, stop] for at in range(start + 1, stop)}
        best = min(splits, key=splits.__getitem__)
        if len(splits) > 1:
            gains.append(np.mean(list(splits.values())) - splits[best])
        pending += [(i, j) for i, j in ((start, best), (best, stop)) if j - i > 1]
    return set(pending[1:]), float(np.mean(gains))


def bracketing_f1(pairs: list[tuple[set[Span], set[Span]]]) -> float:
    """Returns the F1 over all the sentences' spans, from each one's induced and true spans."""
    shared = sum(len(induced & true) for induced, true in pairs)
    return 2 * shared / sum(len(induced) + len(true) for induced, true in pairs)


def _sentences(run: ProbedRun, eval_set: str) -> Iterator[tuple[list[int], Span, set[Span]]]:
    """Yields the model's input, where the sentence lies in it, and the true spans if it has any."""
    description, objective = run.description, run.tokenizer.objective
    task = recorded_task(description["task"]) if "task" in description else None
    grammar = task.grammar if task else "grammar" in description and read_grammar(run.dataset)
    parser, rows = grammar and Parser(grammar), run.splits[eval_set]
    texts = rows.source.where(rows.source != "", rows.target)
    usable = rows[texts.str.split().str.len().between(SHORTEST + 1, LONGEST)][:SENTENCES]
    for source, target in zip(usable.source, usable.target, strict=True):
        words = (source or target).split()
        given = (
            run.tokenizer.source(source, target)
            if source
            else run.tokenizer.vocabulary.encode(target)
        )
        examples = objective.next_token_examples([given], [[]])
        ids = (examples.source or examples.tokens).values[0].tolist()
        start = 0 if examples.source else 1  # an encoder's input has no start token
        length = len(words) - bool(source and task and task.marker)  # a marker is no part of it
        trees = parser.trees(tuple(words)) if parser else []
        true = {(i, min(j, length)) for i, j in _spans(trees[0])} if trees else set()
        yield ids, (start, start + length), {(i, j) for i, j in true if 1 < j - i < length}


def _spans(tree: Tree) -> list[Span]:
    """Returns the spans of a parse tree, its own first."""
    if tree.rule is None:
        return [(tree.start, tree.start + 1)]
    below = [_spans(child) for child in tree.children]
    words = sum(not isinstance(item, Link) for item in tree.rule.source)
    length = words + sum(spans[0][1] - spans[0][0] for spans in below)
    return [(tree.start, tree.start + length), *(span for spans in below for span in spans)]
