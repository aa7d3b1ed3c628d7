"""The jobs of a plan: which seeds train together, and which results are out of date.

Grammars, datasets and runs have hashes in their names, so any that exists is up to date.
Predictions, tables and figures have fixed names, so their stamps are compared with the plan's.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from horseshoe.analysis.settings import Continuation, Run, Study
from horseshoe.data.store import DESCRIPTION
from horseshoe.errors import HorseshoeError
from horseshoe.files import read_json
from horseshoe.plan.identity.hashes import digest
from horseshoe.plan.paths import DATASETS, GROUPS, RESULTS
from horseshoe.plan.plan import Plan
from horseshoe.plan.probes import kept_steps_in
from horseshoe.plan.saved import REPLAY_GROUP, SavedPlan
from horseshoe.plan.stamps import figures_stamp, read_stamp, tables_stamp
from horseshoe.training import runs
from horseshoe.training.weights_file import weights_path

LONGEST_GROUP_NAME = 40


@dataclass
class Group:
    """The seeds of one experiment that one `train` job is responsible for."""

    experiment: str
    name: str
    runs: list[Run]
    finished: bool
    inputs: list[str]  # the job's input files

    @property
    def file(self) -> str:
        """The job's only declared output. It lists `inputs`."""
        return f"{GROUPS}/{self.experiment}/{self.name}.json"


