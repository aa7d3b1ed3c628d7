"""Calls Snakemake for one round, with the flags that the user gave to our command."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from snakemake.cli import get_argument_parser

from horseshoe.errors import HorseshoeError
from horseshoe.plan.command_line import split_flags
from horseshoe.plan.config import Overrides

NOT_MADE = (
    "Snakemake did not make this round's runs. Remove any flag that keeps jobs from running, and "
    "any edit that the Snakefile makes to the config."
)


class Workflow:
    """`line` has the flags that give the config. All others go to Snakemake unread."""

    def __init__(self, words: list[str]) -> None:
        self.line, self._flags = split_flags(words)
        given = get_argument_parser().parse_args(self._flags)
        if given.directory:
            raise HorseshoeError("--directory: run this command in the project's folder instead.")
        self.is_dry: bool = given.dryrun
        if not (given.cores or given.jobs or given.profile or given.executor):
            self._flags += ["--cores", "all"]

    def values(self, studies: Sequence[str]) -> Overrides:
        """The config, with only these studies."""
        return self.line.read() | {"studies": list(studies)}

    def run(
        self, studies: Sequence[str], targets: Sequence[str] = (), more: Path | None = None
    ) -> None:
        """Makes the targets, or else all of these studies' results. `more` is a further config."""
        files = [*self.line.files[1:], *([more] if more else [])]
        listed = ", ".join(f"'{name}'" for name in studies)
        words = [*targets, *self._flags, *(["--configfile", *map(str, files)] if files else [])]
        words += ["--config", *self.line.entries, f"studies=[{listed}]"]
        if subprocess.run([sys.executable, "-m", "snakemake", *words], check=False).returncode:
            raise HorseshoeError(
                "Snakemake stopped, for the reason above. Give the same command to go on from here."
            )
