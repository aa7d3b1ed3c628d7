"""`load_model`: a trained model, for use in a notebook or a script."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from horseshoe.data.rows import SPACE, join_characters, split_characters
from horseshoe.errors import HorseshoeError
from horseshoe.evaluation.loading import load_module_predictor
from horseshoe.models.layers import HookPoint
from horseshoe.models.objectives import OBJECTIVES
from horseshoe.models.objectives.tokenizer import VERDICTS
from horseshoe.models.search import log_softmax
from horseshoe.training.option_files import expect_as_trained
from horseshoe.training.weights_file import kept_steps, read_weights, weights_path

TRANSLATOR_BEAMS = 5
# Decoding gives up at this many times the length of the source or of the dataset's longest row.
RUNAWAY = 10


class TrainedModel:
    """A trained model with its vocabulary, as `load_model` returns it.

    Every method runs `module`, so hooks on it and edits to it take effect. Texts are tokens with
    spaces between them, or ordinary text for a model that was trained on characters. A token that
    is not in the vocabulary raises `HorseshoeError`.

    Attributes
    ----------
    module : torch.nn.Module
        The network, on the CPU and in evaluation mode.
    vocabulary : list of str
        The tokens. A token's id is its index in this list.
    kind : str
        `"acceptor"` for any model of labelled pairs. Otherwise `"translator"` for an
        encoder-decoder, `"classifier"` for the objective `classify`, or `"language"`.
    """

    def __init__(self, path: Path) -> None:
        stored = read_weights(path)
        self._tokenizer = stored.tokenizer()
        self._objective = self._tokenizer.objective
        expect_as_trained(path, stored.architecture.settings)
        self._model = load_module_predictor(stored, path)
        self.module: nn.Module = self._model.module
        self.vocabulary: list[str] = list(stored.vocabulary)
        self.kind = "translator" if stored.architecture.stacks == "both" else "language"
        if self._tokenizer.labelled:
            self.kind = "acceptor"
        elif not OBJECTIVES[stored.objective].generates:
            self.kind = "classifier"

    def encode(self, text: str) -> list[int]:
        """Turn a text into the token ids that `module` takes.

        Parameters
        ----------
        text : str
            The text to encode.

        Returns
        -------
        list of int
            The id of the start token, followed by that of each token in `text`.

        Examples
        --------
        >>> ids = model.encode("the yak")
        >>> [model.vocabulary[index] for index in ids]
        ['<start>', 'the', 'yak']
        >>> logits = model.module(torch.tensor([ids]))
        """
        return [self._objective.start, *self._words(text)]

    def translate(self, source: str, beams: int | None = None) -> str:
        """Generate the target for a source.

        Parameters
        ----------
        source : str
            A whole source, with its task's marker if it has one.
        beams : int, optional
            The beam width. The default is 1 (greedy decoding) for a language model, and 5 for a
            translator.

        Returns
        -------
        str
            The output, without its start and end tokens.

        Raises
        ------
        HorseshoeError
            If the model is an acceptor or a classifier, if `beams` is below 1, or if the source is
            longer than the model's learned positions.

        Warns
        -----
        UserWarning
            If the output was cut off. That happens when learned positions run out, or at ten times
            the length of the source or of the dataset's longest row.

        Examples
        --------
        >>> model.translate("the yak does swim . quest")
        'does the yak swim ?'
        """
        self._expect("language", "translator")
        if beams is None:
            beams = TRANSLATOR_BEAMS if self.kind == "translator" else 1
        if beams < 1:
            raise HorseshoeError(f"beams is {beams}. Give 1 for greedy decoding, or more.")
        given = self._tokenizer.source(self._split(source.strip()))
        architecture = self._model.architecture
        limit = self._objective.max_output_length(
            self._model, given, RUNAWAY * max(architecture.longest, len(given))
        )
        (output,) = self._objective.generate(self._model, [given], beams, limit)
        if len(output) == limit and not self._would_end(given, output):
            cause = (
                "it ran out of learned positions"
                if architecture.position_limit
                else "it does not end"
            )
            warnings.warn(
                f"The output for '{source}' was cut at {limit} tokens: {cause}.", stacklevel=2
            )
        text = self._tokenizer.vocabulary.decode(output)
        return join_characters(text) if self._tokenizer.characters else text

    def next_words(self, text: str, target: str | None = None) -> dict[str, float]:
        """Compute the probability of each possible next token.

        Parameters
        ----------
        text : str
            The text so far. If `target` is given, this is a whole source, and it gets the separator
            that the model was trained with, if any.
        target : str, optional
            The part of the target that has been generated so far, which may be empty. For an
            acceptor, the second sentence of the pair.

        Returns
        -------
        dict of str to float
            Every token of the vocabulary with its probability, the most likely first.

        Examples
        --------
        >>> probabilities = model.next_words("the yak does swim . quest")
        >>> next(iter(probabilities))
        'does'
        """
        source, generated = self._inputs(text, target)
        logits = self._objective.next_logits(self._model, [source], [generated])[0]
        probabilities = zip(self.vocabulary, np.exp(log_softmax(logits)).tolist(), strict=True)
        return dict(sorted(probabilities, key=lambda pair: -pair[1]))

    def accepts(self, source: str, target: str) -> bool:
        """Ask an acceptor whether a pair belongs to the grammar that it learned.

        Parameters
        ----------
        source, target : str
            The two sentences of the pair.

        Returns
        -------
        bool
            Whether the model gives `[Y]` a higher logit than `[n]`.

        Raises
        ------
        HorseshoeError
            If the model is not an acceptor.

        Examples
        --------
        >>> ((source, target),) = horseshoe.load_grammar("G").sample(1, length=6)
        >>> model.accepts(source, target)
        True
        """
        self._expect("acceptor")
        given = self._tokenizer.source(source, target)
        no, yes = self._objective.next_logits(self._model, [given], [[]])[0, : len(VERDICTS)]
        return bool(yes > no)

    def run_with_cache(
        self, text: str, target: str | None = None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Run the model on one input, and record its activations.

        Parameters
        ----------
        text : str
            The text so far, or a whole source if `target` is given.
        target : str, optional
            The target so far. For an acceptor, the second sentence of the pair.

        Returns
        -------
        logits : torch.Tensor
            Of shape [1, positions, vocabulary].
        cache : dict of str to torch.Tensor
            The activations, by the name of the submodule that produced them. A built-in model gives
            those listed in docs/models.md. Your own class gives the output of every submodule.

        Examples
        --------
        >>> logits, cache = model.run_with_cache("the yak does")
        >>> cache["decoder.layers.0.attention.pattern"].shape  # rows, heads, queries, keys
        torch.Size([1, 8, 4, 4])
        """
        source, generated = self._inputs(text, target)
        examples = self._objective.next_token_examples([source], [generated])
        for padded in filter(None, (examples.tokens, examples.source)):
            self._model.check_length(padded.values.shape[1])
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
        """Returns the ids of the source and of the partial target, for the arguments of
        `next_words`.
        """
        if target is None:
            return self._words(text), []
        generated = [] if self._tokenizer.labelled else self._words(target)
        return self._tokenizer.source(self._split(text.strip()), target), generated

    def _words(self, text: str) -> list[int]:
        return self._tokenizer.vocabulary.encode(self._split(text))

    def _split(self, text: str) -> str:
        """Returns the text's tokens with spaces between them. Only a character model needs this."""
        if not self._tokenizer.characters:
            return text
        # A text that is to be continued may end in a space.
        ending = [SPACE] if text.strip() and text[-1].isspace() else []
        return " ".join([*split_characters(text), *ending])

    def _would_end(self, source: list[int], output: list[int]) -> bool:
        """Returns whether the model's top token after `output` is the end token."""
        logits = self._objective.next_logits(self._model, [source], [output])
        return bool(logits.argmax() == self._objective.end)

    def _expect(self, *kinds: str) -> None:
        if self.kind not in kinds:
            raise HorseshoeError(
                f"This needs a model of kind {' or '.join(kinds)}, not {self.kind}."
            )


