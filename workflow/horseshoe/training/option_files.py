"""Tracks the files that `model.options` and `training.optimizer_options` name.

Such a file, for example a table of embeddings, affects the results. So any string in the options
that is the path of a file adds a hash of that file to the run's identity.

The exception is a file that the user's code *writes*, such as a log. If it counted, every run would
make the previous one outdated. Such an output is recognised because a run was saved although the
file did not exist when it was planned. A note in each experiment's folder records what was found.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from pydantic import Field, JsonValue

from horseshoe import migrations, user_code
from horseshoe.errors import HorseshoeError
from horseshoe.files import write_text
from horseshoe.models.settings import ModelSettings
from horseshoe.settings import Settings
from horseshoe.training import runs
from horseshoe.training.settings import RunSettings

NOTE = ".option-files"
IF_WRITTEN = "If your own code writes that file, delete it: then it never counts"


class OptionFiles(Settings):
    """Sorts every string in the options, written as `KEY=TEXT`, into one of three groups."""

    # It names input files, and these are their hashes.
    digests: dict[str, list[str]] = Field(default_factory=dict)
    # It names an output: some run has been trained without the file.
    outputs: list[str] = Field(default_factory=list)
    # It names no existing file. A note lists the runs that had been saved when this was first seen.
    absent: dict[str, list[str]] = Field(default_factory=dict)

    @classmethod
    def of(cls, settings: RunSettings, outputs: set[str]) -> Self:
        """Looks up the options' files as they are now. `outputs` comes from `known_outputs`."""
        named = named_files(settings)
        others = {option: paths for option, paths in named.items() if option not in outputs}
        return cls(
            digests={key: list(map(file_digest, paths)) for key, paths in others.items() if paths},
            outputs=sorted(named.keys() & outputs),
            absent={option: [] for option, paths in others.items() if not paths},
        )

    def expect_unchanged(self, settings: RunSettings) -> None:
        """Raises `HorseshoeError` if an input file has changed since it was hashed."""
        file_digest.cache_clear()
        named = named_files(settings)
        for option, digests in self.digests.items():
            if list(map(file_digest, named[option])) != digests:
                raise HorseshoeError(
                    f"{option}: that file has changed since this job was planned. Run snakemake "
                    f"again. {IF_WRITTEN}."
                )

    def write_note(self, experiment: Path) -> None:
        """Merges these findings into the experiment's note. Hashes that it already has are kept."""
        if self == OptionFiles():
            return
        old, saved = read_note(experiment), _saved_runs(experiment)
        absent = {option: old.absent.get(option, saved) for option in self.absent}
        note = OptionFiles(digests=self.digests | old.digests, outputs=self.outputs, absent=absent)
        if note != old:
            write_text(experiment / NOTE, note.model_dump_json())


def named_files(settings: RunSettings, root: Path = Path()) -> dict[str, list[Path]]:
    """Returns, for each string in the options, the existing files that it names.

    They are looked for in `root` and beside the user's code. Folders are ignored, since a word such
    as `results` may name one by chance.
    """
    model, training = settings.model, settings.training
    sections = {
        "model.options": (model.options, model.type),
        "training.optimizer_options": (training.optimizer_options, training.optimizer),
    }
    named = {}
    for section, (options, code) in sections.items():
        folders = [root, user_code.file_of(code, root).parent if ":" in code else root]
        for key, text in _texts(section, options):
            name = text.rpartition(":")[0] if user_code.is_reference(text) else text
            path = Path(name).expanduser() if name.startswith("~/") else Path(name)
            places = dict.fromkeys(folder / path for folder in folders)
            # Unlike `Path.is_file`, this does not raise for a string that is too long for a path.
            named[f"{key}={text}"] = list(filter(os.path.isfile, places))
    return named


@cache
def file_digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise HorseshoeError(f"{path}: cannot be read ({error.strerror}).") from None


def read_note(experiment: Path) -> OptionFiles:
    """Returns an experiment's note, or an empty one if it is missing or damaged."""
    with suppress(OSError, ValueError):
        return OptionFiles.model_validate_json((experiment / NOTE).read_bytes())
    return OptionFiles()


def known_outputs(experiments: Path) -> set[str]:
    """Returns the options that name outputs, judging by the notes of all experiments."""
    outputs: set[str] = set()
    for folder in (path.parent for path in experiments.glob(f"*/{NOTE}")):
        note, saved = read_note(folder), set(_saved_runs(folder))
        outputs.update(note.outputs)
        outputs.update(option for option, before in note.absent.items() if saved - set(before))
    return outputs


def was_trained_with(experiment: Path, files: OptionFiles, settings: RunSettings) -> bool:
    """Returns whether an experiment whose hash covers no option files was trained with `files`.

    Its note decides, if it has one. Otherwise the answer is yes, unless modification times show
    that a file changed after a run ended. A note is then written, so that later changes are
    noticed.
    """
    if noted := read_note(experiment).digests:
        return files.digests.items() <= noted.items()
    named = named_files(settings)
    changed = max(path.stat().st_mtime for option in files.digests for path in named[option])
    seeds = _saved_runs(experiment)
    if not seeds or any(_ended_before(experiment / seed, changed) for seed in seeds):
        return False
    with suppress(HorseshoeError):  # the results may be read-only
        files.write_note(experiment)
    return True


def expect_as_trained(weights: Path, model: ModelSettings) -> None:
    """Raises `HorseshoeError` if a file in `model.options` has changed since training."""
    experiment = weights.absolute().parent.parent
    settings = RunSettings.model_construct(model=model)
    noted = read_note(experiment).digests
    if not noted:
        return
    file_digest.cache_clear()
    project = experiment.parent.parent.parent
    here, there = named_files(settings), named_files(settings, project)
    for option in noted.keys() & here.keys():
        found = [*here[option], *there[option]]
        if found and not set(noted[option]) & set(map(file_digest, found)):
            raise HorseshoeError(
                f"{weights}: {found[0]}, which model.options names, has changed since this run was "
                "trained. Restore that version, or train again."
            )


def _saved_runs(experiment: Path) -> list[str]:
    """Returns the folder names of the seeds that have finished or have a checkpoint."""
    saved = [*experiment.glob(f"seed-*/{runs.RECORD}"), *experiment.glob("seed-*/checkpoint-*")]
    return sorted({path.parent.name for path in saved})


def _ended_before(run: Path, time: float) -> bool:
    """Returns whether the run is known to have finished before this modification time."""
    try:
        return migrations.ended_before(
            run / runs.RECORD, runs.read_record(run)["finished_at"], time
        )
    except (HorseshoeError, KeyError):
        return False


def _texts(key: str, value: JsonValue) -> Iterator[tuple[str, str]]:
    """Yields every string in a nested value, with its dotted key."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from _texts(f"{key}.{name}", each)
    elif isinstance(value, list):
        for each in value:
            yield from _texts(key, each)
