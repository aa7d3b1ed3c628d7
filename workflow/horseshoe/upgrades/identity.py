"""The hashes of settings that name the folders of datasets and runs.

Settings at their defaults are left out, so that adding a setting changes no hash.
"""

from itertools import product

from horseshoe.data.pair_settings import PairSettings
from horseshoe.training.settings import OPERATIONAL, RunSettings
from horseshoe.upgrades.hashes import digest
from horseshoe.upgrades.survey import Recipe, file_hashes, task_named

FORMAT_1_SPLITS = {"train", "validation", "ood", "test"}
# Format 1 hashed these objectives on a grammar's pairs under these names.
FORMAT_1_NAMES = {("seq2seq", True): "translator", ("classify", False): "acceptor"}
# Raise this when other rows of a test file are scored, since predictions are matched by position.
TEST_ROWS = 2


def scoring_of(recipe: Recipe) -> str:
    """What makes an answer right, as the dataset will state it."""
    if isinstance(recipe, PairSettings):
        return "valid" if recipe.negatives == "none" else "label"
    return task_named(recipe.task, recipe.edition).scoring if recipe.task else recipe.score


def dataset_hashes(recipe: Recipe, fingerprints: list[str]) -> list[str]:
    """The dataset's hash, then those under which format 1 may have filed it.

    Grammars and files count by what they say. `fingerprints` are those of `recipe.grammars()`.
    """
    unhashed = {"edition", "tests", "parent"}  # a branch's parent counts towards its results
    values = recipe.model_dump(mode="json", exclude=unhashed, exclude_defaults=True)
    if isinstance(recipe, PairSettings):
        values |= dict(zip(("grammar", "negatives"), fingerprints, strict=False))
    elif recipe.task is not None:
        values["task"] = task_named(recipe.task, recipe.edition).identity
    files = list(map(file_hashes, recipe.files.values()))
    forms = [tuple(each.rows for each in files)]
    if recipe.files and recipe.files.keys() <= FORMAT_1_SPLITS:
        forms += product(*(each.raw for each in files))
    return [digest(values | {"files": dict(zip(recipe.files, f, strict=True))}) for f in forms]


def run_hashes(settings: RunSettings, recipe: Recipe, datasets: list[str]) -> list[str]:
    """The hash of a run's settings with each of its dataset's hashes."""
    unused = set() if scoring_of(recipe) == "valid" else {"beams"}
    exclude = {"training": OPERATIONAL, "evaluation": unused}
    values = settings.model_dump(mode="json", exclude=exclude, exclude_defaults=True)
    values["model"] = values.get("model", {}) | {"feed_forward": settings.model.hidden_width}
    values["code"] = sorted(settings.user_code().values())
    name = FORMAT_1_NAMES.get((settings.training.objective, settings.model.causal))
    if name and isinstance(recipe, PairSettings):
        values["kind"] = name
        values["training"].pop("objective")
        values["model"].pop("causal", None)
    values = {key: value for key, value in values.items() if value}
    return [digest(dataset, values) for dataset in datasets]


def test_key(file: str, scoring: str) -> str:
    """Names a run's predictions for a file of `data.tests`."""
    return digest(file_hashes(file).rows, scoring, TEST_ROWS)
