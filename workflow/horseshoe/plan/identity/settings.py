"""The hashes of settings that name the folders of datasets and runs.

Settings at their defaults are left out, so that adding a setting changes no hash.
"""

from horseshoe.data.pairs.settings import PairSettings
from horseshoe.plan.identity.hashes import digest
from horseshoe.plan.survey import Recipe, rows_hash, task_named
from horseshoe.training.settings import OPERATIONAL, RunSettings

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
    return digest(
        values | {"files": {name: rows_hash(file) for name, file in recipe.files.items()}}
    )


def run_hash(settings: RunSettings, recipe: Recipe, dataset: str) -> str:
    """The hash of a run's settings together with `dataset`, the hash of its dataset."""
    unused = set() if scoring_of(recipe) == "valid" else {"beams"}
    exclude = {"training": OPERATIONAL, "evaluation": unused}
    values = settings.model_dump(mode="json", exclude=exclude, exclude_defaults=True)
    values["model"] = values.get("model", {}) | {"feed_forward": settings.model.hidden_width}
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
