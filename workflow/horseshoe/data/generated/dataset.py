"""Calls a `data.generator`, and turns each split that it returns into the rows of a data file."""

import random
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from horseshoe import user_code
from horseshoe.data.files.dataset import checked_rows
from horseshoe.data.generated.brackets import brackets
from horseshoe.data.settings import SET_NAME, SPLITS, DataSettings
from horseshoe.errors import HorseshoeError
from horseshoe.readers.pairs import FileRow, PairReader

RETURN = "Return a dict from each split's name to a frame or a list of dicts."


def generated_rows(recipe: DataSettings) -> dict[str, tuple[Path, list[FileRow]]]:
    """Returns each split's rows, after the name that messages give it in place of a file's."""
    found = {}
    for name, rows in _call(recipe).items():
        if name not in recipe.files:
            label = Path(f"{recipe.generator} ({name})")
            # As JSON, the rows go through the same reader and checks as those of a file.
            text = _as_text(label, rows).to_json(orient="records", lines=True)
            read = PairReader(f"{label}.jsonl", recipe.score != "exact").read(text.encode())
            found[name] = (label, checked_rows(label, read, recipe.score, recipe.tokens))
    return found


def _call(recipe: DataSettings) -> Mapping[str, Any]:
    name, rng = recipe.generator or "", np.random.default_rng(recipe.seed)
    if not user_code.is_reference(name):
        return brackets(rng, recipe.train_rows, recipe.validation_rows, recipe.ood_rows)
    function = user_code.load(name)
    # A function that ignores `rng` and draws from the global generators is reproducible too.
    random.seed(recipe.seed)
    np.random.seed(np.random.SeedSequence(recipe.seed).generate_state(1))
    with user_code.user_errors(name, "fails as name(rng, **data.options)"):
        splits = function(rng, **recipe.options)
    if not isinstance(splits, Mapping):
        raise HorseshoeError(f"{name} gave a {type(splits).__name__}. {RETURN}")
    for split in splits:
        if not isinstance(split, str) or not re.fullmatch(SET_NAME, split):
            raise HorseshoeError(f"{name} gave the split {split!r}. Name it in letters and digits.")
        if split in recipe.tests:
            raise HorseshoeError(f"{name} gave the split '{split}', as data.tests has. Rename one.")
    if missing := [split for split in SPLITS[:2] if split not in {*splits, *recipe.files}]:
        given = ", ".join(splits) or "none"
        raise HorseshoeError(
            f"{name} gave no split '{missing[0]}', but {given}. Add or rename one."
        )
    return splits


def _as_text(label: Path, rows: Any) -> pd.DataFrame:
    """Returns the rows with text in every cell. A list of tokens is joined by spaces."""
    is_list = isinstance(rows, list | tuple) and all(isinstance(row, Mapping) for row in rows)
    if not (is_list or isinstance(rows, pd.DataFrame)):
        raise HorseshoeError(f"{label}: is no frame or list of dicts. {RETURN}")
    if not len(rows):
        raise HorseshoeError(f"{label}: has no rows. Give it some, or leave it out.")

    def text(cell: Any) -> str:
        if isinstance(cell, list | tuple | np.ndarray):
            return " ".join(map(str, cell))
        return "" if pd.isna(cell) else str(cell)

    return pd.DataFrame(rows, dtype=object).map(text).rename(columns=str)
