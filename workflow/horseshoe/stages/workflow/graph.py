"""The plan as a graph: what each job's wildcards lead to, and which jobs are up to date."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from horseshoe.analysis.settings import Continuation, Run, Study
from horseshoe.data.store import DESCRIPTION
from horseshoe.plan.plan import Plan
from horseshoe.plan.specs import DATASETS, RESULTS, RUNS
from horseshoe.plan.stamps import figures_stamp, read_stamp, tables_stamp
from horseshoe.training import runs

Links = dict[str, list[Any]]  # values for the fields of a rule's input patterns


class Graph:
    def __init__(self, plan: Plan, forced: Callable[[str], bool]) -> None:
        """`forced` says whether the user has asked for a run's folder to be made again."""
        self.plan = plan
        self.runs: dict[str, list[Run]] = defaultdict(list)  # by folder: one for each use
        for run in (run for study in plan.studies.values() for run in study.every_run):
            self.runs[run.folder].append(run)
        self.orphans = {folder for folder, uses in self.runs.items() if self._is_orphan(uses[0])}
        self._waiting = {f for f in self.runs if f not in plan.records or f in self.orphans}
        # The runs that one job trains. It is the job of the first.
        self.group_of = {folder: group for group in self._groups(forced) for folder in group}
        scorings = {name: spec.results("score").name for name, spec in plan.experiments.items()}
        self._scoring = {folder: scorings[plan.experiment_of(folder).name] for folder in self.runs}
        self.unscored = {folder for folder in self.runs if not self._is_scored(folder)}
        self.stale = {f"{folder}/{runs.PREDICTIONS}" for folder in self.unscored}  # files
        for study in plan.studies.values():
            self.stale.update(self._stale_files(study))

    def links(self, rule: str, wildcards: Any) -> tuple[Links, bool]:
        """The job's links, and whether it is finished. A KeyError if the plan has no such job."""
        if rule == "dataset":
            spec = self.plan.datasets[wildcards.dataset]
            if not spec.name.endswith(spec.results.name):
                raise KeyError(spec.name)  # of kept runs: today's code could not make it again
            names = [grammar.name for grammar in spec.grammars]
            return {"grammar": names}, (DATASETS / wildcards.dataset / DESCRIPTION).exists()
        if rule == "tables_of_study":
            folders = [run.folder for run in self.plan.studies[wildcards.study].every_run]
            datasets = list(dict.fromkeys(map(self.plan.dataset_of, folders)))
            return {"run": folders, "dataset": datasets}, False
        if rule in ("figures_of_study", "summary_page"):
            return {}, False
        folder = run_folder(wildcards)
        links = {"leader": self.group_of[folder][:1], "dataset": [self.plan.dataset_of(folder)]}
        if rule == "score":
            return links | {"partner": self._partners(folder)}, folder not in self.unscored
        if self.runs[folder][0].earlier_code:
            raise KeyError(folder)
        if rule == "train":
            links["parent"] = self._parents(self.group_of[folder])
            links["dataset"] += map(self.plan.dataset_of, links["parent"])  # for a replay
        return links, folder not in self._waiting

    def _is_orphan(self, run: Run) -> bool:
        """Whether it is a finished fork whose parent is gone, or has been trained again since."""
        origin = self.plan.records.get(run.folder, {}).get("fork")
        if not origin or not isinstance(run, Continuation) or run.earlier_code:
            return False
        parent = self.plan.records.get(run.parent)
        return parent is None or (
            bool(parent) and parent["finished_at"] != origin["parent_finished_at"]
        )

    def _partners(self, folder: str) -> list[str]:
        probes = self.plan.experiment_of(folder).probes.get(self.runs[folder][0].seed, [])
        return [probe.partner for probe in probes if probe.partner]

    def _parents(self, group: list[str]) -> list[str]:
        """Of a group of forks. One that waits for a replay also waits for the fork that does it."""
        parents = []
        for run in (self.runs[folder][0] for folder in group):
            if isinstance(run, Continuation):
                parents.append(run.parent)
                if self.plan.needs_replay(run):
                    parents.append(self.plan.replayers[run.parent].folder)
        return [folder for folder in parents if folder not in group]

    def _groups(self, forced: Callable[[str], bool]) -> Iterator[list[str]]:
        by_experiment = defaultdict(list)
        for folder in sorted(self.runs, key=lambda folder: self.runs[folder][0].seed):
            by_experiment[self.plan.experiment_of(folder).name].append(folder)
        for name, folders in by_experiment.items():
            size = self.plan.experiments[name].settings.training.seeds_per_job
            for start in range(0, len(folders), size):
                group = folders[start : start + size]
                # A finished run must neither wait for an unfinished one nor lead it.
                waiting = [f for f in group if f in self._waiting or forced(f)]
                if waiting or not all(runs.is_whole(Path(folder)) for folder in group):
                    yield from ([folder] for folder in group if folder not in waiting)
                    group = waiting
                yield group

    def _is_scored(self, folder: str) -> bool:
        further = [
            p for run in self.runs[folder] for p in (*run.tests.values(), *run.probes.values())
        ]
        return (
            self._waiting.isdisjoint([folder, *self._partners(folder)])
            and read_stamp(Path(folder, runs.PREDICTIONS)) == self._scoring[folder]
            and all(Path(path).exists() for path in further)
        )

    def _stale_files(self, study: Study) -> Iterator[str]:
        folder, stamp = RESULTS / study.name, None
        folders = [run.folder for run in study.every_run]
        if self.unscored.isdisjoint(folders):
            records = [self.plan.records[each] for each in folders]
            stamp = tables_stamp(study, records, [self._scoring[each] for each in folders])
        if stamp is None or read_stamp(folder / "runs.parquet") != stamp:
            stamp = None
            yield str(folder / "runs.parquet")
        drawn = [folder / "figures" / f"{name}.png" for name in study.figures]
        wanted = stamp and figures_stamp(stamp)
        for path in [*drawn, folder / "summary.html"]:
            if not wanted or read_stamp(path) != wanted:
                yield str(path)


def run_folder(wildcards: Any) -> str:
    return f"{RUNS}/{wildcards.experiment}/seed-{wildcards.seed}"