def load_model(path: str | Path, step: int | None = None) -> TrainedModel:
    """Load a trained model.

    Parameters
    ----------
    path : str or pathlib.Path
        A run's folder, such as a value in the `folder` column of the `runs` table, or a weights
        file.
    step : int, optional
        One of the steps in `training.keep_steps`, for which `path` must be a run's folder. By
        default, the final weights are loaded.

    Returns
    -------
    TrainedModel
        The model, on the CPU and with dropout off. It has the attributes `module`, `vocabulary` and
        `kind`, and the methods `encode`, `next_words`, `run_with_cache`, `translate` and `accepts`.

    Raises
    ------
    HorseshoeError
        If the weights are missing or damaged, if `step` was not kept, or if the model is your own
        class and its file is missing or has changed since training.

    Examples
    --------
    >>> import horseshoe
    >>> runs = horseshoe.load_tables("results/composition")["runs"]
    >>> model = horseshoe.load_model(runs.folder[0])
    >>> model.translate("the yak does swim . quest")
    'does the yak swim ?'
    """
    path = Path(path)
    if step is None:
        return TrainedModel(weights_path(path) if path.is_dir() else path)
    if not path.is_dir():
        raise HorseshoeError(f"{path}: is not a run's folder, which `step` needs.")
    if step not in (kept := kept_steps(path)):
        raise HorseshoeError(
            f"{path}: the weights of step {step} were not kept. It has the final weights"
            + (f", and those of steps {', '.join(map(str, kept))}" if kept else " alone")
            + ". Name steps in training.keep_steps, and run snakemake again."
        )
    return TrainedModel(weights_path(path, int(step)))
