"""A model's weights file, which holds all that it takes to use them."""

import json
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from horseshoe.errors import HorseshoeError
from horseshoe.fast.model import Model
from horseshoe.fast.stacked.beam import beam_search
from horseshoe.fast.stacked.operations import by_name
from horseshoe.files import atomic, check_format
from horseshoe.models.examples import Examples, Padded, Vocabulary
from horseshoe.models.settings import STACKS, Architecture, ModelSettings
from horseshoe.models.weights import layout

FORMAT = 1
KINDS = {stacks: kind for kind, stacks in STACKS.items()}
WEIGHTS = "weights.safetensors"


class TrainedModel:
    def __init__(self, model: Model, vocabulary: Vocabulary) -> None:
        self._model = model
        self._vocabulary = vocabulary
        self.kind = KINDS[model.architecture.stacks]

    def translate(self, source: str, beams: int = 5) -> str:
        """A language model's greedy output, or the best of a translator's beams."""
        self._expect("language", "translator")
        room = self._model.architecture.longest - 1
        start, end = self._encode("<start> <end>")
        if self.kind == "translator":
            sources = Padded.of([self._encode(f"{source} <end>")])
            output = beam_search(self._model, sources, start, end, beams, room)[0]
            return self._vocabulary.decode(output)
        prompt, output = self._encode(f"<start> {source}"), []
        while len(prompt + output) <= room:
            if (token := int(self._next(prompt + output).argmax())) == end:
                break
            output.append(token)
        return self._vocabulary.decode(output)

    def next_words(self, text: str) -> dict[str, float]:
        """A language model's probability for each word after `text`, likeliest first."""
        self._expect("language")
        chances = self._next(self._encode(f"<start> {text}")).softmax(-1).tolist()
        ranked = sorted(zip(self._vocabulary.tokens, chances, strict=True), key=lambda p: -p[1])
        return dict(ranked)

    def accepts(self, source: str, target: str) -> bool:
        """An acceptor's verdict."""
        self._expect("acceptor")
        logits = self._next(self._encode(f"<CLS> {source} <SEP> {target} <LABEL>"))
        no, yes = logits[self._encode("[n] [Y]")]
        return bool(yes > no)

    def _next(self, tokens: list[int]) -> torch.Tensor:
        return self._model.logits(Examples.last_token([[*tokens, 0]]))[0, 0]

    def _encode(self, text: str) -> list[int]:
        tokens, room = self._vocabulary.encode(text), self._model.architecture.longest
        if len(tokens) > room:
            raise HorseshoeError(
                f"The input has {len(tokens)} tokens, and this model has {room} positions: "
                "as many as the longest row of its dataset needs. Shorten it."
            )
        return tokens

    def _expect(self, *kinds: str) -> None:
        if self.kind not in kinds:
            raise HorseshoeError(
                f"This needs a model of kind {' or '.join(kinds)}, not {self.kind}."
            )


def write_weights(path: Path, model: Model, vocabulary: Vocabulary) -> None:
    architecture = model.architecture
    about = {
        "format": FORMAT,
        "kind": KINDS[architecture.stacks],
        "model": architecture.settings.model_dump(mode="json"),
        "longest": architecture.longest,
        "vocabulary": vocabulary.tokens,
    }
    arrays = {name: t.numpy() for name, t in by_name(architecture, model.weights.cpu()).items()}
    with atomic(path) as scratch:
        scratch.write_bytes(save(arrays, {"horseshoe": json.dumps(about)}))


def load_model(path: str | Path) -> TrainedModel:
    """The model in a run's folder, or in one of its `.safetensors` files."""
    path = Path(path) / WEIGHTS if Path(path).is_dir() else Path(path)
    try:
        with safe_open(path, "pt") as file:
            about = json.loads(file.metadata()["horseshoe"])
            check_format(path, about["format"], FORMAT)
            settings, tokens = ModelSettings(**about["model"]), about["vocabulary"]
            architecture = Architecture(
                STACKS[about["kind"]], settings, len(tokens), about["longest"]
            )
            weights = torch.cat([file.get_tensor(name).flatten() for name in layout(architecture)])
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        raise HorseshoeError(
            f"{path}: not a horseshoe run or its weights. See the `folder` column of runs.csv."
        ) from None
    return TrainedModel(Model(architecture, weights), Vocabulary(tokens))
