"""The part of a command line that gives the config, and the record of those that were run."""

import argparse
import os
import shlex
from pathlib import Path
from typing import Any, NamedTuple, Self

from horseshoe.errors import HorseshoeError
from horseshoe.files import read_json
from horseshoe.plan.config import Overrides, read_configs
from horseshoe.plan.paths import STARTS

BASE = Path("config.yaml")
USAGE = "Give --configfile FILE... and --config KEY=VALUE..., as to snakemake."


class CommandLine(NamedTuple):
    files: tuple[Path, ...]  # the Snakefile's own come first
    entries: tuple[str, ...] = ()  # the KEY=VALUE entries after `--config`

    @classmethod
    def parse(cls, words: list[str]) -> Self:
        """Reads the words of a command line.

        As in Snakemake, a flag that is repeated counts only the last time.
        """
        groups, entries = parse_flags(words)
        return cls((BASE, *(groups[-1] if groups else ())), entries)

    @property
    def place(self) -> str:
        """What error messages call this config, such as `config.yaml + --config`."""
        names = [path.name for path in self.files] + ["--config"] * bool(self.entries)
        return " + ".join(dict.fromkeys(names)) or "config"

    def read(self) -> Overrides:
        return read_configs(self.files, self.entries)

    def as_json(self, edited: bool) -> dict[str, Any]:
        """The line as `earlier_starts` reads it. See `Start` for `edited`."""
        files = [os.path.relpath(path) for path in self.files]
        return {"files": files, "config": list(self.entries), "edited": edited}

    def __str__(self) -> str:
        files = [str(path) for path in self.files if path != BASE]
        words = ["--configfile", *files] if files else []
        words += ["--config", *self.entries] if self.entries else []
        return shlex.join(["snakemake", *words])


def parse_flags(words: list[str]) -> tuple[list[list[Path]], tuple[str, ...]]:
    """The files after each `--configfile`, and the entries after the last `--config`."""
    given, others = _parse(words)
    if others:
        raise HorseshoeError(f"unknown argument '{others[0]}'. {USAGE}")
    return given.configfile or [], tuple(given.config)


def split_flags(words: list[str]) -> tuple[CommandLine, list[str]]:
    """The part of a Snakemake command line that gives the config, and all its other words."""
    given, others = _parse(words)
    return CommandLine((BASE, *(given.configfile or [[]])[-1]), tuple(given.config)), others


def _parse(words: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(add_help=False, exit_on_error=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", type=Path, action="append")
    parser.add_argument("--config", "-C", nargs="*", default=[])
    try:
        return parser.parse_known_args(words)
    except argparse.ArgumentError as error:
        raise HorseshoeError(f"{error}. {USAGE}") from None


class Start(NamedTuple):
    """The last time that the workflow was started with one command line."""

    path: Path
    line: CommandLine
    experiments: list[str]
    # Whether the Snakefile changed the config, so that the line alone does not give these
    # experiments.
    edited: bool


def earlier_starts() -> list[Start]:
    starts = []
    for path in sorted(STARTS.glob("[!.]*.json")):
        record = read_json(path)
        line = CommandLine(tuple(map(Path, record["files"])), tuple(record["config"]))
        starts.append(Start(path, line, record["experiments"], record["edited"]))
    return starts
