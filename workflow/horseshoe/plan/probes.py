"""Which probes each run gets, and with which other run a paired probe compares it."""

import json
from collections.abc import Hashable, Sequence
from functools import cache
from typing import TypeVar

from horseshoe.analysis.settings import Continuation, Run
from horseshoe.evaluation.probes import PAIRED, PROBES, probe_code
from horseshoe.plan.identity.hashes import digest, source_hash
from horseshoe.settings import Settings
from horseshoe.training.runs import PROBES as FOLDER
from horseshoe.training.settings import TrainingSettings

R = TypeVar("R", bound=Run)


class Probe(Settings):
    name: str
    partner: str | None = None  # for a paired probe, the folder of the other run
    steps: str = ""  # `training.keep_steps` as text, since the probe is read at those steps

    def path(self, folder: str) -> str:
        """The file of this probe's readings in a run's folder.

        It is named by a hash of all that it depends on, so it is up to date if it exists.
        """
        partner = self.partner and self.partner.split("-")[-3:]  # without its readable name
        return f"{folder}/{FOLDER}/{digest(_code(self.name), partner, self.steps)}.parquet"


def kept_steps_in(text: str, last: int) -> Sequence[int]:
    """The steps up to `last` that a `Run` or a `Probe` asks for, given its text for them."""
    return TrainingSettings(keep_steps=json.loads(text or "[]")).kept_steps(last)


def with_probes(names: list[str], planned: list[R]) -> list[tuple[R, list[Probe]]]:
    """Gives each run its probes, and the paths of their files.

    A paired probe compares a run with the seed before it. A fork's copy gets only paired probes,
    which compare it with the copy before it.
    """
    found, previous = [], dict[Hashable, str]()
    for run in planned:
        family = (
            (run.parent, run.fork_step, run.branch)
            if isinstance(run, Continuation)
            else run.condition
        )
        probes = [
            Probe(name=name, steps=run.kept_steps)
            for name in names
            if name not in PAIRED and not isinstance(run, Continuation)
        ]
        if family in previous:
            probes += [
                Probe(name=name, partner=previous[family], steps=run.kept_steps)
                for name in names
                if name in PAIRED
            ]
        previous[family] = run.folder
        paths = {probe.name: probe.path(run.folder) for probe in probes}
        found.append((run.model_copy(update={"probes": paths}) if paths else run, probes))
    return found


@cache
def _code(name: str) -> str:
    """A hash of the probe's code, whether it is built in or a user's."""
    modules = ["evaluation.probes.run", *([PROBES[name]] if name in PROBES else [])]
    return digest(name, probe_code(name), source_hash(*modules))
