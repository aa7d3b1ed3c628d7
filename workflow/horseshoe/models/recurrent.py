"""The GRU and the LSTM. Activations have the shape [rows, positions, width]."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from horseshoe.models.layers import Dropout, HookPoint
from horseshoe.models.settings import Architecture, ModelSettings

LayerState = Tensor | tuple[Tensor, Tensor] | None  # an LSTM's is (hidden state, cell state)


class Recurrent(nn.Module):
    """A recurrent decoder, with an optional encoder.

    With an encoder, each decoder layer starts from the final state of the matching encoder layer.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        settings, size = architecture.settings, architecture.vocabulary_size
        self.embedding = nn.Embedding(size, settings.width)
        self.encoder = RecurrentStack(settings) if architecture.stacks == "both" else None
        self.decoder = RecurrentStack(settings)
        self.output = nn.Linear(settings.width, size)

    def forward(
        self,
        tokens: Tensor,  # [rows, positions], padded on the right
        source: Tensor | None = None,  # the encoder's input, in the same form
        lengths: Tensor | None = None,  # [rows]: the source lengths, if the source is padded
    ) -> Tensor:
        """Returns the logits, [rows, positions, vocabulary]."""
        states = None
        if self.encoder is not None:
            _, states = self.encoder(self.embedding(source), lengths=lengths)
        x, _ = self.decoder(self.embedding(tokens), states)
        return self.output(x)


class RecurrentStack(nn.Module):
    """The layers of an encoder or of a decoder."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.dropout = Dropout(settings.dropout)
        self.embedded = HookPoint()
        self.layers = nn.ModuleList(RecurrentLayer(settings) for _ in range(settings.layers))

    def forward(
        self, x: Tensor, starts: list[LayerState] | None = None, lengths: Tensor | None = None
    ) -> tuple[Tensor, list[LayerState]]:
        """Returns the last layer's outputs, and every layer's final state."""
        x, ends = self.embedded(self.dropout(x)), []
        for number, layer in enumerate(self.layers):
            x, end = layer(x, starts[number] if starts else None, lengths)
            ends.append(end)
        return x, ends


class RecurrentLayer(nn.Module):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        cell = {"gru": nn.GRU, "lstm": nn.LSTM}[settings.type]
        self.cell = cell(settings.width, settings.width, batch_first=True)
        self.hidden = HookPoint()
        self.dropout = Dropout(settings.dropout)

    # Under autocast, cuDNN's cells would run in float16, whichever type was asked for.
    @torch.autocast("cuda", enabled=False)
    def forward(
        self, x: Tensor, start: LayerState, lengths: Tensor | None
    ) -> tuple[Tensor, LayerState]:
        if lengths is None:
            x, end = self.cell(x, start)
        else:  # packed, so that `end` is the state at each row's own last token
            packed = pack_padded_sequence(x, lengths.cpu(), batch_first=True, enforce_sorted=False)
            packed, end = self.cell(packed, start)
            x, _ = pad_packed_sequence(packed, batch_first=True, total_length=x.shape[1])
        return self.dropout(self.hidden(x)), end
