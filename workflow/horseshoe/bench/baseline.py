"""The training benchmark's baseline: the model as it is usually written, in eager `torch.nn` layers
with one seed.
"""

import math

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
    """A decoder that predicts at every position, or an encoder that answers at the last one."""

    positions: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        settings = architecture.settings
        width, heads, dropout = settings.width, settings.heads, settings.dropout
        self.causal = architecture.stacks == "decoder"
        self.embedding = nn.Embedding(architecture.vocabulary_size, width)
        nn.init.xavier_uniform_(self.embedding.weight)
        self.bias = nn.Parameter(torch.zeros(architecture.vocabulary_size))
        self.register_buffer("positions", torch.from_numpy(position_table(architecture)).float())
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.ModuleList()
        for _ in range(settings.layers):
            layer = nn.TransformerEncoderLayer(
                width, heads, settings.hidden_width, dropout, batch_first=True
            )
            layer.self_attn = nn.MultiheadAttention(width, heads, dropout, False, batch_first=True)
            self.layers.append(layer)

    def forward(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        length, width = tokens.shape[1], self.embedding.embedding_dim
        x = self.dropout(self.embedding(tokens) * math.sqrt(width) + self.positions[:length])
        if self.causal:
            # Padding comes last, so the causal mask alone hides it, and fused attention applies.
            mask = nn.Transformer.generate_square_subsequent_mask(length, x.device, x.dtype)
            for layer in self.layers:
                x = layer(x, mask, is_causal=True)
        else:
            padding = torch.arange(length, device=x.device) >= lengths[:, None]
            for layer in self.layers:
                x = layer(x, src_key_padding_mask=padding)
            x = x[torch.arange(len(x), device=x.device), lengths - 1, None]
        return functional.linear(x, self.embedding.weight, self.bias)


class Baseline:
    """Trains on the batches of a block's first seed, each padded to its longest row."""

    def __init__(
        self,
        architecture: Architecture,
        settings: TrainingSettings,
        examples: Examples,
        device: str,
    ) -> None:
        self.model = BaselineModel(architecture).to(device)
        self._optimiser = torch.optim.Adam(self.model.parameters(), eps=settings.epsilon)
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
        logits = self.model(tokens, lengths).flatten(0, 1)
        loss = functional.cross_entropy(logits, labels.flatten(), ignore_index=UNLABELLED)
        self._optimiser.zero_grad()
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), self._clip)
        self._optimiser.param_groups[0]["lr"] = learning_rate
        self._optimiser.step()
        return torch.stack([loss.detach(), norm])
