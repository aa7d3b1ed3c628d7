"""All that a config asks for, and how much of it is still to do."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any, TypeVar

from horseshoe.analysis.settings import FIGURES, Run, Study
from horseshoe.data.mix import check_recipe
from horseshoe.errors import HorseshoeError
from horseshoe.models.settings import Kind
from horseshoe.plan.conditions import Resolved, define, resolve
from horseshoe.plan.config import Config
from horseshoe.plan.fingerprints import code_digest, digest, task_named
from horseshoe.plan.orders import (
    DATASETS,
    RESULTS,
    RUNS,
    DatasetOrder,
    ExperimentOrder,
    Order,
    TrainingJob,
    write_study,
)
from horseshoe.settings import validate
from horseshoe.training import runs
from horseshoe.training.settings import RunSettings

FOCUS = {"language": "ood", "translator": "validation", "acceptor": "test"}
LEARNED = 0.99  # validation accuracy of a language model that has learned its task

AnyOrder = TypeVar("AnyOrder", bound=Order)


class Plan:
    def __init__(self, values: dict[str, Any], where: str = "config") -> None:
        self.config = config = validate(Config, values, where)
        self.datasets: dict[str, DatasetOrder] = {}  # by recipe
        self.experiments: dict[str, ExperimentOrder] = {}  # by name
        self._names = {folder: _names_by_hashes(folder) for folder in (DATASETS, RUNS)}
        self._earlier = defaultdict(list)  # each experiment's folders, whatever the code
        for (settings, _), name in self._names[RUNS].items():
            self._earlier[settings].append(RUNS / name)
        definitions = {
            name: define(config, name, where) for name in [*config.studies, *config.define]
        }
        self.studies: dict[str, Study] = {}
        for name in config.studies:
            definition = definitions[name]
            conditions, kind = resolve(config, name, definition, where), definition.kind
            try:
                planned = [run for each in conditions for run in self._runs(kind, each)]
                _check_distinct(planned)
            except HorseshoeError as error:
                raise HorseshoeError(f"{where}: study '{name}': {error}") from None
            self.studies[name] = Study(
                name=name,
                question=definition.question,
                kind=kind,
                focus=definition.focus or FOCUS[kind],
                learned_from=LEARNED if kind == "language" else 0,
                stable_below=config.stable_below,
                figures=list(dict.fromkeys([*FIGURES[kind], *definition.figures])),
                claims=definition.claims,
                conditions=[each.condition for each in conditions],
                runs=planned,
            )
        self._job_of = self._group_unfinished()

    def jobs(self, study: str | None = None) -> list[TrainingJob]:
        """The training that is still to do, for one study or for all."""
        folders = self._job_of if study is None else (r.folder for r in self.studies[study].runs)
        return list(dict.fromkeys(self._job_of[f] for f in folders if f in self._job_of))

    def warnings(self) -> list[str]:
        trainings = (self.experiments[job.experiment].settings.training for job in self.jobs())
        cut_short = {(t.warmup_steps, t.steps) for t in trainings if not t.epochs}
        return [
            f"training.warmup_steps ({warmup:,}) is not below training.steps ({steps:,}), so the "
            "rate will never reach its peak."
            for warmup, steps in sorted(cut_short)
            if warmup >= steps
        ]

    def stamp(self, study: str, stage: str) -> Path:
        """A file that exists while the study's `tables` or `figures` are up to date."""
        modules = ["analysis.study", "analysis.summary"] + ["figures.study"] * (stage == "figures")
        code = code_digest(*modules)
        return RESULTS / study / f".{stage}-{digest(self.studies[study].model_dump(), code)}"

    def write_orders(self) -> None:
        for order in [*self.datasets.values(), *self.experiments.values()]:
            order.write()
        for study in self.studies.values():
            write_study(study)

    def _runs(self, kind: Kind, resolved: Resolved) -> list[Run]:
        sections, condition = resolved.sections, resolved.condition.name
        recipe = sections.data if kind == "language" else sections.pairs
        if kind != "language" and (kind == "translator") != (sections.pairs.negatives == "none"):
            raise HorseshoeError(
                "pairs.negatives: a translator needs `none`, and an acceptor needs `random`, "
                "`near-miss` or an anti-grammar."
            )
        settings = RunSettings(
            kind=kind,
            model=sections.model,
            training=sections.training,
            evaluation=sections.evaluation,
        )
        planned, experiment = [], None
        for seed in resolved.seeds:
            if experiment is None or recipe.seed is None:
                seeded = recipe.model_copy(update={"seed": seed}) if recipe.seed is None else recipe
                dataset = self._dataset("data" if kind == "language" else "pairs", seeded, resolved)
                order = ExperimentOrder(
                    dataset=dataset, settings=settings, resources=self.config.resources
                )
                order = self._named(order, RUNS, condition)
                experiment = self.experiments.setdefault(order.name, order)
            folder = current = runs.seed_folder(RUNS / experiment.name, seed)
            if self.config.keep_finished_runs and not runs.is_finished(current):
                folder = self._kept(experiment, seed) or current
            planned.append(
                Run(
                    condition=condition,
                    seed=seed,
                    folder=str(folder),
                    earlier_code=folder != current,
                )
            )
        return planned

    def _dataset(self, section: str, recipe: Any, resolved: Resolved) -> DatasetOrder:
        key = recipe.model_dump_json()
        if key not in self.datasets:
            if section == "data":
                check_recipe(task_named(recipe.task), recipe)
            readable = resolved.condition.name if section == "data" else resolved.condition.base
            self.datasets[key] = self._named(DatasetOrder(**{section: recipe}), DATASETS, readable)
        return self.datasets[key]

    def _named(self, order: AnyOrder, parent: Path, readable: str) -> AnyOrder:
        """The hashes alone identify a folder; the first condition to ask names it."""
        hashes = order.hashes()
        slug = re.sub(r"[^A-Za-z0-9_]+", "-", readable).strip("-")[:60] or "condition"
        name = self._names[parent].setdefault(hashes, "-".join([slug, *hashes]))
        return order.model_copy(update={"name": name})

    def _kept(self, experiment: ExperimentOrder, seed: int) -> Path | None:
        """The latest run with these settings, whatever its code."""
        folders = self._earlier[experiment.name.rsplit("-", 2)[1]]
        finished = filter(runs.is_finished, (runs.seed_folder(f, seed) for f in folders))
        return max(finished, key=lambda run: runs.read_record(run)["finished_at"], default=None)

    def _group_unfinished(self) -> dict[str, TrainingJob]:
        waiting: dict[str, dict[int, str]] = defaultdict(dict)
        for run in (run for study in self.studies.values() for run in study.runs):
            if not runs.is_finished(Path(run.folder)):
                waiting[Path(run.folder).parent.name][run.seed] = run.folder
        job_of: dict[str, TrainingJob] = {}
        for name, folders in waiting.items():
            seeds, size = sorted(folders), self.experiments[name].settings.training.seeds_per_job
            for start in range(0, len(seeds), size):
                job = TrainingJob(name, tuple(seeds[start : start + size]))
                job_of |= {folders[seed]: job for seed in job.seeds}
        return job_of


def _check_distinct(planned: list[Run]) -> None:
    owners: dict[str, str] = {}
    for run in planned:
        if (owner := owners.setdefault(run.folder, run.condition)) != run.condition:
            raise HorseshoeError(
                f"the conditions '{owner}' and '{run.condition}' compute the same thing, so each "
                "run would count twice. Remove one."
            )


def _names_by_hashes(parent: Path) -> dict[tuple[str, str], str]:
    found = (re.fullmatch(r".+-(\w{10})-(\w{6})", path.name) for path in sorted(parent.glob("*")))
    return {(match[1], match[2]): match[0] for match in found if match}
