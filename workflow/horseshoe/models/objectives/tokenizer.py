"""Builds the vocabulary for a dataset and an objective, and turns rows into token ids."""

import zlib
from typing import TYPE_CHECKING, Any, Self

from horseshoe.models.examples import Vocabulary
from horseshoe.models.hub import SubwordVocabulary
from horseshoe.models.objectives import objective_type
from horseshoe.models.objectives.objective import Encoded
from horseshoe.models.settings import ModelSettings

if TYPE_CHECKING:
    import pandas as pd

# The two answers for a labelled pair. They come first in the vocabulary, so their ids are 0 (false)
# and 1 (true).
VERDICTS = ["[n]", "[Y]"]
SEPARATOR, ASK = "<SEP>", "<LABEL>"
CHARACTERS = "<CHARACTERS>"  # the last token in the vocabulary of a character-level model


class Tokenizer:
    """Brings every dataset to one form: a source that is given, and a target that is predicted.

    A labelled pair becomes the source `source <SEP> target <LABEL>`, and its target is `[Y]` or
    `[n]`. A row without a source is split in two before its scored token.
    """

    def __init__(
        self, objective: str, tokens: list[str], separated: bool, model: ModelSettings | None = None
    ) -> None:
        """If `model` has a tokenizer of its own, that takes the place of `tokens`."""
        self.has_subwords = bool(model and model.hub_name)
        self.vocabulary = (
            SubwordVocabulary(model) if model and model.hub_name else Vocabulary(tokens)
        )
        self.objective = objective_type(objective)(self.vocabulary)
        self.separated = separated  # whether <SEP> is appended to each source
        self.labelled = tokens[: len(VERDICTS)] == VERDICTS
        self.characters = tokens[-1] == CHARACTERS

    @classmethod
    def for_dataset(
        cls,
        objective: str,
        description: dict[str, Any],
        train: "pd.DataFrame",
        model: ModelSettings | None = None,
    ) -> Self:
        """Returns a tokenizer whose vocabulary is the dataset's tokens and the special tokens.

        `description` is the dataset's metadata, and `train` is its training split.
        """
        chosen, words = objective_type(objective), description["vocabulary"]
        if description["recipe"].get("tokens") == "characters":
            words = [*words, CHARACTERS]
        if description["score"] == "label":
            return cls(
                objective, [*VERDICTS, *chosen.special_tokens, SEPARATOR, ASK, *words], False
            )
        if chosen.single_sequence and not _sources_show_their_end(description, train):
            return cls(objective, [*chosen.special_tokens, SEPARATOR, *words], True, model)
        return cls(objective, [*chosen.special_tokens, *words], False, model)

    def source(self, source: str, target: str = "") -> list[int]:
        """Returns the ids that the model is given for a row. Only a labelled pair uses `target`."""
        if self.labelled:
            return self.vocabulary.encode(f"{source} {SEPARATOR} {target} {ASK}")
        return self.vocabulary.encode(f"{source} {SEPARATOR}" if self.separated else source)

    def encode(self, rows: "pd.DataFrame") -> Encoded:
        """Returns the sources, targets and scored positions of a split's rows."""
        texts = list(zip(rows.source.tolist(), rows.target.tolist(), strict=True))
        sources, scored = [self.source(*pair) for pair in texts], rows.scored.tolist()
        if self.labelled:
            return Encoded(sources, [[int(label)] for label in rows.label], scored)
        targets = [self.vocabulary.encode(target) for _, target in texts]
        for row, at in enumerate(scored if self.has_subwords else []):
            if at > 0:  # from the scored word's position to that of its first token
                scored[row] = len(self.vocabulary.encode(" ".join(texts[row][1].split()[:at])))
        none_scored = max(scored, default=0) < 0
        for row, (source, sentence) in enumerate(texts):
            if not source and sentence:
                # Split the sentence before its scored token. If it has none, a hash of the text
                # chooses the position, so that it is the same in every run.
                words, at = targets[row], scored[row]
                cut = at if at >= 0 else zlib.crc32(sentence.encode()) % len(words)
                sources[row], targets[row] = sources[row] + words[:cut], words[cut:]
                scored[row] = 0 if at >= 0 or none_scored else -1
        return Encoded(sources, targets, scored)


def _sources_show_their_end(description: dict[str, Any], train: "pd.DataFrame") -> bool:
    """Returns whether a model can tell where a source ends without a separator.

    It can if the dataset comes from a task, whose sources end in a marker. It also can if the last
    tokens of the training sources never occur anywhere else in a source.
    """
    if description["score"] == "valid" or description["recipe"].get("tokens") == "characters":
        return False
    if description["recipe"].get("task"):
        return True
    sources = [source.split() for source in train.source.tolist() if source]
    last_words = {words[-1] for words in sources}
    return all(last_words.isdisjoint(words[:-1]) for words in sources)
