"""Finds a causal language model on the Hugging Face hub or in a folder, and reads its tokenizer.

Nothing here imports torch, or runs code that comes with a model.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from horseshoe.errors import HorseshoeError
from horseshoe.files import read_json
from horseshoe.models.examples import Vocabulary
from horseshoe.models.settings import Architecture, ModelSettings

CONFIG = "config.json"
HASHED = (
    ".safetensors",
    ".json",
    ".txt",
    ".model",
)  # the files of a folder that `transformers` reads


def pinned(settings: ModelSettings) -> ModelSettings:
    """Returns the settings with `revision` as the hub's commit, or as the hash of a folder's files.

    A branch's name is looked up in the local cache first. So a plan needs no network once the model
    is known, and finished runs still count after the branch has moved on.
    """
    if not settings.hub_name:
        return settings
    revision = _revision(settings.hub_name, settings.revision)
    return settings.model_copy(update={"revision": revision})


def source(settings: ModelSettings) -> dict[str, Any]:
    """Returns the arguments with which `from_pretrained` loads this model, and no code."""
    name = settings.hub_name
    if Path(name).is_dir() and pinned(settings).revision != settings.revision:
        raise HorseshoeError(f"{name}: has changed since this run was planned. Restore its files.")
    revision = None if Path(name).is_dir() else settings.revision
    return {"pretrained_model_name_or_path": name, "revision": revision, "trust_remote_code": False}


def of_like_size(architecture: Architecture) -> Architecture:
    """Returns a built-in architecture of about the model's size, from which to estimate costs."""
    config = read_json(_config_file(architecture.settings.hub_name, architecture.settings.revision))
    sizes = {
        "layers": config.get("n_layer") or config.get("num_hidden_layers", 12),
        "width": config.get("n_embd") or config.get("hidden_size", 768),
    }
    size = config.get("vocab_size", 50_000)
    return replace(architecture, settings=ModelSettings(**sizes, heads=1), vocabulary_size=size)


@contextmanager
def hub_errors(name: str) -> Iterator[None]:
    """Turns a failure to find or load a model into a `HorseshoeError`."""
    if not find_spec("transformers"):
        raise HorseshoeError(
            f"hf:{name} needs `transformers`. In horseshoe's folder, run `pip install '.[hf]'`."
        )
    try:
        yield
    except HorseshoeError:
        raise
    except Exception as error:  # the hub, its HTTP client and `transformers` raise many kinds
        reason = str(error).strip().partition("\n")[0]
        raise HorseshoeError(
            f"hf:{name} cannot be loaded ({reason}). Name a causal language model that has "
            "safetensors weights and needs no code of its own. For a node without a network, run "
            f"`hf download {name}` first."
        ) from None


class SubwordVocabulary(Vocabulary):
    """A model's own tokenizer. A word is one or more tokens, as it is in the middle of a text."""

    def __init__(self, settings: ModelSettings) -> None:
        with hub_errors(settings.hub_name):
            from transformers import AutoConfig, AutoTokenizer

            self._tokenizer: Any = AutoTokenizer.from_pretrained(**source(settings))
            size = AutoConfig.from_pretrained(**source(settings)).get_text_config().vocab_size
        start, end = self._tokenizer.bos_token_id, self._tokenizer.eos_token_id
        if end is None:
            raise HorseshoeError(f"{settings.type}: its tokenizer has no end token. Take another.")
        names = self._tokenizer.convert_ids_to_tokens(list(range(min(size, len(self._tokenizer)))))
        self.tokens = [*names, *(f"<unused {index}>" for index in range(len(names), size))]
        self.index_of = {"<start>": end if start is None else start, "<end>": end}
        self._word = cache(self._encode_word)

    def encode(self, text: str) -> list[int]:
        return [index for word in text.split() for index in self._word(word)]

    def decode(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(list(ids), clean_up_tokenization_spaces=False).strip()

    def knows(self, text: str) -> bool:
        return True

    def _encode_word(self, word: str) -> list[int]:
        """Tokenizers differ in how they mark the space before a word, so another goes first."""
        before, both = (
            self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
            for text in ("a", f"a {word}")
        )
        return both[len(before) :]


@cache
def _revision(name: str, wanted: str | None) -> str:
    if not Path(name).is_dir():
        return _config_file(name, wanted).parent.name
    digest = hashlib.sha256()
    for path in sorted(path for path in Path(name).iterdir() if path.suffix in HASHED):
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


@cache
def _config_file(name: str, revision: str | None) -> Path:
    with hub_errors(name):
        if Path(name).is_dir():
            return Path(name, CONFIG)
        from huggingface_hub import hf_hub_download

        with suppress(OSError):
            return Path(hf_hub_download(name, CONFIG, revision=revision, local_files_only=True))
        return Path(hf_hub_download(name, CONFIG, revision=revision))
