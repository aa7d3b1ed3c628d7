"""The hashes of settings that name the folders of datasets and runs.

Settings at their defaults are left out, so that adding a setting changes no hash.
"""

import os
from pathlib import Path
from typing import Any

from horseshoe import user_code
from horseshoe.data.pairs.settings import PairSettings
from horseshoe.errors import HorseshoeError
from horseshoe.plan.identity.hashes import digest
from horseshoe.plan.survey import Recipe, rows_hash, task_named
from horseshoe.training.option_files import file_digest
from horseshoe.training.settings import OPERATIONAL, RunSettings
from horseshoe.training.weights_file import named_file

# Runs on a grammar's pairs are hashed under their `kind`, by objective and `model.causal`.
KINDS = {("seq2seq", True): "translator", ("classify", False): "acceptor"}
# Raise this when other rows of a test file are scored, since predictions are matched by position.
TEST_ROWS = 2


def scoring_of(recipe: Recipe) -> str:
    """What makes an answer right, as the dataset will state it."""
    if isinstance(recipe, PairSettings):
        return "valid" if recipe.negatives == "none" else "label"
    return task_named(recipe.task).scoring if recipe.task else recipe.score


def dataset_hash(recipe: Recipe, fingerprints: list[str]) -> str:
    """Grammars and files count by content. `fingerprints` are those of `recipe.grammars()`."""
    unhashed = {"tests", "parent"}  # a branch's parent counts towards its results
    values = recipe.model_dump(mode="json", exclude=unhashed, exclude_defaults=True)
    if isinstance(recipe, PairSettings):
        values |= dict(zip(("grammar", "negatives"), fingerprints, strict=False))
    elif recipe.task is not None:
        values["task"] = task_named(recipe.task).identity
    elif recipe.generator and user_code.is_reference(recipe.generator):
        code = sorted(user_code.digests(recipe.generator).values())
        values["generator"] = [
            recipe.generator.rpartition(":")[2],
            code,
            _named_files(recipe.options),
        ]
    return digest(
        values | {"files": {name: rows_hash(file) for name, file in recipe.files.items()}}
    )


def _named_files(value: Any) -> list[str]:
    """The hashes of the files that a generator's options name, at any depth."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [found for item in items for found in _named_files(item)]
    return [file_digest(Path(value))] if isinstance(value, str) and os.path.isfile(value) else []  # noqa: PTH113


def weights_hash(path: str) -> str:
    """The hash of `model.weights`, which counts by its content."""
    if not (file := named_file(path)).is_file():
        raise HorseshoeError(
            f"model.weights: {path} is no run's folder or weights file. See the `folder` column of "
            "runs.csv."
        )
    return file_digest(file)


def run_hash(settings: RunSettings, recipe: Recipe, dataset: str) -> str:
    """The hash of a run's settings together with `dataset`, the hash of its dataset."""
    unused = set() if scoring_of(recipe) == "valid" else {"beams"}
    exclude = {"training": OPERATIONAL, "evaluation": unused}
    values = settings.model_dump(mode="json", exclude=exclude, exclude_defaults=True)
    values["model"] = values.get("model", {}) | {"feed_forward": settings.model.hidden_width}
    if settings.model.weights:
        values["model"]["weights"] = weights_hash(settings.model.weights)
    values["code"] = sorted(settings.user_code().values())
    name = KINDS.get((settings.training.objective, settings.model.causal))
    if name and isinstance(recipe, PairSettings):
        values["kind"] = name
        values["training"].pop("objective")
        values["model"].pop("causal", None)
    values = {key: value for key, value in values.items() if value}
    return digest(dataset, values)


def test_key(file: str, scoring: str) -> str:
    """The name of the file that holds a run's predictions for one file of `data.tests`."""
    return digest(rows_hash(file), scoring, TEST_ROWS)
