"""What the plan must know about users' data files. It is cached on disk, so each is read only once.

An entry's key covers the bytes of its files, the package's source and the versions of the libraries
that read files, so an entry is never stale. pandas is imported only when an entry is missing.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field

from horseshoe.cache import cache_folder
from horseshoe.data.pairs.settings import PairSettings
from horseshoe.data.settings import BranchData, DataSettings
from horseshoe.data.tasks.task import load_task
from horseshoe.errors import HorseshoeError
from horseshoe.files import read_bytes, write_text
from horseshoe.plan.identity.hashes import digest, package_hash
from horseshoe.readers.pairs import read_pairs, rows_digest
from horseshoe.settings import Settings

Recipe = DataSettings | PairSettings
LIBRARIES = ("charset-normalizer", "pandas", "pyarrow")

task_named = cache(load_task)


class RowsHash(Settings):
    rows: str


class Survey(Settings):
    """What building the dataset would find."""

    train_rows: int = 0
    row_tokens: float = 0  # the mean of a training row, if it is known
    left_out: int = 0  # how many held-out rows also occur in training
    parent_left_out: int = 0  # how many held-out rows a fork's parent trained on
    rivals: list[str] = Field(default_factory=list)
    words: list[str] = Field(default_factory=list)
    refusal: str = ""  # why the dataset cannot be built


class Overlap(Settings):
    """How many of a test file's rows only a fork's parent trained on."""

    rows: int


Entry = TypeVar("Entry", bound=Settings)


def forget_files() -> None:
    """Clears the caches in memory, so that a new plan sees any files that have changed."""
    for cached in (task_named, rows_hash, _survey, _content):
        cached.cache_clear()


@cache
def rows_hash(path: str) -> str:
    """A hash of what a file's rows say, however the file was saved."""
    return _cached(RowsHash, None, [path], lambda: RowsHash(rows=rows_digest(Path(path)))).rows


def survey(recipe: Recipe) -> Survey:
    """Finds what building the recipe's dataset would find.

    Generated rows never repeat those of a file, so the rows are built only if there is a training
    file, or for a fork's branch.
    """
    if is_generated(recipe):  # Only a job runs a generator.
        return Survey(train_rows=recipe.train_rows)
    if isinstance(recipe, BranchData):
        return _survey(BranchData, recipe.model_dump_json())
    if "train" not in recipe.files:
        return Survey(train_rows=recipe.train_rows)
    # Conditions that differ in nothing else share an entry.
    if isinstance(recipe, PairSettings):
        negatives = "none" if recipe.negatives == "none" else "random"
        pairs = PairSettings(files=recipe.files, negatives=negatives)
        return _survey(PairSettings, pairs.model_dump_json())
    irrelevant = {"seed", *recipe.unused}
    return _survey(DataSettings, recipe.model_dump_json(exclude=irrelevant))


def is_generated(recipe: Recipe) -> bool:
    """Whether a generator makes any of the rows, or those of a branch's parent."""
    parent = isinstance(recipe, BranchData) and is_generated(recipe.parent)
    return parent or (isinstance(recipe, DataSettings) and recipe.generator is not None)


def tested_overlap(branch: DataSettings, parent: DataSettings, file: str) -> int:
    """How many rows of a test file the parent's training has, and the branch's lacks."""
    both = BranchData.of(branch, parent)

    def compute() -> Overlap:
        if survey(both).refusal:
            return Overlap(rows=0)  # The plan reports that.
        import pandas as pd

        from horseshoe.data.files.columns import as_characters
        from horseshoe.data.leaks import in_training

        found = read_pairs(Path(file), sentences=True)
        found = as_characters(Path(file), found) if branch.tokens == "characters" else found
        texts = [(" ".join(row.source), " ".join(row.target)) for row in found]
        rows = pd.DataFrame(texts, columns=["source", "target"])
        ours, theirs = (
            in_training(rows, splits["train"], metadata["score"])
            for splits, metadata in map(_make_splits, (both, parent))
        )
        return Overlap(rows=(theirs & ~ours).sum())

    return _cached(Overlap, _described(both), [*_files(both), file], compute).rows


@cache
def _survey(kind: type[Recipe], settings: str) -> Survey:
    recipe = kind.model_validate_json(settings)

    def compute() -> Survey:
        try:
            return _build_and_count(recipe)
        except HorseshoeError as error:
            return Survey(train_rows=_count_rows(recipe), refusal=str(error))

    return _cached(Survey, _described(recipe), _files(recipe), compute)


def _build_and_count(recipe: Recipe) -> Survey:
    if isinstance(recipe, PairSettings):
        from horseshoe.data.pairs.dataset import count_file_leaks

        return Survey(train_rows=_count_rows(recipe), left_out=count_file_leaks(recipe))
    splits, metadata = _make_splits(recipe)
    sample = splits["train"][:: 1 + len(splits["train"]) // 1000]
    return Survey(
        train_rows=len(splits["train"]),
        row_tokens=1 + (sample.source + " " + sample.target).str.split().str.len().mean(),
        left_out=metadata["left_out"],
        parent_left_out=metadata.get("parent_left_out", 0),
        rivals=list(metadata["rivals"]),
        words=metadata["vocabulary"],
    )


def _make_splits(recipe: DataSettings) -> tuple[dict[str, Any], dict[str, Any]]:
    from horseshoe.data.dataset import make_splits

    return make_splits(recipe)


def _count_rows(recipe: Recipe) -> int:
    if "train" not in recipe.files:
        return recipe.train_rows
    return len(read_pairs(Path(recipe.files["train"]), sentences=True))


def _files(recipe: Recipe) -> list[str]:
    inherited = _files(recipe.parent) if isinstance(recipe, BranchData) else []
    return [*recipe.files.values(), *inherited]


def _described(recipe: Recipe) -> list[Any]:
    """The recipe and the content of its task, for the key of a cache entry."""
    task = None
    if isinstance(recipe, DataSettings) and recipe.task:
        task = task_named(recipe.task).identity
    parent = _described(recipe.parent) if isinstance(recipe, BranchData) else None
    return [recipe.model_dump(mode="json", exclude={"tests", "parent"}), task, parent]


def _cached(
    kind: type[Entry], settings: Any, files: list[str], compute: Callable[[], Entry]
) -> Entry:
    """The cache's entry for these settings and files, which is computed if it is missing."""
    contents = list(map(_content, files))
    key = digest(kind.__name__, settings, contents, _code(), length=32)
    path = cache_folder() / "files" / f"{key}.json"
    with suppress(OSError, ValueError):
        return kind.model_validate_json(path.read_bytes())
    entry = compute()
    for file, content in zip(files, contents, strict=True):
        if _content.__wrapped__(file) != content:
            raise HorseshoeError(
                f"{file}: changed while it was read. Run again once it is written."
            )
    write_text(path, entry.model_dump_json())
    return entry


@cache
def _content(file: str) -> list[str]:
    """All that decides how a file is read: its extension, its bytes and those of its targets."""
    path = Path(file)
    targets = path.with_suffix(".tgt") if path.suffix == ".src" else None
    paths = [path, targets] if targets and targets.exists() else [path]
    return [path.suffix, *(hashlib.sha256(read_bytes(each)).hexdigest() for each in paths)]


@cache
def _code() -> list[str]:
    return [package_hash(), *map(version, LIBRARIES)]