class Jobs:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.uses: dict[str, list[Run]] = defaultdict(list)  # a folder's run in each study
        for study in plan.studies.values():
            for run in [*study.every_run, *study.earlier]:
                self.uses[run.folder].append(run)
        self.runs = {folder: uses[0] for folder, uses in self.uses.items()}
        self._scoring = {
            name: spec.results("score").name for name, spec in plan.experiments.items()
        }
        # An earlier stage is in no table. It is trained only when a run has to start from it.
        shown = {run.folder for study in plan.studies.values() for run in study.every_run}
        self.to_train = shown - plan.records.keys()
        while True:
            self.to_replay = set(filter(self._lacks_kept_steps, shown - self.to_train))
            self.to_score = {folder for folder in shown if not self._is_scored(folder)}
            if not (more := set(self._runs_to_replace(shown)) - self.to_train):
                break
            self.to_train |= more
        self.runs = {f: r for f, r in self.runs.items() if f in self.to_train or f in plan.records}
        self.groups = {(group.experiment, group.name): group for group in self._groups()}
        self.group_of = {run.folder: group for group in self.groups.values() for run in group.runs}
        replays = list(self._replays(shown - self.to_train))
        self.replay_of = {run.folder: group for group in replays for run in group.runs}
        self.groups |= {(group.experiment, group.name): group for group in replays}
        # The stale tables, figures and pages. `runs.parquet` stands for all of a study's tables.
        self.stale = {path for study in plan.studies.values() for path in self._stale_files(study)}

    def dataset_file(self, folder: str) -> str:
        """The `dataset.json` of a run."""
        return f"{DATASETS}/{self.plan.dataset_of(folder)}/{DESCRIPTION}"

    def takes_steps(self, folder: str) -> bool:
        """Whether a job will train this run, or replay it."""
        return folder in self.to_train or folder in self.to_replay

    def scoring_inputs(self, folder: str) -> list[str]:
        """What scoring needs besides the run's weights: its dataset, the weights of the runs that
        its probes compare it with, and the replays that give any of them their kept steps."""
        partners = self._partners(folder)
        replays = (
            self.replay_of[each].file for each in [folder, *partners] if each in self.replay_of
        )
        weights = (f"{partner}/{runs.WEIGHTS}" for partner in partners)
        return [self.dataset_file(folder), *weights, *dict.fromkeys(replays)]

    def to_save(self, **call: Any) -> SavedPlan:
        """All that the jobs need to know. `call` gives the fields that depend on the command."""
        plan = self.plan
        groups: dict[str, dict[str, Any]] = defaultdict(dict)
        for group in self.groups.values():
            seeds = [run.seed for run in group.runs]
            groups[group.experiment][group.name] = {"seeds": seeds, "inputs": group.inputs}
        paired = defaultdict(list)
        for folder, run in self.runs.items():
            for probe in plan.experiment_of(folder).probes.get(run.seed, []):
                if probe.partner and self.takes_steps(probe.partner):
                    paired[probe.partner].append(probe.path(folder))
        return SavedPlan(
            grammars=_as_json(plan.grammars),
            datasets=_as_json(plan.datasets),
            experiments=_as_json(plan.experiments),
            studies=_as_json(plan.studies),
            groups=dict(groups),
            to_train={f: plan.records.get(f, {}).get("finished_at") for f in sorted(self.to_train)},
            to_replay=sorted(self.to_replay),
            paired_probes=dict(paired),
            stale_studies=[name for name in plan.studies if tables_file(name) in self.stale],
            **call,
        )

    def _runs_to_replace(self, shown: set[str]) -> Iterator[str]:
        """The finished runs that cannot serve. Weights that a user has deleted to save space are
        missed only once a job needs them."""
        needs_weights = {*self.to_score, *(p for f in self.to_score for p in self._partners(f))}
        for run in map(self.runs.__getitem__, self.to_train | self.to_replay):
            needs_weights.update(self._starts(run))
        for folder in (shown | needs_weights) - self.to_train:
            needed = [runs.CURVES, runs.WEIGHTS] if folder in needs_weights else [runs.CURVES]
            lacks_a_file = not all(Path(folder, name).exists() for name in needed)
            if (
                folder not in self.plan.records
                or lacks_a_file
                or self._has_lost_its_parent(self.runs[folder])
            ):
                yield folder

    def _starts(self, run: Run) -> list[str]:
        """The runs whose weights a job needs in order to train this one."""
        if not isinstance(run, Continuation):
            return [run.pretrained] if run.pretrained else []
        replayed = self._starts(self.runs[run.parent]) if self.plan.needs_replay(run) else []
        return [run.parent, *replayed]

    def _lacks_kept_steps(self, folder: str) -> bool:
        """Whether a replay could give this finished run a kept step that it does not have."""
        spec, record = self.plan.experiment_of(folder), self.plan.records[folder]
        if not spec.settings.training.keep_steps or not record or runs.ended_early(record):
            return False
        if self.runs[folder].earlier_code or Path(folder, runs.REPLAY_DIFFERS).exists():
            return False
        first, stored = spec.fork.step if spec.fork else 0, set(os.listdir(folder))  # noqa: PTH208
        wanted = (s for s in spec.settings.training.kept_steps(record["steps"]) if s >= first)
        # Another study may share the experiment, and ask for steps of other seeds only.
        asked = [kept_steps_in(run.kept_steps, record["steps"]) for run in self.uses[folder]]
        lacking = (step for step in wanted if weights_path(Path(), step).name not in stored)
        return any(step in steps for step in lacking for steps in asked)

    def _replays(self, finished: set[str]) -> Iterator[Group]:
        """The groups that replay runs for their kept steps, with the seeds that trained together.

        A replay that has been done stays in the graph, or Snakemake would see a changed input.
        """
        members = defaultdict(list)
        for folder in sorted(finished):
            spec, record = self.plan.experiment_of(folder), self.plan.records[folder]
            if spec.settings.training.keep_steps and record:
                name = REPLAY_GROUP + _group_name(runs.trained_with(record))
                members[spec.name, name].append(self.runs[folder])
        for (experiment, name), together in members.items():
            group = Group(experiment, name, together, True, [])
            if not self.to_replay.isdisjoint(run.folder for run in together):
                own = (f"{run.folder}/{runs.WEIGHTS}" for run in together)
                group.finished, group.inputs = False, [*self._training_inputs(together), *own]
                yield group
            elif Path(group.file).exists():
                yield self._finished_group(group)

    def _has_lost_its_parent(self, run: Run) -> bool:
        """Whether this is a finished fork whose parent is gone, or has been trained again since."""
        origin = self.plan.records[run.folder].get("fork")
        if not origin or not isinstance(run, Continuation) or run.earlier_code:
            return False
        if run.parent in self.to_train:
            return True
        parent = self.plan.records[run.parent]
        is_readable = bool(parent)
        return is_readable and parent["finished_at"] != origin["parent_finished_at"]

    def _groups(self) -> Iterator[Group]:
        """Unfinished seeds are grouped by `training.seeds_per_job`.

        A finished seed stays in the group that trained it, whatever the config says now. If it
        moved, Snakemake would see a changed input and run its jobs again.
        """
        by_experiment = defaultdict(list)
        for run in sorted(self.runs.values(), key=lambda run: run.seed):
            by_experiment[self.plan.experiment_of(run.folder).name].append(run)
        for experiment, members in by_experiment.items():
            size = self.plan.experiments[experiment].settings.training.seeds_per_job
            for start in range(0, len(members), size):
                if group := [r for r in members[start : start + size] if r.folder in self.to_train]:
                    name = _group_name([run.seed for run in group])
                    yield Group(experiment, name, group, False, self._training_inputs(group))
            finished = defaultdict(list)
            for run in members:
                if run.folder not in self.to_train:
                    finished[_noted_group(run)].append(run)
            for name, group in finished.items():
                yield self._finished_group(Group(experiment, name, group, True, []))

    def _finished_group(self, group: Group) -> Group:
        """Gives the group the inputs that its job had, for the same reason."""
        group.inputs = self._training_inputs(group.runs)
        with suppress(HorseshoeError):
            noted = read_json(Path(group.file))
            if all(path in group.inputs or Path(path).exists() for path in noted):
                group.inputs = noted
        return group

    def _training_inputs(self, group: list[Run]) -> list[str]:
        """A fork needs its parent. If the parent must be replayed, it also needs the parent's
        dataset, and waits for the one fork whose job does the replay."""
        parents = []
        for run in group:
            parents += [folder for folder in self._starts(run) if folder in self.runs]
            if isinstance(run, Continuation) and self.plan.needs_replay(run):
                parents.append(self.plan.replayers[run.parent].folder)
        own = [run.folder for run in group]
        parents = [folder for folder in parents if folder not in own]
        files = [self.dataset_file(folder) for folder in (own[0], *parents)]
        return list(dict.fromkeys([*files, *(f"{folder}/{runs.WEIGHTS}" for folder in parents)]))

    def _partners(self, folder: str) -> list[str]:
        probes = self.plan.experiment_of(folder).probes.get(self.runs[folder].seed, [])
        return [probe.partner for probe in probes if probe.partner]

    def _scoring_of(self, folder: str) -> str:
        """The stamp that today's code puts on the run's predictions."""
        return self._scoring[self.plan.experiment_of(folder).name]

    def _is_scored(self, folder: str) -> bool:
        further = [
            p for run in self.uses[folder] for p in (*run.tests.values(), *run.probes.values())
        ]
        return (
            not any(map(self.takes_steps, [folder, *self._partners(folder)]))
            and read_stamp(Path(folder, runs.PREDICTIONS)) == self._scoring_of(folder)
            and all(Path(path).exists() for path in further)
        )

    def _stale_files(self, study: Study) -> Iterator[str]:
        folders, tables = [run.folder for run in study.every_run], tables_file(study.name)
        drawn = drawn_files(study)
        if self.to_score.isdisjoint(folders):
            records = [self.plan.records[folder] for folder in folders]
            stamp = tables_stamp(study, records, list(map(self._scoring_of, folders)))
            if read_stamp(Path(tables)) == stamp:
                wanted = figures_stamp(stamp, study.own_figures)
                yield from (path for path in drawn if read_stamp(Path(path)) != wanted)
                return
        yield from (tables, *drawn)


def tables_file(study: str) -> str:
    return f"{RESULTS}/{study}/runs.parquet"


def drawn_files(study: Study) -> list[str]:
    """The study's figures, and then its summary page."""
    names = [*(f"figures/{figure}.png" for figure in study.figures), "summary.html"]
    return [f"{RESULTS}/{study.name}/{name}" for name in names]


def _group_name(seeds: list[int]) -> str:
    name = "-".join(map(str, seeds))
    return name if len(name) <= LONGEST_GROUP_NAME else f"{seeds[0]}-etc-{digest(seeds)}"


def _noted_group(run: Run) -> str:
    """A run without a note was copied here, or made by an earlier release. It is a group alone."""
    with suppress(OSError, ValueError):
        name = Path(run.folder, runs.GROUP_NOTE).read_text().strip()
        if name.replace("-", "").isalnum():
            return name
    return f"stored-{run.seed}"


def _as_json(specs: dict[str, Any]) -> dict[str, Any]:
    return {name: spec.model_dump(mode="json") for name, spec in specs.items()}
