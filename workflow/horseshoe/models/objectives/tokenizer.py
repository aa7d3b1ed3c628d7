"""A dataset's rows as token numbers, for any objective."""

import zlib
from typing import TYPE_CHECKING, Any, Self

from horseshoe.models.examples import Vocabulary
from horseshoe.models.objectives import objective_type
from horseshoe.models.objectives.objective import Encoded

if TYPE_CHECKING:
    import pandas as pd

VERDICTS = ["[n]", "[Y]"]  # they open the vocabulary, so that a verdict's number is its truth
SEPARATOR, ASK = "<SEP>", "<LABEL>"
CHARACTERS = "<CHARACTERS>"  # ends the vocabulary of a model whose tokens are characters


class Tokenizer:
    """Brings every dataset to one form: a source that is given, and a target that is predicted.

    A labelled pair is the source `source <SEP> target <LABEL>`, and its target is the verdict.
    A lone sentence is cut in two before its scored word.
    """

    def __init__(self, objective: str, tokens: list[str], separated: bool) -> None:
        self.vocabulary = Vocabulary(tokens)
        self.objective = objective_type(objective)(self.vocabulary)
        self.separated = separated  # a separator follows each source
        self.labelled = tokens[: len(VERDICTS)] == VERDICTS
        self.characters = tokens[-1] == CHARACTERS

    @classmethod
    def for_dataset(
        cls, objective: str, description: dict[str, Any], train: "pd.DataFrame"
    ) -> Self:
        chosen, words = objective_type(objective), description["vocabulary"]
        if description["recipe"].get("tokens") == "characters":
            words = [*words, CHARACTERS]
        if description["score"] == "label":
            return cls(objective, [*VERDICTS, *chosen.special, SEPARATOR, ASK, *words], False)
        if chosen.joins and not _sources_show_their_end(description, train):
            return cls(objective, [*chosen.special, SEPARATOR, *words], True)
        return cls(objective, [*chosen.special, *words], False)

    def source(self, source: str, target: str = "") -> list[int]:
        """What the model is given of a row."""
        if self.labelled:
            return self.vocabulary.encode(f"{source} {SEPARATOR} {target} {ASK}")
        return self.vocabulary.encode(f"{source} {SEPARATOR}" if self.separated else source)

    def encode(self, rows: "pd.DataFrame") -> Encoded:
        texts = list(zip(rows.source.tolist(), rows.target.tolist(), strict=True))
        sources, scored = [self.source(*pair) for pair in texts], rows.scored.tolist()
        if self.labelled:
            return Encoded(sources, [[int(label)] for label in rows.label], scored)
        targets = [self.vocabulary.encode(target) for _, target in texts]
        none_scored = max(scored, default=0) < 0
        for row, (source, sentence) in enumerate(texts):
            if not source and sentence:
                # Without a scored word, the cut falls at a place that the text alone fixes.
                words, at = targets[row], scored[row]
                cut = at if at >= 0 else zlib.crc32(sentence.encode()) % len(words)
                sources[row], targets[row] = sources[row] + words[:cut], words[cut:]
                scored[row] = 0 if at >= 0 or none_scored else -1
        return Encoded(sources, targets, scored)


def _sources_show_their_end(description: dict[str, Any], train: "pd.DataFrame") -> bool:
    """A task's marker does so, and so do last words that stand nowhere else in a source."""
    if description["score"] == "valid" or description["recipe"].get("tokens") == "characters":
        return False
    if description["recipe"].get("task"):
        return True
    sources = [source.split() for source in train.source.tolist() if source]
    last_words = {words[-1] for words in sources}
    return all(last_words.isdisjoint(words[:-1]) for words in sources)
