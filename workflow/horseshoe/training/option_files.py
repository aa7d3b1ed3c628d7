"""The files that `model.options` and `training.optimizer_options` name, which identify a run too.

Any text in the options that is the path of a file counts, by the file's bytes. A file that a user's
code writes must not count, or each run would outdate the last. It is recognised because a run got
under way while the file did not exist. A note in each experiment's folder keeps what was found.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from pydantic import Field, JsonValue

from horseshoe import migrations
from horseshoe.errors import HorseshoeError
from horseshoe.files import write_text
from horseshoe.models import user_code
from horseshoe.models.settings import ModelSettings
from horseshoe.settings import Settings
from horseshoe.training import runs
from horseshoe.training.settings import RunSettings

NOTE = ".option-files"
IF_WRITTEN = "If your own code writes that file, delete it: then it never counts"


class OptionFiles(Settings):
    """Each text in the options, written `KEY=TEXT`, is in one of these."""

    digests: dict[str, list[str]] = Field(default_factory=dict)  # of the files that it names
    outputs: list[str] = Field(default_factory=list)  # runs are known not to need its file
    # It names no file. In a note, it comes with the runs that had been saved by then.
    absent: dict[str, list[str]] = Field(default_factory=dict)

    @classmethod
    def of(cls, settings: RunSettings, outputs: set[str]) -> Self:
        named = named_files(settings)
        others = {option: paths for option, paths in named.items() if option not in outputs}
        return cls(
            digests={key: list(map(file_digest, paths)) for key, paths in others.items() if paths},
            outputs=sorted(named.keys() & outputs),
            absent={option: [] for option, paths in others.items() if not paths},
        )

    def expect_unchanged(self, settings: RunSettings) -> None:
        file_digest.cache_clear()
        named = named_files(settings)
        for option, digests in self.digests.items():
            if list(map(file_digest, named[option])) != digests:
                raise HorseshoeError(
                    f"{option}: that file has changed since this job was planned. Run snakemake "
                    f"again. {IF_WRITTEN}."
                )

    def write_note(self, experiment: Path) -> None:
        if self == OptionFiles():
            return
        old, saved = read_note(experiment), _saved_runs(experiment)
        absent = {option: old.absent.get(option, saved) for option in self.absent}
        note = OptionFiles(digests=self.digests | old.digests, outputs=self.outputs, absent=absent)
        if note != old:
            write_text(experiment / NOTE, note.model_dump_json())


def named_files(settings: RunSettings, root: Path = Path()) -> dict[str, list[Path]]:
    """For each text in the options, the files of that name: in the working folder, and beside the
    user's code. A folder does not count, since a word such as `results` may name one by chance."""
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
            # Unlike `Path.is_file`, this takes any text, however long.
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
    with suppress(OSError, ValueError):
        return OptionFiles.model_validate_json((experiment / NOTE).read_bytes())
    return OptionFiles()


def known_outputs(experiments: Path) -> set[str]:
    """The options whose files some run has done without."""
    outputs: set[str] = set()
    for folder in (path.parent for path in experiments.glob(f"*/{NOTE}")):
        note, saved = read_note(folder), set(_saved_runs(folder))
        outputs.update(note.outputs)
        outputs.update(option for option, before in note.absent.items() if saved - set(before))
    return outputs


def was_trained_with(experiment: Path, files: OptionFiles, settings: RunSettings) -> bool:
    """Whether an experiment whose hash covers no files was trained with these.

    Such an experiment is taken to have the present files, unless file times
    show a later change, and a note then binds it to these.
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
    """Refuses to build a run's model from another file than the one that it was trained with."""
    experiment, settings = (
        weights.absolute().parent.parent,
        RunSettings.model_construct(model=model),
    )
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
    """The folders of the seeds that have finished, or have a checkpoint."""
    saved = [*experiment.glob(f"seed-*/{runs.RECORD}"), *experiment.glob("seed-*/checkpoint-*")]
    return sorted({path.parent.name for path in saved})


def _ended_before(run: Path, time: float) -> bool:
    try:
        return migrations.ended_before(
            run / runs.RECORD, runs.read_record(run)["finished_at"], time
        )
    except (HorseshoeError, KeyError):
        return False


def _texts(key: str, value: JsonValue) -> Iterator[tuple[str, str]]:
    """Each text at any depth, with its dotted key."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from _texts(f"{key}.{name}", each)
    elif isinstance(value, list):
        for each in value:
            yield from _texts(key, each)
