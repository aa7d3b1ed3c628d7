"""A dataset of random tokens, with the row lengths of the question task.

It needs no grammar, so the check runs without the libraries that grammars need.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from horseshoe.data.store import write_dataset

# For each input length in tokens, how many of 5,000 training rows of the question task have it.
LENGTHS = {12: 29, 16: 778, 18: 368, 22: 1864, 26: 677, 28: 655, 32: 520, 36: 109}
WORDS = [f"w{number}" for number in range(70)]
SPLITS = {"train": 2_000, "validation": 20}


def build(folder: Path) -> None:
    generator, counts = np.random.default_rng(0), np.array(list(LENGTHS.values()))
    splits = {}
    for name, size in SPLITS.items():
        lengths = generator.choice(list(LENGTHS), size, p=counts / counts.sum())
        sources = [generator.choice(WORDS, length // 2).tolist() for length in lengths]
        # The target is one token shorter than the source, which leaves room for the start token.
        rows = [(" ".join(words), " ".join(words[1:]), 0) for words in sources]
        splits[name] = pd.DataFrame(rows, columns=["source", "target", "scored"])
    metadata = {
        "recipe": {"task": None},
        "vocabulary": WORDS,
        "score": "first-word",
        "warnings": [],
    }
    write_dataset(folder, splits, metadata)
