"""A trained model, for a notebook or a script."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from horseshoe.data.rows import SPACE, join_characters, split_characters
from horseshoe.errors import HorseshoeError
from horseshoe.evaluation.loading import plain_model
from horseshoe.models.layers import HookPoint
from horseshoe.models.objectives import OBJECTIVES
from horseshoe.models.objectives.tokenizer import VERDICTS, Tokenizer
from horseshoe.models.predictor import check_length, log_softmax
from horseshoe.training.option_files import expect_as_trained
from horseshoe.training.weights_file import kept_steps, read_weights, weights_path

TRANSLATOR_BEAMS = 5
RUNAWAY = 10  # an output this many times the longest row or the source is taken never to end


class TrainedModel:
    """Every method runs `module`, so hooks on it and edits to it count."""

    def __init__(self, path: Path) -> None:
        stored = read_weights(path)
        self._tokenizer = Tokenizer(stored.objective, stored.vocabulary, stored.separated)
        self._objective = self._tokenizer.objective
        expect_as_trained(path, stored.architecture.settings)
        self._model = plain_model(stored, path)
        self.module: nn.Module = self._model.module
        self.vocabulary: list[str] = list(stored.vocabulary)
        self.kind = "translator" if stored.architecture.stacks == "both" else "language"
        if self._tokenizer.labelled:
            self.kind = "acceptor"
        elif not OBJECTIVES[stored.objective].writes:
            self.kind = "classifier"

    def encode(self, text: str) -> list[int]:
        """The numbers of the start token and of each word."""
        return [self._objective.start, *self._words(text)]

    def translate(self, source: str, beams: int | None = None) -> str:
        """A language model's greedy output, or the best of a translator's five beams."""
        self._expect("language", "translator")
        if beams is None:
            beams = TRANSLATOR_BEAMS if self.kind == "translator" else 1
        if beams < 1:
            raise HorseshoeError(f"beams is {beams}. Give 1 for greedy decoding, or more.")
        given, architecture = (
            self._tokenizer.source(self._split(source.strip())),
            self._model.architecture,
        )
        room = self._objective.room(
            self._model, given, RUNAWAY * max(architecture.longest, len(given))
        )
        (output,) = self._objective.write(self._model, [given], beams, room)
        if len(output) == room and not self._would_end(given, output):
            cause = (
                "it ran out of learned positions"
                if architecture.position_limit
                else "it does not end"
            )
            warnings.warn(
                f"The output for '{source}' was cut at {room} tokens: {cause}.", stacklevel=2
            )
        text = self._tokenizer.vocabulary.decode(output)
        return join_characters(text) if self._tokenizer.characters else text

    def next_words(self, text: str, target: str | None = None) -> dict[str, float]:
        """The probability of each word after `text`, likeliest first. With a `target`, `text` is
        a whole source, and `target` is what has been written of its target."""
        source, written = self._inputs(text, target)
        logits = self._objective.next_logits(self._model, [source], [written])[0]
        chances = zip(self.vocabulary, np.exp(log_softmax(logits)).tolist(), strict=True)
        return dict(sorted(chances, key=lambda pair: -pair[1]))

    def accepts(self, source: str, target: str) -> bool:
        """An acceptor's verdict."""
        self._expect("acceptor")
        given = self._tokenizer.source(source, target)
        no, yes = self._objective.next_logits(self._model, [given], [[]])[0, : len(VERDICTS)]
        return bool(yes > no)

    def run_with_cache(
        self, text: str, target: str | None = None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The logits, [1, positions, vocabulary], and activations by their module's name.

        The arguments are those of `next_words`. A user's class gives each submodule's output.
        """
        source, written = self._inputs(text, target)
        examples = self._objective.lay_out([source], [written])
        for padded in filter(None, (examples.tokens, examples.source)):
            check_length(self._model.architecture, padded.values.shape[1])
        cache: dict[str, Tensor] = {}

        def record(name: str, _module: nn.Module, _inputs: Any, output: Any) -> None:
            first = output[0] if isinstance(output, tuple) else output
            if isinstance(first, Tensor):
                cache[name] = first.clone()

        built_in = self._model.architecture.settings.is_built_in
        handles = [
            module.register_forward_hook(partial(record, name))
            for name, module in self.module.named_modules()
            if name and (isinstance(module, HookPoint) or not built_in)
        ]
        try:
            with torch.no_grad():
                return self._model.forward(examples), cache
        finally:
            for handle in handles:
                handle.remove()

    def _inputs(self, text: str, target: str | None) -> tuple[list[int], list[int]]:
        if target is None:
            return self._words(text), []
        written = [] if self._tokenizer.labelled else self._words(target)
        return self._tokenizer.source(self._split(text.strip()), target), written

    def _words(self, text: str) -> list[int]:
        return self._tokenizer.vocabulary.encode(self._split(text))

    def _split(self, text: str) -> str:
        """The text's tokens, with spaces between them."""
        if not self._tokenizer.characters:
            return text
        # A text that is to be continued may end in a space.
        ending = [SPACE] if text.strip() and text[-1].isspace() else []
        return " ".join([*split_characters(text), *ending])

    def _would_end(self, source: list[int], output: list[int]) -> bool:
        logits = self._objective.next_logits(self._model, [source], [output])
        return bool(logits.argmax() == self._objective.end)

    def _expect(self, *kinds: str) -> None:
        if self.kind not in kinds:
            raise HorseshoeError(
                f"This needs a model of kind {' or '.join(kinds)}, not {self.kind}."
            )


def load_model(path: str | Path, step: int | None = None) -> TrainedModel:
    """The model in a run's folder, at its end or at a kept step; or that in a weights file."""
    path = Path(path)
    if step is None:
        return TrainedModel(weights_path(path) if path.is_dir() else path)
    if not path.is_dir():
        raise HorseshoeError(f"{path}: a step is looked for in a run's folder, and this is none.")
    if step not in (kept := kept_steps(path)):
        raise HorseshoeError(
            f"{path}: the weights of step {step} were not kept. It has the final weights"
            + (f", and those of steps {', '.join(map(str, kept))}" if kept else " alone")
            + ". Name steps in training.keep_steps before training."
        )
    return TrainedModel(weights_path(path, int(step)))
