"""A Hugging Face causal language model, as a module that maps tokens to logits."""

import torch
from torch import Tensor, nn

from horseshoe.models import hub
from horseshoe.models.settings import ModelSettings


class HubModule(nn.Module):
    """`model` is the `transformers` model, which starts with its published weights."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        with hub.hub_errors(settings.hub_name):
            from transformers import AutoModelForCausalLM
            from transformers.utils.logging import disable_progress_bar

            disable_progress_bar()
            self.model = AutoModelForCausalLM.from_pretrained(
                **hub.source(settings), use_safetensors=True, dtype=torch.float32
            )

    def forward(self, tokens: Tensor) -> Tensor:
        """Rows are padded on the right, so the causal mask alone hides the padding."""
        unmasked = torch.ones_like(tokens)
        return self.model(input_ids=tokens, attention_mask=unmasked, use_cache=False).logits
