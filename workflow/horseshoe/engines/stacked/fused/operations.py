"""The `Operations` of `graph.py` on the fused kernels. Each notes how to compute its gradient.

An operation that follows a matrix product is put off until its result is needed, so that one kernel
can do it together with those after it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from horseshoe.engines.graph import Dropout, Stream, linear_weights
from horseshoe.engines.stacked.fused import epilogue
from horseshoe.engines.stacked.fused.attention import Attention
from horseshoe.engines.stacked.fused.epilogue import Epilogue, Vectors
from horseshoe.engines.stacked.fused.packing import Batch, Layout
from horseshoe.engines.stacked.operations import rotated
from horseshoe.engines.stacked.state import Weights
from horseshoe.models.settings import ModelSettings

NO_DROPOUT, ALL = Dropout(0, 0.0), slice(0, None)
Part = tuple[str, slice]  # a weight's name, and which of its outputs


@dataclass
class Node:
    """Activations that have been computed, and in the backward pass their gradient."""

    values: Tensor  # [S, N, D]
    layout: Layout
    gradient: Tensor | None = None

    def known_gradient(self) -> Tensor:
        assert self.gradient is not None
        return self.gradient

    def add_gradient(self, gradient: Tensor) -> None:
        self.gradient = gradient if self.gradient is None else self.gradient.add_(gradient)


@dataclass
class Pending:
    """A node, and the parts of an `Epilogue` that have yet to be applied to it."""

    node: Node
    bias: Part | None = None
    activation: str | None = None
    dropout: Dropout = NO_DROPOUT
    residual: Node | None = None


class FusedOperations:
    """One forward pass over `batch`. If it is given `gradients`, `backward` fills them."""

    def __init__(
        self,
        settings: ModelSettings,
        table: Tensor,  # see `position_table`
        weights: Weights,
        batch: Batch,
        keys: Tensor,  # [S, sites], int32: this step's `site_keys`
        gradients: Weights | None = None,
        bfloat16: bool = False,
    ) -> None:
        self.settings = settings
        self.table = table
        self.weights = weights.named
        self.batch = batch
        self.keys = keys
        self.gradients = gradients
        self.bfloat16 = bfloat16
        self._tape: list[Callable[[], None]] = []
        self._written: set[tuple[str, int]] = set()  # the matrices that have a gradient so far
        self._sums: dict[str, Tensor] = {}  # for each vector's gradient, [S, tiles, size]

    def embed(self, stream: Stream, learned_positions: str, dropout: Dropout) -> Pending:
        layout, encoding = self.batch.layouts[stream], self.settings.position_encoding
        lookups = {"embedding": (self.batch.tokens[stream], self.settings.embedding_scale)}
        if encoding == "learned":
            lookups[learned_positions] = (layout.positions, 1)
        x = None
        if encoding == "sinusoidal":
            x = self.table.index_select(0, layout.positions.flatten())
            x = x.unflatten(0, layout.positions.shape)
        # The gradient of a product with one-hot vectors, unlike that of indexing, is reproducible.
        one_hot = {name: self._one_hot(ids, name) for name, (ids, _) in lookups.items()}
        for name, (_, scale) in lookups.items():
            x = _product(one_hot[name], self.weights[name], x, scale=scale)
        assert x is not None
        y = Node(x, layout)

        def backward() -> None:
            for name, (_, scale) in lookups.items():
                target, adds = self._matrix_gradient((name, ALL))
                _product(one_hot[name].mT, y.known_gradient(), target, adds, scale)

        self._note(backward)
        return Pending(y, dropout=dropout)

    def linear(self, x: Pending, name: str, activated: Dropout | None = None) -> Pending:
        y = self._affine(self.finish(x), name, ALL)
        if activated is not None:
            y.activation, y.dropout = self.settings.activation, activated
        return y

    def project(self, x: Pending, attention: str, parts: range) -> list[Pending]:
        width = self.settings.width
        outputs = slice(parts.start * width, parts.stop * width)
        y = self.finish(self._affine(self.finish(x), attention, outputs))
        nodes = [Node(part, y.layout) for part in y.values.split(width, -1)]
        if self.gradients:  # the parts' gradients are written side by side
            y.gradient = torch.empty_like(y.values)
            for node, gradient in zip(nodes, y.gradient.split(width, -1), strict=True):
                node.gradient = gradient
        return [Pending(node) for node in nodes]

    def rotate(self, x: Pending) -> Pending:
        node, heads = x.node, self.settings.heads
        waves = self.table[node.layout.positions]
        y = Node(rotated(node.values, waves, heads), node.layout)

        def backward() -> None:
            node.known_gradient().copy_(rotated(y.known_gradient(), waves, heads, backwards=True))

        self._note(backward)
        return Pending(y)

    def attend(
        self,
        query: Pending,
        key: Pending,
        value: Pending,
        causal: bool,
        alibi: bool,
        dropout: Dropout,
    ) -> Pending:
        q, k, v = nodes = query.node, key.node, value.node
        prefixes, slopes = self.batch.prefixes if causal else None, self.table if alibi else None
        inputs = (q.values, k.values, v.values, q.layout, k.layout)
        attention = Attention(*inputs, self.settings.heads, prefixes, slopes, dropout, self.keys)
        mixed, log_sums = attention.forward()
        y = Node(mixed, q.layout)

        def backward() -> None:
            for node in nodes:
                if node.gradient is None:
                    node.gradient = torch.empty_like(node.values)
            gradients = [node.known_gradient() for node in nodes]
            attention.backward(mixed, log_sums, y.known_gradient(), gradients)

        self._note(backward)
        return Pending(y)

    def add(self, x: Pending, branch: Pending, dropout: Dropout) -> Pending:
        return Pending(branch.node, branch.bias, None, dropout, self.finish(x))

    def norm(self, x: Pending, name: str) -> Pending:
        return Pending(self._epilogue(x, (f"{name}.gain", ALL), (f"{name}.bias", ALL)))

    def last(self, x: Pending) -> Pending:
        node = self.finish(x)
        indices = self.batch.last_indices[..., None].expand(-1, -1, node.values.shape[2])
        y = Node(node.values.gather(1, indices), self.batch.last)

        def backward() -> None:
            if node.gradient is None:
                node.gradient = torch.zeros_like(node.values)
            node.gradient.scatter_add_(1, indices, y.known_gradient())

        self._note(backward)
        return Pending(y)

    def finish(self, x: Pending) -> Node:
        """Applies whatever has been put off."""
        is_done = not (x.bias or x.activation or x.dropout.rate or x.residual)
        return x.node if is_done else self._epilogue(x, None, None)

    def backward(self) -> None:
        """Fills the gradients of the weights, once that of the last node has been set."""
        assert self.gradients is not None
        tiles = -(-max(tokens.shape[1] for tokens in self.batch.tokens) // epilogue.TOKENS)
        vectors = self.gradients.vectors
        sums = vectors.new_zeros(len(vectors), tiles, vectors.shape[1])
        self._sums = self.gradients.split_vectors(sums)
        while self._tape:
            self._tape.pop()()  # which frees the activations that only this step needed
        torch.sum(sums, 1, out=vectors)

    def _affine(self, x: Node, name: str, outputs: slice) -> Pending:
        name, bias = linear_weights(self.weights, name)
        matrix, rounded = self.weights[name][:, outputs], self.bfloat16
        y = Node(_product(x.values, matrix.mT, bfloat16=rounded), x.layout)

        def backward() -> None:
            gradient, (target, adds) = y.known_gradient(), self._matrix_gradient((name, outputs))
            x.gradient = _product(gradient, matrix, x.gradient, bfloat16=rounded)
            _product(gradient.mT, x.values, target, adds, bfloat16=rounded)

        self._note(backward)
        return Pending(y, (bias, outputs) if bias else None)

    def _epilogue(self, x: Pending, gain: Part | None, shift: Part | None) -> Node:
        """Finishes `x`, in place. Returns it, or its layer norm if there is a `gain`."""
        node, residual, parts = x.node, x.residual, (x.bias, gain, shift)

        def vectors(named: dict[str, Tensor]) -> Vectors:
            return Vectors(*(named[part[0]][..., part[1]] if part else None for part in parts))

        kernel = Epilogue(
            *(node.values, node.layout, vectors(self.weights), x.activation, x.dropout, self.keys),
            residual.values if residual else None,
        )
        summed, normed = kernel.forward()
        total = Node(summed, node.layout)
        result = total if normed is None else Node(normed, node.layout)
        vars(x).update(vars(Pending(total)))

        def backward() -> None:
            d_normed = None if normed is None else result.gradient
            d_x, d_residual = kernel.backward(summed, total.gradient, d_normed, vectors(self._sums))
            node.add_gradient(d_x)
            if residual and d_residual is not None:
                residual.add_gradient(d_residual)

        self._note(backward)
        return result

    def _matrix_gradient(self, part: Part) -> tuple[Tensor, bool]:
        """Returns where a matrix's gradient goes, and whether this pass has written it before."""
        assert self.gradients is not None
        name, outputs = part
        is_written = (name, outputs.start) in self._written
        self._written.add((name, outputs.start))
        return self.gradients.named[name][:, outputs], is_written

    def _one_hot(self, ids: Tensor, name: str) -> Tensor:
        size = self.weights[name].shape[1]
        every_id = torch.arange(size, dtype=ids.dtype, device=ids.device)
        return torch.eq(ids[..., None], every_id, out=self.table.new_empty(*ids.shape, size))

    def _note(self, backward: Callable[[], None]) -> None:
        if self.gradients:
            self._tape.append(backward)


def _product(
    left: Tensor,
    right: Tensor,
    target: Tensor | None = None,
    adds: bool = True,
    scale: float = 1,
    bfloat16: bool = False,
) -> Tensor:
    """Adds each seed's matrix product to `target`, or overwrites it. Without one, makes one."""
    if target is None:
        target, adds = left.new_empty(*left.shape[:2], right.shape[2]), False
    if not bfloat16:
        return target.baddbmm_(left, right, beta=int(adds), alpha=scale)
    product = torch.bmm(left.bfloat16(), right.bfloat16())
    return target.add_(product) if adds else target.copy_(product)
