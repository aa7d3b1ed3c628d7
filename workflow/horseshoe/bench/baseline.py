"""The language model as researchers write it: eager torch.nn layers and one seed."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from horseshoe.fast.graph import position_table
from horseshoe.models.examples import UNLABELLED, Examples
from horseshoe.models.settings import Architecture
from horseshoe.training.settings import TrainingSettings


class PlainLanguageModel(nn.Module):
    positions: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        settings = architecture.settings
        width, heads, dropout = settings.width, settings.heads, settings.dropout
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

    def forward(self, tokens: Tensor) -> Tensor:
        length, width = tokens.shape[1], self.embedding.embedding_dim
        x = self.dropout(self.embedding(tokens) * math.sqrt(width) + self.positions[:length])
        # Padding comes last, so the causal mask alone hides it, and the fused attention applies.
        mask = nn.Transformer.generate_square_subsequent_mask(length, x.device, x.dtype)
        for layer in self.layers:
            x = layer(x, mask, is_causal=True)
        return functional.linear(x, self.embedding.weight, self.bias)


def plain_step(
    model: nn.Module, optimiser: torch.optim.Adam, batch: Examples, settings: TrainingSettings
) -> tuple[Tensor, Tensor]:
    """One update. Returns the loss and the gradient's norm."""
    device = next(model.parameters()).device
    inputs = [torch.from_numpy(p.values).to(device) for p in (batch.tokens, batch.source) if p]
    labels = torch.from_numpy(batch.labels.values).to(device).long()
    loss = functional.cross_entropy(
        model(*inputs).flatten(0, 1),
        labels.flatten(),
        ignore_index=UNLABELLED,
        label_smoothing=settings.label_smoothing,
    )
    optimiser.zero_grad()
    loss.backward()
    norm = nn.utils.clip_grad_norm_(model.parameters(), settings.clip or math.inf)
    optimiser.step()
    return loss.detach(), norm
