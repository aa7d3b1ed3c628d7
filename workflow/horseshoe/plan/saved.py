"""A plan as a file, which is how a job learns what it is to do.

A job never reads the config. The file is named by a hash of its content and is never changed, so
neither an edit to the config nor a second Snakemake can change a job that is already queued. The
specs stay as plain JSON here, so that a job imports and validates only the one that it needs.
"""

import gzip
import hashlib
import json
import time
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from horseshoe.errors import HorseshoeError
from horseshoe.files import atomic
from horseshoe.plan.paths import SAVED_PLANS

REPLAY_GROUP = "replay-"  # how the name of a group begins if its job replays finished runs
VARIABLE = "HORSESHOE_PLAN"  # the environment variable that names the plan of the running workflow
KEEP_SECONDS = 90 * 24 * 3600  # how long a plan is kept after its last use

Json = dict[str, Any]


@dataclass
class SavedPlan:
    # The specs, by name.
    grammars: dict[str, Json]
    datasets: dict[str, Json]
    experiments: dict[str, Json]
    studies: dict[str, Json]
    # For each experiment, its groups of seeds by name. One job trains one group.
    groups: dict[str, dict[str, Json]]
    # The folders of the runs to train. If a run there is to be replaced, when it was finished.
    to_train: dict[str, str | None]
    # For a run to train, the other runs' probe files that compare those runs with it.
    paired_probes: dict[str, list[str]]
    stale_studies: list[str]  # the studies whose tables this plan does not give
    to_replay: list[str] = field(default_factory=list)  # finished runs that lack kept steps
    command_line: Json = field(default_factory=dict)
    site: Json = field(default_factory=dict)  # what the profiles ask for
    gpu_experiments: list[str] = field(default_factory=list)
    scores_on_gpu: bool = False

    @cached_property
    def _text(self) -> bytes:
        return json.dumps(
            {name: getattr(self, name) for name in self.__dataclass_fields__}
        ).encode()

    @cached_property
    def name(self) -> str:
        return hashlib.sha256(self._text).hexdigest()[:16]

    def write(self) -> None:
        """Writes the plan, and deletes any that have not been used for a long time."""
        with atomic(_path(self.name)) as scratch:
            scratch.write_bytes(gzip.compress(self._text, compresslevel=1))
        for path in SAVED_PLANS.glob("*.json.gz"):
            with suppress(FileNotFoundError):  # another Snakemake has just deleted it
                if path.stat().st_mtime < time.time() - KEEP_SECONDS:
                    path.unlink()

    @classmethod
    def read(cls, name: str) -> Self:
        try:
            text = gzip.decompress(_path(name).read_bytes())
        except (OSError, EOFError):
            raise HorseshoeError(
                f"{_path(name)}: this job's plan is missing or damaged. Run snakemake again."
            ) from None
        with suppress(OSError):
            _path(name).touch()
        plan = cls(**json.loads(text))
        plan._text = text
        return plan


def _path(name: str) -> Path:
    return SAVED_PLANS / f"{name}.json.gz"
