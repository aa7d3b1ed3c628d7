"""The training benchmark's baseline: the model as it is usually written, in `torch.nn` layers with
one seed. It runs eagerly, or under `torch.compile`.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from horseshoe.engines.engine import Block
from horseshoe.models.examples import UNLABELLED, Examples
from horseshoe.models.positions import position_table
from horseshoe.models.settings import Architecture
from horseshoe.training.settings import TrainingSettings


class BaselineModel(nn.Module):
    """A decoder or an encoder, which predicts at every position or only at the last one."""

    positions: Tensor

    def __init__(self, architecture: Architecture, last_only: bool) -> None:
        super().__init__()
        settings, self.last_only = architecture.settings, last_only
        width, heads, dropout = settings.width, settings.heads, settings.dropout
        self.causal = architecture.stacks == "decoder"
        self.embedding = nn.Embedding(architecture.vocabulary_size, width)
        nn.init.xavier_uniform_(self.embedding.weight)
        self.scale, self.norm = settings.embedding_scale, nn.Module()
        if settings.is_gpt2:
            self.positions = nn.Parameter(0.02 * torch.randn(architecture.longest, width))
            self.norm = nn.LayerNorm(width)
            self.output = nn.Linear(width, architecture.vocabulary_size, bias=False)
        else:
            table = torch.from_numpy(position_table(architecture))
            self.register_buffer("positions", table.float())
            self.norm = nn.Identity()
            self.output = nn.Linear(width, architecture.vocabulary_size)
            self.output.weight = self.embedding.weight
            nn.init.zeros_(self.output.bias)
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.ModuleList()
        for _ in range(settings.layers):
            layer = nn.TransformerEncoderLayer(
                width,
                heads,
                settings.hidden_width,
                dropout,
                nn.GELU("tanh") if settings.is_gpt2 else nn.ReLU(),
                batch_first=True,
                norm_first=settings.pre_norm,
            )
            layer.self_attn = nn.MultiheadAttention(
                width, heads, dropout, settings.is_gpt2, batch_first=True
            )
            self.layers.append(layer)

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        length = tokens.shape[1]
        x = self.dropout(self.embedding(tokens) * self.scale + self.positions[:length])
        if self.causal:
            # Padding comes last, so the causal mask alone hides it, and fused attention applies.
            mask = nn.Transformer.generate_square_subsequent_mask(length, x.device, x.dtype)
            for layer in self.layers:
                x = layer(x, mask, is_causal=True)
        else:
            padding = torch.arange(length, device=x.device) >= lengths[:, None]
            for layer in self.layers:
                x = layer(x, src_key_padding_mask=padding)
        if self.last_only:
            x = x[torch.arange(len(x), device=x.device), lengths - 1, None]
        return self.output(self.norm(x))


class BaselineGRU(nn.Module):
    """A GRU language model."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        settings, size = architecture.settings, architecture.vocabulary_size
        self.embedding = nn.Embedding(size, settings.width)
        self.dropout = nn.Dropout(settings.dropout)
        self.cells = nn.GRU(
            settings.width,
            settings.width,
            settings.layers,
            batch_first=True,
            dropout=settings.dropout,
        )
        self.output = nn.Linear(settings.width, size)

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        return self.output(self.dropout(self.cells(self.dropout(self.embedding(tokens)))[0]))


class Baseline:
    """Trains on the batches of a block's first seed, each padded to its longest row."""

    def __init__(
        self,
        architecture: Architecture,
        settings: TrainingSettings,
        examples: Examples,
        device: str,
        compiled: bool = False,
    ) -> None:
        """With `compiled`, it also takes PyTorch's fused Adam."""
        self.model: Any = (
            BaselineModel(architecture, examples.last_only)
            if architecture.settings.is_transformer
            else BaselineGRU(architecture)
        )
        self._forward: Callable[..., Tensor] = self.model.to(device)
        if compiled:
            self._forward = torch.compile(self.model, dynamic=True)
        self._optimiser = torch.optim.Adam(
            self.model.parameters(),
            eps=settings.epsilon,
            weight_decay=settings.coupled_decay,
            fused=compiled or None,
        )
        self._clip = settings.clip or math.inf
        self._examples, self._device = examples, device

    def advance(self, block: Block) -> np.ndarray:
        """Takes the block's steps. Returns each one's loss and gradient norm: [1, steps, 2]."""
        steps = zip(block.batches[0], block.factors[:, 0].tolist(), strict=True)
        report = [
            self._step(self._examples.take(rows), learning_rate) for rows, learning_rate in steps
        ]
        return torch.stack(report)[None].cpu().numpy()

    def _step(self, batch: Examples, learning_rate: float) -> Tensor:
        arrays = (batch.tokens.values, batch.tokens.lengths, batch.labels.values)
        tokens, lengths, labels = (torch.from_numpy(a).to(self._device).long() for a in arrays)
        logits = self._forward(tokens, lengths).flatten(0, 1)
        loss = functional.cross_entropy(logits, labels.flatten(), ignore_index=UNLABELLED)
        self._optimiser.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), self._clip)
        self._optimiser.param_groups[0]["lr"] = learning_rate
        self._optimiser.step()
        return torch.stack([loss.detach(), norm])
